"""The runs in a store."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from ...kind import Piece, Store
from ...store.piece import read_chunks, read_groups
from .units import ARRAY, UNIT_FRAMES, frame_keys, table_key


@dataclass(frozen=True)
class StoredRun:
    name: str
    side: str | None
    """Its split, where its folder decides that."""
    length: int
    surplus: bool
    """Whether frames or rows beyond `length` are cut off."""
    blocks: Sequence[Piece]
    labels: Piece
    vectors: Piece | None

    def images(self, frames: np.ndarray) -> np.ndarray:
        used, owners = np.unique(frames // UNIT_FRAMES, return_inverse=True)
        blocks = [self.blocks[block] for block in used.tolist()]
        return read_chunks(blocks, owners, frames % UNIT_FRAMES)[:, 0]

    def raw_labels(self) -> np.ndarray:
        return self.labels[: self.length].astype(np.float64)


def copy_images(
    runs: Sequence[StoredRun], run: np.ndarray, frames: np.ndarray, out: np.ndarray, at: np.ndarray
) -> None:
    """Frame `frames[i]` of `runs[run[i]]` to `out[at[i]]`, a few at a time."""
    used, owners = np.unique(frames // UNIT_FRAMES * len(runs) + run, return_inverse=True)
    blocks = [runs[it % len(runs)].blocks[it // len(runs)] for it in used.tolist()]
    step = max(1, blocks[0].folder.bytes_at_once // blocks[0].layout.frame_bytes)
    edges = [*range(0, len(frames), step), len(frames)]
    groups = read_groups(blocks, owners, frames % UNIT_FRAMES, edges)
    for (start, stop), chunks in zip(pairwise(edges), groups, strict=True):
        out[at[start:stop]] = chunks[:, 0]


def stored_runs(store: Store) -> list[StoredRun]:
    data, runs = store.inventory.data, []
    for name, side, frames, length in data["runs"]:
        blocks = [store.piece(key, ARRAY) for key in frame_keys(name, frames)]
        labels = store.piece(table_key(name, "labels"), ARRAY)
        vectors = store.piece(table_key(name, "vectors"), ARRAY) if data["vector_width"] else None
        surplus = max(frames, len(labels), len(vectors or ())) > length
        runs.append(StoredRun(name, side, length, surplus, blocks, labels, vectors))
    return runs
