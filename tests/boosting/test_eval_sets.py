"""Named evaluation sets, the log, the progress bar and training sessions."""

import multiprocessing
import pickle
import re

import numpy as np
import pytest
from sklearn.metrics import log_loss, mean_absolute_error, mean_squared_error, roc_auc_score
from sklearn.model_selection import TimeSeriesSplit

import gbdt

RNG = np.random.default_rng(0)
X = RNG.normal(size=(600, 3))
Y = X[:, 0] * X[:, 1] + X[:, 2] + RNG.normal(size=600) / 2
LABELS = np.where(Y > 0, "yes", "no")
WEIGHTS = RNG.integers(0, 3, 600).astype(float)
OFFSETS = RNG.normal(size=600) / 4
TRAIN, FIRST, SECOND = slice(0, 300), slice(300, 450), slice(450, 600)


def test_each_round_of_each_set_matches_staged_predictions():
    options = {"sample_weight": WEIGHTS[SECOND], "offset": OFFSETS[SECOND]}
    eval_sets = {
        "first": (X[FIRST], Y[FIRST], {"offset": OFFSETS[FIRST]}),
        "second": (X[SECOND], Y[SECOND], options),
    }
    model = gbdt.GBDTRegressor(8, metric=["mse", mean_absolute_error])
    rounds = []
    model.fit(
        X[TRAIN], Y[TRAIN], offset=OFFSETS[TRAIN], eval_sets=eval_sets, callbacks=rounds.append
    )
    assert list(model.history_) == ["training", "first", "second"]
    for name, rows, weights in ("first", FIRST, None), ("second", SECOND, WEIGHTS[SECOND]):
        stages = list(model.staged_predict(X[rows], offset=OFFSETS[rows]))
        for key, metric in (
            ("mse", mean_squared_error),
            ("mean_absolute_error", mean_absolute_error),
        ):
            expected = [metric(Y[rows], stage, sample_weight=weights) for stage in stages]
            np.testing.assert_allclose(model.history_[name][key][1:], expected)
            np.testing.assert_allclose([state.metrics[name][key] for state in rounds], expected)


@pytest.mark.parametrize(
    "parameters",
    [
        {"n_estimators": 30, "n_iter_no_change": 3},
        {"n_estimators": 30, "cv": TimeSeriesSplit(2)},
        {"effort": "quick"},
        {"learning_rate": 0.4, "cv": 2, "n_iter_no_change": 3},
    ],
)
def test_sets_leave_the_model_unchanged_and_describe_the_final_model(parameters):
    model = gbdt.GBDTClassifier(**parameters, n_jobs=1)
    expected_bytes = model.fit(X[TRAIN], LABELS[TRAIN]).model_.to_bytes()
    model.fit(X[TRAIN], LABELS[TRAIN], eval_sets={"test": (X[FIRST], LABELS[FIRST])})
    assert model.model_.to_bytes() == expected_bytes
    history = model.history_["test"]["log_loss"]
    expected = log_loss(LABELS[FIRST], model.predict_proba(X[FIRST]))
    assert history[model.n_iter_] == pytest.approx(expected)
    assert history[model.n_iter_ + 1] == pytest.approx(expected, rel=0.25)
    assert len(history) == len(model.history_["validation"]["log_loss"])


def test_training_metrics_overrides_the_default():
    model = gbdt.GBDTClassifier(3, metric="auc", training_metrics=False)
    model.fit(X[TRAIN], LABELS[TRAIN], eval_sets={"test": (X[FIRST], LABELS[FIRST])})
    assert list(model.history_) == ["test"]
    model = gbdt.GBDTClassifier(effort="quick", training_metrics=True).fit(X, LABELS)
    expected = log_loss(LABELS, model.predict_proba(X))
    assert model.history_["training"]["log_loss"][model.n_iter_] == pytest.approx(expected)


def test_warm_start_evaluates_the_existing_trees():
    model = gbdt.GBDTRegressor(4, warm_start=True).fit(X[TRAIN], Y[TRAIN])
    expected = mean_squared_error(Y[FIRST], model.predict(X[FIRST]))
    model.set_params(n_estimators=6).fit(X[TRAIN], Y[TRAIN], eval_sets={"a": (X[FIRST], Y[FIRST])})
    assert model.history_["a"]["mse"][0] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("eval_sets", "message"),
    [
        ([(X, Y)], "eval_sets must map names to tuples"),
        ({"a": X}, "eval_sets['a'] must be (X, y)"),
        ({"a": (X, Y, {"qid": Y})}, "eval_sets['a'] has the option 'qid'"),
        ({"validation": (X, Y)}, "cannot use the name 'validation'"),
        ({"a": (X, Y * np.nan)}, "y of eval_sets['a'] is missing (NaN) in row 0"),
        ({"a": (X, np.c_[Y, Y])}, "y of eval_sets['a'] has 2 columns"),
        ({"a": (X, Y, {"offset": Y})}, "offset and offset of eval_sets['a'] must be given"),
    ],
)
def test_invalid_set_is_named(eval_sets, message):
    with pytest.raises(ValueError, match=re.escape(message)):
        gbdt.GBDTRegressor(2).fit(X, Y, eval_sets=eval_sets)


