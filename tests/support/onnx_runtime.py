"""Runs exported models in ONNX Runtime."""

import numpy as np
import pandas as pd
import pytest

from gbdt._export.onnx import export_onnx

onnx = pytest.importorskip("onnx")
onnxruntime = pytest.importorskip("onnxruntime")


def run_onnx(model, X, **extra_inputs):
    """Returns the outputs by name, with `X` converted to the inputs in docs/exchange.md."""
    exported = export_onnx(model._to_graph())
    onnx.checker.check_model(exported, full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(exported.SerializeToString(), options)
    feed = {}
    for entry, name in zip(session.get_inputs(), X, strict=False):
        if len(entry.shape) == 2:
            feed[entry.name] = X.to_numpy(np.float64)
        elif entry.type == "tensor(string)":
            strings = ["<missing>" if pd.isna(value) else str(value) for value in X[name]]
            feed[entry.name] = np.array(strings, object)
        else:
            feed[entry.name] = X[name].to_numpy(np.float64, na_value=np.nan)
    names = [entry.name.rstrip("_") for entry in session.get_outputs()]
    return dict(zip(names, session.run(None, feed | extra_inputs), strict=True))


def assert_onnx_matches(model, X, offset=None):
    outputs = run_onnx(model, X, **({} if offset is None else {"offset": offset}))
    expected = {"raw": model.predict_raw(X, offset=offset)}
    if model.classes is None:
        expected["prediction"] = model.predict(X, offset=offset)
    else:
        expected["probabilities"] = model.predict_proba(X, offset=offset)
        labels, expected_labels = outputs.pop("label"), model.predict(X, offset=offset)
        assert labels.tolist() == expected_labels.tolist()
        assert labels.dtype == (
            object if expected_labels.dtype.kind == "U" else expected_labels.dtype
        )
    assert outputs.keys() == expected.keys()
    for name, values in expected.items():
        absolute_tolerance = 0 if name == "probabilities" else 1e-13
        np.testing.assert_allclose(
            outputs[name], values.reshape(len(X), -1), 1e-12, absolute_tolerance
        )
