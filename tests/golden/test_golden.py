"""Model files and pickles from released versions, in the subdirectories of tests/golden."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone, is_classifier

import gbdt
from gbdt._base.declaration import estimator_dataclass
from gbdt._export.json_dump import NODE_DESCRIBERS
from tests.golden.write import predict_rows, write_golden_files
from tests.support.peer_versions import require_sklearn_before_1_10

# The pickles record the scikit-learn version that wrote them.
pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")

GOLDEN_DIRECTORY = Path(__file__).parent


def parametrize_paths(pattern, excluded_stems=()):
    paths = sorted(p for p in GOLDEN_DIRECTORY.glob(pattern) if p.stem not in excluded_stems)
    assert paths, f"no golden file matches {pattern}"
    return pytest.mark.parametrize("path", paths, ids=lambda p: f"{p.parent.name}/{p.name}")


def load_pickle(path):
    if (path.parent.name, path.stem) == ("d99ddc2", "meta_boosting"):
        require_sklearn_before_1_10()
    return pickle.loads(path.read_bytes())


def read_rows(path):
    return pd.read_parquet(path.parent / "rows.parquet")


def read_expected(path):
    with np.load(path.parent / "expected.npz") as predictions:
        return predictions[path.stem]


def assert_predicts_as_released(model, path):
    np.testing.assert_allclose(
        predict_rows(model, read_rows(path)), read_expected(path), 1e-12, 1e-12
    )


@parametrize_paths("*/*.gbdt")
def test_model_file_predicts_as_released_and_after_resaving(path, tmp_path):
    model = gbdt.load(path)
    assert_predicts_as_released(model, path)
    model.save(tmp_path / "resaved.gbdt")
    resaved, rows = gbdt.load(tmp_path / "resaved.gbdt"), read_rows(path)
    np.testing.assert_array_equal(resaved.predict_raw(rows), model.predict_raw(rows))
    assert resaved.to_json() == model.to_json()


@parametrize_paths("*/*.pickle", ["dataset"])
def test_pickle_predicts_as_released_and_after_repickling(path):
    model = load_pickle(path)
    assert_predicts_as_released(model, path)
    assert_predicts_as_released(pickle.loads(pickle.dumps(model)), path)


@parametrize_paths("*/*.pickle", ["dataset", "model", "all_nodes"])
def test_unpickled_estimator_refits_like_its_clone(path):
    unpickled = load_pickle(path)
    assert vars(unpickled).keys() >= unpickled.get_params(deep=False).keys()
    cloned = clone(unpickled)
    assert repr(cloned) == repr(unpickled)
    X = read_rows(path)[list(unpickled.feature_names_in_)]
    y = (X["a"] > 0).astype(int) if is_classifier(cloned) or path.stem == "ranker" else X["a"]
    arguments = {"qid": np.arange(len(X)) // 10} if path.stem == "ranker" else {}
    for model in (unpickled, cloned):
        if "warm_start" in model.get_params():
            model.set_params(warm_start=False)
        if getattr(model, "random_state", 0) is None:
            model.set_params(random_state=0)
        model.fit(X, y, **arguments)
    np.testing.assert_array_equal(predict_rows(unpickled, X), predict_rows(cloned, X))


@parametrize_paths("*/booster_warm_start.pickle")
def test_unpickled_booster_continues_training(path):
    booster, X, expected = load_pickle(path), read_rows(path), read_expected(path)
    round_count = booster.n_iter_
    booster.set_params(n_estimators=round_count + 3).fit(X, expected + X["a"])
    stages = list(booster.staged_predict(X))
    assert len(stages) == round_count + 3
    np.testing.assert_allclose(stages[round_count - 1], expected, 1e-12)


@parametrize_paths("*/dataset.pickle")
def test_unpickled_dataset_trains_like_its_table(path):
    X = read_rows(path)[["a", "b"]].to_numpy()
    models = [gbdt.GBDTRegressor(5).fit(table, X[:, 0]) for table in (load_pickle(path), X)]
    np.testing.assert_array_equal(*(model.predict(X) for model in models))


def test_parameter_added_after_pickling_gets_its_default():
    @estimator_dataclass
    class ExtendedRegressor(gbdt.GBDTRegressor):
        added_parameter: int = 7

    restored = ExtendedRegressor.__new__(ExtendedRegressor)
    restored.__setstate__(gbdt.GBDTRegressor(3).__getstate__())
    assert (vars(restored)["added_parameter"], restored.n_estimators) == (7, 3)


def test_golden_writer_covers_every_node_kind(tmp_path):
    write_golden_files(tmp_path / "release")
    node_kinds = set()
    for path in (tmp_path / "release").glob("*.gbdt"):
        assert_predicts_as_released(model := gbdt.load(path), path)
        node_kinds |= {node["kind"] for node in model._to_graph()["nodes"]}
    assert node_kinds == set(NODE_DESCRIBERS)
