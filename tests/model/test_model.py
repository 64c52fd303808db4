"""Model serialization: bytes, files and pickles."""

import pickle
import resource
import zlib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import gbdt
from tests import golden
from tests.support.datasets import make_problem


def test_pickle_round_trip_preserves_predictions():
    estimator, X, y = make_problem("multiclass", 500)
    restored = pickle.loads(pickle.dumps(estimator.fit(X, y)))
    np.testing.assert_array_equal(restored.predict_proba(X), estimator.predict_proba(X))


def test_truncated_or_corrupted_bytes_are_rejected():
    estimator, X, y = make_problem("binary", 200, n_estimators=2, max_leaf_nodes=3)
    data = estimator.fit(X, y).model_.to_bytes()
    assert zlib.crc32(data[:-4]).to_bytes(4, "little") == data[-4:]
    for index in range(len(data)):
        for corrupted in (
            data[:index],
            data[:index] + bytes([data[index] ^ 1]) + data[index + 1 :],
        ):
            with pytest.raises(ValueError, match="model"):
                gbdt.Model.from_bytes(corrupted)


@pytest.mark.parametrize("labels", [["ü", "b", "c"], [True, False], [2.0, -1.0], [7, 2**62, -3]])
def test_loaded_model_preserves_class_labels(labels, tmp_path):
    class_indices = np.arange(300) % len(labels)
    X = pd.DataFrame({"名": class_indices.astype(str), "id": np.arange(300).astype(str)})
    estimator = gbdt.GBDTClassifier(5).fit(X, np.array(labels)[class_indices])
    estimator.save(tmp_path / "model")
    model = gbdt.load(tmp_path / "model")
    np.testing.assert_array_equal(model.predict(X[["id", "名"]]), estimator.predict(X), strict=True)
    np.testing.assert_array_equal(model.predict_proba(X), estimator.predict_proba(X))


def test_failed_save_preserves_the_existing_file(tmp_path):
    estimator, X, y = make_problem("regression", 200, n_estimators=2)
    path = tmp_path / "model"
    path.write_text("old")

    estimator.fit(X, y)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, limits[1]))
    try:
        with pytest.raises(OSError, match=r"File too large.*model"):
            estimator.save(path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_corrupted_model_with_valid_checksum_is_rejected_or_predicts():
    X = pd.DataFrame({"x": np.arange(200), "few": list("abcd") * 50, "many": np.arange(200) % 40})
    estimator = gbdt.GBDTClassifier(2, max_leaf_nodes=4, categorical_features=["many"])
    body = estimator.fit(X, (X.x > 99) + (X.few == "a") * 1 + (X.many > 30)).model_.to_bytes()[:-4]
    outcomes = set()
    for index in range(len(body)):
        corrupted = body[:index] + bytes([body[index] ^ (0x81, 1)[index % 2]]) + body[index + 1 :]
        try:
            model = gbdt.Model.from_bytes(corrupted + zlib.crc32(corrupted).to_bytes(4, "little"))
            outcomes.add(len(model.predict_raw(X[:3])))
        except ValueError:
            outcomes.add("rejected")
    assert outcomes == {3, "rejected"}


def test_format_1_model_reproduces_golden_predictions():
    directory = Path(golden.__file__).parent
    model = gbdt.load(directory / "format1.gbdt")
    assert model.classes.tolist() == ["maybe", "no", "yes"]
    expected = np.loadtxt(directory / "format1.txt")
    np.testing.assert_array_equal(model.predict_proba(golden.ROWS[::20]), expected)


def test_format_1_stack_reproduces_golden_predictions():
    directory = Path(golden.__file__).parent
    model = gbdt.load(directory / "format1-stack.gbdt")
    assert {"joint", "cross", "linear"} < {node["kind"] for node in model._to_graph()["nodes"]}
    expected = np.loadtxt(directory / "format1-stack.txt")
    np.testing.assert_array_equal(model.predict_proba(golden.ROWS[::20]), expected)
