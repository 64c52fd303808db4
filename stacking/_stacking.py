"""The stacking estimators."""

import copy
import time
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin, RegressorMixin, TransformerMixin
from sklearn.utils import Bunch
from sklearn.utils.validation import check_is_fitted
from tqdm.auto import tqdm

from gbdt import Dataset, Model
from gbdt._base import (
    ShapMixin,
    check_table,
    check_target_present,
    estimator_dataclass,
    match_columns,
    normalize_sample_weight,
    record_columns,
    resolve_seed,
)
from gbdt._data import (
    Array,
    check_labels,
    check_no_missing,
    check_numeric_array,
    decode_probabilities,
    encode_groups,
    encode_labels,
    find_classes,
    squeeze_column,
)
from gbdt._runtime import PathLike, is_verbose, set_module
from stacking import _portfolio
from stacking._base_learner import BaseLearner, ResourceBudget
from stacking._blending import Blend
from stacking._fitted_stack import FittedStack, NonNativeLearnerError
from stacking._layer_data import (
    LayerData,
    make_layer_data,
    make_meta_feature_names,
    make_meta_features,
    scatter_rows,
)
from stacking._parameters import StackParameters
from stacking._trainer import StackTrainer
from stacking._user_learners import clone_with_class_indices, make_learner_spec

_TRAINING_TIME_FRACTION = 0.94  # of time_limit; the rest is for blending and building the model


