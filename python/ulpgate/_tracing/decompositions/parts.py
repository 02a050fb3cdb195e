"""The table of our decompositions, and what they are made of."""

from collections.abc import Callable
from typing import Any, TypeVar

import torch
from torch import Tensor

aten = torch.ops.aten
Way = TypeVar("Way", bound=Callable[..., Any])
OURS: dict[Any, Callable[..., Any]] = {}


_library = torch.library.Library("ulpgate", "DEF")


def _like_the_first(x: Tensor, *_: Any) -> Tensor:
    return x.new_empty(x.shape)


def own_op(signature: str, blank: Callable[..., Tensor] = _like_the_first) -> Any:
    """An op that make_fx keeps as one node. It is never run."""
    name = _library.define(f"{signature} -> Tensor")
    torch.library.register_fake(f"ulpgate::{name}", blank, lib=_library)
    return getattr(torch.ops.ulpgate, name)


def decomposes(*ops: Any) -> Callable[[Way], Way]:
    def register(way: Way) -> Way:
        OURS.update(dict.fromkeys(ops, way))
        return way

    return register


def wide(x: Tensor) -> Tensor:
    return x.to(torch.promote_types(x.dtype, torch.float32))


def summable(x: Tensor) -> Tensor:
    return wide(x) if x.is_floating_point() else x.long()


def positions(x: Tensor, dim: int) -> Tensor:
    """Each element's index on this axis, in a shape that broadcasts to x."""
    after = x.dim() - 1 - dim % x.dim()
    return torch.arange(x.shape[dim], device=x.device).reshape(-1, *[1] * after)


def hits_of(index: Tensor, size: int) -> Tensor:
    """[..., size, indices]: whether each place is the one that each index names."""
    return index.unsqueeze(-2) == torch.arange(size, device=index.device)[:, None]


def last_hit(hits: Tensor) -> Tensor:
    return torch.where(hits, positions(hits, -1), -1).amax(-1)
