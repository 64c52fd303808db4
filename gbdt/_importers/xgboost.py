"""Imports XGBoost's JSON format, in which values and comparisons are float32."""

import json
import os
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from gbdt._data import Array
from gbdt._importers.source_model import (
    CategorySplit,
    SourceModel,
    SourceTree,
    convert_source_model,
    get_frame_categories,
    widen_float32_thresholds,
)
from gbdt._model import Model

# For each XGBoost objective, the link and the equivalent gbdt loss, if there is one.
_OBJECTIVES: dict[str, tuple[str, str | None]] = {
    "reg:squarederror": ("identity", "squared_error"),
    "reg:squaredlogerror": ("identity", None),
    "reg:absoluteerror": ("identity", "absolute_error"),
    "reg:pseudohubererror": ("identity", None),
    "reg:quantileerror": ("identity", "quantile"),
    "reg:logistic": ("sigmoid", "cross_entropy"),
    "reg:gamma": ("exp", "gamma"),
    "reg:tweedie": ("exp", "tweedie"),
    "count:poisson": ("exp", "poisson"),
    "survival:cox": ("exp", "cox"),
    "survival:aft": ("exp", None),
    "binary:logistic": ("sigmoid", "log_loss"),
    "binary:logitraw": ("identity", None),
    "multi:softmax": ("softmax", "log_loss"),
    "multi:softprob": ("softmax", "log_loss"),
    "rank:ndcg": ("identity", "lambdarank"),
    "rank:map": ("identity", "map"),
    "rank:pairwise": ("identity", "pairwise"),
}
_MIN_PROBABILITY = np.float32(1e-6)  # XGBoost clips a base score to this
_BASE_SCORE_CLIPPING_VERSION = [3, 2]
_QUANTILE_SORTING_VERSION = [3, 4]


def from_xgboost(model: Any, *, frame: Any = None) -> Model:
    """Convert an XGBoost model to a `Model` with the same predictions.

    Parameters
    ----------
    model : xgboost.Booster, a fitted XGBoost estimator, or the path of a saved model
        After early stopping, the trees that XGBoost's `predict` uses are imported: those up to the
        best iteration for an estimator or its file, and all trees for a Booster or its file.
    frame : pandas.DataFrame, optional
        The training frame, or an empty slice of it. It supplies the categories that XGBoost does
        not record: all categories before version 3.1, and in version 3.2 those of a sliced model
        (such as one from `save_best`) and non-ASCII strings.

    Returns
    -------
    Model
    """
    document = _load_document(model)
    learner = document["learner"]
    booster, model_parameters = learner["gradient_booster"], learner["learner_model_param"]
    if booster["name"] not in ("gbtree", "dart"):
        raise ValueError(f"cannot import XGBoost's {booster['name']} booster: it has no trees")
    objective = learner["objective"]["name"]
    if objective not in _OBJECTIVES:
        raise ValueError(
            f"cannot import an XGBoost model with the objective {objective!r}: "
            "its link is not supported"
        )
    link, loss = _OBJECTIVES[objective]
    output_count = max(
        int(model_parameters["num_class"]), int(model_parameters.get("num_target", 1))
    )
    if loss == "quantile" and output_count > 1 and document["version"] >= _QUANTILE_SORTING_VERSION:
        link = "sorted"
    estimator_type = _get_estimator_type(model, learner["attributes"])
    labels = _get_class_labels(estimator_type, objective, output_count)

    forest = booster.get("gbtree", booster)["model"]
    tree_count = len(forest["trees"])
    if estimator_type is not None and "best_iteration" in learner["attributes"]:
        tree_count = _count_trees(
            forest, int(learner["attributes"]["best_iteration"]) + 1, output_count
        )
    weights = booster.get("weight_drop") or forest.get("weight_drop") or [1.0] * tree_count
    column_count = int(model_parameters["num_feature"])
    column_categories = _read_categories(learner, forest, frame)
    is_boosted_forest = int(forest["gbtree_model_param"].get("num_parallel_tree", 1)) > 1
    return convert_source_model(
        SourceModel(
            library="XGBoost",
            column_count=column_count,
            feature_names=learner.get("feature_names") or None,
            trees=list(map(_read_tree, forest["trees"][:tree_count], forest["tree_info"], weights)),
            base_scores=np.resize(
                _parse_base_scores(model_parameters["base_score"], link, document["version"]),
                output_count,
            ),
            link="two_classes" if labels is not None and output_count == 1 else link,
            loss=loss,
            trees_per_round=_count_trees(forest, 1, output_count) if is_boosted_forest else None,
            categories=column_categories,
            code_columns=[
                column for column, categories in column_categories.items() if categories is None
            ],
            labels=labels,
            independent_labels=labels is not None and link == "sigmoid" and output_count > 1,
            absent_is_missing=True,
        )
    )


