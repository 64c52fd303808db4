"""The client side of a fit: runs a task on each worker that has rows, and retries on failure."""

import time
import uuid
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from operator import attrgetter
from typing import Any

from distributed import Client

from gbdt._runtime import set_module
from gbdt.dask._communicator import close_job, open_job
from gbdt.dask._partitions import make_empty_partition
from gbdt.dask._round_relay import ClientRelay
from gbdt.dask._worker import JobSpec, WorkerPartitions, WorkerResult, train_on_worker

_POLL_INTERVAL_SECONDS = 0.25
_MAX_FAILED_ATTEMPT_COUNT = 3
_STALL_TIMEOUT_SECONDS = 60.0
_MIN_RETRY_TIME_FRACTION = 0.1  # of `time_limit`: the time that a late retry gets


@set_module("gbdt.dask")
class ClusterError(RuntimeError):
    """Raised when distributed training cannot continue because workers or data were lost."""


def run_job(
    client: Client, job: JobSpec, datasets: Sequence[list[Any]], relay: ClientRelay | None
) -> dict[str, Any]:
    """Trains `job.estimator` on the cluster and returns its fitted attributes.

    `datasets` contains the delayed partitions of the dataset of each of `job.suffixes`. After a
    worker failure, training resumes from the longest checkpoint.
    """
    dataset_futures = [client.compute(futures) for futures in datasets]
    empty_partitions = [
        client.submit(make_empty_partition, futures[0]) for futures in dataset_futures
    ]
    trees: list[bytes] = []
    failed_attempt_count = 0
    estimator, time_limit, start_time = job.estimator, job.estimator.time_limit, time.monotonic()
    while failed_attempt_count < _MAX_FAILED_ATTEMPT_COUNT:
        _wait_for_partitions(
            client,
            [*(future for futures in dataset_futures for future in futures), *empty_partitions],
        )
        results = _run_attempt(client, job, dataset_futures, empty_partitions, trees, relay)
        for result in results:
            if result.fitted_state is not None:
                return result.fitted_state
        checkpoint = max([trees, *map(attrgetter("trees"), results)], key=len)
        if time_limit is not None:
            remaining_seconds = time_limit - (time.monotonic() - start_time)
            estimator.time_limit = max(remaining_seconds, _MIN_RETRY_TIME_FRACTION * time_limit)
            if estimator.n_estimators == "auto":  # the next attempt may choose other parameters
                checkpoint = []
                if relay is not None:
                    relay.discard_replies()
        failed_attempt_count = 0 if len(checkpoint) > len(trees) else failed_attempt_count + 1
        trees = checkpoint
    raise ClusterError(
        f"workers were lost in {failed_attempt_count} consecutive attempts that completed no tree. "
        "If they ran out of memory, add workers"
    )


def _sleep_briefly() -> None:
    time.sleep(0.01)


def _poll_futures(
    client: Client,
    futures: list[Any],
    required_workers: Collection[str] = (),
    wait: Callable[[], None] = _sleep_briefly,
) -> Iterator[None]:
    """Yields periodically until all `futures` are done, and calls `wait` in between.

    Raises ClusterError if the cluster stalls for `_STALL_TIMEOUT_SECONDS`.
    """
    last_progress_time = time.monotonic()
    while pending := [future for future in futures if not future.done() or future.status == "lost"]:
        poll_deadline = time.monotonic() + _POLL_INTERVAL_SECONDS
        while time.monotonic() < poll_deadline and not all(f.status == "finished" for f in pending):
            wait()
        yield
        if time.monotonic() - last_progress_time < _STALL_TIMEOUT_SECONDS / 6:
            continue
        if (cause := _find_stall_cause(client, required_workers)) is None:
            last_progress_time = time.monotonic()
        elif time.monotonic() - last_progress_time > _STALL_TIMEOUT_SECONDS:
            raise ClusterError(
                f"the fit made no progress for {_STALL_TIMEOUT_SECONDS:g} s: {cause}"
            )


def _find_stall_cause(client: Client, required_workers: Collection[str]) -> str | None:
    """Describes why the fit is stalled, or returns None if it can make progress.

    A paused worker finishes the tasks that it has started, but starts no other. The other workers'
    training tasks then wait for its messages, and look busy to the scheduler.
    """
    paused_workers = {
        address
        for address, worker in client.scheduler_info(n_workers=-1)["workers"].items()
        if worker["status"] == "paused"
        and not any(map(worker["metrics"]["task_counts"].get, ("executing", "long-running")))
    }
    busy_workers = {address for address, tasks in client.processing().items() if tasks}
    if busy_workers - paused_workers and paused_workers.isdisjoint(required_workers):
        return None
    if paused_workers:
        return (
            f"Dask has paused worker {', '.join(sorted(paused_workers))}, usually because it is "
            "short of memory. Raise memory_limit, or add workers"
        )
    return "no worker is running a task. All workers have failed, or the data is on a failed worker"


