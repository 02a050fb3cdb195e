"""Each ATen op that formulas have, as a formula's text.

A rule gets the op's result, which has only a shape and a type, and then the op's own arguments.
"""

import enum
import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from ulpgate._arrays import type_name_of


class Kind(enum.Enum):
    MOVES = enum.auto()  # its text stands in those of its users
    CHOOSES = enum.auto()  # it has a name, and is exact in any type
    ROUNDS = enum.auto()


@dataclass(frozen=True)
class Value:
    """Its text needs no parentheses."""

    text: str
    shape: tuple[int, ...]
    dtype: torch.dtype
    is_whole: bool = False

    def __str__(self) -> str:
        return self.text


@dataclass(frozen=True)
class Rule:
    kind: Kind
    write: Callable[..., Any]
    # Its tensors and numbers are first converted: to the result's type, or to their common one.
    converts: bool = False


RULES: dict[str, Rule] = {}
Axes = int | Sequence[int] | None


def literal(number: float, dtype: torch.dtype) -> str:
    if dtype == torch.bool:
        return str(bool(number))
    if math.isnan(number):
        return "(inf - inf)"
    text = repr(float(number) if dtype.is_floating_point or number % 1 != 0 else int(number))
    return f"({text})" if text.startswith("-") else text


def wrapped(text: str, dtype: torch.dtype) -> str:
    """A formula's integers never wrap. Those of 64 bits are unspecified before they would."""
    if dtype.is_floating_point or dtype == torch.bool or dtype.itemsize == 8:
        return text
    count = 256**dtype.itemsize
    if dtype.is_signed:
        return f"(({text}) + {count // 2}) % {count} - {count // 2}"
    return f"({text}) % {count}"


def truncated(x: object) -> str:
    return f"where({x} < 0, -floor(-{x}), floor({x}))"


def converted(x: Value, dtype: torch.dtype) -> str:
    """Without the rounding to 16 bits, which is allowed and not required."""
    if dtype == x.dtype:
        return x.text
    if dtype == torch.bool:
        return f"({x} != 0)"
    if x.dtype == torch.bool:
        return f"where({x}, {literal(1, dtype)}, {literal(0, dtype)})"
    if dtype.is_floating_point and dtype.itemsize == 1:
        return f'cast({x}, "{type_name_of(dtype)}")'
    if dtype.is_floating_point:
        return x.text if x.dtype.is_floating_point else f"({x} * 1.0)"
    if x.dtype.is_floating_point:
        name = type_name_of(dtype) if dtype in (torch.int8, torch.uint8, torch.int32) else "i64"
        return f'cast({x if x.is_whole else truncated(x)}, "{name}")'
    own, new = torch.iinfo(x.dtype), torch.iinfo(dtype)
    return x.text if new.min <= own.min and own.max <= new.max else f"({wrapped(x.text, dtype)})"


def _add(kind: Kind, converts: bool = False, **rules: Callable[..., Any]) -> None:
    RULES.update({name: Rule(kind, write, converts) for name, write in rules.items()})


def _call(name: str) -> Callable[..., str]:
    return lambda _, *operands: f"{name}({', '.join(map(str, operands))})"


def _infix(sign: str) -> Callable[..., str]:
    return lambda out, a, b: f"{a} {sign} {b}"


def _sum_of_two(sign: str) -> Callable[..., str]:
    def write(out: Tensor, a: Value, b: Value, alpha: float = 1) -> str:
        factor = "" if alpha == 1 else f"{literal(alpha, out.dtype)} * "
        return wrapped(f"{a} {sign} {factor}{b}", out.dtype)

    return write


def _divide(out: Tensor, a: Value, b: Value, rounding_mode: str | None = None) -> str:
    if rounding_mode == "trunc":
        return f"where(({a} < 0) != ({b} < 0), -1, 1) * (abs({a}) // abs({b}))"
    return f"{a} {'//' if rounding_mode else '/'} {b}"


def _clamp(out: Tensor, x: Value, min: Value | None = None, max: Value | None = None) -> str:
    if min is None or max is None:
        return f"maximum({x}, {min})" if max is None else f"minimum({x}, {max})"
    return f"clip({x}, {min}, {max})"


def _round(out: Tensor, x: Value, decimals: int = 0) -> str:
    if not out.dtype.is_floating_point:
        return x.text
    if decimals:
        return f'cast({x} * {10.0**decimals}, "i64") / {10.0**decimals}'
    return f'cast({x}, "i64") * 1.0'


def _invert(out: Tensor, x: Value) -> str:
    return f"255 - {x}" if out.dtype == torch.uint8 else f"~{x}"


