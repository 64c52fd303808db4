"""Exports a model graph in the model formats of LightGBM and XGBoost."""

from gbdt._export.peers.lightgbm import LIGHTGBM_ZERO_THRESHOLD, export_lightgbm
from gbdt._export.peers.xgboost import export_xgboost, find_xgboost_leaf_nodes

__all__ = [
    "LIGHTGBM_ZERO_THRESHOLD",
    "export_lightgbm",
    "export_xgboost",
    "find_xgboost_leaf_nodes",
]
