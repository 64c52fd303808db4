"""Runs the callbacks, the progress bar and the log of a distributed fit on the client.

The first worker queues an event for each round and log line, and the client fetches them. If there
are callbacks, all workers wait for the client's reply to each round.
"""

import asyncio
import time
from contextlib import suppress
from functools import partial
from typing import Any

from distributed import Client

from gbdt import _core
from gbdt._runtime import RoundMonitor
from gbdt.dask._communicator import DaskCommunicator, PeerLostError, get_job_queues

_FETCH_TIMEOUT_SECONDS = 0.05


class RateRecorder:
    """Takes the role of the core's LearningRateOverrides on the client."""

    def __init__(self) -> None:
        self.rates: dict[int, float] = {}

    def set_rate(self, round_index: int, rate: float) -> None:
        self.rates[round_index] = rate


class WorkerRelay:
    """Creates the hooks that a worker passes to the core."""

    def __init__(
        self, communicator: DaskCommunicator, reports_rounds: bool, has_callbacks: bool
    ) -> None:
        self._communicator = communicator
        self._reports_rounds, self._has_callbacks = reports_rounds, has_callbacks

    def make_monitor(self, rate_overrides: _core.LearningRateOverrides) -> RoundMonitor:
        on_round_end = partial(self._report_round, rate_overrides)
        return RoundMonitor(on_round_end if self._reports_rounds else None, self._post_event)

    def _post_event(self, event: Any) -> None:
        if self._communicator.rank == 0:
            self._communicator.post_client_event(event)

    def _report_round(self, rate_overrides: _core.LearningRateOverrides, *progress: Any) -> bool:
        self._post_event(progress)
        if not self._has_callbacks:
            return False
        communicator, reply = self._communicator, None
        if communicator.rank == 0 and (reply := communicator.wait_for_client_reply()) is None:
            raise PeerLostError
        should_stop, rates = communicator.allgather(reply)[0]
        for round_index, rate in rates.items():
            rate_overrides.set_rate(round_index, rate)
        return bool(should_stop)


async def _exchange_events(job_id: str, replies: list[Any], dask_worker: Any) -> list[Any]:
    """Runs on the first worker: delivers `replies`, and returns the next events."""
    if (queues := get_job_queues(dask_worker, job_id)) is None:
        return []
    for reply in replies:
        queues.client_replies.put(reply)
    events = []
    with suppress(TimeoutError):
        async with asyncio.timeout(_FETCH_TIMEOUT_SECONDS):
            events.append(await queues.client_events.get())
    return events + [queues.client_events.get_nowait() for _ in range(queues.client_events.qsize())]


class ClientRelay:
    """Passes the events of all attempts of a fit to `monitor`."""

    def __init__(
        self,
        client: Client,
        monitor: RoundMonitor,
        rate_recorder: RateRecorder,
        has_callbacks: bool,
    ) -> None:
        self._rate_recorder = rate_recorder
        self._client, self._monitor, self._has_callbacks = client, monitor, has_callbacks
        # An attempt repeats the events of the previous one. It gets the same replies, and the
        # callbacks do not run again.
        self._replies: list[Any] = []
        self.start_attempt("", "")

    def start_attempt(self, job_id: str, address: str) -> None:
        self._job_id, self._address = job_id, address
        self._event_count = 0
        self._pending_replies: list[Any] = []
        self.is_disconnected = False

    def discard_replies(self) -> None:
        self._replies.clear()

    def process_events(self) -> None:
        """Waits briefly for events, and handles them. Propagates the exception of a callback."""
        if not self._has_callbacks or self.is_disconnected:
            time.sleep(_FETCH_TIMEOUT_SECONDS)  # collects the events into fewer messages
        if self.is_disconnected:
            return
        replies, self._pending_replies = self._pending_replies, []
        responses = self._client.run(
            _exchange_events, self._job_id, replies, workers=[self._address], on_error="ignore"
        )
        self.is_disconnected = self._address not in responses
        for event in responses.get(self._address, []):
            self._handle_event(event)

    def _handle_event(self, event: Any) -> None:
        is_log_line = isinstance(event, str)
        if self._event_count == len(self._replies):
            hook: Any = self._monitor.write_log_line if is_log_line else self._monitor.on_round_end
            self._rate_recorder.rates = {}
            should_stop = hook(event) if is_log_line else hook(*event)
            self._replies.append((should_stop, self._rate_recorder.rates))
        if self._has_callbacks and not is_log_line:
            self._pending_replies.append(self._replies[self._event_count])
        self._event_count += 1
