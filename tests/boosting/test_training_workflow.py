"""Metrics, callbacks, validation splits, warm starts, and scikit-learn integration."""

from functools import partial

import numpy as np
import optuna
import pandas as pd
import pytest
import sklearn
from sklearn import metrics
from sklearn.base import clone
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    KFold,
    PredefinedSplit,
    TimeSeriesSplit,
    cross_val_score,
    cross_validate,
)
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

from gbdt import Dataset, GBDTClassifier, GBDTRanker, GBDTRegressor
from tests.support import reference
from tests.support.datasets import TASKS, make_problem


def add_string_columns(X):
    return pd.DataFrame(X).assign(few=X[:, 4].astype(str), many=X[:, 0].round(1).astype(str))


def compute_accuracy(y, p, sample_weight):
    return metrics.accuracy_score(
        y, p.argmax(1) if p.ndim == 2 else p > 0.5, sample_weight=sample_weight
    )


@pytest.mark.parametrize(
    ("task", "name", "function"),
    [
        ("regression", "mse", metrics.mean_squared_error),
        ("regression", "mae", metrics.mean_absolute_error),
        ("poisson", "rmse", metrics.root_mean_squared_error),
        ("binary", "log_loss", metrics.log_loss),
        ("binary", "auc", metrics.roc_auc_score),
        ("binary", "average_precision", metrics.average_precision_score),
        ("binary", "accuracy", compute_accuracy),
        ("multiclass", "accuracy", compute_accuracy),
        ("multiclass", "log_loss", metrics.log_loss),
    ],
)
def test_logged_metric_matches_predict(task, name, function):
    estimator, X, y = make_problem(
        task, 2000, n_estimators=6, early_stopping=False, metric=[name, partial(function)]
    )
    X, weights = add_string_columns(X), np.random.default_rng(0).exponential(size=2000)
    if function.__name__ == name:
        estimator.set_params(metric=name)
    estimator.fit(
        X[500:],
        y[500:],
        weights[500:],
        X_val=X[:500],
        y_val=y[:500],
        sample_weight_val=weights[:500],
    )
    for subset_name, rows in [("validation", slice(500)), ("training", slice(500, None))]:
        predicted = (
            estimator.predict(X[rows])
            if task in ("regression", "poisson")
            else estimator.predict_proba(X[rows])
        )
        expected = function(
            y[rows], predicted[:, 1] if task == "binary" else predicted, sample_weight=weights[rows]
        )
        for history in estimator.history_[subset_name].values():
            assert len(history) == 7
            assert history[-1] == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize("metric", ["auc", metrics.roc_auc_score])
def test_first_metric_and_its_direction_determine_early_stopping(metric):
    estimator, X, y = make_problem("binary", 2000, metric=[metric, "log_loss"])
    first_history, _ = estimator.fit(X, np.array(["no", "yes"])[y]).history_["validation"].values()
    assert estimator.n_iter_ == first_history.argmax() > 5


@pytest.mark.parametrize(
    ("metric", "message"),
    [("auc", "choose from 'mse', 'rmse'"), (lambda y, p: 0, "greater_is_better"), (3, "not 3")],
)
def test_invalid_metric_is_rejected(metric, message):
    estimator, X, y = make_problem("regression", 200, metric=metric)
    with pytest.raises(ValueError, match=message):
        estimator.fit(X, y)


def test_callbacks_run_every_round_and_can_stop_training():
    estimator, X, y = make_problem("regression", 500, n_estimators=50, metric="mae")
    states = []
    estimator.fit(X, y, callbacks=[states.append, lambda state: state.number == 4])
    assert [(state.number, state.limit) for state in states] == [(1, 50), (2, 50), (3, 50), (4, 50)]
    assert estimator.n_iter_ == 4
    assert [state.metrics["training"]["mae"] for state in states] == list(
        estimator.history_["training"]["mae"][1:]
    )


@pytest.mark.parametrize("class_weight", ["balanced", {"b": 4.0}])
def test_class_weight_is_equivalent_to_sample_weight(class_weight):
    estimator, X, class_indices = make_problem("multiclass", 1000, effort="quick")
    y, weights = np.array(list("abcd"))[class_indices], np.arange(1000) % 2 + 1.0
    totals = np.bincount(class_indices, weights)
    factors = totals.mean() / totals if class_weight == "balanced" else np.array([1, 4, 1, 1])
    expected = clone(estimator).fit(X, y, weights * factors[class_indices]).model_.to_bytes()
    assert (
        estimator.set_params(class_weight=class_weight).fit(X, y, weights).model_.to_bytes()
        == expected
    )
    with pytest.raises(ValueError, match="class_weight has"):
        estimator.set_params(class_weight={1: 2}).fit(X, y)


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("parameters", [{}, {"subsample": 0.5, "max_features": 0.7}])
def test_warm_start_matches_a_single_fit(task, parameters):
    estimator, X, y = make_problem(task, 1500, n_estimators=12, **parameters)
    X = add_string_columns(X)
    expected = clone(estimator).fit(X, y).model_.to_bytes()
    estimator.set_params(n_estimators=5, warm_start=True).fit(X, y)
    assert estimator.set_params(n_estimators=12).fit(X, y).model_.to_bytes() == expected
    with pytest.raises(ValueError, match="fewer than the 12 rounds"):
        estimator.set_params(n_estimators=3).fit(X, y)
    assert estimator.n_iter_ == 12


