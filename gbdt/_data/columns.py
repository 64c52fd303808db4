"""Converts single NumPy and pandas columns to the representations that the core reads."""

import datetime
import numbers
import sys
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gbdt import _core
from gbdt._data.arrays import (
    Array,
    factorize,
    is_exact_in_float64,
    is_masked_array,
    is_missing,
    to_numeric_array,
)

Category = int | float | str | bytes | None

_TICKS_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
# Up to this many categories, converting all of them to a list is fast enough.
_MAX_SMALL_CATEGORY_COUNT = 500


class InvalidValueError(TypeError, ValueError):
    """A value of an unsupported type. scikit-learn expects a TypeError for this."""


@dataclass(frozen=True)
class InputColumn:
    """Mirrors InputColumn in csrc/data/input_table.hpp."""

    name: str
    values: Any  # an array of numbers or of strings as objects, or an Arrow chunked array
    missing_mask: Array | None = None
    ticks_per_second: int = 0
    dictionary: list[Category] | None = None
    is_categorical: bool = False
    has_categorical_type: bool = False
    is_ordered: bool = False
    value_type: str = "unspecified"
    time_zone: str = ""
    stored_rows: Array | None = None  # for a sparse column; other rows have `fill_value`
    fill_value: float = 0.0


def convert_array_column(name: str, values: Array) -> InputColumn:
    """Converts a 1D NumPy array. Objects and strings are dictionary-encoded."""
    if values.dtype.kind in "biuf":
        return InputColumn(name, to_numeric_array(values))
    if values.dtype.kind in "mM":
        ticks, ticks_per_second = _convert_to_ticks(values)
        value_type = "timestamp" if values.dtype.kind == "M" else "duration"
        return InputColumn(
            name,
            ticks,
            _make_missing_mask(np.isnat(values)),
            ticks_per_second,
            value_type=value_type,
        )
    if values.dtype.kind == "c":
        raise ValueError(f"Complex data not supported: column {name!r} has dtype {values.dtype}")
    try:
        return _convert_codes(name, *factorize(values.astype(object, copy=False)))
    except TypeError as error:
        raise _make_invalid_value_error(name, error) from error


def convert_series_column(name: str, series: Any) -> InputColumn:
    """Converts a pandas series."""
    dtype, array = series.dtype, series.array
    if isinstance(dtype, np.dtype) and dtype.kind != "O":
        return convert_array_column(name, series.to_numpy())
    if dtype.name == "category":
        return _convert_categorical(name, array.codes, dtype.categories, bool(dtype.ordered))
    if hasattr(dtype, "tz"):
        utc_column = convert_array_column(name, array.tz_convert(None).to_numpy())
        return replace(utc_column, time_zone=_get_time_zone_name(dtype.tz))
    if _is_arrow_backed(dtype):
        return InputColumn(name, array.__arrow_array__())
    if dtype.kind in "biuf" and hasattr(dtype, "numpy_dtype"):
        values = series.to_numpy(dtype.numpy_dtype, na_value=dtype.numpy_dtype.type(0))
        return InputColumn(name, values, _make_missing_mask(series.isna().to_numpy()))
    if hasattr(array, "sp_values"):
        return _convert_sparse_array(name, array)
    if dtype.type in (str, np.object_) and (column := _convert_strings(name, np.asarray(array))):
        return column
    try:
        codes, distinct_values = array.factorize()
        return _convert_codes(name, codes, distinct_values.tolist(), "dictionary" in dtype.name)
    except (TypeError, NotImplementedError) as error:
        raise _make_invalid_value_error(name, error) from error


def convert_column(name: str, values: Any) -> InputColumn:
    """Converts a NumPy array, a pandas or Polars series, an Arrow array or a list."""
    if hasattr(values, "array"):
        return convert_series_column(name, values)
    if hasattr(values, "__arrow_c_stream__"):
        return InputColumn(name, values)
    if hasattr(values, "to_pylist"):
        return InputColumn(name, sys.modules["pyarrow"].chunked_array([values]))
    if hasattr(values, "factorize"):  # a pandas extension array
        return convert_series_column(name, sys.modules["pandas"].Series(values, copy=False))
    if is_masked_array(values):
        values = values.tolist()
    array = values if isinstance(values, np.ndarray) else np.fromiter(values, object, len(values))
    return _convert_strings(name, array) or convert_array_column(name, array)


