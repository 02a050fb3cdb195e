"""A PyTorch function as a formula: tape.py, then graph.py, then writer.py."""

import re
from collections import OrderedDict
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.utils import _pytree as pytree

from ulpgate._arrays import as_array, is_torch, to_torch, type_name_of
from ulpgate._cases import add_tensors, render_case
from ulpgate._errors import TraceError
from ulpgate._native import Json
from ulpgate._tracing.built_ins import IGNORED_LABEL
from ulpgate._tracing.functions import recording
from ulpgate._tracing.names import argument_names, variable_names
from ulpgate._tracing.tape import Slot, Tape
from ulpgate._tracing.writer import Formula, write

_MOST_CACHED = 1024
_MOST_LITERAL_VALUES = 16
_MOST_LINES_SHOWN = 40


@dataclass(frozen=True)
class Trace:
    """Printed, it is a case to paste into a case file."""

    name: str
    formula: list[str]
    may_round: dict[str, str]
    # The arguments, and then the tensors that the function holds itself.
    inputs: dict[str, Tensor]
    arguments: int
    outputs: dict[str, Json]

    def arithmetic_for(self, outputs: Mapping[str, Json], declared: Mapping[str, Any]) -> Json:
        """An output that is stored in another type than the function's may have been rounded."""
        own = {name: output["dtype"] for name, output in self.outputs.items()}
        converted = {n for n, output in outputs.items() if own.get(n) != output["dtype"]}
        may_round = {n: own[n] for n in sorted(converted) if own.get(n) in ("f16", "bf16")}
        may_round |= self.may_round | declared.get("may_round", {})
        return {**declared, "may_round": may_round} if may_round else dict(declared)

    @property
    def case(self) -> Json:
        inputs: dict[str, Json] = {}
        for number, (name, tensor) in enumerate(self.inputs.items()):
            inputs[name] = {"shape": list(tensor.shape), "dtype": type_name_of(tensor.dtype)}
            if number >= self.arguments and tensor.numel() <= _MOST_LITERAL_VALUES:
                values = tensor.double().flatten().tolist()
                inputs[name]["values"] = [v if abs(v) < torch.inf else str(v) for v in values]
            elif tensor.dtype in (torch.int32, torch.int64) and (tensor != IGNORED_LABEL).any():
                # They may be labels or indices.
                used = tensor[tensor != IGNORED_LABEL]
                inputs[name]["fill"] = {"integers": [used.min().item(), used.max().item()]}
        case: Json = {"name": self.name, "op": self.name, "formula": self.formula}
        add_tensors(case, inputs, self.outputs)
        return case | {"arithmetic": {"may_round": self.may_round}} if self.may_round else case

    def __str__(self) -> str:
        return render_case(self.case)

    def describe(self, indent: int) -> str:
        lines = ["the reference was traced as"]
        for line in self.formula[:_MOST_LINES_SHOWN]:
            held_in = self.may_round.get(line.partition(" ")[0])
            lines.append(f"  {line}" + (f"    # may be rounded to {held_in}" if held_in else ""))
        if len(self.formula) > _MOST_LINES_SHOWN:
            lines.append("  ...; ulpgate.trace gives it all")
        return "\n".join(" " * indent + line for line in lines)


_cache: OrderedDict[str, Formula] = OrderedDict()


def _is_array(value: Any) -> bool:
    """NumPy's scalars are numbers."""
    return hasattr(value, "__dlpack__")


def _record(
    function: Any, args: tuple[Any, ...], keywords: Json, differentiates: bool
) -> tuple[Tape, dict[Slot, int], Any]:
    """Also gives each argument's place among the leaves, and what the function returned."""
    __tracebackhide__ = True
    tape = Tape(strict=True)
    leaves, structure = pytree.tree_flatten((args, keywords))
    places = {}
    for place, leaf in enumerate(leaves):
        if _is_array(leaf):
            given = leaf if is_torch(leaf) else to_torch(as_array(leaf, "an argument").copy())
            varies = given.requires_grad or (differentiates and given.is_floating_point())
            leaves[place] = given.detach().clone().requires_grad_(varies)
            places[tape.add_source(leaves[place], is_data=True)] = place
    args, keywords = pytree.tree_unflatten(leaves, structure)
    with recording(tape):
        return tape, places, function(*args, **keywords)


def _results(tape: Tape, returned: Any) -> list[tuple[str | None, Slot]]:
    __tracebackhide__ = True
    results: list[tuple[str | None, Any]]
    if isinstance(returned, Mapping):
        results = [(str(key), value) for key, value in returned.items()]
    else:
        results = [(None, value) for value in pytree.tree_leaves(returned)]
    results = [(key, value) for key, value in results if value is not None]
    if not results or not all(isinstance(value, Tensor) for _, value in results):
        raise TraceError(
            "the reference must return a PyTorch tensor, or a tuple or a dict of them, and "
            f"returned {type(returned).__name__}"
        )
    if any(value.is_complex() for _, value in results):
        raise TraceError("the reference returns a complex tensor; return its view_as_real")
    return [(key, tape.slot_of(value)) for key, value in results]


def trace(function: Callable[..., Any], /, *args: Any, **keywords: Any) -> Trace:
    """The formula of a PyTorch function for arguments of these shapes and types.

    The function is run once, on copies of the arguments. Raises TraceError.
    """
    __tracebackhide__ = True
    with torch.inference_mode(False), torch.enable_grad():
        try:
            tape, places, returned = _record(function, args, keywords, differentiates=False)
        except RuntimeError as error:
            if "does not require grad" not in str(error):
                raise
            tape, places, returned = _record(function, args, keywords, differentiates=True)
        results = _results(tape, returned)
        # Not the function itself, which may hold large tensors. Its lines decide only the names.
        key = repr(
            (
                [(t.shape, t.stride(), t.dtype, t.device) for t in tape.sources.values()],
                [(str(s.op), s.args, s.keywords, s.result, s.place) for s in tape.steps],
                (results, list(keywords), torch.get_default_dtype()),
            )
        )
        if key not in _cache:
            names = argument_names(function, args, keywords)
            arguments = {slot: names[place] for slot, place in places.items()}
            _cache[key] = write(tape, variable_names(tape, function) | arguments, results)
    formula = _cache[key]
    _cache.move_to_end(key)
    if len(_cache) > _MOST_CACHED:
        _cache.popitem(last=False)
    # They refer to the tape, whose tensors would then wait for the garbage collector.
    tape.frames.clear()
    types = [{"dtype": type_name_of(tape.tensors[slot.number].dtype)} for _, slot in results]
    title = getattr(function, "__name__", type(function).__name__)
    return Trace(
        re.sub(r"^_+|\W", "", title, flags=re.ASCII) or "reference",
        list(formula.lines),
        dict(formula.may_round),
        dict(zip(formula.inputs, tape.sources.values(), strict=True)),
        len(places),
        dict(zip(formula.outputs, types, strict=True)),
    )
