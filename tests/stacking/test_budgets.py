"""Time limits, latency budgets and interruption of stacks."""

from dataclasses import replace
from functools import partial, wraps
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from sklearn import ensemble
from sklearn.datasets import make_friedman1
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import KFold, TimeSeriesSplit

from bagging import ExtraTreesRegressor, RandomForestRegressor
from gbdt import GBDTClassifier, GBDTRegressor
from gbdt._model import get_predict_method
from stacking import (
    StackingClassifier,
    StackingRegressor,
    _base_learner,
    _iterative_learners,
    _layer_trainer,
    _lockstep,
    _portfolio,
    _stacking,
    _trainer,
)
from stacking._portfolio import estimate_max_fold_count
from tests.support.stacks import SKLEARN_LEARNERS, X, get_leaderboard, y
from tests.support.subprocesses import run_python

TIMED_MODULES = _base_learner, _layer_trainer, _lockstep, _portfolio, _stacking, _trainer


@pytest.fixture
def simulated_clock(monkeypatch):
    """Replace the clock of `stacking` with one that only training advances, by fixed costs.

    A boosting round or a learner step costs 20 ms, and a forest uses its entire `time_limit`.
    The native `time_limit` reads the system clock, so it is enforced here instead.
    """
    clock = SimpleNamespace(seconds=0.0, time=lambda: clock.seconds)
    for module in TIMED_MODULES:
        monkeypatch.setattr(module, "time", clock)

    def wrap_method(estimator_class, name, wrapper):
        method = getattr(estimator_class, name)

        @wraps(method)
        def call_wrapper(self, *args, **kwargs):
            return wrapper(self, partial(method, self, *args), **kwargs)

        monkeypatch.setattr(estimator_class, name, call_wrapper)

    def fit_booster(booster, fit, callbacks, **kwargs):
        deadline = clock.seconds + booster.time_limit

        def advance_clock(_):
            clock.seconds += 0.02
            return clock.seconds >= deadline

        booster.set_params(time_limit=None, effort="default", learning_rate=0.3)
        callbacks = [callbacks] if callable(callbacks) else callbacks
        return fit(callbacks=[advance_clock, *callbacks], **kwargs)

    def fit_forest(forest, fit, **kwargs):
        clock.seconds += forest.time_limit
        forest.set_params(time_limit=None, n_estimators=2)
        return fit(**kwargs)

    def run_step(learner, step):
        clock.seconds += 0.02
        step()

    def measure_costs(base_learner, *args):
        measure_actual_costs(base_learner, *args)
        base_learner.row_seconds = 1e-6

    monkeypatch.setattr(_iterative_learners.MLPLearner, "_HIDDEN_SIZES", (16,))
    measure_actual_costs = _layer_trainer.measure_costs
    monkeypatch.setattr(_layer_trainer, "measure_costs", measure_costs)
    wrap_method(GBDTRegressor, "fit", fit_booster)
    for forest_class in (ExtraTreesRegressor, RandomForestRegressor):
        wrap_method(forest_class, "fit", fit_forest)
    for learner_class in (_iterative_learners.MLPLearner, _iterative_learners.LinearLearner):
        wrap_method(learner_class, "run_step", run_step)
    return clock


@pytest.mark.parametrize("parameters", [{"refit": True}, {"cv": TimeSeriesSplit(3)}, {"cv": 0.2}])
@pytest.mark.filterwarnings("error::stacking.MemberFailedWarning")
def test_default_stack_respects_time_limit_for_any_splits(parameters, simulated_clock):
    table, labels = make_friedman1(7000, 20, noise=1, random_state=0)
    stack = StackingRegressor(time_limit=5, n_jobs=1, **parameters)
    stack.fit(table[:5000], labels[:5000])
    assert 0 < simulated_clock.seconds <= 5
    assert stack.score(table[5000:], labels[5000:]) > 0.85


def test_max_fold_count_of_a_wide_frame_is_independent_of_dtype():
    frame = pd.DataFrame(np.eye(20, 1100)).mask(np.eye(20, 1100, 1) > 0)
    assert estimate_max_fold_count(frame.astype("Float64"), 2, 1) == estimate_max_fold_count(
        frame, 2, 1
    )


