"""Limits the influence of a few extreme targets or sample weights."""

from dataclasses import replace

import numpy as np

from gbdt._data import Array
from stacking._layer_data import LayerData

_MAX_OUTLIER_COUNT = 10
_MIN_THRESHOLD = 6.0  # in root mean squares of the other rows
# The maximum that one row may add to the other rows' sum of squares, as a fraction of that sum.
_TRAINING_FRACTION = 0.25
_VALIDATION_FRACTION = 0.02


def clip_weights(layer_data: LayerData) -> Array:
    """Return `layer_data.weights` with the outliers within each class clipped."""
    weights = layer_data.weights.copy()
    if np.ptp(weights) == 0:
        return weights
    strata = [np.arange(len(layer_data))]
    if layer_data.class_count:
        strata = np.split(np.argsort(layer_data.y), np.cumsum(np.bincount(layer_data.y))[:-1])
    for rows in strata:
        threshold = _compute_threshold(weights[rows], _TRAINING_FRACTION)
        weights[rows] = np.minimum(weights[rows], threshold)
    return weights


def winsorize_targets(layer_data: LayerData) -> LayerData:
    """A copy with outlying regression targets clipped, and their weighted mean preserved."""
    if layer_data.class_count:
        return layer_data
    median = np.median(layer_data.y)
    threshold = _compute_threshold(layer_data.y - median, _TRAINING_FRACTION)
    y = _clip_preserving_mean(
        layer_data.y, median - threshold, median + threshold, layer_data.weights
    )
    return replace(layer_data, y=y)


def winsorize_residuals(y: Array, weights: Array, predictions: Array) -> Array:
    """`y`, clipped where it is an outlier relative to every base learner, keeping its mean.

    `predictions` has shape (n_learners, n_samples). An extreme target that a base learner predicts
    is not clipped, so that the blend favors that base learner.
    """
    centered = predictions + np.median(y - predictions, axis=1, keepdims=True)
    threshold = _compute_threshold(y - np.median(centered, axis=0), _VALIDATION_FRACTION)
    lows, highs = centered.min(axis=0) - threshold, centered.max(axis=0) + threshold
    return _clip_preserving_mean(y, lows, highs, weights)


def _compute_threshold(values: Array, max_fraction: float) -> float:
    """A magnitude that at most `_MAX_OUTLIER_COUNT` values exceed. Infinite if the rest are 0."""
    inlier_count = len(values) - int(np.clip(len(values) // 20, 1, _MAX_OUTLIER_COUNT))
    if inlier_count < 1:
        return np.inf
    inliers = np.partition(np.abs(values), inlier_count)[:inlier_count]
    multiple = max(_MIN_THRESHOLD, np.sqrt(max_fraction * inlier_count))
    return float(max(multiple * np.sqrt(np.mean(inliers**2)), inliers.max()) or np.inf)


def _clip_preserving_mean(
    y: Array, lows: Array | float, highs: Array | float, weights: Array
) -> Array:
    clipped = np.clip(y, lows, highs)
    return np.asarray(clipped + np.average(y - clipped, weights=weights))