def _is_arrow_backed(dtype: Any) -> bool:
    """Whether a pandas column is a chunked array that the core can read (PyArrow 16 or later)."""
    return getattr(dtype, "storage", None) == "pyarrow" and hasattr(
        sys.modules["pyarrow"].ChunkedArray, "__arrow_c_stream__"
    )


def _convert_strings(name: str, values: Array) -> InputColumn | None:
    """Returns None unless every value is a string or missing. The core encodes the strings."""
    if values.dtype.kind not in "OUT":
        return None
    objects = values.astype(object, order="C")  # a copy, which keeps the strings alive
    missing_marker = getattr(sys.modules.get("pandas"), "NA", None)
    return (
        InputColumn(name, objects) if _core.contains_only_strings(objects, missing_marker) else None
    )


def _convert_sparse_array(name: str, array: Any) -> InputColumn:
    if not is_exact_in_float64(array.sp_values):
        return convert_column(name, np.asarray(array))
    stored_rows = np.ascontiguousarray(array.sp_index.to_int_index().indices, np.int32)
    fill_value = np.nan if is_missing(array.fill_value) else float(array.fill_value)
    return InputColumn(
        name, to_numeric_array(array.sp_values), stored_rows=stored_rows, fill_value=fill_value
    )


def _convert_categorical(name: str, codes: Array, categories: Any, is_ordered: bool) -> InputColumn:
    # Unused categories need not be read, unless they determine the ranks of an ordered column.
    if not is_ordered and len(categories) > max(2 * len(codes), _MAX_SMALL_CATEGORY_COUNT):
        used_codes, indices = np.unique(codes, return_inverse=True)
        categories = categories[used_codes[used_codes >= 0]]
        codes = indices - (used_codes < 0).sum()
    if len(categories) > _MAX_SMALL_CATEGORY_COUNT and _is_arrow_backed(categories.dtype):
        # Passing an Arrow dictionary is faster than converting the categories to a list.
        pyarrow = sys.modules["pyarrow"]
        encoded = pyarrow.DictionaryArray.from_arrays(
            pyarrow.array(codes, mask=codes < 0),
            categories.array.__arrow_array__().combine_chunks(),
            ordered=is_ordered,
        )
        return InputColumn(name, pyarrow.chunked_array([encoded]))
    column = _convert_codes(name, codes, categories.tolist(), has_categorical_type=True)
    return replace(column, is_ordered=is_ordered)


def _convert_codes(
    name: str, codes: Array, values: list[Any], has_categorical_type: bool = False
) -> InputColumn:
    dictionary, value_type, time_zone = values, "unspecified", ""
    if not (python_types := set(map(type, values))) <= {str, int}:
        dictionary = [
            value if type(value) is str else _convert_to_category(value) for value in values
        ]
        python_types = set(map(type, dictionary)) - {type(None)}
        present_values = [
            value
            for value, category in zip(values, dictionary, strict=True)
            if category is not None
        ]
        value_type = _get_value_type(present_values)
        if value_type == "timestamp":
            zones = {
                id(zone): zone
                for value in present_values
                if (zone := getattr(value, "tzinfo", None))
            }
            time_zone = max(map(_get_time_zone_name, zones.values()), default="")
    is_numeric = python_types in ({int}, {float}, {int, float})
    return InputColumn(
        name,
        codes,
        dictionary=dictionary,
        is_categorical=has_categorical_type or not is_numeric,
        has_categorical_type=has_categorical_type,
        value_type=value_type,
        time_zone=time_zone,
    )


