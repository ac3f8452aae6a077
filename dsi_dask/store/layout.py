"""The bytes of one stored array: a Zarr 3 shard whose chunks sit in order, at known offsets.

Each chunk is its values, their CRC32C (Zarr's own codec), and a 4-byte seal in the gap that
shards allow between chunks. The seal ties the chunk to its place and its source's content, so a
whole but misplaced or outdated chunk fails the check too. Long runs of chunks that hold only
Zarr's fill value, such as empty sky, are left out. Zarr's index ends the file.
"""

from dataclasses import dataclass
from math import prod

import numpy as np

from ..cached import cached_property
from ..crc import all_whole, crc_rows

TRAILER = 8


@dataclass(frozen=True)
class Layout:
    dtype: str
    shape: tuple[int, ...]
    chunks: tuple[int, ...]
    seal: int
    blanks: tuple[int, ...] = ()
    """The chunk numbers at which runs that are left out start and stop, in turn."""

    @cached_property
    def grid(self) -> tuple[int, ...]:
        """Chunks along each axis."""
        return tuple(-(-size // step) for size, step in zip(self.shape, self.chunks, strict=True))

    @cached_property
    def frame_bytes(self) -> int:
        """A chunk with its trailer."""
        return prod(self.chunks) * np.dtype(self.dtype).itemsize + TRAILER

    @property
    def chunk_count(self) -> int:
        return prod(self.grid)

    @property
    def file_bytes(self) -> int:
        stored = self.chunk_count - sum(self.blanks[1::2]) + sum(self.blanks[::2])
        return stored * self.frame_bytes + 16 * self.chunk_count + 4

    @property
    def fill(self) -> float:
        return np.nan if np.dtype(self.dtype).kind == "f" else 0

    @cached_property
    def _shifts(self) -> tuple[np.ndarray, np.ndarray]:
        """The edges of the runs, and between each two what to subtract from a chunk's number."""
        edges = np.array(self.blanks, np.int64)
        shifts = np.full(len(edges) + 1, self.chunk_count)
        shifts[::2] = np.cumsum([0, *(edges[1::2] - edges[::2])])
        return edges, shifts

    def places(self, numbers: np.ndarray) -> np.ndarray:
        """Each chunk's position among the stored ones; negative if it is left out."""
        edges, shifts = self._shifts
        return numbers - shifts[edges.searchsorted(numbers, "right")]

    def values(self, frames: np.ndarray) -> np.ndarray:
        """A view of the chunks within rows of `frame_bytes` bytes."""
        values = frames[:, :-TRAILER].view(self.dtype)
        return values.reshape((len(frames), *self.chunks), copy=False)

    def index(self) -> np.ndarray:
        entries = np.empty((self.chunk_count, 2), "<u8")
        places = self.places(np.arange(self.chunk_count))
        entries[:, 0], entries[:, 1] = places * self.frame_bytes, self.frame_bytes - 4
        entries[places < 0] = 2**64 - 1
        data = entries.reshape(1, -1).view(np.uint8)
        return np.concatenate([data[0], crc_rows(data).astype("<u4").view(np.uint8)])


def add_trailers(frames: np.ndarray, seals: np.ndarray) -> None:
    """`seals` is each chunk's number plus its layout's seal; the low 32 bits are kept."""
    trailers = frames[:, -TRAILER:].view("<u4")
    trailers[:, 0], trailers[:, 1] = crc_rows(frames[:, :-TRAILER]), seals


def damaged(frames: np.ndarray, seals: np.ndarray) -> np.ndarray:
    """The rows whose CRC or seal is wrong. It uses up the seals in the frames."""
    trailers = frames[:, -TRAILER:].view("<u4")
    trailers[:, 1] ^= seals.astype(np.uint32)
    if all_whole(frames, b"", bytes(4)):
        return np.empty(0, int)
    return np.flatnonzero(
        (trailers[:, 0] != crc_rows(frames[:, :-TRAILER])) | (trailers[:, 1] != 0)
    )
