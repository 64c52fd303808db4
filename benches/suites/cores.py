"""The serial fraction and barrier count of a fit, and the resulting speedup on many cores.

The cores are simulated: see simulated_thread_pool.cpp. The speedup is an upper bound. It also
ignores the GIL, which the concurrent base learners of a stack share.
"""

import argparse
import pickle
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from benches.harness import native, report, workloads
from benches.harness.simulation import ESTIMATOR_NAMES, SimulatedFit
from benches.harness.timing import stage_split


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--data", type=Path, help="a directory of Parquet files with a `target` column")
    add("--workloads", nargs="+", help="generated workloads or file names")
    add("--estimators", nargs="+", choices=ESTIMATOR_NAMES, default=["fixed", "default", "forest"])
    add("--rows", type=int, help="the maximum row count of a workload")
    add("--cores", nargs="+", type=int, default=[16, 128])


def run(options: argparse.Namespace) -> None:
    columns = "estimator", "cores", "serial %", "barriers", "work relative to 1 thread", "speedup"
    with TemporaryDirectory() as directory:
        module_path = native.build_core_module(Path(directory), "simulated_thread_pool.cpp")
        report.print_heading("Simulated fits", "workload", *columns)
        for workload in workloads.select_workloads(options.data, options.workloads):
            split = workload.load(options.data)
            split = split._replace(X=split.X[: options.rows], y=split.y[: options.rows])
            with stage_split(split) as split_path:
                for estimator_name in options.estimators:
                    _report_speedups(
                        module_path, split_path, workload, estimator_name, options.cores
                    )


def _report_speedups(
    module_path: Path,
    split_path: Path,
    workload: workloads.Workload,
    estimator_name: str,
    core_counts: list[int],
) -> None:
    # A multiprocessing child would import the real gbdt._core along with the main module.
    output = subprocess.run(
        [sys.executable, "-m", "benches.harness.simulation"],
        input=pickle.dumps((module_path, split_path, workload, estimator_name, [1, *core_counts])),
        stdout=subprocess.PIPE,
        cwd=native.SOURCE_DIRECTORY.parent,
        check=True,
    ).stdout
    baseline, *fits = (SimulatedFit(*fields) for fields in pickle.loads(output))
    for core_count, fit in zip(core_counts, fits, strict=True):
        report.print_row(
            workload.name,
            estimator_name,
            core_count,
            100 * (fit.total_seconds - fit.task_seconds) / baseline.total_seconds,
            int(fit.barrier_count),
            fit.total_seconds / baseline.total_seconds,
            baseline.total_seconds / (fit.total_seconds - fit.saved_seconds),
        )
