"""Bagging of any estimator."""

import os
import pickle
import runpy
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse
from sklearn import metrics
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.datasets import load_iris, make_friedman1
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR, LinearSVC
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from sklearn.utils.estimator_checks import parametrize_with_checks

from bagging import BaggingClassifier, BaggingRegressor
from gbdt import GBDTRegressor
from gbdt._base.parallel import _should_start_processes

X, y = make_friedman1(300, 5, noise=1, random_state=0)
LABELS = np.array(["low", "mid", "top"])[np.digitize(y, [12, 17])]
WEIGHTS = np.random.default_rng(0).exponential(size=300)
XFAIL_REASON = "bootstrap samples are random, and weights are rescaled to mean 1"


class RecordingRegressor(RegressorMixin, BaseEstimator):
    """Records the arguments of `fit` and the ID of the process that ran it."""

    def __init__(self, early_stopping=False, n_jobs=None):
        self.early_stopping, self.n_jobs = early_stopping, n_jobs

    def fit(self, X, y):
        self.X_, self.y_, self.process_id_ = X, y, os.getpid()
        return self

    def predict(self, X):
        return np.zeros(X.shape[0])


class WeightRecordingRegressor(RecordingRegressor):
    def fit(self, X, y, sample_weight=None, groups=None):
        self.weights_, self.groups_ = sample_weight, groups
        return super().fit(X, y)


@parametrize_with_checks(
    [BaggingClassifier(n_estimators=3), BaggingRegressor(n_estimators=3)],
    expected_failed_checks=lambda _: {
        "check_sample_weight_equivalence_on_dense_data": XFAIL_REASON,
        "check_sample_weight_equivalence_on_sparse_data": XFAIL_REASON,
    },
)
def test_scikit_learn_estimator_checks(estimator, check):
    check(estimator)


def test_bootstrap_sample_contains_63_percent_of_rows():
    model = BaggingRegressor(RecordingRegressor(), 50).fit(np.zeros((2000, 1)), np.arange(2000))
    for base_estimator, rows in zip(model.estimators_, model.estimators_samples_, strict=True):
        assert len(rows) == 2000
        np.testing.assert_array_equal(base_estimator.y_, rows)
    unique_fractions = [len(set(base_estimator.y_)) / 2000 for base_estimator in model.estimators_]
    assert np.mean(unique_fractions) == pytest.approx(1 - np.exp(-1), abs=0.004)


def test_oob_error_approximates_cross_validation_error():
    model = BaggingRegressor(DecisionTreeRegressor(), 30)
    expected = cross_val_score(model, X, y, cv=8, scoring="neg_mean_squared_error").mean()
    model.set_params(oob_score=metrics.mean_squared_error).fit(X, y)
    assert model.oob_score_ == pytest.approx(-expected, rel=0.15)


def test_oob_predictions_use_only_estimators_not_trained_on_the_row():
    model = BaggingRegressor(Ridge(), 3, max_features=3, oob_score=True).fit(X, y, WEIGHTS)
    predictions = np.ma.array(
        [
            m.predict(X[:, c])
            for m, c in zip(model.estimators_, model.estimators_features_, strict=True)
        ],
        mask=[np.isin(np.arange(300), rows) for rows in model.estimators_samples_],
    ).mean(axis=0)
    np.testing.assert_allclose(model.oob_prediction_, predictions.filled(np.nan))
    has_oob_prediction = ~predictions.mask
    assert 220 < has_oob_prediction.sum() < 262  # about 241 for 3 exponentially weighted samples
    expected = metrics.r2_score(
        y[has_oob_prediction],
        predictions[has_oob_prediction],
        sample_weight=WEIGHTS[has_oob_prediction],
    )
    assert model.oob_score_ == pytest.approx(expected)
    assert not hasattr(model.set_params(oob_score=False).fit(X, y), "oob_score_")


