"""The stacking estimators: the scikit-learn API, parameters, failures and examples."""

import runpy
import sys
from pathlib import Path

import numpy as np
import pytest
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.dummy import DummyRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.svm import LinearSVC
from sklearn.utils.estimator_checks import parametrize_with_checks

import gbdt
from gbdt import GBDTClassifier, GBDTRegressor
from stacking import MemberFailedWarning, StackingClassifier, StackingRegressor
from tests.support.stacks import NATIVE_LEARNERS, SKLEARN_LEARNERS, X, y


class FailingRegressor(RegressorMixin, BaseEstimator):
    def fit(self, X, y):
        raise RuntimeError("simulated failure")


@parametrize_with_checks(
    [
        StackingRegressor([("a", GBDTRegressor(20))], cv=2, n_jobs=1),
        StackingClassifier([("a", LogisticRegression()), ("b", GBDTClassifier(5))], cv=2, n_jobs=1),
    ],
    expected_failed_checks=lambda _: dict.fromkeys(
        [
            "check_sample_weight_equivalence_on_dense_data",
            "check_sample_weight_equivalence_on_sparse_data",
        ],
        "weights are rescaled to mean 1",
    ),
)
@pytest.mark.filterwarnings("ignore")
def test_scikit_learn_estimator_checks(estimator, check):
    check(estimator)


def test_failed_learner_is_reported_and_zero_weight_learner_is_dropped():
    base_learners = [
        ("failing", FailingRegressor()),
        ("biased", DummyRegressor(strategy="constant", constant=1e3)),
        *SKLEARN_LEARNERS,
    ]
    with pytest.warns(MemberFailedWarning, match="'failing'.*simulated failure"):
        stack = StackingRegressor(base_learners).fit(X, y)
    assert list(stack.named_estimators_) == ["linear", "tree"]
    assert "simulated failure" in repr(stack.leaderboard_)
    with pytest.raises(RuntimeError, match="simulated failure"):
        stack.set_params(estimators=base_learners[:1]).fit(X, y)
    assert stack.score(X, y) > 0.7


def test_data_is_binned_once_for_all_native_learners(monkeypatch):
    calls, bin_table = [], gbdt.Dataset._bin_table
    monkeypatch.setattr(gbdt.Dataset, "_bin_table", lambda self: calls.append(bin_table(self)))
    StackingRegressor(NATIVE_LEARNERS).fit(X, y)
    assert len(calls) == 1


@pytest.mark.parametrize("base_learners", [None, NATIVE_LEARNERS])
def test_monotone_constraint_is_enforced_or_rejected(base_learners):
    stack = StackingRegressor(base_learners, monotonic_cst={0: -1}, cv=2, time_limit=2).fit(X, y)
    grid_predictions = [
        stack.predict(np.column_stack([np.full(99, v), X[:99, 1:]])) for v in np.linspace(0, 1, 9)
    ]
    assert (np.diff(grid_predictions, axis=0) <= 0).all()
    for parameters in (
        {"layers": 2},
        {"final_estimator": Ridge()},
        {"estimators": [("a", Ridge())]},
    ):
        with pytest.raises(ValueError, match="monotonic_cst"):
            clone(stack).set_params(**parameters).fit(X, y)


def test_default_stack_fits_thirty_rows_and_a_constant_target():
    table = np.arange(30.0)[:, None]
    assert StackingClassifier(cv=3).fit(table, table[:, 0] > 14).score(table, table[:, 0] > 14) == 1
    np.testing.assert_allclose(StackingRegressor(cv=3).fit(table, [7] * 30).predict(table), 7)
    assert set(StackingClassifier(cv=3).fit(table, ["a"] * 30).predict(table)) == {"a"}


def test_grid_search_sets_base_learner_parameters():
    grid = {"tree__max_depth": [1, 5], "linear": ["drop", Ridge()]}
    search = GridSearchCV(StackingRegressor(SKLEARN_LEARNERS, cv=2), grid, cv=2).fit(X, y)
    assert search.best_params_["tree__max_depth"] == 5
    assert search.best_params_["linear"] != "drop"


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"cv": "prefit"}, "FrozenEstimator"),
        ({"cv": 1}, "cv must be"),
        ({"cv": KFold(2), "n_repeats": 2}, "n_repeats"),
        ({"passthrough": True}, "passthrough needs"),
        ({"final_estimator": "mean"}, "final_estimator"),
        ({"estimators": [Ridge()]}, "list of"),
        ({"estimators": [("a", LinearSVC())]}, "regressor"),
        ({"time_limit": 0}, "time_limit"),
        ({"layers": 0}, "layers"),
    ],
)
def test_invalid_parameter_is_rejected(parameters, message):
    with pytest.raises(ValueError, match=message):
        StackingRegressor(**parameters).fit(X, y)


def test_house_prices_example_runs(monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["house_prices.py", "--seconds", "1.5"])
    runpy.run_path(str(Path(__file__).parents[2] / "examples/house_prices.py"), run_name="__main__")
    errors = {
        line[:16].strip(): float(line[16:28]) for line in capsys.readouterr().out.splitlines()[-5:]
    }
    assert max(errors["stack"], errors["student"]) < errors["forest"]


def test_frozen_classifier_preserves_its_class_labels():
    signs = np.where(y > 14, 1, -1)
    linear_model = LogisticRegression().fit(X[:250], signs[:250])
    stack = StackingClassifier([("linear", FrozenEstimator(linear_model))]).fit(
        X[250:], signs[250:]
    )
    np.testing.assert_array_equal(stack.predict(X), linear_model.predict(X))


def test_frozen_regressor_can_be_stacked():
    linear_model = Ridge().fit(X[:250], y[:250])
    stack = StackingRegressor([("linear", FrozenEstimator(linear_model))]).fit(X[250:], y[250:])
    np.testing.assert_allclose(stack.predict(X), linear_model.predict(X))
