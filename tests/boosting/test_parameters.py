"""Every parameter either changes the model or raises an error."""

import inspect

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.metrics import log_loss

from gbdt import GBDTClassifier, GBDTRanker, GBDTRegressor
from gbdt._runtime.parameters import get_parameter_specs
from tests.support import reference
from tests.support.datasets import TASKS, make_problem
from tests.support.metrics import compute_task_loss

ESTIMATORS = [GBDTClassifier, GBDTRegressor, GBDTRanker]


def test_constructor_signatures_match_parameter_specs():
    declared = {(name, default) for name, default, *_ in get_parameter_specs()}
    signatures = [
        inspect.signature(estimator_class).parameters.values() for estimator_class in ESTIMATORS
    ]
    assert {(p.name, repr(p.default)) for signature in signatures for p in signature} == declared


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize(
    "parameters",
    [
        {"n_estimators": 6},
        {"learning_rate": 0.3},
        {"max_leaf_nodes": 8},
        {"max_depth": 2},
        {"min_samples_leaf": 3},
        {"l1_regularization": 1},
        {"l2_regularization": 1},
        {"min_split_gain": 5},
        {"max_features": 0.5},
        {"subsample": 0.3},
        {"max_bins": 10},
        {"early_stopping": True},
        {"n_iter_no_change": 3},
        {"validation_fraction": 0.3},
    ],
    ids=str,
)
def test_each_parameter_changes_the_model(task, parameters):
    estimator, X, y = make_problem(task, 1000, n_estimators=5)
    baseline_scores = clone(estimator).fit(X, y).model_.predict_raw(X)
    assert (
        np.abs(
            estimator.set_params(**parameters).fit(X, y).model_.predict_raw(X) - baseline_scores
        ).max()
        > 1e-3
    )


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        (
            {"n_estimators": 0},
            r"n_estimators must be an integer in \[1, 10000000\] or 'auto', not 0",
        ),
        ({"n_estimators": 10.0}, "not 10.0"),
        ({"n_estimators": True}, "not True"),
        ({"learning_rate": np.nan}, "learning_rate must be"),
        ({"learning_rate": [[0.1]]}, "learning_rate must be"),
        ({"max_leaf_nodes": 10**9}, "max_leaf_nodes must be"),
        ({"max_depth": 10**30}, "max_depth must be"),
        ({"subsample": 0}, r"subsample must be a number in \(0, 1\]"),
        ({"sampling": "goss"}, "'uniform' or 'gradient'"),
        ({"n_estimators": 5, "sampling": "gradient"}, "no effect while subsample is 1"),
        ({"n_estimators": 5, "effort": "best"}, "effort has no effect"),
        ({"warm_start": True, "effort": "best"}, "effort has no effect"),
        ({"early_stopping": False, "n_iter_no_change": 5}, "n_iter_no_change has no effect"),
        ({"loss": "log_loss"}, "not a loss for a regressor: choose from 'squared_error'"),
        ({"n_jobs": 0}, "n_jobs=0"),
    ],
)
def test_invalid_parameter_error_names_the_parameter(parameters, message):
    with pytest.raises(ValueError, match=message):
        GBDTRegressor(**parameters).fit(np.eye(3), [1, 2, 3])


@pytest.mark.parametrize("estimator_class", ESTIMATORS)
@pytest.mark.parametrize(
    ("unknown_name", "suggested_name"),
    [("max_dept", "max_depth"), ("num_leaves", "max_leaf_nodes"), ("eta", "learning_rate")],
)
def test_unknown_parameter_error_suggests_the_supported_name(
    estimator_class, unknown_name, suggested_name
):
    with pytest.raises(TypeError, match=f"'{unknown_name}'.*'{suggested_name}'"):
        estimator_class(**{unknown_name: 3})
    with pytest.raises(ValueError, match=f"'{unknown_name}'.*'{suggested_name}'"):
        estimator_class().set_params(**{unknown_name: 3})


@pytest.mark.parametrize(
    ("foreign_name", "hint"),
    [
        ("alpha", "'quantile' .* 'l1_regularization' for XGBoost"),
        ("boosting_type", "'ordered_boosting' .* 'dropout_rate' for 'dart'"),
        ("border_count", r"'max_bins', which is border_count \+ 1"),
        ("aft_loss_distribution", "'aft_distribution'$"),
    ],
)
def test_hint_states_how_a_foreign_parameter_differs(foreign_name, hint):
    with pytest.raises(TypeError, match=f"use {hint}"):
        GBDTRegressor(**{foreign_name: 1})


