"""Sparse matrices, and pre-binned `Dataset` objects."""

import pickle

import joblib
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, ShuffleSplit, cross_val_score

from gbdt import Dataset, GBDTClassifier, GBDTRegressor
from tests.support.datasets import TASKS, make_problem
from tests.support.subprocesses import run_preloaded_python


def make_sparse_problem(row_count, seed=0):
    """Returns X (column densities 0 to 1, negative and missing values) and a heavy-tailed y."""
    rng = np.random.default_rng(seed)
    density = np.array([0, 0.0005, 0.003, 0.02, 0.05, 0.1, 0.15, 0.15, 0.5, 1] * 2)
    X = rng.normal(size=(row_count, 20)) * (rng.random((row_count, 20)) < density)
    X[:, 10:] = np.ceil(np.abs(X[:, 10:]))
    y = X @ (rng.normal(size=20) / np.sqrt(density + 0.01)) + rng.standard_t(1.5, row_count)
    X[(rng.random(X.shape) < 0.05) & (X != 0)] = np.nan
    return X, y


def make_noncanonical_csr(X):
    """Returns `X` as CSR with explicit zeros, unsorted indices and duplicate entries."""
    coo = sparse.coo_array(X)
    zero_rows = np.arange(len(X))
    rows = np.concatenate([coo.row, coo.row, zero_rows])
    order = np.lexsort([np.random.default_rng(0).random(len(rows)), rows])
    columns = np.concatenate([coo.col, coo.col, zero_rows % X.shape[1]])[order]
    values = np.concatenate([coo.data / 2, coo.data / 2, zero_rows * 0.0])[order]
    return sparse.csr_array(
        (values, columns, np.searchsorted(rows[order], np.arange(len(X) + 1))), X.shape
    )


FORMATS = [sparse.csr_matrix, sparse.csc_array, sparse.coo_array, make_noncanonical_csr]


@pytest.fixture(
    scope="module",
    params=[
        (3000, {"learning_rate": 0.5, "cv": 2}),
        (3000, {"n_estimators": 9, "subsample": 0.5, "max_features": 0.5, "max_leaf_nodes": 300}),
        (160_000, {"n_estimators": 3, "max_bins": 400}),
        (20_000, {"n_estimators": 3, "loss": "gaussian", "vector_leaves": True}),
    ],
)
def dense_fit(request):
    """Returns X, y and the estimator fitted to them."""
    row_count, parameters = request.param
    X, y = make_sparse_problem(row_count)
    return X, y, GBDTRegressor(**parameters).fit(X, y)


@pytest.mark.parametrize("make_matrix", FORMATS)
def test_sparse_and_dense_agree_exactly(dense_fit, make_matrix):
    X, y, dense = dense_fit
    matrix = make_matrix(X)
    stored_count = matrix.nnz
    assert clone(dense).fit(matrix, y).model_.to_bytes() == dense.model_.to_bytes()
    np.testing.assert_array_equal(dense.predict(matrix), dense.predict(X))
    assert matrix.nnz == stored_count


def test_sparse_validation_weights_and_warm_start_agree_with_dense():
    (X, y), (X_val, y_val) = make_sparse_problem(3000), make_sparse_problem(700, seed=1)
    weights = np.arange(3000) % 3
    models = []
    for make_matrix in (np.asarray, sparse.csr_array):
        estimator = GBDTClassifier(5, warm_start=True, early_stopping=False)
        for round_count in (5, 9):
            estimator.set_params(n_estimators=round_count)
            estimator.fit(make_matrix(X), y > 0, weights, X_val=make_matrix(X_val), y_val=y_val > 0)
        models.append((estimator.model_.to_bytes(), *estimator.history_["validation"]["log_loss"]))
    assert models[0] == models[1]


def test_large_sparse_matrix_is_not_densified():
    code = """
        import numpy as np, gbdt
        from scipy import sparse
        row_count, rng = 200_000, np.random.default_rng(0)
        y = rng.integers(0, 2, row_count)
        columns = np.column_stack([y, rng.integers(2, 500_000, row_count)]).ravel()
        X = sparse.csr_array((np.ones(2 * row_count), columns, np.arange(0, 2 * row_count + 1, 2)))
        print(gbdt.GBDTClassifier(3).fit(X, y).score(X, y))
    """
    assert run_preloaded_python(code) == "1.0"


def test_out_of_range_sparse_index_raises():
    X = sparse.csr_array(np.eye(5))
    X.indices[3] = 99
    with pytest.raises(ValueError, match="column index is out of range"):
        GBDTRegressor().fit(X, np.arange(5))


@pytest.mark.parametrize("task", TASKS)
def test_dataset_produces_same_model_as_source_table(task):
    estimator, X, y = make_problem(task, 400, learning_rate=0.5)
    frame = pd.DataFrame(X).assign(few=X[:, 4].astype(str), many=X[:, 0].round(1).astype(str))
    dataset = Dataset(frame)
    assert dataset.shape == frame.shape
    expected = clone(estimator).fit(frame, y)
    assert estimator.fit(dataset, y).model_.to_bytes() == expected.model_.to_bytes()
    np.testing.assert_array_equal(
        estimator.predict(dataset[100:200][::2]), expected.predict(frame[100:200:2])
    )


@pytest.mark.parametrize("make_matrix", [np.asarray, sparse.csc_array])
def test_dataset_subset_matches_training_on_selected_rows(make_matrix):
    rng = np.random.default_rng(0)
    X = rng.integers(1, 4, (3000, 8)) * (rng.random((3000, 8)) < 0.1)  # subsets bin identically
    y, rows = X @ np.arange(8) + rng.normal(size=3000), rng.integers(0, 3000, 2500)
    subset = pickle.loads(pickle.dumps(Dataset(make_matrix(X))[rows]))
    expected = GBDTRegressor(10).fit(X[rows], y[rows])
    assert GBDTRegressor(10).fit(subset, y[rows]).model_.to_bytes() == expected.model_.to_bytes()
    np.testing.assert_array_equal(expected.predict(subset), expected.predict(X[rows]))


def test_dataset_supports_grid_search_and_cross_validation():
    estimator, X, y = make_problem("binary", 3000, n_estimators=20)
    cv = ShuffleSplit(3, random_state=0)
    binned_scores, raw_scores = (
        cross_val_score(estimator, table, y, cv=cv) for table in (Dataset(X), X)
    )
    np.testing.assert_allclose(binned_scores, raw_scores, atol=0.03)
    with joblib.parallel_config("multiprocessing"):  # pickles as loky does, but starts faster
        search = GridSearchCV(estimator, {"max_depth": [1, 6]}, n_jobs=2).fit(Dataset(X), y)
    assert search.best_params_ == {"max_depth": 6}


@pytest.mark.parametrize("parameters", [{"max_bins": 100}, {"categorical_features": [4]}])
def test_parameter_conflicting_with_dataset_binning_raises(parameters):
    estimator, X, y = make_problem("regression", 300, n_estimators=2, **parameters)
    with pytest.raises(ValueError, match="the Dataset was binned with"):
        estimator.fit(Dataset(X), y)
    assert estimator.fit(Dataset(X, **parameters), y).n_iter_ == 2
