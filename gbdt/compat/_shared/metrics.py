"""Evaluation metrics, as functions of a data set and its predictions."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from gbdt import _core
from gbdt._data import Array, TrainingInput
from gbdt.compat._shared.data import LabeledData
from gbdt.compat._shared.objectives import get_interval_labels, make_class_input

# The predictions are one-dimensional if the model has one output.
MetricFunction = Callable[[LabeledData, Array], float]
_MIN_PROBABILITY = 1e-15


@dataclass(frozen=True)
class Metric:
    compute: MetricFunction
    maximize: bool = False
    # The name of the engine's equivalent, which is faster, by the engine loss that supports it.
    engine_names: tuple[tuple[str, str], ...] = ()


def make_mean_metric(
    compute_losses: Callable[[Array, Array], Any], *engine_names: tuple[str, str]
) -> Metric:
    """Returns the weighted mean of `compute_losses(labels, predictions)`."""

    def compute(data: LabeledData, predictions: Array) -> float:
        losses = compute_losses(data._get_labels(), predictions)
        row_losses = losses.mean(axis=1) if losses.ndim == 2 else losses
        return float(np.average(row_losses, weights=data._get_row_weights()))

    return Metric(compute, engine_names=engine_names)


def make_root_metric(metric: Metric, *engine_names: tuple[str, str]) -> Metric:
    return Metric(
        lambda data, predictions: metric.compute(data, predictions) ** 0.5, False, engine_names
    )


def make_error_metric(threshold: float) -> Metric:
    return make_mean_metric(lambda y, p: np.abs(y - (p > threshold)))


def make_top_k_error_metric(k: int) -> Metric:
    """A row is an error if more than `k` classes score at least as high as its label."""
    return make_mean_metric(lambda y, p: (p >= _select_label_column(y, p)[:, None]).sum(axis=1) > k)


def make_pinball_metric(quantiles: Any) -> Metric:
    def compute_losses(y: Array, predictions: Array) -> Any:
        errors = y[:, None] - predictions.reshape(len(y), -1)
        return errors * (np.asarray(quantiles) - (errors < 0))

    return make_mean_metric(compute_losses)


def make_tweedie_metric(power: float) -> Metric:
    return make_mean_metric(
        lambda y, p: p ** (2 - power) / (2 - power) - y * p ** (1 - power) / (1 - power)
    )


def make_ranking_metric(name: str, label_gain: str | list[float] | None) -> Metric:
    """`name` is the engine's 'ndcg' or 'map', with an optional '@k'."""

    def compute(data: LabeledData, predictions: Array) -> float:
        labels, query_ids = data._get_labels(), data._get_query_ids()
        if name.startswith("ndcg") and label_gain is not None:  # the default gain is 2^label - 1
            is_linear = label_gain == "linear"
            labels = np.log2(1 + (labels if is_linear else np.take(label_gain, labels.astype(int))))
        if query_ids is None:
            query_ids = np.zeros(len(labels), np.uint32)
        labeled_input = TrainingInput(None, _core.Task.ranking, labels, query_ids=query_ids)
        return _compute_engine_metric(name, "lambdarank", labeled_input, data, predictions)

    return Metric(compute, True, tuple((loss, name) for loss in ("lambdarank", "pairwise", "map")))


def make_interval_metric(name: str, parameters: dict[str, Any], maximize: bool) -> Metric:
    def compute(data: LabeledData, predictions: Array) -> float:
        labeled_input = TrainingInput(None, _core.Task.regression, get_interval_labels(data))
        if name != "aft_nll":
            return _compute_engine_metric(name, "aft", labeled_input, data, predictions)
        labeled_input.weights = data._get_row_weights()
        objective = _core.Objective(labeled_input, parameters | {"loss": "aft"})
        return objective.compute_mean_loss(np.log(predictions))

    return Metric(compute, maximize, (("aft", name),))


def _compute_engine_metric(
    name: str, loss: str, labeled_input: TrainingInput, data: LabeledData, predictions: Array
) -> float:
    labeled_input.weights = data._get_row_weights()
    return _core.compute_metric(labeled_input, predictions, metric=name, loss=loss)


