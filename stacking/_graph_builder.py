"""Builds a model's graph (see docs/format.md) from nodes, and from other models."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gbdt import Model, _core
from gbdt._data import Array, serialize_classes
from gbdt._model import DISTRIBUTION_PREFIX

Node = dict[str, Any]

# The keys of a field that determine its slot's value, apart from the categories.
_ENCODING_KEYS = "text", "type", "string_format", "ordered_levels", "ranks"
_MAX_COMPARED_COLUMNS = 10_000  # a wider table is a matrix, whose columns are all of one kind


class GraphBuilder:
    """Each method that adds nodes returns the slots that store the result."""

    def __init__(self, schema: _core.Schema) -> None:
        self._schema, self._categories = schema, schema.get_categories()
        self._builder = _core.GraphBuilder(len(schema))
        self.column_slots = np.arange(len(schema))
        self._distributions: dict[str, str] = {}

    def add_lookup(self, column: int, table: Array) -> Array:
        return self._builder.add_node(
            {"kind": "lookup", "column": column, "width": table.shape[1], "values": table}
        )

    def add_nodes(self, nodes: Sequence[Node]) -> Array:
        """Adds `nodes`, which read only columns."""
        return np.concatenate([np.arange(0), *map(self._builder.add_node, nodes)])

    def add_link(self, slots: Array, function: str) -> Array:
        return self._builder.add_node({"kind": "link", "function": function, "inputs": slots})

    def add_linear(
        self,
        slots: Array,
        weights: ArrayLike,
        biases: ArrayLike,
        lows: ArrayLike = -np.inf,
        highs: ArrayLike = np.inf,
        centers: ArrayLike = 0,
    ) -> Array:
        """`weights` has a row for each output."""
        bounds = {"lows": lows, "highs": highs, "centres": centers}
        node = {name: np.full(len(slots), values) for name, values in bounds.items()}
        sums = {"inputs": slots, "weights": np.ravel(weights), "biases": np.ravel(biases)}
        return self._builder.add_node({"kind": "linear", **node, **sums})

    def add_weighted_sum(
        self,
        slot_groups: Sequence[Array],
        weights: ArrayLike,
        biases: ArrayLike = 0,
        low: float = -np.inf,
    ) -> Array:
        """Add a weighted sum of `slot_groups` for each output. A slot of -1 counts as 0."""
        output_slots = []
        columns = np.transpose(slot_groups)
        inputs = np.where(columns < 0, columns.max(), columns)
        coefficients = np.where(columns < 0, 0, weights)
        for output, bias in enumerate(np.broadcast_to(biases, len(columns))):
            output_slots.append(self.add_linear(inputs[output], coefficients[output], bias, low))
        return np.concatenate(output_slots)

    def add_model(self, model: Model, inputs: Array) -> Array:
        """Add the nodes of `model`, which reads its columns from the slots `inputs`."""
        if np.array_equal(inputs, self.column_slots):
            self._distributions |= {
                name: value
                for name, value in model.metadata.items()
                if name.startswith(DISTRIBUTION_PREFIX)
            }
        return self._builder.add_model(model._predictor, inputs)

    def can_add_model(self, model: Model, extra_column_count: int) -> bool:
        """Whether `model` has this schema's columns and categories, then extra numeric columns."""
        has_same_width = model.n_features == len(self.column_slots) + extra_column_count
        return has_same_width and not model.takes_offset and model.categories == self._categories

    def has_same_encoding(self, model: Model) -> bool:
        """Whether `model` parses strings, ranks ordered categories and reads text as this does."""
        if len(self.column_slots) > _MAX_COMPARED_COLUMNS:
            return True
        schemas = self._schema, model._predictor.schema
        return all(
            np.array_equal(field[key], model_field[key])
            for field, model_field in zip(*(s.to_graph()["fields"] for s in schemas), strict=False)
            for key in _ENCODING_KEYS
        )

    def build_model(
        self, slots: Array, link: str, classes: Array | None = None, **metadata: str
    ) -> Model:
        self.add_link(slots, link)
        metadata |= self._distributions
        graph = {
            "schema": self._schema,
            "metadata": [{"name": name, "value": value} for name, value in metadata.items()],
        }
        if classes is not None:
            graph = attach_classes(graph, classes)
        return Model(self._builder.build_predictor(graph))


def attach_classes(graph: dict[str, Any], classes: Array) -> dict[str, Any]:
    return graph | {"classes": serialize_classes(classes)}
