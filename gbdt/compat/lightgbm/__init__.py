"""LightGBM's Python API on this library's engine: `import gbdt.compat.lightgbm as lgb`."""

from gbdt.compat.lightgbm import callback
from gbdt.compat.lightgbm._booster import Booster
from gbdt.compat.lightgbm._dataset import Dataset
from gbdt.compat.lightgbm._plotting import plot_importance, plot_metric, plot_tree
from gbdt.compat.lightgbm._training import CVBooster, cv, train
from gbdt.compat.lightgbm.callback import (
    EarlyStopException,
    EvalResult,
    early_stopping,
    log_evaluation,
    record_evaluation,
    reset_parameter,
)
from gbdt.compat.lightgbm.sklearn import LGBMClassifier, LGBMModel, LGBMRanker, LGBMRegressor

__version__ = "4.7.0"  # the version of LightGBM whose defaults this module follows

__all__ = [
    "Booster",
    "CVBooster",
    "Dataset",
    "EarlyStopException",
    "EvalResult",
    "LGBMClassifier",
    "LGBMModel",
    "LGBMRanker",
    "LGBMRegressor",
    "callback",
    "cv",
    "early_stopping",
    "log_evaluation",
    "plot_importance",
    "plot_metric",
    "plot_tree",
    "record_evaluation",
    "reset_parameter",
    "train",
]
