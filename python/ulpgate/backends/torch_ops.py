"""Each built-in op as the PyTorch calls that a user would write for it."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from ulpgate._errors import Unsupported

# Each takes the op's inputs and attributes, and `shape`, which is the output's.
OPS: dict[str, Callable[..., Tensor]] = {
    "add": lambda a, b, **_: a + b,
    "mul": lambda a, b, **_: a * b,
    "relu": lambda x, **_: F.relu(x),
    "sigmoid": lambda x, **_: x.sigmoid(),
    "tanh": lambda x, **_: x.tanh(),
    "exp": lambda x, **_: x.exp(),
    "log": lambda x, **_: x.log(),
    "silu": lambda x, **_: F.silu(x),
    "gelu": lambda x, approximate, **_: F.gelu(x, approximate=approximate),
    "softmax": lambda x, axis, **_: x.softmax(axis),
    "log_softmax": lambda x, axis, **_: x.log_softmax(axis),
}


def _op(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    OPS[function.__name__] = function
    return function


def adds_bias_apart(op: str, inputs: dict[str, Tensor]) -> bool:
    if "bias" not in inputs:
        return False
    return op.startswith("rms_norm") or (
        op == "matmul" and not _fuses_bias(inputs["a"], inputs["b"])
    )


def _fuses_bias(a: Tensor, b: Tensor) -> bool:
    return a.dim() == b.dim() in (2, 3) and a.shape[:-2] == b.shape[:-2]


@_op
def matmul(
    a: Tensor, b: Tensor, transpose_a: bool, transpose_b: bool, bias: Tensor | None = None, **_: Any
) -> Tensor:
    a = a.mT if transpose_a and a.dim() > 1 else a
    b = b.mT if transpose_b and b.dim() > 1 else b
    if bias is None:
        return a @ b
    if _fuses_bias(a, b):
        return torch.addmm(bias, a, b) if a.dim() == 2 else torch.baddbmm(bias, a, b)
    return a @ b + bias


def _halves(pads: Sequence[int]) -> tuple[list[int], list[int]]:
    return list(pads[: len(pads) // 2]), list(pads[len(pads) // 2 :])


def _padded(x: Tensor, before: Sequence[int], after: Sequence[int], value: float = 0) -> Tensor:
    pairs = reversed(list(zip(before, after, strict=True)))
    return F.pad(x, [size for pair in pairs for size in pair], value=value)


def _spatial(name: str, x: Tensor) -> Callable[..., Tensor]:
    function: Callable[..., Tensor] = getattr(F, f"{name}{x.dim() - 2}d")
    return function


@_op
def conv(x: Tensor, w: Tensor, bias: Tensor | None = None, **it: Any) -> Tensor:
    before, after = _halves(it["pads"])
    if before != after:
        x, before = _padded(x, before, after), [0] * len(before)
    return _spatial("conv", x)(x, w, bias, it["strides"], before, it["dilations"], it["group"])


@_op
def conv_transpose(x: Tensor, w: Tensor, bias: Tensor | None = None, **it: Any) -> Tensor:
    if min(it["pads"]) < 0:
        raise Unsupported("PyTorch has no negative padding")
    before, after = _halves(it["pads"])
    shared = list(map(min, before, after))
    function = _spatial("conv_transpose", x)
    y = function(
        x, w, bias, it["strides"], shared, it["output_padding"], it["group"], it["dilations"]
    )
    for axis, (pad, done) in enumerate(zip(before, shared, strict=True), start=2):
        y = y.narrow(axis, pad - done, it["shape"][axis])
    return y


def _pads_itself(pads: Sequence[int], kernel: Sequence[int]) -> bool:
    before, after = _halves(pads)
    return before == after and all(
        2 * pad <= size for pad, size in zip(before, kernel, strict=True)
    )


@_op
def max_pool(x: Tensor, kernel_shape: list[int], pads: list[int], **it: Any) -> Tensor:
    before, after = _halves(pads)
    if not _pads_itself(pads, kernel_shape):
        x, before = _padded(x, before, after, -math.inf), [0] * len(before)
    function = _spatial("max_pool", x)
    y = function(x, kernel_shape, it["strides"], before, it["dilations"], it["ceil_mode"])
    return y[tuple(map(slice, it["shape"]))]


@_op
def average_pool(x: Tensor, kernel_shape: list[int], pads: list[int], **it: Any) -> Tensor:
    before, after = _halves(pads)
    if max(it["dilations"]) > 1:
        raise Unsupported("PyTorch has no dilated average")
    if not _pads_itself(pads, kernel_shape):
        if not it["count_include_pad"]:
            raise Unsupported("PyTorch leaves only even and narrow padding out of an average")
        x, before = _padded(x, before, after), [0] * len(before)
    if x.dim() == 5 and any(n < k for n, k in zip(x.shape[2:], kernel_shape, strict=True)):
        raise Unsupported("PyTorch's 3-D average needs an image as large as its window")
    function = _spatial("avg_pool", x)
    y = function(x, kernel_shape, it["strides"], before, it["ceil_mode"], it["count_include_pad"])
    return y[tuple(map(slice, it["shape"]))]


def _over_row(x: Tensor, axis: int, parameter: Tensor) -> Tensor:
    row = x.shape[axis:]
    if math.prod(parameter.shape[: -len(row)]) != 1:
        raise Unsupported("PyTorch has one scale and bias for all rows")
    return parameter.reshape(parameter.shape[-len(row) :]).expand(row)


@_op
def layer_norm(
    x: Tensor, scale: Tensor, axis: int, epsilon: float, bias: Tensor | None = None, **_: Any
) -> Tensor:
    shift = None if bias is None else _over_row(x, axis, bias)
    return F.layer_norm(x, x.shape[axis:], _over_row(x, axis, scale), shift, epsilon)


@_op
def rms_norm(
    x: Tensor, scale: Tensor, axis: int, epsilon: float, bias: Tensor | None = None, **_: Any
) -> Tensor:
    y = F.rms_norm(x, list(x.shape[axis:]), _over_row(x, axis, scale), epsilon)
    return y if bias is None else y + bias


@_op
def batch_norm(x: Tensor, scale: Tensor, epsilon: float, training_mode: bool, **it: Any) -> Tensor:
    mean, variance = (None, None) if training_mode else (it["mean"], it["variance"])
    # F.batch_norm refuses a channel of one value.
    return torch.batch_norm(
        x, scale, it.get("bias"), mean, variance, training_mode, 0, epsilon, True
    )


def _reduction(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    return lambda x, axes, keepdims, **_: function(x, axes, keepdims) if axes else x.clone()


OPS |= {
    "reduce_sum": _reduction(torch.sum),
    "reduce_mean": _reduction(torch.mean),
    "reduce_max": _reduction(torch.amax),
}


@_op
def softmax_cross_entropy(
    x: Tensor, labels: Tensor, reduction: str, ignore_index: int = -100, **_: Any
) -> Tensor:
    return F.cross_entropy(x, labels.long(), ignore_index=ignore_index, reduction=reduction)


def _visible(queries: int, lengths: Tensor, keys: Tensor, it: dict[str, Any]) -> Tensor:
    level: Tensor = torch.arange(queries, device=keys.device)[:, None]
    if it.get("causal_alignment") == "bottom_right":
        level = level + lengths - queries
    left: int = it.get("left_window_size", -1)
    right: int = 0 if it["is_causal"] else it.get("right_window_size", -1)
    return (
        (keys < lengths)
        & ((left < 0) | (keys >= level - left))
        & ((right < 0) | (keys <= level + right))
    )


@_op
def attention(q: Tensor, k: Tensor, v: Tensor, mask: Tensor | None = None, **it: Any) -> Tensor:
    if it["softcap"]:
        raise Unsupported("scaled_dot_product_attention has no softcap")
    packed = "q_num_heads" in it and q.dim() == 3
    if packed:
        q = q.unflatten(-1, (it["q_num_heads"], -1)).transpose(1, 2)
        k, v = (each.unflatten(-1, (it["kv_num_heads"], -1)).transpose(1, 2) for each in (k, v))
    q, k, v = (each[(None,) * (4 - each.dim())] for each in (q, k, v))
    keys = torch.arange(k.shape[2], device=k.device)
    lengths = it.get("nonpad_kv_seqlen", keys.new_tensor(len(keys))).reshape(-1, 1, 1, 1)
    if "nonpad_kv_seqlen" in it:
        k, v = (torch.where(keys[:, None] < lengths, each, 0) for each in (k, v))
    is_causal = it["is_causal"]
    windows = max(it.get("left_window_size", -1), it.get("right_window_size", -1)) >= 0
    if mask is not None or windows or "causal_alignment" in it:
        bias = q.new_zeros(()) if mask is None else mask
        if not bias.is_floating_point():
            bias = torch.where(bias != 0, q.new_zeros(()), -math.inf)
        if bias.dim() and bias.shape[-1] != 1:
            bias = F.pad(bias, (0, len(keys) - bias.shape[-1]), value=-math.inf)
        mask, is_causal = (
            torch.where(_visible(q.shape[2], lengths, keys, it), bias, -math.inf),
            False,
        )
    y = F.scaled_dot_product_attention(
        q, k, v, mask, is_causal=is_causal, scale=it["scale"], enable_gqa=q.shape[1] != k.shape[1]
    )
    return (y.transpose(1, 2) if packed else y).reshape(it["shape"])
