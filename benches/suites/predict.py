"""Prediction of batches and of single rows, and loading.

A workload named "28-31" has 28 generated columns and 31 leaves. The others are real tables with
their missing values and categorical columns. A batch repeats the test rows if it needs more, and
has at most 30 million values.

lleaves needs llvmlite<0.45, which ChimeraBoost cannot use, so the bench extra omits it.
"""

import argparse
import ctypes
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

import gbdt
from benches.harness import native, report
from benches.harness.job import Array
from benches.harness.timing import measure_min_seconds, run_in_subprocess
from benches.harness.workloads import Split, Workload, read_frame
from benches.libraries.boosters import filter_installed
from benches.libraries.predictors import PREDICTORS, Predictor, PredictorConfig

WORKLOADS = (
    Workload("28-31", "binary", 100, 31, (100_000, 28)),
    Workload("28-255", "binary", 100, 255, (100_000, 28)),
    Workload("28-1000", "binary", 50, 1000, (100_000, 28)),
    Workload("10-8", "binary", 1000, 8, (20_000, 10)),
    Workload("300-63", "binary", 100, 63, (20_000, 300)),
    Workload("covertype", "binary", 100, 255),
    Workload("flights", "regression", 200, 63),
    Workload("adult", "binary", 100, 31),
    Workload("amazon_access", "binary", 200, 31),
    Workload("lending_club", "regression", 300, 15),
    Workload("letter", "multiclass", 20, 31),
)
MAX_TRAINING_ROW_COUNT = 100_000
MAX_BATCH_VALUE_COUNT = 30_000_000  # limits the rows of a batch of a wide table
SINGLE_ROW_COUNT = 2_000  # distinct rows, so that the branch predictor cannot memorize a path
PEERS = [name for name in PREDICTORS if not name.startswith("gbdt")]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--peers", nargs="+", default=PEERS, metavar="PEER", help=" ".join(PEERS))
    parser.add_argument("--simd", nargs="+", default=[], help="additional GBDT_SIMD values to run")
    parser.add_argument(
        "--data", type=Path, help="a directory of Parquet files with a `target` column"
    )
    names = [workload.name for workload in WORKLOADS]
    parser.add_argument("--workloads", nargs="+", default=names, choices=names)
    parser.add_argument("--rows", nargs="+", type=int, default=[1_000, 30_000, 1_000_000])


def run(options: argparse.Namespace) -> None:
    peers = filter_installed(options.peers, PREDICTORS)
    if "onnxruntime" in peers and not filter_installed(["onnxmltools"], ["onnxmltools"]):
        peers.remove("onnxruntime")  # onnxmltools converts the model that it serves
    columns = [*(f"{size:,} rows" for size in options.rows), "1 row, Python", "1 row, C"]
    speedups = {}
    for workload in WORKLOADS:
        if workload.name not in options.workloads or not (workload.shape or options.data):
            continue
        with TemporaryDirectory() as directory:
            config = _make_config(workload, options, Path(directory))
            native.build_library(config.directory, "row_loops.cpp")
            title = f"{workload.name}, {workload.tree_count} trees of {workload.leaf_count} leaves"
            report.print_heading(f"{title}: microseconds per row", "library", *columns)
            speedups[workload.name] = _compare_predictors(config, peers, options)
            if workload == WORKLOADS[0]:
                _time_row_formats(config)
                _time_loading(config)
    report.print_heading("Fastest peer / gbdt", "workload", *columns)
    for name, row in speedups.items():
        report.print_row(name, *row)
    means = map(report.compute_geometric_mean, zip(*speedups.values(), strict=True))
    report.print_row("geometric mean", *means)


def _make_config(
    workload: Workload, options: argparse.Namespace, directory: Path
) -> PredictorConfig:
    X, y, X_test, y_test = workload.load(options.data)
    split = Split(X[:MAX_TRAINING_ROW_COUNT], y[:MAX_TRAINING_ROW_COUNT], X_test, y_test)
    categorical_columns: tuple[int, ...] = ()
    if workload.shape is None:
        frame, _ = read_frame(options.data / f"{workload.name}.parquet")
        names = frame.select_dtypes(exclude=["number", "bool"]).columns
        categorical_columns = tuple(map(frame.columns.get_loc, names))
    return PredictorConfig(
        split,
        workload.tree_count,
        workload.leaf_count,
        options.threads,
        directory,
        workload.task,
        categorical_columns,
    )


