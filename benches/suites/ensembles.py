"""Forests, AdaBoost, bagging and stacks on unusual tables and through each interface.

Each is compared with the equivalent estimator of scikit-learn and, if there is one, of
scikit-learn-intelex. The peers receive categories as integer codes, and `shap` explains their
forests. The prediction time is that of the first call. Saving and loading use pickle, in memory.
"""

import argparse
import pickle
import time
import warnings
from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np
from joblib.externals.loky import get_reusable_executor
from sklearn import ensemble
from sklearn.linear_model import LogisticRegression

from benches.harness import report
from benches.harness.timing import run_in_subprocess
from benches.harness.workloads import Split, generate_split
from benches.libraries.boosters import filter_installed
from benches.suites import interfaces, shapes

OPERATIONS = "fit", "predict", "explain", "save", "load"
TREE_COUNT, EXPLAINED_ROW_COUNT, REPEAT_SECONDS = 10, 10, 0.3
Times = dict[str, float]


def _make_forest(class_name: str, module: str, thread_count: int) -> Any:
    return getattr(import_module(module), class_name)(
        TREE_COUNT, n_jobs=thread_count, random_state=0
    )


def _make_adaboost(module: str, thread_count: int) -> Any:
    return import_module(module).AdaBoostClassifier(n_estimators=TREE_COUNT, random_state=0)


def _make_bagging(base_estimator: Any, module: str, thread_count: int) -> Any:
    estimator_class = import_module(module).BaggingClassifier
    return estimator_class(
        base_estimator, TREE_COUNT, max_samples=0.2, n_jobs=thread_count, random_state=0
    )


def _make_boosting(module: str, thread_count: int) -> Any:
    if module == "gbdt":
        return import_module(module).BoostingClassifier(n_estimators=2)
    return ensemble.GradientBoostingClassifier(n_estimators=2)


def _make_stack(module: str, thread_count: int) -> Any:
    """Stacks a booster and a forest under a linear meta-learner, with three folds and a refit."""
    if module != "stacking":
        booster = ensemble.HistGradientBoostingClassifier(max_iter=TREE_COUNT, early_stopping=False)
        forest = _make_forest("ExtraTreesClassifier", module, thread_count)
        return ensemble.StackingClassifier([("booster", booster), ("forest", forest)], cv=3)
    booster = import_module("gbdt").GBDTClassifier(TREE_COUNT, max_leaf_nodes=31)
    base_learners = [
        ("booster", booster),
        ("forest", _make_forest("ExtraTreesClassifier", "bagging", thread_count)),
    ]
    estimator_class = import_module(module).StackingClassifier
    return estimator_class(base_learners, "linear", cv=3, refit=True, n_jobs=thread_count)


SKLEARN_MODULE, INTEL_MODULE = "sklearn.ensemble", "sklearnex.ensemble"

