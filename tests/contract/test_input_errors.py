"""The fields of InputError, which the command line and Dask use to rewrite its message."""

import copy
import pickle
import re
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest

import gbdt
from gbdt import GBDTClassifier, GBDTRegressor, InputError
from gbdt._runtime import get_parameter_specs

SOURCE_DIRECTORY = Path(__file__).parents[2] / "csrc"
X = pd.DataFrame({"a": np.arange(20.0), "b": np.arange(20.0) % 3})
Y = np.arange(20.0)
Y_WITH_NAN = np.where(Y == 7, np.nan, Y)
MODEL = GBDTRegressor(1).fit(X, Y).model_


def catch_input_error(function):
    with pytest.raises(InputError) as error_info:
        function()
    return error_info.value


def get_fields(error):
    return error.argument, error.row_index, error.column_index


@pytest.mark.parametrize(
    ("function", "expected_fields", "expected_message"),
    [
        (
            lambda: GBDTRegressor(1).fit(X, Y_WITH_NAN),
            ("y", 7, None),
            "y is missing (NaN) in row 7: fill or drop that row",
        ),
        (
            lambda: GBDTRegressor(1).fit(X, Y, X_val=X, y_val=Y_WITH_NAN),
            ("y_val", 7, None),
            "y_val is missing (NaN) in row 7: fill or drop that row",
        ),
        (
            lambda: GBDTClassifier(1).fit(X, Y_WITH_NAN),  # detected in Python
            ("y", 7, None),
            "y is missing or infinite (nan) in row 7: fill or drop that row",
        ),
        (
            lambda: GBDTRegressor(1, monotonic_cst={"b": 2}).fit(X, Y),
            ("monotonic_cst", None, 1),
            "monotonic_cst has 2 for column 'b', but must have 1, -1 or 0",
        ),
        (
            lambda: MODEL.predict({"b": [None, "in row 9"], "a": [0, 1]}),
            (None, 1, 1),
            "column 'b' contained numbers in training, but has the string 'in row 9' in row 1",
        ),
        (
            lambda: MODEL.predict(np.zeros((2, 3))),
            ("X", None, None),
            "X has 3 features, but the model is expecting 2 features as input",
        ),
        (
            lambda: GBDTRegressor(1).fit(X.to_numpy(), Y).predict(np.zeros((2, 3))),
            ("X", None, None),
            "X has 3 features, but GBDTRegressor is expecting 2 features as input",
        ),
    ],
)
def test_fields_and_message_survive_pickling(function, expected_fields, expected_message):
    error = catch_input_error(function)
    protocols = range(pickle.HIGHEST_PROTOCOL + 1)
    unpickled_errors = [pickle.loads(pickle.dumps(error, protocol)) for protocol in protocols]
    for candidate in (error, copy.deepcopy(error), *unpickled_errors):
        assert type(candidate) is InputError
        assert candidate.args == (expected_message,)
        assert get_fields(candidate) == expected_fields


def test_error_without_location_has_no_fields():
    error = catch_input_error(lambda: gbdt.Model.from_bytes(b"not a model"))
    assert isinstance(error, ValueError)
    assert get_fields(error) == (None, None, None)


def test_fields_propagate_from_worker_process():
    task = joblib.delayed(GBDTRegressor(1).fit)(X, Y_WITH_NAN)
    assert get_fields(catch_input_error(lambda: joblib.Parallel(2, "multiprocessing")([task]))) == (
        "y",
        7,
        None,
    )


def test_replacing_row_index_preserves_quoted_input():
    error = catch_input_error(lambda: MODEL.predict({"a": [0, 1], "b": [None, "in row 1"]}))
    error._replace_fields(row_index=42, argument="ignored")
    assert str(error).endswith("the string 'in row 1' in row 42")
    assert get_fields(error) == (None, 42, 1)


def test_core_messages_mark_their_argument_and_row():
    """The command line cannot translate a name or a row index that is plain text."""
    names = ["X", "y", "sample_weight", "offset", "groups", "qid"]
    for table in ("boosting", "forest", "adaboost"):
        names += [name for name, *_ in get_parameter_specs(table)]
    unmarked_part = re.compile(rf'\A"({"|".join(names)})(_val)?\b|in row ",\s+(?!\s|ErrorRow)')
    paths = list(SOURCE_DIRECTORY.rglob("*.[ch]pp"))
    assert paths
    unmarked_messages = [
        f"{path.name}: {message}"
        for path in paths
        if path.parent.name != "c_api"  # C callers receive only the text
        for message in re.findall(r"(?s)throw_input_error\(\s*(.*?)\);\n", path.read_text("utf-8"))
        if unmarked_part.search(message)
    ]
    assert unmarked_messages == []
