"""Warping squares of images that are stored in tiles, reading only the tiles that show.

Pairs are (x, y). A box is its top left corner, and the corner just beyond its bottom right.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise, product
from typing import NamedTuple

import numpy as np

from ..buffers import recycled
from ..store.piece import Piece, read_groups
from .warp import inverted, move_points, warp

TILE = 64
"""Side of the chunks to store such an image in."""

_CACHED_SIDE = 800
"""Larger squares are warped in parts, whose pixels then stay in the processor's cache."""


class _Parts(NamedTuple):
    """Pieces of the results, each warped from a small grid of tiles. A row for each."""

    square: np.ndarray
    target: np.ndarray
    """Its box in the result."""
    first_tile: np.ndarray
    grid: np.ndarray
    source: np.ndarray
    """Its box among the grid's pixels."""
    matrix: np.ndarray
    """From within `source` to within `target`."""


def warped_squares(
    images: Sequence[Piece], corners: np.ndarray, sides: np.ndarray, matrices: np.ndarray, size: int
) -> Iterator[np.ndarray]:
    """`warp` a square of each image to `size` × `size`, repeating the square's edge beyond it.

    `corners` are the squares' top left, and `matrices` start from their own coordinates. Each
    result is overwritten by the next.
    """
    # All arithmetic comes first, on whole arrays, so that the loop hardly holds the GIL.
    parts = _lay_out(corners, sides, matrices, size)
    part, rows, columns = _showing(parts)
    square, (first_column, first_row) = parts.square[part], parts.first_tile[part].T
    widths = np.array([image.layout.grid[1] for image in images])
    numbers = (first_row + rows) * widths[square] + first_column + columns
    edges = part.searchsorted(np.arange(len(parts.square) + 1)).tolist()

    channels, dtype = images[0].shape[2], images[0].dtype
    result = recycled((size, size, channels), dtype)
    room = recycled((parts.grid.prod(axis=1).max(), TILE, TILE, channels), dtype)
    is_last = np.diff(parts.square, append=-1) != 0
    for at, tiles in enumerate(read_groups(images, square, numbers, edges)):
        its, (across, down) = slice(*edges[at : at + 2]), parts.grid[at].tolist()
        pixels = room[: down * across].reshape(down, TILE, across, TILE, channels)
        pixels[rows[its], :, columns[its]] = tiles
        source = _crop(pixels.reshape(down * TILE, across * TILE, channels), parts.source[at])
        target = _crop(result, parts.target[at])
        warp(source, parts.matrix[at], target.shape[:2], outside="edge", out=target)
        if is_last[at]:
            yield result


def _crop(image: np.ndarray, box: np.ndarray) -> np.ndarray:
    (left, top), (right, bottom) = box.tolist()
    return image[top:bottom, left:right]


def _lay_out(corners: np.ndarray, sides: np.ndarray, matrices: np.ndarray, size: int) -> _Parts:
    targets = [_boxes(size, min(size, -(-side // _CACHED_SIDE))) for side in sides.tolist()]
    square = np.repeat(np.arange(len(sides)), list(map(len, targets)))
    target, matrix = np.concatenate(targets), matrices[square]

    shown = move_points(_four_corners(target) - 0.5, inverted(matrix))
    # Wider by a pixel for rounding, and at the far end by one for interpolation.
    source = np.stack([shown.min(axis=1) - 1, shown.max(axis=1) + 3], axis=1)
    source = np.clip(source, 0, sides[square, None, None]).astype(int)
    matrix[..., 2] = move_points(source[:, :1], matrix)[:, 0] - target[:, 0]

    source += corners[square, None]
    first_tile = source[:, 0] // TILE
    source -= first_tile[:, None] * TILE
    return _Parts(square, target, first_tile, -(-source[:, 1] // TILE), source, matrix)


def _four_corners(boxes: np.ndarray) -> np.ndarray:
    return boxes[:, [(0, 0), (0, 1), (1, 0), (1, 1)], (0, 1)]


def _boxes(size: int, count: int) -> list[tuple[tuple[int, int], ...]]:
    """A result cut into `count` × `count`."""
    cuts = pairwise(size * it // count for it in range(count + 1))
    return [((x0, y0), (x1, y1)) for (y0, y1), (x0, x1) in product(cuts, repeat=2)]


def _showing(parts: _Parts) -> tuple[np.ndarray, ...]:
    """The part, row and column of each tile that reaches into its part's target."""
    steps, matrix = np.arange(parts.grid.max()), parts.matrix
    middles = steps * TILE + (TILE - 1) / 2 - parts.source[:, 0, :, None]
    half = (parts.target[:, 1] - parts.target[:, 0]) / 2
    # Where a tile's middle lands, from the target's middle, is a sum of these.
    by_column = matrix[..., 0, None] * middles[:, None, 0] + (matrix[..., 2] - half)[..., None]
    by_row = matrix[..., 1, None] * middles[:, None, 1]
    # Half a tile, a pixel for interpolation and one for the repeated edge and for rounding.
    reach = half + (TILE / 2 + 2) * abs(matrix[..., :2]).sum(axis=-1)
    near = abs(by_row[..., None] + by_column[..., None, :]) < reach[..., None, None]
    in_grid = steps < parts.grid[..., None]
    return np.nonzero(near[:, 0] & near[:, 1] & in_grid[:, 1, :, None] & in_grid[:, 0, None])
