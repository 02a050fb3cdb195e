"""Runs PyTorch code, and records the ATen ops that it calls, those of autograd too.

make_fx takes tens of milliseconds, so its result is cached. A function's identity would be a poor
key: a closure, a global or a module may have changed, and a lambda is new each time. So the key is
the tape, and make_fx traces a replay of that. A tape also has what make_fx would lose: the fused
functions as single steps, and the user's line for each step.
"""

import contextlib
import linecache
import os
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from types import FrameType
from typing import Any, NoReturn

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

from ulpgate._errors import TraceError
from ulpgate._native import Json, gradients_of
from ulpgate._tracing.built_ins import FUSED, BuiltIn

aten = torch.ops.aten

_NOT_THE_USERS = tuple(
    os.path.dirname(sys.modules[name].__file__ or "") + os.sep for name in ("torch", "ulpgate")
)
# They hand the values to code that we cannot see.
_WAYS_OUT = ("numpy", "tolist", "data_ptr", "untyped_storage", "__array__", "__dlpack__")


@dataclass(frozen=True)
class Slot:
    """A tensor, by its number on the tape."""

    number: int


@dataclass(frozen=True)
class Fused:
    """A built-in op, whose inputs are the step's keywords. `item` picks one of its gradients."""

    op: str
    attributes: Json
    item: int | None = None


@dataclass(frozen=True)
class Place:
    file: str
    line: int

    def refuse(self, cause: str) -> NoReturn:
        __tracebackhide__ = True
        code = linecache.getline(self.file, self.line).strip()
        raise TraceError(f"{self.file}:{self.line}: {cause}" + (f"\n    {code}" if code else ""))


@dataclass(frozen=True)
class Step:
    op: Any
    args: Any
    keywords: Any
    result: Any
    place: Place


def mapped(function: Callable[[Any], Any], kind: type, value: Any) -> Any:
    """Applies the function to each item of this kind, in an op's arguments or results."""
    if isinstance(value, kind):
        return function(value)
    if isinstance(value, list | tuple):
        return [mapped(function, kind, item) for item in value]
    if isinstance(value, dict):
        return {key: mapped(function, kind, item) for key, item in value.items()}
    return value


def _depends_on_values(op: Any, args: Any) -> bool:
    if op is aten.index.Tensor:
        return any(each is not None and each.dtype in (torch.bool, torch.uint8) for each in args[1])
    return torch.Tag.data_dependent_output in op.tags or torch.Tag.dynamic_output_shape in op.tags


def _identity(tensor: Tensor) -> tuple[Any, ...]:
    return tensor.data_ptr(), tensor.shape, tensor.stride(), tensor.dtype, tensor.device


