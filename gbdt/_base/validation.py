"""Validates the tables that ensembles pass unconverted to their base estimators."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.utils import check_array
from sklearn.utils.validation import check_is_fitted

from gbdt._data import (
    Array,
    Dataset,
    convert_to_frame,
    get_column_names,
    get_raw_table,
    is_sparse,
    select_subset,
    to_array,
)

DATASET_PARAMETERS = "categorical_features", "text_features", "max_bins"


def check_table(X: Any) -> Any:
    """Returns `X` as a table that has a `shape` and supports `select_subset`. Frames are kept."""
    X = convert_to_frame(get_raw_table(X))
    if is_sparse(X):
        X = X if X.format in ("csr", "csc") else X.tocsr()
    is_complex = isinstance(X, np.ndarray) and X.dtype.kind == "c"
    if len(shape := getattr(X, "shape", ())) == 2 and all(shape) and not is_complex:
        return X
    return check_array(to_array(X), dtype=None, ensure_all_finite=False, input_name="X")


def check_ensemble_table(X: Any) -> Any:
    """`check_table` for `fit`. A Dataset's parameters do not apply to base estimators."""
    for name in DATASET_PARAMETERS if isinstance(X, Dataset) else ():
        if str(X._parameters.get(name, "auto")) != "auto":
            raise ValueError(
                f"a Dataset's {name} is not passed to base estimators: set it on them instead"
            )
    return check_table(X)


def record_columns(ensemble: Any, X: Any) -> None:
    """Stores the column names and count of the training table `X` on `ensemble`."""
    ensemble._column_names = names = get_column_names(X)
    _find_column_indices(names, names)  # raises for duplicate names
    set_feature_attributes(ensemble, X.shape[1], names)


def set_feature_attributes(estimator: Any, column_count: int, names: Sequence[str] | None) -> None:
    """Sets `n_features_in_`, and `feature_names_in_` unless `names` are "0", "1" and so on."""
    estimator.n_features_in_ = column_count
    vars(estimator).pop("feature_names_in_", None)
    if names and list(names) != [*map(str, range(column_count))]:
        estimator.feature_names_in_ = np.array(names, dtype=object)


def match_columns(ensemble: Any, X: Any) -> Any:
    """Returns `X` with the columns that `record_columns` stored, in training order."""
    check_is_fitted(ensemble, "n_features_in_")
    X = select_columns(check_table(X), ensemble._column_names)
    if X.shape[1] != ensemble.n_features_in_:
        raise ValueError(
            f"X has {X.shape[1]} features, but {type(ensemble).__name__} is expecting "
            f"{ensemble.n_features_in_} features as input"
        )
    return X


def select_columns(X: Any, expected_names: Sequence[str]) -> Any:
    """Selects columns by name. Returns `X` if it has no names or `expected_names` is empty."""
    names = get_column_names(X)
    return (
        select_subset(X, columns=_find_column_indices(expected_names, names))
        if names and len(expected_names)
        else X
    )


def _find_column_indices(expected_names: Sequence[str], names: list[str]) -> Array:
    indices_by_name: dict[str, list[int]] = {}
    for index, name in enumerate(names):
        indices_by_name.setdefault(name, []).append(index)
    for name in expected_names:
        if (match_count := len(indices_by_name.get(name, []))) != 1:
            raise ValueError(f"X needs one column named {name!r}, but has {match_count or 'none'}")
    return np.array([indices_by_name[name][0] for name in expected_names])
