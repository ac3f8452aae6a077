"""Which samples go into which batch. Arithmetic on their numbers; nothing is read here."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import count, islice, pairwise
from numbers import Integral

import numpy as np

from ..draws import Draws
from ..errors import UsageError
from ..prefetch import ahead
from .samples import Samples
from .sources import Source

Run = tuple[Samples, np.ndarray]
Batch = list[Run]


@dataclass(frozen=True)
class Schedule:
    size: int | None
    """None keeps the planned batches."""
    shuffle: bool = False
    shuffle_block: int = 1
    seed: int | None = None
    repeat: bool | int = False
    drop_last: bool = False
    rank: int = 0
    world_size: int = 1
    first_epoch: int = 0

    def __post_init__(self) -> None:
        if self.size is not None and not (isinstance(self.size, Integral) and self.size > 0):
            raise UsageError(f"the batch size must be a whole number above 0, not {self.size!r}")
        if not (isinstance(self.shuffle_block, Integral) and self.shuffle_block > 0):
            raise UsageError(
                f"shuffle_block must be a whole number above 0, not {self.shuffle_block!r}"
            )
        if self.shuffle_block > 1 and not (self.shuffle and self.size):
            raise UsageError("shuffle_block needs shuffle=True, and is not for planned batches")
        if not 0 <= self.rank < self.world_size:
            raise UsageError(f"rank {self.rank} is not within a world_size of {self.world_size}")
        if self.first_epoch < 0:
            raise UsageError(f"first_epoch cannot be {self.first_epoch}")
        if self.repeat < 0:
            raise UsageError(f"repeat must be true, false or a number of passes, not {self.repeat}")

    def check(self, source: Source) -> None:
        if order_of(source) != "fixed":
            return
        if self.shuffle:
            raise UsageError("the order of these samples matters, so they cannot be shuffled")
        first = source.sets[0]
        lanes = int(source.samples.batch_edges[1]) if first.window else first.batch_rows
        if lanes < self.world_size:
            raise UsageError(f"{lanes} lanes are too few for a world_size of {self.world_size}")
        ours = len(range(self.rank, lanes, self.world_size))
        if self.size not in (None, ours):
            raise UsageError(
                f"a batch holds each of the {ours} lanes once, so its size cannot be {self.size}"
            )

    def passes(self, source: Source) -> Iterable[int]:
        if self.repeat is True or (source.endless and not self.repeat):
            return count(self.first_epoch)
        return range(self.first_epoch, self.first_epoch + max(1, self.repeat))

    def batches(self, source: Source, seed: int) -> Iterator[Batch]:
        order = order_of(source)
        runs = self._runs(source, seed, order)
        rank, world = self.rank, self.world_size
        if order == "fixed":
            # A place in the batch is a lane, which must stay with one rank from batch to batch.
            runs = ((samples, numbers[self.rank :: self.world_size]) for samples, numbers in runs)
            rank, world = 0, 1
        if self.size is None:
            steps = _planned_steps(runs, world)
        else:
            steps = _sized_steps(runs, self.size, world)
        for batches, full in steps:
            if (full or not self.drop_last) and rank < len(batches) and batches[rank]:
                yield batches[rank]

    def _runs(self, source: Source, seed: int, order: str) -> Iterator[Run]:
        """Planned batches, or whole rounds where batches do not matter."""
        for number, at, samples in ahead(self._rounds(source, seed)):
            draws = Draws(seed, "samples", number, at)
            if self.size is not None and order == "free":
                yield samples, self._order(len(samples), draws)
                continue
            spans = list(pairwise(samples.batch_edges.tolist()))
            if self.drop_last and order == "batches":
                spans = [(a, b) for a, b in spans if b - a == samples.sets[0].batch_rows]
            for batch in self._order(len(spans), draws):
                yield samples, np.arange(*spans[batch])

    def _order(self, size: int, draws: Draws) -> np.ndarray:
        if not self.shuffle:
            return np.arange(size)
        # Blocks start elsewhere in each pass, so that no two samples always come together.
        block = min(int(self.shuffle_block), size + 1)
        early = int(draws.below(block))
        blocks = draws.permutation(-(-(early + size) // block))
        order = (blocks[:, None] * block + np.arange(block)).ravel() - early
        return order[(order >= 0) & (order < size)]

    def _rounds(self, source: Source, seed: int) -> Iterator[tuple[int, int, Samples]]:
        for number in self.passes(source):
            total, draws = 0, Draws(seed, "rounds", number) if self.shuffle else None
            for at, samples in enumerate(source.rounds(number, draws)):
                total += len(samples)
                yield number, at, samples
            if not total:
                return  # or repeating nothing would never end


def order_of(source: Source) -> str:
    orders = {of.order for of in source.sets}
    return next(order for order in ("fixed", "batches", "free") if order in orders)


def _planned_steps(runs: Iterator[Run], world: int) -> Iterator[tuple[list[Batch], bool]]:
    """A batch for each rank at a time, and whether all ranks got one."""
    while step := list(islice(runs, world)):
        yield [[run] if len(run[1]) else [] for run in step], len(step) == world


def _sized_steps(runs: Iterator[Run], size: int, world: int) -> Iterator[tuple[list[Batch], bool]]:
    held: Batch = []
    lacking = size * world
    for samples, numbers in runs:
        while len(numbers):
            taken, numbers = numbers[:lacking], numbers[lacking:]
            if held and held[-1][0] is samples:
                held[-1] = (samples, np.concatenate([held[-1][1], taken]))
            else:
                held.append((samples, taken))
            lacking -= len(taken)
            if not lacking:
                yield _divide(held, world), True
                held, lacking = [], size * world
    if held:
        yield _divide(held, world), False


def _divide(runs: Batch, world: int) -> list[Batch]:
    """Consecutive, even shares of the runs."""
    if world == 1:
        return [runs]
    starts = np.cumsum([0, *(len(numbers) for _, numbers in runs)]).tolist()
    shares = []
    for low, high in pairwise(-(-starts[-1] * rank // world) for rank in range(world + 1)):
        cut = [
            (samples, numbers[max(0, low - start) : max(0, high - start)])
            for (samples, numbers), start in zip(runs, starts, strict=False)
        ]
        shares.append([run for run in cut if len(run[1])])
    return shares
