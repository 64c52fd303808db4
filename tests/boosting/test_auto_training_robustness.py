"""The default booster on rare classes, small tables, outliers, several targets and series."""

import numpy as np
import pytest
from scipy.special import expit
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import (
    log_loss,
    mean_poisson_deviance,
    mean_squared_error,
    r2_score,
    roc_auc_score,
)
from sklearn.model_selection import KFold, PredefinedSplit, ShuffleSplit, TimeSeriesSplit

from gbdt import GBDTClassifier, GBDTRegressor

EFFORTS = pytest.mark.parametrize("effort", ["quick", "default"])


def make_features(row_count, seed, column_count=5):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(row_count, column_count))
    return X, X[:, 0] - np.abs(X[:, 1]) + np.sin(2 * X[:, 2]), rng


@EFFORTS
@pytest.mark.parametrize("seed", range(2))
def test_rare_class_is_ranked_and_its_rate_is_predicted(effort, seed):
    X, signal, rng = make_features(70_000, seed)
    y = rng.random(len(X)) < expit(signal - 6.3)
    model = GBDTClassifier(effort=effort).fit(X[:20_000], y[:20_000])
    probabilities = model.predict_proba(X[20_000:])[:, 1]
    assert roc_auc_score(y[20_000:], probabilities) > roc_auc_score(y, signal) - 0.1
    assert probabilities.mean() == pytest.approx(y[:20_000].mean(), rel=0.15)


@EFFORTS
@pytest.mark.parametrize("row_count", [10, 20, 30, 45, 90])
def test_small_table_probabilities_are_no_worse_than_a_constant(effort, row_count):
    losses = []
    for seed in range(5):
        X, signal, rng = make_features(2000, seed)
        y = rng.random(len(X)) < expit(signal + 0.8)
        model = GBDTClassifier(effort=effort).fit(X[:row_count], y[:row_count])
        losses.append(log_loss(y[100:], model.predict_proba(X[100:])))
    assert np.mean(losses) < (0.9 if row_count < 20 else 0.75)


@EFFORTS
@pytest.mark.parametrize("outliers", [[1e3], [-1e9], [400, 3e5, -2e4]], ids=str)
def test_outlier_targets_preserve_the_signal_and_the_mean(effort, outliers):
    X, signal, rng = make_features(3000, 0)
    y = signal[:1000] + 0.5 * rng.normal(size=1000)
    y[: len(outliers)] = outliers
    model = GBDTRegressor(effort=effort).fit(X[:1000], y)
    predictions = model.predict(X[1000:])
    assert np.corrcoef(predictions, signal[1000:])[0, 1] > 0.93
    assert predictions.mean() == pytest.approx(y.mean(), abs=0.15)
    history = model.history_["validation"]
    assert history["clipped_mse"].argmin() == model.n_iter_
    has_oof_prediction = np.isfinite(model.oof_prediction_)
    expected = mean_squared_error(y[has_oof_prediction], model.oof_prediction_[has_oof_prediction])
    assert history["mse"][model.n_iter_] == pytest.approx(expected)


@pytest.mark.parametrize("loss", ["squared_error", "poisson", "gamma", "tweedie", "gaussian"])
def test_heavy_tailed_target_is_ranked_and_its_total_is_predicted(loss):
    X, signal, rng = make_features(3000, 1)
    y = np.exp(signal / 2) * rng.lognormal(0, 1.5, len(X))
    y[7] = 3e4
    predictions = GBDTRegressor(loss=loss).fit(X, y).predict(X)
    assert np.corrcoef(predictions, np.exp(signal / 2))[0, 1] > 0.5
    assert predictions.sum() == pytest.approx(y.sum(), rel=0.1)


def test_validation_outlier_does_not_determine_early_stopping():
    X, signal, rng = make_features(2000, 8)
    y = signal + 0.5 * rng.normal(size=len(X))
    y[1000 + signal[1000:1300].argmin()] = 1e6
    model = GBDTRegressor().fit(X[:1000], y[:1000], X_val=X[1000:1300], y_val=y[1000:1300])
    assert r2_score(signal[1300:], model.predict(X[1300:])) > 0.9


def test_noise_labels_on_a_small_table_give_nearly_a_constant():
    losses = []
    for seed in range(8):
        X, _, rng = make_features(1000, seed)
        y = rng.random(len(X)) < 0.5
        losses.append(log_loss(y[50:], GBDTClassifier().fit(X[:50], y[:50]).predict_proba(X[50:])))
    assert np.mean(losses) < np.log(2) + 0.03


