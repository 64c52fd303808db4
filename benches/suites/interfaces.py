"""Each operation through each interface, compared with the faster of LightGBM and XGBoost.

These two peers accept every table format. Their times for an array also represent their C APIs,
which their Python packages call. The gbdt command is compared with the shortest equivalent script.
"""

import argparse
import ctypes
import subprocess
import sys
from collections.abc import Callable, Iterator
from functools import partial
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from benches.harness import native, report
from benches.harness.job import Array, Job
from benches.harness.timing import measure_min_seconds, run_in_subprocess
from benches.harness.workloads import generate_split
from benches.libraries.boosters import filter_installed

TREE_COUNT, LEAF_COUNT, MAX_EXPLAINED_ROW_COUNT = 50, 31, 5000
Times = dict[tuple[str, str], float]  # by interface and operation


def _split_named_columns(X: Array) -> dict[str, Array]:
    return {f"x{j}": np.ascontiguousarray(column) for j, column in enumerate(X.T)}


TABLE_FORMATS: dict[str, Callable[[Array], Any]] = {
    "array": np.asarray,
    "pandas": lambda X: pd.DataFrame(_split_named_columns(X)),
    "Polars": lambda X: import_module("polars").DataFrame(_split_named_columns(X)),
    "Arrow": lambda X: import_module("pyarrow").table(_split_named_columns(X)),
    "CSR, 10% density": lambda X: sparse.csr_matrix(np.where(X > 1.28, X, 0)),
}


class GbdtAdapter:
    def __init__(self, thread_count: int) -> None:
        self.library, self.thread_count = import_module("gbdt"), thread_count

    def bin(self, X: Any, y: Array) -> Any:
        return self.library.Dataset(X, n_jobs=self.thread_count)

    def fit(self, X: Any, y: Array) -> Any:
        estimator = self.library.GBDTClassifier(
            TREE_COUNT, max_leaf_nodes=LEAF_COUNT, n_jobs=self.thread_count
        )
        return estimator.fit(X, y).model_

    def predict(self, model: Any, X: Any) -> Any:
        return model.predict_proba(X, n_jobs=self.thread_count)

    def explain(self, model: Any, X: Any) -> Any:
        return model.shap_values(X, n_jobs=self.thread_count)

    def save(self, model: Any, path: Path) -> None:
        model.save(path)

    def load(self, path: Path) -> Any:
        return self.library.load(path)

    def make_commands(
        self, table_path: Path, model_path: Path, output_path: Path
    ) -> tuple[list[Any], list[Any]]:
        arguments = "--n-estimators", TREE_COUNT, "--max-leaf-nodes", LEAF_COUNT
        return (
            ["-m", "gbdt", "train", table_path, "--target", "y", *arguments, "-o", model_path],
            ["-m", "gbdt", "predict", model_path, table_path, "-o", output_path],
        )


class LightGbmAdapter:
    name = "lightgbm"

    def __init__(self, thread_count: int) -> None:
        self.library = import_module(self.name)
        self.parameters: dict[str, Any] = {"num_threads": thread_count, "verbose": -1}
        self.parameters |= {
            "objective": "binary",
            "num_leaves": LEAF_COUNT,
            "use_quantized_grad": True,
        }

    def bin(self, X: Any, y: Array) -> Any:
        return self.library.Dataset(X, y, params=self.parameters).construct()

    def fit(self, X: Any, y: Array) -> Any:
        is_binned = type(X).__module__.startswith(self.name)
        return self.library.train(self.parameters, X if is_binned else self.bin(X, y), TREE_COUNT)

    def predict(self, model: Any, X: Any) -> Any:
        return model.predict(X)

    def explain(self, model: Any, X: Any) -> Any:
        return model.predict(X, pred_contrib=True)

    def save(self, model: Any, path: Path) -> None:
        model.save_model(path)

    def load(self, path: Path) -> Any:
        return self.library.Booster(model_file=path)

    def make_commands(
        self, table_path: Path, model_path: Path, output_path: Path
    ) -> tuple[list[Any], list[Any]]:
        dataset_class, predict_method = self.get_api_names()
        setup_code = (
            f"import pandas as pd, {self.name} as lib; "
            f"X = pd.read_{table_path.suffix[1:]}({str(table_path)!r}, engine='pyarrow'); "
            f"y = X.pop('y'); file = {str(model_path)!r}; "
        )
        train_code = (
            f"lib.train({self.parameters}, lib.{dataset_class}(X, y), {TREE_COUNT})"
            ".save_model(file)"
        )
        predict_code = (
            f"scores = lib.Booster(model_file=file).{predict_method}(X); import pyarrow.csv; "
            f"pyarrow.csv.write_csv(pyarrow.table({{'p': scores}}), {str(output_path)!r})"
        )
        return ["-c", setup_code + train_code], ["-c", setup_code + predict_code]

    def get_api_names(self) -> tuple[str, str]:
        """Returns the names of the dataset class and the prediction method."""
        return "Dataset", "predict"


