"""Sampling, fitting and averaging, which the bagging estimators share."""

import copy
from collections.abc import Callable, Iterator
from dataclasses import field
from functools import partial
from numbers import Integral
from typing import Any, NoReturn, Self

import joblib
import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import MetaEstimatorMixin, is_classifier
from sklearn.utils import Tags, check_scalar, get_tags
from tqdm.auto import tqdm

from bagging._out_of_bag import clear_oob_attributes, set_oob_attributes
from bagging._sampling import BootstrapSampler, make_bootstrap_sampler, make_index_sampler
from gbdt._base import (
    Estimator,
    check_ensemble_table,
    check_estimator_type,
    check_target_present,
    estimator_dataclass,
    find_nested_parameters,
    fit_base_estimator,
    fit_in_parallel,
    inherit_input_tags,
    match_columns,
    normalize_sample_weight,
    raise_save_unsupported,
    record_columns,
    resolve_seed,
    resolve_worker_count,
)
from gbdt._data import (
    Array,
    encode_groups,
    find_duplicate_groups,
    select_subset,
)
from gbdt._runtime import COLUMN_PARAMETERS, PathLike, is_verbose, map_in_threads

# With fewer rows, starting threads takes longer than predicting.
_MIN_PARALLEL_ROW_COUNT = 2000

# Maps (base estimator, X, target index) to one or more output columns.
OutputFunction = Callable[[Any, Any, int], Array]

_SHARED_DOC = """\
estimator : estimator, default=None
        The base estimator. None is an unpruned tree that accepts strings and NaN.
    n_estimators : int, default=10
        The number of base estimators.
    max_samples : int, float or None, default=None
        The count or fraction of rows, or of groups, sampled per base estimator. None is all.
    max_features : int or float, default=1.0
        The count or fraction of columns sampled per base estimator.
    bootstrap : bool, default=True
        Whether rows are drawn with replacement.
    bootstrap_features : bool, default=False
        Whether columns are drawn with replacement. A column drawn twice is passed once.
    oob_score : bool or callable, default=False
        Whether to score the out-of-bag predictions. A callable is the metric, `f(y, y_pred)`.
    warm_start : bool, default=False
        Whether `fit` keeps the fitted base estimators and adds more up to `n_estimators`.
    n_jobs : int or None, default=None
        The worker count. None uses all available cores, unless `joblib.parallel_config` sets one.
    random_state : int, RandomState or None, default=0
        The seed of the sampling and of the base estimators.
    verbose : bool, default=False
        Whether to show a progress bar.

    Attributes
    ----------
    estimator_ : estimator
        The estimator from which the base estimators are cloned.
    estimators_ : list
        The fitted base estimators. If targets are fitted separately, each entry is a tuple.
    estimators_samples_, estimators_features_ : list of ndarray
        The row indices and column indices sampled for each base estimator.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features,)
        Defined only if `X` had column names.
    oob_score_ : float
        The weighted out-of-bag score, excluding rows that were never out of bag."""


