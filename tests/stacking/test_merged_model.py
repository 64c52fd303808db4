"""The single model that a stack is merged into, and its file."""

import pickle

import numpy as np
import onnxruntime
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse
from sklearn.metrics import log_loss
from sklearn.model_selection import KFold
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import LinearSVC

import gbdt
from bagging import ExtraTreesClassifier
from gbdt import GBDTClassifier, GBDTRegressor
from gbdt._model.dispatch import get_predict_method
from stacking import StackingClassifier, StackingRegressor, _iterative_learners
from stacking._base_learner import predict_outputs
from stacking._feature_encoding import FeatureEncoder
from stacking._layer_data import LayerData, make_layer_data
from tests.support import libgbdt
from tests.support.datasets import make_mixed_frame
from tests.support.stacks import FRAME, LABELS, NATIVE_LEARNERS, SIGNAL, X, get_leaderboard, y


@pytest.fixture(scope="module", params=["regression", "binary", "multiclass"])
def default_stack(request):
    if request.param == "regression":
        return StackingRegressor(cv=3, time_limit=None, layers=1).fit(FRAME, SIGNAL)
    labels = (
        SIGNAL > 1 if request.param == "binary" else np.array([*"cab"])[np.digitize(SIGNAL, [0, 1])]
    )
    return StackingClassifier(cv=3, time_limit=None, layers=1).fit(FRAME, labels)


def predict_matrix(model, table):
    return get_predict_method(model)(table).reshape(table.shape[0], -1)


def test_saved_default_stack_predicts_identically_from_c(default_stack, tmp_path):
    assert {"network", "linear", "booster", "extra_trees"} <= set(
        get_leaderboard(default_stack).loss.dropna().index
    )
    table = make_mixed_frame(700, 1)[0].replace({"m7": "new"})
    expected = predict_matrix(default_stack, table)
    np.testing.assert_allclose(
        default_stack._stack.predict(table, 1), expected, rtol=1e-9, atol=1e-12
    )
    default_stack.save(tmp_path / "stack.gbdt")
    model = gbdt.load(tmp_path / "stack.gbdt")
    np.testing.assert_array_equal(model.predict(table), default_stack.predict(table))
    epoch_table = table.assign(day=table["day"].astype("datetime64[s]").astype(np.int64))
    handle = libgbdt.load_model(model)
    np.testing.assert_array_equal(
        libgbdt.predict(handle, libgbdt.make_column_table(epoch_table)), expected
    )
    np.testing.assert_array_equal(
        libgbdt.predict_rows(handle, epoch_table[:30].to_numpy().tolist()), expected[:30]
    )
    assert pickle.loads(pickle.dumps(default_stack)).model_.to_bytes() == model.to_bytes()
    assert '"linear"' in model.to_json()


@pytest.mark.parametrize(
    "learner_class", [_iterative_learners.MLPLearner, _iterative_learners.LinearLearner]
)
@pytest.mark.parametrize("class_count", [0, 2, 3])
def test_iterative_learner_matches_its_model_and_onnx_export(learner_class, class_count):
    labels = np.digitize(SIGNAL, [1, 2][: class_count - 1]) if class_count else 1e9 + SIGNAL
    table = FRAME.drop(columns="day").assign(x=FRAME["x"] * 1e-40)
    layer_data, rows = make_layer_data(
        LayerData(table, labels, np.ones(500), None, class_count, 2, 1, 0)
    )
    learner = learner_class(
        layer_data, FeatureEncoder(layer_data, np.random.default_rng(0)), rows[:300], 0
    )
    for step_index in range(4):
        learner.run_step(step_index)
    model, test_table = learner.build_model(learner.layers), table[300:]
    predictions = predict_outputs(model, test_table, layer_data.output_count, 1)
    np.testing.assert_allclose(predictions, learner.predict(rows[300:]), rtol=0, atol=1e-4)
    feeds = {
        name: column.to_numpy() for name, column in test_table.fillna({"few": "<missing>"}).items()
    }
    session = onnxruntime.InferenceSession(model.to_onnx().SerializeToString())
    np.testing.assert_allclose(
        session.run(["probabilities" if class_count else "prediction"], feeds)[0], predictions
    )


@pytest.mark.parametrize("final_estimator", ["greedy", "linear", GBDTClassifier(5)])
@pytest.mark.parametrize("container", [pd.DataFrame, pl.from_pandas, pa.table])
def test_native_learners_merge_into_one_model_with_every_class(final_estimator, container):
    labels = np.where(np.arange(500) == 7, 99, np.digitize(SIGNAL, [0, 1]))
    base_learners = [("a", GBDTClassifier(15)), ("b", ExtraTreesClassifier(9))]
    stack = StackingClassifier(
        base_learners,
        final_estimator,
        cv=KFold(3),
        layers=2,
        passthrough=not isinstance(final_estimator, str),
    )
    table = container(FRAME)
    probabilities = stack.fit(table, labels).predict_proba(table)
    assert stack.classes_.tolist() == [0, 1, 2, 99]
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)
    np.testing.assert_allclose(stack._stack.predict(table, 1), probabilities, atol=1e-9)


def test_non_native_stack_pickles_and_save_error_suggests_distill(tmp_path):
    base_learners = [
        ("svm", LinearSVC(class_weight={"top": 2})),
        ("neighbors", KNeighborsClassifier()),
    ]
    stack = StackingClassifier(base_learners).fit(X, LABELS)
    assert log_loss(LABELS, stack.oof_prediction_) == pytest.approx(
        get_leaderboard(stack).loss["stack"]
    )
    assert stack.named_estimators_["svm"][0].class_weight == {2: 2}
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(stack)).predict(X), stack.predict(X))
    with pytest.raises(TypeError, match=r"'svm', a LinearSVC.*distill"):
        stack.save(tmp_path / "stack.gbdt")


def test_model_is_independent_of_n_jobs_zero_weight_rows_and_sparsity():
    def fit_and_serialize(table, labels, weights=None, n_jobs=None):
        return (
            StackingRegressor(NATIVE_LEARNERS, cv=3, n_jobs=n_jobs)
            .fit(table, labels, weights)
            .model_.to_bytes()
        )

    expected = fit_and_serialize(X[:400], y[:400])
    assert (
        fit_and_serialize(X[:400], y[:400], n_jobs=1)
        == fit_and_serialize(X[:400], y[:400], n_jobs=7)
        == expected
    )
    assert (
        fit_and_serialize(X, y, np.arange(500) < 400)
        == fit_and_serialize(sparse.csr_array(X[:400]), y[:400])
        == expected
    )


def test_holdout_stack_merges_into_one_model_with_all_categories():
    table = np.column_stack([X, np.arange(500) % 200])
    stack = StackingRegressor(NATIVE_LEARNERS, GBDTRegressor(9), cv=0.2, passthrough=True)
    stack.fit(gbdt.Dataset(table, categorical_features=[6]), y)
    assert len(stack.model_.categories[6]) == 200
    np.testing.assert_allclose(stack.predict(table), stack._stack.predict(table, 1)[:, 0])