def _compare_predictors(
    config: PredictorConfig, peers: list[str], options: argparse.Namespace
) -> Array:
    """Prints each library's times, and returns the fastest peer's divided by gbdt's."""
    gbdt_variants = {"gbdt": ""} | {f"gbdt/{simd}": simd for simd in options.simd}
    runs = [(name, "gbdt", simd) for name, simd in gbdt_variants.items()]
    runs += [(name, name, "") for name in ["gbdt/xgboost"] * ("xgboost" in peers) + peers]
    times = {}
    for name, predictor_name, simd in runs:
        times[name] = run_in_subprocess(
            options.threads, simd, _time_predictor, predictor_name, config, options.rows
        )
        report.print_row(name, *times[name])
    fastest = np.fmin.reduce([times["gbdt"] * np.nan, *(times[peer] for peer in peers)])
    for name in gbdt_variants:
        report.print_row(f"fastest peer / {name}", *fastest / times[name])
    return np.asarray(fastest / times["gbdt"])


def _time_per_input(predict: Callable[[Any], Any], inputs: list[Any]) -> float:
    """Returns the mean seconds of `predict` per element of `inputs`."""

    def call_all() -> None:
        for model_input in inputs:
            predict(model_input)

    return measure_min_seconds(call_all) / len(inputs)


def _time_predictor(name: str, config: PredictorConfig, batch_sizes: list[int]) -> Array:
    predictor = PREDICTORS[name](config)
    X_test = config.split.X_test
    row_count = min(max(*batch_sizes, 20_000), MAX_BATCH_VALUE_COUNT // X_test.shape[1])
    X = X_test[np.arange(row_count) % len(X_test)]
    times = []
    for batch_size in batch_sizes:
        batches = [X[start : start + batch_size] for start in range(0, 20_000, batch_size)]
        times.append(_time_per_input(predictor.predict_batch, batches) / len(batches[0]))
    single_rows = X[:SINGLE_ROW_COUNT]
    times.append(
        _time_per_input(predictor.predict_row, list(single_rows))
        if predictor.predict_row
        else _time_per_input(predictor.predict_batch, list(single_rows[:, None]))
    )
    return np.array(
        [1e6 * seconds for seconds in (*times, _time_native_loop(predictor, single_rows, config))]
    )


def _time_native_loop(predictor: Predictor, X: Array, config: PredictorConfig) -> float:
    """Returns NaN for the inputs that row_loops.cpp does not support."""
    if predictor.native_loop is None or config.task != "binary" or np.isnan(X).any():
        return np.nan
    name, pointers = predictor.native_loop
    loop = getattr(ctypes.CDLL(str(config.directory / "row_loops.so")), name)
    loop.restype = ctypes.c_double
    call = partial(loop, *native.get_matrix_arguments(X), *pointers)
    expected = np.reshape(predictor.predict_batch(X), (len(X), -1))[:, -1].sum()
    np.testing.assert_allclose(call(), expected, rtol=1e-4)
    return measure_min_seconds(call) / len(X)


def _time_row_formats(config: PredictorConfig) -> None:
    import pandas as pd

    frame = pd.DataFrame(config.split.X).add_prefix("column ")
    estimator = gbdt.GBDTClassifier(config.tree_count, max_leaf_nodes=config.leaf_count)
    estimator.fit(frame, config.split.y)
    rows_by_format = {
        "dict": frame[:SINGLE_ROW_COUNT].to_dict("records"),
        "pandas frame": [frame[row : row + 1] for row in range(SINGLE_ROW_COUNT)],
    }
    report.print_heading("One row in other formats", "format", "microseconds")
    for format_name, rows in rows_by_format.items():
        report.print_row(format_name, 1e6 * _time_per_input(estimator.predict_proba, rows))


def _time_loading(config: PredictorConfig) -> None:
    import lightgbm

    gbdt.from_lightgbm(config.lightgbm_file).save(gbdt_path := config.directory / "model.gbdt")
    loaders: dict[str, tuple[Path, Callable[[Path], Any]]] = {
        "gbdt": (gbdt_path, gbdt.load),
        "lightgbm": (config.lightgbm_file, lambda path: lightgbm.Booster(model_file=path)),
    }
    report.print_heading(
        "Loading, in ms", "library", "file kB", "load", "load + 1 row", "load + 100 rows"
    )
    for name, (path, load) in loaders.items():
        times = (
            measure_min_seconds(partial(_load_and_predict, load, path, config.split.X[:row_count]))
            for row_count in (0, 1, 100)
        )
        report.print_row(name, path.stat().st_size / 1000, *(1000 * seconds for seconds in times))


def _load_and_predict(load: Callable[[Path], Any], path: Path, X: Array) -> None:
    model = load(path)
    if len(X):
        model.predict(X)
