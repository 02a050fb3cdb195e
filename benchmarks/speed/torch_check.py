"""The usual PyTorch check of a workload: randn, the kernel, an f64 reference, assert_close.

Run as a program, it prints the CPU and wall seconds of the checks alone, after a warm-up.
"""

import json
import sys
import time
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

Case = dict[str, Any]


def load(workload: str) -> list[Case]:
    cases: list[Case] = json.loads(Path(workload).read_text())["cases"]
    return cases


def drawn(tensor: dict[str, Any]) -> Tensor:
    if "dtype" in tensor:
        return torch.randint(0, 128, tensor["shape"], dtype=torch.int8)
    return torch.randn(tensor["shape"])


def compute(case: Case, inputs: list[Tensor]) -> Tensor | tuple[Tensor, Tensor]:
    attrs = case.get("attrs", {})
    match case["op"], inputs:
        case "matmul", [a, b]:
            return a @ b
        case "matmul", [a, b, a_scale, b_scale]:
            return a.to(a_scale.dtype) @ b.to(a_scale.dtype) * (a_scale * b_scale)
        case "conv", [x, w]:
            return functional.conv2d(x, w, stride=attrs["strides"], padding=attrs["pads"][:2])
        case "gelu", [x]:
            return functional.gelu(x)
        case "softmax", [x]:
            return x.softmax(-1)
        case "layer_norm", [x, scale]:
            return functional.layer_norm(x, scale.shape, scale)
        case "attention", [q, k, v]:
            causal = attrs.get("is_causal", False)
            return functional.scaled_dot_product_attention(q, k, v, is_causal=causal)
        case "add_rmsnorm", [x, residual, w]:
            h = x + residual
            return functional.rms_norm(h, w.shape, w, attrs["eps"]), h
    raise SystemExit(f"PyTorch's check has no {case['op']}")


def check(case: Case) -> None:
    torch.manual_seed(1)
    inputs = [drawn(tensor) for tensor in case["inputs"].values()]
    actual = compute(case, inputs)
    expected = compute(case, [tensor.double() for tensor in inputs])
    # The default tolerances fail these correct kernels.
    torch.testing.assert_close(actual, expected, rtol=1e-4, atol=1e-3, check_dtype=False)


def shrunk(case: Case) -> Case:
    inputs = {
        name: old | {"shape": [2] * len(old["shape"])} for name, old in case["inputs"].items()
    }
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
