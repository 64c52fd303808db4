"""Random forests with equal tree count, max_features and leaf size, and AdaBoost."""

import argparse
import math
import pickle
from collections.abc import Callable
from functools import partial
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from benches.harness import report, workloads
from benches.harness.job import Array, Predict
from benches.harness.timing import FitMeasurement, run_in_subprocess, stage_split, time_fit
from benches.harness.workloads import Workload
from benches.libraries.boosters import filter_installed

# The leaf count is unlimited, and each split samples sqrt(column count) columns.
FOREST_WORKLOADS = (
    Workload("200kx28", "binary", 50, 0, (200_000, 28)),
    Workload("20kx1000", "binary", 50, 0, (20_000, 1000)),
    Workload("covertype", "binary", 50, 0),
    Workload("flights", "regression", 30, 0),
    Workload("letter", "multiclass", 100, 0),
    Workload("california_housing", "regression", 100, 0),
    Workload("fashion_mnist", "multiclass", 30, 0),
)
ADABOOST_WORKLOADS = (
    Workload("100kx28", "binary", 50, 0, (100_000, 28)),
    Workload("covertype", "binary", 50, 0),
    Workload("flights", "regression", 10, 0),
)


class FittedForest:
    """Predicts means or probabilities, and reports the model's file size in bytes."""

    def __init__(self, predict: Predict, get_file_size: Callable[[], int]) -> None:
        self._predict = predict
        self.get_file_size = get_file_size

    def __call__(self, X: Array) -> Array:
        return self._predict(X)


def _make_sklearn_style_fit(
    module: str, workload: Workload, thread_count: int
) -> Callable[[Array, Array], FittedForest]:
    is_classification = workload.task != "regression"
    estimator_class = getattr(
        import_module(module), "RandomForest" + _get_class_suffix(is_classification)
    )
    forest = estimator_class(
        workload.tree_count, max_features="sqrt", n_jobs=thread_count, random_state=0
    )

    def get_file_size() -> int:
        return len(forest.model_.to_bytes() if module == "bagging" else pickle.dumps(forest))

    def fit(X: Array, y: Array) -> FittedForest:
        forest.fit(X, y)
        return FittedForest(
            forest.predict_proba if is_classification else forest.predict, get_file_size
        )

    return fit


def _get_class_suffix(is_classification: bool) -> str:
    return "Classifier" if is_classification else "Regressor"


def _make_ydf_fit(workload: Workload, thread_count: int) -> Callable[[Array, Array], FittedForest]:
    import ydf

    def fit(X: Array, y: Array) -> FittedForest:
        is_classification = workload.task != "regression"
        model = ydf.RandomForestLearner(
            label="y",
            task=ydf.Task.CLASSIFICATION if is_classification else ydf.Task.REGRESSION,
            num_trees=workload.tree_count,
            num_candidate_attributes=math.isqrt(X.shape[1]),
            max_depth=-1,
            min_examples=1,
            winner_take_all=False,
            compute_oob_performances=False,
            discretize_numerical_columns=True,
            num_threads=thread_count,
        ).train({"X": X, "y": y.astype(int) if is_classification else y}, verbose=0)

        def get_file_size() -> int:
            with TemporaryDirectory() as directory:
                model.save(directory)
                return sum(file.stat().st_size for file in Path(directory).iterdir())

        return FittedForest(
            lambda X: model.predict({"X": X}, num_threads=thread_count), get_file_size
        )

    return fit


def _make_adaboost_fit(module: str, workload: Workload) -> Callable[[Array, Array], Predict]:
    estimator_class = getattr(
        import_module(module), "AdaBoost" + _get_class_suffix(workload.task != "regression")
    )
    return lambda X, y: (
        estimator_class(n_estimators=workload.tree_count, random_state=0).fit(X, y).predict
    )


LIBRARIES: dict[str, Callable[[Workload, int], Any]] = {
    "bagging": partial(_make_sklearn_style_fit, "bagging"),
    "sklearn": partial(_make_sklearn_style_fit, "sklearn.ensemble"),
    "sklearnex": partial(_make_sklearn_style_fit, "sklearnex.ensemble"),
    "ydf": _make_ydf_fit,
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--data", type=Path, help="a directory of Parquet files with a `target` column"
    )
    parser.add_argument("--workloads", nargs="+", help="the names of the workloads to run")
    parser.add_argument(
        "--peers",
        nargs="*",
        default=["sklearnex", "ydf"],
        help="the peers to run in addition to sklearn",
    )


