"""Gradient boosting for classification."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin
from sklearn.metrics import accuracy_score
from sklearn.utils import Tags

from gbdt import _core
from gbdt._base import estimator_dataclass
from gbdt._boosting.gradient_boosting import Auto
from gbdt._boosting.pointwise import PointwiseBoosting
from gbdt._data import (
    Array,
    FloatArray,
    TrainingInput,
    check_known_classes,
    check_labels,
    check_numeric_array,
    compute_class_weights,
    copy_to_host,
    decode_raw_scores,
    encode_labels,
    find_classes,
    get_class_names,
)
from gbdt._runtime import SOFT_LABEL_LOSSES, set_module


class ClassifierOutputMixin(ClassifierMixin):
    """Encodes class labels for the core, and decodes raw scores, for any boosting estimator."""

    _predict: Callable[..., FloatArray]
    _iterate_stages: Callable[..., Iterator[FloatArray]]

    _task = _core.Task.classification

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    def predict(
        self, X: Any, *, offset: ArrayLike | None = None, n_rounds: int | None = None
    ) -> Array:
        """Predict the most probable class of each row, or a 0/1 indicator matrix if multilabel.

        With `n_rounds`, this and the other prediction methods use only the first `n_rounds` rounds.
        """
        return self._decode_scores(self.decision_function(X, offset=offset, n_rounds=n_rounds))

    def predict_proba(
        self, X: Any, *, offset: ArrayLike | None = None, n_rounds: int | None = None
    ) -> FloatArray:
        """Predict the probability of each class or label, in the order of `classes_`."""
        return self._ensure_2d(self._predict(X, offset, n_rounds=n_rounds))

    def decision_function(
        self, X: Any, *, offset: ArrayLike | None = None, n_rounds: int | None = None
    ) -> FloatArray:
        """Predict raw scores: the log-odds of `classes_[1]` if binary, otherwise one per class."""
        return self._predict(X, offset, _core.OutputKind.raw_scores, n_rounds)

    def staged_predict(self, X: Any, *, offset: ArrayLike | None = None) -> Iterator[Array]:
        """Yield the result of `predict` after each boosting round."""
        return map(self._decode_scores, self.staged_decision_function(X, offset=offset))

    def staged_predict_proba(
        self, X: Any, *, offset: ArrayLike | None = None
    ) -> Iterator[FloatArray]:
        """Yield the result of `predict_proba` after each boosting round."""
        return map(self._ensure_2d, self._iterate_stages(X, offset))

    def staged_decision_function(
        self, X: Any, *, offset: ArrayLike | None = None
    ) -> Iterator[FloatArray]:
        """Yield the result of `decision_function` after each boosting round."""
        return self._iterate_stages(X, offset, raw_scores=True)

    def score(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        offset: ArrayLike | None = None,
    ) -> float:
        """Return the accuracy of the predictions for `X` against the labels `y`."""
        y, sample_weight = copy_to_host(y), copy_to_host(sample_weight)
        return float(accuracy_score(y, self.predict(X, offset=offset), sample_weight=sample_weight))

    def _decode_scores(self, scores: FloatArray) -> Array:
        if self._indicator_dtype is not None:
            return (scores > 0).astype(self._indicator_dtype)
        return decode_raw_scores(scores, self.classes_)

    def _ensure_2d(self, probabilities: FloatArray) -> FloatArray:
        return probabilities if probabilities.ndim == 2 else probabilities[:, None]

    def _get_label_values(self) -> Array | None:
        if self.loss in SOFT_LABEL_LOSSES or self._indicator_dtype is not None:
            return None
        return self.classes_

    def _read_labels(self, training_input: TrainingInput, y: Any, suffix: str) -> None:
        row_count, name = len(training_input.labels), f"y{suffix}"
        labels = check_labels(y, row_count, name)
        if self.loss in SOFT_LABEL_LOSSES or labels.ndim == 2:
            self._read_numeric_labels(training_input, labels, suffix)
        else:
            self._read_class_labels(training_input, labels, suffix)
        training_input.class_names = get_class_names(self.classes_)

    def _read_numeric_labels(
        self, training_input: TrainingInput, labels: Array, suffix: str
    ) -> None:
        """Read labels that are probabilities or a multilabel indicator matrix."""
        has_soft_labels = self.loss in SOFT_LABEL_LOSSES
        if self.class_weight is not None:
            raise ValueError("class_weight needs one label per row in y: use sample_weight instead")
        training_input.labels = check_numeric_array(
            labels, len(labels), f"y{suffix}", allow_2d=True
        )
        training_input.class_count = 0 if has_soft_labels else 2
        if not suffix:
            self._set_classes(np.arange(labels.shape[1] if labels.ndim == 2 else 2))
            self._indicator_dtype = None if has_soft_labels else training_input.labels.dtype

    def _read_class_labels(self, training_input: TrainingInput, labels: Array, suffix: str) -> None:
        weights = training_input.weights
        if not suffix:
            self._indicator_dtype = None
            self._set_classes(self._find_classes(labels, weights))
        training_input.labels = encode_labels(labels, self.classes_, weights, f"y{suffix}")
        training_input.class_count = len(self.classes_)
        if self.class_weight is None or (weights is not None and not (weights >= 0).all()):
            return  # the core reports an invalid sample weight
        if not suffix:
            self._class_weights = self._compute_class_weights(training_input.labels, weights)
        row_class_weights = self._class_weights[training_input.labels.astype(np.intp)]
        training_input.weights = (
            row_class_weights if weights is None else row_class_weights * weights
        )

    def _find_classes(self, labels: Array, weights: Array | None) -> Array:
        return find_classes(labels, weights)

    def _compute_class_weights(self, indices: Array, weights: Array | None) -> Array:
        return compute_class_weights(self.class_weight, self.classes_, indices, weights)

    def _set_classes(self, classes: Array) -> None:
        if (init_classes := getattr(self, "_init_classes", None)) is not None:
            classes = check_known_classes(classes, init_classes, "init_model")
        elif hasattr(self, "model_") and self.warm_start:
            classes = check_known_classes(classes, self.classes_)
        self.classes_: Array = classes


@set_module("gbdt")
@estimator_dataclass
class GBDTClassifier(ClassifierOutputMixin, PointwiseBoosting):
    """Gradient-boosted trees for classification.

    `y` contains class labels of any type, or a 0/1 indicator matrix for multilabel classification.
    With `loss='cross_entropy'`, `y` contains probabilities: one column for the positive class, or
    one per class. `loss` may also be a function that maps class indices and raw scores to
    `(gradient, hessian)`.

    Parameters
    ----------
    {parameters}

    Attributes
    ----------
    classes_ : ndarray
        The labels, in the order of `predict_proba`'s columns.
    {attributes}

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from gbdt import GBDTClassifier
    >>> X, y = load_iris(return_X_y=True)
    >>> GBDTClassifier().fit(X, y).predict(X[[0, 50, 100]])
    array([0, 1, 2])
    """

    sketch_size: int | Auto = "auto"
    class_weight: Any = None
