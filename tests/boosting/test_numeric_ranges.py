"""Every loss and sampling mode across the documented ranges of targets and weights."""

import numpy as np
import pytest

from gbdt import GBDTClassifier, GBDTRanker, GBDTRegressor
from tests.support.subprocesses import run_python

ROW_COUNT = 300
RNG = np.random.default_rng(0)
X = RNG.normal(size=(ROW_COUNT, 3))
REAL_TARGET = np.tanh(X[:, 0] + X[:, 1]) + 0.2 * RNG.normal(size=ROW_COUNT)
POSITIVE_TARGET = np.exp(REAL_TARGET)

LOSSES = {
    "squared_error": ({}, REAL_TARGET),
    "absolute_error": ({}, REAL_TARGET),
    "huber": ({}, REAL_TARGET),
    "quantile": ({"quantile": [0.3, 0.8]}, REAL_TARGET),
    "gaussian": ({}, REAL_TARGET),
    "poisson": ({}, POSITIVE_TARGET),
    "gamma": ({}, POSITIVE_TARGET),
    "tweedie": ({}, POSITIVE_TARGET),
}
SAMPLING_MODES = {
    "all_rows": {},
    "uniform": {"subsample": 0.5},
    "gradient": {"subsample": 0.3, "sampling": "gradient"},
    "vector_leaves": {"subsample": 0.3, "sampling": "gradient", "vector_leaves": True},
}


def make_regressor(loss, mode, round_count=30):
    return GBDTRegressor(
        round_count, loss=loss, n_jobs=1, **LOSSES[loss][0], **SAMPLING_MODES[mode]
    )


def generate_extreme_weights():
    for seed, max_exponent in enumerate([3, 30, 30, 30, 30, 30, 150, 300, 300]):
        yield 10 ** np.random.default_rng(seed).uniform(-max_exponent, max_exponent, ROW_COUNT)
    for weight in (1e6, 1e30, 1e300):
        yield np.append(weight, np.ones(ROW_COUNT - 1))


@pytest.mark.parametrize("mode", SAMPLING_MODES)
@pytest.mark.parametrize("loss", LOSSES)
def test_predictions_scale_with_the_target(loss, mode):
    y = LOSSES[loss][1]
    expected = make_regressor(loss, mode).fit(X, y).predict(X)
    assert np.corrcoef(expected.reshape(ROW_COUNT, -1)[:, 0], y)[0, 1] > 0.8
    for scale in 2.0 ** np.array([-330, -10, 150, 328]):
        predictions = make_regressor(loss, mode).fit(X, y * scale).predict(X)
        np.testing.assert_allclose(predictions / scale, expected, atol=1e-6)


@pytest.mark.parametrize("mode", SAMPLING_MODES)
@pytest.mark.parametrize("loss", LOSSES)
def test_extreme_weights_keep_predictions_near_the_target_range(loss, mode):
    y = LOSSES[loss][1]
    for weights in generate_extreme_weights():
        predictions = make_regressor(loss, mode, 60).fit(X, y, weights).predict(X)
        assert np.abs(predictions).max() < 2 * np.abs(y).max()


@pytest.mark.parametrize("mode", SAMPLING_MODES)
@pytest.mark.parametrize(
    ("estimator_class", "loss", "y"),
    [
        (GBDTClassifier, "log_loss", REAL_TARGET > 0),
        (GBDTClassifier, "log_loss", np.digitize(REAL_TARGET, [-0.5, 0.5])),
        (GBDTRegressor, "cox", np.column_stack([POSITIVE_TARGET, X[:, 2] < 1])),
    ],
    ids=["binary", "multiclass", "cox"],
)
def test_extreme_weights_keep_raw_scores_bounded(estimator_class, loss, y, mode):
    estimator = estimator_class(30, loss=loss, n_jobs=1, **SAMPLING_MODES[mode])
    for weights in generate_extreme_weights():
        assert np.abs(estimator.fit(X, y, weights).model_.predict_raw(X)).max() < 60


@pytest.mark.parametrize("mode", ["all_rows", "uniform", "gradient"])
def test_extreme_weights_and_grades_keep_ranking_scores_bounded(mode):
    ranker = GBDTRanker(30, n_jobs=1, **SAMPLING_MODES[mode])
    grades, qid = np.clip(50 + 50 * REAL_TARGET, 0, 100).round(), np.arange(ROW_COUNT) // 10
    for weights in generate_extreme_weights():
        ranker.fit(X, grades, sample_weight=weights[qid], qid=qid)
        assert np.abs(ranker.predict(X)).max() < 60


@pytest.mark.parametrize("parameters", [{"n_estimators": 60}, {"effort": "quick"}], ids=str)
@pytest.mark.parametrize(("heavy_weight", "light_weight"), [(1e30, 1), (1e300, 1e-300)])
def test_dominant_weight_does_not_give_a_constant_model(parameters, heavy_weight, light_weight):
    weights = np.append(heavy_weight, np.full(ROW_COUNT - 1, light_weight))
    predictions = GBDTRegressor(**parameters).fit(X, REAL_TARGET, weights).predict(X)
    assert np.corrcoef(predictions, REAL_TARGET)[0, 1] > 0.85


def test_limited_weight_gap_preserves_the_weighted_mean():
    weights = np.append([1e30, 3e30, 1e15], np.ones(ROW_COUNT - 3))
    model = GBDTRegressor(1).fit(np.zeros((ROW_COUNT, 1)), REAL_TARGET, weights)
    assert model.predict([[0]]) == pytest.approx(np.average(REAL_TARGET, weights=weights), abs=1e-5)


def test_gaussian_loss_fits_labels_with_near_zero_variance():
    y = np.where(X[:, 0] > 1, 1, 1e-200 * REAL_TARGET)
    model = GBDTRegressor(1500, loss="gaussian", learning_rate=1, max_leaf_nodes=2, n_jobs=1)
    np.testing.assert_allclose(model.fit(X[:, :1] > 1, y).predict(X[:, :1] > 1), y, atol=1e-9)


def test_gradient_sampling_does_not_fragment_the_heap():
    source = """
        import numpy as np, gbdt
        def get_megabytes(field):
            with open("/proc/self/status") as status:
                return next(int(line.split()[1]) for line in status if field in line) / 1024
        X = np.random.default_rng(0).normal(size=(5000, 4))
        y = np.digitize(X[:, 0] + X[:, 1] * X[:, 2], np.linspace(-2, 2, 9))
        model = gbdt.GBDTClassifier(
            400, learning_rate=0.02, max_leaf_nodes=8, subsample=0.25, sampling="gradient", n_jobs=2
        )
        initial_size = get_megabytes("VmRSS")
        model.fit(X, y, callbacks=lambda state: False)
        print(get_megabytes("VmHWM") - initial_size)"""
    assert float(run_python(source)) < 10
