"""The type and shape of each value of an ONNX graph, once its inputs' sizes are chosen.

Exported graphs compute their shapes from tensors, which ONNX's own inference seldom follows to the
end. So small values are computed along the way. No weight is read.
"""

import contextlib
import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper, shape_inference
from onnx.reference import ReferenceEvaluator

from ulpgate._arrays import Array
from ulpgate._errors import InputError

_MOST_COMPUTED = 1024
# Of an input's axis that has no size: the first, and any other.
_DEFAULT_SIZES = (1, 128)


def shape_of(kind: onnx.TypeProto | None) -> list[int] | None:
    if kind is None or not kind.tensor_type.HasField("shape"):
        return None
    axes = kind.tensor_type.shape.dim
    known = all(axis.HasField("dim_value") and axis.dim_value >= 0 for axis in axes)
    return [axis.dim_value for axis in axes] if known else None


class Values:
    def __init__(self, model: onnx.ModelProto, sizes: Mapping[str, int]) -> None:
        graph = model.graph
        self.opsets = {each.domain: each.version for each in model.opset_import}
        self.types = {each.name: each.type for each in (*graph.value_info, *graph.output)}
        self.constants: dict[str, Array] = {}
        # The sizes that were open, with what they got.
        self.sizes: dict[str, int] = {}
        for tensor in graph.initializer:
            self.types[tensor.name] = helper.make_tensor_type_proto(tensor.data_type, tensor.dims)
            if math.prod(tensor.dims) <= _MOST_COMPUTED and not tensor.external_data:
                self.constants[tensor.name] = numpy_helper.to_array(tensor)
        weights = {tensor.name for tensor in graph.initializer}
        for each in graph.input:
            if each.name not in weights:
                self._choose_sizes(each, sizes)
        if unknown := sizes.keys() - self.sizes.keys():
            known = ", ".join(self.sizes) or "none"
            raise InputError(f"the model has no open size {min(unknown)}; it has {known}")
        for kind in self.types.values():
            for axis in kind.tensor_type.shape.dim:
                if axis.dim_param in self.sizes:
                    axis.dim_value = self.sizes[axis.dim_param]
        for node in graph.node:
            # What cannot be worked out stays unknown, and the ops that need it are listed.
            with contextlib.suppress(Exception):
                self._infer(node)
                self._compute(node)

    def _choose_sizes(self, value: onnx.ValueInfoProto, sizes: Mapping[str, int]) -> None:
        for number, axis in enumerate(value.type.tensor_type.shape.dim):
            if not axis.HasField("dim_value") or axis.dim_value < 0:
                name = axis.dim_param or f"{value.name}.{number}"
                default = _DEFAULT_SIZES[min(number, 1)]
                axis.dim_value = self.sizes.setdefault(name, sizes.get(name, default))
        self.types[value.name] = value.type

    def _infer(self, node: onnx.NodeProto) -> None:
        schema = onnx.defs.get_schema(node.op_type, self.opsets[node.domain], node.domain)
        known = [name for name in node.input if name in self.constants]
        data = {name: numpy_helper.from_array(self.constants[name], name) for name in known}
        types = {name: self.types[name] for name in node.input if name}
        opsets = [helper.make_opsetid(*each) for each in self.opsets.items()]
        found = shape_inference.infer_node_outputs(schema, node, types, data, opset_imports=opsets)
        self.types |= {
            name: kind
            for name, kind in found.items()
            if shape_of(kind) is not None or name not in self.types
        }

    def _compute(self, node: onnx.NodeProto) -> None:
        inputs: dict[str, Any] = {name: self.constants.get(name) for name in node.input if name}
        if node.op_type in ("Shape", "Size"):
            shape = shape_of(self.types[node.input[0]])
            inputs = {node.input[0]: None if shape is None else np.broadcast_to(0, shape)}
        shapes = [shape_of(self.types.get(name)) for name in node.output]
        is_small = all(each is None or math.prod(each) <= _MOST_COMPUTED for each in shapes)
        if not is_small or any(value is None for value in inputs.values()):
            return
        # For a bare node, the evaluator would take the newest version of its op.
        sources = [helper.make_empty_tensor_value_info(name) for name in inputs]
        ends = [helper.make_empty_tensor_value_info(name) for name in node.output]
        graph = helper.make_graph([node], "", sources, ends)
        results = ReferenceEvaluator(graph, opsets=self.opsets).run(None, inputs)
        for name, value in zip(node.output, map(np.asarray, results), strict=True):
            self.constants[name] = value
            element = helper.np_dtype_to_tensor_dtype(value.dtype)
            self.types[name] = helper.make_tensor_type_proto(element, value.shape)
