"""Evaluation metrics, named as in training. The metric of the model's loss is listed first."""

import ast
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import xlogy
from sklearn.metrics import r2_score

from gbdt import _core
from gbdt._base import normalize_sample_weight
from gbdt._data import (
    Array,
    TrainingInput,
    check_numeric_array,
    encode_groups,
    encode_labels,
    squeeze_column,
)
from gbdt._model import Model
from gbdt._runtime import (
    INTERVAL_LOSSES,
    MEAN_AND_STD_LOSSES,
    SOFT_LABEL_LOSSES,
    SURVIVAL_LOSSES,
    to_builtin,
)

# Maps each regression loss that has a dedicated metric to the parameter that it requires, if any.
_LOSS_PARAMETERS = {
    loss.name: loss.parameter_name or ""
    for loss in _core.get_losses()
    if loss.task == _core.Task.regression and not loss.is_custom and loss.metric_name != "mse"
}


def compute_metrics(
    model: Model,
    X: Any,
    y: Array,
    *,
    n_jobs: int | None,
    sample_weight: Array | None = None,
    offset: Array | int | None = None,
    qid: Array | None = None,
) -> dict[str, float]:
    predict_options: dict[str, Any] = {"offset": offset, "n_jobs": n_jobs}
    if offset is None and model.takes_offset:
        predict_options["offset"] = 0
    weights = normalize_sample_weight(sample_weight, len(y))
    if model.classes is not None:
        return _compute_classification_metrics(
            model, y, model.predict_proba(X, **predict_options), weights
        )
    raw_scores = model.predict_raw(X, **predict_options)
    predictions = squeeze_column(model._apply_link(raw_scores))
    y = check_numeric_array(y, len(y), "y", allow_2d=True).astype(np.float64)
    data = TrainingInput(None, _core.Task.regression, y, weights=weights)
    if qid is not None:
        ranking_data = replace(
            data, task=_core.Task.ranking, query_ids=encode_groups(qid, len(y), "qid")
        )
        names = ["ndcg@10", "ndcg@5", "ndcg@1", "ndcg"]
        if model.metadata.get("loss") == "map":
            names.insert(0, "map")
        label_gain = model.metadata.get("label_gain", "exponential")
        return _compute_core_metrics(
            names, "lambdarank", ranking_data, predictions, label_gain=label_gain
        )
    if (loss := model.metadata.get("loss", "")) in INTERVAL_LOSSES:
        interval_metrics = _compute_core_metrics(
            ["concordance", "interval_accuracy"], loss, data, predictions
        )
        return _compute_loss_metric(model, data, raw_scores) | interval_metrics
    if model.metadata.get("loss") in SURVIVAL_LOSSES:
        return _compute_core_metrics(["concordance"], model.metadata["loss"], data, predictions)
    regression_metrics = _compute_regression_metrics(model, data, predictions)
    return _compute_loss_metric(model, data, raw_scores) | regression_metrics


def _compute_core_metrics(
    names: Iterable[str], loss: str, data: TrainingInput, predictions: Array, **options: str
) -> dict[str, float]:
    return {
        name: _core.compute_metric(data, predictions, metric=name, loss=loss, **options)
        for name in names
    }


def _compute_classification_metrics(
    model: Model, y: Array, probabilities: Array, weights: Array
) -> dict[str, float]:
    """Computes log loss from `probabilities`, because a forest or a stack has no log-odds."""
    assert model.classes is not None
    if model.multi_label:
        _check_target_shape(y, probabilities)
        losses = -xlogy(y, probabilities) - xlogy(1.0 - y, 1 - probabilities)
        is_correct = (probabilities > 0.5) == y
        return {
            "log_loss": _compute_weighted_mean(losses, weights),
            "accuracy": _compute_weighted_mean(is_correct, weights),
        }
    if model.metadata.get("loss") in SOFT_LABEL_LOSSES:
        soft_targets = y if y.ndim == 2 else np.column_stack([1 - y, y])
        _check_target_shape(soft_targets, probabilities)
        return {
            "log_loss": _compute_weighted_mean(
                -xlogy(soft_targets, probabilities).sum(axis=1), weights
            )
        }
    _check_target_shape(y, probabilities[:, 0])
    class_indices, class_count = (
        encode_labels(y, model.classes, weights, "y"),
        probabilities.shape[1],
    )
    data = TrainingInput(
        None, _core.Task.classification, class_indices, class_count=class_count, weights=weights
    )
    is_binary = class_count == len(np.unique(class_indices[weights > 0])) == 2
    names = ["accuracy", "auc", "average_precision"] if is_binary else ["accuracy"]
    log_loss = _compute_weighted_mean(
        -xlogy(1, probabilities[np.arange(len(y)), class_indices]), weights
    )
    return {"log_loss": log_loss} | _compute_core_metrics(names, "log_loss", data, probabilities)


def _compute_loss_metric(model: Model, data: TrainingInput, raw_scores: Array) -> dict[str, float]:
    """Returns an empty dict if the metadata lacks the loss or its parameter (imported models)."""
    metadata = model.metadata
    parameter_name = _LOSS_PARAMETERS.get(loss := metadata.get("loss", ""))
    if parameter_name is None or (parameter_name and parameter_name not in metadata):
        return {}
    parameters = (
        {parameter_name: to_builtin(ast.literal_eval(metadata[parameter_name]))}
        if parameter_name
        else {}
    )
    if "aft_distribution" in metadata:
        parameters["aft_distribution"] = metadata["aft_distribution"]
    assert data.weights is not None
    has_weight = data.weights > 0
    weighted_data = replace(data, labels=data.labels[has_weight], weights=data.weights[has_weight])
    objective = _core.Objective(weighted_data, parameters | {"loss": loss})
    return {objective.metric_name: objective.compute_mean_loss(raw_scores[has_weight])}


def _compute_regression_metrics(
    model: Model, data: TrainingInput, predictions: Array
) -> dict[str, float]:
    y, weights = data.labels, data.weights
    assert weights is not None
    if "," in model.metadata.get("quantile", ""):
        _check_target_shape(y, predictions[:, 0])
        return {
            "coverage": _compute_weighted_mean(
                (predictions[:, 0] <= y) & (y <= predictions[:, -1]), weights
            )
        }
    if model.metadata.get("loss") in MEAN_AND_STD_LOSSES:
        predictions = predictions[:, 0]
    _check_target_shape(y, predictions)
    r2 = r2_score(y, predictions, sample_weight=weights) if len(y) > 1 else np.nan
    return _compute_core_metrics(("mse", "rmse", "mae"), "squared_error", data, predictions) | {
        "r2": r2
    }


def _compute_weighted_mean(values: Array, weights: Array) -> float:
    """Averages over the rows with positive weight, and then over the targets."""
    return float(np.average(values[weights > 0], axis=0, weights=weights[weights > 0]).mean())


def _check_target_shape(y: Array, predictions: Array) -> None:
    if y.shape != predictions.shape:
        expected_count, actual_count = (array.size // len(y) for array in (predictions, y))
        raise ValueError(
            f"--target names {actual_count} column(s), but the model predicts {expected_count}"
        )
