"""Prediction with the first rounds, and slices of rounds."""

import pickle

import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from sklearn.base import clone
from sklearn.ensemble import RandomForestRegressor
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import bagging
import gbdt
import stacking
from gbdt._cli import main
from tests.support import libgbdt

rng = np.random.default_rng(0)
X = rng.normal(size=(300, 4))
y = X @ [2, -1, 1, 0] + rng.normal(size=300) / 3
labels = np.digitize(y, [-1, 1])
FIXED = {"n_estimators": 6, "n_jobs": 1}


@pytest.mark.parametrize(
    ("estimator", "target"),
    [
        (gbdt.GBDTRegressor(**FIXED), y),
        (gbdt.GBDTRegressor(loss="quantile", quantile=[0.2, 0.8], **FIXED), y),
        (gbdt.GBDTClassifier(**FIXED), y > 0),
        (gbdt.GBDTClassifier(**FIXED), labels),
        (gbdt.GBDTClassifier(vector_leaves=True, **FIXED), labels),
        (gbdt.AdaBoostClassifier(**FIXED), y > 0),
        (gbdt.AdaBoostClassifier(**FIXED), labels),
        (gbdt.AdaBoostRegressor(**FIXED), y),
        (gbdt.AdaBoostClassifier(DecisionTreeClassifier(max_depth=1), n_estimators=6), labels),
        (gbdt.AdaBoostRegressor(DecisionTreeRegressor(max_depth=2), n_estimators=6), y),
        (gbdt.BoostingRegressor(DecisionTreeRegressor(max_depth=2), n_estimators=6), y),
    ],
)
def test_first_rounds_equal_a_shorter_fit(estimator, target):
    fitted = clone(estimator).fit(X, target)
    shorter = clone(estimator).set_params(n_estimators=4).fit(X, target)
    for method in ("predict", "predict_proba", "decision_function"):
        if hasattr(fitted, method):
            actual = getattr(fitted, method)(X, n_rounds=4)
            np.testing.assert_allclose(actual, getattr(shorter, method)(X), atol=1e-13)
    with pytest.raises(ValueError, match=r"n_rounds must be None or an integer in \[., 6\], not 7"):
        fitted.predict(X, n_rounds=7)


