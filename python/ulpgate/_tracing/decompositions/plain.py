"""Elementwise ops, products and moves."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from ulpgate._tracing.decompositions.parts import (
    OURS,
    aten,
    decomposes,
    own_op,
    summable,
    wide,
)


def _rounded_once(function: Callable[[Tensor], Tensor]) -> Callable[[Tensor], Tensor]:
    return lambda x: function(wide(x)).to(torch.result_type(x, 1.0))


OURS |= {
    aten.tan.default: _rounded_once(lambda x: x.sin() / x.cos()),
    aten.sinh.default: _rounded_once(lambda x: (x.expm1() - (-x).expm1()) / 2),
    aten.cosh.default: _rounded_once(lambda x: (x.exp() + (-x).exp()) / 2),
    aten.log10.default: _rounded_once(lambda x: x.log() / math.log(10)),
    aten.erfc.default: _rounded_once(lambda x: 1 - x.erf()),
    aten.reciprocal.default: _rounded_once(lambda x: torch.div(1.0, x)),
    aten.ceil.default: lambda x: -(-x).floor(),
    aten.sign.default: lambda x: torch.where(x > 0, 1, torch.where(x < 0, -1, 0)).to(x.dtype),
    aten.leaky_relu.default: lambda x, slope=0.01: torch.where(x > 0, x, x * slope),
    aten.fmax.default: lambda a, b: torch.where(b.isnan() | (a > b), a, b),
    aten.fmin.default: lambda a, b: torch.where(b.isnan() | (a < b), a, b),
    aten.var_mean.correction: lambda x, dim=None, correction=None, keepdim=False: (
        x.var(dim, correction=correction, keepdim=keepdim),
        x.mean(dim, keepdim),
    ),
    aten._efficientzerotensor.default: aten.zeros.default,
    # PyTorch 2.7 would take it apart.
    aten.silu_backward.default: own_op("silu_backward(Tensor dy, Tensor x)"),
    aten.isnan.default: lambda x: x != x,  # noqa: PLR0124
    aten.isinf.default: lambda x: x.abs() == math.inf,
    aten.logical_not.default: lambda x: ~x.bool(),
    aten.logical_and.default: lambda a, b: a.bool() & b.bool(),
    aten.logical_or.default: lambda a, b: a.bool() | b.bool(),
    aten.logical_xor.default: lambda a, b: a.bool() != b.bool(),
    aten.copy.default: lambda x, source, *_: source.to(x.dtype).expand(x.shape),
    aten.embedding.default: lambda table, indices, *_: table[indices],
    aten.max.default: lambda x: x.amax(),
    aten.min.default: lambda x: x.amin(),
    aten._int_mm.default: lambda a, b: (a.long() @ b.long()).int(),
    aten._safe_softmax.default: lambda x, dim, dtype=None: torch.where(
        (x == -math.inf).all(dim, keepdim=True), 0, x.softmax(dim, dtype)
    ),
}


@decomposes(aten.bitwise_xor.Tensor, aten.bitwise_xor.Scalar)
def _xor(a: Tensor, b: Tensor | int) -> Tensor:
    return (a | b) & ~(a & b)


@decomposes(aten.fmod.Tensor, aten.fmod.Scalar)
def _fmod(a: Tensor, b: Any) -> Tensor:
    rest = a.abs() % abs(b)
    return torch.where(a < 0, -rest, rest)


@decomposes(aten.prod.default, aten.prod.dim_int)
def _product(
    x: Tensor, dim: int | None = None, keepdim: bool = False, dtype: torch.dtype | None = None
) -> Tensor:
    shape = x.sum(dim, keepdim, dtype=dtype)
    factors = summable(x).flatten() if dim is None or x.dim() == 0 else summable(x).movedim(dim, 0)
    while len(factors) > 1:
        half = len(factors) // 2
        factors = torch.cat([factors[:half] * factors[half : 2 * half], factors[2 * half :]])
    return factors.reshape(shape.shape).to(shape.dtype) if len(factors) else torch.ones_like(shape)


@decomposes(aten.bucketize.Tensor)
def _bucketize(x: Tensor, edges: Tensor, out_int32: bool = False, right: bool = False) -> Tensor:
    below = edges <= x[..., None] if right else edges < x[..., None]
    return below.sum(-1, dtype=torch.int32 if out_int32 else torch.int64)


@decomposes(aten._scaled_mm.default)
def _scaled_product(
    a: Tensor,
    b: Tensor,
    scale_a: Tensor,
    scale_b: Tensor,
    bias: Tensor | None = None,
    scale_result: Tensor | None = None,
    out_dtype: torch.dtype | None = None,
    use_fast_accum: bool = False,
) -> Tensor:
    if scale_result is not None:
        raise NotImplementedError("it has a scale_result")
    product = (a.float() * scale_a) @ (b.float() * scale_b)
    return (product if bias is None else product + bias).to(out_dtype or a.dtype)


@decomposes(aten.index_select.default)
def _index_select(x: Tensor, dim: int, index: Tensor) -> Tensor:
    return aten.index(x, [None] * (dim % x.dim()) + [index.reshape(-1)]) if x.dim() else x


@decomposes(aten.repeat.default)
def _tile(x: Tensor, counts: Sequence[int]) -> Tensor:
    pairs = list(zip(counts, (1,) * (len(counts) - x.dim()) + x.shape, strict=True))
    x = x.reshape([size for _, size in pairs])
    for dim, (count, size) in enumerate(pairs):
        if count != 1:
            copies = x.unsqueeze(dim).expand(*x.shape[:dim], count, *x.shape[dim:])
            x = copies.reshape(*x.shape[:dim], count * size, *x.shape[dim + 1 :])
    return x


@decomposes(aten.diagonal.default)
def _diagonal(x: Tensor, offset: int = 0, dim1: int = 0, dim2: int = 1) -> Tensor:
    matrices = x.movedim((dim1, dim2), (-2, -1))[..., max(-offset, 0) :, max(offset, 0) :]
    along = torch.arange(min(matrices.shape[-2:]), device=x.device)
    return matrices[..., along, along]


@decomposes(aten.unfold.default)
def _unfold(x: Tensor, dim: int, size: int, step: int) -> Tensor:
    dim %= x.dim()
    starts = torch.arange(0, x.shape[dim] - size + 1, step, device=x.device)
    windows = starts[:, None] + torch.arange(size, device=x.device)
    picked: Tensor = aten.index(x, [None] * dim + [windows])
    return picked.movedim(dim + 1, -1)


@decomposes(aten.constant_pad_nd.default)
def _pad(x: Tensor, pads: Sequence[int], value: float = 0) -> Tensor:
    for dim, before, after in zip(range(x.dim())[::-1], pads[::2], pads[1::2], strict=False):
        first = max(-before, 0)
        kept = x.narrow(dim, first, x.shape[dim] - first - max(-after, 0))
        left, right = (
            [x.new_full((*x.shape[:dim], count, *x.shape[dim + 1 :]), value)] if count > 0 else []
            for count in (before, after)
        )
        x = torch.cat([*left, kept, *right], dim)
    return x
