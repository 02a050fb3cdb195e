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
from torch.utils._python_dispatch import TorchDispatchMode

from ulpgate._errors import TraceError
from ulpgate._native import Json

aten = torch.ops.aten

_NOT_THE_USERS = tuple(
    os.path.dirname(sys.modules[name].__file__ or "") + os.sep for name in ("torch", "ulpgate")
)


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


def slots_in(value: Any) -> list[Slot]:
    found: list[Slot] = []
    mapped(found.append, Slot, value)
    return found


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
        self._exact: set[Slot] = set()  # those whose bits no rounding has touched
        self._retyped: set[int] = set()  # the storage of sources that are views as another type
        self.lost: set[Slot] = set()  # written by a fused function
        self._paused = False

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
            copy = tensor.detach().clone() if self.strict else tensor
            self.sources[slot] = torch.view_as_real(copy) if copy.is_complex() else copy
        self._exact.add(slot)
        if is_data:
            self._data.add(slot)
        return slot

    def slot_of(self, tensor: Tensor) -> Slot:
        slot = self.known_slot(tensor) or self._slot_of_unknown(tensor)
        if self.strict and slot in self.lost:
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
        slots = slots_in(mapped(self.slot_of, Tensor, tensors))
        if self.strict and not self._data.isdisjoint(slots):
            self.place().refuse(what)

    def add(self, op: Any, args: Any, keywords: Any, run: Callable[[], Any]) -> Any:
        args, keywords = mapped(self.slot_of, Tensor, (args, keywords))
        result = run()
        made = mapped(self._new_slot, Tensor, result)
        read, written = slots_in((args, keywords)), slots_in(made)
        if not self._data.isdisjoint(read):
            self._data.update(written)
        if self._exact.issuperset(read) and not self._may_round(op, (*read, *written)):
            self._exact.update(written)
        elif not isinstance(op, Fused) and op._schema.is_mutable:
            self._exact.clear()
        self.steps.append(Step(op, args, keywords, made, self.place()))
        return result

    def _may_round(self, op: Any, slots: tuple[Slot, ...]) -> bool:
        copies = op is aten.clone.default or getattr(op, "is_view", False)
        return not copies and any(self.tensors[slot.number].is_floating_point() for slot in slots)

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
        if self.strict and func is aten.view.dtype and args[1] != args[0].dtype:
            return self._view_as(*args)
        if self._retyped and func._schema.is_mutable and self._storage(args[0]) in self._retyped:
            self.place().refuse(f"{func} writes to bits that are also seen as another type")
        return self.add(func, args, keywords, lambda: func(*args, **keywords))

    def _storage(self, value: Any) -> int:
        with self.paused():
            return value.untyped_storage().data_ptr() if isinstance(value, Tensor) else 0

    def _view_as(self, tensor: Tensor, dtype: torch.dtype) -> Tensor:
        """A formula has values and no bits, so the view is an input of its own."""
        if self.slot_of(tensor) not in self._exact:
            self.place().refuse(f"view({dtype}) of a computed value cannot be traced; cast it")
        with self.paused():
            view = tensor.view(dtype)
        self.add_source(view, is_data=True)
        self._retyped.add(self._storage(view))
        return view

    def rebind(self, tensor: Tensor, source: Tensor) -> None:
        """For `tensor.data = source`, which calls no op."""
        slot = self.slot_of(source)
        self._slots[id(tensor)] = slot
        # It must outlive the tape, or another tensor could get its id.
        self.tensors.append(tensor)
