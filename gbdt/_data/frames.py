"""Row and column operations that preserve a table's container type and dtypes.

narwhals, SciPy and scikit-learn are slow to import and inference does not need them, so each
function imports them on first use.
"""

import sys
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from gbdt._data.arrays import Array, is_exact_in_float64
from gbdt._data.containers import concatenate_arrow_tables
from gbdt._data.tables import is_sparse


def select_subset(X: Any, rows: Array | None = None, columns: Array | None = None) -> Any:
    """Selects rows and columns by index, and returns a table of the same type."""
    for axis, indices in enumerate((rows, columns)):
        if indices is not None and not np.array_equal(indices, np.arange(X.shape[axis])):
            from sklearn.utils import _safe_indexing

            X = _safe_indexing(X, indices, axis=axis)
    return X


def get_column_names(X: Any) -> list[str]:
    is_arrow = hasattr(type(X), "column_names")  # an Arrow table's `columns` are its arrays
    return list(map(str, X.column_names if is_arrow else getattr(X, "columns", [])))


def append_columns(X: Any, values: Array, names: Sequence[str]) -> Any:
    """Appends the columns of `values` to `X`. A name that is in use gets trailing underscores."""
    if is_sparse(X):
        from scipy import sparse

        return sparse.hstack([X, type(X)(values)], format="csr")
    if isinstance(X, np.ndarray) and X.dtype.kind in "mM":  # astype(object) may give bare integers
        X = np.fromiter(X.flat, object).reshape(X.shape)
    if isinstance(X, np.ndarray):
        return np.hstack([X if is_exact_in_float64(X) else X.astype(object), values])
    import narwhals as nw

    frame = nw.from_native(X, eager_only=True)
    used_names = list(frame.columns)
    for name in names:
        while name in used_names:
            name += "_"
        used_names.append(name)
    if not all(isinstance(name, str) for name in frame.columns):  # scikit-learn rejects mixed types
        frame = frame.rename(dict(zip(frame.columns, map(str, frame.columns), strict=True)))
    new_columns = dict(zip(used_names[X.shape[1] :], np.ascontiguousarray(values.T), strict=True))
    new_frame = nw.maybe_reset_index(nw.from_dict(new_columns, backend=frame.implementation))
    return nw.concat([nw.maybe_reset_index(frame), new_frame], how="horizontal").to_native()


def permute_column(X: Any, column: int, rows: Array) -> Any:
    """Returns a copy of `X` in which row i takes its value in `column` from row `rows[i]`."""
    if is_sparse(X):
        return splice_rows(X, np.arange(len(rows)), rows, lambda _, columns: columns == column)
    if isinstance(X, np.ndarray):
        permuted = np.array(X)
        permuted[:, column] = X[rows, column]
        return permuted
    import narwhals as nw

    frame = nw.from_native(X, eager_only=True)
    return frame.with_columns(frame[:, column][rows]).to_native()


def splice_rows(
    X: Any, rows: Array, source_rows: Array, is_replaced: Callable[[Array, Any], Any]
) -> Any:
    """Builds a table that mixes the values of two lists of rows of `X`.

    Value (i, j) comes from row `source_rows[i]` if `is_replaced(i, j)`, and otherwise from row
    `rows[i]`.
    """
    output_rows = np.arange(len(rows))
    if is_sparse(X):
        original, replacement = X.tocsr()[rows].tocoo(), X.tocsr()[source_rows].tocoo()
        original.data = np.where(is_replaced(original.row, original.col), 0, original.data)
        replacement.data = np.where(
            is_replaced(replacement.row, replacement.col), replacement.data, 0
        )
        return (original + replacement).tocsr()
    rows_by_column = (
        np.where(is_replaced(output_rows, column_index), source_rows, rows)
        for column_index in range(X.shape[1])
    )
    return gather_rows_by_column(X, rows_by_column)


def gather_rows_by_column(X: Any, rows_by_column: Iterable[Array]) -> Any:
    """Builds a table whose column j has the rows `rows_by_column[j]` of the dense table `X`."""
    if isinstance(X, np.ndarray):
        return np.column_stack([X[rows, column] for column, rows in enumerate(rows_by_column)])
    import narwhals as nw

    frame = nw.from_native(X, eager_only=True)
    columns = [
        nw.maybe_reset_index(frame[:, column_index][indices]).to_frame()
        for column_index, indices in enumerate(rows_by_column)
    ]
    return nw.concat(columns, how="horizontal").to_native()


def concatenate_tables(tables: Sequence[Any]) -> Any:
    """Concatenates the rows of tables that have the same columns."""
    if is_sparse(tables[0]):
        from scipy import sparse

        return sparse.vstack(tables, format="csr")
    if isinstance(tables[0], np.ndarray):
        return np.concatenate(tables)
    import narwhals as nw

    frames = [nw.from_native(table, eager_only=True) for table in tables]
    frames = [frame for frame in frames if len(frame)] or frames[:1]
    if all(frame.implementation.is_pandas() for frame in frames):
        return sys.modules["pandas"].concat(map(nw.to_native, frames), ignore_index=True)
    frames = [frame.select(frames[0].columns) for frame in frames]
    if all(frame.implementation.is_polars() for frame in frames):
        return sys.modules["polars"].concat(map(nw.to_native, frames), how="vertical_relaxed")
    return concatenate_arrow_tables([frame.to_arrow() for frame in frames])


def get_column_values(X: Any, column: int) -> Array:
    """Returns a column as a NumPy array. Strings and categories have dtype object."""
    if is_sparse(X):
        return np.asarray(X[:, [column]].toarray().ravel())
    if isinstance(X, np.ndarray):
        return X[:, column]
    import narwhals as nw

    series = nw.from_native(X, eager_only=True)[:, column]
    # Arrow's to_numpy would convert a null to one of the categories.
    if series.dtype == nw.Categorical and series.null_count():
        return np.array(series.to_list(), object)
    return np.asarray(series.to_numpy())
