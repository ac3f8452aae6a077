"""What the engine needs from a place that keeps files."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any, ClassVar, Self

from ..errors import Damage

Write = Callable[[Any], None]
"""Appends a flat buffer of bytes, which the caller may reuse as soon as the call returns."""

Range = tuple[int, memoryview]
"""An offset in a file, and the memory to fill from there."""

BLOCK = 1 << 20


class Truncated(Damage):
    """A file is missing, or ends before a range that was asked for."""

    def __init__(self, key: str, message: str) -> None:
        super().__init__(key, message)
        self.key = key


@dataclass(frozen=True)
class Folder(ABC):
    """Files by relative key. It pickles as its address alone, never with credentials."""

    address: str
    scratch: str | None = None
    """The running job's own subfolder. It holds a file `job` while the job may write."""

    readers: ClassVar[int] = 1
    """Threads that should read at a time, however few the cores, to hide the wait for answers."""
    bytes_at_once: ClassVar[int] = 16 << 20
    """How much of a large read to ask for at a time."""

    def __str__(self) -> str:
        return self.address

    def path(self, key: str) -> str:
        # Keys come from manifests too, and a manifest must not reach outside its folder.
        if key.startswith("/") or ".." in key.split("/"):
            raise Damage(f"{self.address}: the file name {key!r} points outside the folder")
        return f"{self.address}/{key}"

    @abstractmethod
    def read(self, key: str) -> bytes | None:
        """A whole small file, or None if there is none."""

    def read_many(self, keys: Sequence[str]) -> list[bytes | None]:
        return [self.read(key) for key in keys]

    @abstractmethod
    def read_ranges(self, ranges: Iterable[tuple[str, Iterable[Range]]]) -> None:
        """Fill every range of every file, or raise `Truncated`."""

    @abstractmethod
    def blocks(self, key: str) -> Iterator[bytes]:
        """A file from start to end, in bounded pieces. Raises `Truncated` if it is missing."""

    @abstractmethod
    def sizes(self, prefix: str = "") -> dict[str, int]:
        """The size of each file below a subfolder, by key."""

    @abstractmethod
    def sizes_of(self, keys: Iterable[str]) -> dict[str, int]:
        """The sizes of those of the files that exist."""

    @abstractmethod
    def is_empty(self) -> bool:
        """Whether the folder is missing, or holds nothing but hidden files."""

    @abstractmethod
    def delete(self, keys: Iterable[str]) -> None:
        """Remove those of the files that exist."""

    @abstractmethod
    def job(self, scratch: str) -> AbstractContextManager[Self]:
        """This folder, writable. Clears `scratch` of dead jobs' files first, and of ours after."""

    @abstractmethod
    def create(self, key: str) -> AbstractContextManager[Write]:
        """Write a file that gets its name only if the block ends well. Needs a `job`."""

    def write(self, key: str, data: bytes) -> None:
        with self.create(key) as write:
            write(data)

    def differing(self, files: Mapping[str, bytes]) -> list[str]:
        """The keys of the files that do not have this content."""
        found = self.read_many(list(files))
        return [key for key, data in zip(files, found, strict=True) if data != files[key]]

    def write_changed(self, files: Mapping[str, bytes]) -> None:
        """Write small files in order, leaving alone those that are right already."""
        for key in self.differing(files):
            self.write(key, files[key])

    def remove_empty(self, keys: Iterable[str]) -> None:  # noqa: B027 - only disks have folders
        """Remove these subfolders, and those within them, as far as they hold no file."""

    def lock(self, busy: Callable[[], None]) -> AbstractContextManager[None]:
        """Keep other local jobs out. If one is in, call `busy`, and wait unless that raises."""
        return nullcontext()
