"""The gradients that are computed in Python."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from gbdt import _core
from gbdt._data import Array, squeeze_column
from gbdt.compat._shared.config import TrainingConfig
from gbdt.compat._shared.data import LabeledData

# Maps the raw scores of the training rows to their weighted gradients and hessians.
UserObjective = Callable[[Array], tuple[Any, Any]]


@dataclass
class IterationLoss:
    """A custom loss for the engine, which returns the same gradients until `start_iteration`."""

    config: TrainingConfig
    data: LabeledData
    user_objective: UserObjective | None
    engine_objective: _core.Objective | None  # a built-in loss, for parallel trees
    _derivatives: tuple[Array, ...] | None = None

    def start_iteration(self) -> None:
        self._derivatives = None

    def __call__(self, _: Array, raw_scores: Array) -> tuple[Array, ...]:
        if self._derivatives is None:
            derivatives = self._compute_derivatives(raw_scores)
            self._derivatives = tuple(_broadcast(part, raw_scores.shape) for part in derivatives)
        return self._derivatives

    def _compute_derivatives(self, raw_scores: Array) -> tuple[Any, Any]:
        if self.user_objective is not None:
            return self.user_objective(squeeze_column(raw_scores))
        if self.engine_objective is not None:
            derivatives = self.engine_objective.compute_derivatives(raw_scores)
            return derivatives.gradients, derivatives.hessians
        compute_gradients = self.config.objective.compute_gradients
        assert compute_gradients is not None
        labels = self.data._get_labels().reshape(raw_scores.shape)
        return compute_gradients(labels, raw_scores, self.config.gradient_parameter)


def _broadcast(values: Any, shape: tuple[int, ...]) -> Array:
    array = np.asarray(values, np.float64)
    if array.ndim == 0:
        return np.broadcast_to(array, shape)
    if array.size != np.prod(shape):
        raise ValueError(
            f"the objective returned an array of shape {array.shape} for scores of shape {shape}"
        )
    return array.reshape(shape)
