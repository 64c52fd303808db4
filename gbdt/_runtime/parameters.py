"""Parameter specifications, and the conversion of parameter values to builtin types."""

import os
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from gbdt import _core
from gbdt._runtime.errors import InputError, mark_argument

# The boosting parameters that affect leaf values once the splits are fixed.
REFIT_PARAMETERS = (
    "learning_rate",
    "l1_regularization",
    "l2_regularization",
    "max_delta_step",
    "n_jobs",
    "loss",
    "quantile",
    "huber_delta",
    "tweedie_power",
    "aft_distribution",
    "aft_scale",
    "label_gain",
)
# The parameters whose values refer to columns.
COLUMN_PARAMETERS = ("categorical_features", "text_features", "monotonic_cst", "interaction_cst")


def to_builtin(value: Any) -> Any:
    """Converts NumPy scalars to builtins, iterables to lists, and mappings to lists of pairs."""
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    is_labeled_series = hasattr(value, "to_dict") and value.index.dtype.kind == "O"
    if isinstance(value, Mapping) or is_labeled_series:
        value = list(value.items())
    if isinstance(value, Iterable) and not isinstance(value, str | bytes):
        return [to_builtin(item) for item in value]
    return value


def check_checkpoint_seed(checkpoint_path: Any, random_state: Any) -> None:
    if checkpoint_path is not None and random_state is None:
        raise InputError(
            mark_argument("checkpoint_path"),
            " needs a fixed random_state: with None, a restarted fit has another seed",
        )


# The name, default value, allowed values and description of a parameter.
ParameterSpec = tuple[str, str, str, str]

# The parameters that are implemented in Python, by the name of the core's table that they extend.
_PYTHON_PARAMETERS: dict[str, list[ParameterSpec]] = {
    "boosting": [
        (
            "class_weight",
            "None",
            "None, 'balanced' or a mapping from labels to weights",
            "A multiplier of the sample weights for each class, applied to validation rows too. "
            "'balanced' gives every class the same total weight.",
        ),
        (
            "cv",
            "None",
            "None, a number of folds, a scikit-learn splitter or a list of splits",
            "The folds of automatic mode, which skips splits that have far fewer training rows "
            "than the others. A fixed-rounds model uses the last split for early stopping. If the "
            "splits exclude rows from training, the model is then refitted on all rows.",
        ),
        (
            "warm_start",
            "False",
            "True, False",
            "Whether `fit` continues training the previously fitted model. `n_estimators` "
            "includes that model's rounds.",
        ),
        (
            "verbose",
            "False",
            "True, False, 2",
            "Whether to show a progress bar. 2 also prints the time spent in each training phase, "
            "except on Dask.",
        ),
    ],
    "forest": [
        (
            "oob_score",
            "False",
            "True, False or a function of (y, predicted)",
            "Whether to compute the out-of-bag score, which predicts each row from the trees "
            "whose samples exclude it.",
        ),
        (
            "class_weight",
            "None",
            "None, 'balanced', 'balanced_subsample', a mapping from labels to weights, "
            "or a list with one for each target",
            "A multiplier of the sample weights for each class. 'balanced' gives every class the "
            "same total weight, and 'balanced_subsample' does so in each bootstrap sample.",
        ),
        ("ccp_alpha", "0.0", "0", "The trees are not pruned, so any other value is an error."),
        (
            "warm_start",
            "False",
            "True, False",
            "Whether `fit` keeps the fitted trees and adds more up to `n_estimators`.",
        ),
        ("verbose", "False", "True, False", "Whether to show a progress bar."),
    ],
    "adaboost": [
        (
            "estimator",
            "None",
            "None or a scikit-learn estimator",
            "The base estimator. It is boosted by reweighting, or by resampling if it does not "
            "support `sample_weight`. None selects a native tree.",
        ),
    ],
}


def get_parameter_specs(table: str = "boosting") -> list[ParameterSpec]:
    """Returns the core's parameters in `table`, followed by those implemented in Python."""
    core_specs = [
        (parameter.name, parameter.default_value, parameter.allowed_values, parameter.description)
        for parameter in _core.describe_parameters(table)
    ]
    return core_specs + _PYTHON_PARAMETERS[table]
