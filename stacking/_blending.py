"""Weighted combinations of base learners, fitted to their out-of-fold predictions.

Weights are non-negative, so a blend of monotonic base learners is monotonic.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import optimize
from scipy.special import log_softmax, softmax

from gbdt import _core
from gbdt._data import Array
from gbdt._runtime import VersionedState
from stacking._base_learner import BaseLearner
from stacking._graph_builder import GraphBuilder
from stacking._layer_data import LayerData
from stacking._outliers import clip_weights, winsorize_residuals
from stacking._sampling import sample_rows

_GREEDY_STEP_COUNT = 60
_MIN_RELATIVE_GAIN = 3e-4  # the relative loss reduction that justifies another base learner
# A blend is fitted to this many predictions per base learner, within the row count limits.
_MAX_PREDICTION_COUNT = 1 << 19
_MIN_ROW_COUNT, _MAX_ROW_COUNT = 2000, 100_000
_ROWS_TO_DOUBLE_SCORES = 200
_MIN_LOG_PROBABILITY = -12.0  # since a forest can predict a probability of 0


@dataclass(frozen=True)
class Blend(VersionedState):
    """A weighted sum of predictions, of temperature-scaled probabilities, or of their logs."""

    base_learners: list[BaseLearner]
    weights: Array
    biases: Array | float = 0.0
    inverse_temperature: float | None = None
    is_logarithmic: bool = False
    class_biases: Array | float = 0.0  # added to the scaled log probabilities

    def predict(self, learner_outputs: Sequence[Array]) -> Array:
        if self.is_logarithmic:
            learner_outputs = list(map(_compute_clipped_log, learner_outputs))
        total: Any = (
            sum(
                weight * outputs
                for weight, outputs in zip(self.weights, learner_outputs, strict=True)
            )
            + self.biases
        )
        if self.inverse_temperature is not None:
            return np.asarray(
                softmax(self.inverse_temperature * _compute_log(total) + self.class_biases, axis=1)
            )
        return np.asarray(softmax(total, axis=1) if self.is_logarithmic else total)

    def get_oof_predictions(self) -> Array:
        return self.predict([base_learner.oof_predictions for base_learner in self.base_learners])

    def add_to_graph(
        self, graph: GraphBuilder, learner_outputs: Sequence[Array]
    ) -> tuple[Array, str]:
        """Add the blend of the slots in `learner_outputs`; return raw score slots and a link."""
        if self.is_logarithmic:
            logs = [
                graph.add_link(graph.add_weighted_sum([outputs], 1), "log")
                for outputs in learner_outputs
            ]
            return graph.add_weighted_sum(
                logs, self.weights, self.biases, _MIN_LOG_PROBABILITY
            ), "softmax"
        total = graph.add_weighted_sum(learner_outputs, self.weights, self.biases)
        if self.inverse_temperature is None:
            return total, "identity"
        log_slots = graph.add_link(total, "log")
        scores = graph.add_weighted_sum([log_slots], self.inverse_temperature, self.class_biases)
        return scores, "softmax"

    def drop_zero_weights(self) -> Self:
        """Drop the base learners of weight 0, keeping the first if all weights are 0."""
        indices = np.flatnonzero(self.weights) if self.weights.any() else [0]
        return replace(
            self,
            base_learners=[self.base_learners[k] for k in indices],
            weights=self.weights[indices],
        )


def make_identity_blend(layer_data: LayerData, base_learner: BaseLearner) -> Blend:
    """Return a blend that leaves the predictions of a calibrated `base_learner` unchanged."""
    inverse_temperature = 1.0 if layer_data.class_count else None
    return Blend([base_learner], np.ones(1), inverse_temperature=inverse_temperature)


def fit_greedy_blend(
    layer_data: LayerData, base_learners: list[BaseLearner], costs: Array, budget: float
) -> Blend:
    """Greedy ensemble selection with replacement (Caruana et al. 2004).

    The `costs` of the selected base learners sum to at most `budget`.
    """
    y, weights, predictions = _get_blend_inputs(layer_data, base_learners)
    # Additive smoothing by one row: n rows are no evidence of a probability far below 1 / n.
    smoothing = float(weights @ weights) / layer_data.output_count
    terms = (
        predictions[:, np.arange(len(y)), y] + smoothing
        if layer_data.class_count
        else predictions[:, :, 0] - y
    )
    counts, total = np.zeros(len(base_learners)), np.zeros(len(y))
    best_loss, best_weights = np.inf, counts
    for step in range(1, _GREEDY_STEP_COUNT + 1):
        means = (total + terms) / step
        losses = (-_compute_log(means) if layer_data.class_count else means**2) @ weights
        losses[(counts == 0) & (costs > budget - costs @ (counts > 0))] = np.inf
        selected = losses.argmin()
        counts, total = counts + (np.arange(len(counts)) == selected), total + terms[selected]
        is_larger = np.count_nonzero(counts) > np.count_nonzero(best_weights)
        if losses[selected] < best_loss * (1 - _MIN_RELATIVE_GAIN * is_larger) or step == 1:
            best_loss, best_weights = losses[selected], counts / step
    if not layer_data.class_count:
        return Blend(base_learners, best_weights).drop_zero_weights()
    scores = _compute_log(np.tensordot(best_weights, predictions, 1) + smoothing)
    inverse_temperature, class_biases = _calibrate(scores, y, weights, layer_data.is_exchangeable)
    return Blend(
        base_learners, best_weights, smoothing, inverse_temperature, class_biases=class_biases
    ).drop_zero_weights()


def fit_linear_blend(layer_data: LayerData, base_learners: list[BaseLearner]) -> Blend:
    """Fit non-negative least squares, or logistic regression on log probabilities."""
    y, weights, predictions = _get_blend_inputs(layer_data, base_learners)
    if not layer_data.class_count:
        means, row_scales = predictions[:, :, 0] @ weights, np.sqrt(weights) / (y.std() or 1)
        coefficients = optimize.nnls(
            ((predictions[:, :, 0] - means[:, None]) * row_scales).T, (y - y @ weights) * row_scales
        )[0]
        return Blend(
            base_learners, coefficients, y @ weights - coefficients @ means
        ).drop_zero_weights()
    coefficients, biases, _ = _fit_softmax_regression(
        _compute_clipped_log(predictions), y, weights, fit_biases=True
    )
    return Blend(base_learners, coefficients, biases, is_logarithmic=True).drop_zero_weights()


def _calibrate(scores: Array, y: Array, weights: Array, allow_biases: bool) -> tuple[float, Array]:
    """An inverse temperature for log probabilities, and class biases if AIC prefers them."""
    coefficients, biases, loss = _fit_softmax_regression(scores[None], y, weights, fit_biases=False)
    if allow_biases:
        biased_fit = _fit_softmax_regression(scores[None], y, weights, fit_biases=True)
        if biased_fit[2] < loss - len(biases) * (weights @ weights):
            coefficients, biases, _ = biased_fit
    return float(coefficients[0]), biases


def _fit_softmax_regression(
    scores: Array, y: Array, weights: Array, *, fit_biases: bool
) -> tuple[Array, Array, float]:
    """A non-negative coefficient per base learner, a bias per class, and the penalized loss.

    `scores` are log probabilities of shape (n_learners, n_samples, n_classes), and `weights` sum to
    1. The L2 penalty shrinks toward the mean. With `fit_biases`, scores are centered on
    the log prior, so that a coefficient changes the confidence and leaves the base rate.
    """
    learner_count, row_count, class_count = scores.shape
    row_weight = weights @ weights  # the reciprocal of the effective sample size
    log_prior = np.log(np.bincount(y, weights, class_count) + row_weight / class_count)
    centers = log_prior if fit_biases else np.zeros(class_count)
    centered = _transpose_to_class_major(scores - centers)
    initial = np.append(np.full(learner_count, 1 / learner_count), np.zeros(class_count))
    penalties = row_weight * np.repeat([2, class_count], [learner_count, class_count])
    true_class = y, np.arange(row_count)
    # The optimizer's tolerances are absolute, and the loss of a rare class is small.
    scale = 1 / max(-log_prior[y] @ weights, row_weight)

    def compute_loss(parameters: Array) -> tuple[float, Array]:
        coefficients, biases = np.split(parameters, [learner_count])
        raw_scores = np.tensordot(coefficients, centered, 1) + (centers + biases)[:, None]
        log_probabilities = log_softmax(raw_scores, axis=0)
        residuals, change = np.exp(log_probabilities) * weights, parameters - initial
        residuals[true_class] -= weights
        gradient = np.append(np.tensordot(centered, residuals), residuals.sum(axis=1))
        loss = penalties @ change**2 - log_probabilities[true_class] @ weights
        return scale * loss, scale * (gradient + 2 * penalties * change)

    # On few rows, early stopping biases the out-of-fold scores, so sharpening them overfits.
    max_coefficient = 1 + 1 / (_ROWS_TO_DOUBLE_SCORES * row_weight)
    bias_bounds = (None, None) if fit_biases else (0, 0)
    bounds: Any = [(0, max_coefficient)] * learner_count + [bias_bounds] * class_count
    options: Any = {"ftol": 1e-6, "maxfun": 40}
    solution = optimize.minimize(compute_loss, initial, jac=True, bounds=bounds, options=options)
    coefficients, biases = np.split(solution.x, [learner_count])
    return coefficients, biases + (1 - coefficients.sum()) * centers, solution.fun / scale


def _get_blend_inputs(
    layer_data: LayerData, base_learners: list[BaseLearner]
) -> tuple[Array, Array, Array]:
    """Return labels, normalized weights and predictions of rows that all base learners predict."""
    rows = np.flatnonzero(
        ~np.isnan(sum(base_learner.oof_predictions[:, 0] for base_learner in base_learners))
    )
    max_count = int(
        np.clip(_MAX_PREDICTION_COUNT // layer_data.output_count, _MIN_ROW_COUNT, _MAX_ROW_COUNT)
    )
    rng = np.random.default_rng(layer_data.seed)
    indices, weights = sample_rows(
        layer_data.y[rows],
        clip_weights(layer_data)[rows],
        layer_data.class_count > 0,
        max_count,
        rng,
    )
    y = layer_data.y[rows[indices]]
    predictions = np.array([learner.oof_predictions[rows[indices]] for learner in base_learners])
    if not layer_data.class_count:
        y = winsorize_residuals(y, weights, predictions[:, :, 0])
    return y, weights / weights.sum(), predictions


def _transpose_to_class_major(values: Array) -> Array:
    """Move the row axis last, since NumPy is slow to sum along a short last axis."""
    return np.ascontiguousarray(values.swapaxes(-1, -2))


def _compute_log(probabilities: Array) -> Array:
    return np.asarray(np.log(np.maximum(probabilities, _core.MIN_PROBABILITY)))


def _compute_clipped_log(probabilities: Array) -> Array:
    return np.asarray(np.maximum(_compute_log(probabilities), _MIN_LOG_PROBABILITY))