def test_numpy_scalars_are_valid_parameter_values():
    estimator, X, y = make_problem(
        "regression", 300, n_estimators=np.int32(4), subsample=np.float32(0.5)
    )
    assert estimator.fit(X, y).n_iter_ == 4


def test_subsample_resamples_rows_for_each_tree():
    estimator, X, y = make_problem("regression", 20_000, n_estimators=20, subsample=0.3)
    row_counts = [tree["cover"].sum() for tree in estimator.fit(X, y).model_.trees()]
    assert np.mean(row_counts) == pytest.approx(6000, rel=0.01)
    assert len(set(row_counts)) > 15


def test_gradient_sampling_is_unbiased_with_lower_variance_than_uniform():
    rng = np.random.default_rng(0)
    X = rng.integers(0, 2, size=(20_000, 1))
    y = X[:, 0] + rng.standard_t(3, size=len(X))
    errors = {}
    for sampling in ("uniform", "gradient"):
        estimator = GBDTRegressor(1, learning_rate=1, subsample=0.1, sampling=sampling)
        predictions = [
            estimator.set_params(random_state=s).fit(X, y).predict([[1]])[0] for s in range(150)
        ]
        errors[sampling] = np.array(predictions) - y[X[:, 0] == 1].mean()
    assert abs(errors["gradient"].mean()) < 3 * errors["gradient"].std() / np.sqrt(150)
    assert errors["gradient"].std() < 0.9 * errors["uniform"].std()
    assert estimator.model_.trees()[0]["cover"].sum() == pytest.approx(len(y), rel=0.1)


def test_max_features_samples_features_for_each_split():
    X = np.random.default_rng(0).normal(size=(500, 10))
    stumps = GBDTRegressor(600, max_depth=1, max_features=0.3, learning_rate=1e-6).fit(X, X[:, 4])
    uses_signal_column = [tree["column"][0] == 4 for tree in stumps.model_.trees()]
    assert np.mean(uses_signal_column) == pytest.approx(0.3, abs=0.05)


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("max_leaf_nodes", [31, 300])
def test_early_stopping_keeps_the_best_round(task, max_leaf_nodes):
    parameters = {"n_iter_no_change": 7, "max_leaf_nodes": max_leaf_nodes, "min_samples_leaf": 3}
    estimator, X, y = make_problem(task, 3000, n_estimators=999, **parameters)
    weights = np.random.default_rng(0).exponential(size=1000)
    X[2000:2100, 0] = np.nan  # column 0 has no missing values in the training rows
    estimator.fit(X[:2000], y[:2000], X_val=X[2000:], y_val=y[2000:], sample_weight_val=weights)
    (losses,) = estimator.history_["validation"].values()
    assert estimator.n_iter_ == losses.argmin() == len(losses) - 8
    assert losses.min() == pytest.approx(
        compute_task_loss(task, estimator, X[2000:], y[2000:], weights), 1e-9
    )
    fixed = clone(estimator).set_params(n_estimators=estimator.n_iter_, n_iter_no_change=None)
    assert fixed.fit(X[:2000], y[:2000]).model_.to_bytes() == estimator.model_.to_bytes()


def test_integer_n_estimators_trains_fixed_rounds_on_all_rows():
    estimator, X, y = make_problem("regression", 500, n_estimators=200)
    trees = estimator.fit(X, y).model_.trees()
    assert len(trees) == estimator.n_iter_ == 200
    assert {tree["cover"].sum() for tree in trees} == {500}


def test_default_is_no_worse_than_a_constant_on_noise():
    rng = np.random.default_rng(0)
    X, y = np.column_stack([np.arange(6000), rng.normal(size=(6000, 5))]), rng.integers(0, 2, 6000)
    model = GBDTClassifier().fit(X[::2], y[::2])
    assert log_loss(y[1::2], model.predict_proba(X[1::2])) < np.log(2) + 0.005


def test_subsampled_trees_update_scores_of_all_rows():
    estimator, X, y = make_problem("regression", 3000, n_estimators=150, subsample=0.2)
    model = estimator.fit(X, y).model_
    residuals = y - y.mean() - reference.sum_tree_predictions(model, X)[:, 0]
    assert residuals.std() < 0.6


def test_verbose_shows_progress_and_the_default_is_silent(capfd):
    estimator, X, y = make_problem("binary", 300, n_estimators=7)
    estimator.fit(X, y)
    assert capfd.readouterr() == ("", "")
    estimator.set_params(verbose=True, early_stopping=False).fit(X, y, X_val=X, y_val=y)
    stderr = capfd.readouterr().err
    assert "7/7" in stderr
    assert "validation log_loss" in stderr
