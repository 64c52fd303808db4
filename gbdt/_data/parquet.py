"""The Parquet reader of `Dataset.from_parquet` and the command line."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from gbdt._data.hive_partitioning import parse_partition_columns
from gbdt._runtime import PathLike

_BATCH_VALUE_COUNT = 1 << 22


class _File(NamedTuple):
    path: str
    schema: pa.Schema
    row_count: int


def read_parquet(paths: PathLike | list[PathLike], columns: list[str] | None) -> Iterator[Any]:
    """Batches of `columns`, by default every column except a pandas index."""
    reader = ParquetReader(paths)
    if reader.row_count == 0:
        raise ValueError(f"there is no Parquet file with rows in {paths}")
    if columns is None:
        columns = [name for name in reader.column_names if name not in reader.index_names]
    return reader.read_batches(columns)


class ParquetReader:
    """Reads a file, a directory or a list of files as one table."""

    def __init__(self, paths: PathLike | list[PathLike]) -> None:
        file_paths, root = _list_files(paths)
        files = list(map(_read_footer, file_paths))
        if not files:
            raise ValueError(f"there is no Parquet file with rows in {paths}")
        # Writers give the columns of an empty file arbitrary types.
        self._files = [file for file in files if file.row_count] or files[:1]
        self.row_count = sum(file.row_count for file in files)
        runs = groupby(self._files, lambda file: file.schema.serialize())
        self._schema_examples = [next(run) for _, run in runs]
        schemas = [file.schema for file in self._schema_examples]
        name_sets = [set(schema.names) for schema in schemas]
        self._partition_columns = parse_partition_columns(
            [file.path for file in self._files], root, set.intersection(*name_sets)
        )
        names = [name for schema in schemas for name in schema.names]
        self.column_names = list(dict.fromkeys([*names, *self._partition_columns]))
        pandas_metadata = [schema.pandas_metadata or {} for schema in schemas]
        indexes = (index for entry in pandas_metadata for index in entry.get("index_columns", []))
        self.index_names = {index for index in indexes if isinstance(index, str)}
        self._categorical_names = set.intersection(*map(_get_categorical_names, pandas_metadata))

    def read_batches(self, columns: Sequence[str]) -> Iterator[pa.Table]:
        """Yields at least one batch. Fields keep their metadata, which names extension types."""
        stored_names = [name for name in columns if name not in self._partition_columns]
        stored_schema = pa.schema(map(self._unify_field, stored_names))
        batch_size = max(_BATCH_VALUE_COUNT // max(len(columns), 16), 1024)
        for file_index, file in enumerate(self._files):
            with _open_file(file.path) as parquet_file:
                batches = parquet_file.iter_batches(batch_size, columns=stored_names)
                for batch in batches if file.row_count else [file.schema.empty_table()]:
                    table = pa.table(batch).select(stored_names)
                    if table.schema != stored_schema:
                        table = table.cast(stored_schema)
                    yield self._restore_columns(table, file_index, len(batch)).select(columns)

    def _restore_columns(self, table: pa.Table, file_index: int, row_count: int) -> pa.Table:
        """Restores what Parquet does not store: non-string dictionaries and partition keys."""
        if not (self._categorical_names or self._partition_columns):
            return table
        for name in self._categorical_names.intersection(table.column_names):
            if pa.types.is_primitive(table[name].type) and not _get_extension(table.field(name)):
                index = table.schema.get_field_index(name)
                table = table.set_column(index, name, table[name].dictionary_encode())
        arrays, fields = table.columns, list(table.schema)
        for name, values in self._partition_columns.items():
            arrays.append(values.take(np.full(row_count, file_index)))
            fields.append(pa.field(name, values.type))
        return pa.Table.from_arrays(arrays, schema=pa.schema(fields))

    def _unify_field(self, name: str) -> pa.Field:
        """The field whose type is the narrowest that can represent column `name` of every file."""
        variants: dict[Any, tuple[pa.Field, str]] = {}
        for file in self._schema_examples:
            if (index := file.schema.get_field_index(name)) < 0:
                raise ValueError(f"{file.path} has no column {name!r}, or several of that name")
            field = file.schema.field(index)
            if field.type == pa.string_view():  # which few Arrow kernels accept
                field = field.with_type(pa.large_string())
            if len(self._schema_examples) == 1:
                return field
            variants.setdefault((field.type, _get_extension(field)), (field, file.path))
        fields = [field for field, _ in variants.values()]
        if len(fields) == 1:
            return fields[0]
        if not any(map(_get_extension, fields)) and (data_type := _unify_types(fields)):
            return pa.field(name, data_type)
        descriptions = (
            f"{_get_extension(field) or field.type} in {path}" for field, path in variants.values()
        )
        raise ValueError(
            f"column {name!r} has type {', but '.join(descriptions)}: save it with one type"
        )


def _list_files(paths: PathLike | list[PathLike]) -> tuple[list[str], str]:
    """The files in row order, and the directory below which directory names are partition keys."""
    if isinstance(paths, list):
        file_paths = [os.path.abspath(path) for path in paths]
        return file_paths, os.path.commonpath(file_paths) if file_paths else ""
    root = os.path.abspath(paths)
    if not os.path.isdir(root):
        return [root], root
    if os.path.isdir(os.path.join(root, "_delta_log")):
        raise ValueError(
            f"{paths} is a Delta table, whose directory contains deleted rows too: "
            "list its current files, or use from_batches"
        )
    return list(_walk_directory(root)), root


def _walk_directory(directory: str) -> Iterator[str]:
    """Skips hidden and metadata entries such as _SUCCESS, but not the partition _key=value."""
    for name in sorted(os.listdir(directory), key=_make_natural_sort_key):
        path = os.path.join(directory, name)
        if name.startswith(".") or (name.startswith("_") and "=" not in name):
            continue
        yield from _walk_directory(path) if os.path.isdir(path) else [path]


def _make_natural_sort_key(name: str) -> tuple[list[Any], str]:
    """Orders part.2 before part.10."""
    parts = re.split(r"([0-9]+)", name)
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], name


@contextmanager
def _open_file(path: str) -> Iterator[pq.ParquetFile]:
    """INT96 timestamps are read as microseconds, since nanoseconds overflow after 2262."""
    with pa.OSFile(path) as stream:
        try:
            yield pq.ParquetFile(
                stream,
                coerce_int96_timestamp_unit="us",
                page_checksum_verification=True,
                pre_buffer=False,
            )
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError, OSError) as error:
            raise ValueError(f"cannot read {path}: {error}") from None


def _read_footer(path: str) -> _File:
    with _open_file(path) as parquet_file:
        return _File(path, parquet_file.schema_arrow, parquet_file.metadata.num_rows)


def _get_categorical_names(pandas_metadata: dict[str, Any]) -> set[str]:
    """The unordered categoricals. The numbers of an ordered one already carry an order."""
    return {
        column.get("field_name", column["name"])
        for column in pandas_metadata.get("columns", [])
        if column["pandas_type"] == "categorical" and not (column["metadata"] or {}).get("ordered")
    }


def _get_extension(field: pa.Field) -> str:
    """The name and parameters of an extension type that is not registered with Arrow, or ''."""
    metadata = field.metadata or {}
    values = (metadata.get(b"ARROW:extension:" + key, b"") for key in (b"name", b"metadata"))
    return b"".join(values).decode(errors="replace")


def _unify_types(fields: list[pa.Field]) -> pa.DataType | None:
    data_types = [field.type for field in fields]
    dictionary_types = list(filter(pa.types.is_dictionary, data_types))
    data_types = [
        data_type.value_type if pa.types.is_dictionary(data_type) else data_type
        for data_type in data_types
    ]
    schemas = [
        pa.schema({"": pa.timestamp("ms") if pa.types.is_date(data_type) else data_type})
        for data_type in data_types
    ]
    try:
        value_type = pa.unify_schemas(schemas, promote_options="permissive").field(0).type
    except pa.ArrowException:
        return None
    if len(dictionary_types) < len(fields):
        return value_type
    return pa.dictionary(
        pa.int32(), value_type, all(data_type.ordered for data_type in dictionary_types)
    )