# Each estimator's factory, and the modules that implement it. The first module is this project's.
ESTIMATORS: dict[str, tuple[Callable[[str, int], Any], list[str]]] = {
    "random forest": (
        partial(_make_forest, "RandomForestClassifier"),
        ["bagging", SKLEARN_MODULE, INTEL_MODULE],
    ),
    "extra trees": (
        partial(_make_forest, "ExtraTreesClassifier"),
        ["bagging", SKLEARN_MODULE, INTEL_MODULE],
    ),
    "AdaBoost": (_make_adaboost, ["gbdt", SKLEARN_MODULE]),
    "bagging": (partial(_make_bagging, None), ["bagging", SKLEARN_MODULE]),
    "bagged lines": (partial(_make_bagging, LogisticRegression()), ["bagging", SKLEARN_MODULE]),
    "boosting": (_make_boosting, ["gbdt", SKLEARN_MODULE]),
    "stack": (_make_stack, ["stacking", SKLEARN_MODULE]),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--rows", type=int, default=50_000, help="the row count of most tables")
    parser.add_argument("--estimators", nargs="+", choices=ESTIMATORS, default=list(ESTIMATORS))
    parser.add_argument(
        "--tables", nargs="+", choices=_get_table_loaders(0), default=list(_get_table_loaders(0))
    )


def run(options: argparse.Namespace) -> None:
    columns = "table", "fit s", *OPERATIONS, "accuracy", "best peer accuracy"
    report.print_heading("Speedup over the fastest peer", "estimator", *columns)
    installed_intel = filter_installed(["sklearnex"], ["sklearnex"])
    for name in options.estimators:
        modules = [
            module for module in ESTIMATORS[name][1] if installed_intel or module != INTEL_MODULE
        ]
        arguments = options.tables, options.rows, options.threads
        results = [
            run_in_subprocess(options.threads, "", _time_estimator, name, module, *arguments)
            for module in modules
        ]
        for table, gbdt_times, *peer_times in zip(options.tables, *results, strict=True):
            speedups = {
                key: _select_best(min, peer_times, key) / gbdt_times.get(key, np.nan)
                for key in OPERATIONS
            }
            accuracies = gbdt_times.get("accuracy"), _select_best(max, peer_times, "accuracy")
            report.print_row(name, table, gbdt_times.get("fit"), *speedups.values(), *accuracies)


def _select_best(select: Callable[..., float], peers: list[Times], key: str) -> float:
    return select((times[key] for times in peers if key in times), default=np.nan)


def _get_table_loaders(row_count: int) -> dict[str, Callable[[], Split]]:
    loaders = {
        name: partial(shapes.generate_transformed_split, row_count, convert)
        for name, convert in interfaces.TABLE_FORMATS.items()
    }
    return loaders | {case.name: case.load for case in shapes.make_shape_cases(row_count)}


def _time_estimator(
    name: str, module: str, tables: list[str], row_count: int, thread_count: int
) -> list[Times]:
    warnings.simplefilter("ignore")
    make_estimator, (project_module, *_) = ESTIMATORS[name]
    should_explain = name in ("random forest", "extra trees") and module != INTEL_MODULE
    _time_operations(
        make_estimator(module, thread_count), generate_split(500, 28, 500), should_explain
    )  # starts any workers
    results = []
    for table in tables:
        split = _get_table_loaders(row_count)[table]()
        if (module != project_module or name == "bagged lines") and table == "many levels":
            X, X_test = (X.assign(id=X["id"].cat.codes) for X in (split.X, split.X_test))
            split = split._replace(X=X, X_test=X_test)
        runs: list[Times] = []
        start = time.perf_counter()
        while not runs or time.perf_counter() - start < REPEAT_SECONDS:
            runs.append(
                _time_operations(make_estimator(module, thread_count), split, should_explain)
            )
        results.append({key: min(run[key] for run in runs) for key in runs[0]})
    get_reusable_executor().shutdown()  # or the process would wait for its idle workers
    return results


def _time_operations(estimator: Any, split: Split, should_explain: bool) -> Times:
    """Returns the seconds by operation and the accuracy; {} if scikit-learn rejects the table."""
    times: Times = {}

    def time_call(operation: str, function: Callable[..., Any], *arguments: Any) -> Any:
        start = time.perf_counter()
        result = function(*arguments)
        times[operation] = time.perf_counter() - start
        return result

    try:
        time_call("fit", estimator.fit, split.X, split.y)
    except (TypeError, ValueError):
        estimators = estimator, getattr(estimator, "estimator", None)
        if not any(type(candidate).__module__.startswith("sklearn") for candidate in estimators):
            raise
        return {}
    probabilities = time_call("predict", estimator.predict_proba, split.X_test)
    time_call("load", pickle.loads, time_call("save", pickle.dumps, estimator))
    if should_explain and isinstance(split.X_test, np.ndarray):
        time_call("explain", _make_explainer(estimator), split.X_test[:EXPLAINED_ROW_COUNT])
    return times | {
        "accuracy": np.mean(estimator.classes_[probabilities.argmax(axis=1)] == split.y_test)
    }


def _make_explainer(forest: Any) -> Any:
    if hasattr(forest, "shap_values"):
        return forest.shap_values
    estimator_class = import_module("shap").TreeExplainer
    return lambda X: estimator_class(forest).shap_values(X, check_additivity=False)
