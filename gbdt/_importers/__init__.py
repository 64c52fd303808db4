"""Importers for other libraries' models. Each reproduces the predictions or raises an error."""

from gbdt._importers.catboost import from_catboost
from gbdt._importers.lightgbm import from_lightgbm
from gbdt._importers.model_files import read_init_model
from gbdt._importers.sklearn import from_sklearn
from gbdt._importers.xgboost import from_xgboost

__all__ = ["from_catboost", "from_lightgbm", "from_sklearn", "from_xgboost", "read_init_model"]