@pytest.mark.parametrize("metric", [True, metrics.matthews_corrcoef])
def test_classifier_oob_score_uses_predicted_labels(metric):
    model = BaggingClassifier(n_estimators=4, oob_score=metric).fit(X, LABELS, WEIGHTS)
    has_oob_prediction = ~np.isnan(model.oob_decision_function_[:, 0])
    predicted_labels = model.classes_[
        model.oob_decision_function_[has_oob_prediction].argmax(axis=1)
    ]
    metric = metric if callable(metric) else metrics.accuracy_score
    expected = metric(
        LABELS[has_oob_prediction], predicted_labels, sample_weight=WEIGHTS[has_oob_prediction]
    )
    assert model.oob_score_ == pytest.approx(expected)


def test_bootstrap_samples_entire_groups():
    """Rows within a group are identical and targets are noise, so only leakage predicts them."""
    groups = np.arange(300) % 60
    model = BaggingRegressor(oob_score=True)
    assert model.fit(X[groups], y[::-1][groups], groups=np.arange(300)).oob_score_ > 0.9
    assert model.fit(X[groups], y[::-1][groups], groups=groups.astype(str)).oob_score_ < 0.1
    for rows in model.estimators_samples_:
        assert not np.ptp(np.bincount(rows, minlength=300).reshape(5, 60), axis=0).any()


def test_estimator_with_internal_validation_receives_no_duplicate_rows():
    rows, groups = np.arange(300), np.arange(300) // 3
    model = BaggingRegressor(make_pipeline(StandardScaler(), WeightRecordingRegressor()), 1)
    base_estimator = model.fit(X, rows, groups=groups).estimators_[0][-1]
    sampled_rows, counts = np.unique(model.estimators_samples_[0], return_counts=True)
    np.testing.assert_array_equal(
        [base_estimator.y_, base_estimator.weights_, base_estimator.groups_],
        [sampled_rows, counts, groups[sampled_rows]],
    )
    model.set_params(estimator=RecordingRegressor(early_stopping=True)).fit(X, rows, groups=groups)
    np.testing.assert_array_equal(model.estimators_[0].y_, sampled_rows)


def test_estimator_without_sample_weight_receives_rows_in_proportion_to_weight():
    has_high_weight = np.arange(300) < 100
    model = BaggingRegressor(RecordingRegressor(), 30).fit(
        X, has_high_weight, 1 + 3 * has_high_weight
    )
    assert np.mean([base_estimator.y_ for base_estimator in model.estimators_]) == pytest.approx(
        2 / 3, abs=0.02
    )


@pytest.mark.parametrize("base_estimator", [Ridge(30), KNeighborsRegressor()])
def test_predictions_ignore_weight_scale_and_zero_weight_rows(base_estimator):
    has_weight, model = np.arange(300) % 3 > 0, BaggingRegressor(base_estimator, 3, oob_score=True)
    expected = clone(model).fit(X[has_weight], y[has_weight], WEIGHTS[has_weight])
    model.fit(X, np.where(has_weight, y, 1e9), WEIGHTS * has_weight * 1e-9)
    np.testing.assert_allclose(model.predict(X), expected.predict(X))
    assert model.oob_score_ == pytest.approx(expected.oob_score_)


def test_return_std_is_the_std_of_base_estimator_predictions():
    model = BaggingRegressor(Ridge(), 5).fit(X, y + 1e9)
    predictions = np.array(
        [base_estimator.predict(np.tile(X, (7, 1))) for base_estimator in model.estimators_]
    )
    mean, std = model.predict(np.tile(X, (7, 1)), return_std=True)
    np.testing.assert_allclose(mean, predictions.mean(axis=0), rtol=1e-14)
    np.testing.assert_allclose(std, predictions.std(axis=0), rtol=1e-6)


