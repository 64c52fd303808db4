"""The base learners of the default stack."""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import clone

import bagging
import gbdt
from gbdt._data import Array, is_sparse, read_encoded_columns, select_subset
from stacking._base_learner import FoldModels, LearnerSpec, ResourceBudget, make_fold_trainer
from stacking._budget import estimate_schema_seconds
from stacking._iterative_learners import LinearLearner, MLPLearner
from stacking._layer_data import LayerData
from stacking._lockstep import train_folds_in_lockstep
from stacking._outliers import winsorize_targets

_MIN_ROWS_FOR_MANY_FOLDS, _MAX_ROWS_FOR_MANY_FOLDS = 100, 2000
MIN_ROWS_FOR_AUTO_BOOSTER = 12  # with fewer, it trains fixed rounds and ignores the folds
_REFIT_TIME_MARGIN = 1.5
_VALUE_SECONDS = 7e-8  # to boost one fold, for each row, column and output
_SPARSE_COST = 8  # of a stored value, in dense values
_COLUMN_SETUP_COST = 40  # of any column, in dense values, even if it is empty
_SPLIT_SEARCH_COST = 2000  # of a dense column, in dense values, whatever the row count
_TOTAL_TREE_COUNT = 300  # over all the folds
_MIN_TREE_COUNT = 40  # per fold; with fewer, out-of-fold predictions are too noisy
_MAX_FOREST_LEAF_COUNT = 16_000
_MAX_FOREST_ROW_COUNT = 100_000


def make_first_layer_specs(monotonic_cst: Any) -> list[LearnerSpec]:
    """Return the specs in training order: most reliable first, and those for surplus time last.

    With `monotonic_cst`, the MLP and the linear model are omitted, since they cannot enforce it.
    """
    booster = partial(partial, _train_booster, monotonic_cst=monotonic_cst)
    forest = partial(partial, _train_forest, monotonic_cst=monotonic_cst)
    specs = [
        LearnerSpec("booster", booster(), 4),
        LearnerSpec("extra_trees", forest("ExtraTrees", 0.5), 0.7),
        LearnerSpec("linear", partial(train_folds_in_lockstep, LinearLearner), 0.5),
        LearnerSpec("network", partial(train_folds_in_lockstep, MLPLearner), 5),
        LearnerSpec(
            "smooth_booster", booster(effort="best", random_cuts=True, max_features=0.6), 4
        ),
        LearnerSpec("shallow_booster", booster(max_leaf_nodes=5, max_features=0.15), 1),
        LearnerSpec("random_forest", forest("RandomForest", 0.25), 0.4),
    ]
    unsupported = () if monotonic_cst is None else ("linear", "network")
    return [spec for spec in specs if spec.name not in unsupported]


def estimate_max_fold_count(X: Any, class_count: int, seconds: float) -> float:
    """Estimate from the shape of `X` alone how many folds a booster can train."""
    row_count, column_count = X.shape
    setup_value_count = _COLUMN_SETUP_COST * column_count
    if is_sparse(X):
        column_count = X.nnz / row_count * _SPARSE_COST
    elif column_count > 1000:
        sample = select_subset(X, _space_evenly(row_count, 100), _space_evenly(column_count, 200))
        values, _ = read_encoded_columns(sample, [*range(sample.shape[1])])
        cost_ratio = np.mean(values != 0) * _SPARSE_COST
        column_count *= min(cost_ratio, 1)
    value_count = (
        (row_count + _SPLIT_SEARCH_COST)
        * (column_count + 10)
        * (class_count if class_count > 2 else 1)
    )
    return float(0.3 * seconds / (_VALUE_SECONDS * (value_count + setup_value_count)))