def test_log_has_every_period_and_the_last_round(capsys):
    model = gbdt.GBDTRegressor(7, log_period=3).fit(X, Y, eval_sets={"test": (X, Y)})
    history = model.history_["test"]["mse"]
    expected = [f"Round {number}: test mse {history[number]:.6g}" for number in (3, 6, 7)]
    assert capsys.readouterr().err.splitlines() == expected


def test_automatic_progress_bar_ends_at_its_total(capsys):
    model = gbdt.GBDTRegressor(effort="quick", verbose=True).fit(X, Y)
    round_count = len(model.history_["validation"]["mse"]) - 1
    assert f"{round_count}/{round_count}" in capsys.readouterr().err


def test_session_matches_fit_in_every_round():
    estimator = gbdt.GBDTClassifier(4, subsample=0.5, metric="auc")
    eval_sets = {"test": (X[FIRST], LABELS[FIRST])}
    with estimator.start_training(X[TRAIN], LABELS[TRAIN], eval_sets=eval_sets) as session:
        for round_count in range(1, 5):
            assert session.train_round()
            assert session.round_count == round_count
            expected = gbdt.GBDTClassifier(round_count, subsample=0.5).fit(X[TRAIN], LABELS[TRAIN])
            assert session.get_model().to_bytes() == expected.model_.to_bytes()
            scores = expected.decision_function(X[FIRST])
            np.testing.assert_allclose(session.get_raw_scores("test"), scores)
            np.testing.assert_allclose(
                session.get_predictions("test"), expected.predict_proba(X[FIRST])
            )
            auc = roc_auc_score(LABELS[FIRST], scores)
            assert session.compute_metrics("test") == {"auc": pytest.approx(auc)}
        with pytest.raises(ValueError, match="n_estimators=4 is the round limit"):
            session.train_round()
        with pytest.raises(ValueError, match="no evaluation set called 'other'"):
            session.compute_metrics("other")
        with pytest.raises(TypeError, match="cannot be pickled"):
            pickle.dumps(session)
    assert not hasattr(estimator, "classes_")
    with pytest.raises(ValueError, match="is closed"):
        session.train_round()


def test_session_computes_no_metric_unless_requested_and_keeps_its_model_after_a_failure():
    def compute_failing_error(y, predictions):
        raise AssertionError

    failures = []

    def compute_gradients(y, raw_scores):
        if failures:
            raise failures[0]
        return raw_scores - y, None

    estimator = gbdt.GBDTRegressor(9, loss=compute_gradients, metric=compute_failing_error)
    session = estimator.start_training(X, Y, eval_sets={"test": (X, Y)})
    session.train_round()
    failures.append(ZeroDivisionError())
    with pytest.raises(ZeroDivisionError):
        session.train_round()
    with pytest.raises(ValueError, match="a round of this session has failed"):
        session.train_round()
    assert len(session.get_model().trees()) == 1


@pytest.mark.parametrize(
    "parameters",
    [{"n_estimators": "auto"}, {"early_stopping": True}, {"cv": 2}, {"time_limit": 5}],
)
def test_session_rejects_the_parameters_of_a_loop(parameters):
    with pytest.raises(ValueError, match=f"^{next(iter(parameters))} .* training session"):
        gbdt.GBDTRegressor(**{"n_estimators": 5} | parameters).start_training(X, Y)


def test_forked_child_reads_the_model_of_a_session_and_closes_it():
    table = np.tile(X, (20, 1))  # enough rows to start the threads
    session = gbdt.GBDTRegressor(9, n_jobs=2).start_training(table, table[:, 0])
    session.train_round()

    def use_session():
        with pytest.raises(ValueError, match="cannot be used in a forked child"):
            session.train_round()
        assert session.get_model().n_rounds == 1
        session.close()

    child = multiprocessing.get_context("fork").Process(target=use_session, daemon=True)
    child.start()
    child.join(timeout=60)
    assert child.exitcode == 0
    assert session.train_round()
