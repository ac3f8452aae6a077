"""Turns wanted rows of files into as few read requests as possible."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from .folder import Range


def ranges_in_turn(
    room: np.ndarray, files: np.ndarray, rows: np.ndarray, edges: Sequence[int]
) -> Iterator[tuple[slice, dict[int, list[Range]]]]:
    """Ranges, by file, that bring row `rows[i]` of file `files[i]` into memory.

    A turn is the `i` between two `edges`, and fills `room` from its start. Files consist of rows
    as long as those of `room`, a contiguous 2-D array of bytes.
    """
    size, memory = room.shape[1], room.reshape(-1).data
    breaks = np.ones(len(rows) + 1, bool)
    breaks[1:-1] = (files[1:] != files[:-1]) | (rows[1:] != rows[:-1] + 1)
    breaks[edges] = True
    cuts = np.flatnonzero(breaks)
    starts = cuts[:-1]
    runs = zip(
        files[starts].tolist(),
        (rows[starts] * size).tolist(),
        ((cuts[1:] - starts) * size).tolist(),
        strict=True,
    )
    for start, stop in pairwise(edges):
        by_file: dict[int, list[Range]] = {}
        filled, wanted = 0, (stop - start) * size
        while filled < wanted:
            file, offset, length = next(runs)
            by_file.setdefault(file, []).append((offset, memory[filled : filled + length]))
            filled += length
        yield slice(start, stop), by_file
