"""Stacks, students and soups on dates, text, identifiers and strings, in every container."""

import copy
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import Ridge
from sklearn.metrics import r2_score
from sklearn.model_selection import KFold, TimeSeriesSplit
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline

import gbdt
from bagging import RandomForestRegressor
from gbdt import GBDTRegressor
from stacking import MemberFailedWarning, StackingRegressor, distill, soup
from stacking._base_learner import ResourceBudget
from stacking._layer_data import LayerData, make_layer_data
from stacking._portfolio import make_first_layer_specs
from tests.support import libgbdt

GRADES = pd.CategoricalDtype(["poor", "fair", "good"], ordered=True)
NATIVE_LEARNERS = [("booster", GBDTRegressor(30)), ("forest", RandomForestRegressor(5))]


def make_orders(row_count, seed):
    """Return a frame and a target. Every column except `order` explains similar variance."""
    rng = np.random.default_rng(seed)
    seconds = 1704067200 + rng.integers(366 * 86400, size=row_count)
    times = pd.to_datetime(seconds, unit="s", utc=True).tz_convert("Asia/Tokyo")
    is_positive, grades = rng.random(row_count) < 0.5, rng.integers(3, size=row_count)
    words = rng.choice([f"word{index}" for index in range(50)], (row_count, 6))
    prices = rng.choice(np.arange(10_000, 100_000), row_count, replace=False)
    X = pd.DataFrame(
        {
            "time": times,
            "review": [" ".join(row) for row in np.c_[words, np.where(is_positive, "good", "bad")]],
            "order": [f"order-{seed}-{index:04}x" for index in rng.permutation(row_count)],
            "price": prices.astype(str),
            "grade": pd.Categorical.from_codes(grades, dtype=GRADES),
        }
    )
    y = 2 * (times.day_of_week >= 5) + 2 * is_positive + prices / 25_000 + grades
    return X, y + rng.normal(scale=0.1, size=row_count)


X_TRAIN, Y_TRAIN = make_orders(300, 0)
X_TEST, Y_TEST = make_orders(300, 1)


def assert_stores_no_values(estimator):
    for content in (estimator.model_.to_bytes(), pickle.dumps(estimator)):
        for name in ("review", "order"):
            assert not any(value.encode() in content for value in X_TRAIN[name])
    assert set(estimator.model_.categories) <= {X_TRAIN.columns.get_loc("grade")}


def make_text_pipeline(regressor):
    return make_pipeline(make_column_transformer((TfidfVectorizer(), "review")), regressor)


@pytest.fixture(scope="module")
def default_stack():
    return StackingRegressor(cv=3, layers=1, time_limit=None, n_jobs=1).fit(X_TRAIN, Y_TRAIN)


def test_default_stack_learns_every_column_kind_and_stores_no_text(default_stack):
    assert not any(row["note"] for row in default_stack.leaderboard_)
    assert default_stack.score(X_TEST, Y_TEST) > 0.9  # at most 0.82 without one of the columns
    assert_stores_no_values(default_stack)


def test_default_stack_predictions_match_base_learners_and_c_api(default_stack):
    expected = default_stack._stack.predict(X_TEST, 1)
    handle = libgbdt.load_model(default_stack.model_)
    np.testing.assert_allclose(
        libgbdt.predict(handle, libgbdt.make_arrow_table(pa.table(X_TEST))), expected
    )
    restored = pickle.loads(pickle.dumps(default_stack))
    np.testing.assert_allclose(restored.predict(X_TEST), expected[:, 0])


@pytest.mark.parametrize("name", ["linear", "network"])
def test_encoded_learner_reads_local_date_parts_and_ignores_text(name):
    y = 1.0 * (X_TRAIN["time"].dt.day_of_week >= 5).to_numpy()
    layer_data, _ = make_layer_data(LayerData(X_TRAIN, y, np.ones(len(y)), None, 0, 0.1, 1, 0))
    [spec] = (spec for spec in make_first_layer_specs(None) if spec.name == name)
    [model] = spec.train(layer_data, ResourceBudget(np.inf, 1, False)).models
    assert r2_score(X_TEST["time"].dt.day_of_week >= 5, model.predict(X_TEST)) > 0.85
    inputs = {slot for node in model._predictor.get_nodes() for slot in node.get("inputs", [])}
    assert not inputs & {X_TRAIN.columns.get_loc("review"), X_TRAIN.columns.get_loc("order")}


@pytest.mark.parametrize(
    "text_features", ["auto", ["review", "order"], [False, True, True, False, False]]
)
def test_layers_and_final_estimator_merge_into_one_model(text_features):
    stack = StackingRegressor(
        NATIVE_LEARNERS,
        GBDTRegressor(30),
        cv=3,
        layers=2,
        passthrough=True,
        text_features=text_features,
    ).fit(X_TRAIN, Y_TRAIN)
    np.testing.assert_allclose(stack.model_.predict(X_TEST), stack._stack.predict(X_TEST, 1)[:, 0])
    assert_stores_no_values(stack)


@pytest.mark.parametrize("dtype", ["datetime64[ns]", "timedelta64[ns]"])
def test_time_array_keeps_its_unit_with_passthrough(dtype):
    X, y = (np.arange(100)[:, None] * 10**14).astype(dtype), np.arange(100.0)
    stack = StackingRegressor(NATIVE_LEARNERS[:1], GBDTRegressor(30), cv=2, passthrough=True)
    np.testing.assert_allclose(stack.fit(X, y).model_.predict(X), stack._stack.predict(X, 1)[:, 0])


