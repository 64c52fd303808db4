"""Adapts the estimators that the user passes to a stack."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator

from gbdt._base import find_nested_parameters
from gbdt._data import Array
from stacking._base_learner import LearnerSpec, RelabeledClassifier, make_fold_trainer


def make_learner_spec(name: str, estimator: Any, monotonic_cst: Any) -> LearnerSpec:
    """Return the spec that trains `estimator`, on which `monotonic_cst` is set unless None."""
    if monotonic_cst is not None:
        if "monotonic_cst" not in estimator.get_params(deep=False):
            raise ValueError(f"monotonic_cst cannot be enforced: {name!r} has no such parameter")
        estimator.set_params(monotonic_cst=monotonic_cst)
    is_stoppable = bool(find_nested_parameters(estimator, "time_limit"))
    return LearnerSpec(
        name, make_fold_trainer(estimator), is_stoppable=is_stoppable, is_optional=False
    )


def clone_with_class_indices(estimator: Any, classes: Array) -> Any:
    """Return a copy of `estimator` that refers to labels by their indices in `classes`."""
    class_indices = {label: index for index, label in enumerate(classes.tolist())}
    if isinstance(estimator, FrozenEstimator) and class_indices:
        if unknown := set(estimator.classes_.tolist()) - class_indices.keys():
            raise ValueError(f"a fitted base learner has the classes {unknown}, which y lacks")
        return RelabeledClassifier(
            estimator,
            np.array([class_indices[label] for label in estimator.classes_.tolist()]),
        )
    estimator = clone(estimator)
    for path, weights in find_nested_parameters(estimator, "class_weight").items():
        if isinstance(weights, Mapping):
            if unknown := weights.keys() - class_indices.keys():
                raise ValueError(f"class_weight has {unknown}, but y has {list(class_indices)}")
            estimator.set_params(
                **{path: {class_indices[label]: w for label, w in weights.items()}}
            )
    return estimator
