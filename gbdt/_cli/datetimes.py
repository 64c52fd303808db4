"""Vectorized parsers for dates, times of day and durations. An invalid value becomes null.

Arrow's strptime is not used: it has no fractional seconds, and reads 31 February as 3 March.
"""

import re
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gbdt._data import Array

_TIME = (
    r"(?P<hour>\d+):(?P<minute>\d\d?)(?::(?P<second>\d\d?)(?:[.,](?P<fraction>\d+))?)?"
    r"[ \x{202f}]?(?P<meridiem>[AaPp][Mm])?"
)
_DATETIME = (
    r"^(?P<first>\d{1,4}|[A-Za-z]{3,9})(?P<separator>[-/., ]+)(?P<middle>\d\d?|[A-Za-z]{3,9})"
    rf"[-/., ]+(?P<last>\d{{1,4}})\.?,?(?:[ T]+{_TIME} ?"
    r"(?P<zone>[-+][01]\d(?::?[0-5]\d)?|Z|[A-Z]{3,4}|[A-Z]\w+/[-+\w/]+)?)?$"
)
_DURATION = rf"^(?:(?P<day_count>-?\d{{1,6}}) days?(?:,? \+?|$))?(?:{_TIME})?$"

# Rewrites 1960-01 and 20141013T000000 in the extended ISO 8601 format.
_ISO_REWRITES = {
    r"^((?:1[5-9]|2[0-2])\d\d-\d\d)$": r"\1-01",
    r"^(\d{4})(\d\d)(\d\d)T(\d\d)(\d\d)(\d\d)": r"\1-\2-\3T\4:\5:\6",
}
_MONTHS = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)
_MONTH_NAMES = [*_MONTHS, *(name[:3] for name in _MONTHS), *(name[:4] for name in _MONTHS)]
_MICROSECONDS_PER_DAY = 86_400_000_000

_Groups = dict[str, pa.Array]


def parse_datetimes(strings: pa.Array, order: str | None) -> pa.Array:
    """Timestamps in UTC. A date such as 01/02/03 is parsed only if `order` is dmy, mdy or ymd."""
    is_match, groups = _extract_datetime_groups(strings)
    dates, is_valid_date = _compute_dates(groups, order)
    microseconds, is_valid_time = _compute_microseconds(groups)
    is_valid = is_valid_date & is_valid_time & (microseconds <= _MICROSECONDS_PER_DAY)
    timestamps = dates.astype("M8[us]").astype(np.int64) + microseconds
    for suffix in filter(None, groups["zone"].unique().to_pylist()):
        rows = to_mask(pc.equal(groups["zone"], suffix)) & is_valid
        is_valid[rows] = False
        with suppress(pa.ArrowInvalid):  # an unknown zone leaves its rows invalid
            timestamps[rows] = _convert_to_utc(timestamps[rows], _normalize_time_zone(suffix))
            is_valid[rows] = True
    return _scatter_rows(timestamps, is_valid, is_match).cast(pa.timestamp("us"))


def find_time_zone(strings: pa.Array) -> str | None:
    """Returns the Arrow name of a time zone in `strings`.

    Of several UTC offsets the minimum is chosen, which is standard time under daylight saving.
    """
    suffixes = _extract_datetime_groups(strings)[1]["zone"].unique().to_pylist()
    return min(map(_normalize_time_zone, filter(None, suffixes)), key=_parse_offset, default=None)


def parse_compact_dates(strings: pa.Array) -> pa.Array:
    """Dates such as 20240131."""
    pattern = r"^((?:19|20)\d\d)(\d\d)(\d\d)$"
    matches = pc.if_else(pc.match_substring_regex(strings, pattern), strings, None)
    return parse_datetimes(pc.replace_substring_regex(matches, pattern, r"\1-\2-\3"), None)


def parse_durations(strings: pa.Array) -> pa.Array:
    """Durations such as 2 days 03:00:00, and times of day as the duration since midnight."""
    is_match, groups = _extract_groups(strings, _DURATION)
    microseconds, is_valid = _compute_microseconds(groups)
    microseconds += _to_integers(groups["day_count"]) * _MICROSECONDS_PER_DAY
    return _scatter_rows(microseconds, is_valid, is_match).cast(pa.duration("us"))


def _extract_datetime_groups(strings: pa.Array) -> tuple[Array, _Groups]:
    for pattern, replacement in _ISO_REWRITES.items():
        if pc.match_substring_regex(strings, pattern).true_count:
            strings = pc.replace_substring_regex(strings, pattern, replacement, max_replacements=1)
    return _extract_groups(strings, _DATETIME)


def _extract_groups(strings: pa.Array, pattern: str) -> tuple[Array, _Groups]:
    """A mask of the matching rows, and the groups of those rows. An absent group is ''."""
    is_match = pc.match_substring_regex(strings, pattern)
    groups = pc.extract_regex(strings.filter(is_match), pattern)
    return to_mask(is_match), {field.name: groups.field(field.name) for field in groups.type}


