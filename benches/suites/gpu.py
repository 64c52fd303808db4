"""Equality tests, compute-sanitizer and training times on a CUDA device.

It needs no network. Times are from host arrays and include binning, but not the creation of the
CUDA context. The exit status is nonzero if a test or a sanitizer fails.
"""

import argparse
import os
import subprocess
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

import gbdt
from benches.harness import report, workloads
from benches.harness.job import Fit, Job
from benches.harness.timing import compute_test_loss, run_in_subprocess, stage_split, time_fit
from benches.libraries.boosters import BOOSTERS, filter_installed

STEPS = ["tests", "sanitizer", "times"]
PEERS = ["xgboost", "bonsai", "hessboost"]
# The rows, columns, classes, rounds and leaves of each workload.
WORKLOADS = {
    "10Mx28": (10_000_000, 28, 2, 100, 255),
    "1Mx500": (1_000_000, 500, 2, 100, 255),
    "1Mx50-10-classes": (1_000_000, 50, 10, 30, 63),
}
ROOT_DIRECTORY = Path(__file__).parents[2]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--steps", nargs="+", default=STEPS, choices=STEPS)
    parser.add_argument("--workloads", nargs="+", default=list(WORKLOADS), choices=WORKLOADS)
    parser.add_argument("--peers", nargs="*", default=PEERS, choices=PEERS)
    parser.add_argument("--row-fraction", type=float, default=1, help="scales every row count")


def run(options: argparse.Namespace) -> None:
    try:
        gbdt.GBDTRegressor(1, device="cuda").fit([[0.0], [1.0]], [0.0, 1.0])
    except RuntimeError as error:
        raise SystemExit(error) from None
    if "tests" in options.steps:
        _run_command([sys.executable, "-m", "pytest", "-q", "tests/cuda"])
    if "sanitizer" in options.steps:
        code = f"import {__name__}; {__name__}.run_sanitizer_workload()"
        for tool in ("memcheck", "racecheck"):
            sanitizer = ["compute-sanitizer", "--tool", tool, "--error-exitcode", "1"]
            _run_command([*sanitizer, sys.executable, "-c", code])
    if "times" in options.steps:
        peers = filter_installed(options.peers)
        for name in options.workloads:
            _time_workload(name, peers, options)


def _run_command(command: list[str]) -> None:
    environment = os.environ | {"GBDT_TEST_GPU": "1"}
    if subprocess.run(command, cwd=ROOT_DIRECTORY, env=environment, check=False).returncode != 0:
        raise SystemExit(f"failed: {' '.join(command)}")


def run_sanitizer_workload() -> None:
    """Launches the kernels on small inputs. The device's self-test adds categories and outliers."""
    split = _generate_split(9000, 40, 3)
    parameters = {"n_estimators": 2, "max_leaf_nodes": 20, "device": "cuda", "n_jobs": 3}
    for extra_parameters in (
        {"metric": ["accuracy", "log_loss"], "validation_fraction": 0.2},
        {"vector_leaves": True, "subsample": 0.5, "random_cuts": True, "max_features": 0.5},
        {"split_search": "coarse"},
    ):
        classifier = gbdt.GBDTClassifier().set_params(**parameters, **extra_parameters)
        classifier.fit(split.X, split.y).model_.predict(split.X, device="cuda")


def _generate_split(row_count: int, column_count: int, class_count: int) -> workloads.Split:
    if class_count == 2:
        return workloads.generate_split(row_count, column_count)
    total_row_count = row_count + workloads.DEFAULT_TEST_ROW_COUNT
    X, signal, rng = workloads.generate_signal(total_row_count, column_count)
    noisy_signal = signal + rng.logistic(size=len(X))
    boundaries = np.quantile(noisy_signal, np.arange(1, class_count) / class_count)
    labels = np.digitize(noisy_signal, boundaries).astype(np.float32)
    return workloads.split_train_test(X, labels, row_count)


def _make_warm_fit(library: str, job: Job) -> Fit:
    """Returns the library's fit, after a small one has created the context and loaded kernels."""
    split = _generate_split(5000, 8, job.class_count)
    BOOSTERS[library](replace(job, tree_count=2))(split.X, split.y)
    return BOOSTERS[library](job)


def _time_workload(name: str, peers: list[str], options: argparse.Namespace) -> None:
    row_count, column_count, class_count, tree_count, leaf_count = WORKLOADS[name]
    row_count = round(row_count * options.row_fraction)
    task: workloads.Task = "binary" if class_count == 2 else "multiclass"
    report.print_heading(
        f"{name}: {row_count:,} rows",
        "library",
        "device",
        "fit s",
        "over gbdt",
        "predict s",
        "loss",
    )
    gbdt_seconds = None
    with stage_split(_generate_split(row_count, column_count, class_count)) as path:
        for library, device in [("gbdt", "cuda"), ("gbdt", "cpu"), *((p, "cuda") for p in peers)]:
            job = Job(task, class_count, tree_count, leaf_count, options.threads, device=device)
            make_fit, score = partial(_make_warm_fit, library, job), partial(compute_test_loss, job)
            result = run_in_subprocess(options.threads, "", time_fit, make_fit, path, score)
            gbdt_seconds = gbdt_seconds or result.fit_seconds
            ratio = result.fit_seconds / gbdt_seconds
            report.print_row(
                library, device, result.fit_seconds, ratio, result.predict_seconds, result.loss
            )
