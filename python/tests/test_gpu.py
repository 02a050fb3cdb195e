"""Back ends on a GPU, with the CPU in its place."""

from types import SimpleNamespace

import torch

from ulpgate import _check
from ulpgate._machine import gpu_facts

BACKEND = """
import os, torch, ulpgate, ulpgate._plugin
ulpgate._plugin.HOST_DEVICES = ()

def busy(*arguments, **keywords):
    raise RuntimeError("CUDA error: the device is busy\\nand some advice")
if "BUSY" in os.environ:
    torch.ones = busy

@ulpgate.kernel("twice", framework="torch")
def twice(x, y, call):
    caching = os.environ.get("PYTORCH_NO_CUDA_MEMORY_CACHING")
    call.name_implementation(f"{os.getpid()} {call.deterministic} {caching}")
    torch.add(x, x, out=y)
"""


def doubling(name, **keys):
    case = {"name": name, "op": "twice", "formula": "y = 2 * x", "inputs": {"x": {"shape": [8]}}}
    return case | keys


def test_one_worker_runs_every_case_and_learns_what_each_needs(project):
    project.write("mine.py", BACKEND)
    project.write_cases(doubling("free", seeds=[1, 2, 3]), doubling("bound", deterministic=True))
    assert project.run("run", "--backend", "mine.py", ULPGATE_EXACT_ALLOCATIONS="1")[0] == 0
    seen = [each["implementation"].split() for each in project.file["results"]]
    assert len({process for process, _, _ in seen}) == 1
    assert [deterministic for _, deterministic, _ in seen] == ["False"] * 3 + ["True"]
    assert {caching for _, _, caching in seen} == {"1"}


def test_a_gpu_that_runs_no_kernel_is_status_3(project):
    project.write("mine.py", BACKEND)
    status, output = project.ulpgate("platform", "--backend", "mine.py", BUSY="1")
    assert status == 3
    assert output.endswith("PyTorch cannot use cpu:0: CUDA error: the device is busy\n")


def test_the_fingerprint_has_what_changes_the_results(monkeypatch):
    found = SimpleNamespace(major=9, minor=0, name="H100", multi_processor_count=132)
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda _: found)
    monkeypatch.setenv("NVIDIA_TF32_OVERRIDE", "0")
    monkeypatch.delenv("CUBLAS_EMULATE_SINGLE_PRECISION", raising=False)
    facts = gpu_facts(torch.device("cuda:0"))
    assert facts["version.multiprocessors"] == "132"
    assert facts["version.NVIDIA_TF32_OVERRIDE"] == "0"
    assert "version.CUBLAS_EMULATE_SINGLE_PRECISION" not in facts


def test_a_check_on_a_gpu_counts_its_driver_among_the_versions(monkeypatch):
    facts = {"device": "gpu", "version.NVIDIA driver": "550"}
    monkeypatch.setattr(_check, "gpu_facts", lambda device: facts)
    fingerprint = _check._fingerprint(torch.empty(1, device="meta"))
    assert fingerprint.keys() == {"device", "threads", "versions"}
    assert fingerprint["versions"]["NVIDIA driver"] == "550"


def test_torch_declares_the_tensor_cores_of_its_gpu(project):
    project.write(
        "mine.py",
        "from ulpgate.backends import torch_backend\n"
        "torch_backend.gpu_facts = lambda device: {'gpu': 'sm_89'}\n"
        "torch_backend.register(on_gpu=False)\n",
    )
    square = {"shape": [8, 8]}
    project.write_cases(
        {
            "name": "m",
            "op": "matmul",
            "dtypes": ["f32", "f16"],
            "inputs": {"a": square, "b": square},
        },
        {"name": "s", "op": "softmax", "dtypes": ["f16"], "inputs": {"x": square}},
    )
    assert project.run("run", "--backend", "mine.py")[0] == 0
    declared = [each.get("arithmetic") for each in project.file["results"]]
    assert declared == [None, {"tensor_core": "ada"}, None]
