"""Imports scikit-learn's fitted trees, forests and gradient boosting models."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.utils.validation import check_is_fitted

from gbdt._data import Array, is_missing
from gbdt._importers.source_model import (
    CategorySplit,
    SourceModel,
    SourceTree,
    convert_source_model,
    widen_float32_thresholds,
)
from gbdt._model import Model

_LINKS = {
    "IdentityLink": "identity",
    "LogLink": "exp",
    "LogitLink": "two_classes",
    "HalfLogitLink": "two_classes",
    "MultinomialLogit": "softmax",
}
_SHARED_LOSSES = (
    "squared_error",
    "absolute_error",
    "huber",
    "quantile",
    "poisson",
    "gamma",
    "log_loss",
)
_MAX_DENSE_CLASS_COUNT = 4  # above this, leaves are sparse: each has few nonzero classes


def from_sklearn(model: Any) -> Model:
    """Convert a scikit-learn tree model to a `Model` with the same predictions.

    Parameters
    ----------
    model : a fitted classifier or regressor
        A decision tree, a random forest, extra trees, gradient boosting or histogram-based
        gradient boosting.

    Returns
    -------
    Model

    Examples
    --------
    >>> from sklearn.tree import DecisionTreeClassifier
    >>> tree = DecisionTreeClassifier().fit([[0], [1]], ["no", "yes"])
    >>> from_sklearn(tree).predict([[0.4], [0.6]]).tolist()
    ['no', 'yes']
    """
    from sklearn import ensemble, tree  # slow to import, and loaded already if `model` is one

    readers = {
        (tree.DecisionTreeClassifier, tree.DecisionTreeRegressor): _read_forest,
        (ensemble.RandomForestClassifier, ensemble.RandomForestRegressor): _read_forest,
        (ensemble.ExtraTreesClassifier, ensemble.ExtraTreesRegressor): _read_forest,
        (
            ensemble.GradientBoostingClassifier,
            ensemble.GradientBoostingRegressor,
        ): _read_gradient_boosting,
        (
            ensemble.HistGradientBoostingClassifier,
            ensemble.HistGradientBoostingRegressor,
        ): _read_hist_gradient_boosting,
    }
    for estimator_types, read in readers.items():
        if isinstance(model, estimator_types):
            check_is_fitted(model)
            _require_inherited_predictions(model)
            return convert_source_model(read(model))
    raise TypeError(
        f"cannot import a {type(model).__name__}: model must be a decision tree, a random forest, "
        "extra trees or gradient boosting"
    )


def _require_inherited_predictions(model: Any) -> None:
    for name in ("predict", "predict_proba", "decision_function"):
        method = getattr(model, name, None)
        if method is not None and not method.__module__.startswith("sklearn."):
            raise ValueError(
                f"cannot import a {type(model).__name__}: it overrides {name}, so its trees may "
                "not determine its predictions"
            )


def _make_source_model(
    model: Any, trees: list[SourceTree], base_scores: Array, link: str
) -> SourceModel:
    loss = getattr(model, "loss", None)
    return SourceModel(
        library="scikit-learn",
        column_count=model.n_features_in_,
        feature_names=getattr(model, "feature_names_in_", None),
        trees=trees,
        base_scores=base_scores,
        link=link,
        loss=loss if loss in _SHARED_LOSSES else None,
        labels=model.classes_ if is_classifier(model) else None,
    )


def _read_forest(model: Any) -> SourceModel:
    if is_classifier(model) and model.n_outputs_ > 1:
        raise ValueError(
            f"cannot import a {type(model).__name__} with several outputs: "
            "a model has one list of classes"
        )
    trees = [_read_tree(estimator.tree_) for estimator in getattr(model, "estimators_", [model])]
    output_count = trees[0].value.shape[1]
    return replace(
        _make_source_model(model, trees, np.zeros(output_count), "identity"),
        divisor=len(trees),
        averages_rounds=True,
        sparse_leaves=is_classifier(model) and output_count > _MAX_DENSE_CLASS_COUNT,
    )


def _read_gradient_boosting(model: Any) -> SourceModel:
    if model.init not in (None, "zero"):
        raise ValueError(
            f"cannot import a {type(model).__name__} with init={model.init}: "
            "only a constant base score is supported"
        )
    trees = [
        _read_tree(estimator.tree_, output, model.learning_rate)
        for (_, output), estimator in np.ndenumerate(model.estimators_)
    ]
    base_scores = model._raw_predict_init(np.zeros((1, model.n_features_in_)))[0]
    source = _make_source_model(model, trees, base_scores, _get_link_name(model))
    # The exponential loss learns half the log-odds.
    return replace(source, divisor=0.5) if model.loss == "exponential" else source


def _get_link_name(model: Any) -> str:
    name = type(model._loss.link).__name__
    if name not in _LINKS:
        raise ValueError(f"cannot import a {type(model).__name__} whose loss has a {name}")
    return _LINKS[name]


def _read_tree(tree: Any, output: int = 0, scale: float | None = None) -> SourceTree:
    """scikit-learn rounds each value to float32, and compares it with a float64 threshold."""
    left, right, cover = tree.children_left, tree.children_right, tree.weighted_n_node_samples
    nearest = tree.threshold.astype(np.float32)
    rounded_down = np.where(
        nearest > tree.threshold, np.nextafter(nearest, np.float32(-np.inf)), nearest
    )
    impurity = tree.impurity * cover
    value = tree.value.reshape(tree.node_count, -1)
    return SourceTree(
        left=left,
        right=right,
        column=tree.feature,
        threshold=widen_float32_thresholds(rounded_down),
        missing_left=tree.missing_go_to_left,
        gain=impurity - impurity[left] - impurity[right],
        cover=cover,
        value=value if scale is None else value * scale,
        first_output=output,
    )


def _read_hist_gradient_boosting(model: Any) -> SourceModel:
    """Read a HistGradientBoosting model, whose trees index the categorical columns first."""
    columns = np.arange(model.n_features_in_)
    encoder_categories: dict[int, Array] = {}
    if model.is_categorical_ is not None:
        columns = np.argsort(~model.is_categorical_, kind="stable")
        encoder = model._preprocessor.named_transformers_["encoder"]
        encoder_categories = dict(zip(columns.tolist(), encoder.categories_, strict=False))
    categories = {
        column: [category for category in values if not is_missing(category)]
        for column, values in encoder_categories.items()
    }
    for column, values in encoder_categories.items():
        if len(values) > len(categories[column]) + 1:
            raise ValueError(
                f"cannot import a {type(model).__name__} that distinguishes None from NaN "
                f"in column {column}: both are imported as missing"
            )
    # scikit-learn treats None as the last category, whereas gbdt treats it as missing.
    none_codes = {
        column: len(categories[column])
        for column, values in encoder_categories.items()
        if values[-1] is None
    }
    trees = [
        _read_hist_tree(predictor, output, columns, categories, none_codes)
        for predictors in model._predictors
        for output, predictor in enumerate(predictors)
    ]
    source = _make_source_model(
        model, trees, model._baseline_prediction.ravel(), _get_link_name(model)
    )
    return replace(source, categories=dict(categories))


def _read_hist_tree(
    predictor: Any,
    output: int,
    columns: Array,
    categories: dict[int, list[Any]],
    none_codes: dict[int, int],
) -> SourceTree:
    nodes = predictor.nodes
    tree = SourceTree(
        left=np.where(nodes["is_leaf"], -1, nodes["left"].astype(np.int64)),
        right=nodes["right"].astype(np.int64),
        column=columns[nodes["feature_idx"]],
        threshold=nodes["num_threshold"],
        missing_left=nodes["missing_go_to_left"].astype(bool),
        gain=nodes["gain"],
        cover=nodes["count"],
        value=nodes["value"][:, None],
        first_output=output,
    )
    for node in np.flatnonzero(nodes["is_categorical"]).tolist():
        column, words = tree.column[node], predictor.raw_left_cat_bitsets[nodes["bitset_idx"][node]]
        left = np.unpackbits(words.view(np.uint8), bitorder="little").astype(bool)
        left_mask = left[: len(categories[column])]
        tree.category_splits[node] = CategorySplit.from_left_mask(
            left_mask, tree.missing_left[node]
        )
        if column in none_codes:
            tree.missing_left[node] = left[none_codes[column]]
    return tree
