"""The estimators that run on each worker, and share what they derive from their local rows."""

from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np

import gbdt
from gbdt import _core
from gbdt._boosting import BaseGradientBoosting, FitArguments
from gbdt._data import Array, TrainingInput, encode_groups, find_classes
from gbdt._runtime import RoundMonitor
from gbdt.dask._communicator import DaskCommunicator
from gbdt.dask._round_relay import WorkerRelay


class WorkerEstimator(BaseGradientBoosting):
    _communicator: DaskCommunicator
    _relay: WorkerRelay

    def _monitor_rounds(
        self, callbacks: Any, rate_overrides: Any
    ) -> AbstractContextManager[RoundMonitor]:
        return nullcontext(self._relay.make_monitor(rate_overrides))

    def _make_core_arguments(
        self,
        training_arguments: FitArguments,
        validation_arguments: FitArguments,
        groups: Any,
        eval_sets: Mapping[str, FitArguments],
        init_model: Any,
    ) -> dict[str, Any]:
        arguments = super()._make_core_arguments(
            training_arguments, validation_arguments, groups, eval_sets, init_model
        )
        training = arguments["training_input"]
        training.group_ids = self._convert_to_global_ids(groups, training.group_ids)
        return arguments

    def _make_training_input(
        self, arguments: FitArguments, suffix: str, init_model: _core.Predictor | None
    ) -> TrainingInput:
        training_input = super()._make_training_input(arguments, suffix, init_model)
        training_input.query_ids = self._convert_to_global_ids(
            arguments.qid, training_input.query_ids
        )
        return training_input

    def _convert_to_global_ids(self, values: Any, local_ids: Array | None) -> Array | None:
        """Returns ids that are equal, on any workers, exactly where `values` are."""
        if local_ids is None:
            return None
        first_rows = np.unique(local_ids, return_index=True)[1]
        worker_values = self._communicator.allgather(np.ravel(values)[first_rows])
        all_values = np.concatenate([part for part in worker_values if len(part)] or worker_values)
        global_ids: Any = encode_groups(all_values, len(all_values), "groups")
        start = sum(map(len, worker_values[: self._communicator.rank]))
        return np.asarray(global_ids[start + local_ids])


class _WorkerRegressor(WorkerEstimator, gbdt.GBDTRegressor):
    pass


class _WorkerRanker(WorkerEstimator, gbdt.GBDTRanker):
    pass


class _WorkerClassifier(WorkerEstimator, gbdt.GBDTClassifier):
    """Computes the classes and the class weights across all workers."""

    def _find_classes(self, labels: Array, weights: Array | None) -> Array:
        local_classes = find_classes(labels if weights is None else labels[weights > 0], None)
        worker_classes = [
            classes for classes in self._communicator.allgather(local_classes) if len(classes)
        ]
        return (
            find_classes(np.concatenate(worker_classes), None) if worker_classes else local_classes
        )

    def _compute_class_weights(self, indices: Array, weights: Array | None) -> Array:
        if str(self.class_weight) != "balanced":
            return super()._compute_class_weights(indices, weights)
        local_counts = np.bincount(indices.astype(np.intp), minlength=len(self.classes_))
        return super()._compute_class_weights(
            np.arange(len(local_counts)), np.sum(self._communicator.allgather(local_counts), 0)
        )


def make_worker_estimator(estimator: Any, **overrides: Any) -> WorkerEstimator:
    """Returns an unfitted estimator with the task and the parameters of `estimator`."""
    classes = _WorkerRegressor, _WorkerRanker, _WorkerClassifier
    worker_class: Any = next(
        candidate for candidate in classes if candidate._task == estimator._task
    )
    worker_estimator: WorkerEstimator = worker_class(**estimator.get_params(deep=False) | overrides)
    return worker_estimator
