"""The base learners of a stack, and the cross-validated training of any estimator."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Protocol, Self

import numpy as np
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import has_fit_parameter

from gbdt import Model
from gbdt._base import (
    DATASET_PARAMETERS,
    NativeEstimator,
    clone_with_seeds,
    find_nested_parameters,
    fit_base_estimator,
    fit_in_parallel,
    predict_votes,
    resolve_worker_count,
)
from gbdt._data import Array, select_subset
from gbdt._model import get_classes, get_native_model
from gbdt._runtime import MEAN_AND_STD_LOSSES, VersionedState
from stacking._layer_data import LayerData, Split


class DegenerateDataError(ValueError):
    """A default base learner cannot use this data. Like a timeout, this causes no warning."""


@dataclass
class FoldModels:
    """Per-fold models and their out-of-fold predictions, of shape (n_samples, n_outputs)."""

    models: list[Any]
    oof_predictions: Array


@dataclass(frozen=True)
class ResourceBudget:
    deadline: float  # a time.time() value, comparable across machines; may be infinite
    n_jobs: int | None
    refit: bool
    slack_seconds: float = 0.0  # time past `deadline` that later base learners can forgo

    @property
    def remaining_seconds(self) -> float:
        """The time until `deadline`. Raises TimeoutError if it has passed."""
        if (seconds := self.deadline - time.time()) <= 0:
            raise TimeoutError("the base learner's fraction of time_limit expired")
        return seconds

    def check_deadline(self) -> None:
        """Raise TimeoutError if `deadline` has passed."""
        _ = self.remaining_seconds

    def get_time_limit(self, fraction: float = 1) -> float | None:
        """Return `fraction` of the remaining time, or None if there is no deadline."""
        return fraction * self.remaining_seconds if np.isfinite(self.deadline) else None


class Trainer(Protocol):
    def __call__(self, layer_data: LayerData, budget: ResourceBudget, /) -> FoldModels: ...


@dataclass(frozen=True)
class LearnerSpec:
    name: str
    train: Trainer
    time_weight: float = 1  # its time allocation, relative to the specs that follow it
    is_stoppable: bool = True  # if False, it may use all the time of its layer
    is_optional: bool = True  # if True, a timeout causes no warning


@dataclass(eq=False)
class BaseLearner(VersionedState):
    name: str
    output_count: int
    models: list[Any] = field(default_factory=list)
    error: BaseException | None = None
    is_error_expected: bool = False  # if True, `error` causes no warning
    # The remaining fields are used only during fitting.
    oof_predictions: Array = field(default_factory=lambda: np.empty((0, 1)))
    loss: float = np.nan
    fit_seconds: float = 0.0
    row_seconds: float = np.nan  # batch prediction time per row
    latency: float = np.nan
    bytes: float = np.nan

    def predict(self, X: Any, n_jobs: int | None) -> Array:
        total = sum(predict_outputs(model, X, self.output_count, n_jobs) for model in self.models)
        return np.asarray(total / len(self.models))


class RelabeledClassifier(VersionedState, ClassifierMixin, BaseEstimator):
    """Wraps a fitted classifier so that its classes are indices into the stack's `classes_`."""

    def __init__(self, frozen_estimator: Any, class_indices: Array) -> None:
        self.frozen_estimator, self.class_indices = frozen_estimator, class_indices

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        self.classes_ = self.class_indices
        return self

    def predict_proba(self, X: Any) -> Array:
        return _predict_probabilities(self.frozen_estimator, X)


def get_equivalent_model(model: Any) -> Model | None:
    """Return the `Model` whose predictions equal those of `model`, or None."""
    native = get_native_model(model) if isinstance(model, NativeEstimator | Model) else None
    return None if native is None or native.metadata.get("loss") in MEAN_AND_STD_LOSSES else native


def get_class_indices(model: Any) -> Array | None:
    """The indices of the classes that a classifier has seen."""
    classes = get_classes(model)
    return None if classes is None else np.asarray(classes, np.intp)


def predict_outputs(model: Any, X: Any, output_count: int, n_jobs: int | None) -> Array:
    """Return one column of predictions, or one column of probabilities per class."""
    classes, native = get_class_indices(model), get_equivalent_model(model)
    predict_options = {"n_jobs": n_jobs} if native else {}
    model = native or model
    if classes is None:
        predictions = np.asarray(model.predict(X, **predict_options), np.float64).reshape(
            X.shape[0], -1
        )
        if predictions.shape[1] != 1:
            raise ValueError(
                f"a base learner must predict one value per row, not {predictions.shape[1]}"
            )
        return predictions
    predictions = np.zeros((X.shape[0], output_count))
    predictions[:, classes] = _predict_probabilities(model, X, **predict_options)
    return predictions


