import json

import numpy as np
import onnx
import onnx.parser
import pytest
import torch
from torch import nn

import ulpgate

MODEL = """
<ir_version: 8, opset_import: ["" : 18, "acme" : 1]>
model (float[batch, tokens, 8] x, float[1, 3, 9, 9] image) => (float[] y, float[] pooled) {
    sizes = Shape <end = 2> (x)
    heads = Constant <value_ints = [2, 4]> ()
    split = Concat <axis = 0> (sizes, heads)
    a = MatMul (x, w)
    b = MatMul (a, w)
    c = Reshape (b, split)
    d = Softmax (c)
    last = Constant <value_ints = [-1]> ()
    e = ReduceMean (d, last)
    f = Erf (e)
    g = acme.Magic (f)
    y = Relu (g)
    features = Conv <strides = [2, 2], auto_pad = "SAME_UPPER"> (image, filters)
    pooled = GlobalAveragePool (features)
    flat = Flatten (pooled)
    logits = Gemm <transB = 1> (flat, head)
}
"""


@pytest.fixture
def model(project):
    model = onnx.parser.parse_model(MODEL)
    for name, shape in {"w": (8, 8), "filters": (4, 3, 3, 3), "head": (5, 4)}.items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(np.ones(shape, "f4"), name))
    onnx.save(model, project.folder / "net.onnx")
    return project


def capture(project, *arguments):
    return project.python("-m", "ulpgate.capture", *arguments)


def test_an_onnx_model_becomes_cases_that_run(model):
    status, output = capture(model, "net.onnx", "--output", "cases/net.json", "--size", "tokens=7")
    assert status == 0
    assert "with --size batch=1 --size tokens=7\n6 cases, from 7 ops" in output
    assert "(no built-in op): 1 Erf, 1 acme.Magic" in output
    assert "(its shapes could not be worked out): 1 Relu" in output
    assert model.run("run", "--backend", "faulty")[0] == 0
    names = "matmul-1x7x8-8x8 softmax-1x7x2x4 reduce_mean-1x7x2x4 conv-1x3x9x9-4x3x3x3"
    names += " average_pool-1x4x5x5 matmul-1x4-5x4"
    assert model.verdicts() == {f"net/{name}": "pass" for name in names.split()}


def test_an_old_opset_keeps_its_meaning(project):
    old = """<ir_version: 6, opset_import: ["" : 11]>
    model (float[6, 4] x) => (float[] y) {
        two = Constant <value = int64 {2}> ()
        first = Unsqueeze <axes = [0]> (two)
        rest = Constant <value = int64[2] {3, 4}> ()
        sizes = Concat <axis = 0> (first, rest)
        cube = Reshape (x, sizes)
        y = Softmax (cube)
    }"""
    onnx.save(onnx.parser.parse_model(old), project.folder / "old.onnx")
    assert capture(project, "old.onnx", "--output", "old.json")[0] == 0
    [case] = json.loads((project.folder / "old.json").read_text())["cases"]
    assert case["inputs"]["x"]["shape"] == [2, 12]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["net.onnx", "--size", "token=7"], "it has batch, tokens"),
        (["net.onnx", "--output", "net.onnx"], "would overwrite the model"),
        (["notes.txt"], "is no ONNX model"),
        (["absent.onnx"], "No such file"),
    ],
)
def test_bad_input_loses_nothing(model, arguments, words):
    model.write("kept.json", "{mine}")
    model.write("notes.txt", "no model")
    status, output = capture(model, "--output", "kept.json", *arguments)
    assert (status, words in output) == (2, True)
    assert (model.folder / "kept.json").read_text() == "{mine}"


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem = nn.Sequential(nn.Conv2d(3, 16, 3, 2), nn.BatchNorm2d(16), nn.ReLU(inplace=True))
        self.layer = nn.TransformerEncoderLayer(16, 2, 32, batch_first=True)

    def forward(self, image):
        tokens = self.stem(image).flatten(2).mT
        return self.layer(self.layer(tokens)).erf()


def test_a_module_becomes_cases_with_its_strides_and_types(project, caplog):
    image = torch.randn(2, 3, 9, 9).bfloat16().to(memory_format=torch.channels_last)
    cases = ulpgate.cases_from(Net().bfloat16().eval(), image)
    by_op = {case["op"]: case for case in json.loads(json.dumps(cases))["cases"]}
    assert by_op.keys() >= {"conv", "batch_norm", "relu", "matmul", "attention", "layer_norm"}
    assert by_op["conv"]["inputs"]["x"]["strides"] == [243, 1, 27, 3]
    assert (by_op["conv"]["dtypes"], by_op["conv"]["attrs"]) == ("bf16", {"strides": [2, 2]})
    assert [case["op"] for case in cases["cases"]].count("attention") == 1
    assert cases.left_out["erf", "no built-in op"] == 1
    assert "1 erf" in caplog.text
    cases.write(project.folder / "cases/net.json")
    assert project.run("run", "--backend", "faulty")[0] == 0
    assert list(project.verdicts().values()) == ["pass"] * len(cases["cases"])
