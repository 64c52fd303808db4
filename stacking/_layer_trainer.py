"""Trains the base learners of one layer within a time limit, and measures their costs."""

import time
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import narwhals as nw
import numpy as np
from sklearn.utils.parallel import Parallel, delayed

from gbdt import _core
from gbdt._base import get_remote_backend, limit_native_threads, resolve_worker_count
from gbdt._data import get_column_names, select_subset
from gbdt._inspection import measure_model_bytes, sample_single_rows, time_calls
from gbdt._model import get_predict_method
from gbdt._runtime import map_in_threads
from stacking import _budget
from stacking._base_learner import (
    BaseLearner,
    DegenerateDataError,
    LearnerSpec,
    ResourceBudget,
    get_equivalent_model,
    predict_outputs,
)
from stacking._layer_data import LayerData, scatter_rows

_MIN_CORES_PER_LEARNER = 4  # the core count that one native model uses efficiently
_TIMED_ROW_COUNT = 1000
_MIN_RETRY_FRACTION = 0.6  # of the remaining time, while every base learner has failed


@dataclass
class LayerTrainer:
    """Divides the time and the cores of `budget` among the base learners of a layer."""

    budget: ResourceBudget
    measures_latency: bool
    on_learner_fitted: Callable[[BaseLearner], object]

    def fit_layer(
        self,
        specs: list[LearnerSpec],
        layer_data: LayerData,
        depth: int,
        fraction: float,
        previous_layer: Sequence[BaseLearner] = (),
    ) -> list[BaseLearner]:
        """Train `specs` in concurrent batches, of size 1 unless the folds leave cores idle."""
        if not specs:
            return []
        now, n_jobs = time.time(), self.budget.n_jobs
        deadline = now + fraction * (self.budget.deadline - now)
        if remote := get_remote_backend():
            core_count = remote.effective_n_jobs(n_jobs or -1)
        else:
            core_count = resolve_worker_count(n_jobs)
        batch_size = int(
            np.clip(
                core_count // max(len(layer_data.splits), _MIN_CORES_PER_LEARNER), 1, len(specs)
            )
        )
        if remote:
            batch_size, n_jobs = min(core_count, len(specs)), 1
        elif batch_size > 1:
            n_jobs = core_count // batch_size
        refit = self.budget.refit or layer_data.has_untrained_rows
        base_learners: list[BaseLearner] = []
        for start in range(0, len(specs), batch_size):
            batch, remaining_specs = specs[start : start + batch_size], specs[start:]
            batch_fraction = sum(spec.time_weight for spec in batch) / sum(
                spec.time_weight for spec in remaining_specs
            )
            batch_fraction = batch_fraction if all(spec.is_stoppable for spec in batch) else 1
            fitted = [
                *previous_layer,
                *(base_learner for base_learner in base_learners if base_learner.error is None),
            ]
            remaining_seconds = self.get_remaining_seconds(layer_data, fitted)
            seconds = batch_fraction * min(deadline - time.time(), remaining_seconds)
            # Each allocation may be too short for any base learner.
            if base_learners and not fitted:
                seconds = max(seconds, _MIN_RETRY_FRACTION * remaining_seconds)
            slack_seconds = remaining_seconds - seconds if np.isfinite(seconds) else 0
            budget = ResourceBudget(time.time() + seconds, n_jobs, refit, slack_seconds)
            peak_bytes = _budget.estimate_peak_bytes(layer_data, fitted, len(batch))
            train = partial(
                _train_learner, depth, layer_data, budget, peak_bytes, self.measures_latency
            )
            base_learners += _train_batch(train, batch, bool(remote))
            for base_learner in base_learners[start:]:
                self.on_learner_fitted(base_learner)
        return base_learners

    def fit_upper_layer(
        self,
        specs: list[LearnerSpec],
        layer_data: LayerData,
        previous_layer: list[BaseLearner],
        depth: int,
        fraction: float,
    ) -> list[BaseLearner]:
        if self.get_remaining_seconds(layer_data, previous_layer) <= 0:
            return []
        next_layer_data, rows = layer_data.make_next_layer(
            [learner.name for learner in previous_layer],
            [learner.oof_predictions for learner in previous_layer],
        )
        base_learners = (
            self.fit_layer(specs, next_layer_data, depth, fraction, previous_layer)
            if next_layer_data.splits
            else []
        )
        for base_learner in base_learners:
            if base_learner.error is None:
                base_learner.oof_predictions = scatter_rows(
                    base_learner.oof_predictions, rows, len(layer_data)
                )
        return base_learners

    def get_remaining_seconds(
        self, layer_data: LayerData, base_learners: Sequence[BaseLearner]
    ) -> float:
        """Return the training time left after reserving time to finalize `base_learners`."""
        reserved_seconds = _budget.estimate_finalization_seconds(layer_data, base_learners)
        return self.budget.deadline - time.time() - reserved_seconds


