"""Imports CatBoost's JSON format, in which inputs and borders are float32."""

import json
import os
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from gbdt._data import Array
from gbdt._importers.catboost_features import CatBoostFeatures, Condition
from gbdt._importers.source_model import (
    CategorySplit,
    SourceModel,
    SourceTree,
    convert_source_model,
)
from gbdt._model import Model

Record = dict[str, Any]

# For each CatBoost loss, the link and the equivalent gbdt loss, if there is one. CatBoost predicts
# the raw scores of every other loss.
_LOSSES: dict[str, tuple[str, str | None]] = {
    "RMSE": ("identity", "squared_error"),
    "MultiRMSE": ("identity", "squared_error"),
    "MAE": ("identity", "absolute_error"),
    "Huber": ("identity", "huber"),
    "Quantile": ("identity", "quantile"),
    "Poisson": ("exp", "poisson"),
    "Tweedie": ("exp", "tweedie"),
    "RMSEWithUncertainty": ("mean_and_deviation", "gaussian"),
    "Logloss": ("two_classes", "log_loss"),
    "CrossEntropy": ("two_classes", "log_loss"),
    "Focal": ("two_classes", None),
    "MultiClass": ("softmax", "log_loss"),
    "MultiClassOneVsAll": ("sigmoid", None),
    "MultiLogloss": ("sigmoid", "log_loss"),
    "MultiCrossEntropy": ("sigmoid", "log_loss"),
}
_LABEL_TYPES: dict[str, Callable[[Any], Any]] = {"Integer": int, "Float": float, "Boolean": bool}


def from_catboost(model: Any, *, frame: Any = None) -> Model:
    """Convert a CatBoost model to a `Model` with the same predictions.

    Parameters
    ----------
    model : a fitted CatBoost model, or the path of a model that is saved as JSON or CBM
    frame : pandas.DataFrame or array, optional
        The training rows, which a model with categorical features requires. CatBoost stores only
        hashes of the categories and of their combinations.

    Returns
    -------
    Model
    """
    document = _load_document(model)
    try:
        return _convert_document(document, frame, hasattr(model, "predict_proba"))
    except (LookupError, TypeError) as error:
        if not isinstance(model, str | os.PathLike):
            raise
        raise _make_file_error(model) from error


def _make_file_error(path: object) -> ValueError:
    return ValueError(f"{path} is not a complete CatBoost model in JSON or CBM")


def _convert_document(document: Record, frame: Any, is_classifier: bool) -> Model:
    features = CatBoostFeatures(document, frame, _hash_categories)
    loss_name = document["model_info"].get("params", {}).get("loss_function", {}).get("type")
    link, loss = _LOSSES.get(loss_name, ("identity", None))
    scale, biases = document["scale_and_bias"]
    stored_trees = document.get("trees") or [*map(_nest_tree, document.get("oblivious_trees", []))]
    base_scores = np.array(biases, np.float64)
    trees = [_TreeBuilder(features, scale).build_tree(root) for root in stored_trees]
    is_multilabel = loss_name in ("MultiLogloss", "MultiCrossEntropy")
    if loss_name not in _LOSSES and is_classifier:
        raise ValueError(
            f"cannot import a CatBoost classifier with the loss {loss_name!r}: its link is unknown"
        )
    labels = None
    if link in ("two_classes", "softmax", "sigmoid"):
        class_parameters = {} if is_multilabel else document["model_info"].get("class_params", {})
        labels = _read_class_labels(class_parameters, max(len(base_scores), 2))
    return convert_source_model(
        SourceModel(
            library="CatBoost",
            column_count=features.column_count,
            feature_names=features.column_names,
            trees=trees,
            base_scores=base_scores,
            link=link,
            loss=loss,
            categories=dict(features.categories),
            keeps_all_categories=True,
            feature_nodes=features.nodes,
            labels=labels,
            independent_labels=is_multilabel,
        )
    )


def _load_document(model: Any) -> Any:
    if isinstance(model, str | os.PathLike):
        return _read_file(Path(model))
    if not hasattr(model, "get_cat_feature_indices") or not hasattr(model, "save_model"):
        raise TypeError(f"model must be a CatBoost model or a path, not a {type(model).__name__}")
    if model.is_fitted() and (
        model.get_text_feature_indices() or model.get_embedding_feature_indices()
    ):
        raise ValueError("cannot import a CatBoost model with text_features or embedding_features")
    return _save_as_json(model)


def _save_as_json(model: Any, pool: Any = None) -> Any:
    with TemporaryDirectory() as directory:
        path = Path(directory, "model.json")
        model.save_model(str(path), format="json", pool=pool)
        return json.loads(path.read_bytes())


def _read_file(path: Path) -> Any:
    data = path.read_bytes()
    if data.startswith(b"CBM1"):
        import catboost  # a JSON file with only numeric features does not need it

        try:
            return _load_document(catboost.CatBoost().load_model(str(path)))
        except catboost.CatBoostError as error:
            raise _make_file_error(path) from error
    try:
        return json.loads(data)
    except ValueError as error:
        raise _make_file_error(path) from error


