"""Rotations: sums of two columns with random weights, which differ between the folds."""

import numpy as np
import pytest
from sklearn.model_selection import TimeSeriesSplit

from gbdt import GBDTRegressor

FAST_PARAMETERS = {"learning_rate": 0.3, "n_iter_no_change": 5, "max_leaf_nodes": 8}


def make_collinear_problem(row_count):
    """The target depends on small residuals that no power-of-two factor isolates."""
    rng = np.random.default_rng(0)
    common = rng.normal(size=(row_count, 1))
    residuals = rng.normal(size=(row_count, 3))
    X = (common + 0.15 * residuals) * [1, 1.4, 1.2]
    return X, np.abs(residuals[:, 0] - residuals[:, 1]) + np.abs(residuals[:, 1] - residuals[:, 2])


@pytest.fixture(scope="module")
def estimator():
    X, y = make_collinear_problem(1500)
    return GBDTRegressor(cv=2, **FAST_PARAMETERS).fit(X[:800], y[:800])


def test_rotations_isolate_the_residuals_of_collinear_columns(estimator):
    X, y = make_collinear_problem(1500)
    assert estimator.chosen_["rotations"] == 2 * 16
    assert estimator.score(X[800:], y[800:]) > 0.85


def test_shap_values_with_rotations_sum_to_the_prediction(estimator):
    X = make_collinear_problem(20)[0]
    totals = estimator.shap_values(X).sum(axis=1) + estimator.expected_value()
    np.testing.assert_allclose(totals, estimator.predict(X), atol=1e-9)


@pytest.mark.parametrize("uses_validation_set", [False, True])
def test_single_model_has_the_rotations_of_one_fold(uses_validation_set):
    X, y = make_collinear_problem(1500)
    arguments = {"X_val": X[800:1000], "y_val": y[800:1000]} if uses_validation_set else {}
    cv = None if uses_validation_set else TimeSeriesSplit(4)
    estimator = GBDTRegressor(cv=cv, **FAST_PARAMETERS).fit(X[:800], y[:800], **arguments)
    assert estimator.chosen_["rotations"] == 16
    assert estimator.score(X[1000:], y[1000:]) > 0.8


def test_rotations_exclude_monotone_columns():
    X, y = make_collinear_problem(800)
    X = np.column_stack([X, X.mean(axis=1)])
    estimator = GBDTRegressor(cv=2, monotonic_cst={3: 1}, **FAST_PARAMETERS).fit(X, y)
    assert estimator.chosen_["rotations"] > 0
    grid = np.repeat(X[:30], 20, axis=0)
    grid[:, 3] += np.tile(np.linspace(-0.3, 0.3, 20), 30)
    assert np.diff(estimator.predict(grid).reshape(30, 20)).min() >= 0


def test_folds_with_different_rotations_share_an_evaluation_set(estimator):
    X, y = make_collinear_problem(1500)
    evaluated = GBDTRegressor(cv=2, **FAST_PARAMETERS).fit(
        X[:800], y[:800], eval_sets={"test": (X[800:], y[800:])}
    )
    predictions = evaluated.predict(X[800:])
    np.testing.assert_array_equal(predictions, estimator.predict(X[800:]))
    logged_loss = evaluated.history_["test"]["mse"][evaluated.n_iter_]
    assert logged_loss == pytest.approx(np.mean((predictions - y[800:]) ** 2), rel=1e-9)
