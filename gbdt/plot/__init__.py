"""Matplotlib plots of fitted models.

Each function draws on `ax`, or on a new figure if `ax` is None, and returns the Axes.
"""

try:
    import matplotlib  # noqa: F401
except ImportError as error:
    raise ImportError("gbdt.plot needs matplotlib: pip install matplotlib") from error

from gbdt.plot._diagnostics import bias_variance, learning_curve, out_of_bag, stack
from gbdt.plot._features import importances, partial_dependence
from gbdt.plot._shap import shap_summary, shap_waterfall
from gbdt.plot._tree import tree

__all__ = [
    "bias_variance",
    "importances",
    "learning_curve",
    "out_of_bag",
    "partial_dependence",
    "shap_summary",
    "shap_waterfall",
    "stack",
    "tree",
]
