"""The faces in a store: where their pixels are, and their points as (x, y) from 0."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from ...kind import Runner, Store
from ...store.piece import read_groups

if TYPE_CHECKING:
    import xarray as xr

_FACES_IN_TASK = 1024


@dataclass(frozen=True)
class Source:
    name: str
    splits: Sequence[str]
    faces: range


class Faces:
    """Every record of every input, numbered in the order of the inputs and their records."""

    def __init__(self, store: Store) -> None:
        inventory = store.inventory
        self._pixels = [store.piece(unit.key, "pixels") for unit in inventory.units]
        self._labels = [store.piece(unit.key, "points") for unit in inventory.units]
        self._reading = inventory.data["reading"]
        self.sources: list[Source] = []
        self.names: list[str] = []
        """Such as "ibug/7": the input, and the record's key or the image's name."""
        facts = [store.facts(unit.key) for unit in inventory.units]
        counts = [len(it["sizes"]) for it in facts]
        first = dict(zip((it.key for it in inventory.units), np.cumsum([0, *counts]), strict=False))
        rows = []
        for source in inventory.data["sources"]:
            faces = range(len(self.names), len(self.names) + len(source["rows"]))
            self.sources.append(Source(source["name"], source["splits"], faces))
            self.names += [f"{source['name']}/{record}" for record in source["records"]]
            rows.append(first[source["units"][0]] + np.array(source["rows"]))
        self._rows = np.concatenate(rows)  # each face's position among those of all units
        self._unit = np.repeat(np.arange(len(facts)), counts)[self._rows]
        self._row_in_unit = np.concatenate([np.arange(count) for count in counts])[self._rows]
        self.sizes = np.concatenate([it["sizes"] for it in facts])[self._rows]
        sums = [int(each, 16) for it in facts for each in it["sums"]]
        self.sums = np.array(sums, np.uint64)[self._rows]
        """Equal for copies of one face."""
        self.from_pts = np.array([unit.span is None for unit in inventory.units])[self._unit]
        areas = (np.prod(it["sizes"], axis=1) for it in facts)
        self._start = np.concatenate([np.cumsum(area) - area for area in areas])[self._rows]

    def image(self, face: int) -> np.ndarray:
        return next(self.bands(np.array([face]), np.zeros(1, int), self.sizes[face, :1]))

    def bands(self, faces: np.ndarray, top: np.ndarray, bottom: np.ndarray) -> Iterator[np.ndarray]:
        """The rows from `top` to `bottom` of each face's image, until the next is asked for."""
        width, step = self.sizes[faces, 1], self._pixels[0].layout.chunks[0]
        first, skipped = np.divmod(self._start[faces] + top * width, step)
        lengths = (bottom - top) * width
        counts = -(-(skipped + lengths) // step)
        edges = np.concatenate([[0], np.cumsum(counts)])
        owners = np.repeat(np.arange(len(faces)), counts)
        numbers = np.repeat(first - edges[:-1], counts) + np.arange(edges[-1])
        pieces = [self._pixels[unit] for unit in self._unit[faces].tolist()]
        for at, chunks in enumerate(read_groups(pieces, owners, numbers, edges.tolist())):
            yield chunks.reshape(-1, 3)[skipped[at] :][: lengths[at]].reshape(-1, width[at], 3)

    def blocks(self, faces: range) -> list[np.ndarray]:
        """These faces as tasks, in stored order, so that each task reads few units."""
        order = faces.start + np.argsort(self._rows[faces])
        return np.split(order, range(_FACES_IN_TASK, len(order), _FACES_IN_TASK))

    def points(self, faces: np.ndarray) -> np.ndarray:
        """(faces, K, 2), in the pixels of the stored images."""
        units, from_pts = self._unit[faces].tolist(), self.from_pts[faces]
        stored = {unit: self._labels[unit].read() for unit in set(units)}
        rows = zip(units, self._row_in_unit[faces].tolist(), strict=True)
        points = np.array([stored[unit][row] for unit, row in rows])
        points[from_pts] -= self._reading["pts_origin"]
        if not self._reading["xfirst"]:
            points[~from_pts] = points[~from_pts, :, ::-1]
        return points

    def all_points(self, run: Runner) -> np.ndarray:
        blocks = self.blocks(range(len(self.names)))
        points = np.concatenate(run.map("survey", self.points, blocks))
        return points[np.argsort(np.concatenate(blocks))]


def view(store: Store) -> xr.Dataset:
    import dask.array as da
    import xarray as xr

    from ...imaging.stack import padded_stack

    faces = Faces(store)
    numbers = da.arange(len(faces.names), chunks=_FACES_IN_TASK)
    chunks = numbers.chunks[0], store.inventory.data["reading"]["points"], 2
    meta = np.empty((0, 0, 0), np.float32)
    points = numbers.map_blocks(faces.points, new_axis=(1, 2), chunks=chunks, meta=meta)

    def by_source(values: list[str]) -> tuple[str, np.ndarray]:
        return "face", np.repeat(values, [len(source.faces) for source in faces.sources])

    return xr.Dataset(
        {
            "image": (("face", "y", "x", "channel"), padded_stack(faces.image, faces.sizes, "u1")),
            "points": (("face", "point", "axis"), points),
        },
        {
            "face": faces.names,
            "source": by_source([source.name for source in faces.sources]),
            "split": by_source(["+".join(source.splits) for source in faces.sources]),
            "height": ("face", faces.sizes[:, 0]),
            "width": ("face", faces.sizes[:, 1]),
            "channel": list("RGB"),
            "axis": list("xy"),
        },
    )
