"""The worker side of a fit: trains on the worker's local partitions."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from distributed import get_worker, secede

from gbdt._boosting import FitArguments
from gbdt._data import Array, BatchStream, format_eval_suffix
from gbdt._runtime import InputError, is_verbose
from gbdt.dask._communicator import DaskCommunicator, PeerLostError
from gbdt.dask._partitions import Partition, concatenate_partitions
from gbdt.dask._round_relay import WorkerRelay
from gbdt.dask._worker_estimators import make_worker_estimator


@dataclass
class JobSpec:
    """The description of a fit, without its data."""

    estimator: Any
    suffixes: list[str]  # of each dataset's argument names, such as "" and "_val"
    eval_set_names: list[str]
    has_callbacks: bool

    @property
    def reports_rounds(self) -> bool:
        return self.has_callbacks or is_verbose(self.estimator.verbose)


@dataclass
class WorkerPartitions:
    """A worker's partitions of one dataset."""

    partition_count: int  # across all workers
    partition_indices: list[int]  # global indices, ascending
    partitions: list[Partition]
    empty_partition: Partition


@dataclass
class WorkerResult:
    """The result of a task. All workers have all trees, so any `trees` is a valid checkpoint."""

    trees: list[bytes]
    is_interrupted: bool = False
    fitted_state: dict[str, Any] | None = None  # the fitted attributes, set only by rank 0


class DistributedStream(BatchStream):
    """A worker's rows and their global layout (see csrc/distributed/row_distribution.hpp)."""

    def __init__(
        self, dataset: WorkerPartitions, communicator: DaskCommunicator, n_jobs: int
    ) -> None:
        self.communicator = communicator
        self.partition_sizes = [0] * dataset.partition_count
        for index, partition in zip(dataset.partition_indices, dataset.partitions, strict=True):
            self.partition_sizes[index] = partition.X.shape[0]
        tables = [partition.X for partition in dataset.partitions if partition.X.shape[0]]
        tables = tables or [dataset.empty_partition.X]
        super().__init__(lambda: tables, sum(self.partition_sizes), n_jobs)


def train_on_worker(
    job: JobSpec,
    job_id: str,
    addresses: list[str],
    trees: list[bytes],
    *datasets: WorkerPartitions,
) -> WorkerResult:
    worker = get_worker()
    # Otherwise two fits could deadlock, each occupying the thread that the other's task needs.
    secede()
    communicator = DaskCommunicator(worker, job_id, addresses, trees)
    thread_count = job.estimator.n_jobs or worker.state.nthreads
    estimator = make_worker_estimator(job.estimator, n_jobs=thread_count, verbose=False)
    estimator._communicator = communicator
    estimator._relay = WorkerRelay(communicator, job.reports_rounds, job.has_callbacks)
    partitions = {
        suffix: concatenate_partitions(
            [*dataset.partitions, dataset.empty_partition],
            DistributedStream(dataset, communicator, thread_count),
        )
        for suffix, dataset in zip(job.suffixes, datasets, strict=True)
    }
    arguments = {suffix: FitArguments(*partition[:-1]) for suffix, partition in partitions.items()}
    try:
        global_ends = {
            suffix: np.cumsum(np.sum(communicator.allgather(partition.X.partition_sizes), 0))
            for suffix, partition in partitions.items()
        }
        estimator._fit(
            arguments[""],
            arguments.get("_val", FitArguments(None, None, None, None)),
            partitions[""].groups,
            None,
            {name: arguments[format_eval_suffix(name)] for name in job.eval_set_names},
        )
    except PeerLostError:
        return WorkerResult(communicator.trees, is_interrupted=True)
    except InputError as error:
        if error.argument is not None and error.row_index is not None:
            suffix = max(filter(error.argument.endswith, job.suffixes), key=len)
            local_sizes = partitions[suffix].X.partition_sizes
            row_index = _to_global_row_index(error.row_index, local_sizes, global_ends[suffix])
            error._replace_fields(row_index=row_index)
        raise
    finally:
        communicator.close()
    if communicator.rank > 0:
        return WorkerResult(communicator.trees)
    excluded_names = {*estimator.get_params(False), "_communicator", "_relay", "oof_prediction_"}
    state = {name: value for name, value in vars(estimator).items() if name not in excluded_names}
    return WorkerResult([], fitted_state=state | {"traffic_": communicator.traffic})


def _to_global_row_index(local_row_index: int, local_sizes: list[int], global_ends: Array) -> int:
    """`local_sizes` has each partition's row count on this worker, and 0 for remote partitions."""
    local_ends = np.cumsum(local_sizes)
    index = min(int(np.searchsorted(local_ends, local_row_index, "right")), len(local_sizes) - 1)
    return int(global_ends[index] - local_ends[index] + local_row_index)
