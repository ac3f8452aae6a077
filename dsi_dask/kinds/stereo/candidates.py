"""A scene's candidates, in the order that gives each one its rank."""

import os
import threading
from collections import OrderedDict
from dataclasses import dataclass

import numpy as np

from . import layout
from .histogram import tile_cells
from .neighbours import neighbour_statistics, over_clusters, tile_classes
from .recipe import Stereo
from .stored import StoredScene
from .strata import tile_strata

_CACHE_BYTES = 256 << 20


@dataclass(frozen=True)
class Candidates:
    counts: np.ndarray
    """By class and stratum, before unmeasured variants are considered."""
    drawable: np.ndarray
    """The same, of those with enough usable variants."""
    tiles: np.ndarray
    """The drawable tiles, numbered row by row, sorted by class and stratum."""
    finite: np.ndarray
    """The store's flags: (variant, row, col)."""

    def pick(self, of_class: int, strata: np.ndarray, ranks: np.ndarray) -> np.ndarray:
        starts = np.cumsum(self.drawable).reshape(self.drawable.shape) - self.drawable
        return self.tiles[starts[of_class, strata] + ranks]


def variants_taken(recipe: Stereo, available: int) -> int:
    """The samples that one centre gives."""
    return 1 if recipe.mixed_variants else min(recipe.variants or available, available)


def classify(recipe: Stereo, truth: list[np.ndarray], strata: np.ndarray) -> tuple[np.ndarray, ...]:
    """Each tile's cell, stratum and class."""
    cells = tile_cells(recipe, *truth)
    stratum = tile_strata(cells, strata)
    return cells, stratum, tile_classes(recipe, *neighbour_statistics(recipe, truth[0], stratum))


def count_candidates(
    recipe: Stereo, stratum: np.ndarray, classes: np.ndarray, strata: int
) -> np.ndarray:
    """By class and stratum."""
    pools = _pools(stratum, classes, strata)
    counts = np.bincount(pools[classes >= 0], minlength=len(recipe.classes) * strata)
    return counts.reshape(len(recipe.classes), strata)


def _pools(stratum: np.ndarray, classes: np.ndarray, strata: int) -> np.ndarray:
    return classes.astype(np.int16) * np.int16(strata) + stratum


def find_candidates(recipe: Stereo, scene: StoredScene, strata_map: np.ndarray) -> Candidates:
    _, stratum, classes = classify(recipe, scene.read_truth(), strata_map)
    strata = int(strata_map.max()) + 1
    finite = np.stack([variant.finite.read() for variant in scene.variants])
    drawable = np.where(_has_enough_variants(recipe, finite), classes, np.int8(-1))
    tiles = np.flatnonzero(drawable >= 0).astype(np.int32)
    order = np.argsort(_pools(stratum, drawable, strata).ravel()[tiles], kind="stable")
    counts = [count_candidates(recipe, stratum, it, strata) for it in (classes, drawable)]
    return Candidates(counts[0], counts[1], tiles[order], finite)


def _has_enough_variants(recipe: Stereo, finite: np.ndarray) -> np.ndarray:
    measured = (finite & layout.MEASURED).astype(bool)
    as_centre = finite == layout.COMPLETE
    if recipe.mixed_variants:
        covered = over_clusters(np.logical_and, measured.any(axis=0), recipe.radius)
        return covered & as_centre.any(axis=0)
    usable = over_clusters(np.logical_and, measured, recipe.radius) & as_centre
    return usable.sum(axis=0, dtype=np.int16) >= variants_taken(recipe, len(finite))


class _Cache:
    """The scenes that this process used last. It is disposable: a miss costs milliseconds."""

    def __init__(self) -> None:
        self._empty()
        os.register_at_fork(after_in_child=self._empty)  # another thread may hold the lock

    def _empty(self) -> None:
        self._held: OrderedDict[tuple[str, str], Candidates] = OrderedDict()
        self._bytes, self._lock = 0, threading.Lock()

    def get(
        self, survey: str, recipe: Stereo, scene: StoredScene, strata: np.ndarray
    ) -> Candidates:
        """`survey` identifies the settings and the content of all scenes."""
        key = (survey, scene.name)
        with self._lock:
            if key in self._held:
                self._held.move_to_end(key)
                return self._held[key]
        found = find_candidates(recipe, scene, strata)
        with self._lock:
            if self._held.setdefault(key, found) is found:
                self._bytes += _size(found)
            while self._bytes > _CACHE_BYTES:
                self._bytes -= _size(self._held.popitem(last=False)[1])
        return found


def _size(candidates: Candidates) -> int:
    return sum(array.nbytes for array in vars(candidates).values())


cached_candidates = _Cache().get