def test_ranker_predicts_with_the_first_rounds():
    ranker = gbdt.GBDTRanker(**FIXED).fit(X, labels, qid=np.arange(300) // 10)
    assert np.array_equal(ranker.predict(X, n_rounds=2), list(ranker.staged_predict(X))[1])


def test_slices_of_a_fold_average_with_a_linear_term():
    estimator = gbdt.GBDTRegressor(learning_rate=0.3, cv=2, n_jobs=1)
    estimator.fit(X, y + (X[:, 3] > 0) * np.sign(X[:, 2]))
    model = estimator.model_
    assert estimator.chosen_["linear_columns"] > 0
    assert model.n_rounds == estimator.n_iter_ > 2
    assert np.allclose(model.predict(X, n_rounds=2), list(estimator.staged_predict(X))[1])
    base_scores = model[:0].predict_raw(X)
    assert np.ptp(base_scores) == 0
    total = model[::2].predict_raw(X) + model[1::2].predict_raw(X) - base_scores
    assert np.allclose(total, model.predict_raw(X))
    assert model[:].to_bytes() == model.to_bytes()


def test_slices_follow_the_rules_of_sequences():
    model = gbdt.GBDTClassifier(**FIXED).fit(X, labels).model_
    leaves = model.apply(X).reshape(len(X), 6, 3)
    for rounds in [np.s_[1:5:3], np.s_[-2:], np.s_[:99], np.s_[4:2], np.s_[:: 2**70], 2, -1]:
        assert np.array_equal(model[rounds].apply(X).ravel(), leaves[:, rounds].ravel())
    assert pickle.loads(pickle.dumps(model[1:3])).n_rounds == 2
    with pytest.raises(IndexError, match="round 6 is out of range"):
        model[6]
    with pytest.raises(ValueError, match="must be positive"):
        model[::-1]
    for n_rounds in (-1, 2.0, True, "2"):
        with pytest.raises(ValueError, match="n_rounds must be"):
            model.predict(X, n_rounds=n_rounds)


def test_repeated_predictions_reuse_a_bounded_number_of_slices():
    model = gbdt.GBDTRegressor(**FIXED).fit(X, y).model_
    assert model._select_first_rounds(2) is model._select_first_rounds(np.int64(2))
    for n_rounds in range(7):
        assert model.predict(X[:1], n_rounds=n_rounds) == model[:n_rounds].predict(X)[0]
    assert len(model._cached_slices) == 4


def test_slice_of_a_forest_averages_the_selected_trees():
    native = bagging.RandomForestRegressor(5, max_depth=3, random_state=0).fit(X, y)
    source = RandomForestRegressor(5, max_depth=3, random_state=0).fit(X, y)
    for forest, model in [(native, native.model_), (source, gbdt.from_sklearn(source))]:
        expected = np.mean([tree.predict(X) for tree in forest.estimators_[1::2]], axis=0)
        assert np.allclose(model[1::2].predict(X), expected)
        with pytest.raises(ValueError, match="at least one must be selected"):
            model[:0]


def test_imported_models_have_the_rounds_of_their_source():
    parameters = {"objective": "multi:softprob", "num_class": 3, "num_parallel_tree": 2}
    source = xgboost.train(parameters | {"nthread": 1}, xgboost.DMatrix(X, labels), 5)
    expected = source[1:5:2].inplace_predict(X)
    assert np.allclose(gbdt.from_xgboost(source)[1:5:2].predict_proba(X), expected, atol=1e-6)
    for boosting in ("gbdt", "rf"):
        parameters = {"objective": "binary", "sigmoid": 0.2, "boosting": boosting, "verbose": -1}
        parameters |= {"bagging_freq": 1, "bagging_fraction": 0.5, "num_threads": 1}
        source = lightgbm.train(parameters, lightgbm.Dataset(X, y > 0), 5)
        actual = gbdt.from_lightgbm(source).predict_proba(X, n_rounds=2)[:, 1]
        assert np.allclose(actual, source.predict(X, num_iteration=2))


def test_stack_has_no_rounds():
    learners = [("a", gbdt.GBDTRegressor(3)), ("b", gbdt.GBDTRegressor(4))]
    model = stacking.StackingRegressor(learners, cv=2, n_jobs=1).fit(X, y).model_
    assert model.n_rounds is None
    with pytest.raises(ValueError, match="a stack has no rounds"):
        model.predict(X, n_rounds=1)


def test_c_api_and_command_line_select_rounds(tmp_path, capsys):
    frame = pd.DataFrame(X, columns=list("abcd"))
    model = gbdt.GBDTRegressor(**FIXED).fit(frame, y).model_
    handle = libgbdt.load_model(model)
    assert libgbdt.library.gbdt_model_rounds(handle) == 6
    sliced = libgbdt.Handle("model_slice", handle, 1, 6, 2)
    assert libgbdt.serialize_model(sliced) == model[1::2].to_bytes()
    for arguments in [(0, 7, 1), (3, 2, 1), (0, 2, 0)]:
        with pytest.raises(libgbdt.LibraryError, match="cannot select the rounds"):
            libgbdt.Handle("model_slice", handle, *arguments)

    model_path, data_path, output_path = (str(tmp_path / n) for n in ("m", "x.parquet", "y.csv"))
    model.save(model_path)
    frame.to_parquet(data_path)
    assert main(["predict", model_path, data_path, "--n-rounds", "2", "-o", output_path]) == 0
    assert np.allclose(pd.read_csv(output_path).prediction, model[:2].predict(frame))
    assert main(["predict", model_path, data_path, "--n-rounds", "7"]) != 0
    assert "--n-rounds must be an integer in [0, 6], not 7" in capsys.readouterr().err
