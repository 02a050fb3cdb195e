"""The same kernel under pytest, against a plain PyTorch function."""

import pytest
import torch

import ulpgate
from kernels import DEVICE, add_rmsnorm

TRUNCATED = pytest.mark.xfail(
    DEVICE == "cpu", reason="Triton's interpreter truncates to bf16", raises=AssertionError
)


def reference(
    x: torch.Tensor, residual: torch.Tensor, w: torch.Tensor
) -> tuple[torch.Tensor, torch.Tensor]:
    h = x.float() + residual.float()
    y = h * torch.rsqrt(h.pow(2).mean(-1, keepdim=True) + 1e-5) * w
    return y.to(x.dtype), h.to(x.dtype)


@pytest.mark.parametrize("width", [100, 4096])
@pytest.mark.parametrize(
    "dtype", [torch.float32, torch.float16, pytest.param(torch.bfloat16, marks=TRUNCATED)], ids=str
)
def test_add_rmsnorm(dtype: torch.dtype, width: int) -> None:
    torch.manual_seed(0)
    x, residual = torch.randn(2, 4, width, dtype=dtype, device=DEVICE)
    w = torch.randn(width, dtype=dtype, device=DEVICE)
    y, h = torch.empty_like(x), torch.empty_like(x)
    add_rmsnorm(x, residual, w, y, h, eps=1e-5)
    ulpgate.assert_computes((y, h), reference, x, residual, w)
