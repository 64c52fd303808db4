"""Runs the stages of a pipeline concurrently. Arrow and the core release the GIL."""

from collections import deque
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")

_QUEUE_LENGTH = 3


def prefetch(items: Iterator[T]) -> Iterator[T]:
    """Yields `items`, none of which may be None, while a background thread computes the next."""
    executor = ThreadPoolExecutor(1)
    try:
        futures = deque(executor.submit(next, items, None) for _ in range(_QUEUE_LENGTH))
        while (item := futures.popleft().result()) is not None:
            futures.append(executor.submit(next, items, None))
            yield item
    finally:
        executor.shutdown(wait=False, cancel_futures=True)
