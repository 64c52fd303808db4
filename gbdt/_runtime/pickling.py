"""The pickle format of the three packages, and the migration of released pickles.

A public class is pickled by its public path (`set_module`), and the state of an instance carries a
version (`VersionedState`). State version 0 is that of the first release, whose pickles name private
modules: `_RELEASED_MODULES` and `_RELEASED_ATTRIBUTES` map its names to the current ones.

Pickles hold the paths of the private classes and functions in `_RELEASED_MODULES`, and the name of
every instance attribute of a `VersionedState`. Renaming one needs an entry in these tables.
"""

import pickle
import sys
from collections.abc import Callable
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any, TypeVar

T = TypeVar("T", bound=type[Any])

STATE_VERSION = 1
_VERSION_KEY = "_state_version"

# For each released module that does not exist, the current path of each name that it defined.
_RELEASED_MODULES = {
    "gbdt._adaboost": {
        "AdaBoostClassifier": "gbdt.AdaBoostClassifier",
        "AdaBoostRegressor": "gbdt.AdaBoostRegressor",
    },
    "gbdt._any_boosting": {
        "BoostingClassifier": "gbdt.BoostingClassifier",
        "BoostingRegressor": "gbdt.BoostingRegressor",
    },
    "gbdt._bias_variance": {
        "BiasVariance": "gbdt.BiasVariance",
        "bias_variance": "gbdt.bias_variance",
    },
    "gbdt._classifier": {"GBDTClassifier": "gbdt.GBDTClassifier"},
    "gbdt._cost": {"ServingCost": "gbdt.ServingCost", "serving_cost": "gbdt.serving_cost"},
    "gbdt._dataset": {"Dataset": "gbdt.Dataset"},
    "gbdt._native": {"CompiledLoss": "gbdt.CompiledLoss"},
    "gbdt._parquet": {"read_parquet": "gbdt._data.parquet.read_parquet"},
    "gbdt._progress": {"Round": "gbdt.Round"},
    "gbdt._ranker": {"GBDTRanker": "gbdt.GBDTRanker"},
    "gbdt._regressor": {"GBDTRegressor": "gbdt.GBDTRegressor"},
    "gbdt._stream": {
        "Features": "gbdt._data.batch_stream.FeatureBatchReader",
        "Stream": "gbdt._data.batch_stream.BatchStream",
    },
    "bagging._bags": {
        "Bags": "bagging._sampling.BootstrapSampler",
        "Urn": "bagging._sampling.IndexSampler",
    },
    "bagging._forest": {"_Bags": "bagging._base_forest.ForestSampler"},
    "stacking._blend": {"Blend": "stacking._blending.Blend"},
    "stacking._distill": {"Distillation": "stacking.Distillation", "distill": "stacking.distill"},
    "stacking._member": {
        "Member": "stacking._base_learner.BaseLearner",
        "Relabelled": "stacking._base_learner.RelabeledClassifier",
    },
    "stacking._stack": {
        "MetaLearner": "stacking._fitted_stack.MetaLearner",
        "Stack": "stacking._fitted_stack.FittedStack",
    },
}

