"""Generic serialization and copying give a result or an exception, and never abort the process."""

import copy
import pickle

import numpy as np
import pytest
from sklearn.linear_model import Ridge

import bagging
import gbdt
import stacking
from gbdt import _core
from gbdt._data.tables import make_source
from gbdt._data.training_input import TrainingInput
from tests.golden.write import predict_rows
from tests.support.datasets import make_mixed_frame
from tests.support.estimators import FAMILIES, fit_clone, make_estimator

X, Y = make_mixed_frame(120)
Y -= np.median(Y)
PROTOCOLS = range(pickle.HIGHEST_PROTOCOL + 1)
BOUND_CLASSES = [value for value in vars(_core).values() if isinstance(value, type)]
COPY_FUNCTIONS = [
    copy.copy,
    copy.deepcopy,
    *(lambda value, p=protocol: pickle.loads(pickle.dumps(value, p)) for protocol in PROTOCOLS),
]


def copy_with_skops(value):
    skops_io = pytest.importorskip("skops.io")
    data = skops_io.dumps(value)
    return skops_io.loads(data, trusted=skops_io.get_untrusted_types(data=data))


@pytest.mark.parametrize("bound_class", BOUND_CLASSES)
def test_bound_class_cannot_be_allocated_without_construction(bound_class):
    with pytest.raises(TypeError):
        bound_class.__new__(bound_class)


def test_bound_objects_reject_pickling_and_copying():
    predictor = gbdt.GBDTRegressor(1).fit(X, Y).model_._predictor
    objective = _core.Objective(TrainingInput(None, _core.Task.regression, Y), {})
    source, dataset = make_source(X, None, 1), gbdt.Dataset(X)._full_dataset
    for instance in (predictor, predictor.schema, source, dataset, objective):
        for function in (*COPY_FUNCTIONS, type(instance).__reduce__):
            with pytest.raises(TypeError, match=f"pickle or copy.*{type(instance).__name__}"):
                function(instance)


@pytest.mark.parametrize("enum", [cls for cls in BOUND_CLASSES if hasattr(cls, "__members__")])
def test_bound_enums_round_trip(enum):
    for member in enum.__members__.values():
        assert all(function(member) == member for function in COPY_FUNCTIONS)


def test_model_and_dataset_round_trip():
    model, dataset = gbdt.GBDTRegressor(2).fit(X, Y).model_, gbdt.Dataset(X[["x", "z"]].to_numpy())
    for function in (*COPY_FUNCTIONS, copy_with_skops):
        assert function(model).to_bytes() == model.to_bytes()
        assert function(dataset).shape == dataset.shape


@pytest.mark.parametrize("suffix", ["Regressor", "Classifier"])
@pytest.mark.parametrize("family", FAMILIES)
def test_skops_round_trips_each_estimator(family, suffix):
    fitted = fit_clone(make_estimator(family, suffix), X, Y)
    expected = predict_rows(fitted, X)
    np.testing.assert_array_equal(predict_rows(copy_with_skops(fitted), X), expected)


@pytest.mark.parametrize(
    ("estimator", "arguments"),
    [
        (gbdt.GBDTRanker(2), {"qid": np.arange(120) // 10}),
        (gbdt.AdaBoostRegressor(Ridge(), n_estimators=2), {}),
        (bagging.RandomForestClassifier(9, oob_score=True), {}),
        (bagging.BaggingClassifier(n_estimators=9, oob_score=True), {}),
        (stacking.StackingRegressor([("ridge", Ridge())], cv=2), {}),
        (stacking.StackingClassifier(cv=2), {}),
    ],
    ids=lambda value: type(value).__name__,
)
def test_skops_round_trips_other_fitted_state(estimator, arguments):
    table = X[["x"]]
    fitted = estimator.fit(table, (Y > 0).astype(int), **arguments)
    expected = predict_rows(fitted, table)
    np.testing.assert_array_equal(predict_rows(copy_with_skops(fitted), table), expected)
