"""Selects the round count and intercepts of a meta-boosting estimator from out-of-fold scores."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from gbdt import _core
from gbdt._data import Array, TrainingInput

# Labels and weights are clipped so that fewer outlier rows than this cannot determine the result.
_MIN_DECISIVE_ROWS = 10
_MAX_WEIGHT_RATIO = 10


class RoundSelector:
    """Applies early stopping to each raw score separately.

    `oof_input` and every array of raw scores have the concatenated validation rows of all folds.
    """

    def __init__(
        self, oof_input: TrainingInput, parameters: dict[str, Any], initial_scores: Array
    ) -> None:
        self._oof_input = replace(oof_input, weights=_cap_weights(oof_input), offsets=None)
        self._parameters = parameters
        self._best_scores = initial_scores.copy()
        score_count = initial_scores.shape[1]
        objective = _core.Objective(self._oof_input, parameters)
        self._losses: list[Callable[[Array], float]] = [objective.compute_mean_loss]
        if objective.link_name == "identity" and oof_input.labels[0].size == score_count:
            self._losses = [self._make_target_loss(index) for index in range(score_count)]
        self._stopping_rules = [
            _core.EarlyStopping(parameters, metric_name=objective.metric_name, initial_loss=loss)
            for loss in self._compute_losses(initial_scores)
        ]

    @property
    def best_rounds(self) -> Array:
        return np.array([rule.best_round for rule in self._stopping_rules])

    def should_stop(self, round_number: int, raw_scores: Array) -> bool:
        """Record the raw scores after a round, and return whether all have stopped improving."""
        losses = self._compute_losses(raw_scores)
        # A list, because `all` would stop a generator before every rule has recorded its loss.
        has_stopped = [
            rule.should_stop(round_number, loss)
            for rule, loss in zip(self._stopping_rules, losses, strict=True)
        ]
        is_best = self.best_rounds == round_number
        self._best_scores[:, is_best] = raw_scores[:, is_best]
        return all(has_stopped)

    def compute_intercepts(self) -> Array:
        """The constant for each raw score that minimizes the loss when added at its best round."""
        oof_input, raw_scores = self._oof_input, self._best_scores
        if oof_input.labels.ndim == 1 and len(np.unique(oof_input.labels)) < oof_input.class_count:
            return np.zeros(raw_scores.shape[1])  # a class that is never held out has no optimum
        objective = _core.Objective(replace(oof_input, offsets=raw_scores), self._parameters)
        return np.array(objective.compute_base_scores())

    def _compute_losses(self, raw_scores: Array) -> Array:
        """One loss per raw score: the per-target loss in regression, otherwise the joint loss."""
        return np.resize([loss(raw_scores) for loss in self._losses], raw_scores.shape[1])

    def _make_target_loss(self, index: int) -> Callable[[Array], float]:
        """The loss of one regression target, with labels and predictions both winsorized."""
        labels = self._oof_input.labels.reshape(len(self._oof_input.labels), -1)[:, index]
        tail_fraction = min(_MIN_DECISIVE_ROWS / len(labels), 0.05)
        low, high = np.quantile(labels, [tail_fraction, 1 - tail_fraction])
        margin = high - low or np.inf
        bounds = low - margin, high + margin
        oof_input = replace(self._oof_input, labels=np.clip(labels, *bounds))
        objective = _core.Objective(oof_input, self._parameters)
        return lambda raw_scores: objective.compute_mean_loss(
            np.clip(raw_scores[:, [index]], *bounds)
        )


def _cap_weights(training_input: TrainingInput) -> Array:
    """Caps the few largest weights, within each class so that class weights are preserved."""
    assert training_input.weights is not None
    weights = training_input.weights.copy()
    is_single_label = training_input.class_count > 0 and training_input.labels.ndim == 1
    strata = training_input.labels if is_single_label else np.zeros(len(weights))
    for stratum in np.unique(strata):
        stratum_weights = weights[strata == stratum]
        reference_weight = np.sort(stratum_weights)[-_MIN_DECISIVE_ROWS:][0]
        weights[strata == stratum] = np.minimum(
            stratum_weights, _MAX_WEIGHT_RATIO * reference_weight
        )
    return weights
