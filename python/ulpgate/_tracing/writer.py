"""A graph of core ATen ops as a formula, with a line for each value that it computes."""

import json
import operator
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import torch
from torch.fx import Node

from ulpgate._arrays import type_name_of
from ulpgate._native import signatures
from ulpgate._tracing.built_ins import HALF_TYPES
from ulpgate._tracing.graph import graph_of
from ulpgate._tracing.names import Names, output_wish
from ulpgate._tracing.rules import RULES, Kind, Value, converted, literal
from ulpgate._tracing.tape import Fused, Slot, Step, Tape
from ulpgate.backends.declared import values_rounded_by_torch

_CASTS = ("_to_copy", "convert_element_type")
_LONGEST_UNNAMED = 60


@dataclass
class Formula:
    inputs: list[str]
    outputs: list[str]
    lines: list[str] = field(default_factory=list)
    may_round: dict[str, str] = field(default_factory=dict)


def _op_name(node: Node) -> str:
    packet = getattr(node.target, "overloadpacket", None)
    return str(getattr(packet, "__name__", node.target))


def _has_value(dtype: torch.dtype, number: float) -> bool:
    return bool(torch.tensor(number, dtype=torch.float64).to(dtype).item() == number)


def _holds_all(wide: torch.dtype, narrow: torch.dtype) -> bool:
    return narrow.itemsize < wide.itemsize or narrow == wide