class XgboostAdapter(LightGbmAdapter):
    name = "xgboost"

    def __init__(self, thread_count: int) -> None:
        self.library = import_module(self.name)
        self.parameters = {"nthread": thread_count, "objective": "binary:logistic", "eta": 0.1}
        self.parameters |= {"grow_policy": "lossguide", "max_leaves": LEAF_COUNT, "max_depth": 0}

    def bin(self, X: Any, y: Array) -> Any:
        return self.library.QuantileDMatrix(X, y)

    def predict(self, model: Any, X: Any) -> Any:
        return model.inplace_predict(X)

    def explain(self, model: Any, X: Any) -> Any:
        return model.predict(self.library.DMatrix(X), pred_contribs=True)

    def get_api_names(self) -> tuple[str, str]:
        return "QuantileDMatrix", "inplace_predict"


LIBRARIES: dict[str, Any] = {
    "gbdt": GbdtAdapter,
    "lightgbm": LightGbmAdapter,
    "xgboost": XgboostAdapter,
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--rows", nargs="+", type=int, default=[500, 2_000_000])
    parser.add_argument("--peers", nargs="*", default=["lightgbm", "xgboost"])


def run(options: argparse.Namespace) -> None:
    columns = "interface", "operation", "gbdt, ms", "fastest peer, ms", "speedup"
    report.print_heading(f"{TREE_COUNT} trees of {LEAF_COUNT} leaves, 28 columns", "rows", *columns)
    for row_count in options.rows:
        with TemporaryDirectory() as directory:
            gbdt_times, *peer_times = (
                run_in_subprocess(
                    options.threads,
                    "",
                    _time_library,
                    name,
                    row_count,
                    options.threads,
                    Path(directory),
                )
                for name in ["gbdt", *filter_installed(options.peers, LIBRARIES)]
            )
        for (interface, operation), seconds in gbdt_times.items():
            key = interface.replace("C interface", "array"), operation
            peer_seconds = min((times[key] for times in peer_times if key in times), default=np.nan)
            report.print_row(
                row_count,
                interface,
                operation,
                1000 * seconds,
                1000 * peer_seconds,
                peer_seconds / seconds,
            )


def _time_library(name: str, row_count: int, thread_count: int, directory: Path) -> Times:
    library = LIBRARIES[name](thread_count)
    X, y, *_ = generate_split(row_count, 28, 0)
    calls = [
        *_generate_python_calls(library, X, y, directory),
        *_generate_command_calls(library, X, y, directory),
    ]
    if name == "gbdt":
        calls += _generate_c_calls(
            Job("binary", 2, TREE_COUNT, LEAF_COUNT, thread_count), X, y, directory
        )
    return {
        (interface, operation): measure_min_seconds(call, 0.3)
        for interface, operation, call in calls
    }


def _generate_python_calls(
    library: Any, X: Array, y: Array, directory: Path
) -> Iterator[tuple[str, str, Any]]:
    state: dict[str, Any] = {}

    def fit(table: Any) -> None:
        state.pop("model", None)
        state["model"] = library.fit(table, y)

    for name, convert in TABLE_FORMATS.items():
        table, explained_rows = convert(X), convert(X[:MAX_EXPLAINED_ROW_COUNT])
        yield name, "fit", partial(fit, table)
        yield name, "predict", lambda table=table: library.predict(state["model"], table)
        yield (
            name,
            "explain",
            lambda explained_rows=explained_rows: library.explain(state["model"], explained_rows),
        )
    yield "Dataset", "bin", lambda: state.update(binned=library.bin(X, y))
    yield "Dataset", "fit", lambda: fit(state["binned"])
    yield "file", "save", lambda: library.save(state["model"], directory / "model.ubj")
    yield "file", "load", partial(library.load, directory / "model.ubj")


def _generate_c_calls(
    job: Job, X: Array, y: Array, directory: Path
) -> Iterator[tuple[str, str, Any]]:
    library = ctypes.CDLL(str(native.build_library(directory, "train_and_predict.cpp")))
    yield "C interface", "fit", partial(native.fit_native, library, job, X, y)
    yield "C interface", "predict", partial(native.fit_native(library, job, X, y), X)


def _generate_command_calls(
    library: Any, X: Array, y: Array, directory: Path
) -> Iterator[tuple[str, str, Any]]:
    def make_python_call(*arguments: Any) -> Callable[[], Any]:
        command = [sys.executable, *map(str, arguments)]
        return partial(subprocess.run, command, check=True, capture_output=True)

    table = import_module("pyarrow").table(_split_named_columns(X) | {"y": y.astype(np.int8)})
    for file_format, writer_name in ("csv", "write_csv"), ("parquet", "write_table"):
        if not (path := directory / f"table.{file_format}").exists():
            getattr(import_module(f"pyarrow.{file_format}"), writer_name)(table, path)
        train, predict = library.make_commands(
            path, directory / "trained.ubj", directory / "scores.csv"
        )
        yield f"command, {file_format}", "fit", make_python_call(*train)
        yield f"command, {file_format}", "predict", make_python_call(*predict)
    yield "package", "import", make_python_call("-c", f"import {library.library.__name__}")
