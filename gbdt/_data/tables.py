"""Converts any supported table type to a `_core.Source`, with as little copying as possible."""

import sys
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from gbdt import _core
from gbdt._data.arrays import (
    Array,
    is_exact_in_float64,
    is_masked_array,
    to_array,
    to_numeric_array,
)
from gbdt._data.columns import InputColumn, convert_column, convert_series_column
from gbdt._runtime import InputError, mark_argument

# Up to this many values, copying a single-dtype frame is faster than converting each column.
_MAX_COPIED_FRAME_SIZE = 1 << 20


@dataclass(frozen=True)
class ColumnTable:
    """A table as a list of columns. csrc/python/input.cpp reads the fields by name."""

    row_count: int
    has_column_names: bool
    columns: list[InputColumn]


@dataclass(frozen=True)
class CsrTable:
    """A CSR matrix. csrc/python/input.cpp reads the fields by name."""

    row_count: int
    column_count: int
    row_offsets: Array
    column_indices: Array
    values: Array
    absent_value: float  # 0 or NaN


# A library that has not been imported cannot have created `X`, and importing it is slow.
def _is_pandas(X: Any) -> bool:
    return "pandas" in sys.modules and isinstance(X, sys.modules["pandas"].DataFrame)


def is_sparse(X: Any) -> bool:
    return "scipy.sparse" in sys.modules and sys.modules["scipy.sparse"].issparse(X)


def is_arrow_table(X: Any) -> bool:
    # `ndim` is looked up on the type, because a DuckDB relation exposes its columns as attributes.
    return hasattr(X, "__arrow_c_stream__") and not (hasattr(type(X), "ndim") and X.ndim != 2)


def is_records(X: Any) -> bool:
    """Whether `X` is one row as a mapping, a list of such rows, or a mapping of columns."""
    is_list = isinstance(X, list | tuple) and len(X) > 0
    is_mapping = isinstance(X, Mapping) and not is_sparse(X)  # a DOK matrix is a dict
    return is_mapping or (is_list and isinstance(X[0], Mapping))


def make_source(
    X: Any, schema: _core.Schema | None, n_jobs: int | None, *, absent_is_missing: bool = False
) -> _core.Source:
    """Converts `X` for the core. If `schema` has column names, other columns are not read.

    With `absent_is_missing`, an entry that a sparse matrix omits is NaN instead of 0.
    """
    if isinstance(X, _core.Source):
        return X
    prepared: Any
    if type(X) is np.ndarray:
        prepared = _convert_array(X)
    elif _is_pandas(X):
        prepared = _convert_pandas(X, schema)
    elif is_arrow_table(X):
        return _read_arrow(X, schema, n_jobs)
    elif is_sparse(X):
        prepared = _convert_sparse(X, np.nan if absent_is_missing else 0.0)
    elif is_records(X):
        prepared = _convert_records(X, schema)
    else:
        prepared = _convert_array(X)
    return _core.Source(prepared, schema, n_jobs)


def _read_arrow(X: Any, schema: _core.Schema | None, n_jobs: int | None) -> _core.Source:
    source = _core.Source(X, schema, n_jobs)
    check_not_exhausted(X, len(source))
    return source


def check_not_exhausted(X: Any, row_count: int) -> None:
    if row_count == 0 and hasattr(type(X), "read_next_batch"):
        raise InputError(
            mark_argument("X"),
            f" is a {type(X).__name__} with no rows left. It can be read only once: to use it "
            "again, pass the result of its read_all()",
        )


def get_single_record(X: Any) -> dict[str, Any] | None:
    """Returns a one-row pandas frame as a dict, which is faster than converting its columns.

    Returns None for any other `X`, and for a frame with duplicate column names.
    """
    if not (_is_pandas(X) and len(X) == 1):
        return None
    names, values = X.columns.tolist(), X.to_numpy(object)[0].tolist()
    record = dict(zip(map(str, names), values, strict=True))
    return record if len(record) == len(names) else None


