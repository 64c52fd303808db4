"""Decomposes an estimator's error into bias, variance and noise, by resampling.

Two models fitted to disjoint rows are independent. On test rows, half the squared difference of
their predictions estimates the variance, and the product of their errors estimates the remaining
error. Both estimates are unbiased for any number of resamples. Bootstrap samples overlap, and would
report part of the variance as bias.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from numbers import Integral
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import is_classifier
from sklearn.utils import check_scalar

from gbdt._base import (
    check_ensemble_table,
    check_estimator_type,
    fit_base_estimator,
    fit_in_parallel,
    normalize_sample_weight,
    predict_aligned_proba,
    resolve_seed,
)
from gbdt._data import (
    Array,
    check_no_missing,
    check_numeric_array,
    check_row_array,
    encode_groups,
    encode_labels,
    find_classes,
    select_subset,
)
from gbdt._runtime import VersionedState, set_module

_FOLD_COUNT = 5  # one test fold, and two training folds for each of the two fits

_REMEDY_REASONS = {
    "bag": "at least 40%, and averaging removes variance",
    "boost": "under 25%, and boosting removes bias",
    "stack": "between 25% and 40%, and a blend of unlike models can reduce both",
}


@set_module("gbdt")
@dataclass(frozen=True)
class BiasVariance(VersionedState):
    """The result of `bias_variance`. Printing it shows a summary.

    Attributes
    ----------
    metric : 'squared error' or 'Brier score'
    bias : float
        The squared bias, including the noise if `noise` is None. An estimate near 0 may be
        negative.
    variance : float
        The variance of the predictions across training sets.
    noise : float or None
        The irreducible error. None unless `truth` was passed.
    training_rows : int
        The number of rows in the training sets that the estimates apply to.
    """

    metric: str
    bias: float
    variance: float
    noise: float | None
    training_rows: int

    @property
    def error(self) -> float:
        """The expected error on new rows: the sum of `bias`, `variance` and `noise`."""
        return self.bias + self.variance + (self.noise or 0)

    @property
    def variance_share(self) -> float:
        """The fraction of `bias + variance` that is variance."""
        return self.variance / (max(self.bias, 0) + self.variance) if self.variance else 0.0

    @property
    def remedy(self) -> Literal["bag", "boost", "stack"]:
        """'bag' if `variance_share` is at least 0.4, 'boost' if under 0.25, and else 'stack'."""
        fraction = self.variance_share
        if fraction >= 0.4:
            return "bag"
        return "boost" if fraction < 0.25 else "stack"

    def __str__(self) -> str:
        bias_label = "bias^2 + noise" if self.noise is None else "bias^2"
        components = {bias_label: self.bias, "variance": self.variance, "noise": self.noise}
        lines = [
            f"{self.metric} {self.error:.4g}, when fitted to {self.training_rows:,} rows",
            *(
                f"  {name:<15}{value:.4g}"
                for name, value in components.items()
                if value is not None
            ),
            f"Remedy: {self.remedy}. "
            f"Variance is {self.variance_share:.0%} of {bias_label} + variance: "
            f"{_REMEDY_REASONS[self.remedy]}.",
        ]
        if self.noise is None:
            lines.append("Only `truth` can separate bias from noise, which no remedy reduces.")
        return "\n".join(lines)


def bias_variance(
    estimator: Any,
    X: Any,
    y: ArrayLike,
    *,
    truth: Callable[[Any], ArrayLike] | ArrayLike | None = None,
    n_resamples: int = 10,
    sample_weight: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    n_jobs: int | None = None,
    random_state: int | np.random.RandomState | None = 0,
) -> BiasVariance:
    """Decompose squared error or the Brier score into bias and variance, and suggest a remedy.

    Each resample fits two clones of `estimator` to disjoint sets of 40% of the rows, and tests both
    on the remaining 20%. The estimates therefore apply to training sets of that size.

    Parameters
    ----------
    estimator : regressor or classifier
        For a classifier without `predict_proba`, the predicted class has probability 1.
    X : table of shape (n_samples, n_features)
    y : array-like of shape (n_samples,), or (n_samples, n_targets) for a regressor
    truth : function of X, or array-like, optional
        The true conditional mean of each row, the probability of each class, or the probability of
        the positive class. Without `truth`, noise cannot be separated from bias.
    n_resamples : int, default=10
        The number of pairs of fits. Every five resamples use each row once as a test row.
    sample_weight : array-like of shape (n_samples,), optional
        Row weights, used both to fit and to average the errors.
    groups : array-like of shape (n_samples,), optional
        Group labels. The rows of a group are assigned to the same fold.
    n_jobs : int or None, default=None
        The number of resamples to fit in parallel.
    random_state : int, RandomState or None, default=0
        The seed for the fold assignment and for the clones.

    Returns
    -------
    BiasVariance

    Examples
    --------
    >>> import gbdt
    >>> from sklearn.datasets import make_friedman1
    >>> from sklearn.tree import DecisionTreeRegressor
    >>> X, y = make_friedman1(1000, noise=1, random_state=0)
    >>> [gbdt.bias_variance(DecisionTreeRegressor(max_depth=d), X, y).remedy for d in (1, None)]
    ['boost', 'bag']
    """
    check_scalar(n_resamples, "n_resamples", Integral, min_val=1)
    is_classification = is_classifier(estimator)
    check_estimator_type(estimator, "classifier" if is_classification else "regressor")
    X = check_ensemble_table(X)
    weights = normalize_sample_weight(sample_weight, X.shape[0])
    if is_classification:
        labels = check_row_array(y, len(weights), "y")
        classes = find_classes(labels, weights)
        labels = classes[encode_labels(labels, classes, weights, "y")]
        observed = _select_scored_classes((labels[:, None] == classes).astype(np.float64))
    else:
        classes, observed = None, _read_target_matrix(y, len(weights), "y")
        labels = observed[:, 0] if observed.shape[1] == 1 else observed
    reference = observed
    if truth is not None:
        reference = _read_target_matrix(
            truth(X) if callable(truth) else truth, len(weights), "truth"
        )
        reference = _select_scored_classes(reference) if is_classification else reference
        if reference.shape != observed.shape:
            raise ValueError(
                f"truth needs a column for each {'class' if is_classification else 'target'}"
            )
    group_ids = encode_groups(groups, len(weights), "groups")
    evaluator = _ModelPairEvaluator(
        X, labels, weights, group_ids, classes, reference, resolve_seed(random_state)
    )
    results = fit_in_parallel(evaluator.evaluate_resample, estimator, range(n_resamples), n_jobs, X)
    bias, variance, weight_sum, training_row_count = np.mean(list(results), axis=0)
    # The Brier score sums over the classes, and squared error averages over the targets.
    scale = 1 if is_classification else observed.shape[1]
    noise = np.average(((observed - reference) ** 2).sum(axis=1), weights=weights) / scale
    return BiasVariance(
        "Brier score" if is_classification else "squared error",
        float(bias / weight_sum / scale),
        float(variance / weight_sum / scale),
        None if truth is None else float(noise),
        round(training_row_count),
    )


@dataclass(frozen=True)
class _ModelPairEvaluator:
    """Fits pairs of models to disjoint rows, and evaluates them on common test rows."""

    X: Any
    y: Array
    weights: Array
    groups: Array | None
    classes: Array | None
    reference: (
        Array  # bias is measured from this: `truth` if passed, otherwise the observed targets
    )
    seed: int

    def evaluate_resample(
        self, estimator: Any, resample_index: int
    ) -> tuple[float, float, float, float]:
        """Return the test-set sums of bias, variance and weight, and the training row count."""
        folds = self._assign_folds(resample_index)
        test_rows = np.flatnonzero(folds == 0)
        rng = np.random.default_rng([self.seed, resample_index, 1])
        fit = partial(fit_base_estimator, estimator, self.X, self.y, rng=rng, groups=self.groups)
        first_errors, second_errors = (
            self._predict(fit(self.weights * np.isin(folds, training_folds)), test_rows)
            - self.reference[test_rows]
            for training_folds in ([1, 2], [3, 4])
        )
        weights = self.weights[test_rows]
        bias, variance = (
            weights @ (first_errors * second_errors),
            weights @ (first_errors - second_errors) ** 2 / 2,
        )
        return bias.sum(), variance.sum(), weights.sum(), (folds > 0).sum() / 2

    def _assign_folds(self, resample_index: int) -> Array:
        """The fold of each row, or -1 for a row of weight 0.

        The folds rotate with `resample_index`, and are reshuffled every `_FOLD_COUNT` resamples.
        """
        rows = np.flatnonzero(self.weights)
        unit_ids = rows if self.groups is None else self.groups[rows]
        unique_ids, unit_indices = np.unique(unit_ids, return_inverse=True)
        if len(unique_ids) < _FOLD_COUNT:
            raise ValueError(
                f"bias_variance needs {_FOLD_COUNT} rows or groups, not {len(unique_ids)}"
            )
        order = np.random.default_rng([self.seed, resample_index // _FOLD_COUNT, 0]).permutation(
            len(unique_ids)
        )
        folds = np.full(len(self.y), -1)
        folds[rows] = (order[unit_indices] + resample_index) % _FOLD_COUNT
        return folds

    def _predict(self, fitted: Any, rows: Array) -> Array:
        X = select_subset(self.X, rows)
        if self.classes is not None:
            return _select_scored_classes(predict_aligned_proba(fitted, X, self.classes))
        return np.asarray(fitted.predict(X), dtype=np.float64).reshape(len(rows), -1)


def _read_target_matrix(values: ArrayLike, row_count: int, name: str) -> Array:
    numbers = check_numeric_array(values, row_count, name, allow_2d=True)
    check_no_missing(numbers, name)
    return numbers.astype(np.float64).reshape(row_count, -1)


def _select_scored_classes(probabilities: Array) -> Array:
    """For two classes, keep only the positive class, as scikit-learn's Brier score does."""
    return probabilities[:, 1:] if probabilities.shape[1] == 2 else probabilities
