"""Every loss against its formula and on its intended use case."""

import numpy as np
import pytest
from scipy import optimize, special, stats
from sklearn import metrics
from sklearn.base import clone

from gbdt import GBDTClassifier, GBDTRegressor
from tests.support import reference
from tests.support.datasets import make_mixed_table, make_problem

X, SIGNAL = make_mixed_table(3000)
rng = np.random.default_rng(0)
WEIGHTS = rng.exponential(size=3000)
NOISY = SIGNAL + rng.normal(size=3000)
MEAN = np.exp(SIGNAL / 3)
COUNTS = rng.poisson(MEAN)
OFFSET = rng.normal(scale=0.3, size=3000)


def make_mean_metric(row_loss):
    return lambda y, p, sample_weight: np.average(row_loss(y, p), weights=sample_weight)


def bind_metric_options(metric, **options):
    return lambda y, p, sample_weight: metric(y, p, sample_weight=sample_weight, **options)


CASES = {  # loss: (parameters, labels, metric, inverse link)
    "squared_error": ({}, NOISY, metrics.mean_squared_error, lambda s: s),
    "absolute_error": ({}, NOISY, metrics.mean_absolute_error, lambda s: s),
    "huber": (
        {"huber_delta": 0.7},
        NOISY,
        make_mean_metric(lambda y, p: special.huber(0.7, y - p)),
        lambda s: s,
    ),
    "quantile": (
        {"quantile": 0.8},
        NOISY,
        bind_metric_options(metrics.mean_pinball_loss, alpha=0.8),
        lambda s: s,
    ),
    "poisson": ({}, COUNTS, metrics.mean_poisson_deviance, np.exp),
    "gamma": ({}, rng.gamma(2, MEAN), metrics.mean_gamma_deviance, np.exp),
    "tweedie": (
        {"tweedie_power": 1.3},
        rng.gamma(COUNTS, 2),
        bind_metric_options(metrics.mean_tweedie_deviance, power=1.3),
        np.exp,
    ),
    "cross_entropy": (
        {},
        special.expit(NOISY),
        make_mean_metric(lambda y, p: -y * np.log(p) - (1 - y) * np.log1p(-p)),
        special.expit,
    ),
}


@pytest.fixture(params=CASES)
def case(request):
    parameters, y, metric, link = CASES[request.param]
    return GBDTRegressor(loss=request.param, **parameters), y, metric, link


@pytest.mark.parametrize("offset", [None, OFFSET], ids=["no_offset", "offset"])
def test_base_score_is_the_optimal_constant_and_history_matches_the_metric(case, offset):
    estimator, y, metric, link = case
    validation = {"X_val": X, "y_val": y, "sample_weight_val": WEIGHTS, "offset_val": offset}
    estimator.set_params(n_estimators=40).fit(X, y, WEIGHTS, offset=offset, **validation)
    (history,) = estimator.history_["validation"].values()
    base_offset = np.zeros(len(y)) if offset is None else offset
    optimum = optimize.minimize_scalar(
        lambda c: metric(y, link(base_offset + c), sample_weight=WEIGHTS), (0, 1)
    )
    assert history[0] == pytest.approx(optimum.fun, rel=1e-8)
    staged_losses = [
        metric(y, p, sample_weight=WEIGHTS) for p in estimator.staged_predict(X, offset=offset)
    ]
    np.testing.assert_allclose(history[1:], staged_losses, rtol=1e-9)
    assert history[-1] < 0.85 * history[0]


def test_leaf_values_converge_to_the_optimal_constants(case):
    """Newton steps on one fixed partition must converge to the minimum loss of each leaf."""
    estimator, y, metric, link = case
    indicator = (SIGNAL > 1)[:, None]
    predictions = (
        estimator.set_params(n_estimators=60, learning_rate=0.5)
        .fit(indicator, y, WEIGHTS)
        .predict(indicator)
    )
    for rows in (indicator[:, 0], ~indicator[:, 0]):

        def compute_loss(score, rows=rows):
            return metric(y[rows], link(np.full(rows.sum(), score)), sample_weight=WEIGHTS[rows])

        fitted_loss = metric(y[rows], predictions[rows], sample_weight=WEIGHTS[rows])
        assert fitted_loss == pytest.approx(
            optimize.minimize_scalar(compute_loss, (0, 1)).fun, rel=1e-4
        )