def _load_document(model: Any) -> Any:
    if isinstance(model, dict):
        return model
    if isinstance(model, str | os.PathLike):
        return _read_file(Path(model))
    if hasattr(model, "get_booster"):
        if model.missing is not None and not np.isnan(model.missing):
            raise ValueError(
                f"cannot import an XGBoost model with missing={model.missing}: only NaN is "
                "missing. Import its get_booster(), and pass NaN in place of that value"
            )
        model = model.get_booster()
    if not hasattr(model, "save_raw"):
        raise TypeError(
            f"model must be an XGBoost Booster, estimator or path, not a {type(model).__name__}"
        )
    return json.loads(model.save_raw("json"))


def _read_file(path: Path) -> Any:
    data = path.read_bytes()
    try:
        if not data.startswith(b"{L"):
            document = json.loads(data)
            return {name: document[name] for name in ("version", "learner")}
        import xgboost  # needed only for UBJSON files

        return _load_document(xgboost.Booster(model_file=bytearray(data)))
    except (ValueError, KeyError, TypeError) as error:
        raise ValueError(f"{path} is not a complete XGBoost model in JSON or UBJSON") from error


def _get_estimator_type(model: Any, attributes: dict[str, str]) -> str | None:
    """The estimator type of `model`, or of the estimator that saved it. None for a Booster."""
    if hasattr(model, "get_booster"):
        return "classifier" if hasattr(model, "predict_proba") else "regressor"
    if hasattr(model, "save_raw") or "scikit_learn" not in attributes:
        return None
    return str(json.loads(attributes["scikit_learn"]).get("_estimator_type"))


def _get_class_labels(
    estimator_type: str | None, objective: str, output_count: int
) -> Array | None:
    if estimator_type == "classifier" and _OBJECTIVES[objective][0] not in ("sigmoid", "softmax"):
        raise ValueError(
            f"cannot import an XGBoost classifier with the objective {objective!r}, which gives "
            "no probabilities: import its get_booster() for the scores"
        )
    is_classification = estimator_type == "classifier" or objective == "multi:softmax"
    if is_classification or (
        estimator_type is None and objective in ("binary:logistic", "multi:softprob")
    ):
        return np.arange(max(output_count, 2))
    return None


def _count_trees(forest: dict[str, Any], round_count: int, output_count: int) -> int:
    if "iteration_indptr" in forest:
        return int(forest["iteration_indptr"][: round_count + 1][-1])
    return (
        round_count * output_count * int(forest["gbtree_model_param"].get("num_parallel_tree", 1))
    )


def _parse_base_scores(base_score: str, link: str, version: list[int]) -> Array:
    """Convert `base_score` to raw scores. It is stored after the link, except for softmax."""
    base = np.array(base_score.strip("[]").split(","), np.float32)
    if link == "sigmoid":
        if version >= _BASE_SCORE_CLIPPING_VERSION:
            base = np.clip(base, _MIN_PROBABILITY, 1 - _MIN_PROBABILITY)
        base = -np.log(1 / base - 1)
    return np.log(base) if link == "exp" else base


def _read_categories(
    learner: dict[str, Any], forest: dict[str, Any], frame: Any
) -> dict[int, Sequence[Any] | None]:
    names, types = learner.get("feature_names"), learner.get("feature_types", [])
    frame_categories = {} if frame is None else _read_frame_categories(learner, frame)
    stored = forest.get("cats", {}).get("enc")
    # XGBoost gives a frame's numeric columns the types 'int', 'float' and 'i', but never 'q'.
    may_be_from_frame = bool(names) and "q" not in types
    column_categories: dict[int, Sequence[Any] | None] = {}
    for column in sorted(_find_categorical_columns(types, forest)):
        column_label = f"column {(names[column] if names else column)!r}"
        if not stored:
            if frame is None and may_be_from_frame:
                raise ValueError(
                    f"this XGBoost model does not record the categories of {column_label}, "
                    "as after slicing, save_best or training before version 3.1: "
                    "pass the training frame as frame="
                )
            column_categories[column] = frame_categories.get(column)
        elif _is_truncated(stored[column]):
            column_categories[column] = _restore_truncated_categories(
                stored[column], frame_categories.get(column), column_label
            )
        else:
            # A column has no categories if it holds integers that `feature_types` declared.
            column_categories[column] = decode_categories(stored[column]) or None
    return column_categories


