"""LightGBM's `Dataset`."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np

from gbdt._data import Array
from gbdt.compat._shared.data import LabeledData, to_row_array
from gbdt.compat._shared.features import FeatureTable, find_column_indices, read_features
from gbdt.compat._shared.parameters import split_list
from gbdt.compat.lightgbm._parameters import PARAMETER_TABLE

_FIELD_NAMES = "label", "weight", "init_score", "group"


def _is_auto(value: Any) -> bool:
    return value is None or (isinstance(value, str) and value == "auto")


def _to_float32(values: Array | None) -> Array | None:
    return None if values is None else values.astype(np.float32)


class Dataset(LabeledData):
    """Training or validation data. It is binned on first use, and later calls reuse the bins.

    The arguments are those of `lightgbm.Dataset`. `reference` is not needed, because validation
    data always takes the bins and the categories of the training data. `data` is never freed, and
    must not be modified while the Dataset is in use.
    """

    _absent_is_missing = False

    def __init__(
        self,
        data: Any,
        label: Any = None,
        reference: "Dataset | None" = None,
        weight: Any = None,
        group: Any = None,
        init_score: Any = None,
        feature_name: Any = "auto",
        categorical_feature: Any = "auto",
        params: Mapping[str, Any] | None = None,
        free_raw_data: bool = True,
        position: Any = None,
    ) -> None:
        if position is not None:
            raise ValueError("gbdt.compat.lightgbm does not support position")
        super().__init__()
        self.data, self.reference, self.params = data, reference, dict(params or {})
        self.feature_name, self.categorical_feature = feature_name, categorical_feature
        self.free_raw_data = free_raw_data
        self.set_label(label).set_weight(weight).set_group(group).set_init_score(init_score)

    def construct(self) -> Self:
        """Read the data."""
        self._get_table()
        return self

    def create_valid(
        self,
        data: Any,
        label: Any = None,
        weight: Any = None,
        group: Any = None,
        init_score: Any = None,
        params: Mapping[str, Any] | None = None,
        position: Any = None,
    ) -> "Dataset":
        """Return a validation set for this training set."""
        return Dataset(
            data, label, self, weight, group, init_score, params=params, position=position
        )

    def subset(self, used_indices: Any, params: Mapping[str, Any] | None = None) -> Self:
        """Return the rows `used_indices` in ascending order, with the bins of this Dataset."""
        subset = self._select_rows(np.sort(used_indices))
        subset.data, subset.params = subset._get_table().values, dict(params or self.params)
        return subset

    def set_label(self, label: Any) -> Self:
        self._labels = to_row_array(label)
        return self

    def set_weight(self, weight: Any) -> Self:
        self._weights = to_row_array(weight)
        return self

    def set_group(self, group: Any) -> Self:
        self._group_sizes = None if group is None else np.array(group, np.int64).ravel()
        return self

    def set_init_score(self, init_score: Any) -> Self:
        self._offsets = to_row_array(init_score)
        return self

    def set_reference(self, reference: "Dataset") -> Self:
        self.reference = reference
        return self

    def set_feature_name(self, feature_name: Any) -> Self:
        self.feature_name = feature_name
        return self

    def set_categorical_feature(self, categorical_feature: Any) -> Self:
        self.categorical_feature = categorical_feature
        return self

    def set_field(self, field_name: str, data: Any) -> Self:
        getattr(self, f"set_{self._check_field_name(field_name)}")(data)
        return self

    def get_field(self, field_name: str) -> Any:
        values = getattr(self, f"get_{self._check_field_name(field_name)}")()
        is_boundaries = field_name == "group" and values is not None
        return np.r_[0, np.cumsum(values)] if is_boundaries else values

    def get_label(self) -> Array | None:
        return _to_float32(self._labels)

    def get_weight(self) -> Array | None:
        return _to_float32(self._weights)

    def get_group(self) -> Array | None:
        return self._group_sizes

    def get_init_score(self) -> Array | None:
        return self._offsets

    label = property(get_label, set_label)
    weight = property(get_weight, set_weight)
    group = property(get_group, set_group)
    init_score = property(get_init_score, set_init_score)

    def get_data(self) -> Any:
        return self.data

    def get_params(self) -> dict[str, Any]:
        return dict(self.params)

    def get_feature_name(self) -> list[str]:
        return [name.replace(" ", "_") for name in self._get_original_names()]

    def num_data(self) -> int:
        return self._get_shape()[0]

    def num_feature(self) -> int:
        return self._get_shape()[1]

    @staticmethod
    def _check_field_name(field_name: str) -> str:
        if field_name not in _FIELD_NAMES:
            raise ValueError(f"field_name must be one of {_FIELD_NAMES}, not {field_name!r}")
        return field_name

    def _get_table(self) -> FeatureTable:
        if self._table is None:
            self._table = read_features(self.data)
        return self._table

    def _get_original_names(self) -> list[str]:
        feature_count = self.num_feature()
        if _is_auto(self.feature_name):
            return self._get_table().names or [f"Column_{j}" for j in range(feature_count)]
        if len(self.feature_name) != feature_count:
            raise ValueError(
                f"feature_name has {len(self.feature_name)} names for {feature_count} features"
            )
        return list(map(str, self.feature_name))

    def _get_feature_names(self) -> list[str]:
        return self.get_feature_name()

    def _get_categorical_columns(self) -> list[int]:
        columns = self.categorical_feature
        if _is_auto(columns):
            columns = PARAMETER_TABLE.resolve_aliases(self.params).get("categorical_feature")
        if _is_auto(columns):  # an ordered categorical is split by its codes
            table = self._get_table()
            dtypes = table.dtypes or []
            return [column for column in table.categories if not dtypes[column].ordered]
        if isinstance(columns, str):
            names = split_list(columns.removeprefix("name:"))
            columns = names if columns.startswith("name:") else map(int, names)
        names = self._get_original_names()
        return sorted(set(find_column_indices(list(columns), names, "categorical_feature")))

    def _get_offsets(self, output_count: int) -> Array | None:
        offsets = super()._get_offsets(output_count)
        if offsets is not None and self._offsets is not None and self._offsets.ndim == 1:
            return self._offsets.reshape(offsets.shape, order="F")  # flat scores are class-major
        return offsets
