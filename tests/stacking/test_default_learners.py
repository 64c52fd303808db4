"""Stacks on difficult tables: series, rare classes, few rows, outliers, weights and duplicates."""

import numpy as np
import pytest
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import log_loss, r2_score, roc_auc_score
from sklearn.model_selection import KFold, ShuffleSplit, TimeSeriesSplit
from sklearn.tree import DecisionTreeClassifier

from bagging import RandomForestRegressor
from gbdt import GBDTRegressor
from stacking import StackingClassifier, StackingRegressor, _iterative_learners, _portfolio
from stacking._base_learner import ResourceBudget, predict_outputs
from stacking._layer_data import LayerData, make_layer_data
from stacking._sampling import sample_rows

PORTFOLIO = {spec.name: spec for spec in _portfolio.make_first_layer_specs(None)}


class ColumnRegressor(RegressorMixin, BaseEstimator):
    """Predicts one column of X, and records the training row count."""

    def __init__(self, column=0):
        self.column = column

    def fit(self, X, y):
        self.row_count_ = len(X)
        return self

    def predict(self, X):
        return X[:, self.column]


class LogitClassifier(ClassifierMixin, BaseEstimator):
    """Predicts the logit `slope * X[:, 0] + shift`."""

    def __init__(self, slope=1.0, shift=0.0):
        self.slope, self.shift = slope, shift

    def fit(self, X, y, sample_weight=None):
        self.classes_ = np.unique(y)
        return self

    def decision_function(self, X):
        return self.slope * X[:, 0] + self.shift


def fit_default_learner(name, X, y, class_count=0, weights=None):
    """Return a function that gives the learner's prediction, or its last class's probability."""
    weights = np.ones(len(y)) if weights is None else weights / weights.mean()
    layer_data, _ = make_layer_data(LayerData(X, y, weights, None, class_count, 3, 1, 0))
    models = PORTFOLIO[name].train(layer_data, ResourceBudget(np.inf, 1, False)).models
    return lambda rows: np.mean(
        [predict_outputs(m, rows, layer_data.output_count, 1)[:, -1] for m in models], 0
    )


@pytest.mark.parametrize(
    ("cv", "expected_row_counts"),
    [
        (TimeSeriesSplit(4), [100]),
        (ShuffleSplit(2, test_size=0.5, random_state=0), [100]),
        (0.2, [100]),
        (KFold(4), [75] * 4),
    ],
)
def test_base_learners_are_refitted_if_cv_leaves_rows_untrained(cv, expected_row_counts):
    y = np.random.default_rng(0).normal(size=100)
    stack = StackingRegressor([("column", ColumnRegressor())], cv=cv).fit(y[:, None], y)
    assert [model.row_count_ for model in stack.named_estimators_["column"]] == expected_row_counts


@pytest.mark.parametrize("name", PORTFOLIO)
def test_default_learner_fits_the_latest_rows_of_a_series(name, monkeypatch):
    monkeypatch.setattr(_portfolio, "make_first_layer_specs", lambda *_: [PORTFOLIO[name]])
    days = np.arange(240)
    X = np.c_[days, days % 7]
    y = 50 * (days >= 205) + 30 * (days % 7 - 3) + np.random.default_rng(0).normal(size=240)
    stack = StackingRegressor(cv=TimeSeriesSplit(5), layers=1, time_limit=None, n_jobs=1).fit(X, y)
    assert stack.predict(X[-28:]).mean() == pytest.approx(50, abs=15)  # 0 without the last block


@pytest.mark.parametrize("is_classification", [False, True])
def test_row_sample_keeps_rare_labels_and_the_weighted_mean(is_classification):
    rng = np.random.default_rng(0)
    y, weights = (np.arange(100_000) % 2000 == 0).astype(np.intp), rng.uniform(1, 3, 100_000)
    indices, sampled_weights = sample_rows(y, weights, is_classification, 2000, rng)
    assert len(indices) == pytest.approx(2000, rel=0.1)
    assert y[indices].sum() == 50
    expected = np.average(y, weights=weights)
    assert np.average(y[indices], weights=sampled_weights) == pytest.approx(expected, rel=0.1)


@pytest.mark.parametrize("name", ["linear", "network"])
def test_subsampled_learner_ranks_and_calibrates_a_rare_class(name, monkeypatch):
    monkeypatch.setattr(_iterative_learners.LinearLearner, "_MAX_STEP_COST", 0)
    monkeypatch.setattr("stacking._feature_encoding._MAX_VALUE_COUNT", 1 << 20)  # about 2,000 rows
    rng = np.random.default_rng(0)
    X = rng.normal(size=(30_000, 3))
    y = (rng.random(30_000) < expit(-7.3 + 1.5 * X[:, 0])).astype(np.intp)
    probabilities = fit_default_learner(name, X, y, 2)(X)
    assert roc_auc_score(y, probabilities) > roc_auc_score(y, X[:, 0]) - 0.05
    assert probabilities.mean() == pytest.approx(y.mean(), rel=0.3)


@pytest.mark.parametrize("final_estimator", ["greedy", "linear"])
@pytest.mark.parametrize(("slope", "shift"), [(1, 3), (2, 0), (0.5, -3)])
def test_blend_calibrates_a_biased_learner(final_estimator, slope, shift):
    rng = np.random.default_rng(0)
    logits = rng.normal(-3, 1, 10_000)
    y = rng.random(10_000) < expit(logits)
    stack = StackingClassifier([("logit", LogitClassifier(slope, shift))], final_estimator)
    probabilities = stack.fit(logits[:, None], y).predict_proba(logits[:, None])[:, 1]
    assert probabilities.mean() == pytest.approx(y.mean(), rel=0.05)
    assert np.abs(probabilities - expit(logits)).mean() < 0.006


