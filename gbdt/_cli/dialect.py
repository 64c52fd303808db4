"""Finds the separator and the header of a text file from its first lines."""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from gbdt._cli.column_names import normalize_name
from gbdt._cli.messages import format_list
from gbdt._cli.value_formats import NULL_VALUES

# In order of preference. The later ones also occur inside numbers and text.
_SEPARATORS = "\t;|, "
_MAX_HEADER_INDEX = 50

# Roughly a number, a date, a time or a boolean.
_VALUE_PATTERN = re.compile(
    r"[-+(]?[.,]?\d[-+\d.,:/ TZeE]*[%)]?|true|false|[-+]?inf", re.IGNORECASE
)


@dataclass(frozen=True)
class CsvDialect:
    separator: str
    is_aligned: bool  # whether any run of whitespace is one separator
    skipped_line_count: int  # of the titles and the header
    column_names: list[str]  # 0, 1, 2 and so on if there is no header
    has_header: bool


class _Record(NamedTuple):
    fields: list[str]
    first_line: int
    end_line: int


class HeaderError(Exception):
    """The header cannot be distinguished from the data rows."""


def find_dialect(
    lines: list[str], separator: str | None, has_header: bool | None, expected_names: Sequence[str]
) -> CsvDialect:
    """`separator` and `has_header` are detected if None. Some line must not be blank."""
    text = "".join(lines)
    separators = separator or [
        delimiter for delimiter in _SEPARATORS if delimiter in text or delimiter == ","
    ]
    candidates = [_DialectCandidate(lines, delimiter, expected_names) for delimiter in separators]
    return max(candidates, key=_DialectCandidate.get_score).make_dialect(has_header)


