"""Scenes and variants as workers read them from the store."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from ...cached import cached_property
from ...kind import Piece, Store
from ...store.piece import read_chunks
from . import layout
from .levels import level_table, widen


@dataclass(frozen=True)
class StoredVariant:
    tiles: Piece
    finite: Piece
    width: int
    scale: tuple[float, ...] | None

    @classmethod
    def of(cls, store: Store, key: str) -> Self:
        facts = store.facts(key)
        scale = tuple(facts["scale"]) if facts["scale"] else None
        tiles = store.piece(key, layout.TILES_8BIT if scale else layout.TILES)
        return cls(tiles, store.piece(key, layout.FINITE), facts["width"], scale)

    @cached_property
    def levels(self) -> np.ndarray:
        assert self.scale
        return level_table(self.scale)

    def box(self, rows: slice = slice(None), cols: slice = slice(None)) -> np.ndarray:
        """(row, col, value) float32: each tile's correlations, then its `other` values."""
        tiles = self.tiles[rows, cols]
        return widen(tiles, self.levels) if self.scale else tiles


@dataclass(frozen=True)
class StoredScene:
    capture: str
    version: str
    truth: tuple[Piece, ...]
    """Disparity, strength and, if it is needed, the main camera's disparity."""
    variant_names: tuple[str, ...]
    variants: tuple[StoredVariant, ...]

    @property
    def name(self) -> str:
        return f"{self.capture}/{self.version}"

    def read_truth(self) -> list[np.ndarray]:
        return [piece.read() for piece in self.truth]


def gather(
    variants: Sequence[StoredVariant], which: np.ndarray, rows: np.ndarray, cols: np.ndarray
) -> np.ndarray:
    """Tile (rows[i], cols[i]) of variants[which[i]], as `StoredVariant.box` gives it."""
    used, which = np.unique(which, return_inverse=True)
    variants = [variants[number] for number in used.tolist()]
    narrow = np.array([variant.scale is not None for variant in variants])[which]
    if narrow.any() and not narrow.all():
        parts = [gather(variants, which[it], rows[it], cols[it]) for it in (narrow, ~narrow)]
        tiles = np.empty((len(which), parts[0].shape[1]), np.float32)
        tiles[narrow], tiles[~narrow] = parts
        return tiles

    grid = variants[0].tiles.layout
    chunk = rows // layout.CHUNK_ROWS * grid.grid[1] + cols // layout.CHUNK_COLS
    needed, place = np.unique(which * grid.chunk_count + chunk, return_inverse=True)
    chunks = read_chunks([it.tiles for it in variants], *np.divmod(needed, grid.chunk_count))
    tiles = chunks[place, rows % layout.CHUNK_ROWS, cols % layout.CHUNK_COLS]
    return widen(tiles, np.stack([it.levels for it in variants]), which) if narrow[0] else tiles