class _Writer:
    def __init__(self, names: Names, wishes: Mapping[Node, str], outputs: Mapping[str, Node]):
        """`wishes` are the user's own names for values. Those of the outputs are taken already."""
        self._names = names
        self._wishes = wishes
        self._outputs = outputs
        self._output_names = {node: name for name, node in reversed(list(outputs.items()))}
        self._values: dict[Node, Any] = {}
        self._formula = Formula([], list(outputs))
        self._read: set[Node] = set()
        self._wide = any(node.meta["val"].dtype == torch.float64 for node in outputs.values())

    def write(self, graph: torch.fx.Graph, inputs: list[str]) -> Formula:
        self._formula.inputs = inputs
        ends = set(self._outputs.values())
        for node in reversed(graph.nodes):
            # A tensor that only gives a shape need not be traceable.
            if (node in ends or node in self._read) and _op_name(node) != "full_like":
                self._read.update(node.all_input_nodes)
        sources = iter(inputs)
        for node in graph.nodes:
            if node.op == "placeholder":
                self._values[node] = self._value(node, next(sources))
            elif node in ends or node in self._read:
                self._values[node] = self._translate(node)
        for name, node in self._outputs.items():
            if self._values[node].text != name:
                self._formula.lines.append(f"{name} = {self._values[node]}")
        return self._formula

    @staticmethod
    def _value(node: Node, text: str, is_whole: bool = False) -> Value:
        return Value(text, tuple(node.meta["val"].shape), node.meta["val"].dtype, is_whole)

    def _assign(self, name: str, text: str, held_in: torch.dtype | None) -> str:
        self._formula.lines.append(f"{name} = {text}")
        if held_in in HALF_TYPES or (held_in == torch.float32 and self._wide):
            self._formula.may_round[name] = type_name_of(held_in)
        return name

    def _named(self, node: Node, text: str, rounds: bool, is_whole: bool = False) -> Value:
        dtype = node.meta["val"].dtype
        name = self._output_names.get(node) or self._names.take(self._wishes.get(node), dtype)
        # An output's own rounding needs no declaration.
        self._assign(name, text, dtype if rounds and node in self._read else None)
        return self._value(node, name, is_whole)

    def _moved(self, node: Node, text: str, is_whole: bool) -> Value:
        is_own = text not in (each.text for each in self._operands(node))
        if is_own and (len(text) > _LONGEST_UNNAMED or node in self._wishes):
            return self._named(node, text, False, is_whole)
        return self._value(node, text, is_whole)

    def _operands(self, node: Node) -> list[Value]:
        found = (self._values.get(each) for each in node.all_input_nodes)
        return [each for each in found if isinstance(each, Value)]

    def _translate(self, node: Node) -> Any:
        __tracebackhide__ = True
        args: Any = torch.fx.map_arg(node.args, self._values.get)
        keywords: Any = torch.fx.map_arg(node.kwargs, self._values.get)
        name = _op_name(node)
        out: Any = node.meta.get("val")
        if node.target is operator.getitem:
            return self._moved(node, args[0][args[1]], False)
        if node.op == "get_attr":
            return self._constant(node)
        if name in _CASTS:
            return self._cast(node, args[0])
        if name == "fused":
            return self._fused(node, args[0])
        try:
            if name not in RULES or (isinstance(out, torch.Tensor) and out.is_complex()):
                raise NotImplementedError
            rule = RULES[name]
            text = rule.write(
                out, *(self._promoted(node, args) if rule.converts else args), **keywords
            )
        except NotImplementedError:
            step: Step = node.meta["step"]
            part = "" if step.op is node.target else f", which {step.op} needs"
            step.place.refuse(f"a formula has no {node.target}{part}, so it cannot be traced")
        if isinstance(text, list):
            return text
        keeps_whole = rule.kind != Kind.ROUNDS and all(v.is_whole for v in self._operands(node))
        numbers = [each for each in args if isinstance(each, float)]
        is_whole = (name in ("round", "floor", "trunc") and not keywords) or (
            keeps_whole and all(each.is_integer() for each in numbers)
        )
        if name in ("full", "full_like", "scalar_tensor") and _has_value(out.dtype, args[-1]):
            return self._value(node, text)
        if rule.kind == Kind.MOVES:
            return self._moved(node, text, is_whole)
        return self._named(node, text, rule.kind == Kind.ROUNDS, is_whole)

    def _promoted(self, node: Node, args: Any) -> list[Any]:
        """The operands of an elementwise op, in the type that it computes in."""
        first = 1 if _op_name(node) == "where" else 0
        count = 2 if _op_name(node) in ("add", "sub") else len(args)
        dtype = node.meta["val"].dtype
        if dtype == torch.bool and len(args) == 2:
            compared: Any = torch.fx.map_arg(node.args, lambda each: each.meta["val"])
            dtype = torch.result_type(*compared)

        def promoted(operand: Any) -> Any:
            if isinstance(operand, int | float):
                return literal(operand, dtype)
            if not isinstance(operand, Value):
                return operand
            text = converted(operand, dtype)
            if dtype in HALF_TYPES and not _holds_all(dtype, operand.dtype):
                return self._assign(self._names.take(None), text, dtype)
            return text

        return [*args[:first], *map(promoted, args[first:count]), *args[count:]]

    def _cast(self, node: Node, x: Value) -> Value:
        dtype = node.meta["val"].dtype
        text = converted(x, dtype)
        is_narrow = dtype in HALF_TYPES or (dtype == torch.float32 and self._wide)
        rounds = is_narrow and not _holds_all(dtype, x.dtype)
        is_whole = not x.dtype.is_floating_point or x.is_whole
        if text == x.text and not rounds:
            return self._value(node, text, is_whole)
        return self._named(node, text, rounds, is_whole and not rounds)

    def _constant(self, node: Node) -> Value:
        """Decompositions make small tensors of their own."""
        assert node.graph.owning_module
        tensor = getattr(node.graph.owning_module, str(node.target))
        texts = [literal(each, tensor.dtype) for each in tensor.flatten().tolist()]
        text = f"reshape(stack([{', '.join(texts)}]), {list(tensor.shape)})"
        return self._value(node, text if tensor.dim() else texts[0])

    def _fused(self, node: Node, operands: list[Value]) -> Value:
        step: Step = node.meta["step"]
        call: Fused = step.op
        order = signatures()[call.op]["inputs"]
        given = dict(zip(step.keywords, operands, strict=True))
        leading = next((i for i, name in enumerate(order) if name not in given), len(order))
        words = [
            *(given[name].text for name in order[:leading]),
            *(f"{name}={given[name]}" for name in order[leading:] if name in given),
            *(f"{name}={_spelt(value)}" for name, value in call.attributes.items()),
        ]
        first = operands[0].dtype
        if first in HALF_TYPES:
            names = values_rounded_by_torch(call.op, node.meta["val"].device.type)
            # Attention's own allowance follows the case's type.
            if call.op.startswith("attention") and not self._is_case_type(first):
                names = [*names, "probabilities"]
            self._formula.may_round |= dict.fromkeys(names, type_name_of(first))
        item = "" if call.item is None else f"[{call.item}]"
        return self._named(node, f"{call.op}({', '.join(words)}){item}", call.op != "max_pool")

    def _is_case_type(self, dtype: torch.dtype) -> bool:
        return bool(next(iter(self._outputs.values())).meta["val"].dtype == dtype)


def _spelt(attribute: Any) -> str:
    return json.dumps(attribute) if isinstance(attribute, str) else str(attribute)


def write(
    tape: Tape, variables: Mapping[Slot, str], results: list[tuple[str | None, Slot]]
) -> Formula:
    """`results` has the keys of a returned dict."""
    __tracebackhide__ = True
    names = Names()
    keys = {key: names.take(key) for key, _ in results if key}
    inputs = [names.take(variables.get(slot, "constant")) for slot in tape.sources]
    outputs = [
        keys[key] if key else names.take(output_wish(tape, variables, slot, len(results)))
        for key, slot in results
    ]
    graph = graph_of(tape, [slot for _, slot in results], list(variables))
    nodes: Any = graph.output_node().args[0]
    wishes = dict(zip(nodes[len(results) :], variables.values(), strict=True))
    return _Writer(names, wishes, dict(zip(outputs, nodes, strict=False))).write(graph, inputs)
