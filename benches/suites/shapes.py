"""Fit and prediction at equal work on unusual tables and trees, against the fastest peer."""

import argparse
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from benches.harness.job import Array
from benches.harness.workloads import Split, generate_signal, generate_split, split_train_test
from benches.suites import features
from benches.suites.feature_cases import Case

MILLION = 1_000_000

add_arguments = features.add_case_arguments


def run(options: argparse.Namespace) -> None:
    features.compare_cases([*make_shape_cases(MILLION), *TREE_SHAPE_CASES], options)


def generate_transformed_split(row_count: int, transform: Callable[[Array], Array]) -> Split:
    X, y, X_test, y_test = generate_split(row_count, 28, row_count // 5)
    return Split(transform(X), y, transform(X_test), y_test)


def _insert_missing_values(X: Array) -> Array:
    uniform_samples = np.random.default_rng(len(X)).random(X.shape, dtype=np.float32)
    return np.where(uniform_samples < 0.9, np.float32("nan"), X)


def _generate_sorted_split(row_count: int) -> Split:
    """Returns a split whose training rows are sorted by label, then by the first column."""
    split = generate_split(row_count, 28, row_count // 5)
    order = np.lexsort((split.X[:, 0], split.y))
    return split._replace(X=split.X[order], y=split.y[order])


def _generate_high_cardinality_split(category_count: int) -> Split:
    X, logit, rng = generate_signal(3 * category_count, 8)
    ids = rng.integers(category_count, size=len(X))
    frame = pd.DataFrame(X).add_prefix("x").assign(id=pd.Categorical(ids))
    y = logit + 2 * rng.normal(size=category_count)[ids] + rng.logistic(size=len(X)) > 0
    return split_train_test(frame, y.astype(np.float32), category_count * 14 // 5)


def _generate_multiclass_split(row_count: int) -> Split:
    X, _, rng = generate_signal(row_count * 6 // 5, 28)
    y = (X @ rng.normal(size=(28, 100)) + rng.gumbel(size=(len(X), 100))).argmax(axis=1)
    return split_train_test(X, y.astype(np.float32), row_count)


def _make_case(
    name: str, load: Callable[[], Split], tree_count: int, **case_arguments: Any
) -> Case:
    libraries = case_arguments.pop("libraries", ("gbdt", "lightgbm", "xgboost", "bonsai"))
    parameters: dict[str, dict[str, Any]] = {library: {} for library in libraries}
    return Case(
        name,
        load,
        parameters,
        task=case_arguments.pop("task", "binary"),
        tree_count=tree_count,
        **case_arguments,
    )


def make_shape_cases(row_count: int) -> list[Case]:
    """Returns cases that each cost about `row_count` rows of 28 columns.

    The two cases of 500 rows do not depend on `row_count`.
    """
    categorical_libraries = "gbdt", "lightgbm"
    return [
        _make_case("500 rows", partial(generate_split, 500, 28, 500), 100),
        _make_case("500 rows, 5000 columns", partial(generate_split, 500, 5000, 500), 20),
        _make_case("3 columns", partial(generate_split, 3 * row_count, 3, row_count // 5), 50),
        _make_case(
            "5000 columns", partial(generate_split, row_count // 100, 5000, row_count // 100), 10
        ),
        _make_case(
            "float64",
            partial(generate_transformed_split, row_count, partial(np.asarray, dtype=np.float64)),
            30,
        ),
        _make_case(
            "Fortran order", partial(generate_transformed_split, row_count, np.asfortranarray), 30
        ),
        _make_case("sorted rows", partial(_generate_sorted_split, row_count), 30),
        _make_case(
            "90% missing",
            partial(generate_transformed_split, row_count, _insert_missing_values),
            30,
        ),
        _make_case(
            "many levels",
            partial(_generate_high_cardinality_split, row_count),
            20,
            libraries=categorical_libraries,
        ),
        _make_case(
            "100 classes",
            partial(_generate_multiclass_split, row_count // 10),
            5,
            task="multiclass",
            class_count=100,
        ),
    ]


TREE_SHAPE_CASES = (
    _make_case("stumps", partial(generate_split, MILLION, 28), 200, leaf_count=2),
    _make_case("4000 leaves", partial(generate_split, MILLION, 28), 10, leaf_count=4000),
    _make_case("5000 rounds", partial(generate_split, 5000, 28, 20_000), 5000, leaf_count=8),
)
