"""Uniform accessors for a Model, a native estimator or any scikit-learn estimator."""

from collections.abc import Callable
from typing import Any

import numpy as np

from gbdt._data import Array
from gbdt._model.model import Model


def get_native_model(model: Any) -> Model | None:
    native_model = getattr(model, "model_", model)
    return native_model if isinstance(native_model, Model) else None


def get_classes(model: Any) -> Array | None:
    return model.classes if isinstance(model, Model) else getattr(model, "classes_", None)


def get_predict_method(model: Any) -> Callable[..., Any]:
    """Returns `predict_proba` for a classifier that has it, and otherwise `predict`."""
    is_regressor = isinstance(model, Model) and model.classes is None
    predict: Callable[..., Any] = model.predict
    return predict if is_regressor else getattr(model, "predict_proba", predict)


def select_argument_rows(arguments: dict[str, Any], rows: Any) -> dict[str, Any]:
    """Selects `rows` from each array in `arguments`. Scalar arguments are unchanged."""
    return {
        name: np.asarray(value)[rows] if np.ndim(value) else value
        for name, value in arguments.items()
    }
