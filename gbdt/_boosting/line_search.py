"""Line search for the step size of a base estimator when no Newton step is available."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from gbdt import _core
from gbdt._data import Array

_MAX_WEIGHT_OVER_MEDIAN = 10


@dataclass
class BoostingSubset:
    """The training rows or the validation rows, with their current raw scores."""

    X: Any
    labels: Array
    weights: Array
    groups: Array | None
    objective: _core.Objective
    raw_scores: Array

    @cached_property
    def step_weights(self) -> Array:
        """The weights, capped for choosing a step size. The direction uses the uncapped ones.

        One step size serves every row, so a few rows of large weight must not decide it: once
        they are fitted, it would be far too large or too small for all the others.
        """
        return np.minimum(self.weights, _MAX_WEIGHT_OVER_MEDIAN * float(np.median(self.weights)))


def estimate_initial_step(
    subset: BoostingSubset, score_index: int, direction: Array, gradient: Array, hessian: Array
) -> float:
    """The initial step for one raw score: a large absolute residual, or a Newton step."""
    if subset.objective.uses_leaf_quantiles:
        residuals = np.abs(subset.labels.reshape(len(subset.raw_scores), -1) - subset.raw_scores)[
            :, score_index
        ]
        return float(np.quantile(residuals[residuals > 0], 0.9)) if residuals.any() else 0
    second_derivative = subset.step_weights @ (hessian * direction**2)
    if not second_derivative:
        return 0
    return max(-float(subset.step_weights @ (gradient * direction) / second_derivative), 0)


def search_step_size(
    subset: BoostingSubset, score_index: int, direction: Array, initial_step: float
) -> float:
    """Bisect for the step that minimizes the loss along `direction`, up to `16 * initial_step`.

    Rows at a non-differentiable point of the loss could make the optimal step 0, so the step has a
    lower bound. That bound moves no row by more than `initial_step / 16`.
    """
    # The bounds are on log2(step / initial_step).
    low, high = -4 - np.log2(max(np.abs(direction).max(), 1)), 4.0
    raw_scores = subset.raw_scores.copy()
    for _ in range(12):
        middle = (low + high) / 2
        raw_scores[:, score_index] = (
            subset.raw_scores[:, score_index] + initial_step * 2**middle * direction
        )
        with np.errstate(all="ignore"):  # an overflow is treated as too large a step
            slope = subset.step_weights @ (
                subset.objective.compute_derivatives(raw_scores).gradients[:, score_index]
                * direction
            )
        if slope < 0:
            low = middle
        else:
            high = middle
    return float(initial_step * 2 ** ((low + high) / 2))