# For each class and its subclasses, the current name of each attribute in state version 0.
_RELEASED_ATTRIBUTES = {
    "gbdt.Dataset": {"_rows": "_row_indices", "_settings": "_parameters"},
    "gbdt._data.batch_stream.BatchStream": {"read": "batch_factory", "rows": "row_count"},
    "gbdt._data.batch_stream.FeatureBatchReader": {"_names": "_kept_names", "kept": "kept_columns"},
    "gbdt._boosting.adaboost.BaseAdaBoost": {"_columns": "_column_names"},
    "gbdt._boosting.classifier.ClassifierOutputMixin": {
        "_class_factors": "_class_weights",
        "_flag_type": "_indicator_dtype",
    },
    "gbdt._boosting.gradient_boosting.BaseGradientBoosting": {
        "_column_settings": "_column_parameters"
    },
    "gbdt._boosting.meta_boosting.BaseMetaBoosting": {
        "_columns": "_column_names",
        "_limits": "_max_steps",
        "_link": "_link_name",
        "_start": "_base_scores",
    },
    "bagging._base_bagging.BaseBagging": {
        "_bags": "_samplers",
        "_classes": "_target_classes",
        "_columns": "_column_names",
        "_data": "_data_hash",
    },
    "bagging._base_forest.BaseForest": {
        "_bags": "_samplers",
        "_settings": "_fitted_parameters",
        "_tally": "_oob_statistics",
        "_tally_key": "_oob_data_hash",
    },
    "bagging._base_forest.ForestSampler": {
        "_groups": "_group_ids",
        "_kept": "_weighted_rows",
        "_size": "_unit_and_draw_counts",
        "trees": "tree_indices",
    },
    "bagging._sampling.BootstrapSampler": {
        "column_urn": "column_sampler",
        "unit_urn": "unit_sampler",
        "units": "unit_ids",
        "weighted": "has_weight",
    },
    "bagging._sampling.IndexSampler": {
        "draws": "sample_size",
        "replace": "with_replacement",
        "size": "population_size",
    },
    "stacking._base_learner.BaseLearner": {
        "excused": "is_error_expected",
        "held": "oof_predictions",
        "width": "output_count",
    },
    "stacking._base_learner.RelabeledClassifier": {
        "frozen": "frozen_estimator",
        "places": "class_indices",
    },
    "stacking._blending.Blend": {
        "logarithmic": "is_logarithmic",
        "members": "base_learners",
        "power": "inverse_temperature",
    },
    "stacking._fitted_stack.FittedStack": {"top": "combiner"},
    "stacking._fitted_stack.MetaLearner": {"members": "base_learners"},
    "stacking._stacking.BaseStacking": {
        "_columns": "_column_names",
        "_obstacle": "_non_native_reason",
    },
}


def set_module(public_module: str) -> Callable[[T], T]:
    """A class decorator that makes pickles and reprs name the class in `public_module`.

    `inspect.getsource` also locates a class through `__module__`, so it raises OSError for a
    decorated class. Signatures, docstrings and the source of methods remain available.
    """

    def decorate(cls: T) -> T:
        cls.__module__ = public_module
        return cls

    return decorate


class VersionedState:
    """A mixin that pickles `__dict__` with `STATE_VERSION`, and migrates an older state."""

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {_VERSION_KEY: STATE_VERSION}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(_migrate_state(type(self), state))


def _migrate_state(cls: type, state: dict[str, Any]) -> dict[str, Any]:
    version = state.get(_VERSION_KEY, 0)
    if version > STATE_VERSION:
        raise pickle.UnpicklingError(
            f"this {cls.__name__} has state version {version}, but the installed gbdt reads "
            f"versions up to {STATE_VERSION}: upgrade gbdt-ensembles"
        )
    renames: dict[str, str] = {}
    if version == 0:
        for base in cls.__mro__:
            renames |= _RELEASED_ATTRIBUTES.get(f"{base.__module__}.{base.__qualname__}", {})
    return {renames.get(name, name): value for name, value in state.items() if name != _VERSION_KEY}


def _import_object(path: str) -> Any:
    module_name, _, name = path.rpartition(".")
    return getattr(import_module(module_name), name)


class _ReleasedModuleImporter:
    """An import hook that creates the modules of `_RELEASED_MODULES` when a pickle names one."""

    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        if name not in _RELEASED_MODULES:
            return None
        return ModuleSpec(name, self)  # type: ignore[arg-type]  # importlib.abc is slow to import

    def create_module(self, spec: ModuleSpec) -> None:
        """Returning None selects the default module creation."""

    def exec_module(self, module: ModuleType) -> None:
        for name, path in _RELEASED_MODULES[module.__name__].items():
            setattr(module, name, _import_object(path))


# First, so that a file left by an earlier installation cannot take precedence. Importing a
# submodule imports its package first, and all three packages import this module.
sys.meta_path.insert(0, _ReleasedModuleImporter())
