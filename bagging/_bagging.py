"""Bagging of any scikit-learn estimator."""

from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils.metaestimators import available_if

from bagging._base_bagging import BaseBagging
from bagging._forest_classifier import RandomForestClassifier
from bagging._forest_regressor import RandomForestRegressor
from gbdt._base import (
    estimator_dataclass,
    predict_aligned_proba,
    predict_votes,
)
from gbdt._data import (
    Array,
    check_labels,
    check_no_missing,
    check_numeric_array,
    decode_probabilities,
    encode_labels,
    find_classes,
)
from gbdt._runtime import set_module


@set_module("bagging")
@estimator_dataclass
class BaggingRegressor(RegressorMixin, BaseBagging):
    """A bagging ensemble that averages clones of a regressor fitted to random samples.

    Parameters
    ----------
    {shared}
    oob_prediction_ : ndarray
        The out-of-bag predictions, with NaN for a row that was never out of bag.

    Examples
    --------
    >>> from sklearn.datasets import make_friedman1
    >>> from bagging import BaggingRegressor
    >>> X, y = make_friedman1(500, random_state=0)
    >>> model = BaggingRegressor(n_estimators=30, oob_score=True).fit(X, y)
    >>> model.oob_score_ > 0.75
    True
    >>> mean, std = model.predict(X, return_std=True)
    """

    def predict(self, X: Any, *, return_std: bool = False) -> Any:
        """Predict the mean of the base estimators, or `(mean, std)` if `return_std=True`."""
        return self._predict(X, return_std)

    def _make_default_estimator(self) -> Any:
        return RandomForestRegressor(1, bootstrap=False, max_features=None)

    def _check_targets(self, y: Any, weights: Array) -> Array:
        targets = check_numeric_array(y, len(weights), "y", allow_2d=True)
        check_no_missing(targets, "y")
        return targets.astype(np.float64)

    def _compute_outputs(self, base_estimator: Any, X: Any, target: int) -> Array:
        return np.asarray(base_estimator.predict(X))

    def _format_outputs(self, columns: Array) -> Array:
        return columns[:, 0] if columns.shape[1] == 1 else columns


@set_module("bagging")
@estimator_dataclass
class BaggingClassifier(ClassifierMixin, BaseBagging):
    """A bagging ensemble that combines clones of a classifier fitted to random samples.

    Parameters
    ----------
    voting : 'soft' or 'hard', default='soft'
        Whether to average the base estimators' probabilities or their votes. A base estimator
        without `predict_proba` always votes.
    {shared}
    oob_decision_function_ : ndarray
        Out-of-bag probabilities, as from `predict_proba`. NaN for a row never out of bag.
    classes_, n_classes_ : ndarray and int
        The class labels and the class count. With several targets, a list of each.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.neighbors import KNeighborsClassifier
    >>> from bagging import BaggingClassifier
    >>> X, y = load_iris(return_X_y=True)
    >>> BaggingClassifier(KNeighborsClassifier()).fit(X, y).predict(X[[0, 50, 100]])
    array([0, 1, 2])
    """

    voting: str = "soft"

    def predict(self, X: Any) -> Array:
        """Predict the most probable class of each row. Ties go to the first in `classes_`."""
        return decode_probabilities(self.predict_proba(X), self.classes_)

    def predict_proba(self, X: Any, *, return_std: bool = False) -> Any:
        """Predict the mean class probabilities, or `(mean, std)` if `return_std=True`.

        With several targets, `mean` and `std` are lists with one array per target.
        """
        return self._predict(X, return_std)

    def predict_log_proba(self, X: Any) -> Any:
        """Return the natural logarithm of `predict_proba`."""
        with np.errstate(divide="ignore"):
            return self._format_outputs(np.log(self._average_outputs(X, self._compute_outputs)))

    @available_if(lambda self: hasattr(self.estimator, "decision_function"))  # type: ignore[untyped-decorator]
    def decision_function(self, X: Any) -> Array:
        """Average the base estimators' `decision_function`. Each must have seen every class."""

        def predict_scores(base_estimator: Any, X: Any, target: int) -> Array:
            if len(base_estimator.classes_) < len(self._target_classes[target]):
                raise ValueError(
                    "a sample lacks a class, so decision_function cannot be averaged: "
                    "use predict_proba"
                )
            return np.asarray(base_estimator.decision_function(X))

        mean = self._average_outputs(X, predict_scores)
        return mean[:, 0] if mean.shape[1] == 1 else mean

    def _make_default_estimator(self) -> Any:
        return RandomForestClassifier(1, bootstrap=False, max_features=None)

    def _check_parameters(self) -> None:
        super()._check_parameters()
        if self.voting not in ("soft", "hard"):
            raise ValueError(f"voting must be 'soft' or 'hard', not {self.voting!r}")

    def _check_targets(self, y: Any, weights: Array) -> Array:
        labels = check_labels(y, len(weights), "y")
        targets = labels.reshape(len(labels), -1).T
        if not self.estimators_:
            self._target_classes = [find_classes(target, weights) for target in targets]
        counts, several = list(map(len, self._target_classes)), len(self._target_classes) > 1
        self.classes_ = self._target_classes if several else self._target_classes[0]
        self.n_classes_ = counts if several else counts[0]
        if len(targets) != len(self._target_classes):
            return labels  # `fit` raises an error for the changed target count
        # Object labels are cast to the dtype of the classes, which base estimators require.
        pairs = zip(targets, self._target_classes, strict=True)
        cast_targets = [
            classes[encode_labels(target, classes, weights, "y")] for target, classes in pairs
        ]
        return np.column_stack(cast_targets) if several else cast_targets[0]

    def _compute_outputs(self, base_estimator: Any, X: Any, target: int) -> Array:
        predict = predict_votes if self.voting == "hard" else predict_aligned_proba
        return predict(base_estimator, X, self._target_classes[target])

    def _format_outputs(self, columns: Array) -> Any:
        parts = np.split(
            columns, np.cumsum([len(c) for c in self._target_classes[:-1]], dtype=int), 1
        )
        return parts if len(parts) > 1 else parts[0]
