"""Out-of-fold training, and the selection of blend weights and layers."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize
from sklearn import ensemble
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.metrics import log_loss, root_mean_squared_error
from sklearn.model_selection import KFold, TimeSeriesSplit, cross_val_predict
from sklearn.neighbors import KNeighborsRegressor

from gbdt import GBDTRegressor
from stacking import StackingClassifier, StackingRegressor
from tests.support.stacks import SKLEARN_LEARNERS, X, get_leaderboard, y


class LeakDetector(RegressorMixin, BaseEstimator):
    """Predicts column 1, or 1e6 for a leaked row. Column 0 is the row ID.

    With rule="new", a row is leaked if its ID occurs in training. With rule="later", it is leaked
    if its ID does not exceed every training ID.
    """

    def __init__(self, rule="new"):
        self.rule = rule

    def fit(self, X, y):
        self.rows_ = X[:, 0]
        return self

    def predict(self, X):
        is_leaked = (
            np.isin(X[:, 0], self.rows_) if self.rule == "new" else X[:, 0] <= self.rows_.max()
        )
        return np.where(is_leaked, 1e6, X[:, 1])


def test_refit_with_final_estimator_matches_sklearn_stacking():
    for passthrough in (False, True):
        parameters = {"cv": KFold(4), "passthrough": passthrough}
        sklearn_stack = ensemble.StackingRegressor(SKLEARN_LEARNERS, Ridge(), **parameters).fit(
            X, y
        )
        stack = StackingRegressor(SKLEARN_LEARNERS, Ridge(), refit=True, **parameters).fit(X, y)
        np.testing.assert_allclose(stack.predict(X + 0.01), sklearn_stack.predict(X + 0.01))
        np.testing.assert_allclose(
            np.roll(stack.final_estimator_.coef_, 2), sklearn_stack.final_estimator_.coef_
        )
        np.testing.assert_allclose(stack.transform(X), sklearn_stack.transform(X)[:, :2])


def test_oof_stacking_downweights_an_overfitted_learner_unlike_in_sample_stacking():
    rng = np.random.default_rng(0)
    table = rng.normal(size=(1600, 8))
    labels = table.sum(axis=1) + rng.normal(size=1600)
    train_data, test_data = (table[:800], labels[:800]), (table[800:], labels[800:])
    base_learners = [("nearest_neighbor", KNeighborsRegressor(1)), ("linear", Ridge())]
    fitted_learners = [
        (name, clone(base_learner).fit(*train_data)) for name, base_learner in base_learners
    ]
    in_sample_stack = ensemble.StackingRegressor(
        fitted_learners, LinearRegression(), cv="prefit"
    ).fit(*train_data)
    stack = StackingRegressor(base_learners).fit(*train_data)
    assert in_sample_stack.final_estimator_.coef_[0] > 0.99
    assert get_leaderboard(stack).weight["nearest_neighbor"] < 0.1
    assert stack.score(*test_data) > 0.85 > 0.7 > in_sample_stack.score(*test_data)


@pytest.mark.parametrize("final_estimator", ["greedy", "linear"])
def test_blend_weights_minimize_oof_loss(final_estimator):
    stack = StackingRegressor(SKLEARN_LEARNERS, final_estimator, cv=KFold(5)).fit(X, y)
    oof_predictions = np.column_stack(
        [cross_val_predict(base_learner, X, y, cv=5) for _, base_learner in SKLEARN_LEARNERS]
    )
    if final_estimator == "linear":
        expected_weights = LinearRegression(positive=True).fit(oof_predictions, y).coef_
    else:
        first_weight = optimize.minimize_scalar(
            lambda w: np.mean((oof_predictions @ [w, 1 - w] - y) ** 2)
        ).x
        expected_weights = [first_weight, 1 - first_weight]
    np.testing.assert_allclose(get_leaderboard(stack).weight[:2], expected_weights, atol=0.01)
    np.testing.assert_allclose(
        get_leaderboard(stack).loss[:2], np.sqrt(((oof_predictions.T - y) ** 2).mean(axis=1))
    )
    assert get_leaderboard(stack).loss["stack"] == pytest.approx(
        root_mean_squared_error(y, stack.oof_prediction_)
    )


@pytest.mark.parametrize(
    ("parameters", "rule", "group_size", "expected_oof_count"),
    [
        ({"cv": 3, "n_repeats": 2}, "new", 1, 300),
        ({"cv": 0.3}, "new", 1, 90),
        ({"cv": 4}, "new", 10, 300),
        ({"cv": TimeSeriesSplit(4)}, "later", 1, 240),
    ],
)
def test_combiner_receives_only_oof_predictions(parameters, rule, group_size, expected_oof_count):
    table = np.column_stack([np.arange(300) // group_size, y[:300]])
    groups = table[:, 0] if group_size > 1 else None
    stack = StackingRegressor([("detector", LeakDetector(rule))], "linear", **parameters).fit(
        table, y[:300], groups=groups
    )
    has_oof_prediction = ~np.isnan(stack.oof_prediction_)
    assert has_oof_prediction.sum() == expected_oof_count
    np.testing.assert_allclose(
        stack.oof_prediction_[has_oof_prediction], y[:300][has_oof_prediction]
    )


def test_layer_is_kept_only_if_it_improves_holdout_loss():
    rng = np.random.default_rng(0)
    table = rng.normal(size=(1500, 6))
    base_learners = [
        ("linear", Ridge()),
        ("stumps", GBDTRegressor(60, max_depth=1, learning_rate=0.3)),
    ]
    nonlinear_target = np.exp(table.sum(axis=1) / 2)  # non-additive, so it needs layer 2
    stack = StackingRegressor(base_learners, layers=2, cv=4).fit(
        table[:1000], nonlinear_target[:1000]
    )
    single_layer_stack = (
        clone(stack).set_params(layers=1).fit(table[:1000], nonlinear_target[:1000])
    )
    assert get_leaderboard(stack).note["layer 2"].startswith("kept")
    assert (
        stack.score(table[1000:], nonlinear_target[1000:])
        > single_layer_stack.score(table[1000:], nonlinear_target[1000:]) + 0.1
    )
    stack.fit(table, table.sum(axis=1) + rng.normal(size=1500))
    assert not get_leaderboard(stack).kept["layer 2"]
    assert set(stack.named_estimators_) <= {"linear", "stumps"}


def test_layer_that_only_exploits_fold_leakage_is_dropped():
    """A fold's training mean is negatively correlated with its validation labels."""
    labels = np.repeat(np.random.default_rng(0).normal(size=6), 30)
    base_learners = [("mean", DummyRegressor()), ("linear", LinearRegression())]
    stack = StackingRegressor(base_learners, layers=2, cv=KFold(6)).fit(np.zeros((180, 1)), labels)
    assert get_leaderboard(stack).loss["layer 2"] < get_leaderboard(stack).loss["layer 1"] / 2
    assert "on unseen rows" in get_leaderboard(stack).note["layer 2"]
    assert not get_leaderboard(stack).kept["layer 2"]


def test_noise_with_id_column_has_the_loss_of_a_constant():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"id": np.arange(1600).astype(str), "x": rng.normal(size=1600)})
    random_labels = rng.random(1600) < 0.5
    stack = StackingClassifier(cv=4, time_limit=4).fit(table[:800], random_labels[:800])
    assert get_leaderboard(stack).loss["stack"] == pytest.approx(np.log(2), abs=0.008)
    assert log_loss(random_labels[800:], stack.predict_proba(table[800:])) == pytest.approx(
        np.log(2), abs=0.008
    )