def _make_threshold_metric(name: str) -> Metric:
    """For several classes, the one-versus-rest values are weighted by class frequency."""

    def compute_binary(data: LabeledData, is_positive: Array, scores: Array) -> float:
        labeled_input = make_class_input(is_positive.astype(np.float64), 2)
        return _compute_engine_metric(name, "log_loss", labeled_input, data, np.c_[-scores, scores])

    def compute(data: LabeledData, predictions: Array) -> float:
        labels = data._get_labels()
        if predictions.ndim == 1:
            return compute_binary(data, labels > 0, predictions)
        outputs = range(predictions.shape[1])
        is_positive = labels > 0 if labels.ndim == 2 else labels[:, None] == np.array(outputs)
        values = [compute_binary(data, is_positive[:, k], predictions[:, k]) for k in outputs]
        frequencies = np.average(is_positive, axis=0, weights=data._get_row_weights())
        return float(np.average(values, weights=None if labels.ndim == 2 else frequencies))

    return Metric(compute, True, (("binary_log_loss", name),))


def _compute_interpolated_pr_auc(data: LabeledData, predictions: Array) -> float:
    """The area under the precision-recall curve, interpolated as by Davis and Goadrich (2006)."""
    if predictions.ndim != 1:
        raise ValueError("the metric 'aucpr' requires a model with a single output")
    order = np.argsort(-predictions)
    weights = data._get_row_weights()
    weights = np.ones(len(order)) if weights is None else weights[order]
    ends = np.flatnonzero(np.r_[np.diff(predictions[order]) != 0, True])
    positives = np.r_[0, np.cumsum(weights * data._get_labels()[order])[ends]]
    totals = np.r_[0, np.cumsum(weights)[ends]]
    has_area = np.diff(positives) > 0
    positive_steps, total_steps = np.diff(positives)[has_area], np.diff(totals)[has_area]
    positive_starts, total_starts = positives[:-1][has_area], totals[:-1][has_area]
    # Between two thresholds, the true positives are linear in the predicted positives.
    slopes = positive_steps / total_steps
    log_ratios = np.log1p(total_steps / np.where(total_starts > 0, total_starts, np.inf))
    areas = slopes * (positive_steps + (positive_starts - slopes * total_starts) * log_ratios)
    return float(areas.sum() / positives[-1])


def _compute_cox_loss(data: LabeledData, hazards: Array) -> float:
    """The negative log partial likelihood for each event. A negative label is censored."""
    labels = data._get_labels()
    order = np.argsort(np.abs(labels))
    times, is_event, hazards = np.abs(labels[order]), labels[order] > 0, hazards[order]
    risk_sums = np.cumsum(hazards[::-1])[::-1][np.searchsorted(times, times)]
    return float(np.log(risk_sums / hazards)[is_event].mean())


def _select_label_column(y: Array, predictions: Array) -> Array:
    return np.asarray(predictions[np.arange(len(y)), y.astype(np.intp)])


def _compute_clipped_log(probabilities: Array) -> Array:
    return np.asarray(np.log(np.maximum(probabilities, _MIN_PROBABILITY)))


def compute_log_losses(y: Array, probabilities: Array) -> Array:
    log_likelihoods = y * _compute_clipped_log(probabilities)
    return np.asarray(-log_likelihoods - (1 - y) * _compute_clipped_log(1 - probabilities))


MSE = make_mean_metric(lambda y, p: (p - y) ** 2, ("squared_error", "mse"))
RMSE = make_root_metric(MSE, ("squared_error", "rmse"))
MAE = make_mean_metric(
    lambda y, p: np.abs(p - y), ("squared_error", "mae"), ("absolute_error", "mae")
)
LOG_LOSS = make_mean_metric(
    compute_log_losses, ("binary_log_loss", "log_loss"), ("cross_entropy", "log_loss")
)
MULTICLASS_LOG_LOSS = make_mean_metric(
    lambda y, p: -_compute_clipped_log(_select_label_column(y, p)), ("log_loss", "log_loss")
)
GAMMA_LOSS = make_mean_metric(lambda y, p: y / p + np.log(p))
GAMMA_DEVIANCE = make_mean_metric(
    lambda y, p: 2 * (y / p - np.log(y / p) - 1), ("gamma", "gamma_deviance")
)
AUC = _make_threshold_metric("auc")
AVERAGE_PRECISION = _make_threshold_metric("average_precision")
INTERPOLATED_PR_AUC = Metric(_compute_interpolated_pr_auc, True)
COX_LOSS = Metric(_compute_cox_loss)
