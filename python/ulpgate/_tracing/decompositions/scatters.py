"""Ops that write to some places of a tensor. A formula finds the source of each place instead."""

import functools
import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from ulpgate._tracing.decompositions.parts import (
    OURS,
    aten,
    decomposes,
    hits_of,
    last_hit,
    positions,
    summable,
)


@decomposes(aten.slice_scatter.default)
def _slice_scatter(
    x: Tensor,
    source: Tensor,
    dim: int = 0,
    start: int | None = None,
    end: int | None = None,
    step: int = 1,
) -> Tensor:
    taken = range(x.shape[dim])[start:end:step]
    if not taken:
        return x
    source = source.to(x.dtype)
    if step == 1:
        parts = x.tensor_split([taken.start, taken.stop], dim)
        return torch.cat([parts[0], source, parts[2]], dim)
    offset = positions(x, dim) - taken.start
    spread = source.index_select(dim, (offset // step).clamp(0, len(taken) - 1).flatten())
    return torch.where(
        (offset >= 0) & (offset % step == 0) & (offset < len(taken) * step), spread, x
    )


def _scatter(x: Tensor, dim: int, index: Tensor, source: Any, adds: bool = False) -> Tensor:
    if index.numel() == 0:
        return x
    if x.dim() == 0:
        values = source.flatten() if isinstance(source, Tensor) else source
        return _scatter(x[None], 0, index.flatten(), values, adds)[0]
    rows, places = x.movedim(dim, -1), index.movedim(dim, -1)
    if rows.shape[:-1] != places.shape[:-1]:
        raise NotImplementedError("the index is smaller than the tensor on another axis")
    hits = hits_of(places, rows.shape[-1])
    if not isinstance(source, Tensor):
        return rows.masked_fill(hits.any(-1), source).movedim(-1, dim)
    values = source[tuple(map(slice, index.shape))].movedim(dim, -1)
    if adds:
        sums = summable(rows) + torch.where(hits, summable(values).unsqueeze(-2), 0).sum(-1)
        return sums.to(x.dtype).movedim(-1, dim)
    last = last_hit(hits)
    return torch.where(last >= 0, values.gather(-1, last.clamp(min=0)), rows).movedim(-1, dim)


OURS[aten.scatter.src] = OURS[aten.scatter.value] = _scatter
OURS[aten.scatter_add.default] = functools.partial(_scatter, adds=True)


@decomposes(aten.index_put.default, aten._unsafe_index_put.default)
def _index_put(
    x: Tensor, indices: Sequence[Tensor | None], values: Tensor, accumulate: bool = False
) -> Tensor:
    given = {dim: index for dim, index in enumerate(indices) if index is not None}
    dims = list(given)
    if any(index.dtype == torch.bool for index in given.values()):
        if len(dims) > 1 or values.numel() > 1:
            raise NotImplementedError("a mask chooses where each value goes")
        mask, value = given[dims[0]], values.reshape(())
        mask = mask.reshape(*mask.shape, *[1] * (x.dim() - dims[0] - mask.dim()))
        return torch.where(mask, x + value if accumulate else value, x)
    together = torch.broadcast_shapes(*(index.shape for index in given.values()))
    place = sum(
        index % x.shape[dim] * math.prod(x.shape[later] for later in dims if later > dim)
        for dim, index in given.items()
    )
    front = x.movedim(dims, list(range(len(dims))))
    others = front.shape[len(dims) :]
    # As in NumPy, the axes of adjacent indices stay in their place.
    first = dims[0] if dims[-1] - dims[0] == len(dims) - 1 else 0
    values = values.expand((*others[:first], *together, *others[first:]))
    values = values.movedim(list(range(first, first + len(together))), list(range(len(together))))
    values = values.reshape(math.prod(together), math.prod(others))
    rows = front.reshape(math.prod(front.shape[: len(dims)]), values.shape[1])
    if len(values) == 0:
        return x
    hits = hits_of(torch.as_tensor(place).expand(together).flatten(), len(rows))
    if accumulate:
        rows = (summable(rows) + hits.to(summable(values).dtype) @ summable(values)).to(x.dtype)
    else:
        last = last_hit(hits)
        rows = torch.where(last[:, None] >= 0, values[last.clamp(min=0)], rows)
    return rows.reshape(front.shape).movedim(list(range(len(dims))), dims)


@decomposes(aten.diagonal_scatter.default)
def _diagonal_scatter(
    x: Tensor, source: Tensor, offset: int = 0, dim1: int = 0, dim2: int = 1
) -> Tensor:
    along = torch.arange(source.shape[-1], device=x.device)
    places = [None] * (x.dim() - 2) + [along + max(-offset, 0), along + max(offset, 0)]
    return _index_put(x.movedim((dim1, dim2), (-2, -1)), places, source).movedim(
        (-2, -1), (dim1, dim2)
    )


def _offsets(x: Tensor, shape: Sequence[int], strides: Sequence[int], first: int | None) -> Tensor:
    """In a dense, row-major x. graph.py refuses any other."""
    places = torch.full((), first or 0, device=x.device)
    for size, stride in zip(shape, strides, strict=True):
        places = places[..., None] + torch.arange(size, device=x.device) * stride
    return places


# Autograd uses these for an assignment to a slice.
OURS[aten.as_strided.default] = lambda x, shape, strides, first=None: x.flatten()[
    _offsets(x, shape, strides, first)
]
OURS[aten.as_strided_scatter.default] = lambda x, source, shape, strides, first=None: _index_put(
    x.flatten(), [_offsets(x, shape, strides, first)], source
).reshape(x.shape)
