"""LightGBM's objectives and metrics, by name."""

from typing import Any

import numpy as np

from gbdt._data import Array
from gbdt.compat._shared import metrics, objectives
from gbdt.compat._shared.data import LabeledData
from gbdt.compat._shared.metrics import Metric, make_mean_metric
from gbdt.compat._shared.objectives import Objective
from gbdt.compat._shared.parameters import ParameterReader, split_list

OBJECTIVES = {
    "regression": Objective("squared_error", "l2"),
    "regression_l1": Objective("absolute_error", "l1"),
    # The engine's Huber loss takes larger steps than LightGBM's, so it suits other learning rates.
    "huber": Objective("custom", "huber", compute_gradients=objectives.compute_huber_gradients),
    "fair": Objective("custom", "fair", compute_gradients=objectives.compute_fair_gradients),
    "quantile": Objective("quantile", "quantile"),
    "mape": Objective("absolute_error", "mape"),
    "poisson": Objective("poisson", "poisson", "exp"),
    "gamma": Objective("gamma", "gamma", "exp"),
    "tweedie": Objective("tweedie", "tweedie", "exp"),
    "binary": Objective("log_loss", "binary_logloss", "sigmoid", "sign"),
    "multiclass": Objective("log_loss", "multi_logloss", "softmax", "class"),
    "multiclassova": Objective("cross_entropy", "multi_logloss", "sigmoid", "one_hot"),
    "cross_entropy": Objective("cross_entropy", "cross_entropy", "sigmoid"),
    "lambdarank": Objective("lambdarank", "ndcg", label_format="grade"),
    "custom": Objective("custom", "custom"),
}

_L2_NAMES = "l2", "mean_squared_error", "mse", "regression_l2"
_RMSE_NAMES = "rmse", "l2_root", "root_mean_squared_error"
_OBJECTIVE_ALIASES = {
    **dict.fromkeys((*_L2_NAMES, *_RMSE_NAMES), "regression"),
    **dict.fromkeys(("l1", "mean_absolute_error", "mae"), "regression_l1"),
    **dict.fromkeys(("multiclass_ova", "ova", "ovr"), "multiclassova"),
    **dict.fromkeys(("none", "null", "na"), "custom"),
    "mean_absolute_percentage_error": "mape",
    "softmax": "multiclass",
    "xentropy": "cross_entropy",
}
_METRIC_ALIASES = {
    **dict.fromkeys(_RMSE_NAMES, "rmse"),
    **dict.fromkeys(("rank_xendcg", "xendcg", "xe_ndcg", "xe_ndcg_mart", "xendcg_mart"), "ndcg"),
    "mean_average_precision": "map",
    "kldiv": "kullback_leibler",
}


def get_objective_name(objective: Any) -> str:
    """Returns the main name of an objective, which may be an alias or a function."""
    if callable(objective):
        return "custom"
    name = "regression" if objective is None else str(objective).lower()
    return _OBJECTIVE_ALIASES.get(name, name)


def get_metric_name(alias: str) -> str:
    """Returns the main name of a metric. The name of an objective selects its default metric."""
    objective = OBJECTIVES.get(get_objective_name(alias))
    name = alias.lower()
    return _METRIC_ALIASES.get(name, objective.default_metric if objective else name)


def make_metrics(reader: ParameterReader, objective: Objective) -> dict[str, Metric]:
    names = [get_metric_name(alias) for alias in split_list(reader["metric"])]
    top_k = reader["multi_error_top_k"]
    pointwise_metrics = _make_pointwise_metrics(reader)
    label_gain = list(map(float, split_list(reader["label_gain"]))) or None
    selected_metrics = {}
    for name in names or [objective.default_metric]:
        if name in ("ndcg", "map"):
            for position in sorted(map(int, split_list(reader["eval_at"]))):
                full_name = f"{name}@{position}"
                selected_metrics[full_name] = metrics.make_ranking_metric(full_name, label_gain)
        elif name == "multi_error":
            full_name = name if top_k == 1 else f"{name}@{top_k}"
            selected_metrics[full_name] = metrics.make_top_k_error_metric(top_k)
        elif name in pointwise_metrics:
            selected_metrics[name] = pointwise_metrics[name]
        elif name != "custom":
            reader.reject("metric", f"{name!r} is not implemented")
    return selected_metrics


def _compute_total_gamma_deviance(data: LabeledData, predictions: Array) -> float:
    weights = data._get_row_weights()
    total_weight = len(predictions) if weights is None else float(weights.sum())
    return total_weight * metrics.GAMMA_DEVIANCE.compute(data, predictions)


def _compute_r2(data: LabeledData, predictions: Array) -> float:
    mean = np.average(data._get_labels(), weights=data._get_row_weights())
    return 1 - metrics.MSE.compute(data, predictions) / metrics.MSE.compute(data, np.asarray(mean))


def _make_pointwise_metrics(reader: ParameterReader) -> dict[str, Metric]:
    alpha, fair_c = reader["alpha"], reader["fair_c"]

    def compute_huber_losses(y: Any, predictions: Any) -> Any:
        errors = np.abs(predictions - y)
        clipped_errors = np.minimum(errors, alpha)
        return clipped_errors * (errors - clipped_errors / 2)

    def compute_fair_losses(y: Any, predictions: Any) -> Any:
        relative_errors = np.abs(predictions - y) / fair_c
        return fair_c**2 * (relative_errors - np.log1p(relative_errors))

    return {
        "l1": metrics.MAE,
        "l2": metrics.MSE,
        "rmse": metrics.RMSE,
        "quantile": metrics.make_pinball_metric(alpha),
        "huber": make_mean_metric(compute_huber_losses),
        "fair": make_mean_metric(compute_fair_losses),
        "mape": make_mean_metric(lambda y, p: np.abs(p - y) / np.maximum(np.abs(y), 1)),
        "poisson": make_mean_metric(lambda y, p: p - y * np.log(np.maximum(p, 1e-10))),
        "gamma": metrics.GAMMA_LOSS,
        "gamma_deviance": Metric(_compute_total_gamma_deviance),
        "r2": Metric(_compute_r2, maximize=True),
        "tweedie": metrics.make_tweedie_metric(reader["tweedie_variance_power"]),
        "auc": metrics.AUC,
        "average_precision": metrics.AVERAGE_PRECISION,
        "binary_logloss": make_mean_metric(
            lambda y, p: metrics.compute_log_losses(y > 0, p), *metrics.LOG_LOSS.engine_names[:1]
        ),
        "binary_error": make_mean_metric(lambda y, p: (y > 0) != (p > 0.5)),
        "multi_logloss": metrics.MULTICLASS_LOG_LOSS,
        "cross_entropy": metrics.LOG_LOSS,
        "kullback_leibler": make_mean_metric(
            lambda y, p: metrics.compute_log_losses(y, p) - metrics.compute_log_losses(y, y)
        ),
    }
