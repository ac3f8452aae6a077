"""Resampling. Points are (x, y), and pixel centres are whole numbers."""

from typing import Literal

import cv2
import numpy as np
from numpy.typing import ArrayLike


def warp(
    image: np.ndarray,
    matrix: np.ndarray,
    size: tuple[int, int],
    *,
    cubic: bool = False,
    outside: Literal["black", "edge"] = "black",
    out: np.ndarray | None = None,
) -> np.ndarray:
    """Resample an (H, W, C) image once, to `size` (rows, columns), without smoothing.

    `matrix` (2 × 3) takes source points to output points. `out` may be part of an image.
    """
    warped = cv2.warpAffine(
        image,
        np.asarray(matrix, np.float64),
        size[::-1],
        dst=out,
        flags=cv2.INTER_CUBIC if cubic else cv2.INTER_LINEAR,
        borderMode=cv2.BORDER_CONSTANT if outside == "black" else cv2.BORDER_REPLICATE,
    )
    return warped.reshape(*size, image.shape[2])


def move_points(points: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """Apply (..., 2, 3) maps to (..., K, 2) points."""
    x, y = points[..., 0, None], points[..., 1, None]
    return x * matrix[..., None, :, 0] + y * matrix[..., None, :, 1] + matrix[..., None, :, 2]


def inverted(matrices: np.ndarray) -> np.ndarray:
    """(N, 2, 3) maps that undo these."""
    return np.array([cv2.invertAffineTransform(matrix) for matrix in matrices])


def resize(image: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """An (H, W, C) image at `size` (rows, columns); shrinking averages, so it does not alias."""
    shrinks = size[0] <= image.shape[0] and size[1] <= image.shape[1]
    method = cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR
    return cv2.resize(image, size[::-1], interpolation=method).reshape(*size, image.shape[2])


def turn_and_scale(
    degrees: np.ndarray, scale: np.ndarray, centre: ArrayLike, target: ArrayLike
) -> np.ndarray:
    """(..., 2, 3) maps that turn clockwise on screen about `centre` and put it at `target`."""
    cos, sin = scale * np.cos(np.radians(degrees)), scale * np.sin(np.radians(degrees))
    linear = np.stack([cos, -sin, sin, cos], axis=-1).reshape(*cos.shape, 2, 2)
    shift = target - (linear * np.asarray(centre)[..., None, :]).sum(axis=-1)
    return np.concatenate([linear, shift[..., None]], axis=-1)