def _compute_dates(groups: _Groups, order: str | None) -> tuple[Array, Array]:
    """The dates as datetime64, and a mask of the valid ones."""
    parts = [groups[name] for name in ("first", "middle", "last")]
    is_name = np.array([to_mask(pc.ascii_is_alpha(part)) for part in parts])
    lengths = np.array([pc.binary_length(part).to_numpy() for part in parts])
    numbers = np.array([_to_date_numbers(part) for part in parts])
    row_orders = np.select(
        [is_name[0], lengths[0] == 4, is_name[1]], ["mdy", "ymd", "dmy"], order or ""
    )
    year_index = np.where(row_orders == "ymd", 0, 2)
    month_index = np.where(row_orders == "mdy", 0, 1)
    day_index = 3 - year_index - month_index
    rows = np.arange(len(row_orders))
    year, month, day = (numbers[index, rows] for index in (year_index, month_index, day_index))
    # Three numbers between spaces or commas are a date only if the year has four digits.
    is_punctuated = to_mask(pc.is_in(groups["separator"], pa.array(["-", "/", "."])))
    is_short_year = (lengths[year_index, rows] == 2) & (is_punctuated | is_name.any(axis=0))
    year = np.where(is_short_year, year + np.where(year < 69, 2000, 1900), year)
    months = ((year - 1970) * 12 + month - 1).astype("M8[M]")
    dates = months.astype("M8[D]") + (day - 1).astype("m8[D]")
    is_valid = (row_orders != "") & ~is_name[day_index, rows] & (month >= 1) & (month <= 12)
    is_valid &= is_short_year | (lengths[year_index, rows] == 4)
    return dates, is_valid & (dates.astype("M8[M]") == months)


def _compute_microseconds(groups: _Groups) -> tuple[Array, Array]:
    """The time since midnight, and a mask of the valid ones."""
    hour = _to_integers(pc.utf8_slice_codeunits(groups["hour"], 0, 9))
    minute, second = _to_integers(groups["minute"]), _to_integers(groups["second"])
    fraction = pc.ascii_rpad(pc.utf8_slice_codeunits(groups["fraction"], 0, 6), 6, "0")
    meridiem = pc.ascii_lower(groups["meridiem"])
    is_24_hour, is_pm = to_mask(pc.equal(meridiem, "")), to_mask(pc.equal(meridiem, "pm"))
    is_valid = (minute < 60) & (second <= 60) & (hour < np.where(is_24_hour, 10**8, 13))
    hour = np.where(is_24_hour, hour, hour % 12 + 12 * is_pm)
    return ((hour * 60 + minute) * 60 + second) * 1_000_000 + _to_integers(fraction), is_valid


def _normalize_time_zone(suffix: str) -> str:
    if offset := re.fullmatch(r"([-+]\d\d):?(\d\d)?", suffix):
        suffix = f"{offset[1]}:{offset[2] or '00'}"
    return "UTC" if suffix in ("Z", "GMT", "+00:00", "-00:00") else suffix


def _parse_offset(time_zone: str) -> int:
    """The offset in minutes, or 0 for a named zone."""
    if time_zone[0] not in "+-":
        return 0
    return int(time_zone[:3]) * 60 + int(time_zone[0] + time_zone[4:])


def _convert_to_utc(local_microseconds: Array, time_zone: str) -> Array:
    # PyArrow would look up UTC in a time zone database, which it may not find on Windows.
    if time_zone == "UTC" or time_zone[0] in "+-":
        return local_microseconds - _parse_offset(time_zone) * 60_000_000
    local_times = pa.array(local_microseconds, pa.timestamp("us"))
    instants = pc.assume_timezone(local_times, time_zone, ambiguous="latest", nonexistent="latest")
    return np.asarray(instants.cast(pa.int64()))


def _to_date_numbers(strings: pa.Array) -> Array:
    """The value of each number or month name, and 0 for any other word."""
    name_indices = pc.index_in(pc.ascii_lower(strings), pa.array(_MONTH_NAMES)).fill_null(-1)
    numbers = _to_integers(pc.if_else(pc.ascii_is_decimal(strings), strings, ""))
    return np.where(name_indices.to_numpy() >= 0, name_indices.to_numpy() % 12 + 1, numbers)


def _to_integers(strings: pa.Array) -> Array:
    """An empty string is 0."""
    return np.asarray(pc.ascii_lpad(strings, 1, "0").cast(pa.int64()))


def to_mask(flags: pa.Array) -> Array:
    """A NumPy mask, in which null is False."""
    return np.asarray(flags.fill_null(False).to_numpy(zero_copy_only=False))


def _scatter_rows(values: Array, is_valid: Array, is_match: Array) -> pa.Array:
    """An array as long as `is_match`, with the valid `values` in the matching rows."""
    scattered, is_null = np.zeros(len(is_match), np.int64), np.ones(len(is_match), bool)
    scattered[is_match], is_null[is_match] = values, ~is_valid
    return pa.array(scattered, mask=is_null)
