"""Chooses the value format of each column of a text file.

The first rows decide most columns. The whole file is scanned only for the remaining ones. A later
value that is invalid in the chosen format is an error when it is parsed.
"""

from collections.abc import Mapping, Sequence
from itertools import combinations

import pyarrow as pa

from gbdt._cli.column_types import ColumnKind
from gbdt._cli.format_counts import (
    DATE_FORMATS,
    DECIMAL_FORMATS,
    NUMBER_FORMATS,
    ORDER_FORMATS,
    FormatCounts,
    count_formats,
)
from gbdt._cli.value_formats import ColumnParser, NullValues, ValueFormat

_MIN_SAMPLE_ROW_COUNT, _MAX_SAMPLE_ROW_COUNT = 30, 1000
_SAMPLE_VALUE_COUNT = 50_000

_NUMERIC_FORMATS = (*NUMBER_FORMATS, ValueFormat.BOOLEAN, *DATE_FORMATS, ValueFormat.DURATION)
_FORMATS_BY_KIND = {
    ColumnKind.UNKNOWN: (ValueFormat.INTEGER, *_NUMERIC_FORMATS),
    ColumnKind.CATEGORY: (ValueFormat.INTEGER, ValueFormat.BOOLEAN),
    ColumnKind.NUMBER: _NUMERIC_FORMATS,
    ColumnKind.TIME: (*DATE_FORMATS, ValueFormat.DURATION, ValueFormat.COMPACT_DATE),
    ColumnKind.INTEGER: (ValueFormat.INTEGER,),
}
_OPTION_NAMES = {
    value_format: f"--{option} {choice}"
    for option, formats in (("decimal", DECIMAL_FORMATS), ("date-order", ORDER_FORMATS))
    for choice, value_format in formats.items()
}

# A column's index in the file, and the kind that it is read as.
ColumnKey = tuple[int, ColumnKind]


class AmbiguousValueError(Exception):
    def __init__(self, column_index: int, value: str, options: Sequence[str]) -> None:
        super().__init__(column_index, value, options)
        self.column_index, self.value, self.options = column_index, value, options


