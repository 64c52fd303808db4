"""The formats of values in delimited text, and their conversion from Arrow strings."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from enum import IntEnum, auto
from functools import partial
from unicodedata import normalize

import pyarrow as pa
import pyarrow.compute as pc

from gbdt._cli import datetimes

# Matched exactly in string columns, where 'Na', 'None' and '-' may be categories.
_NULL_STRINGS = ["NA", "N/A", "n/a", "#N/A", "<NA>", "NULL", "null", "NaN", "nan", r"\N"]
# Matched in any letter case in other columns.
NULL_VALUES = {*map(str.lower, _NULL_STRINGS), "", "n.a.", "none", "nat", *"-?.\u2013\u2014"}

_EXPONENT = r"([eE][-+]?\d+)?"
_NON_FINITE = r"(?i:inf|infinity|nan)"


class ValueFormat(IntEnum):  # IntEnum hashes much faster than Enum, which matters for wide tables
    INTEGER = auto()
    FLOAT = auto()  # a decimal point and no digit grouping
    POINT = auto()  # 1,234.5
    COMMA = auto()  # 1.234,5
    BOOLEAN = auto()
    DATE = auto()  # ISO 8601, or with the name of the month
    DMY = auto()
    MDY = auto()
    YMD = auto()
    COMPACT_DATE = auto()  # 20240131
    DURATION = auto()

    def parse(self, strings: pa.Array) -> pa.Array:
        """Converts trimmed `strings`. A value in any other format becomes null."""
        return _PARSERS[self](strings)


@dataclass(frozen=True)
class NullValues:
    """The strings that denote a missing value: `user_values`, or by default the common ones."""

    user_values: Sequence[str] | None

    def clean_values(self, strings: pa.Array) -> pa.Array:
        """Trims a column that is to be parsed, and replaces its missing values with null."""
        trimmed = _trim_strings(strings)
        if self.user_values is None:
            is_null = pc.is_in(pc.ascii_lower(trimmed), pa.array(NULL_VALUES))
        else:
            is_null = pc.is_in(trimmed, pa.array(["", *self.user_values]))
        return pc.if_else(is_null, None, trimmed)

    def clean_strings(self, strings: pa.Array, categories: Sequence[str]) -> pa.Array:
        """Trims a string column and converts it to NFC. `categories` are left unchanged."""
        null_values = _NULL_STRINGS if self.user_values is None else self.user_values
        trimmed = _trim_strings(strings)
        is_null = pc.is_in(
            trimmed, pa.array(["", *(v for v in null_values if v not in categories)])
        )
        cleaned = pc.if_else(is_null, None, trimmed)
        if pc.string_is_ascii(cleaned).false_count:
            encoded = cleaned.dictionary_encode()
            composed = [normalize("NFC", value) for value in encoded.dictionary.to_pylist()]
            cleaned = pa.array(composed, pa.string()).take(encoded.indices)
        if not categories or cleaned.equals(strings):
            return cleaned
        return pc.if_else(pc.is_in(strings, pa.array(categories)), strings, cleaned)


class ParseError(Exception):
    def __init__(self, row_index: int, value: str) -> None:
        super().__init__(row_index, value)
        self.row_index, self.value = row_index, value


class ColumnParser:
    """Converts the batches of a column whose format is known."""

    def __init__(
        self, value_format: ValueFormat, null_values: NullValues, time_zone: str | None = None
    ) -> None:
        self.value_format, self._null_values, self._time_zone = value_format, null_values, time_zone
        self._cast_options = _CAST_OPTIONS.get(value_format)
        if value_format is ValueFormat.DATE:
            self._cast_options = pc.CastOptions(pa.timestamp("us", time_zone))

    def parse(self, strings: pa.Array) -> pa.Array:
        """Raises ParseError for the first value that is neither missing nor in the format."""
        # A user's null value, such as -999, may be a valid number.
        if self._null_values.user_values is None and (parsed := self._cast(strings)) is not None:
            return parsed
        values = self._null_values.clean_values(strings)
        if (parsed := self._cast(values)) is not None:
            return parsed
        encoded = values.dictionary_encode()
        parsed = self.value_format.parse(encoded.dictionary).take(encoded.indices)
        if parsed.null_count > values.null_count:
            row_index = pc.index(pc.and_(parsed.is_null(), values.is_valid()), True).as_py()
            raise ParseError(row_index, strings[row_index].as_py())
        return parsed.cast(pa.timestamp("us", self._time_zone)) if self._time_zone else parsed

    def _cast(self, strings: pa.Array) -> pa.Array | None:
        """The fast path, for values that Arrow parses itself."""
        if self._cast_options is None:
            return None
        if self.value_format is ValueFormat.COMMA:
            if pc.match_substring(strings, ".").true_count:
                return None
            strings = pc.replace_substring(strings, ",", ".")
        with suppress(pa.ArrowInvalid):
            if len(strings) > 1024:  # a cast that fails for every value is very slow
                pc.call_function("cast", [strings.slice(0, 32)], self._cast_options)
            return pc.call_function("cast", [strings], self._cast_options)
        return None


def _trim_strings(strings: pa.Array) -> pa.Array:
    """Also removes the quotes that the tokenizer leaves on a value if a space precedes them."""
    trimmed = pc.utf8_trim_whitespace(strings)
    if pc.starts_with(trimmed, '"').true_count == 0:
        return trimmed
    is_quoted = pc.match_substring_regex(strings, r'^\s+"([^"]|"")*"\s*$')
    unquoted = pc.replace_substring(pc.utf8_slice_codeunits(trimmed, 1, -1), '""', '"')
    return pc.if_else(is_quoted, pc.utf8_trim_whitespace(unquoted), trimmed)


def _keep_matches(strings: pa.Array, pattern: str) -> pa.Array:
    return pc.if_else(pc.match_substring_regex(strings, f"^(?:{pattern})$"), strings, None)


def _parse_integers(strings: pa.Array) -> pa.Array:
    """pandas writes integers as 1.0 in a column that has missing values."""
    decimals = _keep_matches(strings, r"[-+]?\d{1,19}(\.0)?").cast(pa.decimal128(20, 0))
    is_in_range = pc.less(pc.abs(decimals), pa.scalar(2**63, decimals.type))
    return pc.if_else(is_in_range, decimals, None).cast(pa.int64())


def _parse_floats(strings: pa.Array) -> pa.Array:
    pattern = rf"[-+]?((\d+\.?\d*|\.\d+){_EXPONENT}|{_NON_FINITE})"
    return _keep_matches(strings, pattern).cast(pa.float64())


def _parse_grouped_numbers(strings: pa.Array, decimal_mark: str, group_mark: str) -> pa.Array:
    """Digits may be grouped in threes, or in the Indian system."""
    separator = f"[{group_mark} '\u2019\xa0\u202f]"
    groups_of_three = rf"[1-9]\d{{0,2}}({separator}\d{{3}})+"
    indian_groups = rf"[1-9]\d?({separator}\d\d)+{separator}\d{{3}}"
    integer = rf"(\d+|{groups_of_three}|{indian_groups})"
    mantissa = rf"({integer}([{decimal_mark}]\d*)?|[{decimal_mark}]\d+)"
    matches = _keep_matches(strings, f"[-+\u2212]?({mantissa}{_EXPONENT}|{_NON_FINITE})")
    if pc.match_substring_regex(matches, separator).true_count:
        matches = pc.replace_substring_regex(matches, separator, "")
    matches = pc.replace_substring(pc.replace_substring(matches, decimal_mark, "."), "\u2212", "-")
    return matches.cast(pa.float64())


def _parse_booleans(strings: pa.Array) -> pa.Array:
    return pc.index_in(pc.ascii_lower(strings), pa.array(["false", "true"])).cast(pa.bool_())


_PARSERS: dict[ValueFormat, Callable[[pa.Array], pa.Array]] = {
    ValueFormat.INTEGER: _parse_integers,
    ValueFormat.FLOAT: _parse_floats,
    ValueFormat.POINT: partial(_parse_grouped_numbers, decimal_mark=".", group_mark=","),
    ValueFormat.COMMA: partial(_parse_grouped_numbers, decimal_mark=",", group_mark="."),
    ValueFormat.BOOLEAN: _parse_booleans,
    ValueFormat.DATE: partial(datetimes.parse_datetimes, order=None),
    ValueFormat.DMY: partial(datetimes.parse_datetimes, order="dmy"),
    ValueFormat.MDY: partial(datetimes.parse_datetimes, order="mdy"),
    ValueFormat.YMD: partial(datetimes.parse_datetimes, order="ymd"),
    ValueFormat.COMPACT_DATE: datetimes.parse_compact_dates,
    ValueFormat.DURATION: datetimes.parse_durations,
}

_CAST_OPTIONS = {
    ValueFormat.INTEGER: pc.CastOptions(pa.int64()),
    ValueFormat.FLOAT: pc.CastOptions(pa.float64()),
    ValueFormat.POINT: pc.CastOptions(pa.float64()),
    ValueFormat.COMMA: pc.CastOptions(pa.float64()),
}
