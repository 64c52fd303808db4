"""Translates LightGBM's parameters to a `TrainingConfig`."""

import json
import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from gbdt._data import Array
from gbdt.compat._shared.config import TrainingConfig, convert_column_fractions
from gbdt.compat._shared.data import LabeledData
from gbdt.compat._shared.parameters import ParameterReader, split_list
from gbdt.compat.lightgbm._objectives import OBJECTIVES, get_objective_name, make_metrics
from gbdt.compat.lightgbm._parameters import PARAMETER_TABLE, SEED_NAMES


def translate_parameters(
    parameters: Mapping[str, Any], data: LabeledData, has_user_objective: bool
) -> TrainingConfig:
    """Raises a ValueError that lists every unsupported entry of `parameters`."""
    reader = ParameterReader(PARAMETER_TABLE, parameters, bool(data._get_categorical_columns()))
    name = get_objective_name(reader["objective"])
    if name not in OBJECTIVES:
        reader.reject("objective", f"the supported values are {', '.join(OBJECTIVES)}")
        name = "regression"
    objective = OBJECTIVES[name]
    output_count = reader["num_class"]
    if name != "custom" and objective.is_multiclass != (output_count > 1):
        reader.reject("num_class", "it must exceed 1 if and only if the objective is multiclass")
    engine_parameters = {
        **_translate_tree_parameters(reader),
        **_translate_sampling(reader),
        **_translate_column_sampling(reader, data._get_shape()[1]),
        **_translate_dropout(reader),
        **_translate_constraints(reader, data._get_shape()[1]),
        "n_jobs": get_thread_count(reader["num_threads"]),
        "device": _translate_device(reader),
        "random_state": hash(tuple(reader[seed_name] for seed_name in SEED_NAMES)) % 2**63,
    }
    is_built_in = not has_user_objective and name != "custom"
    weight_factors = _compute_weight_factors(reader, name, data) if is_built_in else None
    config = TrainingConfig(
        objective=objective,
        output_count=output_count,
        parameters=engine_parameters,
        learning_rate=reader["learning_rate"],
        missing_substitute=0.0,
        metrics=make_metrics(reader, objective),
        loss_parameters=_translate_loss_parameters(reader, name),
        gradient_parameter=reader["fair_c" if name == "fair" else "alpha"],
        hessian_factor=(
            math.exp(reader["poisson_max_delta_step"]) if is_built_in and name == "poisson" else 1.0
        ),
        weight_factors=weight_factors,
        treats_unseen_as_missing=True,
        base_scores=(
            _compute_base_scores(name, data, weight_factors is not None)
            if is_built_in and reader["boost_from_average"] and data._offsets is None
            else np.zeros(output_count)
        ),
    )
    reader.raise_errors()
    return config


def get_thread_count(num_threads: Any) -> int | None:
    return int(num_threads) or None


def _translate_tree_parameters(reader: ParameterReader) -> dict[str, Any]:
    return {
        "max_leaf_nodes": reader["num_leaves"],
        "max_depth": max(reader["max_depth"], 0) or None,
        "min_samples_leaf": max(reader["min_data_in_leaf"], 1),
        "min_hessian_leaf": reader["min_sum_hessian_in_leaf"],
        "max_delta_step": max(reader["max_delta_step"], 0) or None,
        "l1_regularization": reader["lambda_l1"],
        "l2_regularization": reader["lambda_l2"],
        "min_split_gain": reader["min_gain_to_split"],
        "random_cuts": reader["extra_trees"],
        "max_bins": reader["max_bin"],
    }


def _translate_column_sampling(reader: ParameterReader, feature_count: int) -> dict[str, float]:
    fractions = {
        "max_features_per_tree": reader["feature_fraction"],
        "max_features": reader["feature_fraction_bynode"],
    }
    return convert_column_fractions(
        fractions, feature_count, lambda fraction, count: int(fraction * count + 0.5)
    )