@pytest.mark.parametrize("voting", ["soft", "hard"])
def test_probabilities_average_base_estimator_probabilities_or_votes(voting):
    model = BaggingClassifier(LogisticRegression(), 5, voting=voting).fit(X, LABELS)
    predictions = [
        m.predict_proba(X) if voting == "soft" else m.predict(X)[:, None] == model.classes_
        for m in model.estimators_
    ]
    expected = np.mean(predictions, axis=0), np.std(predictions, axis=0)
    np.testing.assert_allclose(model.predict_proba(X, return_std=True), expected, atol=1e-12)
    scores = np.mean(
        [base_estimator.decision_function(X) for base_estimator in model.estimators_], axis=0
    )
    np.testing.assert_allclose(model.decision_function(X), scores)


@pytest.mark.parametrize("base_estimator", [DecisionTreeClassifier(), LogisticRegression(C=1e4)])
def test_singleton_class_keeps_its_probability_column(base_estimator):
    table, labels = np.eye(20, 1), ["a"] + ["b"] * 19
    model = BaggingClassifier(base_estimator, 12).fit(table, labels)
    in_bag_fraction = np.mean([0 in rows for rows in model.estimators_samples_])
    assert 0 < in_bag_fraction < 1
    np.testing.assert_allclose(
        model.predict_proba(table)[0], [in_bag_fraction, 1 - in_bag_fraction], atol=0.01
    )


@pytest.mark.parametrize("container", [pd.DataFrame, pl.DataFrame, pa.table])
def test_frames_are_passed_to_base_estimators_and_matched_by_name(container):
    columns = {
        "category": LABELS.tolist(),
        "nullable": np.where(y > 20, np.nan, X[:, 0]),
        "x": X[:, 1],
    }
    recorder = (
        BaggingRegressor(RecordingRegressor(), 1, max_features=2)
        .fit(container(columns), y)
        .estimators_[0]
    )
    assert (type(recorder.X_), recorder.X_.shape) == (type(container(columns)), (300, 2))
    model = BaggingRegressor(n_estimators=4, max_features=2).fit(container(columns), y)
    assert model.score(container(columns), y) > 0.7
    reordered_frame = container({"extra": y, **dict(reversed(columns.items()))})
    np.testing.assert_array_equal(model.predict(reordered_frame), model.predict(container(columns)))
    with pytest.raises(ValueError, match="one column named 'category', but has none"):
        model.predict(container({"nullable": y, "x": y, "extra": y}))


def test_sparse_input_is_not_densified():
    model = BaggingRegressor(RecordingRegressor(), 1, max_features=0.6).fit(sparse.coo_array(X), y)
    expected = X[np.ix_(model.estimators_samples_[0], model.estimators_features_[0])]
    assert expected.shape == (300, 3)
    np.testing.assert_array_equal(model.estimators_[0].X_.toarray(), expected)


@pytest.mark.parametrize(
    ("model", "targets"),
    [
        (BaggingRegressor(Ridge(), 4), [y, X[:, 0]]),
        (BaggingRegressor(SVR(), 4), [y, X[:, 0]]),
        (BaggingClassifier(LogisticRegression(), 4), [LABELS, np.where(X[:, 0] > 0.5, "p", "q")]),
    ],
)
def test_multi_target_predictions_match_single_target_fits(model, targets):
    expected = np.column_stack([clone(model).fit(X, target).predict(X) for target in targets])
    model = clone(model).set_params(oob_score=True).fit(X, np.column_stack(targets))
    assert model.predict(X).ravel().tolist() == pytest.approx(expected.ravel().tolist())
    assert 0.3 < model.oob_score_ < 1


def test_warm_start_matches_a_single_fit():
    expected = BaggingRegressor(n_estimators=6, oob_score=True).fit(X, y)
    model = BaggingRegressor(n_estimators=2, oob_score=True, warm_start=True).fit(X, y)
    first_estimator = model.estimators_[0]
    assert model.set_params(n_estimators=6).fit(X, y).estimators_[0] is first_estimator
    np.testing.assert_array_equal(model.oob_prediction_, expected.oob_prediction_)
    with pytest.raises(ValueError, match="fewer than the 6 base learners"):
        model.set_params(n_estimators=3).fit(X, y)
    with pytest.raises(ValueError, match="needs the same rows"):
        model.set_params(n_estimators=8).fit(X[::-1], y[::-1])
    np.testing.assert_array_equal(model.predict(X), expected.predict(X))


