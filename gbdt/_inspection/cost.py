"""Measures a model's inference latency, throughput and size."""

import operator
import pickle
import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from gbdt._base import check_table
from gbdt._data import Array, select_subset
from gbdt._model import get_native_model, get_predict_method, select_argument_rows
from gbdt._runtime import set_module

_MAX_SINGLE_ROW_COUNT = 200


@set_module("gbdt")
class ServingCost(NamedTuple):
    """The result of `serving_cost`, measured through the model's Python interface.

    Attributes
    ----------
    latency, slow_latency : float
        The median and the 99th percentile of the duration of a single-row call, in seconds.
    throughput : float
        Rows per second in one call with all of `X`, using the model's configured thread count.
    bytes : int
        The size of the model file, or of the pickle if the model has no model file. NaN if the
        model cannot be pickled.
    """

    latency: float
    slow_latency: float
    throughput: float
    bytes: float


def serving_cost(model: Any, X: Any, *, seconds: float = 0.5, **arguments: Any) -> ServingCost:
    """Measure the prediction latency, throughput and size of a fitted model.

    The first single-row call and the first batch call are not timed, because they may compile the
    model.

    Parameters
    ----------
    model : fitted estimator or Model
        `predict_proba` is timed for a classifier, and `predict` otherwise.
    X : table of shape (n_samples, n_features)
    seconds : float, default=0.5
        The approximate total duration of the measurement.
    **arguments
        Passed to the prediction method.

    Returns
    -------
    ServingCost

    Examples
    --------
    >>> import gbdt
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> gbdt.serving_cost(gbdt.GBDTClassifier(10).fit(X, y), X, seconds=0.01).latency < 0.01
    True
    """
    X = check_table(X)
    predict = get_predict_method(model)
    calls = [
        partial(predict, row, **select_argument_rows(arguments, [index]))
        for index, row in sample_single_rows(X).items()
    ]
    row_seconds = time_calls(operator.call, calls, seconds / 2)
    batch_seconds = time_calls(partial(predict, **arguments), [X], seconds / 2).min()
    median, percentile_99 = np.quantile(row_seconds, [0.5, 0.99]).tolist()
    return ServingCost(
        median, percentile_99, float(X.shape[0] / batch_seconds), measure_model_bytes(model)
    )


def sample_single_rows(X: Any) -> dict[int, Any]:
    """One-row tables by row index. Repeating one row would train the CPU's branch predictor."""
    indices = np.linspace(0, X.shape[0] - 1, min(X.shape[0], _MAX_SINGLE_ROW_COUNT)).astype(np.intp)
    return {int(index): select_subset(X, index[None]) for index in indices}


def measure_model_bytes(model: Any) -> float:
    native_model = get_native_model(model)
    try:
        return len(native_model.to_bytes() if native_model else pickle.dumps(model))
    except (pickle.PicklingError, AttributeError, TypeError):
        return np.nan


def time_calls(predict: Callable[[Any], Any], tables: Sequence[Any], seconds: float) -> Array:
    """Time at least one call of `predict`, cycling through `tables`, after a warm-up call."""
    predict(tables[0])
    durations: list[float] = []
    deadline = time.perf_counter() + seconds
    while (start := time.perf_counter()) < deadline or not durations:
        predict(tables[len(durations) % len(tables)])
        durations.append(time.perf_counter() - start)
    return np.array(durations)
