"""MXNet's RecordIO: the framing, the index file and the header of image records."""

import os
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np

from ...errors import BadFile
from ...files import text_lines

MAGIC = bytes.fromhex("0a23d7ce")
HEADER = struct.Struct("<IfQQ")
_PART = struct.Struct("<4sI")
_WHOLE, _FIRST, _MIDDLE, _LAST = range(4)
_MISPLACED = "no record starts there; if the .idx file is out of date, delete it"


class Record(NamedTuple):
    payload: bytes
    """As much of it as was asked for."""
    length: int
    """Of the whole payload."""
    end: int
    """Where the next record starts."""


class RecordFile:
    """An open `.rec` file, of which only the bytes before `end` count."""

    def __init__(self, file: BinaryIO, end: int | None = None) -> None:
        self._file, self.path = file, file.name
        self.end = os.fstat(file.fileno()).st_size if end is None else end

    def read(self, offset: int, most: int | None = None) -> Record:
        """The record at an offset. With `most`, no more of its payload is read than that."""
        parts: list[bytes] = []
        length, expected = 0, (_WHOLE, _FIRST)
        while True:
            if offset + _PART.size > self.end:
                raise BadFile(self.path, "cut off")
            magic, word = _PART.unpack(self._bytes(offset, _PART.size))
            kind, size = divmod(word, 1 << 29)
            if magic != MAGIC or kind not in expected:
                raise BadFile(self.path, "damaged between its parts" if parts else _MISPLACED)
            offset += _PART.size
            if offset + size > self.end:
                raise BadFile(self.path, "cut off")
            wanted = size if most is None else max(0, min(size, most - length))
            parts.append(self._bytes(offset, wanted))
            offset, length = offset + size + -size % 4, length + size
            if kind in (_WHOLE, _LAST):
                # Writers cut a payload where it holds the magic number, and leave that out.
                return Record(MAGIC.join(parts)[:most], length, offset)
            length, expected = length + len(MAGIC), (_MIDDLE, _LAST)

    def walk(self) -> Iterator[tuple[int, int | None]]:
        """The offset of each record, and the id in its header if it has room for one."""
        offset = 0
        while offset < self.end:
            try:
                head, _, end = self.read(offset, HEADER.size)
            except BadFile as error:
                fault = error.problem.reason.partition(";")[0]
                raise BadFile(self.path, f"unreadable from offset {offset} on ({fault})") from None
            yield offset, HEADER.unpack(head)[2] if len(head) == HEADER.size else None
            offset = end

    def _bytes(self, offset: int, count: int) -> bytes:
        return os.pread(self._file.fileno(), count, offset)


def labels_size(points: int) -> int:
    """The bytes of a landmark record that come before its image."""
    return HEADER.size + 8 * points


def landmarks(record: Record, points: int, path: object) -> np.ndarray:
    """A record's (K, 2) points, in the order in which it stores their coordinates."""
    count = int.from_bytes(record.payload[:4], "little")
    if HEADER.size + 4 * count > record.length:
        raise BadFile(path, "no image record header; is the file from another program?")
    if count != 2 * points:
        advice = f"; if that is right, set --points {count // 2}" if count and not count % 2 else ""
        raise BadFile(path, f"{count or 1} labels where {points} points need {2 * points}{advice}")
    labels = np.frombuffer(record.payload, "<f4", count, HEADER.size)
    if not np.isfinite(labels).all():
        raise BadFile(path, "a point is not a finite number")
    return labels.reshape(points, 2)


def read_index(path: Path) -> dict[int, int]:
    """The offset of each key, in the order of the records."""
    offsets: dict[int, int] = {}
    for number, line in text_lines(path):
        try:
            key, offset = map(int, line.split())
        except ValueError:
            key = offset = -1
        if offset < 0 or key in offsets:
            fault = "repeats a key" if offset >= 0 else "is not a key, a tab and an offset"
            raise BadFile(path, f"line {number} ({line[:40]!r}) {fault}; fix or delete the index")
        offsets[key] = offset
    if not offsets:
        raise BadFile(path, "lists no records; delete it, since the index is optional")
    return offsets
