"""Infers groups of duplicate rows and repeated entities, as the native estimators do."""

from contextlib import suppress
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gbdt import _core
from gbdt._data.arrays import (
    Array,
    check_numeric_array,
    check_optional_numeric,
    check_row_array,
    encode_groups,
)
from gbdt._data.dataset import Dataset, get_binned_dataset
from gbdt._data.tables import make_source
from gbdt._data.training_input import TrainingInput


def find_duplicate_groups(
    X: Any,
    y: ArrayLike,
    sample_weight: ArrayLike | None = None,
    *,
    is_classification: bool,
    n_jobs: int | None = None,
) -> Array | None:
    """Returns a zero-based group index for each row, or None if the rows appear independent.

    A row that has no duplicate, or that has weight 0, forms its own group. The result is also None
    if the core cannot read `X` or `y`, since a base estimator may accept any input.
    """
    try:
        return _infer_groups(
            _make_training_input(X, y, sample_weight, is_classification, n_jobs), n_jobs
        )
    except (TypeError, ValueError):
        return None


def infer_groups_for_cv(cv: Any, training_input: TrainingInput, n_jobs: int | None) -> None:
    """Sets `training_input.group_ids` if `cv` is a fold count and no group or query is set."""
    if (
        isinstance(cv, Integral)
        and training_input.group_ids is None
        and training_input.query_ids is None
    ):
        with suppress(ValueError):  # the fit itself reports invalid input
            training_input.group_ids = _infer_groups(training_input, n_jobs)


def _infer_groups(training_input: TrainingInput, n_jobs: int | None) -> Array | None:
    weighted_ids = _core.find_duplicate_groups(training_input, {"n_jobs": n_jobs})
    if not len(weighted_ids):
        return None
    group_ids = np.empty(len(training_input.labels), dtype=np.intp)
    has_weight = (
        np.full(len(group_ids), True)
        if training_input.weights is None
        else training_input.weights > 0
    )
    group_ids[has_weight] = weighted_ids
    group_ids[~has_weight] = (
        int(weighted_ids.max()) + 1 + np.arange(len(group_ids) - len(weighted_ids))
    )
    return group_ids


def _make_training_input(
    X: Any,
    y: ArrayLike,
    sample_weight: ArrayLike | None,
    is_classification: bool,
    n_jobs: int | None,
) -> TrainingInput:
    table = None if isinstance(X, Dataset) else make_source(X, None, n_jobs)
    row_count = len(X if table is None else table)
    labels = check_row_array(y, row_count, "y", allow_2d=True).reshape(row_count, -1)
    if is_classification:
        labels = np.column_stack(
            [np.asarray(encode_groups(target, row_count, "y")) for target in labels.T]
        )
    training_input = TrainingInput(
        table,
        _core.Task.regression,
        check_numeric_array(labels, row_count, "y", allow_2d=True),
        get_binned_dataset(X, n_jobs) if table is None else None,
        weights=check_optional_numeric(sample_weight, row_count, "sample_weight"),
    )
    if is_classification and labels.shape[1] == 1:
        training_input.task, training_input.class_count = (
            _core.Task.classification,
            int(labels.max()) + 1,
        )
    return training_input
