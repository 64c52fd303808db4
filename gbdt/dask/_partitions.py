"""Splits the arguments of `fit` into row-aligned partitions."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import dask
import dask.array as da
import numpy as np

from gbdt._boosting import FitArguments
from gbdt._data import select_subset

_CHUNK_ROW_COUNT = 1 << 20


class Partition(NamedTuple):
    """The arguments of `fit` for some rows: those of `FitArguments`, and `groups`."""

    X: Any
    y: Any
    sample_weight: Any
    offset: Any
    qid: Any
    groups: Any


_ROW_ARGUMENT_NAMES = Partition._fields[1:]


def partition_fit_arguments(arguments: FitArguments, suffix: str, groups: Any = None) -> list[Any]:
    """Returns a delayed `Partition` per partition of X. `suffix` follows names in messages."""
    if not dask.is_dask_collection(arguments.X):
        raise TypeError(
            f"X{suffix} must be a Dask array or frame, not a {type(arguments.X).__name__}. "
            "For an in-memory table, use the estimator of the same name in gbdt"
        )
    if np.isscalar(arguments.y):
        raise ValueError(f"y{suffix} must have a value for each row, but is {arguments.y!r}")
    tables = get_delayed_partitions(arguments.X)
    row_arguments = [
        align_partitions(values, arguments.X, tables, name + suffix)
        for name, values in zip(_ROW_ARGUMENT_NAMES, [*arguments[1:], groups], strict=True)
    ]
    make_arguments = dask.delayed(_make_partition, pure=False)
    return [make_arguments(suffix, *values) for values in zip(tables, *row_arguments, strict=True)]


def get_delayed_partitions(collection: Any) -> list[Any]:
    """Returns a delayed table per row partition, merging the column chunks of an array."""
    if not isinstance(collection, da.Array):
        return list(collection.to_delayed())
    if collection.npartitions > collection.numblocks[0]:
        collection = collection.rechunk(dict.fromkeys(range(1, collection.ndim), -1))
    return list(collection.to_delayed().ravel())


def align_partitions(values: Any, X: Any, tables: list[Any], name: str) -> list[Any]:
    """Partitions `values` to match `tables`, the partitions of `X`. Repeats None or a scalar."""
    if values is None or np.isscalar(values):
        return [values] * len(tables)
    if not dask.is_dask_collection(values):
        values = da.from_array(
            np.asarray(values),
            {0: _CHUNK_ROW_COUNT} | dict.fromkeys(range(1, np.ndim(values)), -1),
            name=False,
        )
    value_partitions, sizes = get_delayed_partitions(values), get_partition_sizes(X)
    if len(value_partitions) == len(tables) and (
        sizes is None or get_partition_sizes(values) in (None, sizes)
    ):
        return value_partitions
    sizes = sizes or dask.compute(*map(dask.delayed(len), tables))
    value_sizes = get_partition_sizes(values) or dask.compute(
        *map(dask.delayed(len), value_partitions)
    )
    if sum(value_sizes) != sum(sizes):
        raise ValueError(f"{name} has {sum(value_sizes)} rows, but the table has {sum(sizes)}")
    starts, ends = np.cumsum([0, *value_sizes]), np.cumsum(sizes)
    aligned_partitions = []
    for first_row, end in zip((ends - sizes).tolist(), ends.tolist(), strict=True):
        first_index = min(
            int(np.searchsorted(starts, first_row, "right")) - 1, len(value_partitions) - 1
        )
        overlapping = value_partitions[
            first_index : max(int(np.searchsorted(starts, end)), first_index + 1)
        ]
        aligned_partitions.append(
            dask.delayed(_slice_rows)(
                overlapping, first_row - int(starts[first_index]), end - first_row
            )
        )
    return aligned_partitions


def _slice_rows(partitions: list[Any], first_row: int, row_count: int) -> Any:
    return np.concatenate(list(map(np.asarray, partitions)))[first_row : first_row + row_count]


def get_partition_sizes(collection: Any) -> tuple[int, ...] | None:
    are_sizes_known = isinstance(collection, da.Array) and not np.isnan(collection.chunks[0]).any()
    return tuple(collection.chunks[0]) if are_sizes_known else None


def _make_partition(suffix: str, X: Any, *row_arguments: Any) -> Partition:
    arrays: list[Any] = []
    for name, values in zip(_ROW_ARGUMENT_NAMES, row_arguments, strict=True):
        if values is None:
            arrays.append(None)
        elif np.isscalar(values):
            arrays.append(np.full(X.shape[0], values))
        else:
            has_index = hasattr(X, "iloc") and hasattr(values, "iloc")
            if len(values) != X.shape[0] or (has_index and not values.index.equals(X.index)):
                raise ValueError(
                    f"a partition of {name}{suffix} has different rows from that of X{suffix}: "
                    "select both from one persisted data frame, or use the same chunks for both"
                )
            arrays.append(np.asarray(values))
    return Partition(X, *arrays)


def make_empty_partition(partition: Partition) -> Partition:
    """Returns a zero-row copy of `partition`, for workers that have no rows of a dataset."""
    return Partition(
        select_subset(partition.X, np.arange(0)),
        *(None if values is None else np.asarray(values)[:0] for values in partition[1:]),
    )


def concatenate_partitions(partitions: Sequence[Partition], X: Any) -> Partition:
    """Concatenates the per-row arguments. `X` represents the features of all `partitions`."""
    partitions = [partition for partition in partitions if partition.X.shape[0]] or partitions[:1]
    columns: Any = zip(*(partition[1:] for partition in partitions), strict=True)
    return Partition(
        X, *(None if values[0] is None else np.concatenate(values) for values in columns)
    )
