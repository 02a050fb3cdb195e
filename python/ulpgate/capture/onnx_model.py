"""An ONNX model's ops as cases. Our ops have ONNX's meaning, so mostly the names change."""

import math
import re
from collections.abc import Mapping
from pathlib import Path

import onnx
from google.protobuf.message import DecodeError
from onnx import helper, inliner

from ulpgate._arrays import TYPE_NAMES
from ulpgate._errors import InputError, Unsupported
from ulpgate._native import Json, signatures
from ulpgate.capture.cases import NO_ARITHMETIC, NO_SUCH_OP, Cases
from ulpgate.capture.onnx_shapes import Values, shape_of

_RENAMED = {
    "MatMul": "matmul",
    "Gemm": "matmul",
    "LayerNormalization": "layer_norm",
    "RMSNormalization": "rms_norm",
    "BatchNormalization": "batch_norm",
    "GlobalAveragePool": "average_pool",
    "GlobalMaxPool": "max_pool",
    "SoftmaxCrossEntropyLoss": "softmax_cross_entropy",
}
_MOVES = """Cast CastLike Concat Constant ConstantOfShape Dropout Expand Flatten Gather Identity Pad
    Range Reshape Shape Size Slice Split Squeeze Tile Transpose Unsqueeze"""


def _tensor(values: Values, name: str) -> Json:
    shape = shape_of(values.types.get(name))
    if shape is None:
        raise Unsupported("its shapes could not be worked out")
    dtype = helper.tensor_dtype_to_np_dtype(values.types[name].tensor_type.elem_type)
    if dtype not in TYPE_NAMES:
        raise Unsupported(f"no type for {dtype}")
    return {"shape": shape, "dtype": TYPE_NAMES[dtype]}


def _problem(node: onnx.NodeProto, op: str, values: Values) -> tuple[dict[str, Json], Json]:
    attributes = {each.name: helper.get_attribute_value(each) for each in node.attribute}
    attributes = {k: v.decode() if isinstance(v, bytes) else v for k, v in attributes.items()}
    given, roles = list(node.input), signatures()[op]["inputs"]
    if op.startswith("reduce_") and len(given) > 1 and (axes := given.pop()):
        if axes not in values.constants:
            raise Unsupported("its axes are not constant")
        attributes["axes"] = values.constants[axes].tolist()
    if op == "attention":
        roles = [*roles[:4], "a past key", "a past value", *roles[4:]]
    inputs = {role: _tensor(values, name) for role, name in zip(roles, given, strict=False) if name}
    if any(given[len(roles) :]) or "a past key" in inputs:
        raise Unsupported("it has an input that the built-in op lacks")
    if node.op_type == "Gemm":
        if (attributes.pop("alpha", 1), attributes.pop("beta", 1)) != (1, 1):
            raise Unsupported("it has a factor")
        attributes = {f"transpose_{k[-1].lower()}": True for k, v in attributes.items() if v}
    if node.op_type.startswith("Global"):
        attributes["kernel_shape"] = inputs["x"]["shape"][2:]
    if op.endswith("softmax") and values.opsets[""] < 13:
        # It then took all the axes from this one on.
        shape, axis = inputs["x"]["shape"], attributes.pop("axis", 1)
        inputs["x"]["shape"] = [*shape[:axis], math.prod(shape[axis:])]
    return inputs, attributes


def cases_of(path: Path, sizes: Mapping[str, int]) -> tuple[Cases, dict[str, int]]:
    """Also gives the sizes that the model leaves open, as they were chosen."""
    try:
        model = onnx.load(path, "protobuf", load_external_data=False)
    except DecodeError as error:
        raise InputError(f"{path} is no ONNX model: {error}") from error
    if not model.graph.node:
        raise InputError(f"{path} is no ONNX model, or has no ops")
    model = inliner.inline_local_functions(model) if model.functions else model
    values, cases = Values(model, sizes), Cases(path.stem)
    for node in model.graph.node:
        source = f"{node.domain}.{node.op_type}" if node.domain else node.op_type
        op = _RENAMED.get(source, re.sub(r"\B([A-Z])", r"_\1", source).lower())
        if op not in signatures():
            cases.leave_out(source, NO_ARITHMETIC if source in _MOVES.split() else NO_SUCH_OP)
            continue
        try:
            inputs, attributes = _problem(node, op, values)
        except Unsupported as reason:
            cases.leave_out(source, str(reason))
        else:
            cases.add(
                source, op, inputs, attributes, {"dtype": next(iter(inputs.values()))["dtype"]}
            )
    return cases, values.sizes