_FUNCTIONS = "sqrt rsqrt exp exp2 expm1 log log2 log1p sin cos tanh erf sigmoid silu"
_RELATIONS = {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "==", "ne": "!="}
_add(Kind.ROUNDS, True, **{name: _call(name) for name in _FUNCTIONS.split()})
_add(
    Kind.ROUNDS,
    True,
    add=_sum_of_two("+"),
    sub=_sum_of_two("-"),
    mul=lambda out, a, b: wrapped(f"{a} * {b}", out.dtype),
    div=_divide,
    pow=lambda out, a, b: wrapped(f"{a} ** {b}", out.dtype),
    remainder=_infix("%"),
    gelu=lambda _, x, approximate="none": f'gelu({x}, approximate="{approximate}")',
    gelu_backward=lambda _, dy, x, approximate="none": (
        f'gelu_grad({x}, {dy}, approximate="{approximate}")'
    ),
    silu_backward=lambda _, dy, x: f"silu_grad({x}, {dy})",
)
_add(Kind.CHOOSES, True, **{name: _infix(sign) for name, sign in _RELATIONS.items()})
_add(Kind.CHOOSES, True, **{n: _call(n) for n in ("abs", "floor", "maximum", "minimum", "relu")})
_add(
    Kind.CHOOSES,
    True,
    neg=lambda out, x: wrapped(f"-{x}", out.dtype),
    trunc=lambda _, x: truncated(x),
    clamp=_clamp,
    where=_call("where"),
    bitwise_and=_infix("&"),
    bitwise_or=_infix("|"),
    bitwise_not=_invert,
)
_add(Kind.CHOOSES, round=_round)
for _name in ("bitwise_left_shift", "__lshift__"):
    RULES[_name] = Rule(Kind.CHOOSES, lambda out, a, b: wrapped(f"{a} * 2 ** {b}", out.dtype), True)
for _name in ("bitwise_right_shift", "__rshift__"):
    RULES[_name] = Rule(Kind.CHOOSES, lambda _, a, b: f"{a} // 2 ** {b}", True)


def _along(name: str, x: object, rank: int, dim: Axes, keepdim: bool, more: str = "") -> str:
    axes = [dim] if isinstance(dim, int) else list(dim or ())
    axis = "" if not axes or rank == 0 else f", axis={axes[0] if len(axes) == 1 else tuple(axes)}"
    return f"{name}({x}{axis}{', keepdims=True' if keepdim else ''}{more})"


def _reduction(name: str) -> Callable[..., str]:
    def write(out: Tensor, x: Value, dim: Axes = None, keepdim: bool = False, **_: Any) -> str:
        terms = x if name == "sum" and out.dtype == torch.int64 and x.dtype == torch.bool else None
        return _along(name, terms or converted(x, out.dtype), len(x.shape), dim, keepdim)

    return write


def _variance(
    out: Tensor, x: Value, dim: Axes = None, correction: float | None = None, keepdim: bool = False
) -> str:
    if isinstance(dim, bool) or (correction or 0) % 1:
        raise NotImplementedError
    ddof = 1 if correction is None else int(correction)
    return _along("var", x, len(x.shape), dim, keepdim, f", ddof={ddof}" if ddof else "")


def _any(out: Tensor, x: Value, dim: Axes = None, keepdim: bool = False) -> str:
    truths = converted(x, torch.bool)
    return truths if dim == [] else f"{_along('sum', truths, len(x.shape), dim, keepdim)} > 0"


def _on_axis(name: str) -> Callable[..., str]:
    def write(out: Tensor, x: Value, dim: int, *_: Any, **__: Any) -> str:
        if not x.shape:
            return f"{name}({converted(x, out.dtype)}[None], axis=0)[0]"
        return f"{name}({converted(x, out.dtype)}, axis={dim})"

    return write


def _product_plus(
    out: Tensor, bias: Value, a: Value, b: Value, beta: float = 1, alpha: float = 1
) -> str:
    if alpha == 1 and beta == 1:
        return wrapped(f"matmul({a}, {b}, {bias})", out.dtype)
    rest = f" + {literal(beta, out.dtype)} * {bias}" if beta else ""
    return wrapped(f"{literal(alpha, out.dtype)} * ({a} @ {b}){rest}", out.dtype)


def _product(out: Tensor, a: Value, b: Value, *_: Any) -> str:
    return wrapped(f"{a} @ {b}", out.dtype)


_add(
    Kind.ROUNDS,
    sum=_reduction("sum"),
    mean=_reduction("mean"),
    logsumexp=_reduction("logsumexp"),
    var=_variance,
    cumsum=_on_axis("cumsum"),
    _softmax=_on_axis("softmax"),
    _log_softmax=_on_axis("log_softmax"),
    mm=_product,
    bmm=_product,
    dot=_product,
    mv=_product,
    addmm=_product_plus,
    baddbmm=_product_plus,
)
_add(
    Kind.CHOOSES, amax=_reduction("max"), amin=_reduction("min"), any=_any, sorted=_on_axis("sort")
)


def _subscript(x: Value, dim: int, item: object) -> str:
    return f"{x}[{':, ' * (dim % len(x.shape))}{item}]"


