"""XGBoost's Python API on this library's engine: `import gbdt.compat.xgboost as xgb`."""

from gbdt.compat.xgboost import callback
from gbdt.compat.xgboost._booster import Booster
from gbdt.compat.xgboost._config import config_context, get_config, set_config
from gbdt.compat.xgboost._dmatrix import DMatrix, QuantileDMatrix
from gbdt.compat.xgboost._plotting import plot_importance, plot_tree
from gbdt.compat.xgboost._training import cv, train
from gbdt.compat.xgboost.sklearn import (
    XGBClassifier,
    XGBModel,
    XGBRanker,
    XGBRegressor,
    XGBRFClassifier,
    XGBRFRegressor,
)

__version__ = "3.2.0"  # the version of XGBoost whose defaults this module follows

__all__ = [
    "Booster",
    "DMatrix",
    "QuantileDMatrix",
    "XGBClassifier",
    "XGBModel",
    "XGBRFClassifier",
    "XGBRFRegressor",
    "XGBRanker",
    "XGBRegressor",
    "callback",
    "config_context",
    "cv",
    "get_config",
    "plot_importance",
    "plot_tree",
    "set_config",
    "train",
]
