"""Finding and opening source files as users really keep them."""

import re
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from .errors import BadFile


def is_litter(name: str) -> bool:
    """Hidden files, and what macOS and Windows leave in folders."""
    return name.startswith(".") or name.lower() in ("__macosx", "thumbs.db", "desktop.ini")


def normal_name(name: str) -> str:
    """One spelling of accents, since macOS decomposes them in file names."""
    return unicodedata.normalize("NFC", name)


def natural_key(name: str) -> list[str | int]:
    """Sorts v2 before v10."""
    parts = re.split(r"([0-9]+)", name)
    return [int(part) if position % 2 else part for position, part in enumerate(parts)]


@contextmanager
def reading(path: str | Path) -> Iterator[None]:
    """What the system refuses within the block is a `BadFile`."""
    try:
        yield
    except OSError as error:
        raise BadFile(path, error.strerror or str(error)) from None


@contextmanager
def opened(path: str | Path) -> Iterator[BinaryIO]:
    with reading(path), open(path, "rb") as file:
        yield file


def read_text(path: str | Path) -> str:
    try:
        with reading(path):
            return Path(path).read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise BadFile(path, "not UTF-8 text; save it as UTF-8") from None


def text_lines(path: str | Path) -> list[tuple[int, str]]:
    """The lines that are not blank, stripped, with their numbers."""
    lines = enumerate(read_text(path).splitlines(), 1)
    return [(number, line.strip()) for number, line in lines if line.strip()]
