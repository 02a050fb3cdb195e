"""PyTorch's fused functions as our built-in ops, whose budgets and special values they then get.

Each function here has the parameters of PyTorch's. It gives None where the op has no such form.
"""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from ulpgate._native import Json

Sizes = int | Sequence[int]
IGNORED_LABEL = -100  # PyTorch's default
HALF_TYPES = (torch.float16, torch.bfloat16)


@dataclass
class BuiltIn:
    op: str
    inputs: dict[str, Tensor | None]
    attributes: Json = field(default_factory=dict)
    # PyTorch takes an image without a batch axis, and the op does not.
    unbatched: bool = False
    # What PyTorch's function also writes to.
    updates: Sequence[Tensor | None] = ()


def _per_axis(sizes: Sizes, rank: int) -> list[int]:
    given = [sizes] if isinstance(sizes, int) else list(sizes)
    return given * rank if len(given) == 1 else given


def _window(rank: int, stride: Sizes, padding: Sizes | str, dilation: Sizes) -> Json:
    steps = {"strides": _per_axis(stride, rank), "dilations": _per_axis(dilation, rank)}
    attributes: Json = {name: sizes for name, sizes in steps.items() if set(sizes) != {1}}
    if padding == "same":
        attributes["auto_pad"] = "SAME_UPPER"
    elif not isinstance(padding, str) and any(pads := _per_axis(padding, rank)):
        attributes["pads"] = pads * 2
    return attributes


def _on_images(op: str, rank: int, x: Tensor, attributes: Json, **others: Tensor | None) -> BuiltIn:
    unbatched = x.dim() == rank + 1
    return BuiltIn(op, {"x": x[None] if unbatched else x, **others}, attributes, unbatched)


def conv(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Sizes = 1,
    padding: Sizes | str = 0,
    dilation: Sizes = 1,
    groups: int = 1,
) -> BuiltIn:
    rank = weight.dim() - 2
    attributes = _window(rank, stride, padding, dilation) | (
        {"group": groups} if groups > 1 else {}
    )
    return _on_images("conv", rank, input, attributes, w=weight, bias=bias)


def conv_transpose(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Sizes = 1,
    padding: Sizes = 0,
    output_padding: Sizes = 0,
    groups: int = 1,
    dilation: Sizes = 1,
) -> BuiltIn:
    call = conv(input, weight, bias, stride, padding, dilation, groups)
    call.op = "conv_transpose"
    if any(extra := _per_axis(output_padding, weight.dim() - 2)):
        call.attributes["output_padding"] = extra
    return call


def _pool(
    rank: int, kernel: Sizes, stride: Sizes | None, padding: Sizes, dilation: Sizes, ceil_mode: bool
) -> Json:
    window = _window(rank, stride or kernel, padding, dilation)
    rounding = {"ceil_mode": True} if ceil_mode else {}
    return {"kernel_shape": _per_axis(kernel, rank), **window, **rounding}


def max_pool(
    rank: int,
    input: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    dilation: Sizes = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> BuiltIn | None:
    attributes = _pool(rank, kernel_size, stride, padding, dilation, ceil_mode)
    return None if return_indices else _on_images("max_pool", rank, input, attributes)


def average_pool(
    rank: int,
    input: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> BuiltIn | None:
    attributes = _pool(rank, kernel_size, stride, padding, 1, ceil_mode)
    if count_include_pad and "pads" in attributes:
        attributes["count_include_pad"] = True
    return None if divisor_override else _on_images("average_pool", rank, input, attributes)


def adaptive_average_pool(rank: int, input: Tensor, output_size: Sizes) -> BuiltIn | None:
    sizes = input.shape[-rank:]
    counts = [
        count or size for count, size in zip(_per_axis(output_size, rank), sizes, strict=True)
    ]
    if any(not count or size % count for size, count in zip(sizes, counts, strict=True)):
        return None
    return average_pool(rank, input, [s // c for s, c in zip(sizes, counts, strict=True)])


def layer_norm(
    input: Tensor,
    normalized_shape: Sequence[int],
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
    cudnn_enable: bool = True,
) -> BuiltIn:
    scale = input.new_ones(normalized_shape) if weight is None else weight
    attributes = {"epsilon": eps} | ({"axis": -scale.dim()} if scale.dim() > 1 else {})
    return BuiltIn("layer_norm", {"x": input, "scale": scale, "bias": bias}, attributes)


def rms_norm(
    input: Tensor,
    normalized_shape: Sequence[int],
    weight: Tensor | None = None,
    eps: float | None = None,
) -> BuiltIn:
    default = torch.finfo(torch.promote_types(input.dtype, torch.float32)).eps
    call = layer_norm(input, normalized_shape, weight, None, default if eps is None else eps)
    call.op = "rms_norm"
    return call


def batch_norm(
    input: Tensor,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    training: bool = False,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> BuiltIn:
    scale = input.new_ones(input.shape[1:2]) if weight is None else weight
    inputs = {"x": input, "scale": scale, "bias": bias}
    if training:
        return BuiltIn("batch_norm", inputs, {"epsilon": eps}, updates=(running_mean, running_var))
    statistics = {"mean": running_mean, "variance": running_var}
    return BuiltIn("batch_norm", inputs | statistics, {"epsilon": eps})


def attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> BuiltIn | None:
    has_our_layout = (
        query.dim() == key.dim() <= 4
        and key.shape[:-1] == value.shape[:-1]
        and query.shape[:-3] == key.shape[:-3]
        and query.shape[-3:-2] >= key.shape[-3:-2]
    )
    plain_mask = attn_mask is None or (type(attn_mask) is Tensor and not attn_mask.requires_grad)
    if dropout_p or not has_our_layout or not plain_mask:
        return None
    attributes: Json = {"is_causal": True} if is_causal else {}
    attributes |= {} if scale is None else {"scale": scale}
    return BuiltIn("attention", {"q": query, "k": key, "v": value, "mask": attn_mask}, attributes)


def cross_entropy(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    ignore_index: int = IGNORED_LABEL,
    reduce: bool | None = None,
    reduction: str = "mean",
    label_smoothing: float = 0.0,
) -> BuiltIn | None:
    plain = weight is None and size_average is None and reduce is None and not label_smoothing
    # In 16 bits PyTorch holds the log-probabilities in that type, which the op has no name for.
    if not plain or target.is_floating_point() or input.dim() < 2 or input.dtype in HALF_TYPES:
        return None
    attributes = {"reduction": reduction, "ignore_index": ignore_index}
    return BuiltIn("softmax_cross_entropy", {"x": input, "labels": target}, attributes)


FUSED: dict[Any, Callable[..., BuiltIn | None]] = {
    F.layer_norm: layer_norm,
    torch.layer_norm: layer_norm,
    F.rms_norm: rms_norm,
    torch.rms_norm: rms_norm,
    F.batch_norm: batch_norm,
    F.scaled_dot_product_attention: attention,
    F.cross_entropy: cross_entropy,
}
for _rank in (1, 2, 3):
    FUSED[getattr(F, f"conv{_rank}d")] = conv
    FUSED[getattr(F, f"conv_transpose{_rank}d")] = conv_transpose
    FUSED[getattr(F, f"max_pool{_rank}d")] = functools.partial(max_pool, _rank)
    FUSED[getattr(torch, f"max_pool{_rank}d")] = functools.partial(max_pool, _rank)
    FUSED[getattr(F, f"avg_pool{_rank}d")] = functools.partial(average_pool, _rank)
    FUSED[getattr(F, f"adaptive_avg_pool{_rank}d")] = functools.partial(
        adaptive_average_pool, _rank
    )
