"""How each native estimator's times scale with ten times the rows, columns, trees or classes."""

import argparse
from collections.abc import Callable
from functools import partial
from importlib import import_module

import numpy as np

import gbdt
from benches.harness import report
from benches.harness.timing import measure_min_seconds
from benches.harness.workloads import generate_split

BASE_SIZES = {"rows": 20_000, "columns": 20, "trees": 20}
CLASS_COUNTS = (3, 30), (10, 100), (30, 300)
ESTIMATORS = {
    "GBDTClassifier": "gbdt",
    "RandomForestClassifier": "bagging",
    "ExtraTreesClassifier": "bagging",
    "AdaBoostClassifier": "gbdt",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--estimators", nargs="+", default=[*ESTIMATORS], choices=ESTIMATORS)


def run(options: argparse.Namespace) -> None:
    columns = "dimension", "fit", "predict", "explain a row", "write", "read"
    report.print_heading("Time ratio when one dimension is multiplied by 10", "estimator", *columns)
    for name in options.estimators:
        measure = partial(_time_operations, name, options.threads)
        base_seconds = np.array(measure(*BASE_SIZES.values()))
        for dimension, size in BASE_SIZES.items():
            scaled_sizes = BASE_SIZES | {dimension: 10 * size}
            report.print_row(name, dimension, *measure(*scaled_sizes.values()) / base_seconds)
    titles = (
        f"{base_count} to {scaled_count} classes" for base_count, scaled_count in CLASS_COUNTS
    )
    report.print_heading(
        "Fit time ratio, with five columns of 100 categories", "estimator", *titles
    )
    for name in options.estimators:
        time_fit = partial(_time_multiclass_fit, name, options.threads)
        report.print_row(
            name,
            *(
                time_fit(scaled_count) / time_fit(base_count)
                for base_count, scaled_count in CLASS_COUNTS
            ),
        )


def _time_multiclass_fit(name: str, thread_count: int, class_count: int) -> float:
    rng = np.random.default_rng(0)
    y = rng.integers(class_count, size=BASE_SIZES["rows"])
    numeric_columns = rng.normal(size=(class_count, 10))[y] + rng.normal(size=(len(y), 10))
    X = np.c_[numeric_columns, rng.integers(100, size=(len(y), 5))]
    estimator = getattr(import_module(ESTIMATORS[name]), name)(
        n_estimators=10, n_jobs=thread_count, categorical_features=list(range(10, 15))
    )
    return measure_min_seconds(partial(estimator.fit, X, y))


def _time_operations(
    name: str, thread_count: int, row_count: int, column_count: int, tree_count: int
) -> list[float]:
    X, y, X_test, _ = generate_split(row_count, column_count, row_count)
    estimator = getattr(import_module(ESTIMATORS[name]), name)(
        n_estimators=tree_count, n_jobs=thread_count
    )
    fit_seconds = measure_min_seconds(partial(estimator.fit, X, y))
    model: gbdt.Model = estimator.model_
    operations: list[Callable[[], object]] = [
        partial(model.predict_proba, X_test, n_jobs=thread_count),
        partial(model.shap_values, X_test[:1], n_jobs=thread_count),
        model.to_bytes,
        partial(gbdt.Model.from_bytes, model.to_bytes()),
    ]
    return [fit_seconds, *map(measure_min_seconds, operations)]
