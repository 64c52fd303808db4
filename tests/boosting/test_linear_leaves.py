"""Linear leaves against ridge regression, and through every consumer of a model."""

import pickle

import numpy as np
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.linear_model import Ridge

import gbdt
from gbdt import GBDTClassifier, GBDTRegressor, InputError
from tests.support.datasets import make_mixed_frame, make_problem
from tests.support.metrics import compute_task_loss
from tests.support.onnx_runtime import assert_onnx_matches

X = np.random.default_rng(0).uniform(-1, 3, size=(600, 3)) * [1, 100, 0.01]
Y = np.abs(X[:, 0] - 1) + X[:, 0] * X[:, 1] / 100 + 50 * X[:, 2]


def find_path_columns(tree):
    """Returns the set of columns on the path to each leaf."""
    path_columns = {0: set()}
    for index, column in enumerate(tree["column"]):
        for child in tree["left"][index], tree["right"][index]:
            path_columns[child] = path_columns[index] | {column}
    return [path_columns[~leaf] for leaf in range(len(tree["cover"]))]


@pytest.mark.parametrize("is_weighted", [False, True])
def test_each_leaf_is_a_ridge_regression_on_its_path(is_weighted):
    weights = 1 + is_weighted * (np.arange(len(Y)) % 3 - 1) / 2
    estimator = GBDTRegressor(
        1, learning_rate=0.5, max_leaf_nodes=7, l2_regularization=0, linear_leaves=True
    )
    model = estimator.fit(X, Y, weights).model_
    base_score = np.average(Y, weights=weights)
    standardized = X / np.sqrt(np.diag(np.cov(X.T, aweights=weights, bias=True)))
    expected = np.full(len(Y), np.nan)
    for leaf, columns in enumerate(find_path_columns(model.trees()[0])):
        rows = model.apply(X)[:, 0] == leaf
        inputs = standardized[rows][:, sorted(columns)]
        ridge = Ridge(20).fit(inputs, Y[rows] - base_score, weights[rows])
        expected[rows] = base_score + 0.5 * ridge.predict(inputs)
    np.testing.assert_allclose(estimator.predict(X), expected, atol=1e-4)


@pytest.mark.parametrize("task", ["regression", "poisson", "binary", "multiclass"])
@pytest.mark.parametrize("sampling", [{}, {"subsample": 0.4, "sampling": "gradient"}])
def test_recorded_losses_are_those_of_the_model(task, sampling):
    estimator, table, y = make_problem(task, 1500, n_estimators=8, linear_leaves=True, **sampling)
    estimator.set_params(early_stopping=False, training_metrics=True)
    estimator.fit(table[:1000], y[:1000], X_val=table[1000:], y_val=y[1000:])
    for name, rows in ("training", np.s_[:1000]), ("validation", np.s_[1000:]):
        (losses,) = estimator.history_[name].values()
        expected = compute_task_loss(task, estimator, table[rows], y[rows])
        assert losses[-1] == pytest.approx(expected, rel=1e-5)
        assert losses[-1] < losses[0]


def test_smooth_target_has_a_lower_test_error():
    def compute_error(linear_leaves):
        estimator = GBDTRegressor(40, learning_rate=0.3, linear_leaves=linear_leaves)
        return np.mean((estimator.fit(X[:400], Y[:400]).predict(X[400:]) - Y[400:]) ** 2)

    assert compute_error(True) < 0.85 * compute_error(False)


def test_model_is_independent_of_threads_and_storage():
    rng = np.random.default_rng(1)
    table = rng.normal(size=(40_000, 4)) * (rng.random((40_000, 4)) < 0.1)
    y = table[:, 0] * (1 + table[:, 1]) + rng.normal(size=len(table))
    estimator = GBDTRegressor(3, linear_leaves=True, n_jobs=1)
    expected = estimator.fit(table, y).predict(table)
    for n_jobs, source in (3, table), (2, sparse.csr_array(table)), (1, gbdt.Dataset(table)):
        actual = clone(estimator).set_params(n_jobs=n_jobs).fit(source, y).predict(table)
        np.testing.assert_array_equal(actual, expected)


