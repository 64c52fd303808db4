"""Counts how many values of each column are valid in each format."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import combinations

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gbdt._cli.datetimes import find_time_zone, to_mask
from gbdt._cli.value_formats import NullValues, ValueFormat
from gbdt._data import Array

# The choices of --decimal and --date-order. Formats of one option may parse a value differently.
DECIMAL_FORMATS = {"point": ValueFormat.POINT, "comma": ValueFormat.COMMA}
ORDER_FORMATS = {"dmy": ValueFormat.DMY, "mdy": ValueFormat.MDY, "ymd": ValueFormat.YMD}
NUMBER_FORMATS = (ValueFormat.FLOAT, *DECIMAL_FORMATS.values())
DATE_FORMATS = (ValueFormat.DATE, *ORDER_FORMATS.values())

_ZERO_PADDED = r"^0\d+$"
_AMOUNT = (  # a number with a currency symbol or %, or (5) or 5-
    r"^[-+( ]*(\p{Sc}[-+( ]*\d[\d., ]*[)\p{Zs}]*|\d[\d., ]*\p{Zs}*[-%)\p{Sc}][-%)\p{Sc}\p{Zs}]*)$"
)
# The core parses a string column of these amounts, and records in the model that it did.
PARSABLE_AMOUNT = r"^[-+]?(\$[\d.,]+|[\d.,]+%)$"
_IDENTIFIER = r"^\pL.*\d|^\d{3,}(-\d+|[-/]?[A-Z]\w*)$"  # A/5 21171, 85123A or 12345-6789


@dataclass
class FormatCounts:
    """The statistics of one column. Missing values are not counted."""

    formats: Sequence[ValueFormat]  # the candidates, in order of preference
    value_count: int = 0
    valid_counts: dict[ValueFormat, int] = field(default_factory=lambda: defaultdict(int))
    zero_padded_count: int = 0
    amount_count: int = 0  # of amounts that the core cannot parse
    identifier_count: int = 0  # of identifier-like values that no format parses
    time_zone: str | None = None
    # For a pair of formats, a value that both parse with different results.
    conflicts: dict[tuple[ValueFormat, ...], str] = field(default_factory=dict)

    @property
    def valid_formats(self) -> list[ValueFormat]:
        return [f for f in self.formats if self.valid_counts.get(f, 0) == self.value_count]

    def try_count_integers(self, strings: pa.Array) -> bool:
        """Fast path: if all `strings` are unpadded integers, counts them and returns True."""
        strings = pc.ascii_ltrim(strings, "-")
        if pc.ascii_is_decimal(strings).false_count or ValueFormat.COMPACT_DATE in self.formats:
            return False
        lengths = pc.binary_length(strings)
        if (max_length := pc.max(lengths).as_py() or 0) > 18:
            return False
        if (
            max_length > 1
            and pc.and_(pc.starts_with(strings, "0"), pc.greater(lengths, 1)).true_count
        ):
            return False
        value_count = len(strings) - strings.null_count
        self.value_count += value_count
        for value_format in ValueFormat.INTEGER, *NUMBER_FORMATS:
            self.valid_counts[value_format] += value_count
        return True


def count_formats(
    columns: Sequence[pa.Array], counts: Sequence[FormatCounts], null_values: NullValues
) -> None:
    """Adds the distinct values of each of `columns`, which have equal lengths, to its `counts`.

    The columns are concatenated, so the kernel call count is independent of the column count.
    """
    if not columns or len(columns[0]) == 0:
        return
    encoded = pa.concat_arrays(columns).dictionary_encode(null_encoding="encode")
    values = null_values.clean_values(encoded.dictionary)
    indices = np.sort(encoded.indices.to_numpy().reshape(len(columns), -1), axis=1)
    is_distinct = np.diff(indices, axis=1, prepend=-1) != 0

    def count_per_column(flags: pa.Array) -> list[int]:
        if flags.true_count == 0:
            return [0] * len(columns)
        return list((to_mask(flags)[indices] & is_distinct).sum(axis=1).tolist())

    parsed = _parse_in_formats(
        values, {f for formats in {tuple(c.formats) for c in counts} for f in formats}
    )
    unparsed = values
    for value_format, results in parsed.items():
        if results.null_count < len(results):
            unparsed = pc.if_else(results.is_valid(), None, unparsed)
            for column, count in zip(counts, count_per_column(results.is_valid()), strict=True):
                column.valid_counts[value_format] += count
    flag_arrays = (
        values.is_valid(),
        pc.match_substring_regex(values, _ZERO_PADDED),
        pc.and_not(*(pc.match_substring_regex(unparsed, p) for p in (_AMOUNT, PARSABLE_AMOUNT))),
        pc.match_substring_regex(unparsed, _IDENTIFIER),
    )
    for column, *totals in zip(counts, *map(count_per_column, flag_arrays), strict=True):
        column.value_count += totals[0]
        column.zero_padded_count += totals[1]
        column.amount_count += totals[2]
        column.identifier_count += totals[3]
    _record_conflicts(values, parsed, indices, counts)
    for column, column_indices in zip(counts, indices, strict=True):
        if column.time_zone is None and any(map(column.valid_counts.get, DATE_FORMATS)):
            column.time_zone = find_time_zone(values.take(column_indices))


def _parse_in_formats(values: pa.Array, formats: set[ValueFormat]) -> dict[ValueFormat, pa.Array]:
    """Parses `values` in each format. Numbers, the common case, skip the date parsers."""
    parsed = {f: f.parse(values) for f in NUMBER_FORMATS if f in formats}
    non_numbers = values
    for results in parsed.values():
        non_numbers = pc.if_else(results.is_valid(), None, non_numbers)
    for value_format in ValueFormat:
        is_numeric = value_format in (ValueFormat.INTEGER, ValueFormat.COMPACT_DATE)
        candidates = values if is_numeric else non_numbers
        if value_format in formats - parsed.keys() and candidates.null_count < len(candidates):
            parsed[value_format] = value_format.parse(candidates)
    return parsed


def _record_conflicts(
    values: pa.Array,
    parsed: dict[ValueFormat, pa.Array],
    indices: Array,
    counts: Sequence[FormatCounts],
) -> None:
    for option_formats in DECIMAL_FORMATS, ORDER_FORMATS:
        for pair in combinations([f for f in option_formats.values() if f in parsed], 2):
            first, second = parsed[pair[0]], parsed[pair[1]]
            differs = to_mask(pc.or_(pc.less(first, second), pc.greater(first, second)))[indices]
            for column_index in np.flatnonzero(differs.any(axis=1)).tolist():
                value = values[indices[column_index, differs[column_index].argmax()]].as_py()
                counts[column_index].conflicts.setdefault(pair, value)
