"""The augmentation: its draws, its one affine map, and its changes of colour. All in RGB."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from ...draws import Draws
from ...imaging import cv2
from ...imaging.warp import turn_and_scale
from ...kind import Table

if TYPE_CHECKING:
    from .recipe import Illuminant

WHITE = 65535
SMALLEST_SIDE = 10
_ILLUMINANT_RANGE = (0.01, 100)


def draw(recipe: Illuminant, draws: Draws, identity: np.ndarray, sizes: np.ndarray) -> Table:
    """The choices for each photograph. Each has its own place, so no setting moves another."""
    uniform = draws.uniform(identity[:, None], np.arange(17))
    turn, scale, top, left, leftright, topdown = uniform[:, :6].T
    side = cut_side(sizes.min(axis=1), scale, *recipe.scale)
    spread = np.where(np.eye(3), recipe.color, recipe.color_offdiag)
    gammas = uniform[:, [15, 16 if recipe.spatially_variant else 15]]
    return {
        "top": (top * (sizes[:, 0] - side + 1)).astype(int),
        "left": (left * (sizes[:, 1] - side + 1)).astype(int),
        "side": side,
        "angle": (turn - 0.5) * recipe.angle,
        "flip_leftright": (leftright < 0.5) & recipe.flip_leftright,
        "flip_topdown": (topdown < 0.5) & recipe.flip_topdown,
        "color": np.eye(3) + (uniform[:, 6:15].reshape(-1, 3, 3) - 0.5) * spread,
        "gamma": 1 + (gammas - 0.5) * recipe.gamma,
    }


def cut_side(shorter: np.ndarray, uniform: np.ndarray, low: float, high: float) -> np.ndarray:
    side = np.floor(shorter * low * (high / low) ** uniform + 0.5)
    return np.minimum(np.maximum(side, SMALLEST_SIDE), shorter).astype(int)


def square_matrix(
    side: np.ndarray, angle: np.ndarray, size: int, flips: np.ndarray | bool = False
) -> np.ndarray:
    """From a cut square to the output: its largest upright square after an anticlockwise turn.

    `flips` is (..., 2): left to right, and top to bottom.
    """
    spread = abs(np.cos(np.radians(angle))) + abs(np.sin(np.radians(angle)))
    matrix = turn_and_scale(-angle, size * spread / side, (side[..., None] - 1) / 2, 0)
    matrix *= np.where(flips, -1, 1)[..., None]
    matrix[..., 2] += (size - 1) / 2
    return matrix


def recolour(image: np.ndarray, matrix: np.ndarray, gammas: np.ndarray, out: np.ndarray) -> None:
    """Mix a uint16 image's channels, then apply a gamma to each half of it."""
    cv2.transform(image, matrix, dst=out)
    middle = image.shape[1] // 2
    parts = [out] if gammas[0] == gammas[1] else [out[:, :middle], out[:, middle:]]
    for part, gamma in zip(parts, gammas, strict=False):
        if gamma != 1 and part.size:
            curve = WHITE * (np.arange(WHITE + 1) / WHITE) ** gamma
            part[...] = np.rint(curve).astype(np.uint16)[part]


def recoloured_illuminants(illuminants: np.ndarray, matrices: np.ndarray) -> np.ndarray:
    mixed = np.clip((matrices * illuminants[..., None, :]).sum(axis=-1), *_ILLUMINANT_RANGE)
    return mixed / np.linalg.norm(mixed, axis=-1, keepdims=True)
