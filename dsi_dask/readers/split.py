"""One split of a dataset or stream, in NumPy, TensorFlow and PyTorch."""

from __future__ import annotations

import secrets
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from .. import table
from ..buffers import recycled
from ..errors import UsageError, needs_extra
from ..kind import Arrays, Finish, Labels, SampleSet
from ..prefetch import Prefetched
from ..recipe import Recipe
from ..runner import usable_cores
from ..tfrecord.template import template_of
from .samples import mixed_shapes
from .schedule import Batch, Schedule, order_of
from .sources import Source

if TYPE_CHECKING:
    import pandas as pd
    import tensorflow as tf

    from .torch_face import TorchSamples

Size = int | Literal["planned"] | None
_MOST_THREADS = 8


@dataclass(frozen=True)
class Reading:
    """One way to go through a split."""

    source: Source
    schedule: Schedule
    finish: Finish | None

    def seed(self, fresh: int | None = None) -> int:
        if self.schedule.seed is not None:
            return self.schedule.seed
        if self.schedule.world_size > 1:
            return 0  # ranks must agree on the order
        return secrets.randbits(63) if fresh is None else fresh

    def again(self, times: int) -> Reading:
        """As a framework's loop goes through it the next time: with the passes that follow."""
        first = self.schedule.first_epoch + times * max(1, self.schedule.repeat)
        return replace(self, schedule=replace(self.schedule, first_epoch=first))

    def batches(self, seed: int, worker: int = 0, workers: int = 1) -> Prefetched[Arrays]:
        """All batches, or those that fall to one of several processes in turn."""
        numbered = enumerate(self.schedule.batches(self.source, seed))
        key = (seed, self.schedule.first_epoch, self.schedule.rank)
        jobs = (
            (partial(self.load, batch, (*key, number)), _bytes_of(batch))
            for number, batch in islice(numbered, worker, None, workers)
        )
        threads = min(usable_cores() // workers, _MOST_THREADS)
        return Prefetched(jobs, max(threads, self.source.folder.readers // workers, 1))

    def load(self, batch: Batch, key: Sequence[int]) -> Arrays:
        arrays, *more = (samples.read(numbers) for samples, numbers in batch)
        if more:
            if any(it[name].shape[1:] != arrays[name].shape[1:] for it in more for name in it):
                raise mixed_shapes()
            arrays = {name: _joined([it[name] for it in (arrays, *more)]) for name in arrays}
        return self.finish(arrays, np.random.default_rng(key)) if self.finish else arrays


class Split:
    """Whole samples in their true shapes, as dicts of arrays.

    `batches`, `to_tf` and `to_torch` take these keywords, and the kind's own reader options:

    shuffle: A new order for each pass. Samples are never torn.
    shuffle_block: Keep so many neighbouring samples together in that order. Within a batch from
        shards, they share a request, and windows share their frames.
    seed: Of the order and of read-time augmentation. None is a fresh one on each call, or 0 when
        several ranks must agree.
    repeat: True for no end, or a number of passes. Batches run on from one pass to the next.
    drop_last: Leave out the last batch if it is short, or if some rank would lack one.
    first_epoch: The number of the first pass, which decides its order and a stream's samples.
    rank, world_size: Take one of several shares that have no sample in common.
    """

    def __init__(self, name: str, source: Source, recipe: Recipe) -> None:
        self.name, self._source, self._recipe = name, source, recipe

    def __repr__(self) -> str:
        return f"<Split {self.name} of {self._recipe.kind}: {len(self.sets)} sets>"

    @property
    def sets(self) -> list[str]:
        """The names of the sets; for an endless stream, of its first epoch."""
        return [of.name for of in self._source.sets]

    def __len__(self) -> int:
        return self._source.count()

    def __bool__(self) -> bool:
        return True  # without planning a whole stream to learn its length

    def __getitem__(self, index: int | slice | Sequence[int] | np.ndarray) -> Arrays:
        return self.read(index)

    def __iter__(self) -> Iterator[Arrays]:
        return unbatched(self.batches())

    def read(self, index: int | slice | Sequence[int] | np.ndarray, **options: Any) -> Arrays:
        """One sample, or a batch for a slice, a list of positions or a mask."""
        samples = self._source.samples
        size = len(samples)
        numbers = np.arange(*index.indices(size)) if isinstance(index, slice) else np.asarray(index)
        if numbers.dtype == bool and numbers.shape == (size,):
            numbers = np.flatnonzero(numbers)
        if not numbers.size or numbers.dtype.kind not in "iu" or numbers.ndim > 1:
            raise IndexError(f"{index!r} names no samples")
        if not -size <= numbers.min() <= numbers.max() < size:
            raise IndexError(f"{index!r} is outside the {size} samples of {self.name}")
        reading = self._reading(None, options)
        batch = [(samples, numbers.astype(np.int64).ravel() % size)]
        arrays = reading.load(batch, [reading.seed()])
        return arrays if numbers.ndim else {name: values[0] for name, values in arrays.items()}

    def select(self, **labels: Any) -> Split:
        """The sets with these labels, such as `epoch=0`, `spread="low"` or a `name`.

        A list or range matches any of its values.
        """
        wanted = {
            label: list(dict.fromkeys(it if isinstance(it, set) else np.ravel(it).tolist()))
            for label, it in labels.items()
        }
        if any(type(it) is not int or it < 0 for it in wanted.get("epoch", ())):
            raise UsageError(f"epochs are whole numbers from 0, unlike {labels['epoch']!r}")
        source = self._source.select(wanted)
        if not source.sets:
            known: dict[str, dict[Any, None]] = {}
            for of in self._source.sets:
                for label, value in {**of.labels, "name": of.name}.items():
                    known.setdefault(label, {})[value] = None
            offer = "; ".join(f"{label} in {list(values)[:8]}" for label, values in known.items())
            raise UsageError(f"no set of {self.name} has {labels}; there are {offer}")
        return Split(self.name, source, self._recipe)

    @property
    def provenance(self) -> pd.DataFrame:
        """Each sample's set, batch and origin, in the order of indexing."""
        import pandas as pd

        parts = []
        for of, rows in self._source.tables():
            first = np.zeros(len(rows["batch"]), np.int32)
            labels = {name: np.full(len(first), it) for name, it in of.labels.items()}
            parts.append(table.public({"set": Labels(first, [of.name])} | labels | rows))
        columns = {}
        for name, column in table.concatenate(parts).items():
            values = column.text() if isinstance(column, Labels) else column
            columns[name] = list(values) if values.ndim > 1 else values
        return pd.DataFrame(columns)

    def batches(self, size: int | None = None, **options: Any) -> Prefetched[Arrays]:
        """NumPy batches, read ahead and checked. Without a size, the planned batches, whole."""
        reading = self._reading(size, options)
        return reading.batches(reading.seed())

    def to_tf(
        self, size: Size = None, *, label: str | None = None, **options: Any
    ) -> tf.data.Dataset:
        """A `tf.data.Dataset` of samples, of batches of `size`, or of the "planned" batches.

        With `label`, elements are pairs for Keras: the other fields, and that one.
        """
        with needs_extra("tensorflow"):
            from .tf_face import to_tf

        return to_tf(self._framework_reading(size, options), single=size is None, label=label)

    def to_torch(self, size: Size = None, **options: Any) -> TorchSamples:
        """An `IterableDataset` of samples or, for `DataLoader(batch_size=None)`, of batches."""
        with needs_extra("torch"):
            from .torch_face import TorchSamples

        return TorchSamples(self._framework_reading(size, options), single=size is None)

    def _framework_reading(self, size: Size, options: dict[str, Any]) -> Reading:
        if size is None and all(of.order == "free" for of in self._source.sets):
            return self._reading(_chunk_size(self._source, options), options)
        return self._reading(None if size == "planned" else size, options)

    def _reading(self, size: int | None, options: dict[str, Any]) -> Reading:
        common = {it.name: options.pop(it.name) for it in fields(Schedule) if it.name in options}
        for of in self._source.sets:
            if of.order == "batches" and size is not None:
                if size != of.batch_rows:
                    raise UsageError(
                        f"these samples come in batches of {of.batch_rows}, not {size}"
                    )
                size = None
        schedule = Schedule(size, **common)
        schedule.check(self._source)
        if order_of(self._source) == "fixed":
            schedule = replace(schedule, size=None)
        return Reading(self._source, schedule, self._recipe.finisher(self.name, **options))


def _joined(parts: Sequence[np.ndarray]) -> np.ndarray:
    shape = (sum(map(len, parts)), *parts[0].shape[1:])
    return np.concatenate(parts, out=recycled(shape, parts[0].dtype))


def _chunk_size(source: Source, options: dict[str, Any]) -> int:
    """How many single samples to read at a time. `drop_last` must not drop a whole chunk."""
    if options.get("drop_last") or len({of.schema for of in source.sets}) > 1:
        return 1
    return max(1, min(256, (4 << 20) // _sample_bytes(source.sets[0])))


def _sample_bytes(of: SampleSet) -> int:
    return template_of(of.schema).sample_bytes * (of.window.length if of.window else 1)


def _bytes_of(batch: Batch) -> int:
    return sum(len(numbers) * _sample_bytes(samples.sets[0]) for samples, numbers in batch)


def unbatched(batches: Iterator[Arrays]) -> Iterator[Arrays]:
    for batch in batches:
        for values in zip(*batch.values(), strict=True):
            yield dict(zip(batch, values, strict=True))
