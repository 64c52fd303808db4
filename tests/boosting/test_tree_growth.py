"""The native trees against the float64 reference."""

import numpy as np
import pytest
from scipy.special import expit, softmax

from gbdt import GBDTClassifier, GBDTRegressor
from tests.support import reference
from tests.support.datasets import TASKS, make_mixed_table, make_problem
from tests.support.split_gains import compute_first_tree_gains
from tests.support.subprocesses import run_preloaded_python


def make_discretized_table(row_count, seed):
    """Each distinct value gets a bin, so native and reference growers have the same splits."""
    X, signal = make_mixed_table(row_count, seed)
    return np.round(X * 4) / 4, signal


def compute_gradients(loss, scores, y):
    if loss == "squared_error":
        return scores - y, np.ones(len(y))
    if loss == "poisson":
        return np.exp(scores) - y, np.exp(scores)
    return expit(scores) - y, expit(scores) * expit(-scores)


def make_stress_case(name):
    rng = np.random.default_rng(1)
    row_count = 20_000 if name == "rare class" else 3000
    X, signal = make_discretized_table(row_count, 2)
    y, weights, loss = signal + rng.normal(size=row_count), np.ones(row_count), "squared_error"
    if name == "heavy tails":
        y = signal + rng.standard_cauchy(row_count)
    elif name == "outlier targets":
        y[:2] = 1e9, -1e9
    elif name == "skewed weights":
        weights = np.exp(3 * rng.normal(size=row_count))
    elif name == "outlier weight":
        weights[7] = 1e6
    elif name == "rare class":
        y, loss = (y > np.quantile(y, 0.999)).astype(float), "log_loss"
    elif name == "counts":
        y, loss = rng.poisson(np.exp(signal / 2)), "poisson"
    elif name == "weighted classes":
        y, loss, weights = (y > 1).astype(float), "log_loss", np.exp(2 * rng.normal(size=row_count))
    return X, y, weights / weights.mean(), loss


@pytest.mark.parametrize(
    "case",
    [
        "baseline",
        "heavy tails",
        "outlier targets",
        "skewed weights",
        "outlier weight",
        "rare class",
        "counts",
        "weighted classes",
    ],
)
def test_every_split_is_optimal_and_every_leaf_is_a_newton_step(case):
    X, y, weights, loss = make_stress_case(case)
    learning_rate, evaluator = (
        0.002,
        reference.SplitEvaluator(l2=1e-3),
    )  # so low that no leaf value is clipped
    estimator_class = GBDTClassifier if loss == "log_loss" else GBDTRegressor
    parameters = {
        "learning_rate": learning_rate,
        "max_leaf_nodes": 12,
        "l2_regularization": evaluator.l2,
    }
    model = estimator_class(3, loss=loss, **parameters).fit(X, y, weights).model_
    mean = np.average(y, weights=weights)
    base_score = {"squared_error": mean, "poisson": np.log(abs(mean))}.get(loss)
    scores = np.full(len(y), np.log(mean / (1 - mean)) if base_score is None else base_score)
    for tree in model.trees():
        g, h = (weights * d for d in compute_gradients(loss, scores, y))
        splits, leaves = reference.route_rows(tree, X)
        assert len(leaves) == 12
        for rows, left in splits:
            best_gain, _ = evaluator.find_best_split(X[rows], g[rows], h[rows])
            assert evaluator.compute_gain(g[rows], h[rows], left) >= 0.98 * best_gain
        expected = [
            learning_rate * evaluator.compute_leaf_value(g[rows], h[rows]) for rows in leaves
        ]
        np.testing.assert_allclose(tree["value"][:, 0], expected, rtol=2e-5, atol=1e-9)
        np.testing.assert_allclose(tree["cover"], [weights[rows].sum() for rows in leaves], 1e-4)
        scores += reference.predict_tree(tree, X)[:, 0]
    np.testing.assert_allclose(model.predict_raw(X), scores, rtol=1e-7, atol=1e-7)


@pytest.mark.parametrize("seed", range(12))
def test_row_partition_matches_the_reference(seed):
    rng = np.random.default_rng(seed)
    X, y = make_discretized_table(1200, seed)
    evaluator = reference.SplitEvaluator(int(rng.integers(5, 60)), *rng.choice([0, 5.0], size=2))
    max_leaf_nodes, max_depth = int(rng.integers(2, 16)), int(rng.integers(2, 7))
    estimator = GBDTRegressor(
        1,
        max_leaf_nodes=max_leaf_nodes,
        max_depth=max_depth,
        min_samples_leaf=evaluator.min_samples_leaf,
        l1_regularization=evaluator.l1,
        l2_regularization=evaluator.l2,
    )
    leaf_rows = reference.route_rows(estimator.fit(X, y).model_.trees()[0], X)[1]
    expected_leaf_rows = reference.grow_tree(
        X, y.mean() - y, np.ones(len(y)), evaluator, max_leaf_nodes, max_depth
    )
    assert sorted(map(tuple, leaf_rows)) == sorted(map(tuple, expected_leaf_rows))


def test_speculative_leaf_expansion_does_not_change_the_tree():
    """A larger max_leaf_nodes changes the expansion order, but not the first 39 splits."""
    estimator, X, y = make_problem("regression", 20_000, n_estimators=1, max_features=0.6)
    small_tree, large_tree = (
        estimator.set_params(max_leaf_nodes=max_leaf_nodes).fit(X, y).model_.trees()[0]
        for max_leaf_nodes in (40, 400)
    )
    for field in ("column", "threshold", "gain"):
        np.testing.assert_array_equal(small_tree[field], large_tree[field][:39])


