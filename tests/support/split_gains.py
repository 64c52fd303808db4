"""Compares the native split gains with the float64 reference."""

import numpy as np

from gbdt import GBDTRegressor
from tests.support import reference


def compute_first_tree_gains(tree, X, y):
    g, h, evaluator = y.mean() - y, np.ones(len(y)), reference.SplitEvaluator()
    return [
        evaluator.compute_gain(g[rows], h[rows], left)
        for rows, left in reference.route_rows(tree, X)[0]
    ]


def check_large_table_gains(column_count):
    rng = np.random.default_rng(column_count)
    X = rng.random((1_300_000 // column_count, column_count), dtype=np.float32)
    y = X @ rng.uniform(1, 2, column_count)
    y[::5000] += 3000  # outside the quantized gradient range
    estimator = GBDTRegressor(1, max_leaf_nodes=60, min_samples_leaf=2000 // column_count, n_jobs=2)
    tree = estimator.fit(X, y).model_.trees()[0]
    expected = compute_first_tree_gains(tree, X, y)
    np.testing.assert_allclose(tree["gain"], expected, rtol=1e-3)
