"""Random forest and extra-trees classifiers."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils import Tags

from bagging._base_forest import BaseForest
from gbdt import _core
from gbdt._base import estimator_dataclass
from gbdt._data import (
    Array,
    FloatArray,
    TrainingInput,
    check_known_classes,
    check_labels,
    compute_class_weights,
    decode_probabilities,
    encode_labels,
    find_classes,
    get_class_names,
)
from gbdt._runtime import set_module


@estimator_dataclass
class ForestClassifier(ClassifierMixin, BaseForest):
    criterion: str = "gini"
    max_features: float | str | None = "sqrt"
    class_weight: Any = None
    voting: str = "soft"

    _task = _core.Task.classification
    _attributes_doc = (
        BaseForest._attributes_doc
        + """
oob_decision_function_ : ndarray
    With `oob_score`, the out-of-bag probabilities. NaN for a row that was never out of bag.
classes_, n_classes_ : ndarray and int
    The class labels and the class count. With several targets, a list of each."""
    )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    def predict(self, X: Any) -> Array:
        """Predict the most probable class of each row. Ties go to the first in `classes_`."""
        return decode_probabilities(self.predict_proba(X), self.classes_)

    def predict_proba(self, X: Any, *, return_std: bool = False) -> Any:
        """Predict the trees' mean class probabilities, or `(mean, std)` if `return_std=True`.

        With several targets, `mean` and `std` are lists with one array per target.
        """
        mean = self._format_outputs(self._predict(X))
        return (mean, self._format_outputs(self._predict_tree_std(X))) if return_std else mean

    def predict_log_proba(self, X: Any) -> Any:
        """Return the natural logarithm of `predict_proba`."""
        with np.errstate(divide="ignore"):
            return self._format_outputs(np.log(self._predict(X)))

    def _format_outputs(self, columns: FloatArray) -> Any:
        if self.n_outputs_ == 1:
            return columns if columns.ndim == 2 else columns[:, None]
        return np.split(columns, np.cumsum(self.n_classes_[:-1]), axis=1)

    def _set_labels(self, training_input: TrainingInput, y: Any, is_warm_start: bool) -> Array:
        labels, weights = check_labels(y, len(training_input.labels), "y"), training_input.weights
        targets = labels.reshape(len(labels), -1 if len(labels) else 1).T
        classes = [find_classes(target, weights) for target in targets]
        if is_warm_start:
            fitted_classes = self.classes_ if self.n_outputs_ > 1 else [self.classes_]
            if len(fitted_classes) != len(classes):
                raise ValueError("warm_start cannot change the number of targets")
            classes = list(map(check_known_classes, classes, fitted_classes))
        indices = [
            encode_labels(*pair, weights, "y") for pair in zip(targets, classes, strict=True)
        ]
        training_input.weights = self._apply_class_weight(classes, indices, weights)
        training_input.class_names = get_class_names(np.concatenate(classes))
        self.n_outputs_: int = len(classes)
        if self.n_outputs_ == 1:
            self.classes_: Any = classes[0]
            self.n_classes_: Any = len(classes[0])
            training_input.labels, training_input.class_count = indices[0], self.n_classes_
            return labels
        self.classes_ = classes
        self.n_classes_ = training_input.class_counts = list(map(len, classes))
        indicators = [
            class_indices[:, None] == np.arange(class_count)
            for class_indices, class_count in zip(indices, self.n_classes_, strict=True)
        ]
        training_input.labels, training_input.task = np.hstack(indicators), _core.Task.regression
        return labels

    def _apply_class_weight(
        self, classes: list[Array], indices: list[Array], weights: Array | None
    ) -> Any:
        class_weights = self.class_weight
        if class_weights is None or str(class_weights) == "balanced_subsample":
            return weights
        if weights is not None and not (weights >= 0).all():
            return weights  # the core reports the invalid weight
        if isinstance(class_weights, str) or (
            isinstance(class_weights, Mapping) and len(classes) == 1
        ):
            class_weights = [class_weights] * len(classes)
        if not isinstance(class_weights, list) or len(class_weights) != len(classes):
            raise ValueError(
                "class_weight must be None, 'balanced', 'balanced_subsample' or a mapping, "
                f"and with several targets a list of mappings, not {self.class_weight!r}"
            )
        product = np.ones(len(indices[0])) if weights is None else weights.astype(np.float64)
        for class_weight, labels, class_indices in zip(
            class_weights, classes, indices, strict=True
        ):
            product *= compute_class_weights(class_weight, labels, class_indices, weights)[
                class_indices.astype(np.intp)
            ]
        return product


@set_module("bagging")
@estimator_dataclass
class RandomForestClassifier(ForestClassifier):
    """A random forest classifier.

    Each unpruned tree is fitted to a bootstrap sample, with columns sampled at each split.

    Parameters
    ----------
    {parameters}

    Attributes
    ----------
    {attributes}

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from bagging import RandomForestClassifier
    >>> X, y = load_iris(return_X_y=True)
    >>> RandomForestClassifier(oob_score=True, random_state=0).fit(X, y).oob_score_ > 0.9
    True
    """


@set_module("bagging")
@estimator_dataclass
class ExtraTreesClassifier(ForestClassifier):
    """An extremely randomized trees classifier.

    Each split chooses among one random threshold per sampled column.

    Parameters
    ----------
    {parameters}

    Attributes
    ----------
    {attributes}

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from bagging import ExtraTreesClassifier
    >>> X, y = load_iris(return_X_y=True)
    >>> ExtraTreesClassifier(random_state=0).fit(X, y).predict(X[[0, 50, 100]])
    array([0, 1, 2])
    """

    bootstrap: bool = False

    _uses_random_cuts = True