def test_text_features_overrides_the_inferred_kind():
    stack = StackingRegressor(NATIVE_LEARNERS, cv=2, text_features=["review"]).fit(X_TRAIN, Y_TRAIN)
    assert list(stack.model_.categories) == [X_TRAIN.columns.get_loc("order")]


@pytest.mark.parametrize("parameters", [{}, {"categorical_features": ["x"]}])
def test_every_fold_has_the_schema_of_the_full_table(parameters):
    """Without the last row, `amount` would be numeric, and that row could not be predicted."""
    X = pd.DataFrame({"amount": [*map(str, range(59)), "unknown"], "x": np.arange(60) % 2})
    base_learners = [("booster", GBDTRegressor(5, **parameters))]
    stack = StackingRegressor(base_learners, cv=KFold(3), layers=2).fit(X, np.arange(60.0))
    assert np.isfinite(stack.oof_prediction_).all()
    np.testing.assert_allclose(stack.model_.predict(X), stack._stack.predict(X, 1)[:, 0])


def test_learners_with_different_column_kinds_are_not_merged(tmp_path):
    base_learners = [
        (name, GBDTRegressor(30, text_features=["review", "order", *columns]))
        for name, columns in (("numeric", []), ("text", ["price"]))
    ]
    stack = StackingRegressor(base_learners, GBDTRegressor(5), cv=2).fit(X_TRAIN, Y_TRAIN)
    with pytest.raises(TypeError, match="'text', which reads the columns"):
        stack.save(tmp_path / "stack.gbdt")


def test_failed_learner_leaves_no_text_in_the_pickle():
    stack = StackingRegressor([*NATIVE_LEARNERS, ("ridge", Ridge())], cv=2)
    with pytest.warns(MemberFailedWarning, match="could not convert string to float: 'word"):
        stack.fit(X_TRAIN[["review", "order"]], Y_TRAIN)
    assert_stores_no_values(stack)


CONTAINERS = {
    "polars": pl.from_pandas,
    "arrow": pa.table,
    "dict_of_series": lambda frame: dict(frame.items()),
    "dict_of_lists": lambda frame: frame.to_dict("list"),
    "records": lambda frame: frame.to_dict("records"),
    "dataset": gbdt.Dataset,
    "dataset_of_dict": lambda frame: gbdt.Dataset(frame.to_dict("list")),
}


@pytest.mark.parametrize("cv", [2, TimeSeriesSplit(2)])
@pytest.mark.parametrize("container", CONTAINERS)
def test_every_container_gives_the_same_stack(container, cv):
    frame = X_TRAIN.drop(columns=["grade", "time"]).assign(x=Y_TRAIN.round())
    stack = StackingRegressor(NATIVE_LEARNERS, GBDTRegressor(5), cv=cv, passthrough=True, n_jobs=1)
    expected, expected_features = stack.fit(frame, Y_TRAIN).predict(frame), stack.transform(frame)
    table = CONTAINERS[container](frame)
    np.testing.assert_array_equal(stack.fit(table, Y_TRAIN).predict(table), expected)
    np.testing.assert_array_equal(stack.transform(table), expected_features)


@pytest.mark.parametrize("convert", [pd.DataFrame, pa.table, CONTAINERS["dict_of_series"]])
def test_student_learns_every_column_kind_and_stores_no_text(default_stack, convert):
    student = GBDTRegressor(effort="quick", n_jobs=1)
    student = distill(default_stack, convert(X_TRAIN), student=student, synthetic_rows=4000)
    assert student.score(X_TEST, Y_TEST) > 0.88
    assert_stores_no_values(student)


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas])
def test_student_of_a_pipeline_stores_no_text(convert):
    teacher = make_text_pipeline(Ridge()).fit(convert(X_TRAIN), Y_TRAIN)
    student = distill(teacher, convert(X_TRAIN), student=GBDTRegressor(50), synthetic_rows=2000)
    assert student.score(X_TEST, teacher.predict(convert(X_TEST))) > 0.8
    assert_stores_no_values(student)


def test_student_fits_targets_of_different_scales():
    X = np.random.default_rng(0).normal(size=(1200, 2))
    teacher = Ridge().fit(X, X * [1e9, 1e-3])
    student = distill(teacher, X[:200], synthetic_rows=1000)
    assert r2_score(teacher.predict(X[200:]), student.predict(X[200:])) > 0.95


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_soup_of_text_pipelines_averages_their_networks():
    network = MLPRegressor(hidden_layer_sizes=[4], max_iter=5, warm_start=True, random_state=0)
    first = make_text_pipeline(network).fit(X_TRAIN, Y_TRAIN)
    second = copy.deepcopy(first)
    second[-1].partial_fit(second[:-1].transform(X_TEST), Y_TEST)
    averaged = soup([first, second])
    expected = (first[-1].coefs_[0] + second[-1].coefs_[0]) / 2
    np.testing.assert_allclose(averaged[-1].coefs_[0], expected)
    assert np.isfinite(averaged.predict(X_TEST)).all()
