"""Checked reading of written shards. The readers and `verify` share it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count, pairwise

import numpy as np

from ..buffers import recycled
from ..cached import cached_property
from ..errors import Damage
from ..kind import Arrays, SampleSet, Table
from ..storage import Folder
from ..storage.ranges import ranges_in_turn
from ..tfrecord.framing import ByteStream, inflate
from ..tfrecord.template import Template, template_of
from .manifest import Entry, read_table
from .shards import SAMPLE_SUM


@dataclass(frozen=True, eq=False)
class StoredShard:
    folder: Folder
    of: SampleSet
    entry: Entry

    def __len__(self) -> int:
        return int(self.entry["samples"])

    @property
    def path(self) -> str:
        return self.folder.path(self.entry["file"])

    @property
    def gzip(self) -> bool:
        return bool(self.entry["file"].endswith(".gz"))

    @property
    def template(self) -> Template:
        return template_of(self.of.schema)

    def table(self) -> Table:
        columns = read_table(self.folder, self.entry["provenance"])
        del columns[SAMPLE_SUM]
        return columns

    @cached_property
    def sums(self) -> np.ndarray:
        return read_table(self.folder, self.entry["provenance"])[SAMPLE_SUM]

    def in_sequence(
        self, counts: Sequence[int], blocks: Iterator[bytes] | None = None
    ) -> Iterator[np.ndarray]:
        """The bytes of so many samples at a time, from the start to the end."""
        blocks = blocks or self.folder.blocks(self.entry["file"])
        stream, done = ByteStream(inflate(blocks, self.path) if self.gzip else blocks), 0
        for size in counts:
            samples = np.empty((size, self.template.sample_bytes), np.uint8)
            if not stream.fill(samples.reshape(-1).data):
                raise Damage(f"{self.path}: cut off at offset {stream.offset}")
            if size:
                which = [self], np.zeros(size, int), np.arange(done, done + size)
                _check_places(*which, _checked_sums(*which, samples))
            done += size
            yield samples
        if not stream.at_end():
            raise Damage(f"{self.path}: unexpected data at offset {stream.offset}")

    def fault(self, row: int, what: str, record: int = 0) -> Damage:
        offset = int(row) * self.template.sample_bytes + record * self.template.record_bytes
        return Damage(f"{self.path}: the record at offset {offset} {what}")


def read_samples(shards: Sequence[StoredShard], owners: np.ndarray, rows: np.ndarray) -> Arrays:
    """Sample `rows[i]` of `shards[owners[i]]`, for plain shards of one schema."""
    folder, template = shards[owners[0]].folder, shards[owners[0]].template
    arrays, step = template.room(len(rows)), max(1, folder.bytes_at_once // template.sample_bytes)
    # Overlapping windows ask for a frame many times. It is read and checked once.
    distinct, picks = _without_repeats(rows * len(shards) + owners)
    owners, rows, copies = owners[distinct], rows[distinct], _copies(picks, step)
    room = recycled((min(step, len(rows)), template.sample_bytes))
    sums = np.empty(len(rows), np.uint32)
    for its, by_file in ranges_in_turn(room, owners, rows, [*range(0, len(rows), step), len(rows)]):
        folder.read_ranges((shards[it].entry["file"], ranges) for it, ranges in by_file.items())
        sums[its] = _checked_sums(shards, owners[its], rows[its], room[: its.stop - its.start])
        for source, target in copies[its.start]:
            template.decode(room[source], arrays, target)
    _check_places(shards, owners, rows, sums)
    return arrays


def _without_repeats(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where each key comes first, in that order, and for each position which of those it has."""
    seen: dict[int, int] = {}
    firsts = np.fromiter(map(seen.setdefault, keys.tolist(), count()), int, len(keys))
    distinct = np.fromiter(seen.values(), int, len(seen))
    return distinct, distinct.searchsorted(firsts)


def _copies(picks: np.ndarray, step: int) -> dict[int, list[tuple[slice, int]]]:
    """By the start of each turn of `step` samples: its runs of samples, and where each goes."""
    starts = np.flatnonzero((picks[1:] != picks[:-1] + 1) | (picks[1:] % step == 0)) + 1
    copies = defaultdict(list)
    for target, end in pairwise([0, *starts.tolist(), len(picks)]):
        turn, first = divmod(int(picks[target]), step)
        copies[turn * step].append((slice(first, first + end - target), target))
    return copies


def _checked_sums(
    shards: Sequence[StoredShard], owners: np.ndarray, rows: np.ndarray, samples: np.ndarray
) -> np.ndarray:
    """The samples' sums, if all their records are whole."""
    template = shards[owners[0]].template
    if len(wrong := template.damaged(samples)):
        at, record = divmod(int(wrong[0]), template.schema.records_per_sample)
        raise shards[owners[at]].fault(rows[at], "is damaged", record)
    return template.sample_sums(samples)


def _check_places(
    shards: Sequence[StoredShard], owners: np.ndarray, rows: np.ndarray, sums: np.ndarray
) -> None:
    """Whole records can still be another shard's, or those of a dataset since replaced."""
    expected = np.empty(len(rows), np.uint32)
    for owner in set(owners.tolist()):
        its = owners == owner
        expected[its] = shards[owner].sums[rows[its]]
    if len(wrong := np.flatnonzero(sums != expected)):
        at = wrong[0]
        raise shards[owners[at]].fault(rows[at], "is not the one that was written there")
