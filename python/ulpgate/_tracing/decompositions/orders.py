"""Sorts, and the indices of the largest values."""

import torch
from torch import Tensor

from ulpgate._tracing.decompositions.parts import (
    OURS,
    aten,
    decomposes,
    hits_of,
    last_hit,
    own_op,
    positions,
    summable,
)

# Comparing every pair of a longer row would cost too much.
_LONGEST_RANKED_ROW = 2048

# A formula has the first. The second is refused by its name, if a result needs it.
_sorted = own_op("sorted(Tensor x, int dim)")
_long_sort = own_op(f"indices_of_a_sort_of_over_{_LONGEST_RANKED_ROW}_values(Tensor x, int dim)")


def _any_of(equal: Tensor, stable: bool) -> Tensor:
    """The first place on the last axis that is marked or, unless it must be stable, any of them."""
    places = positions(equal, -1)
    first = torch.where(equal, places, len(places) - 1).amin(-1)
    # In a formula 0 // 0 is unspecified, so either side of this choice passes.
    return first if stable else torch.where(places[0] // 0 > 0, last_hit(equal), first)


def _order(x: Tensor, dim: int, descending: bool, count: int, stable: bool) -> Tensor:
    """The first indices of a sort.

    A computed value is never surely equal to the maximum, not even the maximum itself. So in a short
    row each is compared with the others, and an index is in doubt only where two are nearly tied.
    """
    rows = (x if descending else -summable(x)).movedim(dim, -1)
    places = positions(rows, -1)
    own, other = rows.unsqueeze(-1), rows.unsqueeze(-2)
    if len(places) > _LONGEST_RANKED_ROW:
        if count > (1 if stable else _LONGEST_RANKED_ROW):
            refused: Tensor = _long_sort(x, dim)
            return refused.narrow(dim, 0, count).long()
        top = rows.amax(-1, True) if count == 1 else _sorted(rows, -1).flip(-1)[..., :count]
        return _any_of(other == top.unsqueeze(-1), stable).movedim(-1, dim)
    later = torch.where(places > places[:, None], other > own, False)
    rank = torch.where(places < places[:, None], other >= own, later).sum(-1)
    if not stable:
        equal = torch.where(places != places[:, None], other == own, True)
        places = _any_of(equal, stable).unsqueeze(-2)
    return torch.where(hits_of(rank, count), places, 0).amax(-1).movedim(-1, dim)


@decomposes(aten.sort.default, aten.sort.stable)
def _sort(
    x: Tensor, dim: int = -1, descending: bool = False, stable: bool = False
) -> tuple[Tensor, Tensor]:
    return _top(x, x.shape[dim] if x.dim() else 1, dim, descending, stable=bool(stable))


@decomposes(aten.topk.default)
def _top(
    x: Tensor,
    k: int,
    dim: int = -1,
    largest: bool = True,
    sorted: bool = True,
    stable: bool = False,
) -> tuple[Tensor, Tensor]:
    if not sorted:
        raise NotImplementedError("with sorted=False, the order is unspecified")
    if x.dim() == 0:
        return x, x.new_zeros((), dtype=torch.int64)
    ascending = _sorted(x, dim)
    values = (ascending.flip(dim) if largest else ascending).narrow(dim, 0, k)
    return values, _order(x, dim, largest, k, stable)


def _extreme(x: Tensor, dim: int | None, keepdim: bool, largest: bool) -> tuple[Tensor, Tensor]:
    values = (torch.amax if largest else torch.amin)(x, () if dim is None else dim, keepdim)
    rows, axis = (x.flatten(), 0) if dim is None or x.dim() == 0 else (x, dim)
    return values, _order(rows, axis, largest, 1, True).reshape(values.shape)


OURS |= {
    aten.max.dim: lambda x, dim, keepdim=False: _extreme(x, dim, keepdim, True),
    aten.min.dim: lambda x, dim, keepdim=False: _extreme(x, dim, keepdim, False),
    aten.argmax.default: lambda x, dim=None, keepdim=False: _extreme(x, dim, keepdim, True)[1],
    aten.argmin.default: lambda x, dim=None, keepdim=False: _extreme(x, dim, keepdim, False)[1],
}