def _make_column_mask(names: list[str], schema: _core.Schema | None) -> list[bool]:
    """Returns whether each of `names` is in `schema`, or all True if it has no column names."""
    required_names = set((schema and schema.get_column_names()) or names)
    return [name in required_names for name in names]


def _convert_pandas(
    frame: Any, schema: _core.Schema | None
) -> ColumnTable | tuple[Array, list[str]]:
    names = list(map(str, frame.columns.tolist()))
    if 0 < frame.size <= _MAX_COPIED_FRAME_SIZE:
        dtype, *other_dtypes = set(frame.dtypes.tolist())
        if not other_dtypes and isinstance(dtype, np.dtype) and dtype.kind in "biuf":
            return to_numeric_array(frame.to_numpy()), names
    entries = zip(names, _make_column_mask(names, schema), frame.items(), strict=True)
    columns = [
        convert_series_column(name, series)
        for name, is_required, (_, series) in entries
        if is_required
    ]
    return ColumnTable(len(frame), True, columns)


def collect_columns(records: Any) -> dict[str, Any]:
    """Returns the columns, by name, of a table for which `is_records` is true."""
    if isinstance(records, Mapping) and records and all(map(_is_column, records.values())):
        columns = dict(records)
    else:
        rows = [records] if isinstance(records, Mapping) else records
        keys = dict.fromkeys(key for row in rows for key in row)
        columns = {key: [row.get(key) for row in rows] for key in keys}
    if len(lengths := set(map(len, columns.values()))) > 1:
        raise InputError(
            mark_argument("X"), f"'s columns differ in length: they have {sorted(lengths)} rows"
        )
    return columns


def _convert_records(X: Any, schema: _core.Schema | None) -> ColumnTable:
    values_by_name = collect_columns(X)
    names = list(map(str, values_by_name))
    entries = zip(names, _make_column_mask(names, schema), values_by_name.values(), strict=True)
    columns = [convert_column(name, values) for name, is_required, values in entries if is_required]
    return ColumnTable(len(next(iter(values_by_name.values()), ())), True, columns)


def _is_column(value: Any) -> bool:
    is_arrow = hasattr(value, "__arrow_c_stream__") or hasattr(value, "__arrow_c_array__")
    return is_arrow or isinstance(value, list | tuple | range) or getattr(value, "ndim", 0) == 1


def _convert_sparse(matrix: Any, absent_value: float) -> CsrTable:
    if matrix.ndim != 2 or matrix.shape[1] >= 2**31 or matrix.dtype.kind == "c":
        raise ValueError("a sparse X must be real, with two dimensions and under 2**31 columns")
    csr_matrix = matrix.tocsr()
    if not csr_matrix.has_canonical_format:
        csr_matrix = csr_matrix.copy()
        csr_matrix.sum_duplicates()
    row_offsets = np.ascontiguousarray(csr_matrix.indptr, np.int64)
    column_indices = np.ascontiguousarray(csr_matrix.indices, np.int32)
    return CsrTable(
        csr_matrix.shape[0],
        csr_matrix.shape[1],
        row_offsets,
        column_indices,
        to_numeric_array(csr_matrix.data),
        absent_value,
    )


def _convert_array(X: Any) -> Array | ColumnTable:
    if is_masked_array(X):
        X = np.where(
            np.ma.getmaskarray(X),
            np.nan,
            X.data if is_exact_in_float64(X.data) else X.data.astype(object),
        )
    array = to_array(X)
    if array.ndim != 2:
        hint = "Reshape your data into one row for each sample"
        if array.ndim == 0:
            hint = "Call collect() first" if hasattr(X, "collect") else "Pass an array or a frame"
        raise InputError(
            mark_argument("X"),
            f" must be a 2D table, not a {type(X).__name__} of shape {array.shape}. {hint}",
        )
    if array.shape[1] == 0:
        raise InputError(
            mark_argument("X"),
            f" has 0 feature(s) (shape={array.shape}) while a minimum of 1 is required.",
        )
    if array.dtype.kind in "biuf":
        return to_numeric_array(array)
    return ColumnTable(
        len(array),
        False,
        [convert_column(str(index), values) for index, values in enumerate(array.T)],
    )
