"""Where a split's samples come from.

A pass over a split is a series of rounds, each with random access, within which samples are
shuffled. Plain shards are one round. Compressed shards and streams fill bounded ones.
"""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any, Self

import numpy as np

from ..cached import cached_property
from ..dataset.manifest import Entry, read_table
from ..dataset.stored import StoredShard
from ..draws import Draws
from ..errors import UsageError
from ..kind import Plan, SampleSet, Table
from ..runner import usable_cores
from ..storage import Folder
from ..table import starts_of
from .samples import BufferedSamples, PlannedSamples, Samples, ShardSamples, WindowSamples

SHUFFLE_BUFFER_BYTES = 256 << 20
OPEN_SHARDS = 16
_ROUND_ROWS = 1 << 16

Wanted = Mapping[str, Sequence[Any]]


def matches(of: SampleSet, wanted: Wanted) -> bool:
    labels = {"name": of.name, **of.labels}
    return all(labels.get(label) in values for label, values in wanted.items())


class Source(ABC):
    folder: Folder
    """Of the shards, or of the store."""
    endless = False

    @property
    @abstractmethod
    def sets(self) -> Sequence[SampleSet]:
        """Those of one pass."""

    @property
    @abstractmethod
    def samples(self) -> Samples:
        """All of them, with random access."""

    @abstractmethod
    def select(self, wanted: Wanted) -> Self: ...

    def count(self) -> int:
        return len(self.samples)

    def tables(self) -> Iterator[tuple[SampleSet, Table]]:
        return ((of, self.samples.table(part)) for part, of in enumerate(self.samples.sets))

    def rounds(self, number: int, shuffle: Draws | None) -> Iterator[Samples]:
        """The pass with this number."""
        yield self.samples


@dataclass(frozen=True, eq=False)
class StoredSource(Source):
    folder: Folder
    entries: Sequence[tuple[SampleSet, Entry]]
    files: Mapping[str, Entry]

    @property
    def sets(self) -> Sequence[SampleSet]:
        return [of for of, _ in self.entries]

    @cached_property
    def shards(self) -> list[StoredShard]:
        return [StoredShard(self.folder, of, it) for of, e in self.entries for it in e["shards"]]

    @cached_property
    def samples(self) -> Samples:
        rows = ShardSamples(self.shards)
        if not self.sets[0].window:
            return rows
        windows = [read_table(self.folder, self.files[it["windows"]]) for _, it in self.entries]
        return WindowSamples(rows, self.sets, windows)

    def select(self, wanted: Wanted) -> Self:
        return replace(self, entries=[it for it in self.entries if matches(it[0], wanted)])

    def count(self) -> int:
        return sum(entry["samples"] for _, entry in self.entries)


class CompressedSource(StoredSource):
    @cached_property
    def samples(self) -> Samples:
        raise UsageError(
            "compressed shards can only be read in sequence: use batches(), to_tf() or "
            "to_torch(), or build without --compression"
        )

    def tables(self) -> Iterator[tuple[SampleSet, Table]]:
        return ((shard.of, shard.table()) for shard in self.shards)

    def rounds(self, number: int, shuffle: Draws | None) -> Iterator[Samples]:
        order = shuffle.permutation(len(self.shards)) if shuffle else range(len(self.shards))
        at_once = min(OPEN_SHARDS, len(self.shards)) if shuffle else 1
        share = SHUFFLE_BUFFER_BYTES // (at_once if shuffle else OPEN_SHARDS)
        waiting = deque(_portions(self.shards[it], share) for it in order)
        with ThreadPoolExecutor(usable_cores()) as pool:
            while waiting:
                reading = [waiting.popleft() for _ in range(min(at_once, len(waiting)))]
                portions = list(pool.map(lambda shard: next(shard, None), reading))
                going = [it for it, portion in zip(reading, portions, strict=True) if portion]
                waiting.extendleft(reversed(going))
                if going:
                    yield BufferedSamples(*zip(*filter(None, portions), strict=True))


def _portions(shard: StoredShard, size: int) -> Iterator[tuple[SampleSet, Table]]:
    """A shard as runs of whole batches, of about `size` bytes each."""
    batch = shard.table()["batch"]
    starts = starts_of(batch)
    portion = starts * shard.template.sample_bytes // size
    edges = [*starts[starts_of(portion)].tolist(), len(batch)]
    blocks = shard.in_sequence(np.diff(edges).tolist())
    for records, (start, stop) in zip(blocks, pairwise(edges), strict=True):
        yield shard.of, {"batch": batch[start:stop], "_records": records}


@dataclass(frozen=True, eq=False)
class PlannedSource(Source):
    folder: Folder
    plan: Plan
    split: str
    wanted: Wanted = field(default_factory=dict)

    @property
    def endless(self) -> bool:  # type: ignore[override]
        return self.split == "train" and "epoch" not in self.wanted and "name" not in self.wanted

    @property
    def sets(self) -> Sequence[SampleSet]:
        return self._sets(0)

    def _sets(self, number: int) -> list[SampleSet]:
        sets: Sequence[SampleSet] = [of for of in self.plan.sets if of.split == self.split]
        if self.split == "train" and "name" not in self.wanted:
            epochs = self.wanted.get("epoch", [number])
            sets = [of for epoch in epochs for of in self.plan.epoch(epoch)]
        return [of for of in sets if of.batches and matches(of, self.wanted)]

    def select(self, wanted: Wanted) -> Self:
        narrowed = {
            label: [it for it in values if it in self.wanted.get(label, values)]
            for label, values in wanted.items()
        }
        return replace(self, wanted={**self.wanted, **narrowed})

    @cached_property
    def _first_pass(self) -> Samples:
        return self._round([(of, 0, of.batches) for of in self.sets])

    @property
    def samples(self) -> Samples:
        if self.endless and self._sets(0) != self._sets(1):
            # TypeError, because `list()` and others take that to mean "no length".
            raise TypeError("each epoch of this stream is new; use select(epoch=...) for one")
        return self._first_pass

    def rounds(self, number: int, shuffle: Draws | None) -> Iterator[Samples]:
        sets = self._sets(number)
        count = -(-sum(of.batches * of.batch_rows for of in sets) // _ROUND_ROWS)
        if sets == self.sets and (count == 1 or sets[0].window):
            yield self._first_pass
        elif count == 1 or sets[0].window:
            yield self._round([(of, 0, of.batches) for of in sets])
        elif shuffle:
            # Each round takes the same share of every set, so that the sets stay mixed.
            for at in shuffle.permutation(count).tolist():
                yield self._round([_share(of, at, count) for of in sets])
        else:
            yield from (self._round([_share(of, at, count)]) for of in sets for at in range(count))

    def _round(self, ranges: Sequence[tuple[SampleSet, int, int]]) -> Samples:
        ranges = [(of, start, stop) for of, start, stop in ranges if start < stop]
        sets = [of for of, _, _ in ranges]
        rows = PlannedSamples(self.plan, sets, [self.plan.table(*each) for each in ranges])
        if sets and sets[0].window:
            return WindowSamples(rows, sets, [self.plan.windows(of) for of in sets])
        return rows


def _share(of: SampleSet, number: int, count: int) -> tuple[SampleSet, int, int]:
    return of, of.batches * number // count, of.batches * (number + 1) // count
