"""Out-of-core training from Parquet, and distributed training on Dask.

Both use generated rows of 28 columns, and 255 leaves.
"""

import argparse
import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event, Thread
from typing import Any

import numpy as np
from sklearn.metrics import log_loss

import gbdt
from benches.harness import report
from benches.harness.job import LEARNING_RATE
from benches.harness.timing import run_in_subprocess
from benches.harness.workloads import generate_signal, generate_split

COLUMN_COUNT, LEAF_COUNT = 28, 255
ROWS_PER_FILE = 1_000_000
LIBRARIES = "gbdt/threads", "gbdt", "lightgbm", "xgboost"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--stream", nargs="*", type=int, default=[5, 50], metavar="MILLIONS", help="row counts")
    add("--dask", nargs="*", default=LIBRARIES, metavar="LIBRARY", help=" ".join(LIBRARIES))
    add("--dask-rows", type=int, default=8_000_000)
    add("--trees", type=int, default=50)


def run(options: argparse.Namespace) -> None:
    if options.stream:
        _run_out_of_core(options)
    if options.dask:
        _run_distributed(options)


def _run_out_of_core(options: argparse.Namespace) -> None:
    columns = (
        "bin storage",
        "binning s",
        "trees s",
        "ns per row",
        "peak / float32",
        "not reclaimable",
    )
    report.print_heading(
        f"From Parquet: {options.trees} trees on {options.threads} threads", "rows", *columns
    )
    with TemporaryDirectory() as temporary_directory:
        paths = run_in_subprocess(
            1, "", _write_parquet_files, Path(temporary_directory), max(options.stream)
        )
        for millions in options.stream:
            for storage, bin_directory in (("memory", None), ("files", temporary_directory)):
                arguments = paths[:millions], bin_directory, options.trees, options.threads
                binning_seconds, training_seconds, *peaks = run_in_subprocess(
                    options.threads, "", _measure_out_of_core, *arguments
                )
                row_count = millions * ROWS_PER_FILE
                memory_ratios = (peak / (4 * COLUMN_COUNT * row_count) for peak in peaks)
                report.print_row(
                    f"{millions}M",
                    storage,
                    binning_seconds,
                    training_seconds,
                    1e9 * (binning_seconds + training_seconds) / row_count,
                    *memory_ratios,
                )


def _write_parquet_files(directory: Path, file_count: int) -> list[Path]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    paths = [directory / f"{index:03}.parquet" for index in range(file_count)]
    for index, path in enumerate(paths):
        X, logit, rng = generate_signal(ROWS_PER_FILE, COLUMN_COUNT, index)
        columns = {f"x{j}": column for j, column in enumerate(np.asfortranarray(X).T)}
        table = pa.table(columns | {"target": logit + rng.logistic(size=ROWS_PER_FILE) > 0})
        pq.write_table(table, path, ROWS_PER_FILE // 4, use_dictionary=False)
    return paths


def _measure_out_of_core(
    paths: list[Path], directory: str | None, tree_count: int, thread_count: int
) -> list[float]:
    """Returns the binning and training seconds, and the peak resident and anonymous bytes."""
    peaks, stop_event = np.zeros(2), Event()

    def poll_memory() -> None:
        while not stop_event.wait(0.05):
            status = dict(
                line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines()
            )
            np.maximum(
                peaks, [1024 * int(status[key].split()[0]) for key in ("VmHWM", "RssAnon")], peaks
            )

    estimator = gbdt.GBDTClassifier(tree_count, max_leaf_nodes=LEAF_COUNT, n_jobs=thread_count)
    Thread(target=poll_memory, daemon=True).start()
    start = time.perf_counter()
    dataset = gbdt.Dataset.from_parquet(
        paths, keep="target", directory=directory, n_jobs=thread_count
    )
    binning_end = time.perf_counter()
    estimator.fit(dataset, dataset.kept["target"])
    stop_event.set()
    return [binning_end - start, time.perf_counter() - binning_end, *peaks]


def _run_distributed(options: argparse.Namespace) -> None:
    title = f"{options.threads} workers: {options.dask_rows:,} rows, {options.trees} trees"
    report.print_heading(
        title, "library", "fit s", "test loss", "exchanges per tree", "MB sent per tree"
    )
    for library in options.dask:
        arguments = library, options.dask_rows, options.trees, options.threads
        report.print_row(
            library, *run_in_subprocess(options.threads, "", _measure_distributed, *arguments)
        )


def _measure_distributed(
    library: str, row_count: int, tree_count: int, worker_count: int
) -> list[Any]:
    import dask.array as da
    from distributed import Client, wait

    X, y, X_test, y_test = generate_split(row_count, COLUMN_COUNT)
    if library == "gbdt/threads":
        local_estimator = gbdt.GBDTClassifier(
            tree_count, max_leaf_nodes=LEAF_COUNT, l2_regularization=1, n_jobs=worker_count
        )
        return [
            _time_call(lambda: local_estimator.fit(X, y)),
            log_loss(y_test, local_estimator.predict_proba(X_test)),
            "",
            "",
        ]
    with Client(
        n_workers=worker_count, threads_per_worker=1, memory_limit=0, dashboard_address=None
    ) as client:
        addresses, collections = sorted(client.nthreads()), []
        for array in (X, y):
            partitions = np.array_split(array, 4 * worker_count)
            futures = [
                client.scatter(partition, [addresses[k % worker_count]], direct=True, hash=False)
                for k, partition in enumerate(partitions)
            ]
            arrays = [
                da.from_delayed(future, partition.shape, partition.dtype)
                for future, partition in zip(futures, partitions, strict=True)
            ]
            collections.append(da.concatenate(arrays).persist())
        wait(collections)
        estimator = _make_estimator(library, tree_count)
        client.run(
            lambda: bool(_make_estimator(library, tree_count).get_params())
        )  # imports are not timed
        seconds = _time_call(lambda: estimator.fit(*collections))
        predicted = estimator.predict_proba(da.from_array(X_test, (-1, -1))).compute()[:, 1]
        traffic = getattr(estimator, "traffic_", {"exchanges": np.nan, "bytes": np.nan})
        return [
            seconds,
            log_loss(y_test, predicted),
            traffic["exchanges"] / tree_count,
            traffic["bytes"] / tree_count / 1e6,
        ]


def _make_estimator(library: str, tree_count: int) -> Any:
    if library == "gbdt":
        return gbdt.dask.GBDTClassifier(tree_count, max_leaf_nodes=LEAF_COUNT, l2_regularization=1)
    common_parameters: dict[str, Any] = {
        "n_estimators": tree_count,
        "learning_rate": LEARNING_RATE,
        "reg_lambda": 1,
    }
    if library == "lightgbm":
        import lightgbm

        # With quantized gradients its workers return a model far worse than a constant.
        lightgbm_parameters = {"force_row_wise": True, "verbose": -1}
        return lightgbm.DaskLGBMClassifier(
            num_leaves=LEAF_COUNT, **common_parameters, **lightgbm_parameters
        )
    from xgboost import dask as xgboost

    return xgboost.DaskXGBClassifier(
        max_leaves=LEAF_COUNT, max_depth=0, grow_policy="lossguide", **common_parameters
    )


def _time_call(function: Callable[[], Any]) -> float:
    start = time.perf_counter()
    function()
    return time.perf_counter() - start
