"""Runs one function over many items. This one uses threads; `Cluster` uses Dask."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from .storage import Folder

Item = TypeVar("Item")
Result = TypeVar("Result")


def usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


class Runner:
    @property
    def width(self) -> int:
        """How many tasks run at a time."""
        return usable_cores()

    def map(
        self, stage: str, work: Callable[[Item], Result], items: Sequence[Item]
    ) -> list[Result]:
        """One task for each item; the results, which must be small, in the items' order.

        `work` travels to each worker once, so give it shared arguments with `functools.partial`.
        """
        pool = ThreadPoolExecutor(self.width)
        try:
            return list(pool.map(work, items))
        finally:
            pool.shutdown(cancel_futures=True)

    def groups(self, items: Sequence[Item], most: int = 64) -> list[Sequence[Item]]:
        """Bundle items that are too quick for a task each. Results must not depend on the cut."""
        size = min(most, max(1, len(items) // (2 * self.width)))
        return [items[start : start + size] for start in range(0, len(items), size)]

    def require(self, what: str, folder: "Folder", key: str, *, no_copy: bool = False) -> None:
        """Stop unless every worker sees this file, or a copy if that will do. Threads do."""

    def require_sources(self, paths: Sequence[str]) -> None:
        """Stop unless every worker sees these source files."""