def _space_evenly(count: int, sample_count: int) -> Array:
    return np.arange(0, count, max(count // sample_count, 1))


def choose_default_cv(row_count: int, max_fold_count: float) -> float:
    """Choose `cv`. Small tables get more folds, which cost less and retain more training rows."""
    if row_count > 300_000 or max_fold_count < 4:
        return 0.1
    fold_count = 16 if _MIN_ROWS_FOR_MANY_FOLDS <= row_count <= _MAX_ROWS_FOR_MANY_FOLDS else 8
    return int(min(fold_count, max_fold_count) // 2 * 2)


def make_upper_layer_specs() -> list[LearnerSpec]:
    """Return strongly regularized specs, since their inputs are already accurate predictions."""
    return [
        LearnerSpec("booster", partial(_train_booster, max_leaf_nodes=8, random_cuts=True), 2),
        LearnerSpec(
            "extra_trees", partial(_train_forest, "ExtraTrees", 0.3, min_samples_leaf=5), 1
        ),
    ]


def _get_estimator_class(package: Any, family: str, layer_data: LayerData) -> Any:
    return getattr(package, family + ("Classifier" if layer_data.class_count else "Regressor"))


def _train_booster(layer_data: LayerData, budget: ResourceBudget, **parameters: Any) -> FoldModels:
    """Train all folds in lockstep in one `fit`, with early stopping at a common round.

    If `layer_data` has no splits, the booster chooses them.
    """
    booster = _get_estimator_class(gbdt, "GBDT", layer_data)(
        n_jobs=budget.n_jobs, random_state=layer_data.seed
    )
    booster.set_params(**parameters)
    if len(layer_data) < MIN_ROWS_FOR_AUTO_BOOSTER:
        booster.set_params(n_estimators=100, effort="default")
        return _extract_native_models(
            make_fold_trainer(booster, keep_seeds=False)(layer_data, budget)
        )
    table, labels = layer_data.get_dataset(budget.n_jobs), (layer_data.y, layer_data.weights)
    refits_itself = layer_data.has_untrained_rows
    needs_refit = budget.refit and not refits_itself
    time_limit, callbacks = budget.get_time_limit(), []
    if time_limit and layer_data.splits:
        time_limit *= 0.7 if needs_refit else 0.95
        callbacks = [_make_refit_callback(layer_data, time_limit)] if refits_itself else []
    elif time_limit:
        # The booster builds its model after its time limit, at a cost for each column.
        time_limit = max(time_limit - 2 * estimate_schema_seconds(layer_data), time_limit / 2)
    booster.set_params(cv=layer_data.main_splits or None, time_limit=time_limit)
    booster.fit(table, *labels, groups=layer_data.groups, callbacks=callbacks)
    predictions = booster.oof_prediction_.reshape(len(layer_data), -1)
    oof_predictions = np.zeros((len(layer_data), layer_data.output_count))
    oof_predictions[:, booster.classes_ if layer_data.class_count else [0]] = predictions
    oof_predictions[np.isnan(predictions[:, 0])] = np.nan
    if needs_refit and booster.n_iter_:
        with suppress(TimeoutError):
            refitted = _refit_booster(booster, table, layer_data, budget)
            # A refit that timed out differs from the validated model, so keep the fold models.
            booster = refitted if refitted.n_iter_ >= 0.9 * booster.n_iter_ else booster
    return FoldModels([booster.model_], oof_predictions)


def _make_refit_callback(layer_data: LayerData, time_limit: float) -> Callable[[Any], bool]:
    """A callback that stops the folds while `time_limit` still allows a refit on all the rows."""
    deadline, first_round_time = time.time() + time_limit, np.inf
    trained_row_count = sum(len(training) for training, _ in layer_data.main_splits)
    cost_ratio = _REFIT_TIME_MARGIN * len(layer_data) / trained_row_count

    def should_stop(_: Any) -> bool:
        nonlocal first_round_time
        now = time.time()
        first_round_time = min(first_round_time, now)
        return now + cost_ratio * (now - first_round_time) > deadline - 0.15 * time_limit

    return should_stop


def _refit_booster(booster: Any, table: Any, layer_data: LayerData, budget: ResourceBudget) -> Any:
    """Refit on all rows up to `booster.n_iter_`, using the training rows as validation data."""
    chosen_parameters = {k: v for k, v in booster.chosen_.items() if k in booster.get_params()}
    refitted = clone(booster).set_params(
        cv=None, time_limit=budget.get_time_limit(0.95), **chosen_parameters
    )
    return refitted.fit(
        table,
        layer_data.y,
        layer_data.weights,
        groups=layer_data.groups,
        X_val=layer_data.X,
        y_val=layer_data.y,
        sample_weight_val=layer_data.weights,
        callbacks=lambda progress: progress.number >= booster.n_iter_,
    )


def _train_forest(
    family: str,
    max_features: float,
    layer_data: LayerData,
    budget: ResourceBudget,
    **parameters: Any,
) -> FoldModels:
    splits, column_count = layer_data.main_splits, layer_data.X.shape[1]
    row_count = min(len(layer_data), _MAX_FOREST_ROW_COUNT)
    forest = _get_estimator_class(bagging, family, layer_data)(
        max(_TOTAL_TREE_COUNT // len(splits), _MIN_TREE_COUNT),
        max_features=max(round(min(max_features * column_count, 2 * np.sqrt(column_count))), 1),
        min_samples_leaf=max(row_count // _MAX_FOREST_LEAF_COUNT, 1),
    )
    if row_count < len(layer_data):
        forest.set_params(bootstrap=True, max_samples=row_count / len(layer_data))
    train = make_fold_trainer(forest.set_params(**parameters))
    return _extract_native_models(
        train(replace(winsorize_targets(layer_data), splits=splits), budget)
    )


def _extract_native_models(fitted: FoldModels) -> FoldModels:
    return FoldModels([estimator.model_ for estimator in fitted.models], fitted.oof_predictions)
