"""Serializes tables as CSV or Parquet, and writes a command's output."""

import io
import os
import sys
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from gbdt import _core
from gbdt._cli.messages import UsageError, format_count, print_message

_CODECS = {".gz": "gzip", ".zst": "zstd"}
_UNSUPPORTED_EXTENSIONS = (
    ".xlsx",
    ".xls",
    ".json",
    ".jsonl",
    ".zip",
    ".bz2",
    ".xz",
    ".feather",
    ".arrow",
)


def write_output(path: str, chunks: Iterator[bytes], input_paths: Iterable[str | None]) -> None:
    """Writes atomically, or to standard output if `path` is -."""
    if path == "-":
        sys.stdout.buffer.writelines(chunks)
        sys.stdout.flush()
        return
    for input_path in filter(None, input_paths):
        if os.path.exists(path) and os.path.samefile(path, input_path):
            raise UsageError(f"the output would overwrite {input_path}: choose another name")
        if Path(os.path.realpath(input_path)) in Path(os.path.realpath(path)).parents:
            raise UsageError(f"the output would become a part of the input directory {input_path}")
    _core.write_chunks_atomically(path, chunks)


def serialize_tables(tables: Iterator[pa.Table], path: str, verbatim: bool) -> Iterator[bytes]:
    """Uses the format that the extension of `path` names."""
    name = Path(path.lower())
    codec = _CODECS.get(name.suffix)
    extension = Path(name.stem).suffix if codec else name.suffix
    if extension in _UNSUPPORTED_EXTENSIONS:
        raise UsageError(f"cannot write {extension} files: use .csv, .tsv or .parquet")
    first_table = next(tables)
    tables = chain([first_table], tables)
    if extension in (".parquet", ".pq"):
        yield from _serialize_parquet(tables, first_table.schema, codec or "snappy")
        return
    serializer = _CsvSerializer("\t" if extension == ".tsv" else ",", verbatim)
    header = pa.table({column: [column] for column in first_table.column_names})
    for lines in map(serializer.serialize_table, chain([header], tables)):
        # Both codecs allow concatenated frames.
        yield pa.compress(lines, codec, asbytes=True) if codec else lines.to_pybytes()
    if serializer.escaped_count:
        print_message(
            f"Prefixed ' to {format_count(serializer.escaped_count, 'value')} that a spreadsheet "
            "would execute as a formula. --verbatim disables this."
        )


def _serialize_parquet(
    tables: Iterator[pa.Table], schema: pa.Schema, codec: str
) -> Iterator[bytes]:
    import pyarrow.parquet as pq  # slow to import

    buffer = io.BytesIO()
    with pq.ParquetWriter(buffer, schema, compression=codec) as writer:
        for table in tables:
            writer.write_table(table)
            yield buffer.getvalue()
            buffer.seek(0)  # the writer tracks the file offset itself
            buffer.truncate()
    yield buffer.getvalue()


class _CsvSerializer:
    """Replaces Arrow's CSV writer, which quotes every string and does not escape formulas."""

    def __init__(self, separator: str, verbatim: bool) -> None:
        self._separator, self._verbatim = separator, verbatim
        self.escaped_count = 0

    def serialize_table(self, table: pa.Table) -> pa.Buffer:
        columns = [
            self._format_column(field, table[field.name].combine_chunks()) for field in table.schema
        ]
        rows = pc.binary_join_element_wise(*columns, self._separator, null_handling="replace")
        rows = pc.binary_join_element_wise(rows, "", "\n")
        return pc.binary_join(pa.ListArray.from_arrays([0, len(rows)], rows), "")[0].as_buffer()

    def _format_column(self, field: pa.Field, column: pa.Array) -> pa.Array:
        # The storage of an extension type, such as the ordinal of a period, is not its value.
        extension_name = (field.metadata or {}).get(b"ARROW:extension:name", b"").decode()
        extension_name = getattr(field.type, "extension_name", extension_name)  # if registered
        type_name = extension_name or field.type
        error = ValueError(f"column {field.name!r} has type {type_name}: write it to Parquet")
        if extension_name.startswith("pandas."):
            raise error
        try:
            strings = column.cast(pa.string())
        except (pa.ArrowNotImplementedError, pa.ArrowInvalid):
            raise error from None
        if pa.types.is_primitive(column.type):
            return strings
        if not self._verbatim:
            is_formula = pc.and_not(
                pc.match_substring_regex(strings, r"(?s)^\s*[-+=@]."),
                pc.match_substring_regex(strings, r"^\s*[-+][\d.,]+([eE][-+]?\d+)?\s*$"),
            )
            self.escaped_count += is_formula.true_count
            strings = pc.if_else(is_formula, pc.binary_join_element_wise("'", strings, ""), strings)
        # Any separator is quoted, since a spreadsheet may assume a different one.
        needs_quotes = pc.match_substring_regex(strings, r'[",;\t\r\n]')
        if needs_quotes.true_count == 0:
            return strings
        quoted = pc.binary_join_element_wise('"', pc.replace_substring(strings, '"', '""'), '"', "")
        return pc.if_else(needs_quotes, quoted, strings)
