"""The libgbdt C API matches the Python package."""

import re
import subprocess
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from scipy import sparse

import gbdt
from tests import golden
from tests.support import libgbdt as c
from tests.support.datasets import TASKS, make_problem

FRAME = golden.ROWS
LABELS = np.where(FRAME.few < "c", "early", np.where(FRAME.x > 30, "läte", "other"))


def test_library_exports_exactly_the_declared_symbols():
    header = Path(gbdt.get_include(), "gbdt", "gbdt.h").read_text()
    declared = set(re.findall(r"^\w[\w *]* (gbdt_\w+)\(", header, re.MULTILINE))
    symbols = subprocess.check_output(["nm", "-D", "--defined-only", c.LIBRARY_PATH], text=True)
    assert {line.split()[-1] for line in symbols.splitlines()} == declared
    cython = Path(gbdt.__file__).with_name("capi.pxd").read_text()
    assert set(re.findall(r" (gbdt_\w+)\(", cython)) == declared
    assert c.library.gbdt_version().decode() == version("gbdt-ensembles")


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize(
    "make_table",
    [
        c.make_dense_table,
        lambda X: c.make_dense_table(np.asfortranarray(X)),
        lambda X: c.make_csr_table(sparse.csr_array(X)),
    ],
)
def test_training_and_prediction_match_python(task, make_table):
    estimator, X, y = make_problem(task, 700, n_estimators=4)
    weights, groups = np.arange(700.0) % 3, np.arange(700) // 7 * 10**12
    model = estimator.set_params(early_stopping=True).fit(X, y, weights, groups=groups).model_
    examples = c.make_examples(make_table(X), y, weights=weights, groups=groups)
    trained = c.train(
        int(task in TASKS[2:]),
        examples,
        n_estimators=4,
        loss=estimator.loss,
        early_stopping=True,
        options=c.Options(2),
    )
    assert c.serialize_model(trained) == model.to_bytes()
    np.testing.assert_array_equal(
        c.predict(trained, make_table(X), raw=True).squeeze(), model.predict_raw(X)
    )


@pytest.mark.parametrize(
    "make_table", [c.make_column_table, lambda frame: c.make_arrow_table(pa.table(frame))]
)
def test_string_columns_and_labels_match_python(make_table):
    estimator = gbdt.GBDTClassifier(4).fit(FRAME, LABELS, X_val=FRAME[:50], y_val=LABELS[:50])
    validation = c.make_examples(make_table(FRAME[:50]), LABELS[:50])
    model = c.train(1, c.make_examples(make_table(FRAME), LABELS), validation, n_estimators=4)
    assert c.serialize_model(model) == estimator.model_.to_bytes()
    expected = estimator.predict_proba(FRAME)
    np.testing.assert_array_equal(
        c.predict(model, make_table(FRAME[["many", "x", "few"]])), expected
    )
    np.testing.assert_array_equal(c.predict_rows(model, FRAME.to_numpy().tolist()), expected)
    assert [c.library.gbdt_model_class(model, k) for k in range(4)] == [
        b"early",
        "läte".encode(),
        b"other",
        None,
    ]
    assert c.library.gbdt_model_column_name(model, 1) == b"few"
    assert c.library.gbdt_model_metadata(model, b"loss") == b"log_loss"


@pytest.mark.parametrize(
    "parameters",
    [
        {"loss": "quantile", "quantile": [0.1, 0.9], "max_leaf_nodes": None},
        {"monotonic_cst": {0: 1, 2: -1}, "interaction_cst": [[0, 1], [2]]},
        {"categorical_features": [4], "vector_leaves": True, "learning_rate": 1e-2},
    ],
)
def test_parameters_are_parsed_from_python_literals(parameters):
    estimator, X, y = make_problem("regression", 300, n_estimators=2, **parameters)
    model = c.train(0, c.make_examples(c.make_dense_table(X), y), n_estimators=2, **parameters)
    assert c.serialize_model(model) == estimator.fit(X, y).model_.to_bytes()


