"""The labeled data and cross-validation splits that are passed to the core."""

from collections import deque
from dataclasses import dataclass, field
from numbers import Integral
from typing import Any

import numpy as np

from gbdt import _core
from gbdt._data.arrays import Array
from gbdt._data.batch_stream import BatchStream
from gbdt._data.containers import convert_to_frame, is_lazy_table
from gbdt._runtime import InputError, mark_argument

_MAX_SPLIT_COUNT = 50  # leave-one-out would otherwise train a model for each row


@dataclass
class TrainingInput:
    """Mirrors TrainingInput in csrc/training_data/training_input.hpp."""

    table: _core.Source | None
    task: _core.Task
    labels: Array
    binned_dataset: _core.BinnedDataset | None = None
    stream: BatchStream | None = None  # replaces `table` for streamed data
    class_count: int = 0
    class_names: list[Any] = field(default_factory=list)
    class_counts: list[int] = field(default_factory=list)  # for each target, if several
    weights: Array | None = None
    offsets: Array | None = None
    group_ids: Array | None = None
    query_ids: Array | None = None
    splits: list[tuple[Array, Array]] = field(default_factory=list)


def format_eval_suffix(set_name: str) -> str:
    """Returns the text that follows "y" or "offset" in messages about a set in `eval_sets`."""
    return f" of eval_sets['{set_name}']"


def make_cv_splits(
    cv: Any, X: Any, training_input: TrainingInput, max_split_count: int | None = _MAX_SPLIT_COUNT
) -> list[tuple[Array, Array]]:
    """Returns the training and validation indices of the last `max_split_count` splits of `cv`.

    The indices refer to the rows with positive weight, not to all rows of `X`.
    """
    # Slow to import, and `gbdt train` needs them only for --cv.
    from sklearn.model_selection import GroupKFold, PredefinedSplit, check_cv
    from sklearn.utils import _safe_indexing

    y = training_input.labels
    groups = (
        training_input.query_ids if training_input.group_ids is None else training_input.group_ids
    )
    has_weight = (
        np.full(len(y), True) if training_input.weights is None else training_input.weights > 0
    )
    if isinstance(cv, Integral) and groups is not None:
        cv = GroupKFold(cv)
    # The fit has consumed a single-pass stream, and a number of folds needs only the row count.
    X = y if isinstance(cv, Integral) or is_lazy_table(X) else convert_to_frame(X)
    splitter = check_cv(cv, y, classifier=training_input.class_count > 0)
    # Explicit splits index all rows. Other splitters receive only the rows with positive weight.
    has_explicit_splits = isinstance(cv, PredefinedSplit) or not (
        isinstance(cv, Integral) or cv is splitter
    )
    if not (has_explicit_splits or has_weight.all()):
        weighted_rows = np.flatnonzero(has_weight)
        X, y, has_weight = (
            _safe_indexing(X, weighted_rows),
            y[weighted_rows],
            has_weight[weighted_rows],
        )
        groups = (
            None if groups is None else np.unique(groups[weighted_rows], return_inverse=True)[1]
        )
    splits = deque(splitter.split(X, y, groups), maxlen=max_split_count)
    if not splits:
        raise InputError(
            mark_argument("cv"), " yielded no splits. If it is a generator, pass a list instead"
        )
    row_indices = np.arange(len(y))
    weighted_indices = (np.cumsum(has_weight) - 1).astype(np.uint32)
    weighted_splits = []
    for split in splits:
        training, validation = (row_indices[rows] for rows in split)
        unit_ids = row_indices if groups is None else groups
        if np.isin(unit_ids[validation], unit_ids[training]).any():
            overlap = (
                "rows" if groups is None else "groups or queries: use a splitter like GroupKFold"
            )
            raise InputError(
                mark_argument("cv"), f"'s training and validation sets share {overlap}"
            )
        training = np.sort(training[has_weight[training]])
        validation = np.sort(validation[has_weight[validation]])
        weighted_splits.append((weighted_indices[training], weighted_indices[validation]))
    return weighted_splits