def test_predictable_extreme_targets_are_not_clipped():
    X, signal, rng = make_features(3000, 2)
    X[:, 4] = np.arange(len(X)) < 12
    y = signal + 1000 * X[:, 4] + rng.normal(size=len(X))
    assert GBDTRegressor().fit(X, y).predict(X[:12]).min() > 900


@pytest.mark.parametrize(
    "parameters",
    [{}, {"effort": "quick"}, {"loss": "huber"}, {"n_estimators": 300, "early_stopping": True}],
    ids=str,
)
def test_multi_target_predictions_are_invariant_to_target_scale(parameters):
    X, signal, rng = make_features(1500, 3)
    Y = np.c_[rng.normal(size=len(X)), signal + 0.2 * rng.normal(size=len(X))]
    target_scales = np.array([2.0**20, 2.0**-10])
    predictions = (
        GBDTRegressor(**parameters).fit(X[:600], Y[:600] * target_scales).predict(X[600:])
        / target_scales
    )
    assert r2_score(signal[600:], predictions[:, 1]) > 0.8
    expected = GBDTRegressor(**parameters).fit(X[:600], Y[:600]).predict(X[600:])
    np.testing.assert_allclose(predictions, expected, atol=1e-9)


@EFFORTS
@pytest.mark.parametrize("row_count", [30, 400])
def test_quantile_intervals_have_their_nominal_coverage(effort, row_count):
    coverages = []
    for seed in range(20 if row_count < 100 else 2):
        X, signal, rng = make_features(3000, seed)
        y = signal + 0.3 * rng.normal(size=len(X))
        model = GBDTRegressor(loss="quantile", quantile=[0.1, 0.9], effort=effort)
        lower, upper = model.fit(X[:row_count], y[:row_count]).predict(X[400:]).T
        coverages.append(np.mean((lower <= y[400:]) & (y[400:] <= upper)))
    assert np.mean(coverages) == pytest.approx(0.81, abs=0.06)


@pytest.mark.parametrize("has_validation_set", [False, True])
def test_user_holdout_calibrates_quantiles_and_totals(has_validation_set):
    def fit_and_predict(X, y, row_count, **parameters):
        model = GBDTRegressor(effort="quick", **parameters)
        if has_validation_set:
            start = row_count * 3 // 4
            model.fit(X[:start], y[:start], X_val=X[start:row_count], y_val=y[start:row_count])
        else:
            model.set_params(validation_fraction=0.25).fit(X[:row_count], y[:row_count])
        return model.predict(X)

    coverages, total_ratios = [], []
    for seed in range(4):
        X, signal, rng = make_features(5000, seed)
        y = signal + 0.3 * rng.normal(size=len(X))
        lower, upper = fit_and_predict(X, y, 600, loss="quantile", quantile=[0.05, 0.95]).T
        coverages.append(np.mean(((lower <= y) & (y <= upper))[600:]))
        y = (rng.random(len(X)) < 0.08) * np.exp(5 + signal / 2) * rng.lognormal(0, 1.5, len(X))
        total_ratios.append(fit_and_predict(X, y, len(X), loss="tweedie").sum() / y.sum())
    assert np.mean(coverages) == pytest.approx(0.9, abs=0.04)
    assert np.mean(total_ratios) == pytest.approx(1, abs=0.07)


def test_logged_relative_loss_matches_the_calibrated_model():
    X, signal, rng = make_features(900, 8)
    Y = rng.poisson(np.exp(np.c_[signal, 3 + signal / 2]))
    weights = np.arange(300) % 3
    model = GBDTRegressor(loss="poisson", effort="quick")
    model.fit(X[:600], Y[:600], X_val=X[600:], y_val=Y[600:], sample_weight_val=weights)
    losses, initial_losses = (
        np.array(
            [
                mean_poisson_deviance(Y[600:, k], predictions[:, k], sample_weight=weights)
                for k in range(2)
            ]
        )
        for predictions in (model.predict(X[600:]), np.tile(Y[:600].mean(axis=0), (300, 1)))
    )
    relative_losses, mean_losses = model.history_["validation"].values()
    assert relative_losses.min() == pytest.approx(np.mean(losses / initial_losses))
    assert mean_losses[model.n_iter_] == pytest.approx(losses.mean())
    assert not hasattr(model, "oof_prediction_")