def test_ranker_with_offsets_matches_python():
    _, X, y = make_problem("multiclass", 300)
    queries, offsets = np.arange(300) % 20 - 5, X[:, 0] / 9
    ranker = gbdt.GBDTRanker(3).fit(X, y, qid=queries, offset=offsets)
    model = c.train(
        2,
        c.make_examples(c.make_dense_table(X), y, queries=queries, offsets=offsets),
        n_estimators=3,
    )
    np.testing.assert_array_equal(
        c.predict(model, c.make_dense_table(X), offsets=offsets)[:, 0],
        ranker.predict(X, offset=offsets),
    )
    with pytest.raises(c.LibraryError, match="needs one"):
        c.predict(model, c.make_dense_table(X))


def test_callback_cancels_training():
    _, X, y = make_problem("regression", 5000)
    callback_calls = []
    options = c.Options(
        2, c.CancelCallback(lambda _: callback_calls.append(1) or len(callback_calls) > 2)
    )
    with pytest.raises(c.LibraryError, match=r"3: .*cancelled"):
        c.train(0, c.make_examples(c.make_dense_table(X), y), options=options, n_estimators=10**6)
    assert len(callback_calls) == 3


def test_model_file_round_trips_between_python_and_c(tmp_path):
    model = gbdt.GBDTClassifier(2).fit(FRAME, LABELS).model_
    model.save(tmp_path / "from python")
    c.call_function(
        "model_save", c.Handle("model_load", str(tmp_path / "from python")), str(tmp_path / "ç")
    )
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [model.to_bytes()] * 2


def test_invalid_calls_return_status_and_message(tmp_path):
    model = c.load_model(gbdt.GBDTClassifier(2).fit(FRAME, LABELS).model_)
    row, table, out = c.Handle("row_create", model), c.make_column_table(FRAME), np.empty(2)
    examples = c.make_examples(table, LABELS)
    duplicate_entry_matrix = sparse.csr_array(
        (np.ones(3), np.array([1, 0, 1], np.int32), np.array([0, 3], np.int32)), (1, 2)
    )
    invalid_calls = {
        "1: model is NULL": lambda: c.call_function("predict", None, table, 0, None, None, out, 2),
        "1: .*capacity is 2": lambda: c.call_function(
            "predict", model, table, 0, None, None, out, 2
        ),
        "1: out must hold 1 x 3 values": lambda: c.call_function(
            "row_predict", row, 0, None, out, 2
        ),
        "1: X lacks column 'many'": lambda: c.predict(
            model, c.make_column_table(FRAME[["x", "few"]])
        ),
        "1: there is no column 3": lambda: c.call_function("row_set_number", row, 3, 1.0),
        "1: column 'x' contained numbers": lambda: c.call_function("row_set_text", row, 0, "1", 1),
        "1: column 'few' contained strings": lambda: c.call_function("row_set_integer", row, 1, 1),
        "1: the row has 2 values": lambda: c.call_function("row_set_doubles", row, out, 2),
        "1: .*column 1 twice": lambda: c.make_csr_table(duplicate_entry_matrix),
        "1: .*max_leaf_nodes": lambda: c.train(1, examples, num_leaves=3),
        "1: quantile cannot be parsed at character 6": lambda: c.train(
            1, examples, quantile="[0.1 0.2]"
        ),
        "1: .*not integers": lambda: c.train(1, c.make_examples(table, np.arange(400) / 3)),
        "1: validation row 0": lambda: c.train(1, examples, c.make_examples(table, ["new"] * 400)),
        "1: y is missing": lambda: c.train(
            1, c.make_examples(table, np.where(FRAME.x > 9, 1, FRAME.x * 0))
        ),
        "1: this is not a gbdt model": lambda: c.Handle("model_load", __file__),
        "5: cannot read .*absent": lambda: c.Handle("model_load", str(tmp_path / "absent")),
        "5: cannot write": lambda: c.call_function(
            "model_save", model, str(tmp_path / "absent" / "model")
        ),
    }
    for message, invalid_call in invalid_calls.items():
        with pytest.raises(c.LibraryError, match=message):
            invalid_call()
