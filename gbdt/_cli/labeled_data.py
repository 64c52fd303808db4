"""The rows of a file with their targets, for training or evaluation."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gbdt._cli.column_types import ColumnKind, ColumnRequest, ColumnType, decode_column
from gbdt._cli.source import CACHE_SIZE, TableSource
from gbdt._data import Array, BatchStream
from gbdt._runtime import InputError

# The columns that are not features, by the name of the estimators' argument for them.
ColumnRoles = Mapping[str, Sequence[str]]

_TYPES_BY_ROLE: dict[str, ColumnType] = {
    "sample_weight": ColumnKind.NUMBER,
    "offset": ColumnKind.NUMBER,
    "groups": [],
    "qid": [],
}
_MAX_TOTAL_COLUMN_COUNT = 32


class LabeledData:
    def __init__(
        self,
        source: TableSource,
        features: ColumnRequest,
        roles: ColumnRoles,
        target_type: ColumnType,
    ) -> None:
        self.source, self.path = source, source.path
        self.roles = {role: columns for role, columns in roles.items() if columns}
        requests = [
            source.make_request(dict.fromkeys(columns, _TYPES_BY_ROLE.get(role, target_type)))
            for role, columns in self.roles.items()
        ]
        self._read_batches = partial(source.read_batches, features, *requests)
        self._cache: list[pa.Table] | None = []
        self._masks: list[Array] = []  # of the rows of each batch that are not empty
        total_detector, role_batches, cached_size = _TotalRowDetector(), [], 0
        for tables in self._read_batches():
            self._masks.append(_find_nonempty_rows(tables))
            X, *role_tables = (_filter_rows(table, self._masks[-1]) for table in tables)
            total_detector.add_batch([role_tables[0], X])
            role_batches.append(role_tables)
            self.schema: pa.Schema = X.schema
            cached_size += X.get_total_buffer_size()
            self._cache = [*(self._cache or []), X] if cached_size <= CACHE_SIZE else None
        self.row_count = sum(len(role_tables[0]) for role_tables in role_batches)
        if self.row_count == 0:
            raise ValueError(f"{self.path} has no rows below its header")
        if total_detector.is_last_row_total():
            raise ValueError(f"{self.path}: the last row is the sum of the others: delete it")
        self.tables = dict(
            zip(self.roles, map(pa.concat_tables, zip(*role_batches, strict=True)), strict=True)
        )
        self.arrays = {
            role: convert_to_array(table, self.path, self._get_row_number)
            for role, table in self.tables.items()
        }

    def read_features(self) -> Iterable[pa.Table]:
        """A file that exceeds the cache is read again at each call."""
        if self._cache is not None:
            return self._cache
        batches = zip(self._read_batches(), self._masks, strict=True)
        return (_filter_rows(tables[0], mask) for tables, mask in batches)

    @property
    def X(self) -> Any:
        if self.source.sparse_features is not None:
            return self.source.sparse_features
        return BatchStream(self.read_features, self.row_count, None)

    def _get_row_number(self, row_index: int) -> int:
        """The row's number in the file, which counts from 1 and includes empty rows."""
        return int(np.flatnonzero(np.concatenate(self._masks))[row_index]) + 1

    @contextmanager
    def translate_errors(self, suffix: str = "") -> Iterator[None]:
        """Rewrites library errors in terms of the file's columns and 1-based row numbers.

        The original messages name arguments, such as y followed by `suffix`, and 0-based row
        indices.
        """
        try:
            yield
        except InputError as error:
            subjects = {
                role + suffix: f"{self.path}: column {columns[0]!r}"
                for role, columns in self.roles.items()
            } | {"X" + suffix: self.path}
            if error.argument not in subjects:
                raise
            error._replace_fields(argument=subjects[error.argument])
            if error.row_index is not None:
                error._replace_fields(row_index=self._get_row_number(error.row_index))
            raise ValueError(str(error)) from None


def convert_to_array(table: pa.Table, path: str, get_row_number: Callable[[int], int]) -> Array:
    """An array of one or two dimensions. A missing value is an error."""
    arrays = []
    for name, column in zip(table.column_names, map(decode_column, table.columns), strict=True):
        if (row_index := pc.index(column.is_null(nan_is_null=True), True).as_py()) >= 0:
            raise ValueError(
                f"{path}: column {name!r} is missing in row {get_row_number(row_index)}: "
                "fill or drop that row"
            )
        is_decimal = pa.types.is_decimal(column.type)
        arrays.append((column.cast(pa.float64()) if is_decimal else column).to_numpy())
    return np.asarray(arrays[0]) if len(arrays) == 1 else np.column_stack(arrays)


def _find_nonempty_rows(tables: Sequence[pa.Table]) -> Array:
    """Returns a mask of the rows that have any value. Spreadsheets export all-empty rows."""
    mask = np.zeros(len(tables[-1]), bool)
    for column in (column for table in reversed(tables) for column in table.itercolumns()):
        mask |= column.is_valid().to_numpy()
        if mask.all():
            break
    return mask


def _filter_rows(table: pa.Table, mask: Array) -> pa.Table:
    return table if mask.all() else table.filter(mask)


class _TotalRowDetector:
    """Detects a last row that is the sum of the others, from the first numeric columns."""

    def __init__(self) -> None:
        self._sums: Any = 0
        self._nonzero_counts: Any = 0
        self._last_row = np.zeros(0)

    def add_batch(self, tables: Sequence[pa.Table]) -> None:
        columns = (column for table in tables for column in table.itercolumns())
        numeric_columns = (c for c in columns if c.type in (pa.int64(), pa.float64()))
        arrays = [c.to_numpy() for c in islice(numeric_columns, _MAX_TOTAL_COLUMN_COUNT)]
        if not arrays or len(arrays[0]) == 0:
            return
        self._last_row = np.array([array[-1] for array in arrays], np.float64)
        with np.errstate(all="ignore"):
            self._sums += np.array([np.nansum(array, dtype=np.float64) for array in arrays])
            self._nonzero_counts += np.array([np.count_nonzero(abs(a) > 0) for a in arrays])

    def is_last_row_total(self) -> bool:
        """At least two columns must be sums of several terms, to rule out a coincidence."""
        is_present = ~np.isnan(self._last_row)
        with np.errstate(all="ignore"):
            is_total = (abs(self._sums / self._last_row - 2) < 1e-6) & (self._nonzero_counts > 5)
        return bool(is_present.sum() > 1 and is_total[is_present].all())
