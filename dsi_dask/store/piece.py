"""Reading one stored array. Statistics, rendering and `verify` all pass through `read_groups`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

from ..buffers import recycled
from ..errors import StoreDamage
from ..storage import Folder
from ..storage.folder import Truncated
from ..storage.ranges import ranges_in_turn
from .layout import Layout, damaged

if TYPE_CHECKING:
    import dask.array as da


@dataclass(frozen=True)
class Piece:
    """One array of one unit. Small enough to send to workers; every read is checked."""

    folder: Folder
    unit: str
    key: str
    layout: Layout

    @property
    def shape(self) -> tuple[int, ...]:
        return self.layout.shape

    @property
    def dtype(self) -> np.dtype:
        return np.dtype(self.layout.dtype)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, index: Any) -> np.ndarray:
        """A box, by integers and plain slices. Only the chunks that it touches are read."""
        index = index if isinstance(index, tuple) else (index,)
        index += (slice(None),) * (self.ndim - len(index))
        touched, crop = [], []
        for each, size, step in zip(index, self.shape, self.layout.chunks, strict=True):
            chosen = range(size)[each]
            span = chosen if isinstance(chosen, range) else range(chosen, chosen + 1)
            if span.step != 1:
                raise IndexError("stored arrays take slices without a step")
            first, inside = divmod(span.start, step)
            touched.append(range(first, -(-span.stop // step) if span else first))
            crop.append(slice(inside, inside + len(span)) if chosen is span else inside)
        return self._assemble(touched)[tuple(crop)]

    def read(self) -> np.ndarray:
        return self[:]

    def take(self, rows: np.ndarray) -> np.ndarray:
        """Whole rows along the first axis, in any order. Best with one row to a chunk."""
        rows = np.asarray(rows, np.int64)
        if len(rows) and not 0 <= rows.min() <= rows.max() < len(self):
            raise IndexError(f"{self.unit} has {len(self)} rows")
        step = self.layout.chunks[0]
        others = [range(count) for count in self.layout.grid[1:]]
        crop = tuple(slice(size) for size in self.shape[1:])
        if step == 1:
            return self._assemble([rows, *others])[:, *crop]
        bands, band = np.unique(rows // step, return_inverse=True)
        return self._assemble([bands, *others])[band * step + rows % step, *crop]

    def lazy(self, rows: int | None = None) -> da.Array:
        """A Dask array with `rows` along the first axis to a chunk; by default about 64 MB."""
        import dask.array as da

        if rows is None:
            band_bytes = self.layout.frame_bytes * int(np.prod(self.layout.grid[1:]))
            rows = max(1, (64 << 20) // max(1, band_bytes)) * self.layout.chunks[0]
        chunks = (rows, *self.shape[1:])
        meta = np.empty((0,) * self.ndim, self.dtype)
        return da.from_array(self, chunks, fancy=False, meta=meta, getitem=_get_box)

    def _assemble(self, touched: Sequence[Any]) -> np.ndarray:
        numbers = np.zeros((), np.int64)
        for along, count in zip(touched, self.layout.grid, strict=True):
            numbers = numbers[..., None] * count + np.asarray(along, np.int64)
        chunks = read_chunks([self], np.zeros(numbers.size, np.int64), numbers.ravel())
        interleaved = [axis + half for axis in range(self.ndim) for half in (0, self.ndim)]
        tiled = chunks.reshape(numbers.shape + self.layout.chunks).transpose(interleaved)
        return tiled.reshape(np.multiply(numbers.shape, self.layout.chunks))


def _get_box(piece: Piece, index: Any, *_: Any, **__: Any) -> np.ndarray:
    return piece[index]


def read_chunks(pieces: Sequence[Piece], owners: np.ndarray, numbers: np.ndarray) -> np.ndarray:
    """Chunk `numbers[i]` of `pieces[owners[i]]`, for pieces of one dtype and chunk shape.

    Sort by owner and number where you can: neighbours are fetched in one request.
    """
    (chunks,) = read_groups(pieces, owners, numbers, [0, len(numbers)])
    return chunks


def read_groups(
    pieces: Sequence[Piece], owners: np.ndarray, numbers: np.ndarray, edges: Sequence[int]
) -> Iterator[np.ndarray]:
    """`read_chunks` for the `i` between each two `edges`. A group may overwrite the one before."""
    layout, places = pieces[0].layout, numbers.copy()
    for owner in set(owners.tolist()):
        if pieces[owner].layout.blanks:
            its = owners == owner
            places[its] = pieces[owner].layout.places(numbers[its])
    stored = places >= 0
    if stored.all():
        yield from _read_stored(pieces, owners, numbers, places, edges)
        return
    its = np.flatnonzero(stored)
    groups = _read_stored(
        pieces, owners[its], numbers[its], places[its], its.searchsorted(edges).tolist()
    )
    for (start, stop), group in zip(pairwise(edges), groups, strict=True):
        chunks = np.empty((stop - start, *layout.chunks), layout.dtype)
        chunks[~stored[start:stop]] = layout.fill
        chunks[stored[start:stop]] = group
        yield chunks


def _read_stored(
    pieces: Sequence[Piece],
    owners: np.ndarray,
    numbers: np.ndarray,
    places: np.ndarray,
    edges: Sequence[int],
) -> Iterator[np.ndarray]:
    folder, layout = pieces[0].folder, pieces[0].layout
    turns = _in_turns(edges, folder.bytes_at_once // layout.frame_bytes)
    frames = recycled((max(its[-1] - its[0] for its in turns), layout.frame_bytes))
    chunks = layout.values(frames)
    seals = np.array([piece.layout.seal for piece in pieces])[owners] + numbers
    requests = ranges_in_turn(frames, owners, places, [0, *(its[-1] for its in turns)])
    for its_edges, (turn, by_file) in zip(turns, requests, strict=True):
        try:
            folder.read_ranges((pieces[it].key, ranges) for it, ranges in by_file.items())
        except Truncated as error:
            unit = next(piece.unit for piece in pieces if piece.key == error.key)
            raise StoreDamage(unit, str(error)) from None
        if len(wrong := damaged(frames[: turn.stop - turn.start], seals[turn])):
            at = turn.start + wrong[0]
            piece, offset = pieces[owners[at]], places[at] * layout.frame_bytes
            raise StoreDamage(piece.unit, f"{folder.path(piece.key)}: damaged at offset {offset}")
        for start, stop in pairwise(its_edges):
            yield chunks[start - turn.start : stop - turn.start]


def _in_turns(edges: Sequence[int], most: int) -> list[list[int]]:
    """The edges of groups that are read together: one group, or up to `most` chunks."""
    turns = [[*edges[:2]]]
    for start, stop in pairwise(edges[1:]):
        if stop - turns[-1][0] > most:
            turns.append([start])
        turns[-1].append(stop)
    return turns
