import collections

import torch

from ulpgate._native import signatures


def test_every_op_passes_on_generated_cases(project):
    hunt = ["hunt", "--backend", "torch", "--op", "*", "--dtype", "f32,f64", "--seeds", "12"]
    status, output = project.run(*hunt)
    assert status == 0
    ran = {line.split()[0] for line in output.splitlines() if " of 0 " not in line}
    assert ran >= set(signatures())
    [platform] = project.file["platforms"].values()
    assert torch.__version__.startswith(platform["version"])
    assert platform["fingerprint"]["versions"].keys() >= {"torch", "BLAS"}


def test_16_bit_kernels_pass_as_declared_and_the_weaknesses_show(project, shipped):
    files = [f"cases/{name}.json" for name in ("transformer", "attention", "convnet")]
    paths = [shipped / file for file in (*files, "python/cases/torch.json")]
    filters = ["--filter", "*:bf16:*", "--filter", "torch/conv-*"]
    assert project.run("run", *paths, *filters, "--backend", "torch", "--isa", "avx2")[0] == 0
    verdicts = collections.defaultdict(set)
    for result in project.file["results"]:
        verdicts[result["case"].startswith("torch/")].add(result["verdict"])
    assert verdicts == {True: {"xfail"}, False: {"pass", "xfail", "skip"}}
    assert (
        "dbias[0] = 512, expected 4096" in project.results["torch/layer-norm-grad-sums"]["message"]
    )
    assert project.results["convnet/batch-norm"]["arithmetic"]["may_round"]["mean"] == "bf16"