def test_warm_start_on_new_rows_preserves_existing_trees():
    estimator, X, y = make_problem("regression", 3000, n_estimators=10, warm_start=True)
    initial_predictions = estimator.fit(X[:1000], y[:1000]).predict(X)
    estimator.set_params(n_estimators=60).fit(X[1000:], y[1000:] + 5)
    np.testing.assert_array_equal(list(estimator.staged_predict(X))[9], initial_predictions)
    assert estimator.score(X[:1000], y[:1000] + 5) > 0.8


@pytest.mark.parametrize("task", ["binary", "multiclass"])
def test_staged_predictions_match_models_with_fewer_rounds(task):
    estimator, X, y = make_problem(task, 700, n_estimators=4)
    full_model = clone(estimator).fit(X, y)
    for method in ("predict", "predict_proba", "decision_function"):
        stages = list(getattr(full_model, f"staged_{method}")(X))
        assert len(stages) == 4
        for round_count, stage in enumerate(stages, 1):
            estimator.set_params(n_estimators=round_count).fit(X, y)
            np.testing.assert_array_equal(stage, getattr(estimator, method)(X))


@pytest.mark.parametrize("max_leaf_nodes", [8, 300])
def test_apply_returns_leaf_indices(max_leaf_nodes):
    estimator, X, y = make_problem(
        "multiclass", 3000, n_estimators=2, max_leaf_nodes=max_leaf_nodes, min_samples_leaf=1
    )
    leaf_indices = estimator.fit(X, y).apply(X)
    assert leaf_indices.shape == (3000, 8)
    for index, tree in enumerate(estimator.model_.trees()):
        for leaf, rows in enumerate(reference.route_rows(tree, X)[1]):
            assert (leaf_indices[rows, index] == leaf).all()


def test_importances_identify_informative_columns():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "noise": rng.normal(size=8000),
            "city": rng.integers(0, 80, 8000),
            "x": rng.integers(0, 2, 8000),
        }
    )
    model = GBDTRegressor(50, categorical_features=["city"]).fit(X, X.city % 2 * 2 + X.x)
    np.testing.assert_allclose(model.feature_importances_, [0, 0.8, 0.2], atol=0.02)
    assert model.model_.importances("split").sum() == sum(
        len(t["gain"]) for t in model.model_.trees()
    )


