"""The cross-validation folds of `cv`, and their concurrent training."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

import numpy as np

from gbdt import _core
from gbdt._data import Array
from gbdt.compat._shared.booster import BaseBooster
from gbdt.compat._shared.data import LabeledData

Split = tuple[Array, Array]
# With fewer rows for each thread, the threads of one tree mostly wait for each other.
_MIN_ROWS_PER_THREAD = 16_384


@contextmanager
def open_fold_executor(
    boosters: Sequence[BaseBooster], data: LabeledData, has_user_objective: bool
) -> Iterator[Callable[..., Iterator[Any]]]:
    """Yields a `map` for the updates of `boosters`, which is concurrent if `data` is small.

    The boosters then divide their threads. A user's objective may not be thread-safe.
    """
    thread_count = _core.resolve_thread_count(boosters[0]._get_thread_count() or 0)
    worker_count = min(thread_count, len(boosters))
    is_large = data._get_shape()[0] >= _MIN_ROWS_PER_THREAD * thread_count
    if worker_count == 1 or is_large or has_user_objective:
        yield map
        return
    for booster in boosters:
        booster._training_thread_count = thread_count // worker_count
    try:
        with ThreadPoolExecutor(worker_count) as executor:
            yield executor.map
    finally:
        for booster in boosters:
            booster._training_thread_count = None


def split_with_splitter(folds: Any, data: LabeledData) -> list[Split]:
    """Returns the splits of a scikit-learn splitter, or of an iterable of index pairs."""
    if hasattr(folds, "split"):
        query_ids = data._get_query_ids()
        groups = {} if query_ids is None else {"groups": query_ids}
        folds = folds.split(np.empty(data._get_shape()[0]), data._labels, **groups)
    return [(np.sort(training_rows), np.sort(test_rows)) for training_rows, test_rows in folds]


def split_stratified(data: LabeledData, fold_count: int, shuffle: bool, seed: int) -> list[Split]:
    from sklearn.model_selection import StratifiedKFold  # slow to import

    splitter = StratifiedKFold(fold_count, shuffle=shuffle, random_state=seed if shuffle else None)
    return list(splitter.split(np.empty(data._get_shape()[0]), data._get_labels()))


def split_randomly(data: LabeledData, fold_count: int, shuffle: bool, seed: int) -> list[Split]:
    """Divides the queries, or without queries the rows, into folds of nearly equal counts."""
    query_ids = data._get_query_ids()
    row_ids = np.arange(data._get_shape()[0]) if query_ids is None else query_ids
    ids = np.arange(int(row_ids[-1]) + 1)
    ids = np.random.RandomState(seed).permutation(ids) if shuffle else ids
    masks = (np.isin(row_ids, test_ids) for test_ids in np.array_split(ids, fold_count))
    return [(np.flatnonzero(~is_test), np.flatnonzero(is_test)) for is_test in masks]