def _hash_categories(texts: list[str]) -> Array:
    """Returns CatBoost's 32-bit hash of each text. It exports only the hashes of a Pool."""
    import catboost

    pool = catboost.Pool([[text] for text in texts], cat_features=[0])
    probe = catboost.CatBoostRegressor(1, depth=1, verbose=0, allow_writing_files=False)
    probe.set_params(thread_count=1).fit([["a"], ["b"]], [0, 1], cat_features=[0])
    entries = _save_as_json(probe, pool)["features_info"]["cat_features_hash"]
    hashes = {entry["value"]: entry["hash"] for entry in entries}
    for text in texts:
        if text not in hashes:  # CatBoost lists one text for each hash
            hashes[text] = _hash_categories([text])[0]
    return np.array([hashes[text] for text in texts], np.int64)


def _read_class_labels(class_parameters: Record, class_count: int) -> Array:
    names = class_parameters.get("class_names") or class_parameters.get("class_to_label")
    if not names:
        return np.arange(class_count)
    if len(names) != class_count:
        raise ValueError(
            f"cannot import a CatBoost model with {len(names)} class names, of which only "
            f"{class_count} occur in its training rows"
        )
    convert_label = _LABEL_TYPES.get(class_parameters["class_label_type"], str)
    return np.array([convert_label(name) for name in names])


def _nest_tree(tree: Record) -> Record:
    """Converts a symmetric tree to the nested form. Split i sets bit i of the leaf index."""
    weights = tree["leaf_weights"]
    values = np.reshape(tree["leaf_values"], (len(weights), -1)).tolist()
    nodes = [{"value": value, "weight": w} for value, w in zip(values, weights, strict=True)]
    for split in reversed(tree["splits"] or []):
        half = len(nodes) // 2
        nodes = [
            {"split": split, "left": left, "right": right}
            for left, right in zip(nodes[:half], nodes[half:], strict=True)
        ]
    return nodes[0]


class _TreeBuilder:
    """Converts one nested tree. A row goes right if the condition of a split is true."""

    def __init__(self, features: CatBoostFeatures, scale: float) -> None:
        self._features, self._scale = features, scale
        self._conditions: list[Condition | None] = []  # None for a leaf
        self._children: list[tuple[int, int]] = []
        self._leaves: dict[int, tuple[Any, float]] = {}  # the value and weight, by node index

    def build_tree(self, root: Record) -> SourceTree:
        self._add_node(root, {}, 1.0)
        conditions = [condition or Condition(0, 0.0) for condition in self._conditions]
        left, right = np.array(self._children).T
        leaves = list(self._leaves)
        leaf_values, leaf_weights = zip(*self._leaves.values(), strict=True)
        leaf_matrix = np.reshape(leaf_values, (len(leaves), -1)) * self._scale
        value, cover = np.zeros((len(left), leaf_matrix.shape[1])), np.zeros(len(left))
        value[leaves], cover[leaves] = leaf_matrix, leaf_weights
        return SourceTree(
            left=left,
            right=right,
            column=np.array([condition.slot for condition in conditions]),
            threshold=np.array([condition.threshold for condition in conditions]),
            missing_left=np.array([condition.missing_left for condition in conditions]),
            gain=_compute_gains(left, right, cover, value),
            cover=cover,
            value=value,
            category_splits={
                node: CategorySplit(np.array(condition.right_codes, np.int64), go_left=False)
                for node, condition in enumerate(conditions)
                if condition.right_codes is not None
            },
        )

    def _add_node(self, node: Record, outcomes: dict[Condition, bool], fraction: float) -> int:
        """Adds `node`, which the rows with `outcomes` reach, and returns its index.

        A target statistic can depend on other conditions. If no ancestor has tested one of them,
        it is tested first, and each copy of `node` gets half of the weight `fraction`.
        """
        index = len(self._children)
        self._children.append((-1, -1))
        if "split" not in node:
            self._conditions.append(None)
            self._leaves[index] = node["value"], node["weight"] * fraction
            return index
        condition, is_prerequisite = self._features.select_condition(node["split"], outcomes)
        self._conditions.append(condition)
        left, right = (node, node) if is_prerequisite else (node["left"], node["right"])
        fraction /= 2 if is_prerequisite else 1
        self._children[index] = (
            self._add_node(left, outcomes | {condition: False}, fraction),
            self._add_node(right, outcomes | {condition: True}, fraction),
        )
        return index


def _compute_gains(left: Array, right: Array, leaf_covers: Array, leaf_values: Array) -> Array:
    """CatBoost stores no gains. This is each split's share of the leaf values' sum of squares."""
    splits = np.flatnonzero(left >= 0)
    sums = np.column_stack([leaf_covers, leaf_values * leaf_covers[:, None]])
    # Each pass completes one more level, starting at the leaves.
    while not np.array_equal(
        totals := sums[left[splits]] + sums[right[splits]], sums[splits], True
    ):
        sums[splits] = totals
    squares = (sums[:, 1:] ** 2).sum(axis=1) / np.where(sums[:, 0] > 0, sums[:, 0], 1)
    return np.where(left >= 0, np.maximum(squares[left] + squares[right] - squares, 0), 0)