@pytest.mark.parametrize("cv", [None, 4, GroupKFold(3)])
def test_validation_split_respects_groups(cv):
    """Rows within a group are identical and labels are noise, so only leakage lowers the loss."""
    rng = np.random.default_rng(0)
    groups = rng.permutation(np.arange(6000) // 20)
    X, y = rng.normal(size=(300, 3))[groups], rng.integers(0, 2, 300)[groups]
    ungrouped_model = GBDTClassifier(50, cv=KFold(5)).fit(X, y)
    assert ungrouped_model.history_["validation"]["log_loss"].min() < 0.3
    model = GBDTClassifier(cv=cv).fit(X, y, groups=groups.astype(str))
    assert model.history_["validation"]["log_loss"].min() > 0.6


@pytest.mark.parametrize(
    "cv",
    [
        TimeSeriesSplit(3, gap=100),
        PredefinedSplit([-1] * 700 + [0] * 300),
        [(np.arange(400), np.arange(800, 1000))],
    ],
    ids=["forward", "predefined", "list"],
)
def test_cv_selects_the_training_and_validation_rows(cv):
    estimator, X, y = make_problem("regression", 1000, cv=cv, n_estimators=999)
    train_rows, validation_rows = cv[0] if isinstance(cv, list) else list(cv.split(X))[-1]
    X = add_string_columns(X)
    estimator.fit(X, y)
    holdout_model = GBDTRegressor(999).fit(
        X.iloc[train_rows], y[train_rows], X_val=X.iloc[validation_rows], y_val=y[validation_rows]
    )
    logged_losses = estimator.history_["validation"]["mse"]
    assert logged_losses.min() == pytest.approx(
        holdout_model.history_["validation"]["mse"].min(), rel=0.2
    )
    assert logged_losses.argmin() == estimator.n_iter_
    refitted = GBDTRegressor(estimator.n_iter_).fit(X, y)
    assert estimator.model_.to_bytes() == refitted.model_.to_bytes()
    y[np.setdiff1d(np.arange(1000), [*train_rows, *validation_rows])] = 1e6
    np.testing.assert_array_equal(
        clone(estimator).fit(X, y).history_["validation"]["mse"], logged_losses
    )


def test_zero_weight_rows_do_not_change_the_folds():
    estimator, X, y = make_problem("binary", 1000, cv=KFold(4, shuffle=True, random_state=0))
    has_weight = np.arange(1000) % 3 > 0
    expected = clone(estimator).fit(X[has_weight], y[has_weight]).model_.to_bytes()
    assert estimator.fit(X, y, has_weight * 1.0).model_.to_bytes() == expected


@pytest.mark.filterwarnings("ignore:The groups parameter is ignored")
def test_splitter_that_splits_a_group_is_rejected():
    estimator, X, y = make_problem("regression", 300, cv=KFold(3))
    with pytest.raises(ValueError, match="share groups"):
        estimator.fit(X, y, groups=np.arange(300) % 10)


def test_metadata_is_routed_through_pipelines_and_searches():
    _, X, y = make_problem("poisson", 1200)
    offset, groups = np.linspace(-1, 1, 1200), np.arange(1200) // 10
    with sklearn.config_context(enable_metadata_routing=True):
        estimator = GBDTRegressor(loss="poisson").set_fit_request(offset=True, groups=True)
        estimator.set_score_request(offset=True).set_predict_request(offset=True)
        pipeline = Pipeline([("scale", StandardScaler()), ("boost", estimator)])
        search = GridSearchCV(pipeline, {"boost__learning_rate": [1e-5, 0.1]}, cv=GroupKFold(3))
        search.set_params(estimator__boost__n_estimators=40).fit(
            X, y, offset=offset * 0, groups=groups
        )
        assert search.best_params_ == {"boost__learning_rate": 0.1}
        best_pipeline = search.best_estimator_
        np.testing.assert_allclose(
            best_pipeline.predict(X, offset=offset),
            best_pipeline.predict(X, offset=0) * np.exp(offset),
        )

        ranker = GBDTRanker(20).set_fit_request(qid=True, groups=False).set_score_request(qid=True)
        scores = cross_validate(
            ranker, X, y, cv=GroupKFold(3), params={"qid": groups, "groups": groups}
        )
        assert scores["test_score"].min() > 0.6


def test_validation_data_passes_through_a_pipeline():
    estimator, X, y = make_problem("regression", 1000)
    with sklearn.config_context(enable_metadata_routing=True):
        steps = [
            ("scale", StandardScaler()),
            ("boost", estimator.set_fit_request(X_val=True, y_val=True)),
        ]
        pipeline = Pipeline(steps, transform_input=["X_val"]).fit(
            X[:700], y[:700], X_val=X[700:], y_val=y[700:]
        )
    loss = metrics.mean_squared_error(y[700:], pipeline.predict(X[700:]))
    assert estimator.history_["validation"]["mse"].min() == pytest.approx(loss)


def test_optuna_can_tune_and_prune():
    _, X, y = make_problem("regression", 600)

    def objective(trial):
        def report_metric(state):
            trial.report(state.metrics["validation"]["mse"], state.number)
            if trial.should_prune():
                raise optuna.TrialPruned

        model = GBDTRegressor(
            20, learning_rate=trial.suggest_categorical("rate", [0.2, 1e-4]), early_stopping=True
        )
        model.fit(X, y, callbacks=report_metric)
        return cross_val_score(model, X, y, cv=2).mean() * -1

    study = optuna.create_study(pruner=optuna.pruners.MedianPruner(1))
    for learning_rate in (0.2, 1e-4):
        study.enqueue_trial({"rate": learning_rate})
    study.optimize(objective, n_trials=2)
    assert [trial.state.name for trial in study.trials] == ["COMPLETE", "PRUNED"]


def test_warm_start_reuses_dataset_bins():
    estimator, X, y = make_problem("regression", 800, n_estimators=10)
    dataset = Dataset(add_string_columns(X), max_bins=8)[100:]
    expected = clone(estimator).fit(dataset, y[100:]).model_.to_bytes()
    estimator.set_params(n_estimators=5, warm_start=True).fit(dataset, y[100:])
    assert estimator.set_params(n_estimators=10).fit(dataset, y[100:]).model_.to_bytes() == expected


@pytest.mark.parametrize(
    "parameters",
    [{"monotonic_cst": {0: -1}}, {"interaction_cst": [[0]]}, {"categorical_features": [4]}],
)
def test_warm_start_rejects_changed_constraints_and_categorical_features(parameters):
    estimator, X, y = make_problem("regression", 300, n_estimators=3, warm_start=True)
    with pytest.raises(ValueError, match=f"cannot change {next(iter(parameters))}"):
        estimator.fit(X, y).set_params(n_estimators=6, **parameters).fit(X, y)


@pytest.mark.parametrize("quantile", [0.9, [0.1, 0.9]])
def test_quantile_score_uses_pinball_loss(quantile):
    estimator, X, y = make_problem("regression", 500, loss="quantile", quantile=quantile)
    columns = estimator.fit(X, y).predict(X).reshape(500, -1).T
    scores = [
        metrics.d2_pinball_score(y, p, alpha=a)
        for p, a in zip(columns, np.ravel(quantile), strict=True)
    ]
    assert estimator.score(X, y) == pytest.approx(np.mean(scores))
