"""The names in a traced formula. Where they can be, they are those of the user's variables."""

import inspect
import itertools
import keyword
import re
from collections.abc import Mapping
from typing import Any

import torch
from torch.utils import _pytree as pytree

from ulpgate._arrays import type_name_of
from ulpgate._native import Json, signatures
from ulpgate._tracing.tape import Slot, Tape

# A formula that assigned one of these could not be pasted into NumPy.
_WORDS = """abs sqrt rsqrt exp exp2 expm1 log log2 log1p sin cos tanh erf sigmoid maximum minimum
    clip where floor sum mean var max min cumsum logsumexp sort reshape transpose concatenate
    broadcast_to take_along_axis arange tril triu cast inf pi"""


class Names:
    def __init__(self) -> None:
        self._taken = {*_WORDS.split(), *keyword.kwlist, *signatures()}
        self._numbers = itertools.count(1)

    def take(self, wish: str | None, dtype: torch.dtype | None = None) -> str:
        """If the wish is taken, the type or else a number is added."""
        name = re.sub(r"\W+|^(?=\d)", "_", wish or f"t{next(self._numbers)}", flags=re.ASCII)
        endings = itertools.chain([type_name_of(dtype)] if dtype else [], itertools.count(2))
        choices = itertools.chain([name], (f"{name}_{ending}" for ending in endings))
        chosen = next(each for each in choices if each not in self._taken)
        self._taken.add(chosen)
        return chosen


def argument_names(function: Any, args: tuple[Any, ...], keywords: Json) -> list[str]:
    """For each leaf of the arguments."""
    try:
        parameters = [
            *inspect.signature(getattr(function, "forward", function)).parameters.values()
        ]
    except ValueError:
        parameters = []
    names = [each.name for each in parameters if each.kind < each.VAR_POSITIONAL]
    names += [f"x{number}" for number in range(len(names), len(args))]
    named = [*zip(names, args, strict=False), *keywords.items()]
    return [name for name, value in named for _ in pytree.tree_leaves(value)]


def variable_names(tape: Tape, function: Any) -> dict[Slot, str]:
    """Of the variables that hold the tape's tensors at the end, and of modules' parameters."""
    named: list[tuple[str, Any]] = []
    for frame in tape.frames:
        in_use = [(name, frame.f_globals.get(name)) for name in frame.f_code.co_names]
        named += [*frame.f_locals.items(), *in_use]
    for module in [function, *(value for _, value in named)]:
        if isinstance(module, torch.nn.Module):
            named += [*module.named_parameters(), *module.named_buffers()]
    slots = ((tape.known_slot(value), name) for name, value in reversed(named))
    return {slot: name for slot, name in slots if slot}


def output_wish(tape: Tape, variables: Mapping[Slot, str], slot: Slot, outputs: int) -> str:
    """A lone output is y, as in a case. Others are named after what they are, or are a cast of."""
    if outputs == 1 or slot in tape.sources:
        return "y"
    if slot in variables:
        return variables[slot]
    if tape.gradients.get(slot) in variables:
        return f"d{variables[tape.gradients[slot]]}"
    for step in tape.steps:
        if step.result == slot and step.op is torch.ops.aten._to_copy.default:
            return output_wish(tape, variables, step.args[0], outputs)
    return "y"