def _translate_sampling(reader: ParameterReader) -> dict[str, Any]:
    uses_goss = reader.get_choice("data_sample_strategy", {"bagging": False, "goss": True})
    uses_bagging = reader["bagging_freq"] > 0 and reader["bagging_fraction"] != 1
    if uses_goss or str(reader["boosting"]).lower() == "goss":
        if uses_bagging:
            reader.reject("bagging_fraction", "bagging cannot be combined with GOSS")
        fraction = reader["top_rate"] + reader["other_rate"]
        return {"subsample": fraction, "sampling": "uniform" if fraction == 1 else "gradient"}
    if not uses_bagging:
        return {}
    return {"subsample": reader["bagging_fraction"], "subsample_interval": reader["bagging_freq"]}


def _translate_dropout(reader: ParameterReader) -> dict[str, Any]:
    choices = {"gbdt": False, "gbrt": False, "goss": False, "dart": True}
    if not reader.get_choice("boosting", choices) or reader["drop_rate"] == 0:
        return {}
    return {
        "dropout_rate": reader["drop_rate"],
        "dropout_skip_probability": reader["skip_drop"],
        "max_dropout_count": max(reader["max_drop"], 0) or None,
        "dropout_sampling": "uniform" if reader["uniform_drop"] else "weighted",
        "dropout_normalization": "tree" if reader["xgboost_dart_mode"] else "average",
    }


def _translate_constraints(reader: ParameterReader, feature_count: int) -> dict[str, Any]:
    groups = reader["interaction_constraints"]
    if isinstance(groups, str):
        groups = json.loads(groups if groups.replace(" ", "").startswith("[[") else f"[{groups}]")
    groups = [list(map(int, group)) for group in split_list(groups)]
    if groups and len(set().union(*groups)) < feature_count:
        reader.reject(
            "interaction_constraints", "every feature must be in a group; drop the others"
        )
    return {
        "monotonic_cst": list(map(int, split_list(reader["monotone_constraints"]))) or None,
        "interaction_cst": groups or None,
    }


def _translate_device(reader: ParameterReader) -> str:
    device: str = reader.get_choice("device_type", {"cpu": "cpu", "gpu": "cuda", "cuda": "cuda"})
    index = reader["gpu_device_id"]
    return f"cuda:{index}" if device == "cuda" and index >= 0 else device


def _translate_loss_parameters(reader: ParameterReader, name: str) -> dict[str, Any]:
    if name == "quantile":
        return {"quantile": reader["alpha"]}
    if name == "tweedie":
        return {"tweedie_power": reader["tweedie_variance_power"]}
    if name == "lambdarank" and (gains := split_list(reader["label_gain"])):
        return {"label_gain": list(map(float, gains))}
    return {}


def _compute_weight_factors(reader: ParameterReader, name: str, data: LabeledData) -> Array | None:
    if name == "mape":
        return np.asarray(1 / np.maximum(np.abs(data._get_labels()), 1))
    positive_weight, is_unbalanced = reader["scale_pos_weight"], reader["is_unbalance"]
    if name not in ("binary", "multiclassova") or (positive_weight == 1 and not is_unbalanced):
        return None
    parameter_name = "is_unbalance" if is_unbalanced else "scale_pos_weight"
    if name == "multiclassova":
        reader.reject(parameter_name, "not implemented for multiclassova")
        return None
    if is_unbalanced and positive_weight != 1:
        reader.reject(parameter_name, "it cannot be combined with scale_pos_weight")
    labels = (data._get_labels() > 0).astype(np.intp)
    counts = np.maximum(np.bincount(labels, minlength=2), 1)
    class_weights = counts.max() / counts if is_unbalanced else np.array([1, positive_weight])
    return np.asarray(class_weights[labels])


def _compute_base_scores(name: str, data: LabeledData, is_reweighted: bool) -> Array | None:
    """Returns None if LightGBM starts from the constant that minimizes the training loss."""
    if name not in ("huber", "fair") and not (name == "binary" and is_reweighted):
        return None
    labels, weights = data._get_labels(), data._get_row_weights()
    if name != "binary":
        return np.array([np.average(labels, weights=weights)])
    probability = np.clip(np.average(labels > 0, weights=weights), 1e-15, 1 - 1e-15)
    return np.array([np.log(probability / (1 - probability))])