def _get_value_type(values: list[Any]) -> str:
    """Returns the model format's name for the ValueType that all of `values` have."""
    value_types = set()
    for value in dict(zip(map(type, values), values, strict=True)).values():
        if isinstance(value, datetime.time):
            value_types.add("time_of_day")
        elif (time := _convert_to_numpy_time(value)) is not None:
            value_types.add("timestamp" if time.dtype.kind == "M" else "duration")
        else:
            value_types.add("interval" if hasattr(value, "closed_left") else "unspecified")
    return value_types.pop() if len(value_types) == 1 else "unspecified"


def _get_time_zone_name(zone: datetime.tzinfo) -> str:
    """The IANA name of a zoneinfo, pytz or dateutil zone, and otherwise its offset as +HH:MM."""
    _, is_in_database, file_name = getattr(zone, "_filename", "").rpartition("zoneinfo/")
    if name := getattr(zone, "key", None) or getattr(zone, "zone", None):
        return str(name)
    if is_in_database:
        return str(file_name)
    offset = datetime.datetime(2000, 1, 1, tzinfo=zone).strftime("%z")
    return offset and f"{offset[:3]}:{offset[3:5]}"


def _convert_to_category(value: Any) -> Category:
    """Converts `value` to a builtin category. Times become seconds, and missing values None."""
    if isinstance(value, list | tuple | dict | set | np.ndarray | complex):
        raise TypeError(f"it contains a {type(value).__name__}")
    if is_missing(value):
        return None
    if isinstance(value, str | bytes):
        return value
    if (time := _convert_to_numpy_time(value)) is not None:
        ticks, ticks_per_second = _convert_to_ticks(np.array([time]))
        seconds, remainder = divmod(abs(int(ticks[0])), ticks_per_second)
        return (seconds + remainder / ticks_per_second) * (-1 if ticks[0] < 0 else 1)
    if isinstance(value, numbers.Integral | np.bool_):
        return int(value)
    if isinstance(value, numbers.Real) or _is_decimal(value):
        return float(value)
    if str(value) == object.__repr__(value):
        # The default string contains the object's address, so it cannot identify a category.
        raise TypeError(f"it contains a {type(value).__name__}")
    return str(value)


def _is_decimal(value: Any) -> bool:
    """Avoids importing `decimal`, to keep `import gbdt` fast."""
    return "decimal" in sys.modules and isinstance(value, sys.modules["decimal"].Decimal)


def _convert_to_numpy_time(value: Any) -> Any:
    """Converts a date, time or duration to a NumPy scalar. Returns None for any other value."""
    value = getattr(value, "start_time", value)  # pandas.Period
    value = getattr(value, "asm8", value)  # pandas.Timestamp or pandas.Timedelta
    if isinstance(value, datetime.datetime) and value.tzinfo is not None:
        value = value.astimezone(datetime.UTC).replace(tzinfo=None)
    if isinstance(value, datetime.time):
        midnight = datetime.datetime.min
        value = datetime.datetime.combine(midnight, value, tzinfo=None) - midnight
    if isinstance(value, datetime.date | np.datetime64):
        return np.datetime64(value)
    return np.timedelta64(value) if isinstance(value, datetime.timedelta | np.timedelta64) else None


def _convert_to_ticks(times: Array) -> tuple[Array, int]:
    """Returns `times` as int64 ticks, and the number of ticks per second."""
    unit = np.datetime_data(times.dtype)[0]
    if unit not in _TICKS_PER_SECOND:
        unit = "ns" if unit in ("ps", "fs", "as") else "s"
    converted = times.astype(f"{times.dtype.kind}8[{unit}]", copy=False)
    return converted.view(np.int64), _TICKS_PER_SECOND[unit]


def _make_missing_mask(missing: Array) -> Array | None:
    return np.ascontiguousarray(missing).view(np.uint8) if missing.any() else None


def _make_invalid_value_error(name: str, cause: Exception) -> InvalidValueError:
    return InvalidValueError(
        f"column {name!r} cannot be read ({cause}): "
        "each value of the argument must be a string, a number, a date or a time"
    )


def make_column_names(names: list[str] | None, column_count: int) -> list[str]:
    """Returns `names`, or generated names if the table has none."""
    return names or [f"column {index}" for index in range(column_count)]