def _predict_probabilities(model: Any, X: Any, **predict_options: Any) -> Array:
    """Return `predict_proba`, or else the softmax of `decision_function`, or else one-hot votes."""
    if hasattr(model, "predict_proba"):
        return np.asarray(model.predict_proba(X, **predict_options))
    if not hasattr(model, "decision_function"):
        return predict_votes(model, X, model.classes_)
    scores = model.decision_function(X)
    return np.asarray(softmax(scores if scores.ndim == 2 else np.outer(scores, [0, 1]), axis=1))


def make_fold_trainer(estimator: Any, keep_seeds: bool = True) -> Trainer:
    """Return a trainer that fits a clone of `estimator` to each split's training rows."""
    return partial(_train_on_folds, estimator, keep_seeds)


def _train_on_folds(
    estimator: Any, keep_seeds: bool, layer_data: LayerData, budget: ResourceBudget
) -> FoldModels:
    splits = layer_data.splits
    jobs = [*splits, (np.arange(len(layer_data)), np.arange(0))] if budget.refit else splits
    worker_count = min(resolve_worker_count(budget.n_jobs), len(jobs))
    table = layer_data.X
    if isinstance(estimator, NativeEstimator):  # so that every fold has the same schema
        parameters = {name: getattr(estimator, name, "auto") for name in DATASET_PARAMETERS}
        table = layer_data.get_dataset(budget.n_jobs, **parameters)
    get_fold_time_limit: Callable[[int], float | None] = partial(
        _get_fold_time_limit, budget, len(jobs), worker_count
    )
    if not find_nested_parameters(estimator, "time_limit"):
        get_fold_time_limit = partial(_require_time_for_fold, budget, time.time(), worker_count)
    fit = partial(
        _fit_fold, layer_data.strip_caches(), table, jobs, keep_seeds, get_fold_time_limit
    )
    results = list(fit_in_parallel(fit, estimator, range(len(jobs)), budget.n_jobs, layer_data.X))
    models, predictions = zip(*results, strict=True)
    main_split_ids = set(map(id, layer_data.main_splits))
    main_models = [
        model for model, split in zip(models, splits, strict=False) if id(split) in main_split_ids
    ]
    return FoldModels(
        [models[-1]] if budget.refit else main_models,
        layer_data.pool_predictions(splits, predictions[: len(splits)]),
    )


def _get_fold_time_limit(
    budget: ResourceBudget, job_count: int, worker_count: int, index: int
) -> float | None:
    """Return the time limit of job `index`, with 15% reserved for prediction."""
    return budget.get_time_limit(
        0.85 / np.ceil((job_count - index // worker_count * worker_count) / worker_count)
    )


def _require_time_for_fold(
    budget: ResourceBudget, start_time: float, worker_count: int, fold_index: int
) -> None:
    """Raise TimeoutError unless an uninterruptible fold of mean duration would end in time."""
    completed_count = fold_index // worker_count
    expected_seconds = (time.time() - start_time) / completed_count if completed_count else 0
    if expected_seconds > budget.remaining_seconds:
        raise TimeoutError(f"time_limit leaves less than the {expected_seconds:.3g} s of one fold")


def _fit_fold(
    layer_data: LayerData,
    table: Any,
    splits: list[Split],
    keep_seeds: bool,
    get_fold_time_limit: Callable[[int], float | None],
    estimator: Any,
    index: int,
) -> tuple[Any, Array]:
    training_rows, validation_rows = splits[index]
    rng = np.random.default_rng([layer_data.seed, index])
    estimator = clone_with_seeds(estimator, rng, keep_seeds)
    if (seconds := get_fold_time_limit(index)) is not None:
        time_limits = find_nested_parameters(estimator, "time_limit")
        estimator.set_params(
            **{path: min(seconds, limit or seconds) for path, limit in time_limits.items()}
        )
    weights = np.zeros(len(layer_data))
    weights[training_rows] = layer_data.weights[training_rows]
    if isinstance(estimator, NativeEstimator):
        model = _fit_native(estimator, layer_data, table, training_rows)
    else:
        model = fit_base_estimator(
            estimator, table, layer_data.y, weights, rng, groups=layer_data.groups, keep_seeds=True
        )
    if not len(validation_rows):
        return model, np.empty((0, layer_data.output_count))
    n_jobs = getattr(estimator, "n_jobs", 1)
    return model, predict_outputs(
        model, select_subset(layer_data.X, validation_rows), layer_data.output_count, n_jobs
    )


def _fit_native(estimator: Any, layer_data: LayerData, table: Any, rows: Array) -> Any:
    """Fit a native estimator, which accepts a `Dataset` and a fold with a single class."""
    groups = {}
    if layer_data.groups is not None and has_fit_parameter(estimator, "groups"):
        groups["groups"] = layer_data.groups[rows]
    return estimator.fit(table[rows], layer_data.y[rows], layer_data.weights[rows], **groups)
