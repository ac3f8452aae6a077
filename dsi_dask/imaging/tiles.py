"""Warping squares of images that are stored in tiles, reading only the tiles that show."""

from collections.abc import Iterator, Sequence
from itertools import pairwise, product

import numpy as np

from ..buffers import recycled
from ..store.piece import Piece, read_groups
from .warp import move_points, warp

TILE = 64
"""Side of the chunks to store such an image in."""

_CACHED_SIDE = 800
"""Larger squares are warped in parts, whose pixels then stay in the processor's cache."""


def warped_squares(
    images: Sequence[Piece], corners: np.ndarray, sides: np.ndarray, matrices: np.ndarray, size: int
) -> Iterator[np.ndarray]:
    """`warp` a square of each image to `size` × `size`, repeating the square's edge beyond it.

    `corners` are the squares' top left (x, y), and `matrices` start from their own coordinates.
    Each result is overwritten by the next.
    """
    # All arithmetic comes first, on whole arrays, so that the loop hardly holds the GIL.
    owners, frames = _parts(sides, size)
    corners, matrices = corners[owners], matrices[owners]
    matrices[..., 2] -= frames[:, 0]
    extents = frames[:, 1] - frames[:, 0]
    windows = corners[:, None] + _windows(matrices, extents, sides[owners])
    matrices[..., 2] = move_points(windows[:, :1] - corners[:, None], matrices)[:, 0]
    first_tiles = windows[:, 0] // TILE
    windows -= first_tiles[:, None] * TILE
    counts = -(-windows[:, 1] // TILE)
    parts, rows, columns = _showing(matrices, extents, windows[:, 0], counts)
    widths = np.array([image.layout.grid[1] for image in images])[owners]
    numbers = (first_tiles[parts, 1] + rows) * widths[parts] + first_tiles[parts, 0] + columns
    edges = parts.searchsorted(np.arange(len(owners) + 1)).tolist()

    channels, dtype = images[0].shape[2], images[0].dtype
    result = recycled((size, size, channels), dtype)
    room = recycled((counts.prod(axis=1).max(), TILE, TILE, channels), dtype)
    for tiles, (start, stop), matrix, (across, down), window, frame in zip(
        read_groups(images, owners[parts], numbers, edges),
        pairwise(edges),
        matrices,
        counts.tolist(),
        windows.tolist(),
        frames.tolist(),
        strict=True,
    ):
        pixels = room[: down * across].reshape(down, TILE, across, TILE, channels)
        pixels[rows[start:stop], :, columns[start:stop]] = tiles
        source = _box(pixels.reshape(down * TILE, across * TILE, channels), window)
        out = _box(result, frame)
        warp(source, matrix, out.shape[:2], outside="edge", out=out)
        if frame[1] == [size, size]:
            yield result


def _box(image: np.ndarray, box: list[list[int]]) -> np.ndarray:
    (left, top), (right, bottom) = box
    return image[top:bottom, left:right]


def _parts(sides: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    """The square that each part belongs to, and its box in the result."""
    owners, frames = [], []
    for owner, side in enumerate(sides.tolist()):
        count = min(size, -(-side // _CACHED_SIDE))
        cuts = pairwise(size * it // count for it in range(count + 1))
        frames += [((x0, y0), (x1, y1)) for (y0, y1), (x0, x1) in product(cuts, repeat=2)]
        owners += [owner] * count**2
    return np.array(owners), np.array(frames)


def _windows(matrices: np.ndarray, extents: np.ndarray, sides: np.ndarray) -> np.ndarray:
    """The box of its square that each part shows, with room for interpolation and rounding."""
    outline = (extents[:, None] - 1) * np.array([(0, 0), (0, 1), (1, 0), (1, 1)])
    shown = (outline - matrices[:, None, :, 2]) @ np.linalg.inv(matrices[..., :2]).mT
    box = np.stack([shown.min(axis=1) - 1, shown.max(axis=1) + 3], axis=1)
    return np.clip(box, 0, sides[:, None, None]).astype(int)


def _showing(
    matrices: np.ndarray, extents: np.ndarray, origins: np.ndarray, counts: np.ndarray
) -> tuple[np.ndarray, ...]:
    """The part, row and column of those of `counts` tiles that reach into their part's result."""
    steps = np.arange(counts.max())
    middles = steps * TILE + (TILE - 1) / 2 - origins[..., None]
    # Half a tile, a pixel for interpolation and one for the repeated edge and for rounding.
    reach = (TILE / 2 + 2) * abs(matrices[..., :2]).sum(axis=-1) + extents / 2
    by_column = (
        matrices[..., 0, None] * middles[:, None, 0] + (matrices[..., 2] - extents / 2)[..., None]
    )
    by_row = matrices[..., 1, None] * middles[:, None, 1]
    near = abs(by_row[..., None] + by_column[..., None, :]) < reach[..., None, None]
    exists = steps < counts[..., None]
    return np.nonzero(near[:, 0] & near[:, 1] & exists[:, 1, :, None] & exists[:, 0, None])