class Tape(TorchDispatchMode):
    def __init__(self, strict: bool) -> None:
        """If it is strict, code that no formula could follow raises TraceError."""
        super().__init__()  # type: ignore[no-untyped-call]
        self.strict = strict
        self.steps: list[Step] = []
        self.tensors: list[Tensor] = []
        # The tensors that no step made, each as it was when it was first seen.
        self.sources: dict[Slot, Tensor] = {}
        self.frames: dict[FrameType, None] = {}
        self.gradients: dict[Slot, Slot] = {}  # what each is the gradient of
        self._slots: dict[int, Slot] = {}
        self._data: set[Slot] = set()  # those that are not mere constants
        self._lost: set[Slot] = set()
        self._paused = False

    @contextlib.contextmanager
    def recording(self) -> Iterator[None]:
        with self, _FusedFunctions(self):
            yield

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        before, self._paused = self._paused, True
        try:
            with torch._C.DisableTorchFunction():
                yield
        finally:
            self._paused = before

    def place(self) -> Place:
        frame: FrameType | None = sys._getframe()
        while frame and frame.f_code.co_filename.startswith(_NOT_THE_USERS):
            frame = frame.f_back
        # A GPU's backward pass has a thread of its own.
        if frame is None:
            return self.steps[-1].place
        self.frames[frame] = None
        return Place(frame.f_code.co_filename, frame.f_lineno)

    def known_slot(self, value: object) -> Slot | None:
        return self._slots.get(id(value))

    def add_source(self, tensor: Tensor, is_data: bool) -> Slot:
        slot = self._new_slot(tensor)
        with self.paused():
            self.sources[slot] = tensor.detach().clone() if self.strict else tensor
        if is_data:
            self._data.add(slot)
        return slot

    def slot_of(self, tensor: Tensor) -> Slot:
        slot = self.known_slot(tensor) or self._slot_of_unknown(tensor)
        if self.strict and slot in self._lost:
            self.place().refuse("the running statistics of batch_norm cannot be traced")
        return slot

    def _slot_of_unknown(self, tensor: Tensor) -> Slot:
        # nn.Parameter and others wrap a tensor anew without calling an op.
        with self.paused():
            for slot in self._data if self.strict else ():
                if _identity(self.tensors[slot.number]) == _identity(tensor):
                    return slot
        return self.add_source(tensor, tensor.numel() > 1 and tensor.is_floating_point())

    def _new_slot(self, tensor: Tensor) -> Slot:
        if id(tensor) not in self._slots:
            self._slots[id(tensor)] = Slot(len(self.tensors))
            self.tensors.append(tensor)
        return self._slots[id(tensor)]

    def require_constant(self, what: str, tensors: Any) -> None:
        __tracebackhide__ = True
        slots: list[Slot] = []
        mapped(lambda tensor: slots.append(self.slot_of(tensor)), Tensor, tensors)
        if self.strict and not self._data.isdisjoint(slots):
            self.place().refuse(what)

    def add(self, op: Any, args: Any, keywords: Any, run: Callable[[], Any]) -> Any:
        read: list[Slot] = []

        def note(tensor: Tensor) -> Slot:
            read.append(self.slot_of(tensor))
            return read[-1]

        args, keywords = mapped(note, Tensor, (args, keywords))
        result = run()
        made = mapped(self._new_slot, Tensor, result)
        if not self._data.isdisjoint(read):
            mapped(self._data.add, Slot, made)
        self.steps.append(Step(op, args, keywords, made, self.place()))
        return result

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        __tracebackhide__ = True
        keywords = kwargs or {}
        if self._paused:
            return func(*args, **keywords)
        if self.strict and _depends_on_values(func, args):
            self.require_constant(
                "control flow or a Python number depends on the data, through item(), bool() or "
                "the like; use torch.where, or keep the value in a tensor"
                if torch.Tag.data_dependent_output in func.tags
                else f"{func} cannot be traced, since the shape of its result depends on the "
                "data; use torch.where, or multiply by the mask",
                args,
            )
            # It is a constant, which the replay need not compute.
            return func(*args, **keywords)
        return self.add(func, args, keywords, lambda: func(*args, **keywords))

    def fuse(self, call: BuiltIn, result: Tensor) -> Tensor:
        inputs = {name: tensor for name, tensor in call.inputs.items() if tensor is not None}
        self._lost.update(self.slot_of(each) for each in call.updates if each is not None)
        if torch.is_autocast_enabled(result.device.type) and not call.op.endswith("norm"):
            inputs = {
                n: t.to(result.dtype) if t.is_floating_point() else t for n, t in inputs.items()
            }
        with self.paused():
            batched = result[None].clone() if call.unbatched else result.clone()
        step = Fused(call.op, call.attributes)
        fused: Tensor = _Whole.apply(self, step, [*inputs], lambda: batched, *inputs.values())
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

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        __tracebackhide__ = True
        tape, keywords = self._tape, kwargs or {}
        if (name := getattr(func, "__name__", "")) in _WAYS_OUT:
            tape.require_constant(
                f"{name}() takes the data out of PyTorch, where it cannot be traced; write the "
                "reference in PyTorch's ops, or as a formula",
                args[0],
            )
        # It calls fused functions in its turn.
        if name == "multi_head_attention_forward" and hasattr(
            torch.overrides, "redispatch_function"
        ):
            with self:
                return torch.overrides.redispatch_function(func, types, args, keywords)
        if func is torch.autograd.grad:
            gradients = func(*args, **keywords)
            for gradient, varied in zip(gradients, args[1], strict=False):
                if (slot := tape.known_slot(gradient)) and (of := tape.known_slot(varied)):
                    tape.gradients[slot] = of
            return gradients
        if func not in FUSED or torch._C._are_functorch_transforms_active():
            return func(*args, **keywords)
        call = FUSED[func](*args, **keywords)
        if call is None:
            return func(*args, **keywords)
        mapped(tape.slot_of, Tensor, call.inputs)
        with tape.paused(), torch.no_grad():
            result = func(*args, **keywords)
        return tape.fuse(call, result)