def test_gaussian_std_is_calibrated():
    X, signal, rng = make_features(4000, 4)
    y = signal + 0.3 * rng.normal(size=len(X))
    model = GBDTRegressor(loss="gaussian").fit(X[:300], y[:300])
    mean, std = model.predict(X[300:], return_std=True)
    assert np.mean(np.abs(y[300:] - mean) < 1.645 * std) == pytest.approx(0.91, abs=0.045)


@EFFORTS
def test_zero_inflated_total_is_predicted(effort):
    X, signal, rng = make_features(6000, 5)
    y = (rng.random(len(X)) < 0.08) * np.exp(5 + signal / 2) * rng.lognormal(0, 1.5, len(X))
    predictions = GBDTRegressor(loss="tweedie", effort=effort).fit(X, y).predict(X)
    assert predictions.sum() == pytest.approx(y.sum(), rel=0.1)


@pytest.mark.parametrize("parameters", [{}, {"effort": "quick"}, {"n_estimators": 200}], ids=str)
@pytest.mark.parametrize(
    "cv",
    [TimeSeriesSplit(3), PredefinedSplit(np.where(np.arange(900) < 700, -1, 0))],
    ids=["series", "predefined"],
)
def test_final_model_learns_from_the_newest_rows(parameters, cv):
    time = np.arange(920)
    X = np.c_[time, time % 5]
    expected = 8.0 * (time % 5 == 2) + 20 * (time >= 800)
    y = expected + np.random.default_rng(0).normal(size=len(time))
    model = GBDTRegressor(cv=cv, **parameters).fit(X[:900], y[:900])
    assert np.abs(model.predict(X[900:]) - expected[900:]).mean() < 3


@pytest.mark.parametrize(
    ("parameters", "row_count"),
    [({"effort": "quick"}, 60_000), ({"cv": ShuffleSplit(2, random_state=0)}, 500)],
    ids=["holdout", "shuffle"],
)
def test_trees_cover_every_row(parameters, row_count):
    X, signal, _ = make_features(row_count, 6)
    model = GBDTRegressor(subsample=1.0, **parameters).fit(X, signal)
    assert model.model_.trees()[0]["cover"].sum() == pytest.approx(row_count)


def test_linear_trend_is_as_accurate_as_a_linear_model():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(4000, 20)) + rng.normal(size=(4000, 1))
    signal = X @ rng.normal(size=20) / 3
    y, labels = signal + 0.3 * rng.normal(size=4000), rng.random(4000) < expit(signal)
    errors = [
        mean_squared_error(y[600:], model.fit(X[:600], y[:600]).predict(X[600:]))
        for model in (GBDTRegressor(cv=KFold(6)), LinearRegression())
    ]
    assert errors[0] < 1.05 * errors[1]
    losses = [
        log_loss(labels[600:], model.fit(X[:600], labels[:600]).predict_proba(X[600:]))
        for model in (GBDTClassifier(), LogisticRegression())
    ]
    assert losses[0] < 1.03 * losses[1]


@pytest.mark.parametrize(
    "parameters",
    [{"loss": "absolute_error"}, {"loss": "quantile", "quantile": [0.1, 0.9]}],
    ids=str,
)
def test_trend_of_a_series_is_not_added_twice(parameters):
    time = np.arange(600.0)
    y = time + np.random.default_rng(0).normal(size=len(time))
    model = GBDTRegressor(cv=TimeSeriesSplit(3), **parameters).fit(time[:, None], y)
    assert model.predict([[300.0]]).mean() == pytest.approx(300, abs=15)


def test_dominant_weight_does_not_determine_the_intercept():
    X, signal, rng = make_features(2000, 7)
    y = rng.poisson(3 * np.exp(signal / 10))
    weights = np.where(np.arange(len(y)) == y.argmin(), 1e3, 1)
    predictions = GBDTRegressor(loss="poisson").fit(X, y, weights).predict(X)
    assert predictions.mean() == pytest.approx(y.mean(), rel=0.1)


def test_very_rare_class_in_a_large_table_is_learned():
    X = np.random.default_rng(0).normal(size=(150_000, 3))
    y = X[:, 0] >= np.sort(X[:, 0])[-15]
    assert roc_auc_score(y, GBDTClassifier().fit(X, y).predict_proba(X)[:, 1]) > 0.99
