"""Converts input tables to numeric matrices in which a category is a non-negative integer code."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from gbdt._data import Array, is_sparse

CategoryLists = list[list[Any]]


@dataclass(frozen=True)
class FeatureTable:
    """A dense array or a CSR matrix, with the column metadata of the frame that it came from."""

    values: Any
    names: list[str] | None = None
    dtypes: list[Any] | None = None
    # The categories of each column with a categorical dtype, by column index and then by code.
    categories: dict[int, list[Any]] = field(default_factory=dict)

    @property
    def category_lists(self) -> CategoryLists:
        return list(self.categories.values())

    def recode_categories(self, category_lists: CategoryLists | None) -> Self:
        """Returns the table with the codes of `category_lists`. An unlisted category is missing."""
        if not category_lists or self.dtypes is None or category_lists == self.category_lists:
            return self
        if len(category_lists) != len(self.categories):
            raise ValueError(
                f"the data has {len(self.categories)} columns with a categorical dtype, "
                f"but the training data had {len(category_lists)}"
            )
        values = self.values.copy(order="K")
        categories = dict(zip(self.categories, category_lists, strict=True))
        for column, old_categories in self.categories.items():
            code_by_category = {category: code for code, category in enumerate(categories[column])}
            new_codes = [code_by_category.get(category, np.nan) for category in old_categories]
            old_codes = np.nan_to_num(values[:, column], nan=-1).astype(np.intp)
            values[:, column] = np.array([*new_codes, np.nan])[old_codes]
        return replace(self, values=values, categories=categories)

    def normalize_codes(self, categorical_columns: Sequence[int]) -> Self:
        """Returns the table with integers in `categorical_columns`. A negative code is missing."""
        columns = [column for column in categorical_columns if column not in self.categories]
        if not columns:
            return self
        values = self.values.toarray() if is_sparse(self.values) else self.values
        codes = values[:, columns]
        normalized_codes = np.where(codes > -1, np.trunc(codes), np.nan)
        if not np.array_equal(codes, normalized_codes, equal_nan=True):
            values = values.astype(np.result_type(values.dtype, np.float32))
            values[:, columns] = normalized_codes
        return replace(self, values=values)


def read_features(data: Any, dtype: type[np.floating] | None = None) -> FeatureTable:
    """Reads an array, a sparse matrix or a frame. `dtype=None` keeps the values exact."""
    if isinstance(data, str | os.PathLike):
        raise TypeError(f"data is the path {data!r}: load the file and pass an array or a frame")
    if is_sparse(data):
        matrix = data.tocsr()
        return FeatureTable(matrix if dtype is None else matrix.astype(dtype, copy=False))
    if hasattr(data, "to_pandas"):  # Polars and Arrow
        data = data.to_pandas()
    if hasattr(data, "iloc"):
        return _read_frame(data.to_frame() if data.ndim == 1 else data, dtype)
    values = np.asarray(data)
    if values.ndim != 2:
        raise ValueError(f"data must have 2 dimensions, but its shape is {values.shape}")
    if dtype is not None or values.dtype.kind not in "biuf":
        values = values.astype(dtype or np.float64, copy=False)
    return FeatureTable(values)


def _read_frame(frame: Any, dtype: type[np.floating] | None) -> FeatureTable:
    names, dtypes = list(map(str, frame.columns)), frame.dtypes.tolist()
    invalid_columns = [
        f"{name}: {column_dtype}"
        for name, column_dtype in zip(names, dtypes, strict=True)
        if column_dtype.kind not in "biuf" and column_dtype.name != "category"
    ]
    if invalid_columns:
        raise ValueError(
            "columns must have a numeric, boolean or category dtype, but the data has "
            + ", ".join(invalid_columns)
        )
    if all(isinstance(column_dtype, np.dtype) for column_dtype in dtypes):
        return FeatureTable(
            frame.to_numpy(dtype or np.result_type(np.float32, *set(dtypes))), names, dtypes
        )
    values = np.empty(frame.shape, dtype or np.float64, order="F")
    categories = {}
    for column, (_, series) in enumerate(frame.items()):
        if dtypes[column].name == "category":
            categories[column] = dtypes[column].categories.tolist()
            codes = series.array.codes
            values[:, column] = np.where(codes < 0, np.nan, codes)
        else:
            values[:, column] = series.to_numpy(values.dtype, na_value=np.nan)
    return FeatureTable(values, names, dtypes, categories)


def densify_with_missing(matrix: Any) -> Array:
    """Converts a sparse matrix to an array that has NaN for each absent entry."""
    entries = matrix.tocoo(copy=True)
    entries.sum_duplicates()
    values = np.full(matrix.shape, np.nan, matrix.dtype)
    values[entries.row, entries.col] = entries.data
    return values


def find_columns_with_missing(values: Any, absent_is_missing: bool) -> Array:
    """Returns the indices of the columns of an array or a CSR matrix that have a missing value."""
    if is_sparse(values) and absent_is_missing:
        counts = np.bincount(values.indices[~np.isnan(values.data)], minlength=values.shape[1])
        return np.flatnonzero(counts < values.shape[0])
    if is_sparse(values):
        return np.unique(values.indices[np.isnan(values.data)])
    if values.size == 0 or not np.isnan(values.min()):  # much faster than a reduction by column
        return np.empty(0, np.intp)
    return np.flatnonzero(np.isnan(values).any(axis=0))


def replace_missing(
    values: Any, column_mask: Array, substitute: float, absent_is_missing: bool
) -> Any:
    """Returns an array or a CSR matrix with `substitute` for the masked columns' missing values."""
    columns = find_columns_with_missing(values, absent_is_missing)
    if len(columns := columns[column_mask[columns]]) == 0:
        return values
    values = values.copy()
    if not is_sparse(values):
        values[np.isnan(values) & column_mask] = substitute
        return values
    if absent_is_missing:
        values = _store_absent_entries(values, columns)
    values.data[np.isnan(values.data) & column_mask[values.indices]] = substitute
    return values


def _store_absent_entries(matrix: Any, columns: Array) -> Any:
    """Returns a CSR matrix that stores NaN for each entry of `columns` that `matrix` omits."""
    entries = matrix.tocoo()
    rows, indices = np.nonzero(np.isnan(densify_with_missing(matrix[:, columns])))
    values = np.r_[entries.data, np.full(len(rows), np.nan, matrix.dtype)]
    coordinates = np.r_[entries.row, rows], np.r_[entries.col, columns[indices]]
    return type(matrix)((values, coordinates), matrix.shape)


def find_column_indices(columns: Sequence[Any], names: Sequence[str], parameter: str) -> list[int]:
    """Converts each column name or index in `columns` to an index."""
    index_by_column: dict[Any, int] = {name: index for index, name in enumerate(names)}
    index_by_column |= {index: index for index in range(len(names))}
    if unknown_columns := [column for column in columns if column not in index_by_column]:
        raise ValueError(f"{parameter} has {unknown_columns}, which are not features of the data")
    return [index_by_column[column] for column in columns]