def test_every_loss_respects_min_samples_leaf_and_is_independent_of_n_jobs(case):
    estimator, y, *_ = case
    estimator.set_params(n_estimators=8, min_samples_leaf=50)
    serial_model, parallel_model = (
        estimator.set_params(n_jobs=n).fit(X, y, WEIGHTS).model_ for n in (1, 3)
    )
    assert serial_model.to_bytes() == parallel_model.to_bytes()
    assert (
        min(len(rows) for t in serial_model.trees() for rows in reference.route_rows(t, X)[1]) >= 50
    )


@pytest.mark.parametrize(
    "loss", ["absolute_error", "huber", "gamma", "tweedie", "poisson", "gaussian"]
)
@pytest.mark.parametrize("factor", [1e-9, 1e20])
def test_predictions_are_invariant_to_target_scale(loss, factor):
    y = CASES["gamma"][1]
    unscaled, scaled = (
        GBDTRegressor(30, loss=loss).fit(X, y * f).predict(X) / f for f in (1, factor)
    )
    assert metrics.r2_score(unscaled, scaled) > 0.95


@pytest.mark.parametrize(
    "loss", ["absolute_error", "huber", "gamma", "tweedie", "poisson", "gaussian"]
)
def test_constant_target_gives_constant_predictions(loss):
    np.testing.assert_allclose(
        GBDTRegressor(loss=loss).fit(X, np.full(len(X), 0.3)).predict(X), 0.3, 1e-7
    )


@pytest.mark.parametrize(
    ("loss", "invalid_label"), [("gamma", 0), ("tweedie", -1), ("cross_entropy", 1.5)]
)
def test_validation_label_outside_the_loss_domain_is_rejected(loss, invalid_label):
    with pytest.raises(ValueError, match=f"y_val is {invalid_label} in row 1.*{loss}"):
        GBDTRegressor(loss=loss).fit(
            np.eye(2), [0.5, 0.5], X_val=np.eye(2), y_val=[0.5, invalid_label]
        )


@pytest.mark.parametrize("loss", ["absolute_error", "huber"])
def test_robust_losses_ignore_outlier_targets(loss):
    y = np.where(np.arange(len(X)) % 50 == 0, 1e9, NOISY)
    assert metrics.r2_score(SIGNAL, GBDTRegressor(loss=loss).fit(X, y).predict(X)) > 0.8


@pytest.mark.parametrize("seed", range(20))
def test_leaf_value_is_the_weighted_quantile(seed):
    rng = np.random.default_rng(seed)
    row_count, quantile = int(rng.choice([2, 9, 60, 5000])), rng.uniform(0.02, 0.98)
    y, weights = (
        rng.normal(size=row_count).round(rng.integers(0, 4)),
        rng.exponential(size=row_count),
    )
    constant = np.zeros((row_count, 1))
    prediction = (
        GBDTRegressor(1, loss="quantile", quantile=quantile)
        .fit(constant, y, weights)
        .predict([[0]])
    )
    order = np.argsort(y)
    assert (
        prediction == y[order][np.searchsorted(np.cumsum(weights[order]), quantile * weights.sum())]
    )
    assert GBDTRegressor(1, loss="absolute_error").fit(constant, y).predict([[0]]) == np.median(y)


@pytest.mark.parametrize("vector_leaves", [False, True])
def test_multiple_quantiles_are_ordered_and_have_nominal_coverage(vector_leaves):
    quantiles = [0.1, 0.45, 0.5, 0.55, 0.9]
    estimator = GBDTRegressor(
        loss="quantile", quantile=quantiles, vector_leaves=vector_leaves, effort="quick"
    )
    table, signal = make_mixed_table(20_000)
    y = signal + np.random.default_rng(1).normal(size=len(table))
    X_val, y_val = table[:3000], y[:3000]
    predicted = estimator.fit(table[3000:], y[3000:], X_val=X_val, y_val=y_val).predict(X_val)
    assert (np.diff(predicted) >= 0).all()
    np.testing.assert_allclose((y_val[:, None] < predicted).mean(axis=0), quantiles, atol=0.05)
    losses = [
        metrics.mean_pinball_loss(y_val, p, alpha=a)
        for p, a in zip(predicted.T, quantiles, strict=True)
    ]
    assert estimator.history_["validation"]["pinball"].min() == pytest.approx(np.mean(losses))


