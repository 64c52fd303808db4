"""Maps the model's columns to ONNX inputs, and its slots to columns of ONNX tensors."""

import re
from typing import Any

import numpy as np

from gbdt._data import Array
from gbdt._export.onnx.builder import OnnxGraphBuilder

MISSING_TEXT = "<missing>"  # a string tensor has no null
_INTEGER_BOUND = re.compile(r"(?<=[(\[ ])-?\d+(?=[,)\]])")


class SlotTensors:
    def __init__(self, builder: OnnxGraphBuilder, schema: dict[str, Any]) -> None:
        self._builder = builder
        self._tensors: list[str] = []  # each of shape (row_count, slot_count)
        self._offsets = [0]  # tensor t stores slots [_offsets[t], _offsets[t + 1])
        # For each categorical slot, a tensor with 0 for missing and otherwise category ID + 1.
        self.category_indices: dict[int, str] = {}
        fields = schema["fields"]
        if not schema["named"] and all(map(_is_numeric, fields)):
            self.add_tensor(builder.add_input("X", np.float64, len(fields)), len(fields))
            return
        for column, field in enumerate(fields):
            name = field["name"] or builder.make_unique_name(f"column_{column}")
            if field["categorical"]:
                self.add_categories(
                    self._add_categorical_input(name, field["levels"], field["type"]),
                    len(field["levels"]),
                )
            elif field["ordered_levels"]:
                indices = self._add_categorical_input(name, field["ordered_levels"], field["type"])
                self._add_single_slot(
                    builder.add_operator("Gather", np.r_[np.nan, field["ranks"], np.nan], indices)
                )
            elif field["text"]:  # only a text_score node reads the strings
                shape = builder.add_operator("Shape", builder.add_input(name, object))
                self._add_single_slot(builder.add_operator("Expand", np.array(np.nan), shape))
            else:
                self._add_single_slot(builder.add_input(name, np.float64))

    def add_categories(self, indices: str, category_count: int) -> None:
        self.category_indices[self._offsets[-1]] = indices
        self._add_single_slot(
            self._builder.add_operator(
                "Gather", np.append(np.nan, np.arange(category_count + 1)), indices
            )
        )

    def _add_single_slot(self, values: str) -> None:
        self.add_tensor(self._builder.add_operator("Unsqueeze", values, np.array([1])), 1)

    def add_tensor(self, tensor: str, slot_count: int) -> None:
        self._tensors.append(tensor)
        self._offsets.append(self._offsets[-1] + slot_count)

    def find_tensor(self, slots: Array) -> tuple[str, Array]:
        """Return a tensor that includes `slots`, and each slot's column index in that tensor."""
        tensor_indices = np.searchsorted(self._offsets, slots, "right") - 1
        used_indices, inverse_indices = np.unique(tensor_indices, return_inverse=True)
        slot_counts = np.diff(self._offsets)[used_indices]
        columns = (
            (np.cumsum(slot_counts) - slot_counts)[inverse_indices]
            + slots
            - np.take(self._offsets, tensor_indices)
        )
        tensors = [self._tensors[tensor_index] for tensor_index in used_indices]
        if len(tensors) == 1:
            return tensors[0], columns
        return self._builder.add_operator("Concat", *tensors, axis=1), columns

    def gather_slots(self, slots: Any) -> str:
        """Return a tensor whose columns are exactly `slots`."""
        return self._builder.add_operator(
            "Gather", *self.find_tensor(np.asarray(slots, np.int64)), axis=1
        )

    def repeat_row(self, row: Array) -> str:
        """Return a tensor that repeats `row` once per input row."""
        row_count = self._builder.add_operator("Shape", self._tensors[0], end=1)
        shape = self._builder.add_operator("Concat", row_count, np.array([len(row)]), axis=0)
        return self._builder.add_operator("Expand", row, shape)

    def _add_categorical_input(self, name: str, categories: list[Any], value_type: str) -> str:
        """Declare input `name`, and encode it as 0 for missing and otherwise category ID + 1."""
        if all(
            isinstance(value, float) or (isinstance(value, int) and abs(value) < 2**53)
            for value in categories
        ):
            return self._add_numeric_categorical_input(
                name, categories, value_type != "unspecified"
            )
        strings = [MISSING_TEXT, *map(str, categories)]
        unique_strings, counts = np.unique(np.array(strings, object), return_counts=True)
        if counts.max() > 1:
            raise ValueError(
                f"cannot export column {name!r}: it is passed as text, "
                f"in which {unique_strings[counts.argmax()]!r} would have two meanings"
            )
        category_to_index = {string: index for index, string in enumerate(strings)}
        if value_type == "interval":  # pandas prints the bounds of (1, 2] as (1.0, 2.0] too
            category_to_index = {
                _INTEGER_BOUND.sub(r"\g<0>.0", key): index
                for key, index in category_to_index.items()
            } | category_to_index
        return self._add_label_encoder(
            self._builder.add_input(name, object), category_to_index, object, len(strings)
        )

    def _add_numeric_categorical_input(
        self, name: str, categories: list[Any], matches_float32: bool
    ) -> str:
        """With `matches_float32`, a non-integer and its float32 rounding are one category."""
        values = self._builder.add_input(name, np.float64)
        unseen_index = len(categories) + 1
        category_to_index = {
            category: index for index, category in enumerate([np.nan, *categories])
        }
        fractions = {
            value: category_to_index[value]
            for value in categories
            if isinstance(value, float) and abs(value) < 2**24
        }
        if not (matches_float32 and fractions):
            return self._add_label_encoder(values, category_to_index, np.float64, unseen_index)
        rounded_categories = {
            float(np.float32(category)): index for category, index in fractions.items()
        }
        rounded_categories = {
            value: index for value, index in rounded_categories.items() if not value.is_integer()
        }
        exact_indices = self._add_label_encoder(
            values, rounded_categories | category_to_index, np.float64, unseen_index
        )
        float32_values = self._builder.add_operator("CastLike", values, np.zeros(0, np.float32))
        rounded_values = self._builder.add_operator("CastLike", float32_values, values)
        rounded_indices = self._add_label_encoder(
            rounded_values, fractions, np.float64, unseen_index
        )
        is_unseen = self._builder.add_operator("Equal", exact_indices, np.array(unseen_index))
        return self._builder.add_operator("Where", is_unseen, rounded_indices, exact_indices)

    def _add_label_encoder(
        self, values: str, category_to_index: dict[Any, int], dtype: type, default_index: int
    ) -> str:
        return self._builder.add_operator(
            "LabelEncoder",
            values,
            keys_tensor=np.array(list(category_to_index), dtype),
            values_tensor=np.array(list(category_to_index.values()), np.int64),
            default_tensor=np.array([default_index]),
        )


def _is_numeric(field: dict[str, Any]) -> bool:
    return not (field["categorical"] or field["text"] or field["ordered_levels"])
