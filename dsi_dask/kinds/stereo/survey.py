"""The statistics of a build: two passes over the scenes, with small results."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from ...cached import cached_property
from ...documents import fingerprint
from ...errors import DsiError
from ...kind import Runner, Store
from . import histogram
from .candidates import Candidates, cached_candidates
from .recipe import Stereo
from .stored import StoredScene, StoredVariant
from .strata import cut_strata


@dataclass(frozen=True)
class StrataMap:
    """What finding a scene's candidates depends on."""

    recipe: Stereo
    cells: np.ndarray
    identity: str

    def candidates(self, scene: StoredScene) -> Candidates:
        return cached_candidates(self.identity, self.recipe, scene, self.cells)


@dataclass(frozen=True)
class SplitSurvey:
    scenes: Sequence[StoredScene]
    counts: np.ndarray
    """(class, scene, stratum), before unmeasured variants are considered."""
    drawable: np.ndarray

    @cached_property
    def names(self) -> list[str]:
        return [scene.name for scene in self.scenes]

    @cached_property
    def captures(self) -> list[str]:
        return [scene.capture for scene in self.scenes]

    @cached_property
    def variants(self) -> list[StoredVariant]:
        return [variant for scene in self.scenes for variant in scene.variants]

    @cached_property
    def variant_names(self) -> list[str]:
        return [name for scene in self.scenes for name in scene.variant_names]

    @cached_property
    def first_variant(self) -> np.ndarray:
        """Where each scene's variants start in `variants`, and where the last ones end."""
        return np.cumsum([0, *(len(scene.variants) for scene in self.scenes)])


@dataclass(frozen=True)
class Survey:
    histogram: np.ndarray
    smoothed: np.ndarray
    strata: StrataMap
    splits: dict[str, SplitSurvey]


def survey_scenes(recipe: Stereo, store: Store, run: Runner) -> Survey:
    listed = store.inventory.data["scenes"]
    scenes = [
        _stored_scene(recipe, store, capture, version, it) for capture, version, _, it in listed
    ]
    groups = run.groups(scenes)
    counts = np.sum(run.map("histogram", partial(_count_cells, recipe), groups), axis=0)
    if not counts.any():
        raise DsiError(
            f"no tile has a disparity within {list(recipe.disparity_drop)} and a strength within "
            f"{list(recipe.strength_drop)}"
            + " and passes main_limit"
            * (recipe.main_limit is not None)
        )
    smoothed = histogram.smooth(recipe, histogram.density(recipe, counts))
    if not smoothed.any():
        raise DsiError("every cell of the smoothed histogram is an outlier; lower cutoff or sigma")
    identity = fingerprint([recipe.portable(), store.inputs(), listed])
    strata = StrataMap(recipe, cut_strata(smoothed, *recipe.strata_shape), identity)

    found = np.concatenate(
        run.map("neighbours", partial(_count_candidates, strata), groups), axis=2
    )
    splits = {}
    for split in ("train", "test"):
        if its := [number for number, scene in enumerate(listed) if scene[2] == split]:
            splits[split] = SplitSurvey([scenes[it] for it in its], *found[:, :, its])
    return Survey(counts, smoothed, strata, splits)


def _stored_scene(
    recipe: Stereo, store: Store, capture: str, version: str, variants: list[str]
) -> StoredScene:
    home = f"{capture}/{version}"
    truth = tuple(store.piece(f"{home}/combo", layer) for layer in recipe.truth_layers)
    stored = tuple(StoredVariant.of(store, f"{home}/{name}") for name in variants)
    return StoredScene(capture, version, truth, tuple(variants), stored)


def _count_cells(recipe: Stereo, scenes: Sequence[StoredScene]) -> np.ndarray:
    cells = (histogram.tile_cells(recipe, *scene.read_truth()) for scene in scenes)
    return sum(map(partial(histogram.count_cells, recipe), cells), np.zeros((), np.int64))


def _count_candidates(strata: StrataMap, scenes: Sequence[StoredScene]) -> np.ndarray:
    """(all or drawable, class, scene, stratum)."""
    found = map(strata.candidates, scenes)
    return np.stack([(it.counts, it.drawable) for it in found], axis=2).astype(np.int32)
