"""Converts a date_part node to ONNX operators that match the core's results."""

from typing import Any

import numpy as np
import onnx

from gbdt._data import Array
from gbdt._export.onnx.builder import OnnxGraphBuilder
from gbdt._export.onnx.slots import SlotTensors

_MAX_SECONDS = np.array(9e11)  # a timestamp of greater magnitude has missing date parts
_SECONDS_PER_DAY = np.array(86_400.0)
_EPOCH_DAY_OF_WEEK = np.array(3.0)  # 1970-01-01 was a Thursday
# The Gregorian calendar repeats every 400 years. These are the first days of a cycle's years and
# of the next cycle, counted from 1970-01-01.
_YEAR_STARTS = np.arange(401).astype("M8[Y]").astype("M8[D]").astype(np.float64)
_COMMON_AND_LEAP_YEAR = np.arange("1971", "1973", dtype="M8[D]")


def convert_date_part(builder: OnnxGraphBuilder, slots: SlotTensors, node: dict[str, Any]) -> None:
    utc_seconds = slots.gather_slots([node["column"]])
    offset_indices = _search_sorted(builder, node["transitions"], utc_seconds)
    utc_offsets = builder.add_operator(
        "Gather", node["utc_offsets"].astype(np.float64), offset_indices
    )
    seconds = builder.add_operator("Add", utc_seconds, utc_offsets)
    is_valid = builder.add_operator("Less", builder.add_operator("Abs", seconds), _MAX_SECONDS)
    # Invalid rows are replaced by 0, so that they cannot produce an index out of range.
    values = _compute_part(
        builder, node["part"], builder.add_operator("Where", is_valid, seconds, np.array(0.0))
    )
    slots.add_tensor(builder.add_operator("Where", is_valid, values, np.array(np.nan)), 1)


def _compute_part(builder: OnnxGraphBuilder, part: str, seconds: str) -> str:
    days, seconds_of_day = _divide_with_remainder(builder, seconds, _SECONDS_PER_DAY)
    if part == "hour":
        return builder.add_operator("Div", seconds_of_day, np.array(3600.0))
    if part == "day_of_week":
        days_from_monday = builder.add_operator("Add", days, _EPOCH_DAY_OF_WEEK)
        return _divide_with_remainder(builder, days_from_monday, np.array(7.0))[1]

    _, day_of_cycle = _divide_with_remainder(builder, days, np.array(_YEAR_STARTS[-1]))
    year_indices = _search_sorted(builder, _YEAR_STARTS[1:], day_of_cycle)
    # Maps each day to the same date in _COMMON_AND_LEAP_YEAR, where the leap year starts at 365.
    shifts = np.where(np.diff(_YEAR_STARTS) == 366, 365, 0) - _YEAR_STARTS[:-1]
    date_indices = builder.add_operator(
        "Add", day_of_cycle, builder.add_operator("Gather", shifts, year_indices)
    )
    dates = _COMMON_AND_LEAP_YEAR
    months, years = dates.astype("M8[M]"), dates.astype("M8[Y]")
    elapsed = {
        "day_of_month": dates - months,
        "month": months - years,
        "day_of_year": dates - years,
    }
    return builder.add_operator(
        "Gather",
        elapsed[part].astype(np.float64) + 1,
        builder.add_operator("Cast", date_indices, to=onnx.TensorProto.INT64),
    )


def _divide_with_remainder(
    builder: OnnxGraphBuilder, values: str, divisor: Array
) -> tuple[str, str]:
    quotients = builder.add_operator("Floor", builder.add_operator("Div", values, divisor))
    return quotients, builder.add_operator(
        "Sub", values, builder.add_operator("Mul", quotients, divisor)
    )


def _search_sorted(builder: OnnxGraphBuilder, boundaries: Array, values: str) -> str:
    """The number of `boundaries` that are at most each value, by an unrolled binary search."""
    depth = max(len(boundaries).bit_length(), 1)
    padded = np.full(2**depth, np.nan)  # NaN compares false with every value
    padded[: len(boundaries)] = boundaries
    indices: str | Array = np.array(0)
    for iteration in range(depth):
        stride = 2 ** (depth - iteration)
        midpoints = builder.add_operator(
            "Gather", padded[stride // 2 - 1 :: stride].copy(), indices
        )
        is_above = builder.add_operator("GreaterOrEqual", values, midpoints)
        next_bits = builder.add_operator("Cast", is_above, to=onnx.TensorProto.INT64)
        indices = builder.add_operator(
            "Add", builder.add_operator("Mul", indices, np.array(2)), next_bits
        )
    return str(indices)
