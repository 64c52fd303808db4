"""Gradient boosting estimators for Dask arrays and data frames."""

from collections.abc import Mapping
from typing import Any, ClassVar, NoReturn, Self

import dask
import dask.array as da
import numpy as np
from distributed import get_client
from sklearn.metrics import accuracy_score, r2_score

import gbdt
from gbdt._base import resolve_seed
from gbdt._boosting import BaseGradientBoosting, FitArguments, is_custom_loss
from gbdt._data import format_eval_suffix
from gbdt._runtime import set_module, to_builtin
from gbdt.dask._job import run_job
from gbdt.dask._partitions import (
    align_partitions,
    get_delayed_partitions,
    get_partition_sizes,
    partition_fit_arguments,
)
from gbdt.dask._round_relay import ClientRelay, RateRecorder
from gbdt.dask._worker import JobSpec


class BaseDaskBoosting(BaseGradientBoosting):
    _local_class: ClassVar[type[BaseGradientBoosting]]

    def to_local(self) -> Any:
        """Returns the equivalent `gbdt` estimator, which can be used without Dask."""
        local_estimator = object.__new__(self._local_class)
        local_estimator.__dict__.update(vars(self))
        return local_estimator

    def _fit(
        self,
        training_arguments: FitArguments,
        validation_arguments: FitArguments,
        groups: Any,
        callbacks: Any,
        eval_sets: Mapping[str, FitArguments],
        init_model: Any = None,
    ) -> Self:
        self._check_arguments(training_arguments, validation_arguments)
        metrics = (
            to_builtin(self.metric) if isinstance(self.metric, list | tuple) else [self.metric]
        )
        unsupported = {
            "cv": self.cv is not None,
            "warm_start": self.warm_start,
            "init_model": init_model is not None,
            "a function as the loss": is_custom_loss(self.loss),
            "a function as a metric": any(map(callable, metrics)),
            "class_weight='balanced' with sample_weight": training_arguments.weights is not None
            and str(getattr(self, "class_weight", None)) == "balanced",
        }
        for name, is_requested in unsupported.items():
            if is_requested:
                hint = ": pass X_val instead" if name == "cv" else ""
                raise ValueError(f"{name} cannot be used on a cluster{hint}")
        datasets = {"": partition_fit_arguments(training_arguments, "", groups)}
        evaluated = {format_eval_suffix(name): arguments for name, arguments in eval_sets.items()}
        for suffix, arguments in ({"_val": validation_arguments} | evaluated).items():
            if arguments.X is not None:
                datasets[suffix] = partition_fit_arguments(arguments, suffix)
        parameters = self.get_params(deep=False) | {"random_state": resolve_seed(self.random_state)}
        job = JobSpec(self._local_class(**parameters), [*datasets], [*eval_sets], bool(callbacks))
        client, rate_recorder = _require_client(), RateRecorder()
        with self._monitor_rounds(callbacks, rate_recorder) as monitor:
            relay = None
            if job.reports_rounds or self.log_period is not None:
                relay = ClientRelay(client, monitor, rate_recorder, job.has_callbacks)
            self.__dict__.update(run_job(client, job, [*datasets.values()], relay))
        if not (self.model_.feature_names and hasattr(training_arguments.X, "columns")):
            self.__dict__.pop("feature_names_in_", None)
        return self

    def start_training(self, *arguments: Any, **options: Any) -> NoReturn:
        """Not supported on a cluster."""
        raise ValueError("start_training cannot be used on a cluster: call it on to_local()")

    def refit_leaves(self, *arguments: Any, **options: Any) -> NoReturn:
        """Not supported on a cluster."""
        raise ValueError("refit_leaves cannot be used on a cluster: call it on to_local()")

    def _predict_partitions(self, method: str, X: Any, offset: Any, n_rounds: int | None) -> Any:
        """Applies `method`: lazily per partition if `X` is a Dask collection, otherwise eagerly."""
        local_estimator = self.to_local()
        local_estimator.model_ = self._get_model()._select_first_rounds(n_rounds)
        if not dask.is_dask_collection(X):
            return getattr(local_estimator, method)(X, offset=offset)
        missing_row = np.full((1, self._get_model().n_features), np.nan)
        sample_output = getattr(local_estimator, method)(
            missing_row, offset=0 if offset is not None else None
        )
        tables = get_delayed_partitions(X)
        delayed_estimator = dask.delayed(local_estimator.set_params(n_jobs=1), traverse=False)
        sizes = get_partition_sizes(X) or [np.nan] * len(tables)
        partitions = zip(tables, align_partitions(offset, X, tables, "offset"), sizes, strict=True)
        predict = dask.delayed(_predict_partition)
        outputs = []
        for table, partition_offset, row_count in partitions:
            output = predict(delayed_estimator, method, table, partition_offset)
            shape = (row_count, *sample_output.shape[1:])
            outputs.append(da.from_delayed(output, shape, sample_output.dtype))
        return da.concatenate(outputs)