def test_predict_requires_offset_and_zero_offset_gives_the_rate():
    exposure = rng.uniform(0.1, 20, len(X))
    model = GBDTRegressor(loss="poisson").fit(
        X, rng.poisson(MEAN * exposure), offset=np.log(exposure)
    )
    with pytest.raises(ValueError, match="offset=0"):
        model.predict(X)
    rate = model.predict(X, offset=0)
    assert metrics.r2_score(MEAN, rate) > 0.85
    np.testing.assert_allclose(model.predict(X, offset=np.log(exposure)), rate * exposure)
    with pytest.raises(ValueError, match="offset is nan in row 0"):
        model.predict(X, offset=np.nan)
    with pytest.raises(ValueError, match="without an offset"):
        GBDTRegressor(1).fit(X, NOISY).predict(X, offset=1)
    with pytest.raises(ValueError, match="offset and offset_val"):
        GBDTRegressor().fit(X, NOISY, offset=OFFSET, X_val=X, y_val=NOISY)


@pytest.mark.parametrize("task", ["binary", "multiclass"])
def test_one_hot_soft_labels_match_hard_labels(task):
    estimator, X, y = make_problem(task, 1000, n_estimators=10)
    soft_label_estimator = clone(estimator).set_params(loss="cross_entropy")
    soft_label_estimator.fit(X, y * 1.0 if task == "binary" else np.eye(4)[y])
    np.testing.assert_allclose(
        soft_label_estimator.predict_proba(X), estimator.fit(X, y).predict_proba(X)
    )


def test_soft_labels_are_fitted():
    probabilities = special.softmax(np.column_stack([X[:, 0], -X[:, 0], X[:, 4]]), axis=1)
    model = GBDTClassifier(loss="cross_entropy", learning_rate=0.5, n_iter_no_change=3, cv=2).fit(
        X, probabilities
    )
    assert np.abs(model.predict_proba(X) - probabilities).mean() < 0.005
    with pytest.raises(ValueError, match="must sum to 1"):
        model.fit(X, probabilities / 2)


@pytest.mark.parametrize("estimator_class", [GBDTRegressor, GBDTClassifier])
@pytest.mark.parametrize("vector_leaves", [False, True])
def test_every_target_of_a_multi_target_problem_is_fitted(estimator_class, vector_leaves):
    Y = np.column_stack([X[:, 0], X[:, 2] * X[:, 4], -X[:, 0] + X[:, 6] / 5])
    Y = Y > 0.3 if estimator_class is GBDTClassifier else Y
    model = estimator_class(100, vector_leaves=vector_leaves).fit(X[:2000], Y[:2000])
    assert len(model.model_.trees()) == (100 if vector_leaves else 300)
    assert model.predict(X).dtype == Y.dtype
    assert model.score(X[2000:], Y[2000:]) > 0.93


def test_vector_leaf_split_maximizes_the_summed_gain():
    X_rounded, Y = (
        np.nan_to_num(X).round(),
        np.column_stack([NOISY, 40 * X[:, 5] ** 0, 3 * X[:, 3]]),
    )
    Y = np.nan_to_num(Y) / [1, 8, 1]
    tree = (
        GBDTRegressor(1, vector_leaves=True, max_leaf_nodes=8).fit(X_rounded, Y).model_.trees()[0]
    )
    evaluator, G = reference.SplitEvaluator(), Y.mean(axis=0) - Y

    def compute_gain(rows, left):
        return sum(evaluator.compute_gain(g[rows], np.ones(len(rows)), left) for g in G.T)

    splits, leaves = reference.route_rows(tree, X_rounded)
    for (rows, left), recorded_gain in zip(splits, tree["gain"], strict=True):
        left_masks = (x <= value for x in X_rounded[rows].T for value in np.unique(x))
        best_gain = max(
            compute_gain(rows, mask) for mask in left_masks if 20 <= mask.sum() <= len(rows) - 20
        )
        assert compute_gain(rows, left) == pytest.approx(best_gain, rel=2e-3)
        assert recorded_gain == pytest.approx(best_gain, rel=2e-3)
    np.testing.assert_allclose(
        tree["value"], [-0.1 * G[rows].mean(axis=0) for rows in leaves], 1e-4
    )


