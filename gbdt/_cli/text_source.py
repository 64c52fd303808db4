"""A delimited text file, read in typed batches."""

from argparse import Namespace
from collections import deque
from collections.abc import Iterator, Sequence
from itertools import chain

import pyarrow as pa

from gbdt._cli.column_types import ColumnKind, ColumnRequest, RequestedColumn
from gbdt._cli.dialect import HeaderError, find_dialect
from gbdt._cli.format_counts import DATE_FORMATS, NUMBER_FORMATS
from gbdt._cli.prefetch import prefetch
from gbdt._cli.source import CACHE_SIZE, TableSource
from gbdt._cli.tokenizer import Tokenizer
from gbdt._cli.type_sniffer import AmbiguousValueError, TypeSniffer
from gbdt._cli.value_formats import NullValues, ParseError, ValueFormat


class TextSource(TableSource):
    def __init__(
        self, path: str, first_lines: list[str], options: Namespace, expected_names: Sequence[str]
    ) -> None:
        try:
            dialect = find_dialect(first_lines, options.separator, options.header, expected_names)
        except HeaderError as error:
            raise ValueError(f"{path} {error}") from None
        self.path, self.header, self.has_header = path, dialect.column_names, dialect.has_header
        # Arrow cannot skip a header that has no line break after it.
        has_rows = len(first_lines) > dialect.skipped_line_count or first_lines[-1][-1] in "\r\n"
        self._tokenizer = Tokenizer(path, options.encoding, dialect, has_rows)
        self._null_values = NullValues(options.missing)
        self._sniffer = TypeSniffer(
            self._null_values, dialect.separator, options.decimal, options.date_order
        )

    def read_batches(self, *requests: ColumnRequest) -> Iterator[list[pa.Table]]:
        columns = [column for request in requests for column in request.values()]
        try:
            for arrays in map(iter, self._read_arrays(columns)):
                yield [
                    pa.Table.from_arrays([next(arrays) for _ in request], list(request))
                    for request in requests
                ]
        except AmbiguousValueError as error:
            raise ValueError(
                f"{self._describe_value(error.column_index, error.value)}, which is ambiguous: "
                f"pass {' or '.join(error.options)}"
            ) from None

    def _read_arrays(self, columns: list[RequestedColumn]) -> Iterator[list[pa.Array]]:
        batches = prefetch(self._tokenizer.read_batches())
        first_batch = next(batches)
        batches = chain([first_batch], batches)
        keys = [(index, kind) for index, kind in columns if isinstance(kind, ColumnKind)]
        if any(key not in self._sniffer.parsers for key in keys):
            self._sniffer.sample(first_batch, keys)
        if self._sniffer.undecided_keys:
            if cached_batches := self._scan_file(batches, columns):
                return cached_batches
            batches = prefetch(self._tokenizer.read_batches())
        return prefetch(self._convert_batches(batches, columns))

    def _scan_file(
        self, batches: Iterator[list[pa.Array]], columns: list[RequestedColumn]
    ) -> Iterator[list[pa.Array]] | None:
        """Decides the remaining formats. Returns the converted batches if they fit in the cache."""
        undecided_keys = set(self._sniffer.undecided_keys)
        undecided_indices = [
            index
            for index, column in enumerate(columns)
            if isinstance(column.column_type, ColumnKind) and column in undecided_keys
        ]
        # Only training, which has columns of unknown type, may cache a file in memory.
        is_training = any(column.column_type is ColumnKind.UNKNOWN for column in columns)
        remaining_size = CACHE_SIZE if is_training else 0
        cache: deque[list[pa.Array]] = deque()
        for arrays in self._convert_batches(batches, columns):
            self._sniffer.scan({columns[i].file_index: arrays[i] for i in undecided_indices})
            remaining_size -= sum(array.get_total_buffer_size() for array in arrays)
            cache.append(arrays)
            if remaining_size < 0:
                cache.clear()
        self._sniffer.finish()

        def drain_cache() -> Iterator[list[pa.Array]]:
            first_row = 0
            while cache:
                arrays = cache.popleft()
                for i in undecided_indices:
                    arrays[i] = self._convert_column(arrays[i], columns[i], first_row)
                first_row += len(arrays[0])
                yield arrays

        return drain_cache() if cache else None

    def _convert_batches(
        self, batches: Iterator[list[pa.Array]], columns: list[RequestedColumn]
    ) -> Iterator[list[pa.Array]]:
        """Leaves undecided columns as they are."""
        parsed_indices = {index for (index, _), parser in self._sniffer.parsers.items() if parser}
        string_indices = [i for i in range(len(self.header)) if i not in parsed_indices]
        first_row = 0
        for strings in batches:
            self._tokenizer.check_quoting(strings[index] for index in string_indices)
            yield [self._convert_column(strings[c.file_index], c, first_row) for c in columns]
            first_row += len(strings[0])

    def _convert_column(
        self, strings: pa.Array, column: RequestedColumn, first_row: int
    ) -> pa.Array:
        index, column_type = column
        if isinstance(column_type, list):
            return self._null_values.clean_strings(strings, column_type)
        if column_type is None or (index, column_type) not in self._sniffer.parsers:
            return strings
        if (parser := self._sniffer.parsers[index, column_type]) is None:
            return self._null_values.clean_strings(strings, [])
        try:
            return parser.parse(strings)
        except ParseError as error:
            raise ValueError(
                f"{self._describe_value(index, error.value)} in row "
                f"{first_row + error.row_index + 1}, "
                f"{_describe_expected_format(parser.value_format, column_type)}"
            ) from None

    def _describe_value(self, column_index: int, value: str) -> str:
        truncated_value = repr(value[:80]) + "..." * (len(value) > 80)
        return f"{self.path}: column {self.header[column_index]!r} has {truncated_value}"


def _describe_expected_format(value_format: ValueFormat, kind: ColumnKind) -> str:
    if value_format in (ValueFormat.INTEGER, *NUMBER_FORMATS):
        expected, options = "a number like the others", ["--decimal"]
    elif value_format is ValueFormat.BOOLEAN:
        expected, options = "true or false", []
    else:
        expected = "a date or a time like the others"
        options = ["--date-order"] if value_format in DATE_FORMATS else []
    options = ["--missing", *options, *(["--categorical"] if kind.allows_strings else [])]
    return f"which is not {expected}: correct it, or see {', '.join(options)}"