def test_multiclass_leaves_are_newton_steps_from_the_scores_before_the_round():
    estimator, X, y = make_problem("multiclass", 2000, n_estimators=3)
    trees = estimator.fit(X, y).model_.trees()
    scores = np.tile(np.log(np.bincount(y) / len(y)), (len(y), 1))
    for index, tree in enumerate(trees):
        k = tree["first_output"]
        if index % 4 == 0:
            p = softmax(scores, axis=1)
        g, h = p[:, k] - (y == k), p[:, k] * (1 - p[:, k]) * 4 / 3
        expected = [
            -0.1 * g[rows].sum() / h[rows].sum() for rows in reference.route_rows(tree, X)[1]
        ]
        np.testing.assert_allclose(tree["value"][:, 0], expected, rtol=1e-5, atol=1e-7)
        scores[:, k] += reference.predict_tree(tree, X)[:, 0]
    np.testing.assert_allclose(estimator.predict_proba(X), softmax(scores, axis=1), rtol=1e-10)


@pytest.mark.parametrize("run_length", [1, 255, 256, 3000, 9000])
def test_gains_are_correct_when_consecutive_rows_share_a_bin(run_length):
    rng = np.random.default_rng(run_length)
    X = rng.random((200_000, 2))
    starts = np.cumsum(rng.integers(run_length, run_length + 9000, 12))[:, None]
    X[(starts + np.arange(run_length)).clip(max=len(X) - 1), 0] = 0.5
    y = X.sum(axis=1) + (X[:, 0] == 0.5)
    tree = GBDTRegressor(1, max_leaf_nodes=6).fit(X, y).model_.trees()[0]
    expected = compute_first_tree_gains(tree, X, y)
    np.testing.assert_allclose(tree["gain"], expected, rtol=1e-4)


def test_gains_are_correct_in_nodes_that_need_wide_accumulators():
    X, y = make_discretized_table(300_000, 0)
    tree = GBDTRegressor(1, max_leaf_nodes=8).fit(X, y).model_.trees()[0]
    expected = compute_first_tree_gains(tree, X, y)
    np.testing.assert_allclose(tree["gain"], expected, rtol=1e-4)


def test_gains_are_correct_with_multi_pass_histograms():
    """Forces GBDT_SIMD=baseline, because AVX-512 may always build histograms in one pass."""
    source = """
        from tests.support.split_gains import check_large_table_gains
        for column_count in (11, 16, 17, 23, 25, 32, 45):
            check_large_table_gains(column_count)
    """
    run_preloaded_python(source, GBDT_SIMD="baseline")


def test_gains_are_correct_when_the_histogram_cache_overflows():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 700)).astype(np.float32)  # 2 MB per histogram; 64 MB cache
    y = X[:, :5].sum(axis=1).astype(float)
    tree = GBDTRegressor(1, max_leaf_nodes=200, min_samples_leaf=3).fit(X, y).model_.trees()[0]
    expected = compute_first_tree_gains(tree, X, y)
    assert len(expected) == 199
    np.testing.assert_allclose(tree["gain"], expected, rtol=5e-3)


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("subsample", [1.0, 0.5])
def test_every_leaf_has_at_least_min_samples_leaf_rows(task, subsample):
    estimator, X, y = make_problem(
        task, 2000, n_estimators=15, min_samples_leaf=50, subsample=subsample
    )
    weights = np.random.default_rng(0).exponential(size=len(y))
    trees = estimator.fit(X, y, weights).model_.trees()
    leaf_sizes = [len(rows) for tree in trees for rows in reference.route_rows(tree, X)[1]]
    assert min(leaf_sizes) == 50 if subsample == 1 else min(leaf_sizes) >= 50


def test_min_split_gain_bounds_every_gain():
    estimator, X, y = make_problem("regression", 2000, n_estimators=5, max_leaf_nodes=None)
    unbounded_gains, bounded_gains = (
        np.concatenate([t["gain"] for t in e.fit(X, y).model_.trees()])
        for e in (estimator, GBDTRegressor(5, max_leaf_nodes=None, min_split_gain=10))
    )
    assert unbounded_gains.min() < 10 < bounded_gains.min()


def test_pure_node_is_not_split_on_rounding_noise():
    X = np.random.default_rng(0).normal(size=(5000, 5)).round(1)
    trees = GBDTRegressor(20).fit(X, np.pi * (X[:, 0] > 0.3)).model_.trees()
    assert [len(tree["value"]) for tree in trees] == [2] * 20


@pytest.mark.parametrize("max_leaf_nodes", [2, 17, 33, 100, 256, 257, 700])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_predict_matches_reference_tree_traversal(max_leaf_nodes, dtype):
    parameters = {"max_leaf_nodes": max_leaf_nodes, "min_samples_leaf": 2, "max_bins": 1000}
    estimator, X, y = make_problem("regression", 4000, n_estimators=12, **parameters)
    model = estimator.fit(X, y).model_
    rng = np.random.default_rng(0)
    X_test = make_mixed_table(1500, seed=5)[0]
    X_test[rng.random(X_test.shape) < 0.05] = np.nan
    for tree in model.trees():  # values on, and either side of, the thresholds
        rows = rng.integers(len(X_test), size=len(tree["column"]))
        directions = tree["threshold"] + rng.integers(-1, 2, size=len(rows))
        X_test[rows, tree["column"]] = np.nextafter(tree["threshold"], directions)
    X_test = X_test.astype(dtype)
    expected = y.mean() + reference.sum_tree_predictions(model, X_test)[:, 0]
    np.testing.assert_allclose(model.predict(X_test), expected, atol=1e-12)
    np.testing.assert_array_equal(model.predict(X_test[:3]), model.predict(X_test)[:3])
