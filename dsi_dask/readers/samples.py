"""Numbered samples with random access: in shards, in memory, or still to be rendered."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence

import numpy as np

from .. import table
from ..buffers import recycled
from ..cached import cached_property
from ..dataset.stored import StoredShard, read_samples
from ..errors import UsageError
from ..kind import Arrays, Plan, SampleSet, Table
from ..tfrecord.template import template_of


class Samples(ABC):
    """Consecutive parts, each some whole batches of one set."""

    def __init__(self, sets: Sequence[SampleSet], counts: Sequence[int]) -> None:
        self.sets = sets
        self.edges = np.cumsum([0, *counts])
        self._uniform = len({of.schema for of in sets}) == 1

    def __len__(self) -> int:
        return int(self.edges[-1])

    def read(self, numbers: np.ndarray) -> Arrays:
        parts = np.searchsorted(self.edges, numbers, side="right") - 1
        if not self._uniform and len({self.sets[it].schema for it in set(parts.tolist())}) > 1:
            raise mixed_shapes()
        return self._read(parts, numbers - self.edges[parts])

    @cached_property
    def batch_edges(self) -> np.ndarray:
        """Where the planned batches start, and the last one ends."""
        starts = [
            edge + table.starts_of(self.table(part)["batch"])
            for part, edge in enumerate(self.edges[:-1])
        ]
        return np.concatenate([*starts, [len(self)]])

    @abstractmethod
    def table(self, part: int) -> Table: ...

    @abstractmethod
    def _read(self, parts: np.ndarray, rows: np.ndarray) -> Arrays: ...


def mixed_shapes() -> UsageError:
    return UsageError("these samples differ in shape; select one set, or read them one at a time")


def _by_part(
    parts: np.ndarray, rows: np.ndarray, read: Callable[[int, np.ndarray], Arrays]
) -> Arrays:
    used = set(parts.tolist())
    if len(used) == 1:
        return read(used.pop(), rows)
    arrays: Arrays = {}
    for part in used:
        its = np.flatnonzero(parts == part)
        for name, values in read(part, rows[its]).items():
            if name not in arrays:
                arrays[name] = recycled((len(rows), *values.shape[1:]), values.dtype)
            arrays[name][its] = values
    return arrays


class ShardSamples(Samples):
    def __init__(self, shards: Sequence[StoredShard]) -> None:
        super().__init__([shard.of for shard in shards], [len(shard) for shard in shards])
        self.shards = shards

    def table(self, part: int) -> Table:
        return self.shards[part].table()

    def _read(self, parts: np.ndarray, rows: np.ndarray) -> Arrays:
        return read_samples(self.shards, parts, rows)


class TableSamples(Samples):
    """Parts whose tables are in memory."""

    def __init__(self, sets: Sequence[SampleSet], tables: Sequence[Table]) -> None:
        super().__init__(sets, [len(rows["batch"]) for rows in tables])
        self.tables = tables

    def table(self, part: int) -> Table:
        return self.tables[part]

    def _read(self, parts: np.ndarray, rows: np.ndarray) -> Arrays:
        def read(part: int, its: np.ndarray) -> Arrays:
            return self._make(part, table.take(self.tables[part], its))

        return _by_part(parts, rows, read)

    @abstractmethod
    def _make(self, part: int, rows: Table) -> Arrays: ...


class BufferedSamples(TableSamples):
    """Records that are already read and checked, in the column `_records`."""

    def _make(self, part: int, rows: Table) -> Arrays:
        return template_of(self.sets[part].schema).decode(rows["_records"])


class PlannedSamples(TableSamples):
    def __init__(self, plan: Plan, sets: Sequence[SampleSet], tables: Sequence[Table]) -> None:
        super().__init__(sets, tables)
        self._plan = plan

    def _make(self, part: int, rows: Table) -> Arrays:
        of = self.sets[part]
        arrays = self._plan.render(of, rows)
        # As the shard readers give them, whatever views `render` returned.
        return {it.name: np.require(arrays[it.name], None, ["C", "W"]) for it in of.schema.fields}


class WindowSamples(TableSamples):
    """Windows over the rows of whole sets."""

    def __init__(self, rows: Samples, sets: Sequence[SampleSet], windows: Sequence[Table]) -> None:
        super().__init__(sets, windows)
        self._rows = rows
        names = [of.name for of in rows.sets]
        self._first_row = [rows.edges[names.index(of.name)] for of in sets]

    def _make(self, part: int, rows: Table) -> Arrays:
        window = self.sets[part].window
        assert window
        steps = np.arange(window.length)
        real = steps < rows["steps"][:, None]
        wanted = self._first_row[part] + rows["start"][:, None] + steps * window.stride
        # Padding reads the set's first row, and is then zeroed.
        arrays = self._rows.read(np.where(real, wanted, self._first_row[part]).ravel())
        arrays = {name: it.reshape(*real.shape, *it.shape[1:]) for name, it in arrays.items()}
        for values in arrays.values():
            values[~real] = 0
        return arrays | ({window.mask: real} if window.mask else {})
