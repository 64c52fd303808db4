"""Translates XGBoost's parameters to a `TrainingConfig`."""

import json
import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from gbdt._data import Array
from gbdt.compat._shared.config import TrainingConfig, convert_column_fractions
from gbdt.compat._shared.data import LabeledData
from gbdt.compat._shared.features import find_column_indices
from gbdt.compat._shared.objectives import Objective
from gbdt.compat._shared.parameters import ParameterReader, split_list
from gbdt.compat.xgboost._dmatrix import get_display_names
from gbdt.compat.xgboost._objectives import (
    OBJECTIVES,
    get_aft_parameters,
    get_objective_name,
    get_quantiles,
    make_metrics,
)
from gbdt.compat.xgboost._parameters import PARAMETER_TABLE

_DEFAULT_BASE_SCORE = 0.5  # if XGBoost does not estimate one
_DEFAULT_POISSON_MAX_DELTA_STEP = 0.7
_MIN_PRIOR = 1e-6
_REWEIGHTED_OBJECTIVES = (
    "reg:squarederror",
    "reg:logistic",
    "reg:gamma",
    "binary:logistic",
    "binary:logitraw",
)


def translate_parameters(
    parameters: Mapping[str, Any], data: LabeledData, has_user_objective: bool
) -> TrainingConfig:
    """Raises a ValueError that lists every unsupported entry of `parameters`."""
    reader = ParameterReader(PARAMETER_TABLE, parameters, bool(data._get_categorical_columns()))
    name = get_objective_name(parameters)
    if name not in OBJECTIVES:
        reader.reject("objective", f"the supported values are {', '.join(OBJECTIVES)}")
        name = "reg:squarederror"
    objective = OBJECTIVES[name]
    if name == "binary:logistic" and not np.isin(data._get_labels(), (0, 1)).all():
        objective = replace(objective, label_format="target")
    output_count = _count_outputs(reader, objective, data, has_user_objective)
    max_delta_step, hessian_factor = reader["max_delta_step"], 1.0
    if name == "count:poisson" and not has_user_objective:
        if "max_delta_step" not in reader:
            max_delta_step = _DEFAULT_POISSON_MAX_DELTA_STEP
        hessian_factor = math.exp(max_delta_step)
    elif objective.is_multiclass and not has_user_objective and output_count > 1:
        # XGBoost multiplies p (1 - p) by 2, and the engine by k / (k - 1) for k classes.
        hessian_factor = 2 * (output_count - 1) / output_count
    elif objective.label_format == "grade" and not has_user_objective:
        hessian_factor = 2.0
    has_unit_hessians = (
        objective.loss in ("squared_error", "absolute_error", "quantile")
        and data._weights is None
        and not has_user_objective
    )
    engine_parameters = {
        **_translate_tree_parameters(reader),
        **_translate_leaf_parameters(reader, output_count, has_unit_hessians),
        **_translate_column_sampling(reader, data._get_shape()[1]),
        **_translate_dropout(reader),
        **_translate_constraints(reader, get_display_names(data._get_feature_names(), data)),
        "max_delta_step": max_delta_step or None,
        "n_jobs": get_thread_count(reader["nthread"]),
        "device": reader["device"].replace("gpu", "cuda"),
        "random_state": reader["seed"] % 2**63,
    }
    weight_factors = None if has_user_objective else _compute_weight_factors(reader, name, data)
    if weight_factors is None or "base_score" in reader:
        base_scores = _compute_base_scores(
            reader, objective, data, output_count, has_user_objective
        )
    else:
        base_scores = _compute_reweighted_base_scores(objective, data, weight_factors)
    config = TrainingConfig(
        objective=objective,
        output_count=output_count,
        parameters=engine_parameters,
        learning_rate=reader["learning_rate"],
        missing_substitute=math.inf,
        metrics=make_metrics(reader, objective),
        loss_parameters=_translate_loss_parameters(reader, objective),
        gradient_parameter=reader["huber_slope"],
        hessian_factor=hessian_factor,
        weight_factors=weight_factors,
        base_scores=base_scores,
        offsets_replace_base_scores=True,
        rounds_per_iteration=_count_parallel_trees(
            reader, objective, "dropout_rate" in engine_parameters
        ),
    )
    reader.raise_errors()
    return config


