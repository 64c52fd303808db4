"""The linear term of automatic mode on tables with many mostly-zero columns."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.linear_model import RidgeCV
from sklearn.metrics import root_mean_squared_error

from gbdt import GBDTRegressor

TRAINING_ROW_COUNT = 1500
COLUMN_COUNT = 400


@pytest.fixture(scope="module")
def problem():
    """Returns counts, and a target that depends linearly on every column, split into two sets."""
    rng = np.random.default_rng(0)
    X = rng.poisson(0.03, (2 * TRAINING_ROW_COUNT, COLUMN_COUNT)).astype(float)
    y = X @ rng.standard_normal(COLUMN_COUNT) + rng.standard_normal(len(X))
    return *np.split(X, 2), *np.split(y, 2)


@pytest.fixture(scope="module")
def fitted(problem):
    X, _, y, _ = problem
    return GBDTRegressor(n_jobs=1).fit(sparse.csr_matrix(X), y)


def test_sparse_linear_term_is_as_accurate_as_ridge_regression(problem, fitted):
    X, X_test, y, y_test = problem
    ridge = RidgeCV(np.logspace(-1, 2, 7)).fit(X, y)
    ridge_error = root_mean_squared_error(y_test, ridge.predict(X_test))
    assert fitted.chosen_["linear_columns"] == COLUMN_COUNT
    assert root_mean_squared_error(y_test, fitted.predict(X_test)) < 1.1 * ridge_error


def test_sparse_linear_term_is_independent_of_storage_units_and_threads(problem, fitted):
    X, X_test, y, _ = problem
    scales = 2.0 ** np.random.default_rng(1).integers(-20, 20, COLUMN_COUNT)
    dense_fitted = GBDTRegressor(n_jobs=3).fit(X * scales, y)
    np.testing.assert_array_equal(
        dense_fitted.predict(X_test * scales), fitted.predict(sparse.csr_matrix(X_test))
    )


def test_shap_values_of_sparse_linear_term_sum_to_the_prediction(problem, fitted):
    rows = problem[1][:5]
    totals = fitted.shap_values(rows).sum(axis=1) + fitted.expected_value()
    np.testing.assert_allclose(totals, fitted.predict(rows))
