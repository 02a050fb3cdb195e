"""Each test is a check as people write it with a tolerance, and the line that replaces it."""

import pytest
import torch
import torch.nn.functional as F
from torch.testing import assert_close

import ulpgate


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(1)


def test_a_long_sum_needs_no_wider_tolerance():
    a, b = torch.randn(16, 16384), torch.randn(16384, 16)
    y = a @ b
    with pytest.raises(AssertionError):
        assert_close(y, (a.double() @ b.double()).float())
    ulpgate.assert_computes(y, "matmul", a=a, b=b)


def test_a_kernel_may_be_more_accurate_than_its_eager_reference():
    def reference(x, residual, w):
        h = x + residual
        return h * torch.rsqrt(h.pow(2).mean(-1, keepdim=True) + 1e-5) * w - x

    x, residual, w = torch.randn(3, 8, 512).bfloat16()
    fused = reference(x.float(), residual.float(), w.float()).bfloat16()
    with pytest.raises(AssertionError):
        assert_close(fused, reference(x, residual, w))
    ulpgate.assert_computes(fused, reference, x, residual, w)


def test_small_values_are_checked_too():
    x = torch.randn(4, 100_000)
    wrong = x.softmax(-1) * 1.01
    assert_close(wrong, x.softmax(-1))
    with pytest.raises(AssertionError, match="1% large"):
        ulpgate.assert_computes(wrong, "softmax", x)


def test_the_wrong_gelu_is_caught_in_bf16():
    x = torch.randn(4096).clamp(-2, 2).bfloat16()
    wrong = F.gelu(x, approximate="tanh")
    assert_close(wrong, F.gelu(x))
    with pytest.raises(AssertionError, match="outside the rounding budget"):
        ulpgate.assert_computes(wrong, F.gelu, x)


def test_an_output_that_is_cut_and_not_rounded_is_caught():
    x, w = torch.randn(2, 4096).bfloat16()
    cut = ((x.float() * w).view(torch.int32) & -65536).view(torch.float32).bfloat16()
    assert_close(cut, x * w)
    with pytest.raises(AssertionError, match="truncated"):
        ulpgate.assert_computes(cut, lambda x, w: x * w, x, w)


def test_gradients_come_from_the_forward_reference():
    def reference(gate, up, dy):
        return torch.autograd.grad(F.silu(gate) * up, (gate, up), dy)

    gate, up, dy = torch.randn(3, 8, 64)
    s = gate.sigmoid()
    dgate, dup = dy * up * s * (1 + gate * (1 - s)), dy * gate * s
    ulpgate.assert_computes((dgate, dup), reference, gate, up, dy)
    with pytest.raises(AssertionError, match="dgate: "):
        ulpgate.assert_computes((dy * up * s, dup), reference, gate, up, dy)
