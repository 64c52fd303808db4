"""Validates per-row arguments and converts them to arrays that the core reads without a copy."""

import sys
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gbdt._data.device_arrays import copy_to_host
from gbdt._runtime import InputError, mark_argument, mark_row

Array = NDArray[Any]
FloatArray = NDArray[np.float64]


def to_numeric_array(array: Array) -> Array:
    """Returns `array` if the core can read its dtype, and otherwise a float64 copy."""
    is_readable = array.dtype.kind in "biuf" and array.dtype.isnative and array.dtype.itemsize <= 8
    return array if is_readable else array.astype(np.float64)


def to_array(values: Any) -> Array:
    """Like `np.asarray`, but never converts the numbers or NaNs in a list to strings."""
    array = np.asarray(copy_to_host(values))
    if array.dtype.kind not in "SU" or isinstance(values, np.ndarray):
        return array
    objects = np.array(values, dtype=object)
    return array if set(map(type, objects.flat)) <= {str, bytes, np.str_} else objects


def is_exact_in_float64(values: Array) -> bool:
    """Whether `values` are numbers that float64 represents exactly."""
    if values.dtype.kind in "iu" and values.dtype.itemsize == 8 and values.size:
        return bool(values.min() >= -(2**53) and values.max() <= 2**53)
    return values.dtype.kind in "biuf"


def squeeze_column(values: Array) -> Array:
    return values[:, 0] if values.shape[1] == 1 else values


def is_masked_array(values: Any) -> bool:
    # NumPy imports numpy.ma on first use, which takes 10 ms. No masked array exists before that.
    return "numpy.ma" in sys.modules and bool(np.ma.isMaskedArray(values))


def check_row_array(
    values: ArrayLike, row_count: int, name: str, *, allow_2d: bool = False
) -> Array:
    """Returns an array of shape (row_count,), or with `allow_2d` also (row_count, n_columns)."""
    if is_masked_array(values) and np.ma.is_masked(values):
        raise InputError(mark_argument(name), " has masked values: fill or drop those rows")
    array = to_array(values)
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.shape[:1] != (row_count,) or array.ndim > 1 + allow_2d:
        raise InputError(
            mark_argument(name),
            f" should be a {'1d or 2d' if allow_2d else '1d'} array with an entry for each "
            f"of the {row_count} rows, but has shape {array.shape}",
        )
    return array


def check_numeric_array(
    values: ArrayLike, row_count: int, name: str, *, allow_2d: bool = False
) -> Array:
    """`check_row_array` for real numbers, converted to a dtype that the core reads."""
    array = check_row_array(values, row_count, name, allow_2d=allow_2d)
    if array.dtype.kind in "cmM":
        raise InputError(mark_argument(name), f" must be real numbers, not {array.dtype}")
    if array.dtype.kind == "O":
        check_no_missing(array, name)
    try:
        return to_numeric_array(array)
    except (TypeError, ValueError) as error:
        raise InputError(mark_argument(name), f" must be numbers: {error}") from error


def check_optional_numeric(
    values: ArrayLike | None, row_count: int, name: str, *, allow_2d: bool = False
) -> Array | None:
    """`check_numeric_array` that also accepts None, and broadcasts a scalar to every row."""
    if values is None:
        return None
    if not hasattr(values, "__len__") and np.asarray(values).ndim == 0:
        values = np.broadcast_to(values, row_count)
    return check_numeric_array(values, row_count, name, allow_2d=allow_2d)


def encode_groups(values: ArrayLike | None, row_count: int, name: str) -> Array | None:
    """Returns a zero-based group index for each row, or None if `values` is None."""
    if values is None:
        return None
    array = check_row_array(values, row_count, name)
    check_no_missing(array, name)
    if array.dtype.kind == "O":
        return factorize(array)[0]
    return np.unique(array, return_inverse=True)[1]


def factorize(objects: Array) -> tuple[Array, list[Any]]:
    """Returns each object's index in the list of distinct objects, and that list."""
    index_by_value = {value: index for index, value in enumerate(dict.fromkeys(objects))}
    indices = np.fromiter(map(index_by_value.__getitem__, objects), np.int32, len(objects))
    return indices, list(index_by_value)


def is_missing(value: object) -> bool:
    equals_itself = value == value  # False for NaN and NaT; pandas.NA for pandas.NA
    return value is None or not isinstance(equals_itself, bool | np.bool_) or not equals_itself


def check_no_missing(array: Array, name: str) -> None:
    if array.dtype.kind in "fmM":
        missing = ~np.isfinite(array)
    elif array.dtype.kind == "O":
        indices, distinct_values = factorize(array.ravel())
        missing = np.array([is_missing(value) for value in distinct_values], dtype=bool)[indices]
    else:
        return
    if missing.any():
        position = np.unravel_index(missing.argmax(), array.shape)
        raise InputError(
            mark_argument(name),
            f" is missing or infinite ({array[position]}) in row ",
            mark_row(position[0]),
            ": fill or drop that row",
        )
