"""Fitting and prediction with an arbitrary scikit-learn estimator as a base estimator."""

from typing import Any, NoReturn

import numpy as np
from numpy.typing import ArrayLike
from sklearn import config_context
from sklearn.base import clone, is_classifier
from sklearn.dummy import DummyClassifier
from sklearn.pipeline import Pipeline
from sklearn.utils import Tags, get_tags
from sklearn.utils.validation import has_fit_parameter

from gbdt import _core
from gbdt._data import Array, check_optional_numeric, select_subset


def normalize_sample_weight(
    sample_weight: ArrayLike | None, row_count: int, name: str = "sample_weight"
) -> Array:
    """Validates `sample_weight` and scales it so that the nonzero weights have mean 1."""
    raw_weights = check_optional_numeric(sample_weight, row_count, name)
    if raw_weights is None:
        return np.ones(row_count)
    _core.validate_weights(raw_weights, name)
    weights = raw_weights.astype(np.float64) / raw_weights.max()  # so the sum cannot overflow
    return np.asarray(weights / weights[weights > 0].mean())


def _is_estimator(candidate: Any) -> bool:
    return hasattr(candidate, "__sklearn_tags__") and not isinstance(candidate, type)


def check_estimator_type(
    estimator: Any, estimator_type: str, parameter_name: str = "estimator"
) -> None:
    """Raises unless `estimator` is an instance of `estimator_type`: 'classifier' or 'regressor'."""
    allowed_types = estimator_type, None
    if not _is_estimator(estimator) or get_tags(estimator).estimator_type not in allowed_types:
        raise ValueError(
            f"{parameter_name} must be an instance of a scikit-learn {estimator_type}, "
            f"not {estimator!r}"
        )


def find_nested_parameters(estimator: Any, name: str) -> dict[str, Any]:
    """Returns the parameters called `name` in `estimator` and its sub-estimators, by path."""
    parameters = estimator.get_params()
    return {path: value for path, value in parameters.items() if path.split("__")[-1] == name}


def clone_with_seeds(estimator: Any, rng: np.random.Generator, keep_seeds: bool = False) -> Any:
    """Clones `estimator` and seeds each nested `random_state`; with `keep_seeds`, only if None."""
    seeds = find_nested_parameters(estimator, "random_state")
    paths = sorted(path for path, seed in seeds.items() if seed is None or not keep_seeds)
    return clone_with_parameters(estimator, {path: int(rng.integers(2**31)) for path in paths})


def clone_with_parameters(estimator: Any, parameters: dict[str, Any]) -> Any:
    cloned = clone(estimator)
    cloned.set_params(**parameters)  # returns None for a FrozenEstimator
    return cloned


def supports_sample_weight(estimator: Any) -> bool:
    """Whether `estimator.fit`, or that of a pipeline's last step, accepts `sample_weight`."""
    if isinstance(estimator, Pipeline):
        return supports_sample_weight(estimator[-1])
    return bool(has_fit_parameter(estimator, "sample_weight"))


def _route_fit_argument(estimator: Any, name: str, value: Array) -> dict[str, Array]:
    """Returns the `fit` arguments that pass `value` to every step that accepts `name`."""
    if not isinstance(estimator, Pipeline):
        return {name: value} if has_fit_parameter(estimator, name) else {}
    steps = [(step_name, step) for step_name, step in estimator.steps if hasattr(step, "fit")]
    return {
        f"{step_name}__{path}": value
        for step_name, step in steps
        for path in _route_fit_argument(step, name, value)
    }


def fit_base_estimator(
    estimator: Any,
    X: Any,
    y: Array,
    weights: Array,
    rng: np.random.Generator,
    *,
    groups: Array | None = None,
    total_weight: float | None = None,
    keep_seeds: bool = False,
) -> Any:
    """Returns a seeded clone of `estimator`, fitted to the rows with nonzero weight.

    The weights are scaled to sum to `total_weight`, by default the number of those rows. If the
    estimator does not support `sample_weight`, each row is repeated in proportion to its weight,
    with stochastic rounding. An estimator that uses early stopping receives each row at most once.
    """
    base_estimator = clone_with_seeds(estimator, rng, keep_seeds)
    rows = np.flatnonzero(weights)
    scaled_weights = weights[rows] * ((total_weight or len(rows)) / weights[rows].sum())
    arguments = {}
    if not supports_sample_weight(base_estimator):
        cumulative_counts = np.floor(np.cumsum(scaled_weights) + rng.random())
        repeat_counts = np.diff(cumulative_counts, prepend=0).astype(np.intp)
        # Duplicates of validation rows in the training set would prevent early stopping.
        uses_early_stopping = any(find_nested_parameters(base_estimator, "early_stopping").values())
        rows = rows[repeat_counts > 0] if uses_early_stopping else np.repeat(rows, repeat_counts)
    elif (scaled_weights != 1).any():
        arguments = _route_fit_argument(base_estimator, "sample_weight", scaled_weights)
    if groups is not None:
        arguments |= _route_fit_argument(base_estimator, "groups", groups[rows])
    if is_classifier(base_estimator) and (y[rows] == y[rows[0]]).all():
        # Most classifiers reject a target with a single class.
        return DummyClassifier().fit(rows[:, None], y[rows])
    with config_context(enable_metadata_routing=False):  # routing forbids `step__argument`
        base_estimator.fit(select_subset(X, rows), y[rows], **arguments)
    return base_estimator


def predict_votes(base_estimator: Any, X: Any, classes: Array) -> Array:
    """Returns the predicted labels one-hot encoded, with a column for each of sorted `classes`."""
    class_indices = np.searchsorted(classes, np.ravel(base_estimator.predict(X)))
    return np.asarray(class_indices[:, None] == np.arange(len(classes)), dtype=np.float64)


def predict_aligned_proba(base_estimator: Any, X: Any, classes: Array) -> Array:
    """Returns probabilities with a column for each of the sorted `classes`.

    A class that `base_estimator` was not trained on has probability 0. An estimator without
    `predict_proba` gives one-hot votes.
    """
    if not hasattr(base_estimator, "predict_proba"):
        return predict_votes(base_estimator, X, classes)
    probabilities = base_estimator.predict_proba(X)
    aligned = np.zeros((len(probabilities), len(classes)))
    aligned[:, np.searchsorted(classes, base_estimator.classes_)] = probabilities
    return aligned


def inherit_input_tags(tags: Tags, base_estimator: Any) -> Tags:
    """Copies the NaN and sparse input tags of `base_estimator` to an ensemble's `tags`."""
    if _is_estimator(base_estimator):  # `fit` rejects any other value
        input_tags = get_tags(base_estimator).input_tags
        tags.input_tags.allow_nan, tags.input_tags.sparse = input_tags.allow_nan, input_tags.sparse
    return tags


def raise_save_unsupported(ensemble: Any) -> NoReturn:
    raise TypeError(
        f"a model file cannot store {type(ensemble).__name__}, whose base estimators may be "
        "arbitrary Python objects: use pickle or joblib.dump instead"
    )