@estimator_dataclass
class BaseBagging(MetaEstimatorMixin, Estimator):
    estimator: Any = field(default=None, kw_only=False)
    n_estimators: int = field(default=10, kw_only=False)
    max_samples: float | None = None
    max_features: float = 1.0
    bootstrap: bool = True
    bootstrap_features: bool = False
    oob_score: bool | Callable[..., float] = False
    warm_start: bool = False
    n_jobs: int | None = None
    random_state: int | np.random.RandomState | None = 0
    verbose: bool | int = False

    _shared_doc = _SHARED_DOC

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return inherit_input_tags(tags, self._get_base_estimator())

    def fit(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Fit each base estimator to a random sample of the rows and columns.

        If fitting fails, the estimator is unchanged.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
            An array, data frame or sparse matrix, passed to the base estimators unconverted.
        y : array-like of shape (n_samples,) or (n_samples, n_targets)
        sample_weight : array-like of shape (n_samples,), optional
            Rows are drawn in proportion to their weight. Rows of weight 0 are dropped.
        groups : array-like of shape (n_samples,), optional
            The rows of a group are drawn together. By default, duplicate rows and
            repeated entities form groups.
        """
        check_target_present(self, y)
        self._check_parameters()
        fitted = copy.copy(self)
        if self.warm_start and hasattr(self, "estimators_"):
            X = match_columns(self, X)
        else:
            X = check_ensemble_table(X)
            fitted._reset_fitted_state(X)
        weights = normalize_sample_weight(sample_weight, X.shape[0])
        y = fitted._check_targets(y, weights)
        if fitted.estimators_ and y.shape[1:] != self._target_shape:
            raise ValueError("warm_start cannot change the number of targets")
        fitted._target_shape = y.shape[1:]
        fitted._add_estimators(X, y, weights, encode_groups(groups, len(y), "groups"))
        clear_oob_attributes(fitted)
        if self.oob_score:
            set_oob_attributes(
                fitted, fitted._format_outputs(fitted._predict_out_of_bag(X)), y, weights
            )
        self.__dict__ = fitted.__dict__
        return self

    @property
    def estimators_samples_(self) -> list[Array]:
        """The row indices sampled for each base estimator, with repetitions."""
        return [
            np.repeat(sampler.weighted_rows, sampler.sample_row_counts(index))
            for index, sampler in enumerate(self._samplers)
        ]

    def save(self, path: PathLike) -> NoReturn:
        """Raise an error: a model file cannot store arbitrary base estimators. Use pickle."""
        raise_save_unsupported(self)

    def _get_base_estimator(self) -> Any:
        return self._make_default_estimator() if self.estimator is None else self.estimator

    def _make_default_estimator(self) -> Any:
        raise NotImplementedError

    def _check_targets(self, y: Any, weights: Array) -> Array:
        raise NotImplementedError

    def _compute_outputs(self, base_estimator: Any, X: Any, target: int) -> Array:
        """Return the outputs of `base_estimator` that the ensemble averages."""
        raise NotImplementedError

    def _format_outputs(self, columns: Array) -> Any:
        """Convert the concatenated outputs of all targets to the public format."""
        raise NotImplementedError

    def _check_parameters(self) -> None:
        check_scalar(self.n_estimators, "n_estimators", Integral, min_val=1)
        for name in ("bootstrap", "bootstrap_features", "warm_start", "oob_score"):
            value = getattr(self, name)
            if not (
                isinstance(value, bool | np.bool_) or (name == "oob_score" and callable(value))
            ):
                raise ValueError(f"{name} must be True or False, not {value!r}")
        check_estimator_type(self._get_base_estimator(), get_tags(self).estimator_type)

    def _reset_fitted_state(self, X: Any) -> None:
        record_columns(self, X)
        self.estimators_: list[Any] = []
        # For each base estimator, the sampler of the fit that added it.
        self._samplers: list[BootstrapSampler] = []
        # A hash of the training rows; None once two warm-started fits have differed.
        self._data_hash: str | None = None

    def _make_sampler(
        self, X: Any, y: Array, weights: Array, groups: Array | None
    ) -> BootstrapSampler:
        column_count = self.n_features_in_
        column_sampler = make_index_sampler(
            "max_features", self.max_features, column_count, "columns", self.bootstrap_features
        )
        if not column_sampler.selects_all:
            for name in COLUMN_PARAMETERS:
                for path, value in find_nested_parameters(self.estimator_, name).items():
                    if not (value is None or isinstance(value, str)):
                        raise ValueError(
                            f"estimator__{path} refers to columns, so each base estimator needs "
                            "them all: leave max_features and bootstrap_features at their defaults"
                        )
        inferred_groups = None
        if groups is None:
            inferred_groups = find_duplicate_groups(
                X, y, weights, is_classification=is_classifier(self), n_jobs=self.n_jobs
            )
        seed = resolve_seed(self.random_state)
        sampler = make_bootstrap_sampler(
            seed, weights, groups, inferred_groups, self.max_samples, self.bootstrap, column_sampler
        )
        if self.oob_score and sampler.unit_sampler.selects_all:
            raise ValueError("oob_score needs rows left out: set bootstrap=True or max_samples")
        return sampler

    def _add_estimators(self, X: Any, y: Array, weights: Array, groups: Array | None) -> None:
        fitted_count = len(self.estimators_)
        if self.n_estimators < fitted_count:
            raise ValueError(
                f"n_estimators={self.n_estimators} is fewer than the {fitted_count} base learners "
                "already fitted"
            )
        data_hash = joblib.hash((y.tolist() if y.dtype.kind == "O" else y, weights > 0, groups))
        self._data_hash = data_hash if not fitted_count or data_hash == self._data_hash else None
        if self.oob_score and self._data_hash is None:
            raise ValueError("oob_score with warm_start needs the same rows in every fit")
        self.estimator_ = self._get_base_estimator()
        sampler = self._make_sampler(X, y, weights, groups)
        indices = range(fitted_count, self.n_estimators)
        is_multi_output = (
            not is_classifier(self) and get_tags(self.estimator_).target_tags.multi_output
        )
        fit_one = partial(
            _fit_on_sample, sampler, X, y, weights, groups, y.ndim == 2 and not is_multi_output
        )
        new_estimators = fit_in_parallel(fit_one, self.estimator_, indices, self.n_jobs, X)
        progress = (
            tqdm(new_estimators, total=len(indices), unit="estimator")
            if is_verbose(self.verbose)
            else new_estimators
        )
        self.estimators_ = [*self.estimators_, *progress]
        self._samplers = self._samplers + [sampler] * len(indices)
        self.estimators_features_ = [
            sampler.sample_columns(index) for index, sampler in enumerate(self._samplers)
        ]

    def _predict_with_estimator(self, index: int, X: Any, output_function: OutputFunction) -> Array:
        """Return the outputs of base estimator `index`, with the targets' columns concatenated."""
        base_estimator = self.estimators_[index]
        X = select_subset(X, columns=self.estimators_features_[index])
        target_estimators = (
            base_estimator if isinstance(base_estimator, tuple) else [base_estimator]
        )
        return np.column_stack(
            [
                output_function(estimator, X, target)
                for target, estimator in enumerate(target_estimators)
            ]
        )

    def _map_estimators(self, function: Callable[[int], Any], row_count: int) -> Iterator[Any]:
        indices = range(len(self.estimators_))
        worker_count = (
            1 if row_count < _MIN_PARALLEL_ROW_COUNT else resolve_worker_count(self.n_jobs)
        )
        if worker_count == 1:
            return map(function, indices)
        return map_in_threads(function, indices, worker_count, 2 * worker_count)

    def _iterate_outputs(self, X: Any, output_function: OutputFunction) -> Iterator[Array]:
        X = match_columns(self, X)
        return self._map_estimators(
            partial(self._predict_with_estimator, X=X, output_function=output_function), X.shape[0]
        )

    def _average_outputs(self, X: Any, output_function: OutputFunction) -> Array:
        """Average the base estimators' outputs without storing them all in memory."""
        all_outputs = self._iterate_outputs(X, output_function)
        total = next(all_outputs).astype(np.float64)
        for outputs in all_outputs:
            total += outputs
        return total / len(self.estimators_)

    def _predict(self, X: Any, return_std: bool) -> Any:
        if not return_std:
            return self._format_outputs(self._average_outputs(X, self._compute_outputs))
        all_outputs = self._iterate_outputs(X, self._compute_outputs)
        # Shifting by the first output avoids cancellation when the mean is large.
        first_output = next(all_outputs).astype(np.float64)
        total = first_output.copy()
        shifted_sum = np.zeros_like(first_output)
        shifted_square_sum = np.zeros_like(first_output)
        for outputs in all_outputs:
            total += outputs
            shifted_sum += outputs - first_output
            shifted_square_sum += (outputs - first_output) ** 2
        estimator_count = len(self.estimators_)
        std = np.sqrt(
            np.maximum(
                shifted_square_sum / estimator_count - (shifted_sum / estimator_count) ** 2, 0
            )
        )
        return self._format_outputs(total / estimator_count), self._format_outputs(std)

    def _predict_out_of_bag(self, X: Any) -> Array:
        def predict_oob_rows(index: int) -> tuple[Array, Array | float]:
            sampler = self._samplers[index]
            rows = sampler.weighted_rows[sampler.sample_row_counts(index) == 0]
            if not len(rows):
                return rows, 0
            return rows, self._predict_with_estimator(
                index, select_subset(X, rows), self._compute_outputs
            )

        first_row = select_subset(X, self._samplers[0].weighted_rows[:1])
        output_count = self._predict_with_estimator(0, first_row, self._compute_outputs).shape[1]
        totals, counts = np.zeros((X.shape[0], output_count)), np.zeros((X.shape[0], 1))
        for rows, outputs in self._map_estimators(predict_oob_rows, X.shape[0]):
            totals[rows] += outputs
            counts[rows] += 1
        return totals / np.where(counts > 0, counts, np.nan)


def _fit_on_sample(
    sampler: BootstrapSampler,
    X: Any,
    y: Array,
    weights: Array,
    groups: Array | None,
    is_per_target: bool,
    base_estimator: Any,
    index: int,
) -> Any:
    weights = sampler.compute_estimator_weights(index, weights)
    sample_size = sampler.sample_row_counts(index).sum()
    X, rng = select_subset(X, columns=sampler.sample_columns(index)), sampler.make_rng(index)
    fit = partial(
        fit_base_estimator, base_estimator, X, rng=rng, groups=groups, total_weight=sample_size
    )
    if is_per_target:
        return tuple(fit(target, weights) for target in y.T)
    return fit(y, weights)
