"""Fits many estimators at once, in threads, processes or a cluster, without oversubscription."""

import functools
import time
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import numpy as np
from joblib.parallel import (
    LokyBackend,
    MultiprocessingBackend,
    SequentialBackend,
    ThreadingBackend,
    get_active_backend,
)
from sklearn.utils.parallel import Parallel, delayed
from threadpoolctl import ThreadpoolController

from gbdt import _core
from gbdt._base.ensemble import clone_with_parameters, find_nested_parameters
from gbdt._runtime import map_in_threads

T = TypeVar("T")

# About twice the time to start worker processes and import scikit-learn in them.
_MIN_SECONDS_FOR_PROCESSES = 3.0
# For an X of this size or more, timing one sequential fit costs more than starting processes.
_MIN_TABLE_SIZE_FOR_PROCESSES = 1 << 22
# Estimators in these packages release the GIL and have no global state. Others may not be
# thread-safe: liblinear has a global random generator.
_THREAD_SAFE_MODULE_PREFIXES = ("gbdt.", "bagging.", "sklearn.tree.")


def resolve_worker_count(n_jobs: int | None) -> int:
    """Converts `n_jobs` to a positive worker count.

    None selects the value of `joblib.parallel_config` if set, 1 inside a joblib worker, and
    otherwise the number of available CPUs.
    """
    if n_jobs is None:
        backend, configured_n_jobs = get_active_backend()
        n_jobs = configured_n_jobs or (1 if backend.nesting_level else -1)
    if not isinstance(n_jobs, int | np.integer) or n_jobs == 0:
        raise ValueError(f"n_jobs must be None or an integer other than 0, not {n_jobs!r}")
    return _core.resolve_thread_count(int(n_jobs))


def get_remote_backend() -> Any:
    """Returns the active joblib backend if it may use other machines (Dask's), or else None."""
    backend, _ = get_active_backend()
    local_backends = LokyBackend, MultiprocessingBackend, SequentialBackend, ThreadingBackend
    return None if isinstance(backend, local_backends) else backend


def fit_in_parallel(
    fit_function: Callable[[Any, int], T],
    estimator: Any,
    indices: range,
    n_jobs: int | None,
    X: Any,
) -> Iterator[T]:
    """Yields `fit_function(estimator, index)` for each of `indices`, in order.

    `fit_function` fits `estimator` to `X`. The available threads are divided among the fits.
    Processes are started only if `estimator` is not thread-safe and the remaining fits take long
    enough to amortize the startup time.
    """
    worker_count = resolve_worker_count(n_jobs)
    if remote_backend := get_remote_backend():
        threads_per_fit, worker_count = 1, remote_backend.effective_n_jobs(n_jobs or -1)
    else:
        threads_per_fit = max(worker_count // max(len(indices), 1), 1)
    estimator = clone_with_thread_limit(estimator, threads_per_fit)
    components = [
        estimator,
        *(component for component in estimator.get_params().values() if hasattr(component, "fit")),
    ]
    is_thread_safe = all(
        f"{type(component).__module__}.".startswith(_THREAD_SAFE_MODULE_PREFIXES)
        for component in components
    )
    backend, configured_n_jobs = get_active_backend()
    is_default_backend = isinstance(backend, LokyBackend) and configured_n_jobs is None
    with limit_native_threads():
        if (
            is_default_backend
            and not is_thread_safe
            and X.shape[0] * X.shape[1] < _MIN_TABLE_SIZE_FOR_PROCESSES
        ):
            durations: list[float] = []
            while indices and not _should_start_processes(durations, len(indices)):
                start_time = time.perf_counter()
                fitted = fit_function(estimator, indices[0])
                durations.append(time.perf_counter() - start_time)
                indices = indices[1:]
                yield fitted
        if is_default_backend and is_thread_safe and min(worker_count, len(indices)) > 1:
            yield from map_in_threads(
                functools.partial(fit_function, estimator), indices, worker_count
            )
        elif indices:
            yield from Parallel(
                min(worker_count, len(indices)),
                prefer="threads" if is_thread_safe and not remote_backend else None,
                return_as="generator" if backend.supports_return_generator else "list",
            )(delayed(_fit_single_threaded)(fit_function, estimator, index) for index in indices)


def _should_start_processes(durations: list[float], remaining_count: int) -> bool:
    """Whether the remaining fits amortize the startup, given the `durations` of earlier fits."""
    # The first fit may include lazy imports, so one duration is not extrapolated.
    fit_count = remaining_count if len(durations) > 1 else 1
    return min(durations, default=0) * fit_count >= _MIN_SECONDS_FOR_PROCESSES


def clone_with_thread_limit(estimator: Any, thread_count: int | None) -> Any:
    """Clones `estimator` and sets its nested `n_jobs` parameters to `thread_count`."""

    def get_owning_estimator(path: str) -> Any:
        return estimator.get_params().get(path.rpartition("__")[0], estimator)

    # In scikit-learn, n_jobs=None already means one thread, and some estimators warn about any
    # other value.
    limits = {
        path: thread_count
        for path, value in find_nested_parameters(estimator, "n_jobs").items()
        if value is not None
        or not type(get_owning_estimator(path)).__module__.startswith("sklearn.")
    }
    return clone_with_parameters(estimator, limits)


@functools.cache
def _get_threadpool_controller() -> ThreadpoolController:
    return ThreadpoolController()


def limit_native_threads() -> Any:
    """Limits BLAS and OpenMP to one thread, so that their sums do not depend on `n_jobs`."""
    return _get_threadpool_controller().limit(limits=1)


def _fit_single_threaded(fit_function: Callable[[Any, int], T], estimator: Any, index: int) -> T:
    with limit_native_threads():
        return fit_function(estimator, index)
