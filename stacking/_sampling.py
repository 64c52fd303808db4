"""Importance sampling of rows, for steps whose cost must not grow with the table."""

import numpy as np

from gbdt._data import Array

_RESCALING_STEPS = 8


def sample_rows(
    y: Array, weights: Array, is_classification: bool, max_count: int, rng: np.random.Generator
) -> tuple[Array, Array]:
    """The ascending indices of about `max_count` rows, and weights of mean 1 that unbias them.

    Rows of rare classes, rows with extreme targets and rows with large weights are preferred.
    """
    if len(y) <= max_count:
        return np.arange(len(y)), weights / weights.mean()
    if is_classification:
        probabilities = weights / np.bincount(y, weights)[y]
    else:
        deviations = np.abs(y - np.median(y))
        probabilities = weights * (1 + deviations / (deviations.mean() or 1))
    for _ in range(_RESCALING_STEPS):  # redistributes the excess of probabilities clipped at 1
        probabilities = np.minimum(probabilities * (max_count / probabilities.sum()), 1)
    indices = np.flatnonzero(rng.random(len(y)) < probabilities)
    sampled_weights = weights[indices] / probabilities[indices]
    return indices, sampled_weights / sampled_weights.mean()
