"""Exports a model graph to other formats. Loads without scikit-learn."""

from gbdt._export.json_dump import export_json, export_table
from gbdt._export.onnx import export_onnx
from gbdt._export.peers import (
    LIGHTGBM_ZERO_THRESHOLD,
    export_lightgbm,
    export_xgboost,
    find_xgboost_leaf_nodes,
)
from gbdt._export.tree_arrays import get_leaf_values, make_tree_arrays

__all__ = [
    "LIGHTGBM_ZERO_THRESHOLD",
    "export_json",
    "export_lightgbm",
    "export_onnx",
    "export_table",
    "export_xgboost",
    "find_xgboost_leaf_nodes",
    "get_leaf_values",
    "make_tree_arrays",
]