@estimator_dataclass
class BaseStacking(ShapMixin, TransformerMixin, StackParameters):
    def fit(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Fit the base learners with cross-validation, then fit the combiner.

        If fitting fails, the estimator is unchanged.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
            An array, data frame or sparse matrix, passed to `estimators` unconverted.
        y : array-like of shape (n_samples,)
        sample_weight : array-like of shape (n_samples,), optional
            Rescaled to mean 1. Rows of weight 0 are dropped.
        groups : array-like of shape (n_samples,), optional
            The rows of a group are held out together. By default duplicate rows and repeated
            entities form groups, unless `cv` is a splitter or a list of splits.
        """
        start_time = time.time()
        check_target_present(self, y)
        self._check_parameters()
        binning_parameters = dict(X._parameters) if isinstance(X, Dataset) else {}
        binning_parameters.pop("n_jobs", None)
        for name in ("categorical_features", "text_features"):
            if str(getattr(self, name)) != "auto":
                binning_parameters[name] = getattr(self, name)
        fitted, X = copy.copy(self), check_table(X)
        record_columns(fitted, X)
        weights = normalize_sample_weight(sample_weight, X.shape[0])
        labels = check_labels(y, len(weights), "y")
        if labels.ndim > 1:
            raise ValueError(f"a stack takes one target, but y has {labels.shape[1]} columns")
        labels, class_count = fitted._encode_targets(labels, weights)
        group_ids = encode_groups(groups, len(labels), "groups")
        seed = resolve_seed(self.random_state)
        cv = self.cv
        if self.estimators is None and cv is None:
            max_fold_count = _portfolio.estimate_max_fold_count(
                X, class_count, self._resolve_time_limit()
            )
            cv = _portfolio.choose_default_cv(int(np.count_nonzero(weights)), max_fold_count)
        full_data = LayerData(
            X=X,
            y=labels,
            weights=weights,
            groups=group_ids,
            class_count=class_count,
            cv=cv,
            repeat_count=self.n_repeats,
            seed=seed,
            binning_parameters=binning_parameters,
        )
        layer_data, rows = make_layer_data(full_data)
        if self.estimators is None:
            layer_data.get_dataset(self.n_jobs)  # raises early if no base learner can read X
        layer_data.group_duplicates(self.n_jobs)
        with tqdm(
            desc="Stacking", unit=" learners", disable=not is_verbose(self.verbose)
        ) as progress_bar:
            trainer = fitted._make_trainer(start_time, len(layer_data), progress_bar)
            stack, oof_predictions = trainer.fit_stack(layer_data)
        fitted.leaderboard_ = trainer.leaderboard
        all_predictions = scatter_rows(oof_predictions, rows, len(labels))
        fitted.oof_prediction_ = all_predictions if class_count else squeeze_column(all_predictions)
        fitted._set_fitted_stack(stack)
        self.__dict__ = fitted.__dict__
        return self

    def transform(self, X: Any) -> Array:
        """Return the predictions of the base learners that the final estimator reads."""
        X = match_columns(self, X)
        return make_meta_features(self._stack.predict_base_learners(X, self.n_jobs))

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """Return the names of the columns that `transform` produces."""
        check_is_fitted(self)
        base_learners = self._stack.combiner.base_learners
        return np.array(
            make_meta_feature_names(
                [learner.name for learner in base_learners], base_learners[0].output_count
            ),
            object,
        )

    def save(self, path: PathLike) -> None:
        """Write the whole stack to one file, which `gbdt.load` and the C library read."""
        self._get_model().save(path)

    def __getstate__(self) -> dict[str, Any]:
        """Omit `model_`, which duplicates the base learners and is rebuilt on unpickling."""
        return {name: value for name, value in super().__getstate__().items() if name != "model_"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if hasattr(self, "_stack"):
            self._set_fitted_stack(self._stack)

    def __copy__(self) -> Self:
        duplicate = object.__new__(type(self))
        duplicate.__dict__.update(vars(self))
        return duplicate

    def _get_model(self) -> Model:
        check_is_fitted(self)
        if not hasattr(self, "model_"):
            raise TypeError(
                f"a model file cannot store the base learner {self._non_native_reason}. "
                "Pickle the stack, or convert it to one booster with stacking.distill"
            )
        return self.model_

    def _predict_outputs(self, X: Any) -> Array:
        """Return one column of predictions, or one column of probabilities per class."""
        if "model_" not in vars(self):
            X = match_columns(self, X)
            return self._stack.predict(X, self.n_jobs)
        predictions = self.model_._predict_for_estimator(self, X)
        return predictions if predictions.ndim == 2 else predictions[:, None]

    def _encode_targets(self, y: Array, weights: Array) -> tuple[Array, int]:
        """Return the labels in the format of `LayerData.y`, and the class count."""
        raise NotImplementedError

    def _make_trainer(self, start_time: float, row_count: int, progress_bar: Any) -> StackTrainer:
        uses_defaults = self.estimators is None
        classes = getattr(self, "classes_", np.arange(0))
        if uses_defaults:
            first_specs = _portfolio.make_first_layer_specs(self.monotonic_cst)
            upper_specs = _portfolio.make_upper_layer_specs()
        else:
            named = (pair for pair in self._get_named_estimators().items() if pair[1] != "drop")
            first_specs = upper_specs = [
                make_learner_spec(
                    name, clone_with_class_indices(estimator, classes), self.monotonic_cst
                )
                for name, estimator in named
            ]
        layer_count = 1 if self.layers == "auto" else self.layers
        has_default_splits = self.cv is None and self.n_repeats == 1 and not self.refit
        final_estimator = self._get_final_estimator()

        def report_progress(base_learner: BaseLearner) -> None:
            progress_bar.set_postfix_str(f"{base_learner.name} {base_learner.loss:.5g}")
            progress_bar.update()

        deadline = start_time + _TRAINING_TIME_FRACTION * self._resolve_time_limit()
        return StackTrainer(
            first_layer_specs=first_specs,
            upper_layer_specs=upper_specs,
            max_layer_count=layer_count,
            final_estimator=final_estimator
            if isinstance(final_estimator, str)
            else clone_with_class_indices(final_estimator, classes),
            passthrough=self.passthrough,
            latency_budget=self.latency_budget,
            budget=ResourceBudget(deadline, self.n_jobs, self.refit),
            on_learner_fitted=report_progress,
            has_default_booster=uses_defaults,
            # Validating an upper layer requires that all base learners share the splits.
            booster_chooses_splits=has_default_splits
            and layer_count == 1
            and row_count >= _portfolio.MIN_ROWS_FOR_AUTO_BOOSTER,
        )

    def _set_fitted_stack(self, stack: FittedStack) -> None:
        self._stack = stack
        meta_learners = [] if isinstance(stack.combiner, Blend) else [stack.combiner.learner]
        for base_learner in stack.base_learners + meta_learners:
            base_learner.oof_predictions = base_learner.oof_predictions[:0].copy()
        self.named_estimators_ = Bunch(
            **{base_learner.name: base_learner.models for base_learner in stack.base_learners}
        )
        for name in ("model_", "final_estimator_"):
            self.__dict__.pop(name, None)
        if meta_learners:
            self.final_estimator_ = meta_learners[0].models[0]
        try:
            self.model_ = stack.to_model(getattr(self, "classes_", None))
        except NonNativeLearnerError as error:
            self._non_native_reason = str(error)


@set_module("stacking")
@estimator_dataclass
class StackingClassifier(ClassifierMixin, BaseStacking):
    """A stacked ensemble of classifiers, combined using their out-of-fold predictions.

    Parameters
    ----------
    {shared}
    classes_ : ndarray
        The labels, in the order of `predict_proba`'s columns.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from stacking import StackingClassifier
    >>> X, y = load_iris(return_X_y=True)
    >>> StackingClassifier(time_limit=2).fit(X, y).predict(X[[0, 50, 100]])
    array([0, 1, 2])
    """

    def predict(self, X: Any) -> Array:
        """Predict the most probable class of each row."""
        return decode_probabilities(self.predict_proba(X), self.classes_)

    def predict_proba(self, X: Any) -> Array:
        """Predict the probability of each class, in the order of `classes_`."""
        return self._predict_outputs(X)

    def _encode_targets(self, y: Array, weights: Array) -> tuple[Array, int]:
        self.classes_ = find_classes(y, weights)
        return encode_labels(y, self.classes_, weights, "y").astype(np.intp), len(self.classes_)


@set_module("stacking")
@estimator_dataclass
class StackingRegressor(RegressorMixin, BaseStacking):
    """A stacked ensemble of regressors, combined to minimize the out-of-fold squared error.

    Parameters
    ----------
    {shared}

    Examples
    --------
    >>> from sklearn.datasets import make_friedman1
    >>> from stacking import StackingRegressor
    >>> X, y = make_friedman1(600, random_state=0)
    >>> StackingRegressor(time_limit=2).fit(X[:400], y[:400]).score(X[400:], y[400:]) > 0.8
    True
    """

    def predict(self, X: Any) -> Array:
        """Predict the target of each row."""
        return self._predict_outputs(X)[:, 0]

    def _encode_targets(self, y: Array, weights: Array) -> tuple[Array, int]:
        labels = check_numeric_array(y, len(y), "y").astype(np.float64)
        check_no_missing(labels, "y")
        return labels, 0
