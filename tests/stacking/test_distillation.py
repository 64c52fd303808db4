"""Distillation, model soups and serving_cost."""

import copy
import pickle
import time

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse
from sklearn.datasets import make_friedman1
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import log_loss
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

import gbdt
from bagging import RandomForestRegressor
from gbdt import GBDTClassifier, GBDTRegressor
from stacking import distill, soup
from stacking._synthetic_rows import synthesize_rows
from tests.support.datasets import make_mixed_frame

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

X, y = make_friedman1(1200, 5, noise=1, random_state=0)


def test_synthetic_rows_reduce_student_error():
    teacher = KernelRidge(alpha=0.01, kernel="rbf", gamma=1).fit(X[:200], y[:200])
    residual_stds = [
        np.std(
            distill(teacher, X[:200], synthetic_rows=row_count).predict(X[200:])
            - teacher.predict(X[200:])
        )
        for row_count in (0, None)
    ]
    assert residual_stds[1] < 0.7 * residual_stds[0]


def test_synthetic_rows_interpolate_correlated_columns_with_real_values():
    rng = np.random.default_rng(0)
    values = rng.permutation(300)
    table = pd.DataFrame({"a": values, "b": 2.0 * values, "c": X[:300, 0]})
    table.loc[:9, "c"] = [np.nan, np.inf] * 5
    schema = gbdt.Dataset(table)._full_dataset.schema
    synthetic = synthesize_rows(table, schema, rng.normal(size=300), 5000, rng)
    assert synthetic.dtypes.equals(table.dtypes)
    assert all(synthetic[name].isin(table[name]).all() for name in table)
    assert len(synthetic.drop_duplicates()) > 3000
    # The relation holds if both or neither of the values are swapped: 0.1**2 + 0.9**2.
    assert np.mean(synthetic["b"] == 2 * synthetic["a"]) == pytest.approx(0.82, abs=0.03)


@pytest.mark.parametrize("class_edges", [[14], [12, 17]])
def test_student_preserves_teacher_classes_and_reports_correct_losses(class_edges):
    labels = np.array(["low", "mid", "top"])[np.digitize(y, class_edges)]
    teacher = LogisticRegression().fit(X[:300], labels[:300])
    student = distill(teacher, X[:300], X_val=X[300:], y_val=labels[300:])
    assert np.abs(student.predict_proba(X) - teacher.predict_proba(X)).mean() < 0.015
    restored = gbdt.Model.from_bytes(student.model_.to_bytes())
    assert (restored.predict(X) == student.predict(X)).all()
    assert (student.predict(X) == teacher.predict(X)).mean() > 0.95
    for model, loss in (
        (teacher, student.report_.teacher_loss),
        (student, student.report_.student_loss),
    ):
        assert loss == pytest.approx(log_loss(labels[300:], model.predict_proba(X[300:])))
    assert f"{len(restored.to_bytes()):,}" in str(student.report_)


@pytest.mark.parametrize("container", [pd.DataFrame, pl.from_pandas, pa.table])
def test_distill_accepts_every_frame_type(container):
    frame, signal = make_mixed_frame(600)
    teacher = GBDTRegressor(30).fit(frame, signal).model_
    student = distill(teacher, container(frame), student=GBDTRegressor(60), synthetic_rows=5000)
    assert student.model_.feature_names == teacher.feature_names
    assert student.score(frame, teacher.predict(frame)) > 0.85


def test_student_of_sparse_input_preserves_monotone_constraint():
    table = sparse.csr_array(np.where(X > 0.5, X, 0))
    teacher = RandomForestRegressor(10, monotonic_cst={2: 1}).fit(table, y)
    student = distill(teacher, table, synthetic_rows=3000)
    grid_predictions = [
        student.predict(np.where(np.arange(5) == 2, v, X[:99])) for v in np.linspace(0, 1, 9)
    ]
    assert (np.diff(grid_predictions, axis=0) >= 0).all()


def test_unsupported_teacher_or_student_type_is_rejected():
    with pytest.raises(TypeError, match="probabilities"):
        distill(LinearSVC().fit(X, y > 14), X)
    with pytest.raises(TypeError, match="GBDTRegressor"):
        distill(LinearRegression().fit(X, y), X, student=GBDTClassifier(), synthetic_rows=0)


def fit_network(seed=0, hidden_size=32):
    return MLPRegressor(
        hidden_layer_sizes=[hidden_size], learning_rate_init=0.03, max_iter=30, random_state=seed
    ).fit(X, y)


def fine_tune(base_network, labels):
    network = copy.deepcopy(base_network)
    for _ in range(4):
        network.partial_fit(X, labels)
    return network


def test_uniform_soup_averages_weights_and_greedy_soup_excludes_harmful_models():
    base_network = fit_network()
    models = [fine_tune(base_network, y + shift) for shift in (1, -1, 30)]
    uniform = soup(models)
    for averaged_weights, *model_weights in zip(
        uniform.coefs_, *(model.coefs_ for model in models), strict=True
    ):
        np.testing.assert_allclose(averaged_weights, sum(model_weights) / 3)
    greedy = soup(models, X, y, method="greedy")
    assert sorted(greedy.ingredients_) == [0, 1]
    assert greedy.score(X, y) > max(model.score(X, y) for model in [*models, uniform])


def test_soup_rejects_incompatible_networks():
    base_network = fit_network()
    pipelines = [
        make_pipeline(StandardScaler().fit(X[:row_count]), base_network) for row_count in (50, 99)
    ]
    cases = {
        "starting point": [base_network, fit_network(1)],
        "layers": [base_network, fit_network(0, 9)],
        "preprocessing": pipelines,
    }
    for message, models in cases.items():
        with pytest.raises(ValueError, match=message):
            soup(models)
    with pytest.raises(TypeError, match="LinearRegression"):
        soup([base_network, LinearRegression().fit(X, y)])
    np.testing.assert_allclose(
        soup([pipelines[0], copy.deepcopy(pipelines[0])]).predict(X), pipelines[0].predict(X)
    )


class SlowPredictor:
    def predict(self, X):
        time.sleep(0.002 + 1e-5 * len(X))


def test_serving_cost_measures_any_model():
    cost = gbdt.serving_cost(SlowPredictor(), X, seconds=0.05)
    assert 0.002 <= cost.latency <= cost.slow_latency
    assert 1 / cost.latency < cost.throughput <= len(X) / 0.014
    assert cost.bytes == len(pickle.dumps(SlowPredictor()))
    booster = GBDTRegressor(3).fit(X, y, offset=1)
    assert gbdt.serving_cost(booster, X, seconds=0.01, offset=0).bytes == len(
        booster.model_.to_bytes()
    )


def test_student_uses_only_teacher_columns_and_log_loss():
    frame, signal = make_mixed_frame(300)
    teacher = gbdt.GBDTClassifier(5).fit(frame, 1 + (signal > 0)).model_
    student = distill(teacher, frame.assign(target=signal), student=gbdt.GBDTClassifier(5))
    assert student.model_.feature_names == list(frame)
    assert student.model_.metadata["loss"] == "log_loss"