def test_frame_model_survives_serialization_and_onnx():
    frame, y = make_mixed_frame(800)
    estimator = GBDTClassifier(5, linear_leaves=True).fit(frame, np.digitize(y, [0, 1]))
    expected = estimator.predict_proba(frame)
    restored = pickle.loads(pickle.dumps(estimator))
    np.testing.assert_array_equal(restored.predict_proba(frame), expected)
    np.testing.assert_array_equal(restored.predict_proba(frame[:1]), expected[:1])
    assert estimator.feature_importances_.sum() == pytest.approx(1)
    assert_onnx_matches(estimator.model_, frame)


def test_early_stopping_stages_and_slices_select_rounds():
    noisy_y = Y + np.random.default_rng(2).normal(scale=2, size=len(Y))
    estimator = GBDTRegressor(50, learning_rate=0.3, linear_leaves=True, n_iter_no_change=3)
    estimator.fit(X[:400], noisy_y[:400], X_val=X[400:], y_val=noisy_y[400:])
    model = estimator.model_
    assert 2 < model.n_rounds == estimator.n_iter_ < 50
    stages = list(estimator.staged_predict(X))
    shorter = GBDTRegressor(2, learning_rate=0.3, linear_leaves=True).fit(X[:400], noisy_y[:400])
    np.testing.assert_allclose(stages[1], shorter.predict(X))
    np.testing.assert_allclose(stages[-1], estimator.predict(X))
    total = model[:2].predict(X) + model[2:].predict(X) - model[:0].predict(X)
    np.testing.assert_allclose(total, estimator.predict(X))


def test_inputs_are_clipped_to_the_training_range():
    estimator = GBDTRegressor(20, linear_leaves=True).fit(X, Y)
    limits = np.array([X.min(axis=0), X.max(axis=0)])
    expected = estimator.predict(limits)
    for distance in 1e9, np.inf:
        np.testing.assert_array_equal(
            estimator.predict(limits + np.array([[-distance], [distance]])), expected
        )
    assert Y.min() < estimator.predict(np.full((1, 3), np.nan))[0] < Y.max()


def test_constant_target_and_categorical_columns_have_no_slopes():
    assert (
        GBDTRegressor(3, linear_leaves=True).fit(X, np.full(len(X), 2.5)).predict(X) == 2.5
    ).all()
    frame, y = make_mixed_frame(300)
    table = frame[["few", "many"]]
    actual, expected = (
        GBDTRegressor(3, linear_leaves=flag).fit(table, y) for flag in (True, False)
    )
    np.testing.assert_array_equal(actual.predict(table), expected.predict(table))


def test_interrupted_fit_resumes_to_the_same_model(tmp_path):
    def raise_in_third_round(progress):
        if progress.number == 3:
            raise KeyboardInterrupt

    estimator = GBDTRegressor(6, linear_leaves=True, checkpoint_path=tmp_path)
    with pytest.raises(KeyboardInterrupt):
        estimator.fit(X, Y, callbacks=[raise_in_third_round])
    assert list(tmp_path.iterdir())
    expected = GBDTRegressor(6, linear_leaves=True).fit(X, Y)
    assert estimator.fit(X, Y).model_.to_bytes() == expected.model_.to_bytes()


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"n_estimators": "auto"}, "integer n_estimators"),
        ({"monotonic_cst": {0: 1}}, "monotonic_cst"),
        ({"max_delta_step": 1}, "max_delta_step"),
        ({"vector_leaves": True}, "vector_leaves"),
        ({"ordered_boosting": True}, "ordered_boosting"),
        ({"dropout_rate": 0.1}, "dropout_rate"),
        ({"loss": "huber"}, "Huber"),
        ({"warm_start": True}, "warm_start"),
    ],
)
def test_incompatible_parameters_are_refused(parameters, message):
    with pytest.raises(InputError, match=f"linear_leaves .*{message}"):
        GBDTRegressor(3, linear_leaves=True).set_params(**parameters).fit(X, Y)


@pytest.mark.parametrize(
    "operation",
    [
        lambda estimator: estimator.shap_values(X),
        lambda estimator: estimator.refit_leaves(X, Y),
        lambda estimator: estimator.model_.to_lightgbm(),
        lambda estimator: estimator.model_.to_xgboost(),
        lambda estimator: GBDTRegressor(1).fit(X, Y, init_model=estimator.model_),
    ],
)
def test_operations_that_need_constant_leaves_are_refused(operation):
    estimator = GBDTRegressor(3, linear_leaves=True).fit(X, Y)
    with pytest.raises(ValueError, match="linear_leaves"):
        operation(estimator)