def get_thread_count(nthread: Any) -> int | None:
    return max(int(nthread), 0) or None


def _count_outputs(
    reader: ParameterReader, objective: Objective, data: LabeledData, has_user_objective: bool
) -> int:
    class_count: int = reader["num_class"]
    if objective.is_multiclass != (class_count > 1) and not has_user_objective:
        reader.reject("num_class", "it must exceed 1 if and only if the objective is multiclass")
    if class_count > 1:
        return class_count
    if objective.loss == "quantile":
        return len(get_quantiles(reader))
    return 1 if data._labels is None or data._labels.ndim == 1 else int(data._labels.shape[1])


def _count_parallel_trees(reader: ParameterReader, objective: Objective, has_dropout: bool) -> int:
    tree_count: int = reader["num_parallel_tree"]
    if tree_count < 1:
        reader.reject("num_parallel_tree", "it must be positive")
    elif tree_count > 1 and (has_dropout or objective.loss in ("absolute_error", "quantile")):
        reader.reject("num_parallel_tree", "not implemented for DART or for quantile losses")
    return tree_count


def _translate_tree_parameters(reader: ParameterReader) -> dict[str, Any]:
    reader.get_choice("tree_method", {"auto": None, "hist": None})
    sampling = reader.get_choice(
        "sampling_method", {"uniform": "uniform", "gradient_based": "gradient"}
    )
    return {
        "grow_policy": reader.get_choice(
            "grow_policy", {"depthwise": "depthwise", "lossguide": "leafwise"}
        ),
        "max_leaf_nodes": reader["max_leaves"] or None,
        "max_depth": reader["max_depth"] or None,
        "l1_regularization": reader["reg_alpha"],
        "l2_regularization": reader["reg_lambda"],
        "min_split_gain": reader["min_split_loss"],
        "subsample": reader["subsample"],
        "sampling": "uniform" if reader["subsample"] == 1 else sampling,
        # With the bin of missing values, 255 bins fill one byte.
        "max_bins": 255 if reader["max_bin"] == 256 else reader["max_bin"],
    }


def _translate_column_sampling(reader: ParameterReader, feature_count: int) -> dict[str, float]:
    fractions = {
        "max_features_per_tree": reader["colsample_bytree"],
        "max_features_per_level": reader["colsample_bylevel"],
        "max_features": reader["colsample_bynode"],
    }
    return convert_column_fractions(
        fractions, feature_count, lambda fraction, count: int(np.float32(fraction) * count)
    )


def _translate_leaf_parameters(
    reader: ParameterReader, output_count: int, has_unit_hessians: bool
) -> dict[str, Any]:
    """The engine limits the hessian sum of scalar leaves only, but the row count of any leaf."""
    choices = {"one_output_per_tree": False, "multi_output_tree": True}
    min_hessian = reader["min_child_weight"]
    if not reader.get_choice("multi_strategy", choices) or output_count == 1:
        return {"min_samples_leaf": 1, "min_hessian_leaf": min_hessian}
    if min_hessian > 0 and not has_unit_hessians:
        reader.reject("multi_strategy", "with this objective or weights, set min_child_weight=0")
    min_row_count = max(math.ceil(min_hessian), 1)
    return {"vector_leaves": True, "min_samples_leaf": min_row_count, "min_hessian_leaf": 0.0}


def _translate_dropout(reader: ParameterReader) -> dict[str, Any]:
    is_dart = reader.get_choice("booster", {"gbtree": False, "dart": True})
    if not is_dart or not (reader["rate_drop"] or reader["one_drop"]):
        return {}
    return {
        "dropout_rate": reader["rate_drop"],
        "dropout_skip_probability": reader["skip_drop"],
        "min_dropout_count": int(reader["one_drop"]),
        "dropout_sampling": reader["sample_type"],
        "dropout_normalization": reader["normalize_type"],
        "dropout_unit": "tree",
    }


