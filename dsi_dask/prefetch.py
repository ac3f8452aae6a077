"""Work done on background threads, ahead of the caller and in order."""

from collections import deque
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import Any, Generic, Self, TypeVar

from .buffers import keeping_more

Item = TypeVar("Item")
Job = tuple[Callable[[], Item], int]
"""With the size of its result, in bytes."""

_MOST_BYTES_AHEAD = 1 << 30


def ahead(items: Iterator[Item]) -> Iterator[Item]:
    """The same items, each made while the one before is in use."""
    pool = ThreadPoolExecutor(1, "dsi-dask-ahead")
    try:
        coming = pool.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = pool.submit(next, items, None)
            yield item
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def _results(jobs: Iterator[Job[Item]], threads: int) -> Generator[Item, None, None]:
    pool = ThreadPoolExecutor(threads, "dsi-dask-reader")
    running: deque[Future[Item]] = deque()
    try:
        with keeping_more():
            for job, size in jobs:
                running.append(pool.submit(job))
                if len(running) > min(2 * threads, max(1, _MOST_BYTES_AHEAD // max(1, size))):
                    yield running.popleft().result()
            while running:
                yield running.popleft().result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


class Prefetched(Generic[Item]):
    """An iterator over the results of jobs. A job's error is raised where its result was due."""

    def __init__(self, jobs: Iterator[Job[Item]], threads: int) -> None:
        self._results, self._closed = _results(jobs, threads), False

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Item:
        if self._closed:
            self._results.close()
        return next(self._results)

    def close(self) -> None:
        """Stop the threads. Safe at any time, from any thread. Dropping the iterator does too."""
        self._closed = True
        with suppress(ValueError):  # another thread is in `next`, and its next call closes
            self._results.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: Any) -> None:
        self.close()
