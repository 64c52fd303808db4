"""Splits a text file into columns of strings, with Arrow's CSV reader."""

import csv
import io
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from gbdt._cli.dialect import CsvDialect

_MIN_BLOCK_SIZE = 1 << 22
_BLOCK_SIZE_PER_COLUMN = 1 << 13
_SAMPLE_LINE_COUNT = 200
_SAMPLE_SIZE = 1 << 19


def open_stream(path: str) -> pa.NativeFile:
    """Decompresses the file if its extension is .gz, .zst, .bz2 or .lz4."""
    return pa.input_stream(os.path.abspath(path))


def read_first_lines(path: str, encoding: str) -> list[str]:
    csv.field_size_limit(2**31 - 1)  # the maximum of a C long on Windows
    with _translate_errors(path, encoding), _open_text(path, encoding) as file:
        lines = list(islice(file, 10))
        lines += file.readlines(_SAMPLE_SIZE)
    return [lines[0].removeprefix("\ufeff"), *lines[1:_SAMPLE_LINE_COUNT]] if lines else []


class Tokenizer:
    def __init__(self, path: str, encoding: str, dialect: CsvDialect, has_rows: bool) -> None:
        self._path, self._encoding, self._dialect = path, encoding, dialect
        self._has_rows = has_rows
        self._column_count = len(dialect.column_names)
        self._is_quoting_valid = dialect.is_aligned
        self._invalid_row_message = ""

    def read_batches(self) -> Iterator[list[pa.Array]]:
        """Yields the columns of each batch, and at least one batch. An empty field is null."""
        row_count = 0
        with _translate_errors(self._path, self._encoding):
            try:
                for batch in self._open_reader() if self._has_rows else []:
                    columns = batch.columns
                    if self._dialect.is_aligned:
                        columns = self._split_at_whitespace(columns[0], row_count)
                    if len(columns[0]):
                        row_count += len(columns[0])
                        yield columns
            except pa.ArrowInvalid:
                if not self._invalid_row_message:
                    raise
                raise pa.ArrowInvalid(self._invalid_row_message) from None
        if row_count == 0:
            yield [pa.array([], pa.string())] * self._column_count

    def check_quoting(self, columns: Iterable[pa.Array]) -> None:
        """Arrow accepts a stray quote, and silently joins the lines that follow it into one value.
        So if any of `columns` contains a line break or a quote, the file is validated strictly."""
        if self._is_quoting_valid:
            return
        contents = (bytes(column.buffers()[2] or b"") for column in columns)
        if not any(b"\n" in data or b"\r" in data or b'"' in data for data in contents):
            return
        self._is_quoting_valid = True
        first_line = self._dialect.skipped_line_count
        with (
            _translate_errors(self._path, self._encoding),
            _open_text(self._path, self._encoding) as file,
        ):
            lines = islice(file, first_line, None)
            reader = csv.reader(lines, delimiter=self._dialect.separator, strict=True)
            valid_line_count = 0
            try:
                for _ in reader:
                    valid_line_count = reader.line_num
            except csv.Error:
                raise pa.ArrowInvalid(
                    f"line {first_line + valid_line_count + 1} has a quoted field that does not "
                    'end at its closing quote: write a quote inside quotes as ""'
                ) from None

    def _open_reader(self) -> Any:
        is_aligned = self._dialect.is_aligned  # then each line is read as one value
        names = list(map(str, range(1 if is_aligned else self._column_count)))
        return arrow_csv.open_csv(
            open_stream(self._path),
            arrow_csv.ReadOptions(
                use_threads=False,  # they do not speed up a stream, and they lose the row numbers
                block_size=max(_MIN_BLOCK_SIZE, min(_BLOCK_SIZE_PER_COLUMN * len(names), 1 << 27)),
                skip_rows=self._dialect.skipped_line_count,
                column_names=names,
                encoding=self._encoding,
            ),
            arrow_csv.ParseOptions(
                delimiter="\x1f" if is_aligned else self._dialect.separator,
                quote_char=False if is_aligned else '"',
                newlines_in_values=True,
                ignore_empty_lines=self._column_count > 1,
                invalid_row_handler=self._handle_invalid_row,
            ),
            arrow_csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()),
                null_values=[""],
                strings_can_be_null=True,
            ),
        )

    def _handle_invalid_row(self, row: Any) -> str:
        if not row.text.strip(" \t\xa0\x1a"):  # \x1a ends some DOS files
            return "skip"
        row_number = row.number - self._dialect.skipped_line_count
        self._invalid_row_message = self._describe_row(row_number, row.actual_columns, row.text)
        return "error"

    def _describe_row(self, row_number: int, field_count: int, text: str) -> str:
        return (
            f"row {row_number} has {'more' if field_count > self._column_count else 'fewer'} "
            f"fields ({field_count}) than the table has columns ({self._column_count}): "
            f"{text[:80]!r}"
        )

    def _split_at_whitespace(self, lines: pa.Array, previous_row_count: int) -> list[pa.Array]:
        lines = pc.ascii_trim_whitespace(lines)
        lines = lines.filter(pc.not_equal(lines, ""))
        rows = pc.ascii_split_whitespace(lines)
        is_invalid = pc.not_equal(pc.list_value_length(rows), self._column_count)
        if (index := pc.index(is_invalid, True).as_py()) >= 0:
            row_number = previous_row_count + index + 1
            message = self._describe_row(row_number, len(rows[index]), lines[index].as_py())
            raise pa.ArrowInvalid(message)
        return [pc.list_element(rows, index) for index in range(self._column_count)]


def _open_text(path: str, encoding: str) -> io.TextIOWrapper:
    return io.TextIOWrapper(open_stream(path), encoding, newline="")


@contextmanager
def _translate_errors(path: str, encoding: str) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowInvalid, OSError, UnicodeError) as error:
        cause = str(error)
        if isinstance(error, UnicodeError) or "invalid UTF8" in cause:
            cause = f"it is not {encoding} text: pass --encoding, or save it as UTF-8"
        elif "straddl" in cause:
            cause = f"it has an unclosed quote, or a row of more than {_MIN_BLOCK_SIZE:,} bytes"
        raise ValueError(f"cannot read {path}: {cause}") from None
