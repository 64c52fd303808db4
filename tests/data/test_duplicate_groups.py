"""Inference of duplicate rows and repeated entities, and the folds and bags made from groups."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import gbdt
from bagging import RandomForestClassifier
from gbdt import _core
from gbdt._data.duplicates import find_duplicate_groups
from gbdt._data.training_input import TrainingInput
from tests.support.duplicate_rows import (
    DUPLICATE_KINDS,
    count_pairs,
    make_copied_rows,
    make_independent_rows,
    make_repeated_rows,
)


def find_groups(X, y, **arguments):
    return find_duplicate_groups(X, y, is_classification=y.dtype.kind != "f", **arguments)


def assert_same_pairs(groups, expected):
    """Asserts at least 90% precision and recall over pairs of rows in the same group."""
    common_count = count_pairs(groups * len(groups) + expected)
    assert common_count >= 0.9 * max(count_pairs(groups), count_pairs(expected))


@pytest.mark.parametrize("kind", DUPLICATE_KINDS)
def test_inferred_groups_match_true_groups(kind):
    X, y, true_groups = make_repeated_rows(kind)
    assert_same_pairs(find_groups(X, y), true_groups)


@pytest.mark.parametrize(
    ("column_count", "copy_counts"),
    [(1, [3] * 60), (1, [3] * 200), (8, [3] * 12), (8, [10] * 14), (8, [25] * 4 + [1] * 300)],
)
def test_copies_are_grouped_in_one_column_or_of_few_rows(column_count, copy_counts):
    X, y, true_groups = make_copied_rows(column_count, copy_counts)
    assert_same_pairs(find_groups(X, y), true_groups)


def test_copies_are_grouped_by_the_only_continuous_column():
    X, y, true_groups = make_copied_rows(1, [3] * 200)
    assert_same_pairs(find_groups(np.c_[X, true_groups % 2], y), true_groups)


def make_ungrouped_table(kind):
    rng, row_count = np.random.default_rng(0), 3000
    noise = rng.normal(size=row_count)
    if kind == "independent":
        return make_independent_rows(rng, row_count)
    if kind in ("discrete", "discrete_noiseless"):
        X = rng.integers(4, size=(row_count, 4))
        return X, rng.normal(size=256)[X @ [1, 4, 16, 64]] + (kind == "discrete") * noise
    if kind == "integer_lookup":
        codes = rng.integers(200, size=row_count)
        return codes[:, None], rng.normal(size=200)[codes]
    if kind == "small_lookup":
        codes = rng.integers(12, size=row_count)
        return rng.normal(size=(12, 4))[codes], codes % 2
    if kind == "smooth_function":
        return noise[:1000, None], np.sin(2 * noise[:1000])
    if kind == "checkerboard":
        X = rng.random((row_count, 2))
        return X, (25 * X).astype(int).sum(axis=1) % 2
    if kind == "redundant_columns":
        x = rng.random(row_count)
        return np.c_[x, x**2, np.log(x), noise], np.sin(9 * x)
    if kind == "shared_weather":
        hours = rng.integers(300, size=row_count)
        X = np.c_[rng.normal(size=(300, 5))[hours], rng.normal(size=(row_count, 2))]
        return X, X[:, 0] + X[:, 5] + noise
    store_count = 300 if kind == "stores_with_id" else 30
    stores = rng.integers(store_count, size=row_count)
    X = pd.DataFrame(rng.normal(size=(store_count, 4))[stores]).add_prefix("x")
    X["price"] = rng.normal(size=row_count)
    if kind == "stores_with_id":
        X["store"] = pd.Categorical(stores)
    return X, rng.normal(size=store_count)[stores] + 0.3 * noise


@pytest.mark.parametrize(
    "kind",
    [
        "independent",
        "discrete",
        "discrete_noiseless",
        "integer_lookup",
        "small_lookup",
        "smooth_function",
        "checkerboard",
        "redundant_columns",
        "shared_weather",
        "stores_with_id",
        "large_stores",
    ],
)
def test_repeated_feature_values_are_not_grouped(kind):
    assert find_groups(*make_ungrouped_table(kind)) is None


@pytest.mark.parametrize("kind", ["jitter", "entities"])
def test_groups_are_independent_of_scale_thread_count_and_container(kind):
    X, y, _ = make_repeated_rows(kind)
    expected = find_groups(X, y, n_jobs=1)
    for table in (X * np.logspace(-30, 30, 8), X.to_numpy(), gbdt.Dataset(X)):
        np.testing.assert_array_equal(find_groups(table, y, n_jobs=3), expected)


def test_wide_sparse_and_dense_tables_give_the_same_groups():
    rng = np.random.default_rng(0)
    true_groups = np.tile(np.arange(300), 3)
    X = (rng.normal(size=(300, 600)) * (rng.random((300, 600)) < 0.02))[true_groups]
    y = (rng.random(300) < 0.5)[true_groups]
    groups = find_groups(sparse.csr_array(X), y)
    assert_same_pairs(groups, true_groups)
    np.testing.assert_array_equal(find_groups(X, y), groups)


def test_zero_weight_rows_are_singletons_and_do_not_affect_other_groups():
    X, y, _ = make_repeated_rows("copies")
    has_weight = np.arange(len(y)) % 10 > 0
    groups = find_groups(X, y, sample_weight=has_weight)
    np.testing.assert_array_equal(groups[has_weight], find_groups(X[has_weight], y[has_weight]))
    assert (np.bincount(groups)[groups[~has_weight]] == 1).all()


def test_non_tabular_input_has_no_groups():
    assert find_groups(["a document"] * 40, np.arange(40) % 2) is None


def test_group_folds_and_holdouts_are_stratified():
    groups = np.repeat(np.arange(400), 3)
    y = (groups % 25 == 0).astype(np.uint8)
    training_input = TrainingInput(
        None, _core.Task.classification, y, class_count=2, group_ids=groups
    )
    objective = _core.Objective(training_input, {})
    for seed in range(5):
        for training, validation in [
            *objective.make_cv_splits(8, seed),
            objective.make_holdout_split(1 / 8, seed),
        ]:
            assert not np.isin(groups[validation], groups[training]).any()
            assert np.bincount(y[validation]).tolist() == [144, 6]


@pytest.mark.parametrize("kind", ["copies_with_id", "jitter", "entities"])
def test_forest_out_of_bag_score_matches_that_with_true_groups(kind):
    X, y, true_groups = make_repeated_rows(kind)
    forest = RandomForestClassifier(30, oob_score=True, random_state=0, n_jobs=1)
    expected = forest.fit(X, y, groups=true_groups).oob_score_
    assert forest.fit(X, y, groups=np.arange(len(y))).oob_score_ > expected + 0.15
    assert forest.fit(X, y).oob_score_ == pytest.approx(expected, abs=0.04)


def test_max_samples_counts_rows_with_inferred_groups():
    X, y, true_groups = make_repeated_rows("copies")
    forest = RandomForestClassifier(3, max_samples=450, random_state=0).fit(X, y)
    for rows in forest.estimators_samples_:
        assert len(rows) == 450
        assert (np.bincount(true_groups[rows]) % 3 == 0).all()
