"""The trained model and its predictions. Loads without scikit-learn."""

from gbdt._model.dispatch import (
    get_classes,
    get_native_model,
    get_predict_method,
    select_argument_rows,
)
from gbdt._model.explanation import DISTRIBUTION_PREFIX
from gbdt._model.imported_input import CODE_COLUMNS_KEY, LIBRARY_KEY
from gbdt._model.model import Model, load
from gbdt._model.rounds import check_round_count

__all__ = [
    "CODE_COLUMNS_KEY",
    "DISTRIBUTION_PREFIX",
    "LIBRARY_KEY",
    "Model",
    "check_round_count",
    "get_classes",
    "get_native_model",
    "get_predict_method",
    "load",
    "select_argument_rows",
]