class _DialectCandidate:
    """The first lines, split at one separator."""

    def __init__(self, lines: list[str], separator: str, expected_names: Sequence[str]) -> None:
        self._separator = separator
        self._is_aligned = separator == " " and _is_aligned(lines)
        self._records = _split_lines(lines, separator, self._is_aligned)
        self._expected_names = set(map(normalize_name, expected_names))
        column_counts = Counter(len(record.fields) for record in reversed(self._records))
        [(self._column_count, count)] = column_counts.most_common(1) or [(0, 0)]
        self._is_tabular = self._column_count > 1 and 2 * count >= len(self._records)
        filled_counts = [len(r.fields) - r.fields.count("") for r in self._records]
        min_filled_count = max(*filled_counts, 1, 1) / 2
        self._wide_indices = [i for i, n in enumerate(filled_counts) if n >= min_filled_count]
        self._match_count, self._header_index = 0, 0
        for index in self._wide_indices[:_MAX_HEADER_INDEX]:
            if self._match_count == len(self._expected_names):
                break
            match_count = len(
                self._expected_names & set(map(normalize_name, self._records[index].fields))
            )
            if match_count > self._match_count:
                self._match_count, self._header_index = match_count, index

    def get_score(self) -> tuple[int, bool, bool]:
        has_names = self._match_count > 0 and self._has_expected_names(self._header_index)
        return self._match_count * has_names, self._is_tabular, self._separator != " "

    def make_dialect(self, has_header: bool | None) -> CsvDialect:
        if not self._wide_indices:
            raise HeaderError("is empty")
        index = self._find_first_row()
        if has_header is not False and self._match_count:
            if has_header or self._has_expected_names(self._header_index):
                index = self._header_index
            if has_header is None and index == self._header_index:
                self._check_titles(index)
        if has_header is None:
            has_header = self._is_header(index)
        names, first_line, end_line = self._records[index]
        if not has_header:
            names = list(map(str, range(len(names))))
        elif self._separator == " " and self._has_row_names(index):
            names = ["", *names]
        skipped_line_count = end_line if has_header else first_line
        return CsvDialect(self._separator, self._is_aligned, skipped_line_count, names, has_header)

    def _find_first_row(self) -> int:
        """The index of the first record that is not a title."""
        for index, record in enumerate(self._records):
            is_full = index in self._wide_indices and len(record.fields) == self._column_count
            if is_full or self._has_row_names(index) or any(map(_is_value, record.fields)):
                return index
        return self._wide_indices[0]

    def _get_rows_below(self, index: int) -> list[list[str]]:
        fields = self._records[index].fields
        rows = (record.fields for record in self._records[index + 1 :])
        return [row for row in rows if len(row) == len(fields) and row != fields]

    def _has_expected_names(self, index: int) -> bool:
        """Whether the record has names that are unlikely to be values which match by chance."""
        fields, rows = self._records[index].fields, self._get_rows_below(index)
        names = (
            field
            for column, field in enumerate(fields)
            if normalize_name(field) in self._expected_names
            and all(row[column] != field for row in rows)
        )
        return any(count == 3 or not _is_value(name) for count, name in enumerate(names, 1))

    def _has_row_names(self, index: int) -> bool:
        """R's write.table numbers the rows, and gives that column no field in the header."""
        rows = [record.fields for record in self._records[index + 1 : index + 4]]
        width = len(self._records[index].fields) + 1
        is_numbered = [row[0] for row in rows if len(row) == width] == ["1", "2", "3"]
        return is_numbered and not any(map(_is_value, self._records[index].fields))

    def _is_header(self, index: int) -> bool:
        fields, rows = self._records[index].fields, self._get_rows_below(index)
        if self._has_expected_names(index):
            return True
        columns = [list(filter(_is_present, column)) for column in zip(*rows, strict=True)]
        words = {
            j: field
            for j, field in enumerate(fields)
            if _is_present(field) and not _is_value(field)
        }
        if rows and any(columns[j] and all(map(_is_value, columns[j])) for j in words):
            return True
        values = list(filter(_is_value, fields))
        if not values:
            recurring_count = sum(word in columns[j] for j, word in words.items()) if rows else 0
            return 2 * recurring_count < len(words)
        return self._is_numbered_header(values, rows)

    def _is_numbered_header(self, values: list[str], rows: list[list[str]]) -> bool:
        """Whether `values` are names such as 0, 1, 2 or 2019, 2020."""
        if len(values) < 2 or not _is_consecutive(values):
            return False
        rows_below = [list(filter(_is_value, row)) for row in rows]
        if any(
            len(row) > 2 and _is_consecutive(sorted(row, key=lambda v: v.zfill(20)))
            for row in rows_below
        ):
            return False
        has_fractions = any(not value.lstrip("-").isdigit() for row in rows_below for value in row)
        if has_fractions or len(values) > 4 or 1800 < int(values[0]) < 2100:
            return True
        raise HeaderError(
            f"starts with {format_list(values)}, which may be a header or a row of data: "
            "pass --header or --no-header"
        )

    def _check_titles(self, header_index: int) -> None:
        """Rejects a skipped record that has its numbers in the same columns as a row of data."""
        if header_index == 0:
            return
        patterns = {tuple(map(_is_value, row)) for row in self._get_rows_below(header_index)}
        for index in self._wide_indices[: self._wide_indices.index(header_index)]:
            record = self._records[index]
            pattern = tuple(map(_is_value, record.fields))
            if any(pattern) and pattern in patterns:
                raise HeaderError(
                    f"has a row of data in line {record.first_line + 1}, above its header: "
                    "move the header to the top, or pass --header to skip the lines above it"
                )


def _split_lines(lines: list[str], separator: str, is_aligned: bool) -> list[_Record]:
    """The records that are not blank lines."""
    if is_aligned:
        records = [_Record(line.split(), index, index + 1) for index, line in enumerate(lines)]
    else:
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=separator != " ")
        records = []
        for fields in reader:
            first_line = records[-1].end_line if records else 0
            records.append(_Record(list(map(str.strip, fields)), first_line, reader.line_num))
    if separator == " " and records[0].fields[:1] == ["#"]:  # numpy.savetxt comments out its header
        del records[0].fields[0]
    return [record for record in records if record.fields not in ([], [""])]


def _is_aligned(lines: list[str]) -> bool:
    """Whether repeated spaces are padding, as opposed to empty fields."""
    rows = [line.rstrip("\r\n") for line in lines if line.strip()]
    rows = rows[len(rows) // 2 :]  # below any titles
    if any('"' in row for row in rows) or len({len(row.split()) for row in rows}) > 1:
        return False
    return any(row != " ".join(row.split()) for row in rows)


def _is_value(field: str) -> bool:
    return _VALUE_PATTERN.fullmatch(field) is not None


def _is_present(field: str) -> bool:
    return field.lower() not in NULL_VALUES


def _is_consecutive(values: Sequence[str]) -> bool:
    return all(a.isdecimal() and b == str(int(a) + 1) for a, b in pairwise(values))
