"""`gbdt train` and `gbdt predict` on CSV files, against the shortest pandas and LightGBM script.

Each time is the minimum wall-clock time of a process. The script reads with pandas' PyArrow
engine and writes with PyArrow, which is faster than pandas' default for both.
"""

import argparse
import os
import subprocess
import sys
import time
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from benches.harness import report
from benches.harness.workloads import generate_split
from benches.suites.interfaces import LEAF_COUNT, TREE_COUNT, GbdtAdapter, LightGbmAdapter


def add_arguments(parser: argparse.ArgumentParser) -> None:
    default_shapes = ["500x28", "1000x5000", "1000000x28"]
    parser.add_argument("--shapes", nargs="+", default=default_shapes, metavar="ROWSxCOLUMNS")
    parser.add_argument("--repeats", type=int, default=3)


def run(options: argparse.Namespace) -> None:
    columns = "command", "gbdt, s", "script, s", "speedup", "CPU time ratio"
    report.print_heading(
        f"{TREE_COUNT} trees of {LEAF_COUNT} leaves, from CSV", "rows x columns", *columns
    )
    libraries: list[GbdtAdapter | LightGbmAdapter] = [
        GbdtAdapter(options.threads),
        LightGbmAdapter(options.threads),
    ]
    for shape in options.shapes:
        with TemporaryDirectory() as directory:
            table_path = Path(directory, "table.csv")
            _write_table(table_path, *map(int, shape.split("x")))
            commands = [
                library.make_commands(
                    table_path, Path(directory, f"model{i}"), Path(directory, "p.csv")
                )
                for i, library in enumerate(libraries)
            ]
            for name, *command_pair in zip(("train", "predict"), *commands, strict=True):
                times = [
                    [_time_process(arguments, options.threads) for arguments in command_pair]
                    for _ in range(options.repeats)
                ]
                (wall, cpu), (script_wall, script_cpu) = np.min(times, axis=0)
                report.print_row(
                    shape, name, wall, script_wall, script_wall / wall, script_cpu / cpu
                )


def _write_table(path: Path, row_count: int, column_count: int) -> None:
    X, y, *_ = generate_split(row_count, column_count, 0)
    columns = {f"x{index}": np.ascontiguousarray(column) for index, column in enumerate(X.T)}
    table = import_module("pyarrow").table(columns | {"y": y.astype(np.int8)})
    import_module("pyarrow.csv").write_csv(table, path)


def _time_process(arguments: list[Any], thread_count: int) -> tuple[float, float]:
    """Runs Python with `arguments`, and returns the wall-clock and CPU seconds."""
    environment = os.environ | {"OMP_NUM_THREADS": str(thread_count)}
    start, usage_before = time.perf_counter(), os.times()
    command = [sys.executable, *map(str, arguments)]
    subprocess.run(command, check=True, capture_output=True, env=environment)
    wall_seconds, usage = time.perf_counter() - start, os.times()
    user_seconds = usage.children_user - usage_before.children_user
    return wall_seconds, user_seconds + usage.children_system - usage_before.children_system
