"""Gradient boosting of any regressor."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import spearmanr
from sklearn import linear_model, metrics
from sklearn.base import clone
from sklearn.datasets import make_friedman1
from sklearn.ensemble import GradientBoostingClassifier, GradientBoostingRegressor
from sklearn.model_selection import GroupKFold, TimeSeriesSplit
from sklearn.tree import DecisionTreeRegressor
from sklearn.utils.estimator_checks import parametrize_with_checks

from gbdt import BoostingClassifier, BoostingRegressor, GBDTRegressor

X, y = make_friedman1(400, 5, noise=1, random_state=0)
RNG = np.random.default_rng(0)
WEIGHTS, EXPOSURE = RNG.exponential(size=400), RNG.uniform(0.5, 2, 400)
COUNTS = RNG.poisson(EXPOSURE * np.exp(X[:, 0] + X[:, 3]))
TREE, LINEAR_MODEL = DecisionTreeRegressor(max_depth=2), linear_model.LinearRegression()
XFAIL_REASON = "weights are rescaled to mean 1, and min_samples_leaf counts rows"


class UnweightedRegression(linear_model.LinearRegression):
    def fit(self, X, y):
        return super().fit(X, y)


@parametrize_with_checks(
    [
        estimator_class(n_estimators=4, learning_rate=0.7)
        for estimator_class in (BoostingClassifier, BoostingRegressor)
    ],
    expected_failed_checks=lambda _: {
        "check_sample_weight_equivalence_on_dense_data": XFAIL_REASON,
        "check_sample_weight_equivalence_on_sparse_data": XFAIL_REASON,
    },
)
def test_scikit_learn_estimator_checks(estimator, check):
    check(estimator)


def test_boosted_trees_match_sklearn_for_squared_error():
    sklearn_model = GradientBoostingRegressor(n_estimators=15, max_depth=2).fit(X, y, WEIGHTS)
    model = BoostingRegressor(TREE, 15).fit(X, y, WEIGHTS)
    np.testing.assert_allclose(list(model.staged_predict(X)), list(sklearn_model.staged_predict(X)))


@pytest.mark.parametrize("class_edges", [[14], [12, 17]])
def test_classifier_log_loss_matches_sklearn(class_edges):
    labels = np.array(["a", "b", "c"])[np.digitize(y, class_edges)]
    loss, sklearn_loss = (
        metrics.log_loss(labels[300:], model.fit(X[:300], labels[:300]).predict_proba(X[300:]))
        for model in (
            BoostingClassifier(TREE, 20),
            GradientBoostingClassifier(n_estimators=20, max_depth=2),
        )
    )
    assert loss < 1.05 * sklearn_loss


@pytest.mark.parametrize(
    "base_estimator", [LINEAR_MODEL, UnweightedRegression()], ids=["newton", "line search"]
)
def test_boosted_linear_model_matches_logistic_regression(base_estimator):
    labels = y + 5 * WEIGHTS > 19
    expected = linear_model.LogisticRegression(C=np.inf, tol=1e-9).fit(X, labels).predict_proba(X)
    model = BoostingClassifier(base_estimator, 30, learning_rate=0.5).fit(X, labels)
    np.testing.assert_allclose(model.predict_proba(X), expected, atol=1e-4)


def test_offset_is_log_exposure_and_is_required_by_predict():
    rate_model = linear_model.PoissonRegressor(alpha=0, tol=1e-9).fit(
        X, COUNTS / EXPOSURE, EXPOSURE
    )
    model = BoostingRegressor(LINEAR_MODEL, 25, loss="poisson", learning_rate=0.5)
    model.fit(X, COUNTS, offset=np.log(EXPOSURE))
    np.testing.assert_allclose(model.predict(X, offset=0), rate_model.predict(X), rtol=1e-5)
    with pytest.raises(ValueError, match="fitted with an offset"):
        model.predict(X)


def test_boosted_linear_model_approaches_quantile_regression():
    optimal_predictions = linear_model.QuantileRegressor(quantile=0.8, alpha=0).fit(X, y).predict(X)
    model = BoostingRegressor(
        LINEAR_MODEL, 30, loss="quantile", quantile=[0.2, 0.8], learning_rate=0.5
    )
    lower, upper = model.fit(X, y).predict(X).T
    loss, min_loss = (
        metrics.mean_pinball_loss(y, p, alpha=0.8) for p in (upper, optimal_predictions)
    )
    assert loss < 1.01 * min_loss
    assert np.mean(y < lower) == pytest.approx(0.2, abs=0.03)


@pytest.mark.parametrize("loss", ["squared_error", "absolute_error", "huber"])
@pytest.mark.parametrize("scale", [2.0**-40, 2.0**70])
def test_predictions_are_invariant_to_target_scale(loss, scale):
    model = BoostingRegressor(linear_model.Lasso(0.01), 8, loss=loss, learning_rate=0.5)
    assert model.fit(X, y).score(X, y) > 0.6
    np.testing.assert_allclose(clone(model).fit(X, y * scale).predict(X) / scale, model.predict(X))


def test_ties_at_the_median_do_not_stall_absolute_error():
    target = np.where(X[:, 0] > 0.7, 10.0, 0) + (WEIGHTS > 1.5)
    model = BoostingRegressor(TREE, 40, loss="absolute_error", learning_rate=0.3).fit(X, target)
    assert metrics.mean_absolute_error(target, model.predict(X)) < 1.2 * np.mean(WEIGHTS > 1.5)


def test_separable_classes_give_finite_scores():
    model = BoostingClassifier(TREE, 300, learning_rate=5).fit(X[:30], X[:30, 0] > 0.5)
    assert np.isfinite(model.decision_function(X)).all()
    assert model.score(X[:30], X[:30, 0] > 0.5) == 1


def test_early_stopping_keeps_the_best_round_and_logs_its_loss():
    model = BoostingRegressor(TREE, 200, learning_rate=0.9, n_iter_no_change=4)
    model.fit(X[:200], y[:200], X_val=X[200:], y_val=y[200:], sample_weight_val=WEIGHTS[200:])
    losses = model.history_["validation"]["mse"]
    assert 0 < losses.argmin() == model.n_iter_ == len(model.estimators_) == len(losses) - 5
    loss = metrics.mean_squared_error(y[200:], model.predict(X[200:]), sample_weight=WEIGHTS[200:])
    assert losses.min() == pytest.approx(loss)


@pytest.mark.parametrize("parameters", [{"validation_fraction": 0.3}, {"cv": GroupKFold(3)}])
def test_validation_split_respects_groups_and_round_0_can_be_best(parameters):
    """Rows within a group are identical and targets are noise, so only leakage lowers the loss."""
    groups = np.arange(400) // 4
    table, noise = X[groups], np.random.default_rng(1).normal(size=100)[groups]
    model = BoostingRegressor(DecisionTreeRegressor(), 3, learning_rate=1, early_stopping=True)
    # Without `groups`, the identical rows would be grouped as duplicates, and could not leak.
    assert model.fit(table, noise, groups=np.arange(400)).n_iter_ > 0
    assert model.set_params(**parameters).fit(table, noise, groups=groups).n_iter_ == 0
    assert np.ptp(model.predict(X)) == 0


def test_integer_cv_keeps_duplicate_rows_in_one_fold():
    table, noise = np.tile(X[:100], (4, 1)), np.tile(np.random.default_rng(1).normal(size=100), 4)
    model = BoostingRegressor(DecisionTreeRegressor(), 3, learning_rate=1, cv=3)
    assert model.fit(table, noise).n_iter_ == 0


def test_early_stopping_is_independent_of_the_target_units():
    Y = np.c_[np.random.default_rng(1).normal(size=400), y]
    model = BoostingRegressor(TREE, 15, learning_rate=0.3, validation_fraction=0.3)
    expected = model.fit(X, Y).predict(X)
    scales = np.array([2.0**20, 1])
    np.testing.assert_allclose(model.fit(X, Y * scales).predict(X) / scales, expected)
    assert model.n_iter_ == model.history_["validation"]["relative_mse"].argmin() > 3


def test_cv_selects_the_training_and_validation_rows():
    model = BoostingRegressor(TREE, 5, cv=TimeSeriesSplit(3, gap=50)).fit(X, y)
    expected = BoostingRegressor(TREE, 5).fit(X[:250], y[:250], X_val=X[300:], y_val=y[300:])
    np.testing.assert_array_equal(
        model.history_["validation"]["mse"], expected.history_["validation"]["mse"]
    )


@pytest.mark.parametrize(("row_count", "fraction"), [(400, 0.2), (4000, 0.125), (8000, 0.1)])
def test_default_validation_fraction_depends_on_the_row_count(row_count, fraction):
    table, targets, _ = make_smooth_regression(row_count)
    losses, expected_losses = (
        BoostingRegressor(LINEAR_MODEL, 2, **parameters)
        .fit(table, targets)
        .history_["validation"]["mse"]
        for parameters in ({"early_stopping": True}, {"validation_fraction": fraction})
    )
    np.testing.assert_array_equal(losses, expected_losses)


def test_early_stopping_ignores_improvements_below_the_tolerance():
    """Each round halves the error, so the loss decreases strictly for more than 20 rounds."""
    model = BoostingRegressor(LINEAR_MODEL, 100, learning_rate=0.5, n_iter_no_change=2)
    losses = model.fit(X, y, X_val=X, y_val=y).history_["validation"]["mse"]
    assert (np.diff(losses) < 0).all()
    assert model.n_iter_ == len(losses) - 1 < 20


def test_offset_shared_by_all_classes_is_rejected():
    with pytest.raises(ValueError, match="cancels in the softmax"):
        BoostingClassifier(TREE, 1).fit(X, np.digitize(y, [12, 17]), offset=EXPOSURE)


def test_single_offset_column_shifts_only_the_gaussian_mean():
    model = BoostingRegressor(TREE, 2, loss="gaussian").fit(X, y, offset=EXPOSURE)
    means, stds = model.predict(X, offset=0, return_std=True)
    np.testing.assert_allclose(model.predict(X, offset=3, return_std=True), (means + 3, stds))


def test_singleton_class_is_never_held_out():
    labels = np.minimum(np.arange(40), 10)
    model = BoostingClassifier(TREE, 1, validation_fraction=0.5).fit(X[:40], labels)
    assert model.predict_proba(X).shape == (400, 11)
    assert model.predict_proba(X).min() > 1e-3


def test_subsample_resamples_rows_in_each_round():
    model = BoostingRegressor(DecisionTreeRegressor(), 2, subsample=0.3, learning_rate=1e-9)
    first, second = (round_estimators[0] for round_estimators in model.fit(X, y).estimators_)
    assert first.tree_.n_node_samples[0] == second.tree_.n_node_samples[0] == 120
    assert not np.array_equal(first.apply(X), second.apply(X))


def test_predictions_ignore_weight_scale_and_zero_weight_rows():
    has_weight = np.arange(400) % 3 > 0
    model = BoostingRegressor(linear_model.Ridge(), 5, subsample=0.5, early_stopping=True)
    expected = clone(model).fit(X[has_weight], y[has_weight], WEIGHTS[has_weight]).predict(X)
    model.fit(X, np.where(has_weight, y, 1e9), WEIGHTS * has_weight * 1e-9)
    np.testing.assert_allclose(model.predict(X), expected)


def test_frames_are_passed_to_base_estimators_and_matched_by_name():
    frame = pd.DataFrame({"category": (y // 3).astype(str), "nullable": np.where(y > 9, y, np.nan)})
    model = BoostingRegressor(n_estimators=10, learning_rate=0.5).fit(frame, y)
    assert model.score(frame, y) > 0.95
    reordered_frame = frame[["nullable", "category"]].assign(extra=1)
    np.testing.assert_array_equal(model.predict(reordered_frame), model.predict(frame))


def test_base_estimator_monotone_constraint_is_enforced_or_rejected():
    base_estimator = GBDTRegressor(1, monotonic_cst={2: 1})
    model = BoostingRegressor(base_estimator, 10, loss="absolute_error").fit(X, y)
    assert (model.predict(X + np.eye(5)[2] / 5) >= model.predict(X)).all()
    with pytest.raises(ValueError, match="monotonic_cst cannot hold"):
        BoostingClassifier(base_estimator).fit(X, np.digitize(y, [12, 17]))


@pytest.mark.parametrize(
    ("parameters", "arguments", "message"),
    [
        ({"learning_rate": 0}, {}, "learning_rate"),
        ({"validation_fraction": 2}, {}, "validation_fraction"),
        ({"quantile": 0.9}, {}, "no effect unless"),
        ({"loss": abs}, {}, "built-in"),
        ({"estimator": linear_model.LogisticRegression()}, {}, "scikit-learn regressor"),
        ({"cv": 3}, {"X_val": X, "y_val": y}, "cannot be used with X_val"),
        ({"validation_fraction": 0.3}, {"X_val": X, "y_val": y}, "no effect when X_val"),
        ({}, {"X_val": X, "y_val": np.c_[y, y]}, "y_val has 2 columns, but y has 1"),
        ({}, {"X_val": X}, "both X_val and y_val"),
        ({}, {"X_val": X, "y_val": y * np.nan}, "y_val is missing"),
        ({"loss": "poisson"}, {"X_val": X, "y_val": -y}, "y_val is -.* in row 0"),
        ({}, {"X_val": X, "y_val": y, "offset": 1}, "offset_val"),
        ({"early_stopping": True}, {"groups": np.zeros(400)}, "no row or group can be held out"),
        ({"learning_rate": 1e100}, {}, "not finite after round"),
    ],
)
def test_failed_fit_reports_the_cause_and_preserves_the_fitted_model(
    parameters, arguments, message
):
    model = BoostingRegressor(LINEAR_MODEL, 3).fit(X, y)
    expected = model.predict(X)
    with pytest.raises(ValueError, match=message):
        model.set_params(**parameters).fit(X, y + 1, **arguments)
    np.testing.assert_array_equal(model.predict(X), expected)


def test_save_error_suggests_pickle(tmp_path):
    with pytest.raises(TypeError, match="use pickle"):
        BoostingRegressor(LINEAR_MODEL, 1).fit(X, y).save(tmp_path / "model")


def make_smooth_regression(row_count, seed=1):
    rng = np.random.default_rng(seed)
    table = rng.normal(size=(row_count, 3))
    means = np.tanh(table[:, 0] + table[:, 1])
    return table, means + 0.2 * rng.normal(size=row_count), means


def make_logistic_classes(row_count, seed, intercept=0.0):
    rng = np.random.default_rng(seed)
    table = rng.normal(size=(row_count, 6))
    return table, rng.logistic(size=row_count) < intercept + table[:, 0] - 0.7 * table[:, 1]


@pytest.mark.parametrize("loss", ["squared_error", "huber", "absolute_error"])
@pytest.mark.parametrize(("weight", "n_estimators"), [(1e3, 100), (1e12, 100), (1e6, "auto")])
def test_outlier_weight_does_not_determine_the_step_size(loss, weight, n_estimators):
    table, targets, means = make_smooth_regression(600)
    model = BoostingRegressor(n_estimators=n_estimators, loss=loss)
    model.fit(table, targets, np.r_[weight, np.ones(599)])
    assert metrics.r2_score(means, model.predict(table)) > 0.9


def test_nearly_constant_target_does_not_diverge():
    targets = np.r_[np.full(2, 5.0), np.zeros(2998)]
    table = np.arange(3000.0)[:, None]
    model = BoostingRegressor(TREE, 10, loss="absolute_error").fit(table, targets)
    assert np.abs(model.predict(table) - 2.5).max() < 2.6


@pytest.mark.parametrize("parameters", [{"cv": TimeSeriesSplit(3)}, {"validation_fraction": 0.5}])
def test_model_is_refitted_on_the_held_out_rows(parameters):
    model = BoostingRegressor(LINEAR_MODEL, 6, **parameters).fit(X, y)
    expected = BoostingRegressor(LINEAR_MODEL, model.n_iter_).fit(X, y)
    np.testing.assert_array_equal(model.predict(X), expected.predict(X))
    assert model.n_iter_ == model.history_["validation"]["mse"].argmin()


@pytest.mark.parametrize(("row_count", "copy_count"), [(20, 1), (35, 1), (150, 4)])
def test_default_probabilities_are_not_overconfident(row_count, copy_count):
    test_table, test_labels = make_logistic_classes(3000, 99)
    losses = []
    for seed in range(4):
        table, labels = make_logistic_classes(row_count, seed)
        model = BoostingClassifier().fit(table.repeat(copy_count, 0), labels.repeat(copy_count))
        losses.append(metrics.log_loss(test_labels, model.predict_proba(test_table)))
    assert np.mean(losses) < 0.8  # log loss: 0.69 for a constant, about 2 for 100 rounds on 35 rows


def test_default_calibration_preserves_class_weights():
    table, labels = make_logistic_classes(600, 0, intercept=-4)
    model = BoostingClassifier(LINEAR_MODEL, class_weight="balanced", learning_rate=0.5).fit(
        table, labels
    )
    assert metrics.recall_score(labels, model.predict(table)) > 0.6


def test_default_quantiles_have_nominal_coverage():
    table, targets, _ = make_smooth_regression(4500)
    model = BoostingRegressor(loss="quantile", quantile=[0.05, 0.95]).fit(
        table[:500], targets[:500]
    )
    lower, upper = model.predict(table[500:]).T
    assert 0.87 < np.mean((lower <= targets[500:]) & (targets[500:] <= upper)) < 0.94
    logged_loss = next(iter(model.history_["training"].values()))[-1]
    pairs = zip(model.predict(table[:500]).T, model.quantile, strict=True)
    losses = [metrics.mean_pinball_loss(targets[:500], p, alpha=alpha) for p, alpha in pairs]
    assert logged_loss == pytest.approx(np.mean(losses))


def test_default_round_count_ignores_an_outlier_and_target_scale():
    table, targets, means = make_smooth_regression(600)
    targets[5] = 100
    noise = 1e5 * np.random.default_rng(2).normal(size=600)
    predicted = BoostingRegressor().fit(table, np.c_[noise, targets]).predict(table)
    assert spearmanr(predicted[:, 1], means)[0] > 0.75
    assert predicted[:, 0].std() < 0.1 * noise.std()


@pytest.mark.parametrize(("verbose", "is_shown"), [(-1, False), (0, False), (1, True)])
def test_only_positive_verbose_shows_progress(verbose, is_shown, capsys):
    BoostingRegressor(LINEAR_MODEL, 1, verbose=verbose).fit(X, y)
    assert bool(capsys.readouterr().err) == is_shown


@pytest.mark.parametrize("suffix", ["", "_val"])
def test_error_row_index_counts_rows_of_zero_weight(suffix):
    labels, weights = np.ones(len(X)), np.ones(len(X))
    labels[5], weights[0] = -1, 0
    arguments = {"y": np.ones(len(X)), "X_val": X, "y_val": np.ones(len(X))}
    arguments |= {"y" + suffix: labels, "sample_weight" + suffix: weights}
    with pytest.raises(ValueError, match="row 5") as raised:
        BoostingRegressor(n_estimators=2, loss="poisson").fit(X, **arguments)
    assert (raised.value.argument, raised.value.row_index) == ("y" + suffix, 5)