def _slice(
    out: Tensor, x: Value, dim: int = 0, start: Any = None, end: Any = None, step: int = 1
) -> str:
    taken = range(x.shape[dim])[start:end:step]
    if len(taken) == x.shape[dim]:
        return x.text
    bounds = f"{taken.start or ''}:{taken.stop if taken.stop < x.shape[dim] else ''}"
    return _subscript(x, dim, bounds if step == 1 else f"{bounds}:{step}")


def _split(out: Any, x: Value, sizes: Sequence[int], dim: int = 0) -> list[str]:
    ends = [sum(sizes[:count]) for count in range(len(sizes) + 1)]
    return [_slice(out, x, dim, start, end) for start, end in itertools.pairwise(ends)]


def _flip(out: Tensor, x: Value, dims: Sequence[int]) -> str:
    rank = len(x.shape)
    items = ["::-1" if axis in dims or axis - rank in dims else ":" for axis in range(rank)]
    return f"{x}[{', '.join(items)}]" if items else x.text


def _reshape(out: Tensor, x: Value, *_: Any, **__: Any) -> str:
    return x.text if out.shape == x.shape else f"reshape({x}, {list(out.shape)})"


def _expand(out: Tensor, x: Value, *_: Any, **__: Any) -> str:
    return x.text if out.shape == x.shape else f"broadcast_to({x}, {list(out.shape)})"


def _permute(out: Tensor, x: Value, dims: Sequence[int]) -> str:
    order = [dim % len(dims) for dim in dims]
    if order == sorted(order):
        return x.text
    return f"{x}.T" if len(order) == 2 else f"transpose({x}, {order})"


def _gather(out: Tensor, x: Value, dim: int, index: Value, **_: Any) -> str:
    if not x.shape or len(index.shape) != len(x.shape):
        return f"reshape(reshape({x}, [-1])[{index}], {list(out.shape)})"
    sizes = [
        x.shape[axis] if axis == dim % len(x.shape) else n for axis, n in enumerate(index.shape)
    ]
    part = x.text if tuple(sizes) == x.shape else f"{x}[{', '.join(f':{n}' for n in sizes)}]"
    return f"take_along_axis({part}, {index}, axis={dim})"


def _index(out: Tensor, x: Value, indices: Sequence[Value | None]) -> str:
    return f"{x}[{', '.join(':' if each is None else each.text for each in indices)}]"


def _concatenate(out: Tensor, parts: Sequence[Value], dim: int = 0) -> str:
    texts = [converted(part, out.dtype) for part in parts if math.prod(part.shape)]
    if not texts:
        return _filled(out, 0)
    return texts[0] if len(texts) == 1 else f"concatenate([{', '.join(texts)}], axis={dim})"


def _filled(out: Tensor, value: float) -> str:
    stored = value if out.dtype.is_floating_point or out.dtype == torch.bool else int(value)
    stored = stored % 256 if out.dtype == torch.uint8 else stored
    text = literal(stored, out.dtype)
    return f"broadcast_to({text}, {list(out.shape)})" if out.dim() else text


def _arange(out: Tensor, *numbers: float, start: float = 0, step: float = 1, **_: Any) -> str:
    start = numbers[0] if len(numbers) > 1 else start
    step = numbers[2] if len(numbers) > 2 else step
    text = f"arange({len(out)})"
    if step != 1 or out.dtype.is_floating_point:
        text += f" * {literal(step, out.dtype)}"
    return wrapped(f"{text} + {literal(start, out.dtype)}" if start else text, out.dtype)


def _unwritten(out: Tensor, *_: Any, **__: Any) -> str:
    return _filled(out, math.nan if out.dtype.is_floating_point else 0)


_SAME = "alias clone detach lift_fresh lift_fresh_copy view_of"
_RESHAPES = "view _unsafe_view squeeze unsqueeze"
_add(Kind.MOVES, False, **dict.fromkeys(f"{_SAME} {_RESHAPES}".split(), _reshape))
_add(
    Kind.MOVES,
    expand=_expand,
    permute=_permute,
    slice=_slice,
    select=lambda _, x, dim, index: _subscript(x, dim, index),
    split_with_sizes=_split,
    flip=_flip,
    empty=_unwritten,
    empty_strided=_unwritten,
    empty_permuted=_unwritten,
    new_empty_strided=_unwritten,
)
_add(
    Kind.CHOOSES,
    gather=_gather,
    index=_index,
    cat=_concatenate,
    tril=lambda _, x, diagonal=0: f"tril({x}, {diagonal})",
    triu=lambda _, x, diagonal=0: f"triu({x}, {diagonal})",
)
_add(
    Kind.ROUNDS,
    full=lambda out, _, value, **__: _filled(out, value),
    full_like=lambda out, _, value, **__: _filled(out, value),
    scalar_tensor=lambda out, value, **_: _filled(out, value),
    arange=_arange,
    iota=_arange,
)