def _find_categorical_columns(feature_types: list[str], forest: dict[str, Any]) -> set[int]:
    """Also checks the splits, because a Booster's `feature_types` can be cleared."""
    return {column for column, feature_type in enumerate(feature_types) if feature_type == "c"} | {
        tree["split_indices"][node]
        for tree in forest["trees"]
        for node in tree.get("categories_nodes", [])
    }


def _read_frame_categories(learner: dict[str, Any], frame: Any) -> dict[int, list[Any]]:
    """The categories in `frame`, after checking that its columns are those of the model."""
    categories = get_frame_categories(frame, int(learner["learner_model_param"]["num_feature"]))
    for name, frame_name in zip(learner.get("feature_names", []), frame.columns, strict=False):
        if name != str(frame_name):
            raise ValueError(f"frame has the column {frame_name!r} where the model has {name!r}")
    for column, feature_type in enumerate(learner.get("feature_types", [])):
        if feature_type != "c" and column in categories:
            raise ValueError(
                f"column {frame.columns[column]!r} is categorical in frame, but not in the model"
            )
    return categories


def decode_categories(stored: dict[str, Any]) -> list[Any]:
    """Decode the integer or string categories of one column."""
    if "offsets" not in stored:
        return list(stored["values"])
    text = _get_category_bytes(stored)
    return [text[start:end].decode() for start, end in pairwise(stored["offsets"])]


def _get_category_bytes(stored: dict[str, Any]) -> bytes:
    """The concatenated strings: unsigned `utf8_bytes`, or signed `values` in XGBoost 3.2."""
    key = "utf8_bytes" if "utf8_bytes" in stored else "values"
    return bytes(byte & 0xFF for byte in stored[key])


def _is_truncated(stored: dict[str, Any]) -> bool:
    """The offsets into `values` count characters and not bytes, so only ASCII is intact."""
    return "offsets" in stored and "values" in stored and not _get_category_bytes(stored).isascii()


def _restore_truncated_categories(
    stored: dict[str, Any], frame_categories: list[Any] | None, column_label: str
) -> list[Any]:
    frame_text = "".join(map(str, frame_categories or [])).encode()
    if (
        frame_categories is None
        or len(frame_categories) != len(stored["offsets"]) - 1
        or not frame_text.startswith(_get_category_bytes(stored))
    ):
        raise ValueError(
            f"{column_label} has categories that are not ASCII, which XGBoost truncates: "
            "pass the training frame as frame="
        )
    return frame_categories


def _read_tree(stored: dict[str, Any], output: int, weight: float) -> SourceTree:
    left, right = np.array(stored["left_children"]), np.array(stored["right_children"])
    conditions = np.array(stored["split_conditions"], np.float32)
    leaf_size = int(stored["tree_param"]["size_leaf_vector"])
    if leaf_size <= 1:
        value = conditions[:, None]
    elif "leaf_weights" in stored:  # `right` stores a leaf's row index in leaf_weights
        leaf_weights = np.array(stored["leaf_weights"], np.float32).reshape(-1, leaf_size)
        value = leaf_weights[np.where(left < 0, right, 0)]
    else:
        value = np.array(stored["base_weights"], np.float32).reshape(-1, leaf_size)
    tree = SourceTree(
        left=left,
        right=right,
        column=np.array(stored["split_indices"]),
        # Values below the condition go left.
        threshold=widen_float32_thresholds(np.nextafter(conditions, np.float32(-np.inf))),
        missing_left=np.array(stored["default_left"]),
        gain=np.array(stored.get("loss_changes", np.zeros(len(left)))),
        cover=np.array(stored.get("sum_hessian", np.zeros(len(left)))),
        value=value.astype(np.float64) * weight,
        first_output=output,
    )
    codes = np.array(stored.get("categories", []), np.int64)
    keys = ("categories_nodes", "categories_segments", "categories_sizes")
    for node, start, size in zip(*(stored.get(key, []) for key in keys), strict=True):
        tree.category_splits[node] = CategorySplit(codes[start : start + size], go_left=False)
    return tree
