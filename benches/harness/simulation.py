"""Runs the Python estimators on simulated cores: see simulated_thread_pool.cpp."""

import ctypes
import importlib.util
import pickle
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from benches.harness.job import L2_REGULARIZATION, Job
from benches.harness.workloads import Workload

T = TypeVar("T")

ESTIMATOR_NAMES = "fixed", "default", "forest", "stack"


class SimulatedFit(NamedTuple):
    """The CPU time of a fit, followed by the fields of SimulationTotals."""

    total_seconds: float
    barrier_count: float
    task_seconds: float
    saved_seconds: float


class Simulator:
    """Loads `module_path` as `gbdt._core`. It must be constructed before gbdt is imported."""

    def __init__(self, module_path: Path) -> None:
        specification = importlib.util.spec_from_file_location("gbdt._core", module_path)
        if "gbdt" in sys.modules or specification is None or specification.loader is None:
            raise RuntimeError(f"cannot load {module_path} in place of gbdt._core")
        sys.modules["gbdt._core"] = module = importlib.util.module_from_spec(specification)
        specification.loader.exec_module(module)
        self._library = ctypes.PyDLL(str(module_path))
        import gbdt._runtime

        # The estimators' modules are not imported yet, so they all bind this replacement.
        gbdt._runtime.map_in_threads = self._map_in_simulated_threads

    def measure_fit(self, fit: Callable[[], object]) -> SimulatedFit:
        totals = (ctypes.c_double * 3)()
        self._library.take_simulation_totals(totals)
        start_seconds = time.thread_time()
        fit()
        seconds = time.thread_time() - start_seconds
        self._library.take_simulation_totals(totals)
        return SimulatedFit(seconds, *totals)

    def _map_in_simulated_threads(
        self,
        function: Callable[[Any], T],
        items: Iterable[Any],
        thread_count: int,
        max_pending: int | None = None,
    ) -> Iterator[T]:
        arguments = list(items)
        results: list[T] = []
        errors: list[BaseException] = []

        def run_task(index: int) -> None:
            try:
                if not errors:
                    results.append(function(arguments[index]))
            except BaseException as error:  # ctypes would print and discard it
                errors.append(error)

        self._library.run_simulated_job(
            ctypes.c_size_t(len(arguments)),
            ctypes.c_size_t(thread_count),
            ctypes.CFUNCTYPE(None, ctypes.c_size_t)(run_task),
        )
        if errors:
            raise errors[0]
        return iter(results)


def _make_estimator(estimator_name: str, workload: Workload, core_count: int) -> Any:
    import bagging
    import gbdt
    import stacking

    job = Job(workload.task, 0, workload.tree_count, workload.leaf_count, core_count)
    suffix = "Classifier" if job.is_classification else "Regressor"
    if estimator_name == "forest":
        return getattr(bagging, f"RandomForest{suffix}")(n_jobs=core_count)
    if estimator_name == "stack":
        return getattr(stacking, f"Stacking{suffix}")(n_jobs=core_count)
    booster = getattr(gbdt, f"GBDT{suffix}")(loss=job.loss, n_jobs=core_count)
    if estimator_name == "default":
        return booster
    return booster.set_params(
        n_estimators=job.tree_count,
        max_leaf_nodes=job.leaf_count,
        l2_regularization=L2_REGULARIZATION,
    )


def main() -> None:
    """Reads a pickled request from stdin, and writes a pickled fit for each core count."""
    module_path, split_path, workload, estimator_name, core_counts = pickle.load(sys.stdin.buffer)
    simulator = Simulator(module_path)
    split = pickle.loads(split_path.read_bytes())
    estimators = (_make_estimator(estimator_name, workload, count) for count in core_counts)
    fits = [simulator.measure_fit(partial(each.fit, split.X, split.y)) for each in estimators]
    pickle.dump([tuple(fit) for fit in fits], sys.stdout.buffer)


if __name__ == "__main__":
    main()