def test_only_slow_fits_use_processes_and_give_the_same_model(monkeypatch):
    def get_fit_process_ids():
        return [
            m.process_id_
            for m in BaggingRegressor(RecordingRegressor(), 3, n_jobs=2).fit(X, y).estimators_
        ]

    assert get_fit_process_ids() == [os.getpid()] * 3
    model = BaggingClassifier(LinearSVC(dual=True), 4, n_jobs=1)
    expected = model.fit(X, LABELS).decision_function(X)
    monkeypatch.setattr("gbdt._base.parallel._MIN_SECONDS_FOR_PROCESSES", 1e-9)
    assert [process_id == os.getpid() for process_id in get_fit_process_ids()] == [
        True,
        False,
        False,
    ]
    model.set_params(n_jobs=2).fit(X, LABELS)
    np.testing.assert_array_equal(model.decision_function(X), expected)


@pytest.mark.parametrize(
    ("durations", "expected"),
    [([], False), ([0.5], False), ([0.5, 0.01], False), ([0.5, 0.4], True), ([5.0], True)],
)
def test_slow_first_fit_is_not_extrapolated(durations, expected):
    assert _should_start_processes(durations, remaining_count=20) == expected


def test_predictions_are_independent_of_n_jobs():
    serial, parallel = (BaggingClassifier(n_jobs=n).fit(X, LABELS).predict_proba(X) for n in (1, 2))
    np.testing.assert_array_equal(serial, parallel)


def test_joblib_n_jobs_is_divided_among_base_estimators():
    with joblib.parallel_config(backend="threading", n_jobs=6):
        model = BaggingRegressor(RecordingRegressor(n_jobs=-1), 3).fit(X, y)
    assert [base_estimator.n_jobs for base_estimator in model.estimators_] == [2, 2, 2]


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"n_estimators": 0}, "n_estimators"),
        ({"max_samples": 301}, "at most the 300 rows"),
        ({"max_features": 1.5}, "max_features must be a fraction"),
        ({"bootstrap": "no"}, "True or False"),
        ({"bootstrap": False, "oob_score": True}, "needs rows left out"),
        ({"n_jobs": 0}, "n_jobs"),
        ({"estimator": LogisticRegression()}, "scikit-learn regressor"),
        ({"estimator": GBDTRegressor(monotonic_cst={0: 1}), "max_features": 2}, "monotonic_cst"),
        ({"max_sample": 3}, "max_samples"),
    ],
)
def test_invalid_parameter_is_rejected(parameters, message):
    with pytest.raises(ValueError, match=message):
        BaggingRegressor().set_params(**parameters).fit(X, y)


@pytest.mark.parametrize("invalid_weight", [-1, np.nan, np.inf])
def test_invalid_sample_weight_is_rejected(invalid_weight):
    with pytest.raises(ValueError, match=r"sample_weight .* row 7"):
        BaggingRegressor().fit(X, y, np.where(np.arange(300) == 7, invalid_weight, 1))


def test_pickle_round_trips_and_save_is_rejected(tmp_path):
    table, labels = load_iris(return_X_y=True)
    model = BaggingClassifier(n_estimators=3).fit(table, labels)
    with pytest.raises(TypeError, match="use pickle"):
        model.save(tmp_path / "model")
    assert (pickle.loads(pickle.dumps(model)).predict(table) == model.predict(table)).all()


def test_deep_ensemble_std_increases_with_distance_from_training_data(capsys):
    runpy.run_path(str(Path(__file__).parents[2] / "examples" / "deep_ensemble.py"))
    stds = [float(line.split()[1]) for line in capsys.readouterr().out.splitlines()[2:]]
    assert stds == sorted(stds)
    assert stds[-1] > 5 * stds[0] > 0
