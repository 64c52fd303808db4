"""The recorded metrics of regression and classification, compared with scikit-learn's."""

from functools import partial

import numpy as np
import pytest
from sklearn import metrics

import gbdt
from gbdt import _core
from gbdt._data import TrainingInput

RNG = np.random.default_rng(0)
X = RNG.normal(size=(500, 3))
SIGNAL = X[:, 0] + RNG.normal(size=500)
WEIGHTS = RNG.exponential(size=500)


@pytest.mark.parametrize("weights", [None, WEIGHTS])
def test_mape_and_rmsle_match_sklearn(weights):
    y = np.exp(np.c_[SIGNAL, X[:, 1]])
    model = gbdt.GBDTRegressor(3, metric=["mape", "rmsle"]).fit(X, y, weights)
    history, arguments = model.history_["training"], (y, model.predict(X))
    expected_mape = metrics.mean_absolute_percentage_error(*arguments, sample_weight=weights)
    expected_msle = metrics.mean_squared_log_error(*arguments, sample_weight=weights)
    assert history["mape"][-1] == pytest.approx(expected_mape)
    assert history["rmsle"][-1] == pytest.approx(np.sqrt(expected_msle))


@pytest.mark.parametrize(("metric", "label"), [("mape", 0), ("rmsle", -1)])
def test_label_outside_the_domain_of_a_metric_is_rejected(metric, label):
    with pytest.raises(ValueError, match=f"metric='{metric}' is undefined for a label of {label}"):
        gbdt.GBDTRegressor(1, metric=metric).fit(X, np.r_[label, np.ones(499)])


@pytest.mark.parametrize("weights", [None, WEIGHTS])
@pytest.mark.parametrize("thresholds", [[0.5], [-1, 0, 2]])
def test_f1_and_auc_match_sklearn(thresholds, weights):
    y, is_binary = np.digitize(SIGNAL, thresholds), len(thresholds) == 1
    model = gbdt.GBDTClassifier(8, metric=["f1", "auc"]).fit(X, y, weights)
    history, probabilities = model.history_["training"], model.predict_proba(X)
    average = "binary" if is_binary else "macro"
    expected_f1 = metrics.f1_score(y, model.predict(X), average=average, sample_weight=weights)
    compute_auc = partial(metrics.roc_auc_score, multi_class="ovr", average="weighted")
    expected_auc = compute_auc(
        y, probabilities[:, 1] if is_binary else probabilities, sample_weight=weights
    )
    assert history["f1"][-1] == pytest.approx(expected_f1)
    assert history["auc"][-1] == pytest.approx(expected_auc)


def test_threshold_metrics_match_sklearn_on_clustered_and_tied_scores():
    rng = np.random.default_rng(1)
    clusters = rng.random(4000), 1 - 1e-13 * rng.random(4000), 10 ** -rng.uniform(0, 300, 4000)
    scores = rng.permutation(np.r_[*clusters, rng.integers(-2, 3, 4000) / 2, -0.0])
    y, weights = rng.integers(0, 2, len(scores)), rng.exponential(size=len(scores))
    data = TrainingInput(None, _core.Task.classification, y, class_count=2, weights=weights)
    for name, compute_expected in (
        ("auc", metrics.roc_auc_score),
        ("average_precision", metrics.average_precision_score),
    ):
        actual = _core.compute_metric(data, np.c_[-scores, scores], metric=name, loss="log_loss")
        assert actual == pytest.approx(compute_expected(y, scores, sample_weight=weights), 1e-12)


def test_metrics_are_independent_of_the_thread_count():
    rng = np.random.default_rng(2)
    table, weights = rng.normal(size=(10_000, 2)), rng.exponential(size=10_000)
    y = np.digitize(table[:, 0] + rng.normal(size=10_000), [0, 1])
    serial, parallel = (
        gbdt.GBDTClassifier(2, metric=["auc", "f1"], n_jobs=n_jobs).fit(table, y, weights).history_
        for n_jobs in (1, 3)
    )
    np.testing.assert_equal(serial, parallel)
