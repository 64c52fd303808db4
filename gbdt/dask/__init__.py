"""Distributed boosting on a Dask cluster. The model is identical to a single-machine fit."""

try:
    import distributed  # noqa: F401
except ImportError as error:
    raise ImportError("gbdt.dask needs Dask: pip install 'dask[complete]'") from error

from gbdt.dask._estimators import GBDTClassifier, GBDTRanker, GBDTRegressor
from gbdt.dask._job import ClusterError

__all__ = ["ClusterError", "GBDTClassifier", "GBDTRanker", "GBDTRegressor"]
