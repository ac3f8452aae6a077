"""Reads a whole store back."""

from collections.abc import Iterable, Sequence

import numpy as np

from ..errors import Damage, StoreDamage
from ..runner import Runner
from ..storage.folder import Truncated
from . import catalogue, ingest
from .catalogue import Store
from .piece import Piece, read_chunks

_READ_BYTES = 4 << 20


def damaged_units(store: Store, keys: Iterable[str], run: Runner) -> list[StoreDamage]:
    """The first fault in each array of these units, of those that are ingested."""
    pieces = [
        store.piece(key, name)
        for key in keys
        if key in store.receipts
        for name in store.receipts[key].layouts
    ]
    run.require("the store", store.folder, catalogue.ROOT, no_copy=True)
    found = run.map("verify", _check_pieces, run.groups(pieces, most=16))
    return [damage for group in found for damage in group]


def verify_store(store: Store, run: Runner) -> list[str]:
    """Every fault found; of an array, the first."""
    faults = [str(damage) for damage in damaged_units(store, store.receipts, run)]
    try:
        inventory = store.last_given()
    except Damage as error:
        return [*faults, str(error)]
    for key in sorted(store.recorded_contents.keys() - store.receipts.keys()):
        path = store.folder.path(catalogue.receipt_key(key))
        faults.append(f"{path}: the receipt of {key} is missing or damaged")
    files = ingest.expected_metadata(store, inventory, with_units=True)
    wrong = store.folder.differing(files)
    return faults + [f"{store.folder.path(key)}: missing or damaged" for key in wrong]


def _check_pieces(pieces: Sequence[Piece]) -> list[StoreDamage]:
    found = []
    for piece in pieces:
        try:
            _check_piece(piece)
        except StoreDamage as damage:
            found.append(damage)
    return found


def _check_piece(piece: Piece) -> None:
    layout, path = piece.layout, piece.folder.path(piece.key)
    step = max(1, _READ_BYTES // layout.frame_bytes)
    for start in range(0, layout.chunk_count, step):
        numbers = np.arange(start, min(start + step, layout.chunk_count))
        read_chunks([piece], np.zeros_like(numbers), numbers)
    expected = layout.index()
    index, offset = np.empty_like(expected), layout.file_bytes - len(expected)
    try:
        piece.folder.read_ranges([(piece.key, [(offset, index.data)])])
    except Truncated as error:
        raise StoreDamage(piece.unit, str(error)) from None
    longer = piece.folder.sizes_of([piece.key]).get(piece.key) != layout.file_bytes
    if longer or not np.array_equal(index, expected):
        raise StoreDamage(piece.unit, f"{path}: the index at offset {offset} is damaged")