@pytest.mark.parametrize("row_count", [20, 40])
def test_saturated_learner_gives_moderate_probabilities_on_few_rows(row_count):
    losses = []
    for seed in range(5):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(2000, 4))
        y = rng.random(2000) < expit(2 * X[:, 0])
        stack = StackingClassifier([("tree", DecisionTreeClassifier())], n_jobs=1)
        losses.append(log_loss(y, stack.fit(X[:row_count], y[:row_count]).predict_proba(X)))
    assert np.mean(losses) < 0.75  # log loss: 0.69 for a constant, over 10 for the tree alone


@pytest.mark.parametrize("final_estimator", ["greedy", "linear"])
def test_outlier_target_does_not_determine_the_blend(final_estimator):
    rng = np.random.default_rng(0)
    signal, noise = rng.normal(size=(2, 500))
    y = signal + 0.1 * rng.normal(size=500)
    y[noise.argmax()] = 1e4
    base_learners = [("signal", ColumnRegressor(0)), ("noise", ColumnRegressor(1))]
    stack = StackingRegressor(base_learners, final_estimator).fit(np.c_[signal, noise], y)
    assert np.corrcoef(stack.predict(np.c_[signal, noise]), signal)[0, 1] > 0.99


def test_blend_selects_the_learner_that_predicts_extreme_targets():
    rng = np.random.default_rng(0)
    inlier_target = rng.normal(size=500)
    y = inlier_target + 1000 * (np.arange(500) % 100 == 0)
    base_learners = [("bulk", ColumnRegressor(0)), ("all", ColumnRegressor(1))]
    stack = StackingRegressor(base_learners).fit(
        np.c_[inlier_target, y + 0.5 * rng.normal(size=500)], y
    )
    assert list(stack.named_estimators_) == ["all"]


@pytest.mark.parametrize("name", ["linear", "network", "extra_trees"])
@pytest.mark.parametrize("outlier", [1e3, 1e9])
def test_default_learner_is_robust_to_an_outlier_and_preserves_the_mean(name, outlier):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 3))
    y = X[:, 0] + 0.1 * rng.normal(size=400)
    y[5] = outlier
    predictions = fit_default_learner(name, X, y)(X)
    assert np.corrcoef(predictions, X[:, 0])[0, 1] > 0.85
    assert predictions.mean() == pytest.approx(y.mean(), rel=0.1)


@pytest.mark.parametrize("name", ["linear", "network", "extra_trees", "random_forest"])
def test_sample_weight_affects_default_learner(name):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(300, 2)), (np.arange(300) % 5 == 0).astype(np.intp)
    X_test = rng.normal(size=(500, 2))
    unweighted, weighted = (
        fit_default_learner(name, X.round(), y, 2, weights)(X_test.round()).mean()
        for weights in (None, 1 + 3.0 * y)
    )
    assert weighted > unweighted + 0.15  # the weighted base rate is 0.5, against 0.2


def test_sample_weight_affects_calibration():
    rng = np.random.default_rng(0)
    logits = rng.normal(-2, 1, 3000)
    y = rng.random(3000) < expit(logits)
    stack = StackingClassifier([("logit", LogitClassifier())]).fit(logits[:, None], y, 1 + 9.0 * y)
    expected = expit(logits + np.log(10))
    assert np.abs(stack.predict_proba(logits[:, None])[:, 1] - expected).mean() < 0.03


@pytest.mark.parametrize("cv", [None, 0.3])
@pytest.mark.parametrize("jitter", [0, 1e-3])
def test_duplicate_rows_do_not_inflate_the_leaderboard(cv, jitter):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2300, 5))
    y = X[:, 0] + rng.normal(size=2300)
    X_train = np.tile(X[:300], (3, 1)) + jitter * rng.normal(size=(900, 5))
    base_learners = [("forest", RandomForestRegressor(10, bootstrap=False)), ("ridge", Ridge())]
    stack = StackingRegressor(base_learners, cv=cv, n_jobs=1).fit(X_train, np.tile(y[:300], 3))
    assert stack.leaderboard_[-1]["loss"] > 0.85  # the noise has standard deviation 1
    assert r2_score(X[300:, 0], stack.predict(X[300:])) > 0.9


def test_splitter_overrides_duplicate_groups():
    rng = np.random.default_rng(0)
    X, y = np.tile(rng.normal(size=(200, 5)), (3, 1)), np.tile(rng.normal(size=200), 3)
    stack = StackingRegressor([("booster", GBDTRegressor(5))], cv=TimeSeriesSplit(2)).fit(X, y)
    np.testing.assert_array_equal(np.isnan(stack.oof_prediction_), np.arange(600) < 200)


def test_predictions_that_exceed_memory_are_rejected_before_training():
    row_count = 2_000_000
    X, y = np.broadcast_to(np.int8(0), (row_count, 1)), np.arange(row_count) % 10_000
    with pytest.raises(MemoryError, match="10000 outputs"):
        StackingClassifier([("logistic", LogisticRegression())], cv=2).fit(X, y)
