"""Collects an ONNX graph's operators, constants, inputs and outputs under distinct names."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import onnx
from numpy.typing import DTypeLike
from onnx import helper, numpy_helper

from gbdt._data import Array

# TreeEnsemble, the first tree operator with float64 output, requires these versions.
_OPSETS = {"": 21, "ai.onnx.ml": 5}
_IR_VERSION = 10
_ML_OPERATORS = ("LabelEncoder", "TreeEnsemble")


class OnnxGraphBuilder:
    def __init__(self, reserved_names: Iterable[str]) -> None:
        """Generated names never collide with `reserved_names`."""
        self._used_names = set(reserved_names)
        self._graph = onnx.GraphProto(name="gbdt")

    def make_unique_name(self, name: str) -> str:
        while name in self._used_names:
            name += "_"
        self._used_names.add(name)
        return name

    def add_input(self, name: str, dtype: DTypeLike, *row_shape: int) -> str:
        self._graph.input.append(_make_value_info(name, dtype, row_shape))
        return name

    def add_output(self, name: str, value: str, dtype: DTypeLike, *row_shape: int) -> None:
        name = self.make_unique_name(name)
        self._graph.node.append(helper.make_node("Identity", [value], [name]))
        self._graph.output.append(_make_value_info(name, dtype, row_shape))

    def add_operator(
        self, operator: str, *inputs: str | Array, output_count: int = 1, **attributes: Any
    ) -> str:
        """Add an operator and return its first output's name. Inputs are names or constants."""
        names = [value if isinstance(value, str) else self._add_constant(value) for value in inputs]
        outputs = [
            self.make_unique_name(f"{operator}{len(self._used_names)}") for _ in range(output_count)
        ]
        for key, value in attributes.items():
            if isinstance(value, np.ndarray):
                attributes[key] = numpy_helper.from_array(value)
        domain = "ai.onnx.ml" if operator in _ML_OPERATORS else ""
        node = helper.make_node(operator, names, outputs, domain=domain, **attributes)
        self._graph.node.append(node)
        return outputs[0]

    def build_model(self, metadata: dict[str, str]) -> onnx.ModelProto:
        opsets = [helper.make_opsetid(domain, version) for domain, version in _OPSETS.items()]
        model = helper.make_model(
            self._graph, opset_imports=opsets, ir_version=_IR_VERSION, producer_name="gbdt"
        )
        helper.set_model_props(model, metadata)
        return model

    def _add_constant(self, value: Array) -> str:
        name = self.make_unique_name(f"constant{len(self._used_names)}")
        self._graph.initializer.append(numpy_helper.from_array(value, name))
        return name


def _make_value_info(
    name: str, dtype: DTypeLike, row_shape: tuple[int, ...]
) -> onnx.ValueInfoProto:
    element_type = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    return helper.make_tensor_value_info(name, element_type, ["rows", *row_shape])
