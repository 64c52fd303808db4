"""Sample weights set the row sampling probabilities in forests and bagging."""

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.metrics import r2_score, recall_score

from bagging import (
    BaggingClassifier,
    BaggingRegressor,
    ExtraTreesClassifier,
    ExtraTreesRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from tests.support.duplicate_rows import make_independent_rows

RNG = np.random.default_rng(0)
X, Y = make_independent_rows(RNG, 1000, intercept=-2)
X_TEST, Y_TEST = make_independent_rows(RNG, 3000, intercept=-2)
COMMON_PARAMETERS = {"n_estimators": 30, "random_state": 0, "n_jobs": 1}


@pytest.mark.parametrize("ensemble_class", [RandomForestClassifier, BaggingClassifier])
@pytest.mark.parametrize("groups", [None, (999 - np.arange(1000)) // 5])
def test_bootstrap_frequency_is_proportional_to_weight(ensemble_class, groups):
    weights = np.repeat([0.0, 1, 2, 7], 250)
    model = ensemble_class(**COMMON_PARAMETERS).fit(X, Y, weights, groups=groups)
    counts = np.bincount(np.concatenate(model.estimators_samples_) // 250, minlength=4)
    assert counts.sum() == 30 * 750
    np.testing.assert_allclose(counts / counts.sum(), [0, 0.1, 0.2, 0.7], atol=0.02)


@pytest.mark.parametrize("forest_class", [RandomForestClassifier, ExtraTreesClassifier])
@pytest.mark.parametrize("class_weight", ["balanced", "balanced_subsample", {True: 6}])
def test_class_weight_increases_minority_recall(forest_class, class_weight):
    unweighted, weighted = (
        recall_score(
            Y_TEST, forest_class(class_weight=weight, **COMMON_PARAMETERS).fit(X, Y).predict(X_TEST)
        )
        for weight in (None, class_weight)
    )
    assert weighted > unweighted + 0.05


@pytest.mark.parametrize(
    "model",
    [
        RandomForestRegressor(**COMMON_PARAMETERS),
        RandomForestRegressor(bootstrap=False, max_features=0.5, **COMMON_PARAMETERS),
        ExtraTreesRegressor(**COMMON_PARAMETERS),
        BaggingRegressor(**COMMON_PARAMETERS),
        BaggingRegressor(bootstrap=False, max_samples=0.5, **COMMON_PARAMETERS),
    ],
)
def test_predictions_move_toward_weighted_rows(model):
    y = np.random.default_rng(1).normal(size=1000)
    unweighted = clone(model).fit(X, y).predict(X_TEST).mean()
    assert model.fit(X, y, np.where(y > 0, 5, 1)).predict(X_TEST).mean() > unweighted + 0.15


@pytest.mark.parametrize(
    "ensemble_class", [RandomForestRegressor, ExtraTreesRegressor, BaggingRegressor]
)
def test_outlier_weight_does_not_displace_other_rows(ensemble_class):
    weights = np.r_[1e6, np.ones(999)]
    model = ensemble_class(**COMMON_PARAMETERS).fit(X, X[:, 0] + X[:, 1], weights)
    assert r2_score(X_TEST[:, 0] + X_TEST[:, 1], model.predict(X_TEST)) > 0.9


@pytest.mark.parametrize("ensemble_class", [RandomForestClassifier, BaggingClassifier])
def test_high_weight_rows_have_out_of_bag_predictions(ensemble_class):
    model = ensemble_class(oob_score=True, **COMMON_PARAMETERS).fit(
        X, Y, np.where(np.arange(1000) < 20, 40, 1)
    )
    assert not np.isnan(model.oob_decision_function_).any()
