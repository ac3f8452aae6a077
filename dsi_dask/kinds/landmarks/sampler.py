"""From faces to samples: which crops a set holds, and their pixels and points."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from ...buffers import recycled
from ...draws import Draws
from ...imaging import cv2
from ...imaging.epochs import identities, shuffled
from ...imaging.warp import move_points, warp
from ...kind import Arrays, Table
from ...table import concatenate, take
from . import crop
from .faces import Faces

if TYPE_CHECKING:
    from .recipe import Landmarks


def centre_and_zoom(
    recipe: Landmarks, points: np.ndarray, sizes: np.ndarray, from_pts: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """A photograph is cropped as if it were a record made around its points."""
    middle, extent = crop.middle_and_extent(points)
    centre = np.where(from_pts[:, None], middle, sizes[:, ::-1] / 2)
    return centre, np.where(from_pts, extent * recipe.pts_margin / recipe.base_scale, 1)


class Sampler:
    """Its tables have a row for each sample, with `face`, `angle`, `side` and `mirrored`."""

    def __init__(self, recipe: Landmarks, faces: Faces, points: np.ndarray) -> None:
        self.recipe, self.faces, self.points = recipe, faces, points
        self._identity = identities(faces.names)
        self.centre, self.zoom = centre_and_zoom(recipe, points, faces.sizes, faces.from_pts)

    def evaluation(self, faces: np.ndarray) -> tuple[Table, np.ndarray]:
        """The samples of these faces, and the faces that fit no crop."""
        rows = self._fit(faces, crop.growing_crops(self.recipe.base_scale), crop.TEST_ATTEMPTS)
        return self._finish(rows, self.recipe.test_mirror)

    def training(self, faces: np.ndarray, epoch: int) -> tuple[Table, np.ndarray]:
        """An epoch's samples, and a face for each time that one fits no crop."""
        recipe, passes = self.recipe, []
        for turn in range(recipe.passes):
            order = faces[shuffled(recipe.seed, epoch, self._identity[faces], turn)]
            draws = Draws(recipe.seed, epoch, "crop", turn)
            propose = crop.random_crops(
                draws, self._identity, recipe.base_scale, recipe.max_angle, recipe.scale_spread
            )
            coin = Draws(recipe.seed, epoch, "mirror", turn).uniform(self._identity[order]) < 0.5
            passes.append(self._fit(order, propose, crop.TRAIN_ATTEMPTS) | {"mirrored": coin})
        return self._finish(concatenate(passes), recipe.mirror)

    def _fit(self, faces: np.ndarray, propose: crop.Propose, attempts: int) -> Table:
        angle, side = crop.first_fit(faces, propose, attempts, self._place, self.recipe.size)
        return {"face": faces, "angle": angle, "side": side}

    def _finish(self, rows: Table, mirror: str) -> tuple[Table, np.ndarray]:
        fits = rows["side"] > 0
        rows, unfit = take(rows, fits), rows["face"][~fits]
        if mirror == "pairs":
            block = self.recipe.block_size or self.recipe.batch_size
            sample, twin = crop.pair_layout(len(rows["face"]), block)
            rows = take(rows, sample) | {"mirrored": twin}
        elif mirror != "random":
            rows["mirrored"] = np.full(len(rows["face"]), mirror == "always")
        return rows, unfit

    def _matrices(self, faces: np.ndarray, angle: np.ndarray, side: np.ndarray) -> np.ndarray:
        side = side * self.zoom[faces]
        return crop.crop_matrix(self.centre[faces], side, angle, self.recipe.size)

    def _place(self, faces: np.ndarray, angle: np.ndarray, side: np.ndarray) -> np.ndarray:
        return move_points(self.points[faces], self._matrices(faces, angle, side))

    def render(
        self, faces: np.ndarray, angle: np.ndarray, side: np.ndarray, mirrored: np.ndarray
    ) -> Arrays:
        size, matrices = self.recipe.size, self._matrices(faces, angle, side)
        points = move_points(self.points[faces], matrices)

        # Only the rows under the turned square are read.
        turn, height = np.radians(angle), self.faces.sizes[faces, 0]
        reach = side * self.zoom[faces] * (abs(np.cos(turn)) + abs(np.sin(turn))) / 2
        top = np.clip(self.centre[faces, 1] - reach - 1, 0, height - 1).astype(int)
        bottom = np.clip(self.centre[faces, 1] + reach + 2, top + 1, height).astype(int)
        matrices[:, :, 2] += matrices[:, :, 1] * top[:, None]

        images = recycled((len(faces), size, size, 3))
        bands = self.faces.bands(faces, top, bottom)
        for band, matrix, flip, image in zip(bands, matrices, mirrored, images, strict=True):
            warp(band, matrix, (size, size), out=image)
            if flip:  # not part of the warp, so that a twin is its sample's exact mirror image
                cv2.flip(image, 1, dst=image)
        return {
            "image": images,
            "points": crop.coordinates(points, size, mirrored, self.recipe.partner_table),
            "mirrored": mirrored.astype(np.uint8),
        }