def test_vector_leaves_preserve_multiclass_accuracy():
    estimator, X, y = make_problem("multiclass", 6000, effort="quick")
    losses = [
        metrics.log_loss(
            y[4000:],
            estimator.set_params(vector_leaves=v).fit(X[:4000], y[:4000]).predict_proba(X[4000:]),
        )
        for v in (False, True)
    ]
    assert losses[1] < 1.05 * losses[0]


def test_gaussian_loss_fits_mean_and_std():
    table, signal = make_mixed_table(30_000)
    true_std = np.where(table[:, 3] > 0, 3, 0.5)
    y = signal + true_std * rng.normal(size=len(table))
    model = GBDTRegressor(loss="gaussian").fit(
        table[5000:], y[5000:], X_val=table[:5000], y_val=y[:5000]
    )
    mean, std = model.predict(table[:5000], return_std=True)
    np.testing.assert_array_equal(mean, model.predict(table[:5000]))
    assert metrics.r2_score(signal[:5000], mean) > 0.85
    assert np.median(std / true_std[:5000]) == pytest.approx(1, abs=0.2)
    expected = -stats.norm.logpdf(y[:5000], mean, std).mean()
    assert model.history_["validation"]["gaussian_nll"].min() == pytest.approx(expected)


def make_survival_targets(row_count):
    times = np.ceil(5 * rng.exponential(1 / MEAN[:row_count] ** 2))  # with many ties
    return np.column_stack([times, rng.random(row_count) < 0.7])


def test_cox_matches_breslow_partial_likelihood():
    y, weights = make_survival_targets(400), WEIGHTS[:400] / WEIGHTS[:400].mean()
    times, events = y.T
    at_risk = times[None, :] >= times[:, None]

    def compute_nll(risks):
        return -np.mean(weights * events * np.log(risks / (at_risk @ (weights * risks))))

    model = GBDTRegressor(40, loss="cox", metric=["cox_nll", "concordance"]).fit(
        X[:400], y, weights
    )
    risks = model.predict(X[:400])
    assert model.history_["training"]["cox_nll"][-1] == pytest.approx(compute_nll(risks))
    survives_longer = (times[None, :] > times[:, None]) | (at_risk & (events[None, :] == 0))
    pair_weights = survives_longer * np.outer(weights * events, weights)
    expected = (
        pair_weights * (1 + np.sign(risks[:, None] - risks[None, :])) / 2
    ).sum() / pair_weights.sum()
    assert model.history_["training"]["concordance"][-1] == pytest.approx(expected)
    assert model.score(X[:400], y, weights) == pytest.approx(expected)

    indicator = X[:400, :1] > 0
    low_risk, high_risk = (
        GBDTRegressor(60, loss="cox", learning_rate=0.5)
        .fit(indicator, y, weights)
        .predict([[0], [1]])
    )
    optimum = optimize.minimize_scalar(lambda b: compute_nll(np.exp(b * indicator[:, 0])))
    assert np.log(high_risk / low_risk) == pytest.approx(optimum.x, abs=1e-3)


def test_cox_accepts_structured_array_of_event_and_time():
    y = make_survival_targets(500)
    records = np.rec.fromarrays([y[:, 1] == 1, y[:, 0]], names="event,time")
    models = [GBDTRegressor(5, loss="cox").fit(X[:500], labels).model_ for labels in (y, records)]
    assert models[0].to_bytes() == models[1].to_bytes()
    with pytest.raises(ValueError, match="second column must be 0 or 1"):
        GBDTRegressor(loss="cox").fit(X[:500], y[:, ::-1])


