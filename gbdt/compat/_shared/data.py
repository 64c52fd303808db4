"""The base class of `Dataset` and `DMatrix`: features, labels and a cache of the bins."""

import copy
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np

from gbdt import _core
from gbdt._data import Array, is_sparse, make_source
from gbdt.compat._shared.features import CategoryLists, FeatureTable, densify_with_missing


def to_row_array(values: Any) -> Array | None:
    """Converts labels, weights or offsets to float64. A single column becomes one-dimensional."""
    if values is None:
        return None
    try:
        array = np.array(values, np.float64)
    except ValueError as error:
        raise ValueError(
            f"labels, weights and initial scores must be numbers: {error}. "
            "Encode class labels as 0, 1, 2 and so on"
        ) from error
    return array[:, 0] if array.shape[1:] == (1,) else array


def count_consecutive_ids(query_ids: Any) -> Array:
    """Returns the length of each run of equal values in `query_ids`."""
    ids = np.asarray(query_ids).ravel()
    return np.diff(np.flatnonzero(np.r_[True, ids[1:] != ids[:-1], True]))


class LabeledData:
    """A feature table with the per-row arrays of training."""

    _absent_is_missing: ClassVar[bool]  # whether an entry that a sparse matrix omits is NaN or 0

    def __init__(self) -> None:
        self._labels: Array | None = None
        self._weights: Array | None = None
        self._offsets: Array | None = None
        self._group_sizes: Array | None = None
        self._lower_bounds: Array | None = None
        self._upper_bounds: Array | None = None
        self._table: FeatureTable | None = None
        self._parent: tuple[LabeledData, Array] | None = None  # the source and rows of a subset
        self._bin_cache: dict[tuple[int, tuple[int, ...]], _core.BinnedDataset] = {}

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_bin_cache": {}}

    def _get_table(self) -> FeatureTable:
        assert self._table is not None
        return self._table

    def _get_feature_names(self) -> list[str] | None:
        raise NotImplementedError

    def _get_categorical_columns(self) -> list[int]:
        raise NotImplementedError

    def _get_shape(self) -> tuple[int, int]:
        row_count, column_count = self._get_table().values.shape
        return row_count, column_count

    def _get_row_arrays(self) -> tuple[Array | None, ...]:
        """Returns the arrays that the setters replace. None of them is modified in place."""
        return (
            self._labels,
            self._weights,
            self._offsets,
            self._group_sizes,
            self._lower_bounds,
            self._upper_bounds,
        )

    def _get_labels(self) -> Array:
        if self._labels is None:
            raise ValueError(f"the {type(self).__name__} has no label")
        if len(self._labels) != self._get_shape()[0]:
            raise ValueError(
                f"label has {len(self._labels)} rows, but the data has {self._get_shape()[0]}"
            )
        return self._labels

    def _get_row_weights(self) -> Array | None:
        row_count = self._get_shape()[0]
        if self._weights is not None and self._weights.shape != (row_count,):
            raise ValueError(
                f"weight has shape {self._weights.shape}, but the data has {row_count} rows"
            )
        return self._weights

    def _get_query_ids(self) -> Array | None:
        if self._group_sizes is None:
            return None
        if (total := self._group_sizes.sum()) != self._get_shape()[0]:
            raise ValueError(f"group sums to {total}, but the data has {self._get_shape()[0]} rows")
        return np.repeat(np.arange(len(self._group_sizes), dtype=np.uint32), self._group_sizes)

    def _get_offsets(self, output_count: int) -> Array | None:
        """Returns the offsets with shape (row_count, output_count)."""
        if self._offsets is None:
            return None
        row_count = self._get_shape()[0]
        if self._offsets.size != row_count * output_count:
            raise ValueError(
                f"the initial scores have shape {self._offsets.shape}, but the data has "
                f"{row_count} rows and the model has {output_count} outputs"
            )
        return self._offsets.reshape(row_count, output_count)

    def _get_values(
        self, category_lists: CategoryLists | None, categorical_columns: list[int]
    ) -> Any:
        """Returns the feature matrix with the category codes of a booster."""
        table = self._get_table().recode_categories(category_lists)
        if categorical_columns and self._absent_is_missing and is_sparse(table.values):
            table = replace(table, values=densify_with_missing(table.values))
        return table.normalize_codes(categorical_columns).values

    def _make_source(self, values: Any, n_jobs: int | None) -> _core.Source:
        """Converts `values`, a result of `_get_values`, for the engine."""
        return make_source(values, None, n_jobs, absent_is_missing=self._absent_is_missing)

    def _get_bins(self, max_bins: int, n_jobs: int | None) -> _core.BinnedDataset:
        """Returns the binned table. A subset selects its rows from the bins of its source."""
        columns = self._get_categorical_columns()
        if self._parent is not None and self._parent[0]._get_categorical_columns() == columns:
            source, rows = self._parent
            return source._get_bins(max_bins, n_jobs).select_rows(rows, n_jobs)
        key = max_bins, tuple(columns)
        if key not in self._bin_cache:
            self._bin_cache[key] = _core.BinnedDataset(
                self._make_source(self._get_values(None, columns), n_jobs),
                {"max_bins": max_bins, "categorical_features": columns or "auto", "n_jobs": n_jobs},
            )
        return self._bin_cache[key]

    def _select_rows(self, row_indices: Any) -> Self:
        rows = np.arange(self._get_shape()[0], dtype=np.uint32)[np.asarray(row_indices)]
        table, query_ids = self._get_table(), self._get_query_ids()
        subset = copy.copy(self)
        subset._table = replace(table, values=table.values[rows])
        subset._parent = self, rows
        row_arrays = {
            "_labels": self._labels,
            "_weights": self._get_row_weights(),
            "_lower_bounds": self._lower_bounds,
            "_upper_bounds": self._upper_bounds,
        }
        if self._offsets is not None:
            output_count = self._offsets.size // self._get_shape()[0]
            row_arrays["_offsets"] = self._get_offsets(output_count)
        for name, values in row_arrays.items():
            setattr(subset, name, None if values is None else to_row_array(values[rows]))
        if query_ids is not None:
            subset._group_sizes = count_consecutive_ids(query_ids[rows])
        return subset
