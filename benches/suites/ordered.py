"""The effect of ordered boosting on a single model with early stopping."""

import argparse
import time
from pathlib import Path

import numpy as np
from sklearn.metrics import log_loss, root_mean_squared_error

import gbdt
from benches.harness import report, workloads

DEFAULT_DATASETS = [
    "concrete",
    "ames",
    "higgs_sample",
    "lending_club",
    "california_housing",
    "adult",
    "bank_marketing",
]
SPLIT_COUNT = 5


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--data", type=Path, required=True, help="the directory of Parquet files")
    parser.add_argument("--sets", nargs="+", default=DEFAULT_DATASETS)


def run(options: argparse.Namespace) -> None:
    title = f"Ordered against standard boosting: means of {SPLIT_COUNT} splits"
    report.print_heading(
        title, "dataset", "standard loss", "ordered loss", "loss ratio", "time ratio"
    )
    for name in options.sets:
        path = options.data / f"{name}.parquet"
        standard, ordered = (
            np.mean(
                [
                    _run_trial(path, seed, is_ordered, options.threads)
                    for seed in range(SPLIT_COUNT)
                ],
                axis=0,
            )
            for is_ordered in (False, True)
        )
        report.print_row(name, standard[0], ordered[0], *(ordered / standard))


def _run_trial(path: Path, seed: int, is_ordered: bool, thread_count: int) -> tuple[float, float]:
    frame, labels = workloads.read_frame(path, seed)
    X, y, X_test, y_test = workloads.split_train_test(frame, labels, len(labels) * 3 // 4)
    is_regression = workloads.infer_task(path) == "regression"
    estimator_class = gbdt.GBDTRegressor if is_regression else gbdt.GBDTClassifier
    start = time.perf_counter()
    model = estimator_class(
        10_000, early_stopping=True, ordered_boosting=is_ordered, n_jobs=thread_count
    ).fit(X, y)
    seconds = time.perf_counter() - start
    if isinstance(model, gbdt.GBDTRegressor):
        return root_mean_squared_error(y_test, model.predict(X_test)), seconds
    return log_loss(y_test, model.predict_proba(X_test)), seconds
