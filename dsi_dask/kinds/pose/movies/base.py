"""What the movie formats share."""

import os
import struct
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from math import prod
from typing import Any, BinaryIO, NamedTuple, Protocol

import numpy as np

from ....errors import BadFile
from ....files import opened

# Without this option FFmpeg patches over a damaged JPEG image and does not mark the frame.
STRICT_JPEG = {"err_detect": "explode"}


class Header(NamedTuple):
    frames: int
    rows: int
    columns: int
    channels: int
    """1 for grey, 3 for RGB."""

    @property
    def shape(self) -> tuple[int, int, int]:
        return self.rows, self.columns, self.channels


class Leg(NamedTuple):
    """Frames that are read in one go. No two legs of one request decode the same frame."""

    frames: list[int]
    cost: int
    """How many frames are decoded to get them."""
    route: Any
    """JSON that tells the format's reader where they are, so that workers need no index."""


class MovieIndex(Protocol):
    header: Header

    def legs(self, frames: Sequence[int]) -> list[Leg]:
        """How to read these frames, which are ascending and within the movie."""


class CutOff(BadFile):
    """The file ends before what it announces."""


class Cursor:
    """Little-endian reads that never ask for more than the file holds."""

    def __init__(self, path: str, file: BinaryIO) -> None:
        self.path, self.size, self._file = path, os.fstat(file.fileno()).st_size, file

    @property
    def position(self) -> int:
        return self._file.tell()

    def go_to(self, position: int) -> None:
        if not 0 <= position <= self.size:
            raise CutOff(self.path, f"cut off or damaged: it has no byte {position:,}")
        self._file.seek(position)

    def skip(self, count: int) -> None:
        self.go_to(self.position + count)

    def take(self, count: int) -> bytes:
        if self.position + count > self.size:
            raise CutOff(self.path, f"cut off or damaged at byte {self.position:,}")
        return self._file.read(count)

    def unpack(self, codes: str) -> tuple[Any, ...]:
        return struct.unpack(f"<{codes}", self.take(struct.calcsize(f"<{codes}")))

    def number(self, code: str) -> int:
        return int(self.unpack(code)[0])

    def text(self, length_code: str) -> str:
        return self.take(self.number(length_code)).decode("latin-1")

    def array(self, dtype: str, *shape: int) -> np.ndarray:
        data = self.take(prod(shape) * np.dtype(dtype).itemsize)
        return np.frombuffer(data, dtype).reshape(shape)


@contextmanager
def open_cursor(path: str) -> Iterator[Cursor]:
    with opened(path) as file:
        yield Cursor(path, file)
