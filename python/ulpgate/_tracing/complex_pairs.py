"""The complex ops of a rotary embedding, on tensors whose last axis holds the two parts."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from ulpgate._tracing.tape import mapped

# Each acts on the two parts alike.
_LINEAR = """_unsafe_view alias cat clone detach expand index index_select neg permute select slice
    squeeze sum transpose unsqueeze view"""


def _product(a: list[Any], b: list[Any]) -> list[Tensor]:
    if len(a) == 1 or len(b) == 1:
        return [x * y for x in a for y in b]
    return [a[0] * b[0] - a[1] * b[1], a[0] * b[1] + a[1] * b[0]]


def run_on_pairs(op: Any, args: list[Any], keywords: Any, is_pair: Callable[[Any], bool]) -> Tensor:
    def parts(x: Any) -> list[Any]:
        return list(x.unbind(-1)) if is_pair(x) else [x]

    def part(number: int) -> Any:
        return mapped(lambda x: x[..., number].contiguous() if is_pair(x) else x, Tensor, args)

    name = op.overloadpacket.__name__
    x: Tensor = args[0]
    if name in ("view_as_complex", "view_as_real"):
        return x.view(x.shape)
    if name in ("_conj", "_conj_physical"):
        return torch.stack([x[..., 0], -x[..., 1]], -1)
    if name == "complex":
        return torch.stack(torch.broadcast_tensors(*args), -1)
    if name == "polar":
        return torch.stack([x * args[1].cos(), x * args[1].sin()], -1)
    if name == "mul" and not isinstance(args[1], complex):
        return torch.stack(_product(parts(x), parts(args[1])), -1)
    if name == "_to_copy" and is_pair(x) and keywords.get("dtype", torch.cfloat).is_complex:
        return x.to(keywords["dtype"].to_real() if "dtype" in keywords else x.dtype, copy=True)
    if name in _LINEAR.split() or (name in ("add", "sub") and all(map(is_pair, args))):
        return torch.stack([op(*part(number), **keywords) for number in (0, 1)], -1)
    raise NotImplementedError("formulas have no complex numbers")
