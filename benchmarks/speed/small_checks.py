"""Prints the median milliseconds of one small check: by a built-in op, by a traced reference, and by
assert_close against that reference in f64."""

import statistics
import timeit

import torch

import ulpgate


def add_rmsnorm(x: torch.Tensor, residual: torch.Tensor, w: torch.Tensor) -> torch.Tensor:
    h = x + residual
    return h * torch.rsqrt(h.pow(2).mean(-1, keepdim=True) + 1e-5) * w


def main() -> None:
    torch.manual_seed(1)
    a, b = torch.randn(2, 32, 32)
    inputs = torch.randn(4, 256), torch.randn(4, 256), torch.randn(256)
    product, y = a @ b, add_rmsnorm(*inputs)
    checks = [
        lambda: ulpgate.assert_computes(product, "matmul", a=a, b=b),
        lambda: ulpgate.assert_computes(y, add_rmsnorm, *inputs),
        lambda: torch.testing.assert_close(y, add_rmsnorm(*(t.double() for t in inputs)).float()),
    ]
    print(*(1000 * statistics.median(timeit.repeat(each, number=1, repeat=500)) for each in checks))


if __name__ == "__main__":
    main()