def _wait_for_partitions(client: Client, futures: list[Any]) -> None:
    """Waits for `futures`. Dask recomputes a failed worker's partitions from their task graphs."""

    def raise_if_failed() -> None:
        for future in futures:
            if future.status == "cancelled":
                raise ClusterError(
                    "a partition was lost with its worker, and Dask cannot rebuild it. Data that "
                    "was scattered has no task graph: read it from files instead"
                )
            if future.status == "error":
                future.result()

    for _ in _poll_futures(client, futures):
        raise_if_failed()
    raise_if_failed()


def _run_attempt(
    client: Client,
    job: JobSpec,
    dataset_futures: list[list[Any]],
    empty_partitions: list[Any],
    trees: list[bytes],
    relay: ClientRelay | None,
) -> list[WorkerResult]:
    """Runs one training task per worker, and returns the results of the tasks that finished."""
    workers_by_key = client.who_has([future for futures in dataset_futures for future in futures])
    if not all(workers_by_key.values()):
        time.sleep(_POLL_INTERVAL_SECONDS)
        return []
    owners = [
        [min(workers_by_key[future.key]) for future in futures] for futures in dataset_futures
    ]
    addresses = sorted({address for futures in owners for address in futures})
    with _open_job_on_workers(client, addresses) as job_id:
        if relay is not None:
            relay.start_attempt(job_id, addresses[0])
        tasks = {}
        for address in addresses:
            worker_datasets = []
            for futures, partition_owners, empty_partition in zip(
                dataset_futures, owners, empty_partitions, strict=True
            ):
                indices = [
                    index for index, owner in enumerate(partition_owners) if owner == address
                ]
                worker_datasets.append(
                    (len(futures), indices, [futures[index] for index in indices], empty_partition)
                )
            submit_options = {"workers": [address], "pure": False, "priority": 1}
            tasks[address] = client.submit(
                _run_training_task,
                job,
                job_id,
                addresses,
                trees,
                worker_datasets,
                **submit_options,
            )
        try:
            results = _wait_for_tasks(client, job_id, tasks, relay)
            if relay is not None and any(result.fitted_state for result in results):
                relay.process_events()
            return results
        finally:
            client.cancel(list(tasks.values()))


def _run_training_task(
    job: JobSpec, job_id: str, addresses: list[str], trees: list[bytes], worker_datasets: Any
) -> WorkerResult:
    return train_on_worker(
        job,
        job_id,
        addresses,
        trees,
        *(WorkerPartitions(*fields) for fields in worker_datasets),
    )


def _wait_for_tasks(
    client: Client, job_id: str, tasks: dict[str, Any], relay: ClientRelay | None
) -> list[WorkerResult]:
    """Collects the results. If any worker fails or aborts, closes the job on the other workers."""
    results: list[WorkerResult] = []
    pending_tasks = dict(tasks)
    wait = _sleep_briefly if relay is None else relay.process_events
    for _ in _poll_futures(client, list(tasks.values()), pending_tasks, wait):
        live_workers = client.nthreads()
        has_failure = relay is not None and relay.is_disconnected
        for address, task in list(pending_tasks.items()):
            if address in live_workers and not task.done():
                continue
            del pending_tasks[address]
            result = _get_task_result(task) if address in live_workers else None
            if result is not None:
                results.append(result)
            has_failure |= result is None or result.is_interrupted
        if not pending_tasks:
            return results
        if has_failure:
            client.run(close_job, job_id, workers=list(pending_tasks), on_error="ignore")
    return results + list(filter(None, map(_get_task_result, pending_tasks.values())))


def _get_task_result(task: Any) -> WorkerResult | None:
    """Returns None if the task's worker was lost. Re-raises any other exception of `task`."""
    if task.status == "error" and type(task.exception()).__name__ != "KilledWorker":
        task.result()
    if task.status == "finished":
        with suppress(TimeoutError):  # the worker failed after the task finished
            result: WorkerResult = task.result(_STALL_TIMEOUT_SECONDS)
            return result
    return None


@contextmanager
def _open_job_on_workers(client: Client, addresses: list[str]) -> Iterator[str]:
    job_id = f"gbdt-{uuid.uuid4().hex}"
    try:
        client.run(open_job, job_id, len(addresses), workers=addresses, on_error="ignore")
        yield job_id
    finally:
        live_workers = [address for address in client.nthreads() if address in addresses]
        client.run(close_job, job_id, workers=live_workers, on_error="ignore")
