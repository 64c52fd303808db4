"""Test loss of gbdt and other libraries with default parameters, over 75/25 splits.

A hash of its name assigns each dataset to the tuning group or to the held-out group. Base decisions
about defaults on `--group tuning` only, so that the held-out group estimates their effect on unseen
data.
"""

import argparse
import json
import pickle
import time
import zlib
from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import cache, partial
from importlib.metadata import packages_distributions, version
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_matrix

from benches.harness import report, workloads
from benches.harness.job import Job
from benches.harness.timing import compute_test_loss, load_or_measure, start_worker
from benches.harness.workloads import Split, Task
from benches.libraries.boosters import filter_installed
from benches.libraries.defaults import DEFAULT_BOOSTERS, PEERS
from benches.libraries.peer_features import derive_features

# Generated datasets: the task, and a function of the seed.
GENERATED_SETS: dict[str, tuple[Task, Callable[[int], Split]]] = {
    "sparse_text": ("binary", partial(workloads.generate_word_counts, 20_000, 5000)),
    "many_classes": ("multiclass", partial(workloads.generate_many_classes, 4000, 32)),
}
GROUPS = "tuning", "held-out"


class TrialResult(NamedTuple):
    loss: float
    fit_seconds: float
    predict_seconds: float
    megabytes: float


