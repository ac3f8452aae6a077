"""CRC32C of many rows, as both Zarr chunks and TFRecords carry it."""

from collections.abc import Callable
from functools import lru_cache
from itertools import accumulate, repeat

import google_crc32c
import numpy as np

_LONG_ROW = 32 << 10


def _crc_for(size: int) -> Callable[[np.ndarray], int]:
    if size < _LONG_ROW:
        return google_crc32c.value
    # Twice as fast, and it frees the GIL, which on short rows costs more than it gains.
    from awscrt.checksums import crc32c

    return crc32c


def crc_rows(rows: np.ndarray) -> np.ndarray:
    """One checksum for each contiguous row of a 2-D uint8 array."""
    return np.fromiter(map(_crc_for(rows.shape[1]), rows), np.uint32, len(rows))


def all_whole(rows: np.ndarray, before: bytes, after: bytes) -> bool:
    """Whether every row is `before`, a payload, the payload's CRC and `after`.

    A CRC run over a payload and then its own CRC ends in a state that does not depend on the
    payload. So one pass over all the rows, without the GIL, must give what blank rows give.
    """
    # Tables come in a few lengths, so that few are made.
    blank = _running_sums(rows.shape[1], before, after, 1 << len(rows).bit_length())
    return bool(_crc_for(rows.size)(rows.reshape(-1)) == blank[len(rows)])


@lru_cache(maxsize=256)
def _running_sums(size: int, before: bytes, after: bytes, count: int) -> np.ndarray:
    payload = bytes(size - len(before) - 4 - len(after))
    row = before + payload + google_crc32c.value(payload).to_bytes(4, "little") + after
    return np.fromiter(
        accumulate(repeat(row, count - 1), google_crc32c.extend, initial=0), np.uint32
    )
