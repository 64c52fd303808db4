"""Cancellable worker threads that do not outlive the call that started them.

Only the main thread receives KeyboardInterrupt. It then sets a cancellation event, which the core
polls on the worker threads: csrc/python/arrays.cpp imports this module by name and calls
`raise_if_cancelled`.
"""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import Any, TypeVar

T = TypeVar("T")

_thread_state = threading.local()


def raise_if_cancelled() -> None:
    """Raises CancelledError if this thread's task, or an enclosing task, was cancelled."""
    if any(event.is_set() for event in getattr(_thread_state, "cancellation_events", ())):
        from concurrent.futures import CancelledError

        raise CancelledError


def map_in_threads(
    function: Callable[[Any], T],
    items: Iterable[Any],
    thread_count: int,
    max_pending: int | None = None,
) -> Iterator[T]:
    """Yields `function(item)` for each item in order, computed on worker threads only.

    `max_pending` limits the number of submitted tasks whose results have not been yielded.
    """
    # Slow to import, and not needed for inference.
    from concurrent.futures import ThreadPoolExecutor

    from sklearn import config_context, get_config

    cancellation_event, sklearn_config = threading.Event(), get_config()
    events = (*getattr(_thread_state, "cancellation_events", ()), cancellation_event)

    def run_task(item: Any) -> T:
        _thread_state.cancellation_events = events
        raise_if_cancelled()
        with config_context(**sklearn_config):
            return function(item)

    with ThreadPoolExecutor(thread_count) as pool:
        try:
            futures = (pool.submit(run_task, item) for item in items)
            pending_futures = deque(islice(futures, max_pending))
            while pending_futures:
                yield pending_futures.popleft().result()
                pending_futures.extend(islice(futures, 1))
        finally:
            cancellation_event.set()
