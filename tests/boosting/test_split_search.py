"""The coarse and the exact split search, compared with each other and with known targets."""

import numpy as np
import pytest
from scipy import sparse

import gbdt


def make_regression_problem(row_count=5000, column_count=21):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(row_count, column_count))
    y = np.sin(2 * X) @ (1 / np.arange(1, column_count + 1)) + rng.normal(scale=0.5, size=row_count)
    X[rng.random(X.shape) < 0.05] = np.nan
    return X, y


def fit_model_bytes(X, y, round_count=8, **parameters):
    estimator = gbdt.GBDTRegressor(round_count, max_leaf_nodes=12, **parameters)
    return estimator.fit(X, y).model_.to_bytes()


def fit_predictions(X, y, **parameters):
    return gbdt.GBDTRegressor(4, **parameters).fit(X, y).predict(X)


@pytest.mark.parametrize(
    ("row_count", "column_count", "expected_search"),
    [(5000, 21, "coarse"), (5000, 8, "exact"), (1000, 21, "exact")],
)
def test_default_search_depends_on_table_shape(row_count, column_count, expected_search):
    X, y = make_regression_problem(row_count, column_count)
    predictions = {name: fit_predictions(X, y, split_search=name) for name in ("exact", "coarse")}
    assert not np.array_equal(predictions["exact"], predictions["coarse"])
    np.testing.assert_array_equal(fit_predictions(X, y), predictions[expected_search])


def test_coarse_search_preserves_test_loss():
    X, y = make_regression_problem(20_000)

    def compute_test_loss(split_search):
        estimator = gbdt.GBDTRegressor(100, max_leaf_nodes=12, split_search=split_search)
        return np.std(estimator.fit(X[:10_000], y[:10_000]).predict(X[10_000:]) - y[10_000:])

    assert compute_test_loss("coarse") < 1.01 * compute_test_loss("exact")


def test_coarse_search_is_independent_of_threads_and_storage():
    X, y = make_regression_problem(column_count=45)
    X[:, 3] *= np.arange(len(y)) % 10 == 0
    expected = fit_model_bytes(X, y, n_jobs=1)
    assert fit_model_bytes(X, y, n_jobs=4) == expected
    np.testing.assert_array_equal(
        gbdt.GBDTRegressor(4).fit(sparse.csr_array(X), y).predict(X), fit_predictions(X, y)
    )


def test_coarse_search_warm_start_equals_longer_fit():
    X, y = make_regression_problem()
    estimator = gbdt.GBDTRegressor(9, max_leaf_nodes=12, warm_start=True).fit(X, y)
    estimator.set_params(n_estimators=20).fit(X, y)
    expected = gbdt.GBDTRegressor(20, max_leaf_nodes=12).fit(X, y)
    np.testing.assert_array_equal(estimator.predict(X), expected.predict(X))


@pytest.mark.parametrize("rare_value", [0, 50, 100])
def test_coarse_search_learns_rare_value_of_minor_column(rare_value):
    """Other columns have far more gain, so the column with the rare value is searched coarsely."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(30_000, 20))
    X[:, 0] = rng.choice(np.setdiff1d(np.arange(101), rare_value), len(X))
    X[:20, 0] = rare_value
    y = X[:, 1:8].sum(axis=1) + 20 * (X[:, 0] == rare_value)

    def compute_learned_effect(split_search):
        estimator = gbdt.GBDTRegressor(60, learning_rate=0.2, split_search=split_search).fit(X, y)
        return np.mean(estimator.predict(X[:20]) - X[:20, 1:8].sum(axis=1))

    assert compute_learned_effect("coarse") > compute_learned_effect("exact") - 2


def test_coarse_search_preserves_monotonic_constraints():
    X, y = make_regression_problem()
    estimator = gbdt.GBDTRegressor(20, monotonic_cst=[1] * X.shape[1]).fit(X, y)
    for column in range(X.shape[1]):
        increased = X[:300] + 0.3 * np.eye(X.shape[1])[column]
        assert (estimator.predict(increased) >= estimator.predict(X[:300])).all()


@pytest.mark.parametrize(("column_count", "expected"), [(7, "exact"), (8, "coarse")])
def test_automatic_mode_is_coarse_from_eight_continuous_columns(column_count, expected):
    X = np.random.default_rng(0).normal(size=(500, column_count))
    estimator = gbdt.GBDTRegressor(effort="quick", random_cuts=True)
    actual = estimator.fit(X, X.sum(axis=1)).predict(X)
    for split_search in "exact", "coarse":
        estimator.set_params(split_search=split_search).fit(X, X.sum(axis=1))
        assert np.array_equal(estimator.predict(X), actual) == (split_search == expected)


def test_coarse_search_is_invariant_to_the_unit_of_each_target():
    X, y = make_regression_problem(1000)
    targets = np.column_stack([y, np.nan_to_num(X[:, -1])])
    estimator = gbdt.GBDTRegressor(8, split_search="coarse")
    expected = estimator.fit(X, targets).predict(X)
    actual = estimator.fit(X, targets * [1, 1024]).predict(X) / [1, 1024]
    np.testing.assert_allclose(actual, expected, atol=1e-9)


def test_tall_table_splits_use_the_gradients_of_each_round():
    """The rows of a table of this size store a copy of their gradients."""
    X = np.random.default_rng(0).integers(0, 200, (1_100_000, 4), dtype=np.uint8)
    is_high = X >= 100
    y = 10.0 * (is_high[:, 0] & is_high[:, 1]) + (is_high[:, 2] & is_high[:, 3])
    estimator = gbdt.GBDTRegressor(2, max_leaf_nodes=3, learning_rate=1, n_jobs=2).fit(X, y)
    np.testing.assert_allclose(estimator.predict(X[:1000]), y[:1000], atol=0.02)