class TypeSniffer:
    """Call `sample`, then `scan` with every batch if `undecided_keys` is not empty, then `finish`.

    `parsers` has an entry for each decided column, which is None for a string column.
    """

    def __init__(
        self, null_values: NullValues, separator: str, decimal: str | None, date_order: str | None
    ) -> None:
        self._null_values = null_values
        # In a file separated by semicolons, 1.234 may be an integer with grouped digits.
        self._default_formats = {ValueFormat.DATE, *([ValueFormat.FLOAT] * (separator != ";"))}
        excluded: set[ValueFormat] = set()
        if decimal:
            excluded |= set(NUMBER_FORMATS) - {DECIMAL_FORMATS[decimal]}
        if date_order:
            excluded |= set(DATE_FORMATS) - {ORDER_FORMATS[date_order]}
        self._formats_by_kind = {
            kind: [f for f in formats if f not in excluded]
            for kind, formats in _FORMATS_BY_KIND.items()
        }
        self._counts: dict[ColumnKey, FormatCounts] = {}
        self.undecided_keys: list[ColumnKey] = []
        self.parsers: dict[ColumnKey, ColumnParser | None] = {}

    def sample(self, batch: Sequence[pa.Array], keys: Sequence[ColumnKey]) -> None:
        row_count = _SAMPLE_VALUE_COUNT // max(len(keys), 1)
        row_count = min(max(row_count, _MIN_SAMPLE_ROW_COUNT), _MAX_SAMPLE_ROW_COUNT)
        self._counts = {key: FormatCounts(self._formats_by_kind[key[1]]) for key in keys}
        columns = [batch[index].slice(0, row_count) for index, _ in self._counts]
        count_formats(columns, list(self._counts.values()), self._null_values)
        confirmed_formats = self._find_confirmed_formats()
        for key, counts in self._counts.items():
            if self._is_decided(counts, key[1], confirmed_formats):
                self.parsers[key] = self._make_parser(key, confirmed_formats)
            else:
                self.undecided_keys.append(key)
                self._counts[key] = FormatCounts(counts.valid_formats or counts.formats)

    def scan(self, batch: Mapping[int, pa.Array]) -> None:
        has_user_nulls = self._null_values.user_values is not None
        keys = [
            key
            for key in self.undecided_keys
            if has_user_nulls or not self._counts[key].try_count_integers(batch[key[0]])
        ]
        columns = [batch[index] for index, _ in keys]
        count_formats(columns, [self._counts[key] for key in keys], self._null_values)

    def finish(self) -> None:
        confirmed_formats = self._find_confirmed_formats()
        self.parsers |= {
            key: self._make_parser(key, confirmed_formats) for key in self.undecided_keys
        }
        self.undecided_keys = []

    def _find_confirmed_formats(self) -> set[ValueFormat]:
        """A file has one decimal mark and one date order, so one column may decide another."""
        candidates = (_OPTION_NAMES.keys() & c.valid_formats for c in self._counts.values())
        return {formats.pop() for formats in candidates if len(formats) == 1}

    def _is_decided(
        self, counts: FormatCounts, kind: ColumnKind, confirmed_formats: set[ValueFormat]
    ) -> bool:
        formats = counts.valid_formats
        if kind.allows_strings and counts.zero_padded_count:
            return True
        if counts.value_count == 0 or (kind.allows_strings and ValueFormat.INTEGER in formats):
            return False  # a fraction, an identifier or a leading zero may follow
        if not formats:  # a single identifier may be a typo, or the first of many
            return not (
                kind is ColumnKind.UNKNOWN and counts.identifier_count == 1 < counts.value_count
            )
        if len(formats) == 1 or len(confirmed_formats.intersection(formats)) == 1:
            return True
        return formats[0] in self._default_formats

    def _make_parser(
        self, key: ColumnKey, confirmed_formats: set[ValueFormat]
    ) -> ColumnParser | None:
        counts, kind = self._counts[key], key[1]
        if kind.allows_strings and counts.zero_padded_count:
            return None
        formats = counts.valid_formats or _find_majority_format(counts, kind)
        if not formats:
            return None
        if len(formats) > 1 and formats[0] not in (ValueFormat.INTEGER, ValueFormat.DATE):
            if counts.value_count and len(matches := confirmed_formats.intersection(formats)) == 1:
                formats = list(matches)
            elif formats[0] not in self._default_formats:
                _check_unambiguous(key[0], counts, formats)
        time_zone = counts.time_zone if formats[0] in DATE_FORMATS else None
        return ColumnParser(formats[0], self._null_values, time_zone)


def _find_majority_format(counts: FormatCounts, kind: ColumnKind) -> list[ValueFormat]:
    """For a column that no format fully parses: the format whose parser will report the invalid
    value, or an empty list if the column contains strings."""
    best_format = max(
        counts.formats, key=lambda f: (counts.valid_counts[f], f is not ValueFormat.INTEGER)
    )
    if not kind.allows_strings:
        return [best_format]
    valid_count = counts.valid_counts[best_format]
    is_majority = 2 * (valid_count + counts.amount_count) > counts.value_count
    is_identifier = counts.identifier_count >= max(2, (counts.value_count - valid_count) / 2)
    return [best_format] if kind is ColumnKind.UNKNOWN and is_majority and not is_identifier else []


def _check_unambiguous(column_index: int, counts: FormatCounts, formats: list[ValueFormat]) -> None:
    for pair in combinations(formats, 2):
        if pair in counts.conflicts:
            options = [_OPTION_NAMES[f] for f in formats if f in _OPTION_NAMES]
            raise AmbiguousValueError(column_index, counts.conflicts[pair], options)
