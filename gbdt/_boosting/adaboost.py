"""AdaBoost, with native trees or with any scikit-learn estimator."""

import copy
from collections import deque
from collections.abc import Iterator
from dataclasses import field
from functools import cached_property
from itertools import islice
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import Tags, get_tags
from sklearn.utils.validation import check_is_fitted

from gbdt import _core
from gbdt._base import (
    DATASET_PARAMETERS,
    NativeEstimator,
    check_ensemble_table,
    check_estimator_type,
    check_target_present,
    estimator_dataclass,
    fit_base_estimator,
    inherit_input_tags,
    match_columns,
    normalize_sample_weight,
    raise_save_unsupported,
    record_columns,
    resolve_seed,
)
from gbdt._data import (
    Array,
    FloatArray,
    TrainingInput,
    check_labels,
    check_numeric_array,
    check_row_array,
    decode_raw_scores,
    encode_labels,
    find_classes,
    get_class_names,
    select_subset,
    squeeze_column,
)
from gbdt._model import Model, check_round_count
from gbdt._runtime import set_module

_NATIVE_TREE_PARAMETERS = "max_depth", *DATASET_PARAMETERS


@estimator_dataclass
class BaseAdaBoost(NativeEstimator):
    estimator: Any = field(default=None, kw_only=False)
    n_estimators: int = 50
    learning_rate: float = 1.0
    max_depth: int | None = None
    max_bins: int | Literal["auto"] = "auto"
    categorical_features: Any = "auto"
    text_features: Any = "auto"
    time_limit: float | None = None
    n_jobs: int | None = None
    random_state: int | np.random.RandomState | None = 0

    _parameter_table = "adaboost"
    _attributes_doc = """\
estimators_ : list
    The fitted base estimators. Only if `estimator` is set, in which case there is no `model_`.
estimator_weights_, estimator_errors_ : ndarray
    The weight and the weighted training error of each base estimator in the ensemble."""

    def __sklearn_tags__(self) -> Tags:
        return inherit_input_tags(super().__sklearn_tags__(), self.estimator)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "estimator_weights_")

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit the ensemble to `X` and `y`. If fitting fails, the estimator is unchanged.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
        y : array-like of shape (n_samples,)
        sample_weight : array-like of shape (n_samples,), optional
            The initial row weights. Rows of weight 0 are dropped.
        """
        check_target_present(self, y)
        fitted = copy.copy(self)
        for name in ("model_", "estimators_"):
            fitted.__dict__.pop(name, None)
        fit = fitted._fit_native_trees if self.estimator is None else fitted._fit_base_estimators
        result = fit(
            X,
            y,
            sample_weight,
            self._get_core_parameters(random_state=resolve_seed(self.random_state)),
        )
        fitted.estimator_weights_ = result.estimator_weights
        fitted.estimator_errors_ = result.estimator_errors
        self.__dict__ = fitted.__dict__
        return self

    @cached_property  # unlike a property, it is shadowed by the attribute that `fit` sets
    def estimators_(self) -> list[Any]:
        raise AttributeError(
            "estimators_ is set only if estimator is not None: use model_.trees() for native trees"
        )

    @property
    def feature_importances_(self) -> FloatArray:
        """The weighted mean of the base estimators' feature importances."""
        check_is_fitted(self)
        if self._is_native():
            importances = [
                _compute_tree_importances(tree, self.n_features_in_)
                for tree in self._get_model().trees()
            ]
        else:
            importances = [
                base_estimator.feature_importances_ for base_estimator in self.estimators_
            ]
        return np.asarray(np.average(importances, axis=0, weights=self.estimator_weights_))

    def staged_score(
        self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> Iterator[float]:
        """Yield the result of `score` after each boosting round."""
        return (
            self._score_function(y, predictions, sample_weight=sample_weight)
            for predictions in self.staged_predict(X)
        )

    def _is_native(self) -> bool:
        return "estimators_" not in self.__dict__

    def _get_model(self) -> Model:
        if not self._is_native():
            raise_save_unsupported(self)
        return super()._get_model()

    def _read_labels(self, training_input: TrainingInput, y: Any) -> Array:
        """Set the labels of `training_input`, and return the `y` to fit base estimators to."""
        raise NotImplementedError

    def _encode_predictions(self, predictions: Array) -> Array:
        """Convert a base estimator's predictions to the numeric labels that the core uses."""
        return np.ravel(predictions).astype(np.float64)

    def _encode_leaf_values(self, values: Array) -> Array:
        """The prediction of each leaf of a native tree, encoded like `_encode_predictions`."""
        return values[:, 0]

    def _fit_native_trees(
        self, X: Any, y: Any, weights: Any, parameters: dict[str, Any]
    ) -> _core.AdaBoostResult:
        training_input = self._make_unlabeled_input(X, weights, None)
        self._read_labels(training_input, y)
        result = _core.train_adaboost_trees(training_input, parameters)
        assert result.predictor is not None
        self._set_fitted_model(result.predictor)
        return result

    def _fit_base_estimators(
        self, X: Any, y: Any, sample_weight: Any, parameters: dict[str, Any]
    ) -> _core.AdaBoostResult:
        check_estimator_type(self.estimator, get_tags(self).estimator_type)
        for name in _NATIVE_TREE_PARAMETERS:
            if parameters[name] != self._get_default_params()[name]:
                raise ValueError(
                    f"{name} applies only to native trees, and has no effect if estimator is set"
                )
        X = check_ensemble_table(X)
        record_columns(self, X)
        weights = normalize_sample_weight(sample_weight, X.shape[0])
        training_input = TrainingInput(None, self._task, weights, weights=weights)
        labels = self._read_labels(training_input, y)
        weighted_rows = np.flatnonzero(weights)
        training_input.labels, training_input.weights = (
            training_input.labels[weighted_rows],
            weights[weighted_rows],
        )
        X, labels = select_subset(X, weighted_rows), labels[weighted_rows]
        base_estimators = []
        rng = np.random.default_rng(parameters["random_state"])

        def fit_and_predict(weights: Array) -> Array:
            base_estimators.append(fit_base_estimator(self.estimator, X, labels, weights, rng))
            return self._encode_predictions(base_estimators[-1].predict(X))

        result = _core.train_adaboost(training_input, parameters, fit_and_predict)
        self.estimators_ = base_estimators[: len(result.estimator_weights)]
        return result

    def _limit_rounds(self, stages: Iterator[Array], n_rounds: int | None) -> Iterator[Array]:
        if n_rounds is not None:
            check_round_count(n_rounds, len(self.estimators_), min_round_count=1)
        return islice(stages, n_rounds)

    def _iterate_base_predictions(self, X: Any) -> Iterator[Array]:
        """Yield the encoded predictions of each base estimator or native tree."""
        check_is_fitted(self)
        if not self._is_native():
            X = match_columns(self, X)
            return (
                self._encode_predictions(base_estimator.predict(X))
                for base_estimator in self.estimators_
            )
        pairs = zip(self._get_model()._leaf_values, self.apply(X).T, strict=True)
        return (self._encode_leaf_values(values)[leaves] for values, leaves in pairs)


def _compute_tree_importances(tree: dict[str, Any], column_count: int) -> Array:
    gains = np.bincount(tree["column"], tree["gain"], column_count)
    return gains / gains.sum() if gains.any() else gains


@set_module("gbdt")
@estimator_dataclass
class AdaBoostClassifier(ClassifierMixin, BaseAdaBoost):
    """An AdaBoost classifier that uses the SAMME algorithm.

    Each base estimator is fitted with more weight on the rows that the previous ones misclassified.

    Parameters
    ----------
    {parameters}

    Attributes
    ----------
    classes_ : ndarray
    n_classes_ : int
    {attributes}

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from gbdt import AdaBoostClassifier
    >>> X, y = load_iris(return_X_y=True)
    >>> AdaBoostClassifier().fit(X, y).predict(X[[0, 50, 100]])
    array([0, 1, 2])
    """

    _task = _core.Task.classification
    _score_function = staticmethod(accuracy_score)

    def predict(self, X: Any, *, n_rounds: int | None = None) -> Array:
        """Predict the class with the largest weighted vote, in the first `n_rounds` if set."""
        return decode_raw_scores(self._predict_raw(X, n_rounds), self.classes_)

    def predict_proba(self, X: Any, *, n_rounds: int | None = None) -> FloatArray:
        """Predict class probabilities as a softmax of the weighted votes.

        The probabilities rank rows well, but are not calibrated: they are too close to uniform.
        """
        return self._apply_link(self._predict_raw(X, n_rounds))

    def predict_log_proba(self, X: Any, *, n_rounds: int | None = None) -> FloatArray:
        """The logarithm of `predict_proba`."""
        return np.log(self.predict_proba(X, n_rounds=n_rounds))

    def decision_function(self, X: Any, *, n_rounds: int | None = None) -> FloatArray:
        """The weighted mean vote for each class.

        For two classes, the result is one value per row: the margin of `classes_[1]`.
        """
        return self._predict_raw(X, n_rounds) * self._other_class_count

    def staged_predict(self, X: Any) -> Iterator[Array]:
        """Yield the result of `predict` after each boosting round."""
        return (decode_raw_scores(raw, self.classes_) for raw in self._iterate_stages(X))

    def staged_predict_proba(self, X: Any) -> Iterator[FloatArray]:
        """Yield the result of `predict_proba` after each boosting round."""
        return map(self._apply_link, self._iterate_stages(X))

    def staged_decision_function(self, X: Any) -> Iterator[FloatArray]:
        """Yield the result of `decision_function` after each boosting round."""
        return (raw * self._other_class_count for raw in self._iterate_stages(X))

    @property
    def _other_class_count(self) -> int:
        return max(len(self.classes_) - 1, 1)

    def _predict_raw(self, X: Any, n_rounds: int | None) -> FloatArray:
        if self._is_native():
            return self._predict(X, None, _core.OutputKind.raw_scores, n_rounds)
        return deque(self._limit_rounds(self._iterate_stages(X), n_rounds), maxlen=1)[0]

    def _iterate_stages(self, X: Any) -> Iterator[FloatArray]:
        vote_sums = 0.0
        base_predictions = self._iterate_base_predictions(X)
        weights = self.estimator_weights_
        for votes, weight, total_weight in zip(
            base_predictions, weights, np.cumsum(weights), strict=True
        ):
            is_voted_class = votes[:, None] == np.arange(self.n_classes_)
            vote_sums = vote_sums + np.where(
                is_voted_class, weight, -weight / self._other_class_count
            )
            raw = np.asarray(vote_sums / (total_weight * self._other_class_count))
            yield squeeze_column(np.diff(raw) if self.n_classes_ == 2 else raw)

    def _apply_link(self, raw: FloatArray) -> FloatArray:
        return _core.apply_link("two_classes" if self.n_classes_ == 2 else "softmax", raw)

    def _read_labels(self, training_input: TrainingInput, y: Any) -> Array:
        row_count = len(training_input.labels)
        labels = check_row_array(check_labels(y, row_count, "y"), row_count, "y")
        self.classes_ = find_classes(labels, training_input.weights)
        self.n_classes_ = training_input.class_count = len(self.classes_)
        training_input.labels = encode_labels(labels, self.classes_, training_input.weights, "y")
        training_input.class_names = get_class_names(self.classes_)
        return np.asarray(self.classes_[training_input.labels.astype(np.intp)])

    def _encode_predictions(self, predictions: Array) -> Array:
        return np.searchsorted(self.classes_, np.ravel(predictions))

    def _encode_leaf_values(self, values: Array) -> Array:
        return decode_raw_scores(squeeze_column(values), np.arange(self.n_classes_))


@set_module("gbdt")
@estimator_dataclass
class AdaBoostRegressor(RegressorMixin, BaseAdaBoost):
    """An AdaBoost regressor that uses the AdaBoost.R2 algorithm.

    Each base estimator is fitted with more weight on the rows where the previous ones had the
    largest errors. The prediction is the weighted median of the base estimators' predictions.

    Parameters
    ----------
    {parameters}

    Attributes
    ----------
    {attributes}

    Examples
    --------
    >>> from sklearn.datasets import make_friedman1
    >>> from gbdt import AdaBoostRegressor
    >>> X, y = make_friedman1(1000, random_state=0)
    >>> AdaBoostRegressor().fit(X[:800], y[:800]).score(X[800:], y[800:]) > 0.7
    True
    """

    loss: str = "linear"

    _task = _core.Task.regression
    _score_function = staticmethod(r2_score)

    def predict(self, X: Any, *, n_rounds: int | None = None) -> FloatArray:
        """Predict the weighted median of the predictions of all base estimators, or `n_rounds`."""
        if self._is_native():
            return self._predict(X, n_rounds=n_rounds)
        base_predictions = self._limit_rounds(self._iterate_base_predictions(X), n_rounds)
        return self._compute_weighted_median(np.column_stack(list(base_predictions)))

    def staged_predict(self, X: Any) -> Iterator[FloatArray]:
        """Yield the result of `predict` after each boosting round."""
        predictions = np.column_stack(list(self._iterate_base_predictions(X)))
        return (
            self._compute_weighted_median(predictions[:, : count + 1])
            for count in range(predictions.shape[1])
        )

    def _compute_weighted_median(self, predictions: Array) -> FloatArray:
        order = predictions.argsort(axis=1)
        cumulative_weights = self.estimator_weights_[order].cumsum(axis=1)
        median_ranks = (cumulative_weights >= cumulative_weights[:, -1:] / 2).argmax(
            axis=1, keepdims=True
        )
        return np.take_along_axis(predictions, np.take_along_axis(order, median_ranks, 1), 1)[:, 0]

    def _read_labels(self, training_input: TrainingInput, y: Any) -> Array:
        row_count = len(training_input.labels)
        training_input.labels = check_numeric_array(check_labels(y, row_count, "y"), row_count, "y")
        return training_input.labels
