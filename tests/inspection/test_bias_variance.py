"""The bias-variance decomposition against closed forms, and under bagging and boosting."""

import numpy as np
import pytest
from sklearn.datasets import make_friedman1
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.linear_model import LinearRegression
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.tree import DecisionTreeRegressor

from bagging import BaggingRegressor
from gbdt import BiasVariance, BoostingRegressor, bias_variance


def decompose_on_friedman(model):
    X, truth = make_friedman1(500, 5, random_state=0)
    y = truth + np.random.default_rng(0).normal(size=500)
    return bias_variance(model, X, y, truth=truth, n_resamples=5, n_jobs=1)


def test_mean_predictor_matches_closed_form_bias_and_variance():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1000, 100))
    y = 2 * X + rng.normal(size=X.shape)
    result = bias_variance(DummyRegressor(), X, y, truth=lambda X: 2 * X, n_resamples=50)
    assert result.training_rows == 400
    assert result.bias == pytest.approx(4 * X.var(), rel=0.01)
    assert result.variance == pytest.approx(y.var() / 400, rel=0.1)
    assert result.noise == pytest.approx(np.mean((y - 2 * X) ** 2))


def test_least_squares_bias_is_zero_with_one_resample():
    """With p normal columns and n rows, variance = noise * p / (n - p - 1)."""
    rng, results = np.random.default_rng(0), []
    for _ in range(100):
        X, model = rng.normal(size=(100, 10)), LinearRegression(fit_intercept=False)
        y = X.sum(axis=1) + rng.normal(size=100)
        results.append(bias_variance(model, X, y, truth=X.sum(axis=1), n_resamples=1))
    assert np.mean([result.variance for result in results]) == pytest.approx(10 / 29, rel=0.15)
    assert np.mean([result.bias for result in results]) == pytest.approx(0, abs=0.04)


@pytest.mark.parametrize("k", [1, 5])
def test_noise_is_included_in_bias_without_truth(k):
    """On pure noise, the mean of k neighbors has variance noise / k."""
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(3000, 2)), rng.normal(size=(3000, 2))
    result = bias_variance(KNeighborsRegressor(k), X, y, n_resamples=5)
    assert (result.bias, result.variance) == pytest.approx((1, 1 / k), rel=0.08)
    assert result.noise is None
    assert "bias^2 + noise" in str(result)


@pytest.mark.parametrize(
    ("class_probabilities", "noise"), [([0.7, 0.3], 0.21), ([0.5, 0.3, 0.2], 0.62)]
)
def test_one_nearest_neighbor_brier_score_is_twice_the_noise(class_probabilities, noise):
    rng = np.random.default_rng(0)
    X, y = (
        rng.normal(size=(3000, 2)),
        rng.choice(list("abc")[: len(class_probabilities)], 3000, p=class_probabilities),
    )
    truth = np.tile(class_probabilities, (3000, 1))
    result = bias_variance(KNeighborsClassifier(1), X, y, truth=truth, n_resamples=5)
    components = result.bias, result.variance, result.noise, result.error / 2
    assert components == pytest.approx((0, noise, noise, noise), abs=0.025)
    assert (result.metric, result.remedy) == ("Brier score", "bag")


def test_sample_weight_applies_to_fitting_and_averaging():
    y = np.arange(1000) % 2
    result = bias_variance(DummyClassifier(), np.zeros((1000, 1)), y, sample_weight=1 + 3 * y)
    assert result.error == pytest.approx(0.8 * 0.2, abs=0.005)


def test_resampling_does_not_split_groups():
    rng, groups = np.random.default_rng(0), np.arange(4000) // 20
    X, y = rng.normal(size=(200, 2))[groups], rng.normal(size=200)[groups]
    assert bias_variance(KNeighborsRegressor(1), X, y, n_resamples=2).error < 0.01
    assert bias_variance(KNeighborsRegressor(1), X, y, n_resamples=5, groups=groups).error > 1.4


def test_bagging_reduces_deep_tree_variance():
    tree = DecisionTreeRegressor()
    single, bagged = decompose_on_friedman(tree), decompose_on_friedman(BaggingRegressor(tree, 15))
    assert single.remedy == "bag"
    assert bagged.variance < 0.35 * single.variance
    assert bagged.error < 0.7 * single.error


def test_bagging_does_not_reduce_linear_model_variance():
    linear_model = LinearRegression()
    single, bagged = (
        decompose_on_friedman(linear_model),
        decompose_on_friedman(BaggingRegressor(linear_model, 15)),
    )
    assert bagged.variance > 0.9 * single.variance
    assert bagged.error == pytest.approx(single.error, rel=0.02)


def test_boosting_reduces_stump_bias():
    stump = DecisionTreeRegressor(max_depth=1)
    single, boosted = (
        decompose_on_friedman(stump),
        decompose_on_friedman(BoostingRegressor(stump, 25, learning_rate=0.6)),
    )
    assert single.remedy == "boost"
    assert boosted.bias < 0.3 * single.bias


@pytest.mark.parametrize(
    ("bias", "variance", "remedy"),
    [(6, 4, "bag"), (-1, 0.5, "bag"), (7, 3, "stack"), (8, 2, "boost"), (0, 0, "boost")],
)
def test_remedy_depends_on_variance_fraction_and_not_on_noise(bias, variance, remedy):
    assert f"Remedy: {remedy}." in str(BiasVariance("squared error", bias, variance, 50, 100))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"truth": np.zeros((20, 2))}, "a column for each target"),
        ({"groups": np.arange(20) % 4}, "5 rows or groups, not 4"),
        ({"n_resamples": 0}, "n_resamples"),
    ],
)
def test_invalid_arguments_are_rejected(arguments, message):
    with pytest.raises(ValueError, match=message):
        bias_variance(DummyRegressor(), np.zeros((20, 1)), np.arange(20), **arguments)
