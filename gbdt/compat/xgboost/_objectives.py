"""XGBoost's objectives and metrics, by name."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from gbdt.compat._shared import metrics, objectives
from gbdt.compat._shared.metrics import Metric, make_mean_metric
from gbdt.compat._shared.objectives import Objective
from gbdt.compat._shared.parameters import ParameterReader, split_list

OBJECTIVES = {
    "reg:squarederror": Objective("squared_error", "rmse"),
    "reg:squaredlogerror": Objective(
        "custom", "rmsle", compute_gradients=objectives.compute_squared_log_gradients
    ),
    "reg:logistic": Objective("cross_entropy", "rmse", "sigmoid"),
    "reg:pseudohubererror": Objective(
        "custom", "mphe", compute_gradients=objectives.compute_pseudo_huber_gradients
    ),
    "reg:absoluteerror": Objective("absolute_error", "mae"),
    "reg:quantileerror": Objective("quantile", "quantile"),
    "reg:gamma": Objective("gamma", "gamma-deviance", "exp"),
    "reg:tweedie": Objective("tweedie", "tweedie-nloglik", "exp"),
    "count:poisson": Objective("poisson", "poisson-nloglik", "exp"),
    "binary:logistic": Objective("cross_entropy", "logloss", "sigmoid", "binary"),
    "binary:logitraw": Objective("cross_entropy", "logloss", "identity", "binary"),
    "binary:hinge": Objective(
        "custom", "error", "step", compute_gradients=objectives.compute_hinge_gradients
    ),
    "multi:softmax": Objective("log_loss", "mlogloss", "softmax", "class"),
    "multi:softprob": Objective("log_loss", "mlogloss", "softmax", "class"),
    "survival:cox": Objective("cox", "cox-nloglik", "exp", "signed_time"),
    "survival:aft": Objective("aft", "aft-nloglik", "exp", "interval"),
    "rank:ndcg": Objective("lambdarank", "ndcg@32", label_format="grade"),
    "rank:map": Objective("map", "map@32", label_format="grade"),
    "rank:pairwise": Objective("pairwise", "ndcg@32", label_format="grade"),
}


def get_objective_name(parameters: Mapping[str, Any]) -> str:
    is_multiclass = int(parameters.get("num_class", 0)) > 1
    name = parameters.get("objective", "multi:softmax" if is_multiclass else "reg:squarederror")
    return "reg:squarederror" if name == "reg:linear" else str(name)


def get_quantiles(reader: ParameterReader) -> list[float]:
    return list(map(float, split_list(reader["quantile_alpha"])))


def get_aft_parameters(reader: ParameterReader) -> dict[str, Any]:
    return {
        "aft_distribution": reader["aft_loss_distribution"],
        "aft_scale": reader["aft_loss_distribution_scale"],
    }


def make_metrics(reader: ParameterReader, objective: Objective) -> dict[str, Metric]:
    names = split_list(reader["eval_metric"])
    if not names and not reader["disable_default_eval_metric"]:
        suffix = f"@{reader['tweedie_variance_power']:g}" if objective.loss == "tweedie" else ""
        names = [objective.default_metric + suffix]
    selected_metrics = {}
    for name in names:
        is_query_auc = objective.label_format == "grade" and str(name).startswith("auc")
        if is_query_auc or (metric := _make_metric(str(name), reader)) is None:
            reader.reject("eval_metric", f"{name!r} is not implemented for this objective")
        else:
            selected_metrics[name] = metric
    return selected_metrics


def _make_metric(name: str, reader: ParameterReader) -> Metric | None:
    if re.fullmatch(r"(ndcg|map)(@\d+)?", name):
        return metrics.make_ranking_metric(name, None if reader["ndcg_exp_gain"] else "linear")
    if match := re.fullmatch(r"error(?:@(-?[\d.]+))?", name):
        return metrics.make_error_metric(float(match[1] or 0.5))
    if match := re.fullmatch(r"tweedie-nloglik@([\d.]+)", name):
        return metrics.make_tweedie_metric(float(match[1]))
    slope, aft_parameters = reader["huber_slope"], get_aft_parameters(reader)
    return {
        "rmse": metrics.RMSE,
        "rmsle": metrics.make_root_metric(
            make_mean_metric(lambda y, p: (np.log1p(p) - np.log1p(y)) ** 2)
        ),
        "mae": metrics.MAE,
        "mape": make_mean_metric(lambda y, p: np.abs((p - y) / y)),
        "mphe": make_mean_metric(lambda y, p: slope**2 * (np.hypot(1, (p - y) / slope) - 1)),
        "quantile": metrics.make_pinball_metric(get_quantiles(reader)),
        "logloss": metrics.LOG_LOSS,
        "merror": make_mean_metric(lambda y, p: p.argmax(axis=1) != y),
        "mlogloss": metrics.MULTICLASS_LOG_LOSS,
        "auc": metrics.AUC,
        "aucpr": metrics.INTERPOLATED_PR_AUC,
        "poisson-nloglik": make_mean_metric(_compute_poisson_losses),
        "gamma-nloglik": metrics.GAMMA_LOSS,
        "gamma-deviance": metrics.GAMMA_DEVIANCE,
        "cox-nloglik": metrics.COX_LOSS,
        "aft-nloglik": metrics.make_interval_metric("aft_nll", aft_parameters, False),
        "interval-regression-accuracy": metrics.make_interval_metric("interval_accuracy", {}, True),
    }.get(name)


def _compute_poisson_losses(y: Any, means: Any) -> Any:
    from scipy.special import gammaln  # slow to import

    return gammaln(y + 1) + means - y * np.log(np.maximum(means, 1e-16))
