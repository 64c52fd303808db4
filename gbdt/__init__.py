"""Fast, deterministic gradient-boosted trees behind the scikit-learn API."""

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

# In the root of a clone, this source directory shadows the installed package, which has the core.
if find_spec("gbdt._core") is None:
    from pkgutil import extend_path

    __path__ = extend_path(__path__, __name__)
    if find_spec("gbdt._core") is None:
        raise ModuleNotFoundError(
            f"gbdt was imported from {__path__[0]}, which has no compiled core for this Python "
            "version. Run `python -m pip install .` in the root of the clone.",
            name="gbdt._core",
        )

from gbdt._core import instruction_set
from gbdt._data import Dataset
from gbdt._model import Model, load
from gbdt._runtime import CompiledLoss, InputError, Round, get_include, get_library_dir

if TYPE_CHECKING:
    from gbdt import dask as dask
    from gbdt import mlflow as mlflow
    from gbdt import plot as plot
    from gbdt._boosting import (
        AdaBoostClassifier,
        AdaBoostRegressor,
        BoostingClassifier,
        BoostingRegressor,
        GBDTClassifier,
        GBDTRanker,
        GBDTRegressor,
        TrainingSession,
        refit_leaves,
    )
    from gbdt._importers import from_catboost, from_lightgbm, from_sklearn, from_xgboost
    from gbdt._inspection import (
        BiasVariance,
        PartialDependence,
        PermutationImportance,
        ServingCost,
        bias_variance,
        partial_dependence,
        permutation_importance,
        serving_cost,
    )

# The subpackage of each name that is imported on first use. These import scikit-learn, which takes
# most of a second and is not needed for inference.
_LAZY_IMPORTS = {
    "BiasVariance": "_inspection",
    "AdaBoostClassifier": "_boosting",
    "AdaBoostRegressor": "_boosting",
    "BoostingClassifier": "_boosting",
    "BoostingRegressor": "_boosting",
    "bias_variance": "_inspection",
    "GBDTClassifier": "_boosting",
    "GBDTRanker": "_boosting",
    "GBDTRegressor": "_boosting",
    "from_catboost": "_importers",
    "from_lightgbm": "_importers",
    "from_sklearn": "_importers",
    "from_xgboost": "_importers",
    "PartialDependence": "_inspection",
    "PermutationImportance": "_inspection",
    "partial_dependence": "_inspection",
    "permutation_importance": "_inspection",
    "ServingCost": "_inspection",
    "serving_cost": "_inspection",
    "TrainingSession": "_boosting",
    "refit_leaves": "_boosting",
}

__all__ = [
    "AdaBoostClassifier",
    "AdaBoostRegressor",
    "BiasVariance",
    "BoostingClassifier",
    "BoostingRegressor",
    "CompiledLoss",
    "Dataset",
    "GBDTClassifier",
    "GBDTRanker",
    "GBDTRegressor",
    "InputError",
    "Model",
    "PartialDependence",
    "PermutationImportance",
    "Round",
    "ServingCost",
    "TrainingSession",
    "bias_variance",
    "from_catboost",
    "from_lightgbm",
    "from_sklearn",
    "from_xgboost",
    "get_include",
    "get_library_dir",
    "instruction_set",
    "load",
    "partial_dependence",
    "permutation_importance",
    "refit_leaves",
    "serving_cost",
]


def __getattr__(name: str) -> Any:
    if name in ("dask", "mlflow", "plot"):  # each has optional dependencies
        return import_module(f"gbdt.{name}")
    if name not in _LAZY_IMPORTS:
        raise AttributeError(f"module 'gbdt' has no attribute {name!r}")
    return getattr(import_module(f"gbdt.{_LAZY_IMPORTS[name]}"), name)


def __dir__() -> list[str]:
    return __all__
