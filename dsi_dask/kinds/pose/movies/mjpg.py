"""JPEG images end to end, with a text file that says where each one is."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

import av
import numpy as np

from ....errors import BadFile
from ....files import text_lines
from ....imaging.decode import decode_rgb
from .base import STRICT_JPEG, Cursor, Header, Leg, open_cursor


def index_file(path: str) -> str:
    return str(Path(path).with_suffix(".txt"))


class Index:
    def __init__(self, path: str) -> None:
        with open_cursor(path) as file:
            self._spans = _spans(index_file(path), file.size)
            self.header = Header(len(self._spans), *_image(file, 0, *self._spans[0]).shape)

    def legs(self, frames: Sequence[int]) -> list[Leg]:
        return [Leg([frame], 1, self._spans[frame]) for frame in frames]


def _spans(path: str, movie_bytes: int) -> list[list[int]]:
    if not os.path.exists(path):
        raise BadFile(path, "missing; an mjpg movie needs this index")
    spans: list[list[int]] = []
    for number, line in text_lines(path):
        try:
            start, end = map(int, line.split()[2:4])
        except ValueError:
            form = "number, time, start byte and end byte, with spaces between"
            raise BadFile(path, f"line {number} is not {form}: {line[:60]!r}") from None
        if not (spans[-1][1] if spans else 0) <= start < end <= movie_bytes:
            raise BadFile(
                path,
                f"line {number}: bytes {start} to {end} are out of order, or beyond the movie's "
                f"{movie_bytes}",
            )
        spans.append([start, end])
    if not spans:
        raise BadFile(path, "it lists no frames")
    return spans


def _image(file: Cursor, frame: int, start: int, end: int) -> np.ndarray:
    """OpenCV gives libjpeg's pixels but passes over damage, so FFmpeg checks the image first."""
    file.go_to(start)
    data = file.take(end - start)
    checker = av.CodecContext.create("mjpeg", "r")
    checker.options, checker.thread_count = dict(STRICT_JPEG), 1
    try:
        (checked,) = checker.decode(av.Packet(data))
    except (av.FFmpegError, ValueError):
        raise BadFile(file.path, f"frame {frame} is not a whole JPEG image") from None
    pixels = decode_rgb(data, f"{file.path}, frame {frame}")
    return pixels[..., :1] if checked.format.name == "gray" else pixels


def read(path: str, header: Header, legs: Sequence[Leg]) -> Iterator[np.ndarray]:
    with open_cursor(path) as file:
        for (frame,), _, (start, end) in legs:
            yield _image(file, frame, start, end)
