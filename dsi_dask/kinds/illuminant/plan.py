"""The sets: one for each training epoch and one for testing, or one of each for each image size."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np

from ...buffers import recycled
from ...draws import Draws
from ...errors import DsiError, Problem
from ...imaging import cv2
from ...imaging.epochs import batch_count, epoch_name, identities, rows_of, shuffled
from ...imaging.tiles import warped_squares
from ...kind import Arrays, Field, Labels, Plan, Runner, SampleSet, Schema, Section, Store, Table
from . import augment
from .photos import Photos

if TYPE_CHECKING:
    from .recipe import Illuminant


class PhotoPlan(Plan):
    def __init__(self, recipe: Illuminant, store: Store) -> None:
        self.recipe, self.photos = recipe, Photos(store)
        self.overlap_allowed = recipe.allow_overlap
        self._identity = identities(self.photos.names)
        self.members, self.skipped = self._choose()
        trained = [of for epoch in range(recipe.epochs) for of in self.epoch(epoch)]
        self.sets = [*trained, *self._sets("test", "test", {})]
        self.summary = {
            "image_channels": "BGR" if recipe.bgr else "RGB",
            "illuminant_channels": "RGB",
            **{
                split: {"packs": list(recipe.packs[split]), "photographs": len(its)}
                for split, its in self.members.items()
            },
        }

    def _framing(self, split: str) -> str:
        return "augmented" if split == "train" and self.recipe.augment else self.recipe.framing

    def _choose(self) -> tuple[dict[str, np.ndarray], list[Problem]]:
        """Each split's photographs, in the order of its packs, and those that cannot be used."""
        recipe, photos = self.recipe, self.photos
        asked = {
            split: [photo for key in keys for photo in np.flatnonzero(photos.pack == key).tolist()]
            for split, keys in recipe.packs.items()
        }
        tested = set() if recipe.allow_overlap else {photos.names[it] for it in asked["test"]}

        def fault(split: str, photo: int) -> str | None:
            height, width = photos.sizes[photo]
            if split == "train" and photos.names[photo] in tested:
                return "in both a training and a test pack (--allow-overlap accepts that)"
            if self._framing(split) == "corner" and min(height, width) < recipe.size:
                return f"{width} × {height} pixels, too small for a corner of --size {recipe.size}"
            return None

        members, problems = {}, []
        for split, its in asked.items():
            faults = {photo: fault(split, photo) for photo in its}
            members[split] = np.array([photo for photo in its if not faults[photo]], np.int64)
            problems += [Problem(photos.names[it], why) for it, why in faults.items() if why]
        skipped = recipe.tolerate(problems)
        for split, keys in recipe.packs.items():
            if keys and not len(members[split]):
                raise DsiError(f"the {split} folds ({' '.join(keys)}) hold no usable photograph")
        return members, skipped

    def epoch(self, number: int) -> Sequence[SampleSet]:
        return self._sets(epoch_name(number), "train", {"epoch": number})

    def _sets(self, name: str, split: str, labels: dict[str, int]) -> list[SampleSet]:
        size, members = self.recipe.size, self.members[split]
        if self._framing(split) != "whole":
            rows = self.recipe.batch_size
            batches = batch_count(len(members), rows)
            return (
                [SampleSet(name, split, _schema(size, size), batches, rows, labels)]
                if batches
                else []
            )
        sizes, counts = np.unique(self.photos.sizes[members], axis=0, return_counts=True)
        return [
            SampleSet(
                f"{name}_{height}x{width}",
                split,
                _schema(height, width),
                count,
                1,
                labels | {"height": height, "width": width},
            )
            for (height, width), count in zip(sizes.tolist(), counts.tolist(), strict=True)
        ]

    def table(self, of: SampleSet, start: int, stop: int) -> Table:
        recipe, photos, members = self.recipe, self.photos, self.members[of.split]
        framing, epoch = self._framing(of.split), int(of.labels.get("epoch", 0))
        if framing == "whole":
            size = of.labels["height"], of.labels["width"]
            members = members[(photos.sizes[members] == size).all(axis=1)]
        if of.split == "train" and recipe.shuffle:
            members = members[shuffled(recipe.seed, epoch, self._identity[members])]
        positions, batch = rows_of(of, start, stop, len(members))
        photo = members[positions]
        rows = {"batch": batch, "group": Labels(photo, photos.names), "pack": photos.pack[photo]}
        if framing == "augmented":
            draws = Draws(recipe.seed, epoch, "augment")
            rows |= augment.draw(recipe, draws, self._identity[photo], photos.sizes[photo])
        return rows | {"_photo": photo}

    def render(self, of: SampleSet, rows: Table) -> Arrays:
        framing, photos = self._framing(of.split), rows["_photo"]
        images = recycled((len(photos), *of.schema.fields[0].shape), np.uint16)
        illuminants = self.photos.illuminants[photos]
        if framing == "augmented":
            changes = zip(self._cut(rows), rows["color"], rows["gamma"], images, strict=True)
            for square, matrix, gammas, image in changes:
                augment.recolour(square, matrix, gammas, image)
            illuminants = augment.recoloured_illuminants(illuminants, rows["color"])
        else:
            for framed, image in zip(self._framed(photos, framing), images, strict=True):
                image[...] = framed
        if self.recipe.bgr:
            for image in images:
                cv2.cvtColor(image, cv2.COLOR_RGB2BGR, dst=image)
        return {"image": images, "illuminant": illuminants.astype(np.float32)}

    def _cut(self, rows: Table) -> Iterator[np.ndarray]:
        corners = np.column_stack([rows["left"], rows["top"]])
        flips = np.column_stack([rows["flip_leftright"], rows["flip_topdown"]])
        return self._squares(rows["_photo"], corners, rows["side"], rows["angle"], flips)

    def _framed(self, photos: np.ndarray, framing: str) -> Iterator[np.ndarray]:
        if framing == "centre":
            sizes = self.photos.sizes[photos, ::-1]
            sides = sizes.min(axis=1)
            return self._squares(photos, (sizes - sides[:, None]) // 2, sides, 0 * sides, False)
        kept = slice(self.recipe.size if framing == "corner" else None)
        return (self.photos.pixels[photo][kept, kept] for photo in photos)

    def _squares(
        self,
        photos: np.ndarray,
        corners: np.ndarray,
        sides: np.ndarray,
        angles: np.ndarray,
        flips: np.ndarray | bool,
    ) -> Iterator[np.ndarray]:
        matrices = augment.square_matrix(sides, angles, self.recipe.size, flips)
        pixels = [self.photos.pixels[photo] for photo in photos.tolist()]
        return warped_squares(pixels, corners, sides, matrices, self.recipe.size)

    def sections(self, store: Store, run: Runner) -> Sequence[Section]:
        from .figures import sections

        return sections(self, run)


def _schema(height: int, width: int) -> Schema:
    image = Field("image", "uint16", (height, width, 3), "bytes")
    return Schema((image, Field("illuminant", "float32", (3,), "float")))
