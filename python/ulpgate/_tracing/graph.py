"""A tape as a graph of core ATen ops, with no mutation."""

import re
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.fx.experimental.proxy_tensor import get_proxy_mode, make_fx

from ulpgate._tracing.complex_pairs import run_on_pairs
from ulpgate._tracing.decompositions import decompositions
from ulpgate._tracing.decompositions.parts import own_op
from ulpgate._tracing.tape import Fused, Slot, Step, Tape, mapped, slots_in

_INTERPOLATES = re.compile(r"upsample_\w*(linear|cubic)")


def _blank(
    inputs: list[Tensor], shape: list[int], strides: list[int], dtype: torch.dtype
) -> Tensor:
    return inputs[0].new_empty_strided(shape, strides, dtype=dtype)


_fused = own_op("fused(Tensor[] inputs, int[] shape, int[] strides, ScalarType dtype)", _blank)


def _run(step: Step, tape: Tape, values: dict[Slot, Tensor]) -> Any:
    args, keywords = mapped(values.__getitem__, Slot, (step.args, step.keywords))
    slots = slots_in((step.args, step.keywords, step.result))
    complex_slots = [slot for slot in slots if tape.tensors[slot.number].is_complex()]
    if complex_slots:
        if isinstance(step.op, Fused):
            raise NotImplementedError("formulas have no complex numbers")
        pairs = {id(values[slot]) for slot in complex_slots if slot in values}
        return run_on_pairs(step.op, args, keywords, lambda value: id(value) in pairs)
    if isinstance(step.op, Fused):
        like = tape.tensors[step.result.number]
        return _fused([*keywords.values()], like.shape, like.stride(), like.dtype)
    if step.op.__name__.startswith("as_strided"):
        base = tape.tensors[slots[0].number]
        if not base.is_contiguous() or base.storage_offset():
            raise NotImplementedError("its tensor is not dense and row-major")
    if _INTERPOLATES.search(step.op.__name__) and not args[0].is_floating_point():
        raise NotImplementedError("it rounds integers in its own way; resize in a float type")
    return step.op(*args, **keywords)


def _needed(tape: Tape, results: Sequence[Slot]) -> list[Step]:
    """A step may write through any view, so with one that writes, all are needed."""
    if any(_writes(step) for step in tape.steps):
        return tape.steps
    wanted, steps = set(results), []
    for step in reversed(tape.steps):
        if not wanted.isdisjoint(slots_in(step.result)):
            steps.append(step)
            wanted.update(slots_in((step.args, step.keywords)))
    return steps[::-1]


def _writes(step: Step) -> bool:
    return not isinstance(step.op, Fused) and step.op._schema.is_mutable


def graph_of(tape: Tape, results: Sequence[Slot], named: Sequence[Slot]) -> torch.fx.Graph:
    """Its placeholders are the tape's sources, and each other node has its step in `meta`.

    It returns the results and then the named slots, with None for those that were not needed.
    """
    steps = _needed(tape, results)
    writes = any(map(_writes, steps))

    def replay(*sources: Tensor) -> list[Tensor | None]:
        mode = get_proxy_mode()
        assert mode
        copies = (each.clone() if writes else each for each in sources)
        values = dict(zip(tape.sources, copies, strict=True))
        for step in steps:
            try:
                result = _run(step, tape, values)
            except Exception as error:  # noqa: BLE001
                step.place.refuse(f"{step.op} cannot be traced: {str(error).splitlines()[0]}")
            several = isinstance(step.result, list)
            pairs = zip(step.result, result, strict=True) if several else [(step.result, result)]
            values.update((slot, value) for slot, value in pairs if isinstance(slot, Slot))
            for node in reversed(mode.tracer.graph.nodes):
                if "step" in node.meta:
                    break
                node.meta["step"] = step
        return [values.get(slot) for slot in (*results, *named)]

    function = torch.func.functionalize(replay) if writes else replay
    with torch.no_grad(), torch._C._DisableAutocast():
        module = make_fx(function, decompositions(), tracing_mode="fake")(*tape.sources.values())
    return module.graph
