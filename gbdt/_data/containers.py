"""Converts containers that the core reads, but whose rows cannot be indexed, into frames."""

import importlib
import sys
from collections.abc import Sequence
from importlib.util import find_spec
from typing import Any

from gbdt._data.tables import check_not_exhausted, collect_columns, is_arrow_table, is_records


def is_lazy_table(X: Any) -> bool:
    """Whether `X` is an Arrow stream whose rows are not in memory: a reader, or a query."""
    is_indexable = hasattr(type(X), "take") or hasattr(type(X), "gather_every")
    return is_arrow_table(X) and not is_indexable


def convert_to_frame(X: Any) -> Any:
    """Converts dicts and Arrow streams to a pandas, Polars or Arrow table. Keeps other input."""
    if is_records(X):
        return _build_frame(collect_columns(X))
    pyarrow = sys.modules.get("pyarrow")
    is_in_pyarrow = pyarrow is not None and isinstance(X, pyarrow.Table | pyarrow.RecordBatch)
    if not (is_in_pyarrow or is_lazy_table(X)):
        return X
    pyarrow = importlib.import_module("pyarrow")
    table = X if isinstance(X, pyarrow.Table) else pyarrow.table(X)
    check_not_exhausted(X, len(table))
    for index, field in enumerate(table.schema):
        column = table.column(index)
        if (decoded := _decode_layout(column)) is not column:
            table = table.set_column(index, field.name, decoded)
    return table


def concatenate_arrow_tables(tables: Sequence[Any]) -> Any:
    """Concatenates tables whose columns may differ in dictionary encoding or bit width."""
    import pyarrow as pa

    tables = list(map(convert_to_frame, tables))
    for index, name in enumerate(tables[0].column_names):
        is_encoded = [pa.types.is_dictionary(table.field(index).type) for table in tables]
        for position, table in enumerate(tables):
            if is_encoded[position] and not all(is_encoded):
                decoded = table.column(index).cast(table.field(index).type.value_type)
                tables[position] = table.set_column(index, name, decoded)
    return pa.concat_tables(tables, promote_options="permissive")


def _decode_layout(column: Any) -> Any:
    """PyArrow's `take` supports neither views nor run-end encoding."""
    import pyarrow as pa
    import pyarrow.compute as pc

    if pa.types.is_run_end_encoded(column.type):
        return _decode_layout(pc.run_end_decode(column))
    large_types = {"string_view": pa.large_string(), "binary_view": pa.large_binary()}
    if not pa.types.is_dictionary(column.type):
        large_type = large_types.get(str(column.type))
        return column if large_type is None else column.cast(large_type)
    if (large_type := large_types.get(str(column.type.value_type))) is None:
        return column
    return column.cast(pa.dictionary(column.type.index_type, large_type, column.type.ordered))


def _build_frame(columns: dict[str, Any]) -> Any:
    if find_spec("pandas") is not None:
        import pandas as pd

        return pd.DataFrame({name: _build_series(values) for name, values in columns.items()})
    if find_spec("polars") is not None:
        return importlib.import_module("polars").DataFrame(columns, strict=False)
    if find_spec("pyarrow") is not None:
        return importlib.import_module("pyarrow").table(columns)
    raise ImportError("selecting rows of a dict needs pandas, polars or pyarrow: install one")


def _build_series(values: Any) -> Any:
    import pandas as pd

    if isinstance(values, list | tuple):  # integers mixed with None must not become floats
        return pd.Series(values, dtype=object).infer_objects()
    series = values.to_pandas() if hasattr(values, "to_pandas") else pd.Series(values)
    return series.reset_index(drop=True)
