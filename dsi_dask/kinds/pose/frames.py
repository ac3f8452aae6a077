"""Movie frames in the store: the units that hold them, and those to add for missing ones.

A movie's units are numbered and share its name, so a dataset's identity does not depend on how
the store grew.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import count

import numpy as np

from ...cached import cached_property
from ...errors import BadFile
from ...kind import Store, Unit, UnitWriter
from . import movies
from .movies import Header, Leg

PIXELS = "pixels"
_TILE = 64  # a patch reads only the tiles that it touches
_UNIT_PIXELS = 300_000_000  # about a second of decoding
_STORING_COST = 3  # storing a frame, in decoded frames


def holds_frames(unit: Unit) -> bool:
    return "legs" in unit.part


def frames_in(unit: Unit) -> list[int]:
    return [frame for frames, _, _ in unit.part["legs"] for frame in frames]


def by_movie(units: Iterable[Unit]) -> dict[str | None, list[Unit]]:
    found = defaultdict(list)
    for unit in filter(holds_frames, units):
        found[unit.name].append(unit)
    return found


class StoredMovie:
    """A movie file beside the units made from it so far. It is opened only if they fall short."""

    def __init__(self, name: str, path: str, earlier: Sequence[Unit], store: Store) -> None:
        for key, problem in store.failed.items():
            if key.rpartition(" #")[0] == name:
                raise BadFile(*problem)
        self._name, self._path, self._files = name, path, movies.files_of(path)
        self._earlier = [replace(unit, sources=self._files) for unit in earlier]
        self._current = {unit.key: unit for unit in self._earlier if store.current(unit)}

    @cached_property
    def _index(self) -> movies.MovieIndex:
        return movies.index_movie(self._path)

    @property
    def header(self) -> Header:
        for unit in self._current.values():
            return Header(*unit.part["header"])
        return self._index.header

    def units(self, needed: np.ndarray) -> list[Unit]:
        """Units that hold these frames, and the frames held already."""
        held = dict(self._current)
        if _missing(needed, held.values()):
            # A file that was moved, touched or changed: where its index still reads the same, the
            # engine compares checksums and decodes again only if it must. Other units are
            # forgotten, and their keys used again so that their room is freed.
            held |= {it.key: it for it in self._earlier if it.key not in held and self._fits(it)}
        if missing := _missing(needed, held.values()):
            keys = (key for number in count() if (key := f"{self._name} #{number}") not in held)
            for legs in _bundles(self._index.legs(missing), self.header):
                key = next(keys)
                held[key] = Unit(key, self._files, self._part(legs), name=self._name)
        return [held[key] for key in sorted(held)]

    def _fits(self, unit: Unit) -> bool:
        same_size = unit.part["header"] == list(self.header)
        return same_size and unit.part == self._part(self._index.legs(frames_in(unit)))

    def _part(self, legs: Sequence[Leg]) -> dict[str, list]:
        return {"header": list(self.header), "legs": [list(leg) for leg in legs]}


def _missing(needed: np.ndarray, units: Iterable[Unit]) -> list[int]:
    return sorted(set(needed.tolist()).difference(*map(frames_in, units)))


def _bundles(legs: Sequence[Leg], header: Header) -> Iterator[list[Leg]]:
    bundle, work = [], 0
    for leg in legs:
        bundle.append(leg)
        work += (leg.cost + _STORING_COST * len(leg.frames)) * header.rows * header.columns
        if work >= _UNIT_PIXELS or leg is legs[-1]:
            yield bundle
            bundle, work = [], 0


def write_frames(unit: Unit, out: UnitWriter) -> None:
    header, legs = Header(*unit.part["header"]), [Leg(*leg) for leg in unit.part["legs"]]
    tile = [-(-side // -(-side // _TILE)) for side in (header.rows, header.columns)]
    for pixels in movies.read_frames(unit.sources[0], header, legs):
        out.append(PIXELS, pixels[None], (1, *tile, header.channels))


def locate(units: Sequence[Unit], frames: np.ndarray) -> np.ndarray:
    """(..., 2): for each frame the unit that holds it and its row there, or −1 twice."""
    places = {
        frame: (number, row)
        for number, unit in enumerate(units)
        for row, frame in enumerate(frames_in(unit))
    }
    found = [places.get(frame, (-1, -1)) for frame in frames.ravel().tolist()]
    return np.array(found, np.int64).reshape(*frames.shape, 2)