def get_learner_name(spec: LearnerSpec, depth: int) -> str:
    return spec.name if depth == 1 else f"{spec.name}_{depth}"


def _train_batch(
    train: Callable[[LearnerSpec], BaseLearner], batch: list[LearnerSpec], remote: bool
) -> list[BaseLearner]:
    if remote:
        return list(Parallel(-1)(delayed(train)(spec) for spec in batch))
    if len(batch) == 1:
        return [train(batch[0])]
    # Both settings are process-wide, and concurrent learners may restore them out of order.
    with limit_native_threads(), warnings.catch_warnings():
        return list(map_in_threads(train, batch, len(batch)))


def _train_learner(
    depth: int,
    layer_data: LayerData,
    budget: ResourceBudget,
    peak_bytes: float,
    measures_latency: bool,
    spec: LearnerSpec,
) -> BaseLearner:
    base_learner = BaseLearner(get_learner_name(spec, depth), layer_data.output_count)
    start_time = time.time()
    try:
        purpose = f"stacking {layer_data.output_count} outputs for each of {len(layer_data)} rows"
        _core.require_memory(peak_bytes, purpose)
        budget.check_deadline()
        fitted = spec.train(layer_data, budget)
        if not all(
            np.isfinite(fitted.oof_predictions[rows]).all() for _, rows in layer_data.main_splits
        ):
            raise ValueError("the base learner predicted NaN or infinity")
        loss = layer_data.compute_loss(fitted.oof_predictions)
        base_learner.models = fitted.models
        base_learner.oof_predictions = fitted.oof_predictions
        base_learner.loss = loss
        base_learner.fit_seconds = time.time() - start_time
        measure_costs(base_learner, layer_data, budget.n_jobs, measures_latency)
    except Exception as error:
        base_learner.error, base_learner.fit_seconds = error, time.time() - start_time
        base_learner.is_error_expected = spec.is_optional and isinstance(
            error, TimeoutError | DegenerateDataError
        )
    return base_learner


def measure_costs(
    base_learner: BaseLearner, layer_data: LayerData, n_jobs: int | None, measures_latency: bool
) -> None:
    """Record prediction time and size, extrapolated from one fold's model."""
    model, model_count = base_learner.models[-1], len(base_learner.models)
    X = select_subset(layer_data.X, np.arange(min(len(layer_data), _TIMED_ROW_COUNT)))
    predict: Any = partial(
        predict_outputs, model, output_count=base_learner.output_count, n_jobs=n_jobs
    )
    table = X
    if native := get_equivalent_model(model):  # a merged stack converts its input only once
        table, predict = native._make_source(X, n_jobs), partial(native.predict_raw, n_jobs=n_jobs)
    base_learner.row_seconds = model_count * time_calls(predict, [table], 0).min() / X.shape[0]
    base_learner.bytes = model_count * measure_model_bytes(model)
    if measures_latency:
        rows: Any = sample_single_rows(X).values()
        if native and get_column_names(X):
            rows = nw.from_native(X).rows(named=True)
        base_learner.latency = model_count * float(
            np.median(time_calls(get_predict_method(model), [*rows], 0.02))
        )
