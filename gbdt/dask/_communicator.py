"""Message passing between the workers of one fit.

Workers connect to their peers' Dask addresses, as they do to fetch data. The cluster's security
settings therefore apply, no additional port is opened, and no message passes through the scheduler.
"""

import asyncio
import pickle
from collections.abc import Coroutine, Sequence
from contextlib import suppress
from queue import SimpleQueue
from typing import Any

from distributed.comm import connect
from distributed.core import Status
from distributed.protocol import to_serialize

_OPERATION = "gbdt_listen"
_MAX_INLINE_SIZE = 1 << 15  # a larger message is sent as a separate frame, without a copy


class PeerLostError(Exception):
    """A peer worker or the client has terminated or aborted the job."""


class MessageQueues:
    """The received messages of one job, indexed by the sender's rank. None ends a queue."""

    def __init__(self, worker_count: int) -> None:
        self.queues: list[SimpleQueue[Any]] = [SimpleQueue() for _ in range(worker_count)]
        self.is_closed = False
        # The first worker's messages to and from the client: see _round_relay.py.
        self.client_events: asyncio.Queue[Any] = asyncio.Queue()
        self.client_replies: SimpleQueue[Any] = SimpleQueue()

    def close(self) -> None:
        self.is_closed = True
        for queue in [*self.queues, self.client_replies]:
            queue.put(None)


class PeerListener(dict[str, MessageQueues]):
    """A worker's handler for peer connections. Maps each open job's ID to its message queues."""

    async def listen(self, comm: Any, job_id: str, rank: int) -> Any:
        """Dask passes the keys of the first message in `_send_messages` as keyword arguments."""
        if (inbox := self.get(job_id)) is not None:
            with suppress(Exception):  # the training task must be notified of any disconnection
                while True:
                    inbox.queues[rank].put((await comm.read())["data"])
            inbox.queues[rank].put(None)
        comm.abort()
        return Status.dont_reply


def _get_listener(worker: Any) -> PeerListener:
    listener: PeerListener = worker.handlers.setdefault(_OPERATION, PeerListener().listen).__self__
    return listener


def get_job_queues(worker: Any, job_id: str) -> MessageQueues | None:
    return _get_listener(worker).get(job_id)


def open_job(job_id: str, worker_count: int, dask_worker: Any) -> None:
    _get_listener(dask_worker)[job_id] = MessageQueues(worker_count)


def close_job(job_id: str, dask_worker: Any) -> None:
    if inbox := _get_listener(dask_worker).pop(job_id, None):
        inbox.close()


class DaskCommunicator:
    """Implements the Communicator of csrc/distributed/communicator.hpp for one worker."""

    def __init__(
        self, worker: Any, job_id: str, addresses: Sequence[str], trees: list[bytes]
    ) -> None:
        self._worker, self._job_id, self._addresses = worker, job_id, addresses
        self._inbox = get_job_queues(worker, job_id)
        self._comms: dict[int, Any] = {}
        self._buffers: dict[tuple[int, int], memoryview] = {}
        self._next_tree_index = 0
        self.rank = addresses.index(worker.address)
        self.trees = list(trees)
        self.traffic = {
            "workers": len(addresses),
            "exchanges": 0,
            "bytes": 0,
            "recalled_trees": len(trees),
        }

    def __len__(self) -> int:
        return len(self._addresses)

    def all_to_all(self, messages: Sequence[Any]) -> list[tuple[int, Any]]:
        """Sends `messages[rank]` to each peer, and returns the received (rank, message) pairs."""
        if self._inbox is None or self._inbox.is_closed:
            raise PeerLostError
        outgoing = {
            rank: self._copy_message(rank, message)
            for rank, message in enumerate(messages)
            if rank != self.rank
        }
        if not outgoing:
            return []
        self.traffic["exchanges"] += 1
        self.traffic["bytes"] += sum(map(len, outgoing.values()))
        send_future = self._schedule_coroutine(self._send_messages(outgoing, self._inbox))
        received = []
        for rank in outgoing:
            if (message := self._inbox.queues[rank].get()) is None:
                send_future.cancel()
                raise PeerLostError
            received.append((rank, message))
        send_future.result()  # keeps the messages of consecutive exchanges in order
        return received

    def allgather(self, value: Any) -> list[Any]:
        """Returns the `value` of every worker, by rank."""
        received = self.all_to_all([pickle.dumps(value)] * len(self))
        values = [pickle.loads(message) for _, message in received]
        return [*values[: self.rank], value, *values[self.rank :]]

    def post_client_event(self, event: Any) -> None:
        if self._inbox is not None:
            self._schedule_coroutine(self._inbox.client_events.put(event))

    def wait_for_client_reply(self) -> Any:
        """Returns None if the job is closed."""
        return None if self._inbox is None else self._inbox.client_replies.get()

    def save_checkpoint(self, tree: bytes) -> None:
        """Checkpoints a serialized tree."""
        self.trees.append(tree)
        self._next_tree_index += 1

    def load_checkpoint(self) -> bytes | None:
        """Returns the next checkpointed tree, or None if all have been replayed."""
        if self._next_tree_index == len(self.trees):
            return None
        self._next_tree_index += 1
        return self.trees[self._next_tree_index - 1]

    def close(self) -> None:
        self._schedule_coroutine(self._close_connections())

    def _copy_message(self, rank: int, message: Any) -> Any:
        """Copies `message`, using double buffering if it exceeds `_MAX_INLINE_SIZE`.

        Allocating memory costs more than sending. Two buffers per peer suffice, because a peer has
        consumed one message before its next message arrives here.
        """
        if len(message) <= _MAX_INLINE_SIZE:
            return bytes(message)
        key = rank, self.traffic["exchanges"] % 2
        if len(self._buffers.get(key, ())) < len(message):
            self._buffers[key] = memoryview(bytearray(2 * len(message)))
        buffer = self._buffers[key][: len(message)]
        buffer[:] = message
        return buffer

    def _schedule_coroutine(self, coroutine: Coroutine[Any, Any, None]) -> Any:
        return asyncio.run_coroutine_threadsafe(coroutine, self._worker.loop.asyncio_loop)

    async def _send_messages(self, messages: dict[int, Any], inbox: MessageQueues) -> None:
        try:
            for rank, data in messages.items():
                if rank not in self._comms:
                    comm = await connect(self._addresses[rank], **self._worker.connection_args)
                    self._comms[rank] = comm
                    await comm.write(
                        {
                            "op": _OPERATION,
                            "job_id": self._job_id,
                            "rank": self.rank,
                            "reply": False,
                        }
                    )
                is_large = len(data) > _MAX_INLINE_SIZE
                await self._comms[rank].write({"data": to_serialize(data) if is_large else data})
        except Exception:
            inbox.close()

    async def _close_connections(self) -> None:
        for comm in self._comms.values():
            with suppress(OSError):
                await comm.close()