def _translate_constraints(reader: ParameterReader, names: list[str]) -> dict[str, Any]:
    directions = reader["monotone_constraints"]
    if isinstance(directions, Mapping):
        columns = find_column_indices(list(directions), names, "monotone_constraints")
        direction_by_column = dict(zip(columns, directions.values(), strict=True))
        directions = [direction_by_column.get(column, 0) for column in range(len(names))]
    directions = list(map(int, split_list(directions)))
    directions += [0] * (len(names) - len(directions))
    groups = reader["interaction_constraints"]
    groups = json.loads(groups or "[]") if isinstance(groups, str) else split_list(groups)
    groups = [find_column_indices(group, names, "interaction_constraints") for group in groups]
    if groups:  # an unlisted feature interacts with no other
        listed_columns = set().union(*groups)
        groups += [[column] for column in range(len(names)) if column not in listed_columns]
    return {
        "monotonic_cst": directions if any(directions) else None,
        "interaction_cst": groups or None,
    }


def _translate_loss_parameters(reader: ParameterReader, objective: Objective) -> dict[str, Any]:
    if objective.loss == "quantile":
        if not (quantiles := get_quantiles(reader)):
            reader.reject("quantile_alpha", "reg:quantileerror requires it")
        return {"quantile": quantiles}
    if objective.loss == "tweedie":
        return {"tweedie_power": reader["tweedie_variance_power"]}
    if objective.loss == "aft":
        return get_aft_parameters(reader)
    is_linear = objective.label_format == "grade" and not reader["ndcg_exp_gain"]
    return {"label_gain": "linear"} if is_linear else {}


def _compute_weight_factors(reader: ParameterReader, name: str, data: LabeledData) -> Array | None:
    if reader["scale_pos_weight"] == 1 or name not in _REWEIGHTED_OBJECTIVES:
        return None
    if (labels := data._get_labels()).ndim > 1:
        reader.reject("scale_pos_weight", "not implemented for several targets")
        return None
    return np.where(labels == 1, reader["scale_pos_weight"], 1.0)


def _compute_reweighted_base_scores(
    objective: Objective, data: LabeledData, weight_factors: Array
) -> Array:
    """With `scale_pos_weight`, XGBoost starts from one Newton step from the raw score 0."""
    weights = data._get_row_weights()
    weights = weight_factors if weights is None else weights * weight_factors
    mean = np.average(data._get_labels(), weights=weights)
    if objective.loss == "cross_entropy":
        return np.array([4 * mean - 2])
    return np.array([1 - 1 / mean if objective.loss == "gamma" else mean])


def _compute_base_scores(
    reader: ParameterReader,
    objective: Objective,
    data: LabeledData,
    output_count: int,
    has_user_objective: bool,
) -> Array | None:
    """Returns raw scores, or None if XGBoost starts from the constant that minimizes the loss."""
    if "base_score" in reader or has_user_objective or objective.loss == "aft":
        values = np.array(split_list(reader["base_score"]) or [_DEFAULT_BASE_SCORE], np.float64)
        with np.errstate(divide="ignore", invalid="ignore"):
            if objective.link == "sigmoid":
                values = np.log(values / (1 - values))
            elif objective.link == "exp":
                values = np.log(values)
        if len(values) not in (1, output_count) or not np.isfinite(values).all():
            reader.reject("base_score", "expected one valid prediction, or one for each output")
        return np.resize(values, output_count)
    if objective.is_multiclass:  # the log priors, centered
        is_class = data._get_labels()[:, None] == np.arange(output_count)
        log_priors = np.log(np.average(is_class, 0, data._get_row_weights()) + _MIN_PRIOR)
        return np.asarray(log_priors - log_priors.mean())
    if objective.label_format == "binary" and objective.link == "identity":
        return np.atleast_1d(np.average(data._get_labels(), 0, data._get_row_weights()))
    if objective.compute_gradients is None:
        return None
    labels = data._get_labels().reshape(-1, output_count)
    derivatives = objective.compute_gradients(labels, np.zeros(labels.shape), reader["huber_slope"])
    gradients, hessians = (np.average(d, 0, data._get_row_weights()) for d in derivatives)
    newton_steps = np.asarray(-gradients / hessians)
    return (newton_steps > 0).astype(np.float64) if objective.link == "step" else newton_steps
