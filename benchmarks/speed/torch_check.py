"""The usual PyTorch check of a workload: randn, the kernel, an f64 reference, assert_close.

Run as a program, it prints the CPU and wall seconds of the checks alone, after a warm-up.
"""

import json
import sys
import time
from pathlib import Path
from typing import Any

import torch

Case = dict[str, Any]


def load(workload: str) -> list[Case]:
    cases: list[Case] = json.loads(Path(workload).read_text())["cases"]
    return cases


def compute(case: Case, inputs: list[torch.Tensor]) -> torch.Tensor:
    if case["op"] == "matmul":
        return torch.matmul(*inputs)
    if case["op"] == "gelu":
        return torch.nn.functional.gelu(inputs[0])
    attrs = case["attrs"]
    x, w = inputs
    return torch.nn.functional.conv2d(x, w, stride=attrs["strides"], padding=attrs["pads"][:2])


def check(case: Case) -> None:
    torch.manual_seed(1)
    inputs = [torch.randn(tensor["shape"]) for tensor in case["inputs"].values()]
    actual = compute(case, inputs)
    expected = compute(case, [tensor.double() for tensor in inputs])
    # The default tolerances fail these correct kernels.
    torch.testing.assert_close(actual, expected, rtol=1e-4, atol=1e-3, check_dtype=False)


def shrunk(case: Case) -> Case:
    inputs = {name: {"shape": [2] * len(old["shape"])} for name, old in case["inputs"].items()}
    return case | {"inputs": inputs}


def main(workload: str) -> None:
    cases = load(workload)
    for case in {case["op"]: case for case in cases}.values():
        check(shrunk(case))
    cpu, wall = time.process_time(), time.perf_counter()
    for case in cases:
        check(case)
    print(time.process_time() - cpu, time.perf_counter() - wall)


if __name__ == "__main__":
    main(sys.argv[1])
