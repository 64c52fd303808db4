"""Trains the fold models of the MLP or the linear model.

All folds advance in lockstep, and the step with the lowest pooled validation loss is kept. No
fold's model is selected on its validation rows alone, and a time limit can stop training at any
step.
"""

import time
import warnings
from dataclasses import replace
from functools import partial

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from gbdt._base import limit_native_threads, resolve_worker_count
from gbdt._data import Array, select_subset
from gbdt._runtime import map_in_threads
from stacking._base_learner import DegenerateDataError, FoldModels, ResourceBudget, predict_outputs
from stacking._budget import estimate_schema_seconds
from stacking._feature_encoding import FeatureEncoder
from stacking._iterative_learners import IterativeLearner
from stacking._layer_data import LayerData
from stacking._mlp import Layers
from stacking._outliers import winsorize_targets
from stacking._sampling import sample_rows

_MAX_VALIDATION_ROW_COUNT = 3000  # per fold, at each step
_TIMED_ROW_COUNT = 2000


def train_folds_in_lockstep(
    learner_class: type[IterativeLearner], layer_data: LayerData, budget: ResourceBudget
) -> FoldModels:
    layer_data, splits = winsorize_targets(layer_data), layer_data.main_splits
    if estimate_schema_seconds(layer_data) * (len(splits) + 1) > budget.remaining_seconds:
        raise TimeoutError(f"time_limit is too short for models of {layer_data.X.shape[1]} columns")
    encoder = FeatureEncoder(
        layer_data, np.random.default_rng(layer_data.seed), budget.remaining_seconds
    )
    training_sets = [rows for rows, _ in splits] + [np.arange(len(layer_data))] * budget.refit
    if encoder.feature_count == 0 or any(np.ptp(layer_data.y[rows]) == 0 for rows in training_sets):
        raise DegenerateDataError("the columns, or a fold's labels, are constant")
    validation_indices, validation = _sample_validation_rows(layer_data, encoder)
    learners = []
    for seed, rows in enumerate(training_sets):
        budget.check_deadline()
        learners.append(learner_class(layer_data, encoder, rows, seed))
    with limit_native_threads(), warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        best_layers = _train_with_early_stopping(learners, validation_indices, validation, budget)
    models = [
        learner.build_model(layers) for learner, layers in zip(learners, best_layers, strict=True)
    ]
    predictions = [
        predict_outputs(
            model,
            select_subset(layer_data.X, validation_rows),
            layer_data.output_count,
            budget.n_jobs,
        )
        for model, (_, validation_rows) in zip(models, splits, strict=False)
    ]
    return FoldModels(
        models[-1:] if budget.refit else models, layer_data.pool_predictions(splits, predictions)
    )


def _sample_validation_rows(
    layer_data: LayerData, encoder: FeatureEncoder
) -> tuple[list[Array], LayerData]:
    """For each fold, indices into `encoding.rows`; and layer data with their labels and weights."""
    rng, y = np.random.default_rng(layer_data.seed), layer_data.y[encoder.rows]
    indices, weights = [], []
    for _, validation_rows in layer_data.main_splits:
        candidates = np.flatnonzero(np.isin(encoder.rows, validation_rows))
        fold_weights = encoder.weights[candidates]
        if len(candidates) > _MAX_VALIDATION_ROW_COUNT:
            sampled, sampled_weights = sample_rows(
                y[candidates],
                fold_weights,
                layer_data.class_count > 0,
                _MAX_VALIDATION_ROW_COUNT,
                rng,
            )
            candidates, fold_weights = candidates[sampled], sampled_weights * fold_weights.mean()
        indices.append(candidates)
        weights.append(fold_weights)
    return indices, replace(
        layer_data, y=y[np.concatenate(indices)], weights=np.concatenate(weights)
    )


def _estimate_export_seconds(learners: list[IterativeLearner], n_jobs: int | None) -> float:
    """The time to build every fold's model and predict its validation rows, from one trial."""
    layer_data, start_time = learners[0].layer_data, time.time()
    model = learners[0].build_model(learners[0].layers)
    rows = layer_data.main_splits[0][1][:_TIMED_ROW_COUNT]
    table = model._make_source(select_subset(layer_data.X, rows), n_jobs)
    setup_seconds = time.time() - start_time
    model.predict_raw(table, n_jobs=n_jobs)
    row_seconds = (time.time() - start_time - setup_seconds) / len(rows)
    row_count = sum(len(validation_rows) for _, validation_rows in layer_data.main_splits)
    return setup_seconds * len(learners) + row_seconds * row_count


def _train_with_early_stopping(
    learners: list[IterativeLearner],
    validation_indices: list[Array],
    validation: LayerData,
    budget: ResourceBudget,
) -> list[Layers]:
    first_learner, thread_count = learners[0], resolve_worker_count(budget.n_jobs)

    def run_fold_step(step_index: int, index: int) -> Array:
        budget.check_deadline()
        learners[index].run_step(step_index)
        return learners[index].predict(
            validation_indices[index] if index < len(validation_indices) else np.arange(0)
        )

    best_loss, best_step = np.inf, 0
    best_layers: list[Layers] = []
    total_seconds = 0.0
    for step_index in range(first_learner.max_step_count):
        start_time = time.time()
        try:
            predictions = list(
                map_in_threads(
                    partial(run_fold_step, step_index), range(len(learners)), thread_count
                )
            )
        except TimeoutError:
            if not best_layers:
                raise
            break
        total_seconds += time.time() - start_time
        if step_index == 0 and np.isfinite(budget.deadline):
            export_seconds = _estimate_export_seconds(learners, budget.n_jobs)
            budget = replace(budget, deadline=budget.deadline - export_seconds)
            if time.time() > budget.deadline + budget.slack_seconds:
                raise TimeoutError("time_limit leaves no time to predict the validation rows")
        if (
            loss := validation.compute_loss(np.concatenate(predictions))
        ) < best_loss or not best_layers:
            best_loss = loss
            best_step = step_index
            best_layers = [learner.layers for learner in learners]
        step_seconds = max(total_seconds / (step_index + 1), 1e-6)
        affordable_count = (budget.deadline - time.time()) / step_seconds
        if affordable_count < 1 or step_index - best_step >= first_learner.early_stopping_rounds:
            break
        step_count = int(min(first_learner.max_step_count, step_index + 1 + affordable_count))
        for learner in learners:
            learner.step_count = step_count
    return best_layers
