"""The column types that a command can request from an input file."""

from collections.abc import Mapping
from enum import IntEnum, auto
from typing import NamedTuple

import pyarrow as pa


class ColumnKind(IntEnum):
    UNKNOWN = auto()
    CATEGORY = auto()  # integers, booleans or strings
    NUMBER = auto()  # any type that a numeric feature accepts, including dates
    TIME = auto()
    INTEGER = auto()  # too large for float64

    @property
    def allows_strings(self) -> bool:
        return self in (ColumnKind.UNKNOWN, ColumnKind.CATEGORY)


# A list means strings, and contains any known categories. None means the values as they are stored.
ColumnType = ColumnKind | list[str] | None


class RequestedColumn(NamedTuple):
    file_index: int
    column_type: ColumnType


# The columns of one output table, by their names in that table.
ColumnRequest = Mapping[str, RequestedColumn]


def decode_column(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Replaces a dictionary-encoded column with its values."""
    return column.cast(column.type.value_type) if pa.types.is_dictionary(column.type) else column


def is_string_type(data_type: pa.DataType) -> bool:
    if pa.types.is_dictionary(data_type):
        data_type = data_type.value_type
    return bool(pa.types.is_string(data_type) or pa.types.is_large_string(data_type))
