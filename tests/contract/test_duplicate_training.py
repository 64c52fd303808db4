"""Boosters and bagging keep duplicate rows and repeated entities in one fold or bag."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import log_loss

import gbdt
from bagging import BaggingClassifier
from tests.support.duplicate_rows import make_copied_rows, make_independent_rows, make_repeated_rows


@pytest.mark.parametrize(
    ("kind", "parameters"),
    [
        ("copies", {}),
        ("jitter", {"effort": "quick"}),
        ("changed_value", {"effort": "quick"}),
        ("entities", {"effort": "quick"}),
        ("copies", {"n_estimators": 300, "early_stopping": True}),
        ("entities", {"n_estimators": 300, "cv": 3}),
    ],
)
def test_booster_does_not_overfit_or_inflate_its_validation_score(kind, parameters):
    X, y, _ = make_repeated_rows(kind)
    X_test, y_test = make_independent_rows(np.random.default_rng(1), 3000)
    model = gbdt.GBDTClassifier(**parameters, n_jobs=1).fit(X.to_numpy(), y)
    assert log_loss(y_test, model.predict_proba(X_test)) < 0.7  # a constant predictor scores 0.69
    (validation_loss,) = model.history_["validation"].values()
    assert validation_loss.min() > 0.45  # the true probabilities score 0.56


@pytest.mark.parametrize(("column_count", "noise_scale"), [(1, 0), (2, 0.02), (3, 0.06), (4, 0.1)])
def test_copies_in_a_narrow_table_do_not_cause_overfitting(column_count, noise_scale):
    X, y, _ = make_copied_rows(column_count, [3] * 250, noise_scale)
    X_test, y_test, _ = make_copied_rows(column_count, [1] * 5000)
    model = gbdt.GBDTClassifier(effort="quick", n_jobs=1).fit(X, y)
    assert log_loss(y_test, model.predict_proba(X_test)) < 0.7  # a constant predictor scores 0.69
    (validation_loss,) = model.history_["validation"].values()
    assert validation_loss.min() > 0.55  # the true probabilities score 0.6


def test_category_count_does_not_reveal_oversampled_rows():
    def make_table(seed, row_count):
        rng = np.random.default_rng(seed)
        X, y = make_independent_rows(rng, row_count, -1.5)
        codes = pd.Categorical(rng.integers(600, size=row_count))
        return pd.DataFrame(X).add_prefix("x").assign(code=codes), y

    X, y = make_table(0, 600)
    rows = np.repeat(np.arange(600), 1 + 4 * y)
    X_test, y_test = make_table(1, 3000)
    model = gbdt.GBDTClassifier(60, early_stopping=True, n_jobs=1)
    losses = [
        log_loss(
            y_test,
            model.fit(X[columns].iloc[rows], y[rows]).predict_proba(X_test),
            sample_weight=1 + 4 * y_test,
        )
        for columns in (X.columns, X.columns[:-1])
    ]
    assert losses[0] < 1.04 * losses[1]


def test_duplicated_noise_labels_give_the_loss_of_a_constant():
    rng = np.random.default_rng(0)
    X, y = np.tile(rng.normal(size=(400, 6)), (4, 1)), np.tile(rng.random(400) < 0.5, 4)
    model = gbdt.GBDTClassifier(effort="quick", n_jobs=1).fit(X, y)
    probabilities = model.predict_proba(rng.normal(size=(3000, 6)))
    assert log_loss(rng.random(3000) < 0.5, probabilities) < 0.72


def test_generic_booster_does_not_inflate_its_validation_score():
    X, y, _ = make_repeated_rows("copies")
    model = gbdt.BoostingClassifier(n_estimators=100, early_stopping=True).fit(X, y)
    (validation_loss,) = model.history_["validation"].values()
    assert validation_loss.min() > 0.45


@pytest.mark.parametrize("kind", ["copies", "entities"])
def test_bagging_out_of_bag_score_matches_that_with_true_groups(kind):
    X, y, true_groups = make_repeated_rows(kind)
    model = BaggingClassifier(n_estimators=15, oob_score=True, n_jobs=1)
    expected = model.fit(X, y, groups=true_groups).oob_score_
    assert model.fit(X, y).oob_score_ == pytest.approx(expected, abs=0.05)