def run(options: argparse.Namespace) -> None:
    def select_workloads(candidates: tuple[Workload, ...]) -> list[Workload]:
        requested = (
            workload
            for workload in candidates
            if workload.name in (options.workloads or [workload.name])
        )
        return [workload for workload in requested if workload.shape or options.data]

    peers = filter_installed(options.peers, LIBRARIES)
    columns = "library", "fit s", "predict s", "peak MB", "test error", "warm predict s", "file MB"
    report.print_heading(f"Forests, on {options.threads} threads", "workload", *columns)
    ratios = {
        workload.name: _compare_forests(workload, peers, options)
        for workload in select_workloads(FOREST_WORKLOADS)
    }
    ratio_columns = (
        "fit, fastest peer",
        "fit",
        "predict, fastest of all",
        "warm predict",
        "memory",
        "error",
        "file",
    )
    report.print_heading(
        "Ratios, against scikit-learn unless specified: above 1 favors bagging",
        "workload",
        *ratio_columns,
    )
    for name, row in ratios.items():
        report.print_row(name, *row)
    report.print_row(
        "geometric mean", *map(report.compute_geometric_mean, zip(*ratios.values(), strict=True))
    )
    report.print_heading(
        "AdaBoost", "workload", "library", "fit s", "predict s", "peak MB", "test error"
    )
    for workload in select_workloads(ADABOOST_WORKLOADS):
        with stage_split(_prepare_split(workload.load(options.data))) as path:
            for module in ("gbdt", "sklearn.ensemble"):
                make_fit, score = (
                    partial(_make_adaboost_fit, module, workload),
                    partial(_compute_error, workload, False),
                )
                result = run_in_subprocess(options.threads, "", time_fit, make_fit, path, score)
                report.print_row(workload.name, module, *result.get_report_values())


def _compare_forests(
    workload: Workload, peers: list[str], options: argparse.Namespace
) -> list[float]:
    results: dict[str, FitMeasurement] = {}
    with stage_split(_prepare_split(workload.load(options.data))) as path:
        for name in ["bagging", "sklearn", *peers]:
            make_fit = partial(LIBRARIES[name], workload, options.threads)
            results[name] = run_in_subprocess(
                options.threads,
                "",
                time_fit,
                make_fit,
                path,
                partial(_compute_error, workload, True),
            )
            report.print_row(workload.name, name, *vars(results[name]).values())
    bagging_result, sklearn_result = results.pop("bagging"), results["sklearn"]
    return [
        min((results[peer].fit_seconds for peer in peers), default=np.nan)
        / bagging_result.fit_seconds,
        sklearn_result.fit_seconds / bagging_result.fit_seconds,
        min(result.predict_seconds for result in results.values()) / bagging_result.predict_seconds,
        min(result.warm_predict_seconds for result in results.values())
        / bagging_result.warm_predict_seconds,
        sklearn_result.peak_megabytes / max(bagging_result.peak_megabytes, 1),
        sklearn_result.loss / bagging_result.loss,
        sklearn_result.file_megabytes / bagging_result.file_megabytes,
    ]


def _prepare_split(split: workloads.Split) -> workloads.Split:
    """Imputes NaN, which some peers reject, and limits the test rows to the training row count."""
    X, X_test = (np.nan_to_num(X, nan=-1e6) for X in (split.X, split.X_test[: len(split.y)]))
    return workloads.Split(X, split.y, X_test, split.y_test[: len(X_test)])


def _compute_error(
    workload: Workload, has_probabilities: bool, y: Array, predicted: Array
) -> float:
    """Returns the RMSE, the Brier score or the misclassification rate.

    Log loss is not used, because a forest can predict a probability of zero.
    """
    if workload.task == "regression":
        return float(np.sqrt(np.mean((y - predicted) ** 2)))
    if not has_probabilities:
        return float(np.mean(y != predicted))
    probabilities = (
        predicted if predicted.ndim == 2 else np.column_stack([1 - predicted, predicted])
    )
    return float(
        ((probabilities - np.eye(probabilities.shape[1])[y.astype(int)]) ** 2).sum(axis=1).mean()
    )