@dataclass(frozen=True)
class Trial:
    """Identifies one split of one dataset. Each library's process loads the rows itself."""

    name: str  # a file in the directory, a key of GENERATED_SETS, or a shape such as "8000x28"
    directory: Path | None
    max_row_count: int
    seed: int

    def get_description(self) -> dict[str, Any]:
        """Returns the entry in datasets.json, which may specify `task`, `sparse` and `text`."""
        if self.directory is None or not (path := self.directory / "datasets.json").exists():
            return {}
        return dict(json.loads(path.read_text()).get(self.name, {}))

    def load(self) -> tuple[Task, Split, tuple[Any, Any]]:
        """Returns the task, the split, and the training and test exposures (None if absent)."""
        if self.name in GENERATED_SETS:
            task, generate_split = GENERATED_SETS[self.name]
            return task, generate_split(self.seed), (None, None)
        if self.directory is None or not (path := self.directory / f"{self.name}.parquet").exists():
            row_count, column_count = map(int, self.name.split("x"))
            return "binary", workloads.generate_split(row_count, column_count), (None, None)
        frame, y = workloads.read_frame(path, self.seed)
        row_count = min(len(y), self.max_row_count)
        split = workloads.split_train_test(frame[:row_count], y[:row_count], row_count * 3 // 4)
        if self.get_description().get("sparse"):
            split = split._replace(
                X=csr_matrix(split.X.to_numpy(np.float32)),
                X_test=csr_matrix(split.X_test.to_numpy(np.float32)),
            )
        if "exposure" not in frame:
            return (
                self.get_description().get("task", workloads.infer_task(path)),
                split,
                (None, None),
            )
        exposures = split.X.pop("exposure").to_numpy(), split.X_test.pop("exposure").to_numpy()
        return "poisson", split, exposures


def get_group(dataset_name: str) -> str:
    """Holds out about a third of all datasets. Adding a dataset never reassigns another one."""
    return "held-out" if zlib.crc32(dataset_name.encode()) % 3 == 0 else "tuning"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--data", type=Path, help="a directory of Parquet files with a `target` column")
    add("--sets", nargs="+", help=f"names in --data, ROWSxCOLUMNS or {' '.join(GENERATED_SETS)}")
    add("--group", choices=GROUPS, help="run only the datasets of this group")
    add("--splits", type=int, default=3)
    add("--rows", type=int, default=60_000, help="the maximum row count of a dataset")
    add("--peers", nargs="*", default=PEERS, metavar="PEER", help=" ".join(PEERS))
    add("--efforts", nargs="*", default=["quick", "default"], help="gbdt's: quick, default or best")
    add("--record", type=Path, help="a JSON file that caches the peers' losses and times")


def run(options: argparse.Namespace) -> None:
    paths = sorted(options.data.glob("*.parquet")) if options.data else []
    names = options.sets or [path.stem for path in paths if not path.stem.startswith("rank")]
    peers = filter_installed(options.peers, DEFAULT_BOOSTERS)
    gbdt_variants = [f"gbdt/{effort}" for effort in options.efforts]
    columns = "library", "test loss", "fit s", "predict s", "size MB"
    report.print_heading(
        f"Means of {options.splits} splits, on {options.threads} threads", "dataset", *columns
    )
    results: dict[str, dict[str, TrialResult]] = {}
    workers = {library: start_worker(options.threads) for library in gbdt_variants + peers}
    for name in names or ["20000x28", *GENERATED_SETS]:
        if options.group not in (None, get_group(name)):
            continue
        trials = [Trial(name, options.data, options.rows, seed) for seed in range(options.splits)]
        results[name] = {}
        for library, worker in workers.items():
            trial_results = [
                _load_or_run_trial(library, worker, trial, options) for trial in trials
            ]
            results[name][library] = TrialResult(*np.mean(trial_results, axis=0))
            report.print_row(name, library, *results[name][library])
    for library in gbdt_variants if peers else []:
        for group in GROUPS:
            if group_results := {
                name: value for name, value in results.items() if get_group(name) == group
            }:
                _print_summary(library, peers, group, group_results)


def _load_or_run_trial(
    library: str, worker: Executor, trial: Trial, options: argparse.Namespace
) -> Any:
    """Returns the fields of a TrialResult. Only the results of peers are cached."""
    thread_count = options.threads

    def measure() -> TrialResult:
        return worker.submit(_run_trial, library, trial, thread_count).result()

    if library not in PEERS:
        return measure()
    key = (
        f"{library}=={_get_version(library)} {trial.name} rows={trial.max_row_count} "
        f"split={trial.seed} threads={thread_count}"
    )
    return load_or_measure(options.record, key, measure)


@cache
def _get_version(library: str) -> str:
    """The distribution's name may differ from `library`, as that of xgboost-cpu does."""
    return version(packages_distributions()[library][0])


def _run_trial(library: str, trial: Trial, thread_count: int) -> TrialResult:
    """Fits and scores one library. The times exclude deriving a peer's date and text features."""
    task, (X, y, X_test, y_test), (exposure, test_exposure) = trial.load()
    job = Job(task, len(np.unique(y)), 0, 0, thread_count)
    if library in PEERS:
        X, X_test = derive_features(X, y, X_test, job, trial.get_description().get("text"))
    # Counts are modeled as rates weighted by exposure, because every library supports that.
    y = y if exposure is None else y / exposure
    fit: Callable[..., Any] = DEFAULT_BOOSTERS[library](job)
    if library == "chimeraboost":  # exclude its JIT compilation from the times
        fit(X[:600], y[:600], exposure if exposure is None else exposure[:600])[1](X_test[:99])
    start = time.perf_counter()
    model, predict = fit(X, y, exposure)
    fit_end = time.perf_counter()
    predicted = predict(X_test) * (1 if exposure is None else test_exposure)
    times = fit_end - start, time.perf_counter() - fit_end
    return TrialResult(
        compute_test_loss(job, y_test, predicted), *times, len(pickle.dumps(model)) / 1e6
    )


def _print_summary(
    gbdt_variant: str, peers: list[str], group: str, results: dict[str, dict[str, TrialResult]]
) -> None:
    metrics = ("loss", "loss"), ("fit", "fit_seconds"), ("predict", "predict_seconds")
    comparisons = [
        (peer, *metric)
        for peer in ("catboost", "lightgbm", "chimeraboost")
        if peer in peers
        for metric in metrics
    ]
    columns = (f"{title}, {peer}" for peer, title, _ in comparisons)
    report.print_heading(
        f"Ratios of {gbdt_variant} to the peers, {group} datasets: below 1 favors gbdt",
        "dataset",
        "loss, best peer",
        *columns,
    )
    ratios = {}
    for name, library_results in results.items():
        ratios[name] = [
            library_results[gbdt_variant].loss / min(library_results[peer].loss for peer in peers)
        ]
        ratios[name] += [
            getattr(library_results[gbdt_variant], field) / getattr(library_results[peer], field)
            for peer, _, field in comparisons
        ]
        report.print_row(name, *ratios[name])
    ratio_columns = list(zip(*ratios.values(), strict=True))
    report.print_row("geometric mean", *map(report.compute_geometric_mean, ratio_columns))
    report.print_row("median", *(float(np.median(column)) for column in ratio_columns))
    report.print_row("maximum", *map(max, ratio_columns))
    win_counts = (sum(ratio < 1 for ratio in column) for column in ratio_columns)
    report.print_row("wins", *(f"{count} of {len(ratios)}" for count in win_counts))
