"""The ops that a PyTorch module calls on some inputs."""

import logging
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from ulpgate._abi import dense_strides
from ulpgate._arrays import type_name_of
from ulpgate._native import Json
from ulpgate._tracing.built_ins import BuiltIn
from ulpgate._tracing.functions import recording
from ulpgate._tracing.rules import RULES, Kind
from ulpgate._tracing.tape import Fused, Slot, Step, Tape, mapped
from ulpgate.capture.cases import NO_ARITHMETIC, NO_SUCH_OP, Cases

_MAKERS = """_to_copy arange cat copy embedding empty_like fill full full_like gather index
    index_select new_empty new_full new_ones new_zeros ones ones_like repeat scalar_tensor stack
    zeros zeros_like"""


def _product(a: Tensor, b: Tensor, bias: Tensor | None = None, **factors: float) -> BuiltIn | None:
    if any(factor != 1 for factor in factors.values()):
        return None
    return BuiltIn("matmul", {"a": a, "b": b, "bias": bias})


def _binary(op: str) -> Callable[..., BuiltIn | None]:
    def call(a: Tensor, b: Tensor | float, alpha: float = 1) -> BuiltIn | None:
        second = b if isinstance(b, Tensor) else a.new_empty(())
        return BuiltIn(op, {"a": a, "b": second}) if alpha == 1 else None

    return call


def _unary(op: str) -> Callable[..., BuiltIn]:
    return lambda x, **attributes: BuiltIn(op, {"x": x}, attributes)


def _reduction(op: str) -> Callable[..., BuiltIn]:
    return lambda x, dim=None, keepdim=False, **_: BuiltIn(
        op, {"x": x}, {"keepdims": keepdim} | ({"axes": dim} if dim else {})
    )


# The fused functions are single steps of the tape already.
_OPS: dict[str, Callable[..., BuiltIn | None]] = {
    **dict.fromkeys(["mm", "bmm", "mv", "dot"], _product),
    **dict.fromkeys(["addmm", "baddbmm"], lambda c, a, b, **factors: _product(a, b, c, **factors)),
    **{op: _binary(op) for op in ("add", "mul")},
    **{op: _unary(op) for op in ("relu", "sigmoid", "tanh", "exp", "log", "silu", "gelu")},
    "_softmax": lambda x, dim, _: BuiltIn("softmax", {"x": x}, {"axis": dim}),
    "_log_softmax": lambda x, dim, _: BuiltIn("log_softmax", {"x": x}, {"axis": dim}),
    "sum": _reduction("reduce_sum"),
    "mean": _reduction("reduce_mean"),
    "amax": _reduction("reduce_max"),
}


def _strides(tensor: Tensor) -> Json:
    """Without them, a library may choose its own layout."""
    is_dense = tensor.is_contiguous() or tensor.stride() == dense_strides(tuple(tensor.shape))
    return {} if is_dense else {"strides": list(tensor.stride())}


def _add(cases: Cases, step: Step, tape: Tape) -> None:
    args, keywords, y = mapped(
        lambda slot: tape.tensors[slot.number], Slot, (step.args, step.keywords, step.result)
    )
    if isinstance(step.op, Fused):
        source, call = step.op.op, BuiltIn(step.op.op, keywords, step.op.attributes)
    else:
        source = step.op.overloadpacket.__name__.removesuffix("_")
        moves = source in RULES and RULES[source].kind == Kind.MOVES
        if moves or step.op.is_view or source in _MAKERS.split():
            return cases.leave_out(source, NO_ARITHMETIC)
        if source not in _OPS:
            return cases.leave_out(source, NO_SUCH_OP)
        if not (found := _OPS[source](*args, **keywords)):
            return cases.leave_out(source, "it has a factor")
        call = found
    tensors = {name: tensor for name, tensor in call.inputs.items() if tensor is not None}
    if y.is_complex() or call.op.endswith("_grad"):
        return cases.leave_out(source, "it is complex, or a gradient")
    inputs = {
        name: {"shape": list(tensor.shape), "dtype": type_name_of(tensor.dtype), **_strides(tensor)}
        for name, tensor in tensors.items()
    }
    output = {"dtype": type_name_of(y.dtype), **_strides(y)}
    return cases.add(source, call.op, inputs, call.attributes, output)


def cases_from(module: Callable[..., Any], /, *inputs: Any, **keywords: Any) -> Cases:
    """Calls the module, and gives a case for each distinct op, with its shapes, strides and types.

    What is left out is logged, and is in the result's `left_out`. `write` saves the case file.
    """
    tape = Tape(strict=False)
    with torch.no_grad(), recording(tape):
        module(*inputs, **keywords)
    cases = Cases(getattr(module, "__name__", type(module).__name__).strip("<>").lower())
    for step in tape.steps:
        _add(cases, step, tape)
    if cases.left_out:
        logging.getLogger("ulpgate").warning("%s", cases.summary())
    return cases