def test_latency_budget_excludes_slow_learners():
    slow_learner = ensemble.ExtraTreesRegressor(40, random_state=0)
    stack = StackingRegressor(
        [("slow", slow_learner), *SKLEARN_LEARNERS], cv=2, latency_budget=10
    ).fit(X, y)
    latencies = get_leaderboard(stack).latency
    assert get_leaderboard(stack).weight["slow"] > 0.5
    stack.set_params(
        latency_budget=(latencies["slow"] * (latencies["linear"] + latencies["tree"])) ** 0.5
    ).fit(X, y)
    assert "slow" not in stack.named_estimators_
    assert get_leaderboard(stack).latency["stack"] <= stack.latency_budget
    with pytest.raises(ValueError, match="fastest base learner"):
        stack.set_params(latency_budget=1e-9).fit(X, y)


def test_keyboard_interrupt_stops_fold_threads():
    source = """
        import os, signal, threading, numpy as np, gbdt, stacking
        X = np.random.default_rng(0).random((20_000, 20))
        stack = stacking.StackingRegressor([("a", gbdt.GBDTRegressor(10**6))], n_jobs=2)
        timer = threading.Timer(0.5, os.kill, (os.getpid(), signal.SIGINT))
        try:
            timer.start()
            stack.fit(X, X[:, 0])
        except KeyboardInterrupt:
            timer.join()
            print([t.name for t in threading.enumerate() if "Pool" in t.name])"""
    assert run_python(source) == "[]"


@pytest.mark.parametrize("is_classification", [False, True])
def test_stack_with_time_for_one_learner_equals_the_default_booster(is_classification, monkeypatch):
    booster_class = GBDTClassifier if is_classification else GBDTRegressor
    stack_class = StackingClassifier if is_classification else StackingRegressor
    table, labels = X[:80, :3], y[:80] > 14 if is_classification else y[:80]
    expected = get_predict_method(booster_class(n_jobs=1).fit(table, labels))(X[:, :3])
    clock, fit = SimpleNamespace(seconds=0.0, time=lambda: clock.seconds), booster_class.fit

    def fit_until_deadline(booster, *args, **kwargs):
        clock.seconds += booster.time_limit
        return fit(booster, *args, **kwargs)

    for module in TIMED_MODULES:
        monkeypatch.setattr(module, "time", clock)
    monkeypatch.setattr(booster_class, "fit", fit_until_deadline)
    stack = stack_class(time_limit=1000, n_jobs=1).fit(table, labels)
    assert clock.seconds > 900
    np.testing.assert_allclose(get_predict_method(stack)(X[:, :3]), expected, rtol=1e-9)


def test_layer_is_validated_when_measured_fit_times_are_zero(monkeypatch):
    """On Windows, time.time() advances in steps of 1/64 s."""
    for module in TIMED_MODULES:
        monkeypatch.setattr(module, "time", SimpleNamespace(time=lambda: 0.0))
    labels = np.repeat(np.random.default_rng(0).normal(size=6), 30)
    base_learners = [("mean", DummyRegressor()), ("linear", LinearRegression())]
    stack = StackingRegressor(base_learners, layers=2, cv=KFold(6)).fit(np.zeros((180, 1)), labels)
    assert "on unseen rows" in get_leaderboard(stack).note["layer 2"]


def test_learners_use_the_holdout_of_a_booster_that_predicts_few_rows(monkeypatch):
    specs = _portfolio.make_first_layer_specs(None)
    holdout_booster = replace(specs[0], train=partial(specs[0].train, effort="quick"))
    monkeypatch.setattr(_portfolio, "make_first_layer_specs", lambda _: [holdout_booster, specs[2]])
    table = np.random.default_rng(0).normal(size=(21_000, 3))
    stack = StackingRegressor(time_limit=None, n_jobs=1).fit(table, table.sum(axis=1))
    assert 0.05 < np.mean(~np.isnan(stack.oof_prediction_)) < 0.25
    assert len(stack.named_estimators_["linear"]) == 1  # refitted on all rows
