"""Measures one library on one dataset, in a separate process."""

import json
import os
import pickle
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar

import numpy as np
from sklearn.metrics import log_loss, mean_poisson_deviance, root_mean_squared_error

from benches.harness.job import Array, Fit, Job
from benches.harness.workloads import Split

T = TypeVar("T")

REPEAT_SECONDS = 3.0  # short fits are repeated for this long, and the minimum is reported
MAX_REPEATS = 5


@dataclass(frozen=True)
class FitMeasurement:
    fit_seconds: float
    predict_seconds: float
    peak_megabytes: float  # increase in resident memory after loading the data; NaN except on Linux
    loss: float
    warm_predict_seconds: float  # a second prediction, which excludes compilation on first use
    file_megabytes: float  # NaN if the prediction function has no `get_file_size`

    def get_report_values(self) -> list[float]:
        return [self.fit_seconds, self.predict_seconds, self.peak_megabytes, self.loss]


Score = Callable[[Array, Array], float]


@contextmanager
def stage_split(split: Split) -> Iterator[Path]:
    """Yields the path of a temporary pickle of `split`, which each library's process reads."""
    with TemporaryDirectory() as directory:
        path = Path(directory, "split")
        with path.open("wb") as file:
            pickle.dump(split, file, protocol=5)
        del split
        yield path


def start_worker(thread_count: int, simd: str = "") -> ProcessPoolExecutor:
    """Returns an executor with one new process, isolated from other libraries' thread pools."""
    os.environ["GBDT_SIMD"] = simd
    os.environ["OMP_NUM_THREADS"] = os.environ["RAYON_NUM_THREADS"] = str(thread_count)
    return ProcessPoolExecutor(1, get_context("spawn"))


def run_in_subprocess(
    thread_count: int, simd: str, function: Callable[..., T], *arguments: Any
) -> T:
    with start_worker(thread_count, simd) as worker:
        return worker.submit(function, *arguments).result()


def measure_min_seconds(function: Callable[[], Any], total_seconds: float = 0.5) -> float:
    """Repeats `function` for at least `total_seconds`, and returns the minimum duration."""
    durations: list[float] = []
    while sum(durations) < total_seconds:
        start = time.perf_counter()
        function()
        durations.append(time.perf_counter() - start)
    return min(durations)


def load_or_measure(cache_path: Path | None, key: str, measure: Callable[[], Any] | None) -> Any:
    """Returns the entry `key` of the JSON file `cache_path`, calling `measure` on a cache miss."""
    cache = json.loads(cache_path.read_text()) if cache_path and cache_path.exists() else {}
    if key not in cache and measure:
        cache[key] = measure()
        if cache_path:
            cache_path.write_text(json.dumps(cache))
    return cache.get(key)


def time_fit(make_fit: Callable[[], Fit], path: Path, score: Score) -> FitMeasurement:
    with path.open("rb") as file:
        split = pickle.load(file)
    fit = make_fit()
    baseline_megabytes = _reset_peak_megabytes()
    fit_durations: list[float] = []
    predict_durations: list[float] = []
    while not fit_durations or (
        sum(fit_durations) + fit_durations[0] < REPEAT_SECONDS and len(fit_durations) < MAX_REPEATS
    ):
        start = time.perf_counter()
        predict = fit(split.X, split.y)
        fit_durations.append(time.perf_counter() - start)
        if len(fit_durations) == 1:
            peak_megabytes = _read_peak_megabytes() - baseline_megabytes
        start = time.perf_counter()
        predicted = predict(split.X_test)
        predict_durations.append(time.perf_counter() - start)
    start = time.perf_counter()
    predict(split.X_test)
    warm_predict_seconds = time.perf_counter() - start
    file_megabytes = predict.get_file_size() / 1e6 if hasattr(predict, "get_file_size") else np.nan
    return FitMeasurement(
        min(fit_durations),
        min(predict_durations),
        peak_megabytes,
        float(score(split.y_test, predicted)),
        warm_predict_seconds,
        file_megabytes,
    )


def compute_test_loss(job: Job, y: Array, predicted: Array) -> float:
    predicted = np.asarray(predicted, dtype=np.float64)
    if job.task == "regression":
        return float(root_mean_squared_error(y, predicted))
    if job.task == "poisson":
        return float(mean_poisson_deviance(y, predicted))
    if predicted.ndim == 2:
        predicted /= predicted.sum(axis=1, keepdims=True)  # float32 outputs sum to 1 only roughly
    return float(log_loss(y, predicted, labels=range(job.class_count)))


def _reset_peak_megabytes() -> float:
    if (clear_refs_path := Path("/proc/self/clear_refs")).exists():
        clear_refs_path.write_text("5")  # proc(5): resets the peak resident size to the current one
    return _read_peak_megabytes()


def _read_peak_megabytes() -> float:
    if not (status_path := Path("/proc/self/status")).exists():
        return float("nan")
    return int(status_path.read_text().split("VmHWM:")[1].split()[0]) / 1024
