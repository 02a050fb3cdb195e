"""What a tape must see above ATen: fused functions, and the ways in which data can bypass ops."""

import contextlib
import sys
import traceback
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from ulpgate._native import gradients_of
from ulpgate._tracing.built_ins import FUSED, BuiltIn
from ulpgate._tracing.tape import Fused, Tape, mapped

# They hand the values to code that we cannot see.
_WAYS_OUT = ("numpy", "tolist", "data_ptr", "untyped_storage", "__array__", "__dlpack__")
# A backward pass runs checkpointed code again.
_CALLERS_OF_FUSED = ("multi_head_attention_forward", "grad", "backward")
_CAN_REDISPATCH = hasattr(torch.overrides, "redispatch_function")


def _is_checkpointed() -> bool:
    frames = (frame for frame, _ in traceback.walk_stack(sys._getframe()))
    return any(frame.f_globals.get("__name__") == "torch.utils.checkpoint" for frame in frames)


def _fuse(tape: Tape, call: BuiltIn, result: Tensor) -> Tensor:
    inputs = {name: tensor for name, tensor in call.inputs.items() if tensor is not None}
    tape.lost.update(tape.slot_of(each) for each in call.updates if each is not None)
    if torch.is_autocast_enabled(result.device.type) and not call.op.endswith("norm"):
        inputs = {n: t.to(result.dtype) if t.is_floating_point() else t for n, t in inputs.items()}
    with tape.paused():
        batched = result[None].clone() if call.unbatched else result.clone()
    step = Fused(call.op, call.attributes)
    fused: Tensor = _Whole.apply(tape, step, [*inputs], lambda: batched, *inputs.values())
    return fused[0] if call.unbatched else fused


class _Whole(torch.autograd.Function):
    """A built-in op as one step, and each of its gradients as another."""

    @staticmethod
    def forward(
        ctx: Any, tape: Tape, step: Fused, names: list[str], run: Callable[[], Tensor], *inputs: Any
    ) -> Any:
        ctx.call = tape, step, dict(zip(names, inputs, strict=True))
        return tape.add(step, (), ctx.call[2], run)

    @staticmethod
    def backward(ctx: Any, *dy: Tensor) -> tuple[Tensor | None, ...]:
        tape, step, inputs = ctx.call
        if torch.is_grad_enabled():
            tape.place().refuse(f"a second derivative of {step.op} cannot be traced; write it out")
        varied = [name[1:] for name in gradients_of(step.op, inputs)]
        gradients = dict.fromkeys(inputs)
        for item, name in enumerate(varied):
            # Only the formula's values are used, so these need not be computed.
            with tape.paused():
                blank = torch.zeros_like(inputs[name])
            picked = Fused(f"{step.op}_grad", step.attributes, item if len(varied) > 1 else None)
            gradients[name] = tape.add(picked, (), inputs | {"dy": dy[0]}, lambda b=blank: b)
        return None, None, None, None, *gradients.values()


class _FusedFunctions(TorchFunctionMode):
    def __init__(self, tape: Tape) -> None:
        super().__init__()
        self._tape = tape

    def _call_within(self, func: Any, types: Any, args: Any, keywords: Any) -> Any:
        """PyTorch turns a mode off inside the function that it handles."""
        if not _CAN_REDISPATCH:
            return func(*args, **keywords)
        with self:
            return torch.overrides.redispatch_function(func, types, args, keywords)

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        __tracebackhide__ = True
        tape, keywords = self._tape, kwargs or {}
        if (name := getattr(func, "__name__", "")) in _WAYS_OUT:
            tape.require_constant(
                f"{name}() takes the data out of PyTorch, where it cannot be traced; write the "
                "reference in PyTorch's ops, or as a formula",
                args[0],
            )
        if name == "__set__" and getattr(func, "__self__", None) is Tensor.data:
            tape.rebind(*args)
        if name == "one_hot" and (classes := keywords.get("num_classes", (*args, -1)[1])) > 0:
            # PyTorch's reads the labels to check them.
            return (args[0][..., None] == torch.arange(classes, device=args[0].device)).long()
        if name in _CALLERS_OF_FUSED:
            result = self._call_within(func, types, args, keywords)
            for gradient, varied in zip(result, args[1], strict=False) if name == "grad" else ():
                if (slot := tape.known_slot(gradient)) and (of := tape.known_slot(varied)):
                    tape.gradients[slot] = of
            return result
        if func not in FUSED or torch._C._are_functorch_transforms_active():
            return func(*args, **keywords)
        call = FUSED[func](*args, **keywords)
        if call is None:
            return func(*args, **keywords)
        if not _CAN_REDISPATCH and _is_checkpointed():
            tape.place().refuse(f"a checkpoint around {call.op} needs a newer PyTorch")
        mapped(tape.slot_of, Tensor, call.inputs)
        with tape.paused(), torch.no_grad():
            result = func(*args, **keywords)
        return _fuse(tape, call, result)


@contextlib.contextmanager
def recording(tape: Tape) -> Iterator[None]:
    with tape, _FusedFunctions(tape):
        yield
