"""XGBoost's `DMatrix` and `QuantileDMatrix`."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np

from gbdt._data import Array, is_sparse
from gbdt.compat._shared.data import LabeledData, count_consecutive_ids, to_row_array
from gbdt.compat._shared.features import FeatureTable, read_features

_FLOAT_FIELDS = {
    "label": "_labels",
    "weight": "_weights",
    "base_margin": "_offsets",
    "label_lower_bound": "_lower_bounds",
    "label_upper_bound": "_upper_bounds",
}
_TYPE_BY_KIND = {"b": "i", "i": "int", "u": "int", "f": "float"}


def get_display_names(names: list[str] | None, data: LabeledData | int) -> list[str]:
    """Returns `names`, or XGBoost's generated names for a matrix or a number of features."""
    feature_count = data if isinstance(data, int) else data._get_shape()[1]
    return names or [f"f{column}" for column in range(feature_count)]


class DMatrix(LabeledData):
    """Features and labels. The features are binned on first use, and later calls reuse the bins.

    The arguments are those of `xgboost.DMatrix`. Features are read as float32, and an entry that
    a sparse matrix omits is missing. A float32 array is not copied, so it must not be modified
    while the DMatrix is in use.
    """

    _absent_is_missing = True

    def __init__(
        self,
        data: Any,
        label: Any = None,
        *,
        missing: float | None = None,
        silent: bool = False,
        nthread: int | None = None,
        enable_categorical: bool = False,
        **info: Any,
    ) -> None:
        super().__init__()
        table = self._table = _mask_missing_value(read_features(data, np.float32), missing)
        if table.categories and not enable_categorical:
            raise ValueError("the data has categorical columns: pass enable_categorical=True")
        self.feature_names = table.names
        self.feature_types = table.dtypes and [
            _TYPE_BY_KIND.get(dtype.kind, "c") for dtype in table.dtypes
        ]
        self.set_info(label=label, **info)

    def set_info(
        self,
        *,
        group: Any = None,
        qid: Any = None,
        feature_names: Sequence[str] | None = None,
        feature_types: Sequence[str] | None = None,
        feature_weights: Any = None,
        **float_fields: Any,
    ) -> None:
        """Set each field that is not None. The others are named in `set_float_info`."""
        if feature_weights is not None:
            raise ValueError("gbdt.compat.xgboost does not support feature_weights")
        for field, values in float_fields.items():
            if values is not None:
                self.set_float_info(field, values)
        if qid is not None:
            if (np.diff(np.asarray(qid).ravel().astype(np.int64)) < 0).any():
                raise ValueError("qid must be sorted in non-decreasing order")
            group = count_consecutive_ids(qid)
        if group is not None:
            self.set_group(group)
        for name, values in (("feature_names", feature_names), ("feature_types", feature_types)):
            if values is not None:
                if len(values) != self.num_col():
                    raise ValueError(f"{name} has {len(values)} entries, not {self.num_col()}")
                setattr(self, name, list(values))

    def set_float_info(self, field: str, data: Any) -> None:
        """Set `label`, `weight`, `base_margin`, `label_lower_bound` or `label_upper_bound`."""
        values = to_row_array(data)
        setattr(
            self, _get_attribute_name(field), values if values is not None and values.size else None
        )

    def get_float_info(self, field: str) -> Array:
        """Return a field as a flat float32 array, which is empty if the field is not set."""
        values = getattr(self, _get_attribute_name(field))
        return np.array([] if values is None else values, np.float32).ravel()

    def set_label(self, label: Any) -> None:
        self.set_float_info("label", label)

    def set_weight(self, weight: Any) -> None:
        self.set_float_info("weight", weight)

    def set_base_margin(self, margin: Any) -> None:
        self.set_float_info("base_margin", margin)

    def set_group(self, group: Any) -> None:
        self._group_sizes = np.array(group, np.int64).ravel()

    def get_label(self) -> Array:
        return self.get_float_info("label")

    def get_weight(self) -> Array:
        return self.get_float_info("weight")

    def get_base_margin(self) -> Array:
        return self.get_float_info("base_margin")

    def get_group(self) -> Array:
        return np.array([] if self._group_sizes is None else self._group_sizes, np.uint32)

    def num_row(self) -> int:
        return self._get_shape()[0]

    def num_col(self) -> int:
        return self._get_shape()[1]

    def slice(self, rindex: Any, allow_groups: bool = False) -> Self:
        """Return the rows `rindex`, with the bins of this matrix."""
        if self._group_sizes is not None and not allow_groups:
            raise ValueError("the DMatrix has query groups: pass allow_groups=True")
        return self._select_rows(rindex)

    def _get_feature_names(self) -> list[str] | None:
        return None if self.feature_names is None else list(self.feature_names)

    def _get_categorical_columns(self) -> list[int]:
        return [column for column, kind in enumerate(self.feature_types or []) if kind == "c"]

    def _get_row_weights(self) -> Array | None:
        weights, sizes = self._weights, self._group_sizes
        if weights is not None and sizes is not None and len(weights) == len(sizes):
            return np.repeat(weights, sizes)  # a ranking weight belongs to a query
        return super()._get_row_weights()


class QuantileDMatrix(DMatrix):
    """A `DMatrix`. Training takes the number of bins from its own `max_bin` parameter."""

    def __init__(
        self,
        data: Any,
        label: Any = None,
        *,
        max_bin: int | None = None,
        ref: DMatrix | None = None,
        **arguments: Any,
    ) -> None:
        super().__init__(data, label, **arguments)
        self.max_bin = max_bin


def _get_attribute_name(field: str) -> str:
    if field not in _FLOAT_FIELDS:
        raise TypeError(f"unknown DMatrix field {field!r}: expected one of {list(_FLOAT_FIELDS)}")
    return _FLOAT_FIELDS[field]


def _mask_missing_value(table: FeatureTable, missing: float | None) -> FeatureTable:
    if missing is None or np.isnan(missing):
        return table
    values = table.values.copy()
    stored_values = values.data if is_sparse(values) else values
    stored_values[stored_values == np.float32(missing)] = np.nan
    return replace(table, values=values)