def _require_client() -> Any:
    try:
        return get_client()
    except ValueError:
        raise ValueError(
            "fitting needs a Dask client: start one with distributed.Client()"
        ) from None


def _predict_partition(estimator: Any, method: str, X: Any, offset: Any) -> Any:
    return getattr(estimator, method)(X, offset=offset)


@set_module("gbdt.dask")
class GBDTClassifier(BaseDaskBoosting, gbdt.GBDTClassifier):
    """Distributed version of `gbdt.GBDTClassifier` for Dask arrays and data frames.

    Training uses the current Dask client, and runs on the workers that store the partitions. The
    parameters and attributes are those of `gbdt.GBDTClassifier`, except that `oof_prediction_` is
    unavailable. `n_jobs` applies per worker, and defaults to the worker's thread count.

    Attributes
    ----------
    traffic_ : dict
        Communication statistics. `workers` is the worker count. `exchanges` and `bytes` count what
        the first worker sent. `recalled_trees` is the number of trees that were restored from a
        checkpoint after a worker failure.

    Examples
    --------
    >>> import dask.array as da, distributed, gbdt.dask
    >>> X = da.random.default_rng(0).normal(size=(1000, 3), chunks=(250, 3))
    >>> with distributed.Client(processes=False, dashboard_address=None):
    ...     gbdt.dask.GBDTClassifier(20).fit(X, X[:, 0] > 0).score(X, X[:, 0] > 0) > 0.99
    True
    """

    _local_class = gbdt.GBDTClassifier

    def predict(self, X: Any, *, offset: Any = None, n_rounds: int | None = None) -> Any:
        """Predicts class labels. The result is a lazy Dask array if `X` is a Dask collection."""
        return self._predict_partitions("predict", X, offset, n_rounds)

    def predict_proba(self, X: Any, *, offset: Any = None, n_rounds: int | None = None) -> Any:
        """Predicts class probabilities, as a lazy Dask array if `X` is a Dask collection."""
        return self._predict_partitions("predict_proba", X, offset, n_rounds)

    def decision_function(self, X: Any, *, offset: Any = None, n_rounds: int | None = None) -> Any:
        """Computes raw scores. The result is a lazy Dask array if `X` is a Dask collection."""
        return self._predict_partitions("decision_function", X, offset, n_rounds)

    def score(self, X: Any, y: Any, sample_weight: Any = None, *, offset: Any = None) -> float:
        """Returns the accuracy. The labels and predictions are gathered on the client."""
        y, predicted, weights = dask.compute(y, self.predict(X, offset=offset), sample_weight)
        return float(accuracy_score(y, predicted, sample_weight=weights))


@set_module("gbdt.dask")
class GBDTRegressor(BaseDaskBoosting, gbdt.GBDTRegressor):
    """Distributed version of `gbdt.GBDTRegressor` for Dask arrays and data frames.

    See `gbdt.dask.GBDTClassifier` for the differences from the single-machine estimator.
    """

    _local_class = gbdt.GBDTRegressor

    def predict(
        self, X: Any, *, offset: Any = None, n_rounds: int | None = None, return_std: bool = False
    ) -> Any:
        """Predicts the target. The result is a lazy Dask array if `X` is a Dask collection."""
        if return_std:
            raise ValueError("return_std needs loss='gaussian', which a cluster cannot train")
        return self._predict_partitions("predict", X, offset, n_rounds)

    def score(self, X: Any, y: Any, sample_weight: Any = None, *, offset: Any = None) -> float:
        """Returns the R² score. The targets and predictions are gathered on the client."""
        y, predicted, weights = dask.compute(y, self.predict(X, offset=offset), sample_weight)
        return float(r2_score(y, predicted, sample_weight=weights))


@set_module("gbdt.dask")
class GBDTRanker(BaseDaskBoosting, gbdt.GBDTRanker):
    """Distributed version of `gbdt.GBDTRanker` for Dask arrays and data frames.

    The rows of a query may be in any partitions, but training is fastest if they are on one worker.
    See `gbdt.dask.GBDTClassifier` for the differences from the single-machine estimator.
    """

    _local_class = gbdt.GBDTRanker

    def predict(self, X: Any, *, offset: Any = None, n_rounds: int | None = None) -> Any:
        """Predicts scores. The result is a lazy Dask array if `X` is a Dask collection."""
        return self._predict_partitions("predict", X, offset, n_rounds)

    def score(
        self, X: Any, y: Any, sample_weight: Any = None, *, qid: Any = None, offset: Any = None
    ) -> float:
        """Returns the mean NDCG@10. The grades and predictions are gathered on the client."""
        return self._compute_ndcg(
            *dask.compute(self.predict(X, offset=offset), y, sample_weight, qid)
        )