@pytest.mark.parametrize(
    "parameters", [{"n_estimators": 20}, {}, {"subsample": 0.5, "sampling": "gradient"}]
)
@pytest.mark.parametrize("offset", [None, OFFSET[:400]], ids=["no_offset", "offset"])
def test_custom_squared_error_matches_the_built_in_loss(parameters, offset):
    losses = (
        "squared_error",
        lambda y, raw: (raw - y, np.ones_like(y)),
        lambda y, raw: (raw - y, None),
    )
    models = {
        GBDTRegressor(loss=loss, learning_rate=0.4, **parameters)
        .fit(X[:400], NOISY[:400] + 1e6, WEIGHTS[:400], offset=offset)
        .model_.with_metadata(loss="")
        .to_bytes()
        for loss in losses
    }
    assert len(models) == 1


def test_custom_log_loss_matches_the_built_in_loss():
    def loss(y, raw):
        p = special.softmax(raw, axis=1)
        return p - np.eye(4)[y], p * (1 - p) * 4 / 3

    estimator, X, y = make_problem("multiclass", 2000, n_estimators=30, early_stopping=True)
    built_in = estimator.fit(X, y).history_["validation"]["log_loss"]
    loss_change = estimator.set_params(loss=loss).fit(X, y).history_["validation"]["loss_change"]
    np.testing.assert_allclose(loss_change[:20], built_in[:20] - built_in[0], atol=0.01)


@pytest.mark.parametrize(
    ("loss", "y", "expected"),
    [
        (lambda y, s: (np.exp(s) - y, np.exp(s)), 5000 * MEAN, np.log(5000 * MEAN.mean())),
        (lambda y, s: (np.tanh(s - y), None), 1e6 + np.linspace(-1, 1, 3000), 1e6),
        (
            lambda y, s: ((s - y) / np.hypot(1, s - y), np.hypot(1, s - y) ** -3),
            np.linspace(90, 110, 3000),
            100,
        ),
    ],
)
def test_base_score_converges_where_unguarded_newton_diverges(loss, y, expected):
    constant = np.zeros((3000, 1))
    base_score = GBDTRegressor(1, loss=loss, learning_rate=1e-12).fit(constant, y).predict([[0]])
    assert base_score == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize(
    ("loss", "error", "message"),
    [
        (lambda y, s: s - y, TypeError, r"must return \(gradient, hessian\)"),
        (lambda y, s: (s[:5], None), ValueError, "gradient of shape"),
        (lambda y, s: (np.sign(s - y), 0), ValueError, "None as its hessian"),
        (lambda y, s: (s * np.nan, None), ValueError, "must be finite"),
        (lambda y, s: 1 / 0, ZeroDivisionError, "division"),
    ],
)
def test_invalid_custom_loss_raises(loss, error, message):
    with pytest.raises(error, match=message):
        GBDTRegressor(loss=loss).fit(X, NOISY)


def test_ordered_boosting_gradients_exclude_the_label_of_their_row():
    """With one leaf per row, each gradient can depend only on the label of that row."""
    ids, y = np.arange(64)[:, None], np.linspace(-1, 1, 64)
    parameters = {"learning_rate": 0.5, "max_leaf_nodes": None, "min_samples_leaf": 1}
    for ordered, shrinkage in [(False, 0.25), (True, 1)]:
        model = GBDTRegressor(4, ordered_boosting=ordered, **parameters).fit(ids, y)
        gains = [tree["gain"].sum() for tree in model.model_.trees()]
        np.testing.assert_allclose(gains, 64 * y.var() * shrinkage ** np.arange(4), rtol=1e-2)
        np.testing.assert_allclose(model.predict(ids), y - (y - y.mean()) / 16, atol=0.02)


@pytest.mark.parametrize("task", ["regression", "binary", "multiclass"])
def test_ordered_boosting_preserves_accuracy_of_one_model(task):
    estimator, X, y = make_problem(task, 5000, effort="quick", validation_fraction=0.2)
    scores = [
        estimator.set_params(ordered_boosting=o).fit(X[:2000], y[:2000]).score(X[2000:], y[2000:])
        for o in (False, True)
    ]
    assert scores[1] > scores[0] - 0.02
