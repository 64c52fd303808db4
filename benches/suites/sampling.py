"""Time to equal loss, with gradient-based row sampling in every library.

Every peer first trains on all rows. The target is the test loss of the fastest peer, as the `train`
benchmark selects it. Each library is then timed at each sampling fraction in --shares. A run that
misses the target is repeated with more trees, until it is slower than that peer.
"""

import argparse
import math
from dataclasses import replace
from pathlib import Path

import numpy as np

from benches.harness import report, workloads
from benches.harness.job import Job
from benches.harness.timing import FitMeasurement, stage_split
from benches.libraries.boosters import filter_installed, measure_booster
from benches.suites.train import Comparison

PEERS = ["lightgbm", "lightgbm/quantized", "xgboost", "bonsai", "hessboost/quantized", "catboost"]
TREE_COUNT_MULTIPLIER = 1.25
# More trees do not recover the loss if the sample is too small.
MAX_ATTEMPT_COUNT = 4


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--rows", type=int, default=8_000_000, help="of the default workload")
    parser.add_argument(
        "--data", type=Path, help="a directory of Parquet files with a `target` column"
    )
    parser.add_argument("--workloads", nargs="+", help="generated workloads or file names")
    parser.add_argument("--shares", type=float, nargs="+", default=[0.05, 0.1])
    parser.add_argument("--peers", nargs="+", default=PEERS, metavar="PEER", help=" ".join(PEERS))


def run(options: argparse.Namespace) -> None:
    peers = filter_installed(options.peers)
    if not peers:
        raise SystemExit("no peer is installed: pip install '.[bench]'")
    selected_workloads = (
        workloads.select_workloads(options.data, options.workloads)
        if options.workloads
        else [workloads.Workload(f"{options.rows}x28", "binary", 50, 255, (options.rows, 28))]
    )
    summary_rows = [_run_workload(workload, peers, options) for workload in selected_workloads]
    report.print_heading(
        "Seconds to reach the loss of the fastest peer on all rows (inf if not reached)",
        *("workload", "fastest peer", "on all rows", "fastest sampled peer", "gbdt"),
        *("speedup over all rows", "over sampled"),
    )
    for row in summary_rows:
        report.print_row(*row)


def _run_workload(
    workload: workloads.Workload, peers: list[str], options: argparse.Namespace
) -> tuple[object, ...]:
    """Prints every run, and returns the workload's row of the summary."""
    split = workload.load(options.data)
    class_count = len(np.unique(split.y))
    job = Job(workload.task, class_count, workload.tree_count, workload.leaf_count, options.threads)
    report.print_heading(workload.name, "library", "subsample", "trees", "fit s", "test loss")
    with stage_split(split) as split_path:
        del split
        unsampled = Comparison({}, {name: _measure_run(name, job, split_path) for name in peers})
        target = unsampled.peers[unsampled.fastest_peer]
        seconds = {
            name: min(
                _measure_time_to_loss(name, replace(job, subsample=subsample), split_path, target)
                for subsample in options.shares
            )
            for name in ["gbdt", *peers]
        }
    gbdt_seconds = seconds.pop("gbdt")
    peer_seconds = target.fit_seconds, min(seconds.values())
    speedups = (value / gbdt_seconds for value in peer_seconds)
    return workload.name, unsampled.fastest_peer, *peer_seconds, gbdt_seconds, *speedups


def _measure_run(library: str, job: Job, split_path: Path) -> FitMeasurement:
    result = measure_booster(library, job, split_path)
    report.print_row(library, job.subsample, job.tree_count, result.fit_seconds, result.loss)
    return result


def _measure_time_to_loss(
    library: str, job: Job, split_path: Path, target: FitMeasurement
) -> float:
    """Returns the fit time of the first run that reaches the loss of `target`, or infinity."""
    for _ in range(MAX_ATTEMPT_COUNT):
        result = _measure_run(library, job, split_path)
        if result.loss <= target.loss:
            return result.fit_seconds
        if result.fit_seconds >= target.fit_seconds:
            break
        job = replace(job, tree_count=round(job.tree_count * TREE_COUNT_MULTIPLIER))
    return math.inf
