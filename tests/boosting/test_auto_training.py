"""Automatic training with n_estimators="auto"."""

import time

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import metrics
from sklearn.base import clone
from sklearn.model_selection import GroupKFold, KFold, TimeSeriesSplit

import gbdt
from gbdt import GBDTClassifier, GBDTRanker, GBDTRegressor
from tests.support import libgbdt as c
from tests.support.datasets import TASKS, make_problem
from tests.support.metrics import compute_task_loss


def make_oblique_problem(row_count):
    """The target sums an oblique boundary, a ratio and an interaction of two categoricals."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.uniform(1, 3, (row_count, 4)), columns=list("abcd"))
    shop, day = rng.integers(12, size=(2, row_count))
    y = (X.a > X.b) + np.sin(3 * X.c / X.d) + rng.normal(size=(12, 12))[shop, day]
    return X.assign(shop=shop.astype(str), day=day.astype(str)), y.to_numpy() + rng.normal(
        size=row_count
    ) / 5


def get_node_kinds(model):
    return {node["kind"] for node in model._to_graph()["nodes"]}


def test_auto_training_beats_fixed_rounds_and_derived_features_beat_quick_effort():
    X, y = make_oblique_problem(3000)
    models = [GBDTRegressor(100), *(GBDTRegressor(effort=e) for e in ("quick", "default", "best"))]
    errors = [1 - model.fit(X[:1000], y[:1000]).score(X[1000:], y[1000:]) for model in models]
    assert errors[0] > errors[1] > 2 * max(errors[2:])
    assert [model.chosen_.get("folds") for model in models] == [None, 4, 8, 16]
    assert get_node_kinds(models[1].model_) == {"ensemble", "link"}


def test_auto_model_predicts_identically_from_python_and_c():
    X, y = make_oblique_problem(1000)
    model = GBDTRegressor(cv=3).fit(X[:800], y[:800])
    assert get_node_kinds(model.model_) == {
        "cross",
        "joint",
        "lookup",
        "linear",
        "ensemble",
        "link",
    }
    X.loc[::7, ["a", "shop"]], X.loc[::9, "day"], X.loc[::11, "d"] = None, "new", 0
    expected, handle = model.predict(X), c.load_model(model.model_)
    np.testing.assert_array_equal(c.predict(handle, c.make_column_table(X))[:, 0], expected)
    np.testing.assert_array_equal(c.predict_rows(handle, X.to_numpy().tolist())[:, 0], expected)
    np.testing.assert_array_equal(list(model.staged_predict(X[:9]))[-1], expected[:9])
    assert model.feature_importances_.sum() == pytest.approx(1)
    assert model.feature_importances_.min() > 0.02


def test_concurrent_trials_choose_the_same_model_as_sequential_trials():
    X, y = make_oblique_problem(300)
    expected = GBDTRegressor(cv=2, n_jobs=1).fit(X, y).model_.to_bytes()
    for n_jobs in (4, 16):  # each trial has 2 folds, so these run 2 and up to 8 trials at once
        assert GBDTRegressor(cv=2, n_jobs=n_jobs).fit(X, y).model_.to_bytes() == expected


def test_c_api_trains_the_same_default_model():
    X, y = make_oblique_problem(300)
    assert (
        c.serialize_model(c.train(0, c.make_examples(c.make_column_table(X), y)))
        == GBDTRegressor().fit(X, y).model_.to_bytes()
    )


@pytest.mark.parametrize("task", TASKS)
def test_logged_loss_matches_oof_predictions(task):
    estimator, X, y = make_problem(task, 500)
    weights = np.arange(500) % 3
    estimator.fit(X, y, weights)
    predicted, has_weight = estimator.oof_prediction_, weights > 0
    assert np.isnan(predicted[~has_weight]).all()
    task_metrics = {
        "regression": metrics.mean_squared_error,
        "poisson": metrics.mean_poisson_deviance,
    }
    loss = task_metrics.get(task, metrics.log_loss)(
        y[has_weight], predicted[has_weight], sample_weight=weights[has_weight]
    )
    (logged_losses,) = estimator.history_["validation"].values()
    assert logged_losses.argmin() == estimator.n_iter_
    assert logged_losses.min() == pytest.approx(loss, rel=1e-9)


@pytest.mark.parametrize("task", TASKS)
def test_logged_loss_matches_predict_on_explicit_validation_data(task):
    estimator, X, y = make_problem(task, 900)
    estimator.fit(X[:600], y[:600], X_val=X[600:], y_val=y[600:])
    (logged_losses,) = estimator.history_["validation"].values()
    assert logged_losses.min() == pytest.approx(
        compute_task_loss(task, estimator, X[600:], y[600:]), rel=1e-9
    )
    assert estimator.chosen_["crosses"] + estimator.chosen_["linear_columns"] > 0


def test_user_parameters_are_not_overridden():
    user_parameters = {
        "learning_rate": 0.3,
        "max_leaf_nodes": 5,
        "min_samples_leaf": 40,
        "l2_regularization": 3,
    }
    user_parameters |= {"max_features": 0.9, "subsample": 0.8, "random_cuts": True}
    estimator, X, y = make_problem("regression", 800, **user_parameters)
    estimator.fit(X, y)
    assert estimator.chosen_.items() >= (user_parameters | {"sampling": "uniform"}).items()
    covers = [tree["cover"] for tree in estimator.model_.trees()]
    assert max(map(len, covers)) == 5
    assert min(map(min, covers)) >= 40


@pytest.mark.parametrize("effort", ["quick", "default"])
def test_noise_is_not_fitted_through_id_columns_or_their_combinations(effort):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(4000, 6))).assign(
        id=np.arange(4000).astype(str),
        **{f"k{n}": rng.integers(n, size=4000).astype(str) for n in (9, 50, 900)},
    )
    y = rng.normal(size=4000)
    model = GBDTRegressor(effort=effort).fit(X[:2000], y[:2000])
    logged_losses = model.history_["validation"]["mse"]
    assert logged_losses.min() > 0.98 * logged_losses[0]
    assert model.score(X[2000:], y[2000:]) > -0.02


@pytest.mark.parametrize("cv", [None, GroupKFold(3)])
def test_groups_stay_within_a_fold(cv):
    rng = np.random.default_rng(0)
    groups = np.arange(1500) % 300
    X, y = rng.normal(size=(300, 4))[groups], rng.normal(size=300)[groups]
    assert metrics.r2_score(y, GBDTRegressor(cv=cv).fit(X, y, groups=groups).oof_prediction_) < 0.1
    assert metrics.r2_score(y, GBDTRegressor(cv=KFold(3)).fit(X, y).oof_prediction_) > 0.8


def test_time_series_is_validated_only_on_later_rows():
    X, y = make_oblique_problem(1200)
    model = GBDTRegressor(cv=TimeSeriesSplit(5, gap=50)).fit(X, y)
    np.testing.assert_array_equal(np.isfinite(model.oof_prediction_), np.arange(1200) >= 800)
    y[950:1000] = y[950:1000][::-1]  # validation-only rows, which may change the best round
    assert clone(model).fit(X, y).score(X[950:1000], y[950:1000]) < 0


def test_constraints_apply_to_derived_features():
    X, y = make_oblique_problem(900)
    model = GBDTRegressor(monotonic_cst={"c": 1}, interaction_cst=[["a", "b"]], cv=2).fit(X, y)
    assert model.chosen_["crosses"] > 0
    grid = X.iloc[np.repeat(np.arange(40), 30)].assign(c=np.tile(np.linspace(0, 4, 30), 40))
    assert np.diff(model.predict(grid).reshape(40, 30)).min() >= 0
    fixed_grid = grid.assign(a=2.0, b=1.5)
    effects = (model.predict(fixed_grid) - model.predict(fixed_grid.assign(a=1.2))).round(9)
    assert np.ptp(effects) < 1e-8 < effects[0]


def test_predictions_are_invariant_to_power_of_two_scaling():
    X, y = make_oblique_problem(500)
    scaled = X.assign(a=X.a * 2.0**-130, c=X.c * 2.0**40)
    np.testing.assert_array_equal(
        GBDTRegressor().fit(scaled, y * 2.0**-30).predict(scaled),
        GBDTRegressor().fit(X, y).predict(X) * 2.0**-30,
    )


def test_model_with_crosses_predicts_sparse_rows():
    estimator, X, y = make_problem("regression", 400)
    estimator.fit(X, y)
    np.testing.assert_array_equal(estimator.predict(sparse.csr_array(X)), estimator.predict(X))


@pytest.mark.parametrize(
    "parameters",
    [
        {"loss": "absolute_error"},
        {"loss": "huber"},
        {"loss": "quantile", "quantile": [0.3, 0.5]},
        {"loss": "gamma"},
        {"loss": "tweedie"},
        {"loss": "gaussian"},
        {"loss": "cox"},
        {"ordered_boosting": True},
    ],
    ids=lambda parameters: parameters.get("loss", "ordered"),
)
def test_auto_training_beats_fixed_rounds_for_every_loss(parameters):
    X, y = make_oblique_problem(2000)
    y = np.exp(y / 3)
    Y = np.column_stack([y, np.ones(2000)]) if parameters.get("loss") == "cox" else y
    scores = [
        GBDTRegressor(n, cv=4, **parameters).fit(X[:600], Y[:600]).score(X[600:], Y[600:])
        for n in (500, "auto")
    ]
    assert scores[1] > scores[0]


def test_offset_is_excluded_from_the_fitted_function():
    rng = np.random.default_rng(0)
    X, exposure = rng.normal(size=(3000, 3)), rng.uniform(0.1, 9, 3000)
    model = GBDTRegressor(loss="poisson").fit(
        X, rng.poisson(exposure * np.exp(X[:, 0] / 2)), offset=np.log(exposure)
    )
    assert metrics.r2_score(np.exp(X[:, 0] / 2), model.predict(X, offset=0)) > 0.95
    assert metrics.r2_score(exposure * np.exp(X[:, 0] / 2), model.oof_prediction_) > 0.95


def test_auto_ranker_with_query_holdout_beats_fixed_rounds():
    X, y = make_oblique_problem(3000)
    grades, qid = np.digitize(y, [0, 1, 2]), np.arange(3000) // 20
    scores = [
        GBDTRanker(n)
        .fit(X[:1000], grades[:1000], qid=qid[:1000])
        .score(X[1000:], grades[1000:], qid=qid[1000:])
        for n in (100, "auto")
    ]
    assert scores[1] > scores[0]


@pytest.mark.parametrize("row_count", [1, 5, 39, 40, 45])
def test_tiny_tables_and_singleton_classes_are_fitted(row_count):
    y = np.arange(row_count) % 2 * (np.arange(row_count) > 0) + 2 * (np.arange(row_count) == 0)
    model = GBDTClassifier().fit(y[:, None], y)
    assert model.predict_proba([[0]]).shape == (1, len(set(y)))
    assert model.score(y[:, None], y) >= 0.95


def test_time_limited_fit_returns_an_accurate_model():
    estimator, X, y = make_problem("regression", 30_000, effort="best", time_limit=1.0)
    start_time = time.perf_counter()
    estimator.fit(X[:25_000], y[:25_000])
    assert time.perf_counter() - start_time < 3
    assert estimator.score(X[25_000:], y[25_000:]) > 0.5


def test_warm_start_requires_a_fixed_rounds_model():
    estimator, X, y = make_problem("regression", 300)
    with pytest.raises(ValueError, match="set warm_start=True in the first fit"):
        estimator.fit(X, y).set_params(warm_start=True).fit(X, y)
    assert not clone(estimator).fit(X, y).chosen_
    assert isinstance(estimator.model_, gbdt.Model)


def test_outlier_sample_weight_does_not_determine_early_stopping():
    X, y = make_oblique_problem(1500)
    model = GBDTRegressor().fit(X[:700], y[:700], np.where(np.arange(700) == 3, 1e6, 1))
    assert model.score(X[700:], y[700:]) > 0.8


def test_parameter_search_samples_may_lack_a_class():
    X = np.random.default_rng(0).normal(size=(40_000, 2))
    y = X[:, 0] >= np.sort(X[:, 0])[-3]
    model = GBDTClassifier(metric="auc").fit(X, y, X_val=X, y_val=y)
    assert model.history_["validation"]["auc"].max() > 0.99


def test_ranker_rejects_single_row_queries():
    with pytest.raises(ValueError, match="nothing to rank"):
        GBDTRanker().fit(np.eye(5), np.arange(5), qid=np.arange(5))
