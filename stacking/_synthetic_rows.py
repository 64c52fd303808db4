"""Generates the synthetic rows on which a student learns its teacher's predictions.

Every synthetic value is copied from a real row, so the table keeps its container and its dtypes.
"""

from typing import Any

import numpy as np

from bagging import ExtraTreesRegressor
from gbdt import _core
from gbdt._data import (
    Array,
    gather_rows_by_column,
    is_sparse,
    read_encoded_columns,
    splice_rows,
)
from stacking._column_types import get_fields

_NEIGHBOR_COUNT = 12  # the minimum leaf size
_TREE_COUNT = 8
# The probability that a value is the neighbor's, in a column that is not interpolated or that is.
_SWAP_PROBABILITY, _INTERPOLATED_SWAP_PROBABILITY = 0.25, 0.1
# The position on the line from a row (0) to its neighbor (1). Negative positions extrapolate, so
# that the synthetic rows do not contract toward the center of the data.
_MIN_POSITION, _MAX_POSITION = -0.25, 0.5


def synthesize_rows(
    X: Any, schema: _core.Schema, predictions: Array, row_count: int, rng: np.random.Generator
) -> Any:
    """Mix pairs of rows of `X` that have similar `predictions`.

    Numeric columns are interpolated together, which preserves their correlations.
    """
    rows, neighbors = _sample_neighbor_pairs(X, predictions, row_count, rng)
    if is_sparse(X):
        swap_mask = rng.random(1 << 20) < _SWAP_PROBABILITY
        offsets = rng.integers(len(swap_mask), size=row_count)
        return splice_rows(
            X, rows, neighbors, lambda i, j: swap_mask[(offsets[i] + j) % len(swap_mask)]
        )
    fields = get_fields(X, schema)
    # An interpolated timestamp would have an hour and a weekday unrelated to those of both rows.
    numeric_columns = [
        column
        for column, field in enumerate(fields)
        if not (field["text"] or field["categorical"] or field["type"] == "timestamp")
    ]
    numbers = read_encoded_columns(X, numeric_columns, schema)[0]
    column_values = dict(zip(numeric_columns, numbers.T, strict=True))
    positions = rng.uniform(_MIN_POSITION, _MAX_POSITION, row_count)

    def choose_source_rows(column: int) -> Array:
        if fields[column]["text"]:  # a text would otherwise identify the row, and be memorized
            return rng.permutation(rows)
        source_rows, swap_probability = rows, _SWAP_PROBABILITY
        if column in column_values:
            interpolated = _interpolate_column(column_values[column], rows, neighbors, positions)
            if interpolated is not None:
                source_rows, swap_probability = interpolated, _INTERPOLATED_SWAP_PROBABILITY
        return np.where(rng.random(row_count) < swap_probability, neighbors, source_rows)

    return gather_rows_by_column(X, map(choose_source_rows, range(len(fields))))


def _interpolate_column(
    values: Array, rows: Array, neighbors: Array, positions: Array
) -> Array | None:
    """Return the rows whose `values` are nearest to the interpolated ones.

    Returns None if the column has fewer than 3 distinct finite values.
    """
    finite_rows = np.flatnonzero(np.isfinite(values))
    distinct_values, indices = np.unique(values[finite_rows], return_index=True)
    if len(distinct_values) < 3:
        return None
    with np.errstate(invalid="ignore", over="ignore"):
        targets = values[rows] + positions * (values[neighbors] - values[rows])
    midpoints = distinct_values[:-1] / 2 + distinct_values[1:] / 2
    nearest_rows = finite_rows[indices[np.searchsorted(midpoints, targets)]]
    return np.where(np.isfinite(targets), nearest_rows, rows)


def _sample_neighbor_pairs(
    X: Any, predictions: Array, pair_count: int, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Sample pairs of rows that are in the same leaf of a tree fitted to `predictions`."""
    targets = predictions
    if predictions.ndim == 2:  # standardized, so that no target's unit decides the neighbors
        deviations = predictions.std(axis=0)
        standardized = predictions / np.where(deviations > 0, deviations, 1)
        targets = standardized @ rng.normal(size=(predictions.shape[1], 4))
    forest = ExtraTreesRegressor(
        _TREE_COUNT,
        min_samples_leaf=_NEIGHBOR_COUNT,
        max_features="sqrt",
        random_state=int(rng.integers(2**31)),
    )
    leaves = forest.fit(X, targets).apply(X)
    leaf_ids = (leaves.astype(np.int64) * _TREE_COUNT + np.arange(_TREE_COUNT)).ravel()
    order = np.argsort(leaf_ids, kind="stable")
    sampled = rng.integers(len(leaf_ids), size=pair_count)
    start, end = (
        np.searchsorted(leaf_ids[order], leaf_ids[sampled], side) for side in ("left", "right")
    )
    return sampled // _TREE_COUNT, order[rng.integers(start, end)] // _TREE_COUNT
