"""A folder on a disk."""

import errno
import fcntl
import os
import shutil
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any, Self

from ..errors import DsiError
from .folder import BLOCK, Folder, Range, Truncated, Write

_ABSENT = (FileNotFoundError, NotADirectoryError, IsADirectoryError)


def read_into(descriptor: int, offset: int, target: Any) -> bool:
    """Fill a flat buffer from a file; false if the file ends first."""
    done = os.preadv(descriptor, (target,), offset)
    while done < len(target):
        if not (more := os.preadv(descriptor, (target[done:],), offset + done)):
            return False
        done += more
    return True


class LocalFolder(Folder):
    bytes_at_once = 4 << 20  # stays in the processor's cache while it is checked and unpacked

    def read(self, key: str) -> bytes | None:
        try:
            with open(self.path(key), "rb") as file:
                return file.read()
        except _ABSENT:
            return None

    @contextmanager
    def _reading(self, key: str) -> Iterator[int]:
        try:
            descriptor = os.open(self.path(key), os.O_RDONLY)
            try:
                yield descriptor
            finally:
                os.close(descriptor)
        except _ABSENT:
            raise Truncated(key, f"{self.path(key)}: missing") from None
        except OSError as error:
            if error.errno != errno.EIO:
                raise
            raise Truncated(key, f"{self.path(key)}: {error.strerror}") from None

    def read_ranges(self, ranges: Iterable[tuple[str, Iterable[Range]]]) -> None:
        for key, parts in ranges:
            with self._reading(key) as descriptor:
                for offset, target in parts:
                    if not read_into(descriptor, offset, target):
                        size = os.fstat(descriptor).st_size
                        raise Truncated(key, f"{self.path(key)}: cut off at offset {size}")

    def blocks(self, key: str) -> Iterator[bytes]:
        with self._reading(key) as descriptor:
            while block := os.read(descriptor, BLOCK):
                yield block

    def sizes(self, prefix: str = "") -> dict[str, int]:
        skip = len(self.address) + 1
        return self.sizes_of(
            os.path.join(folder, name)[skip:]
            for folder, _, names in os.walk(self.path(prefix))
            for name in names
        )

    def sizes_of(self, keys: Iterable[str]) -> dict[str, int]:
        found = {}
        for key in keys:
            path = self.path(key)
            with suppress(*_ABSENT):
                # A dangling link is still somebody's file.
                found[key] = (os.stat(path) if os.path.exists(path) else os.lstat(path)).st_size
        return found

    def is_empty(self) -> bool:
        with suppress(FileNotFoundError):
            return all(name.startswith(".") for name in os.listdir(self.address))
        return True

    def delete(self, keys: Iterable[str]) -> None:
        for key in keys:
            with suppress(FileNotFoundError, NotADirectoryError):
                os.unlink(self.path(key))

    def remove_empty(self, keys: Iterable[str]) -> None:
        for key in keys:
            for folder, _, _ in os.walk(self.path(key), topdown=False):
                with suppress(OSError):
                    os.rmdir(folder)

    @contextmanager
    def job(self, scratch: str) -> Iterator[Self]:
        ours = f"{scratch}/{uuid.uuid4().hex}"
        shutil.rmtree(self.path(scratch), ignore_errors=True)
        try:
            os.makedirs(self.path(ours))
            with open(self.path(f"{ours}/job"), "x"):
                pass
            yield replace(self, scratch=ours)
        finally:
            # Renamed first, so that tasks which are still running cannot add to it.
            with suppress(OSError):
                os.rename(self.path(ours), self.path(f"{ours}.ended"))
            shutil.rmtree(self.path(scratch), ignore_errors=True)

    @contextmanager
    def create(self, key: str) -> Iterator[Write]:
        assert self.scratch, "files are written within a job"
        final, temporary = self.path(key), self.path(f"{self.scratch}/{uuid.uuid4().hex}")
        with _writing(final):
            file = open(temporary, "xb", buffering=0)  # noqa: SIM115 - closed on both paths below

        def write(data: Any) -> None:
            with _writing(final):
                _append(file.fileno(), memoryview(data))

        try:
            yield write
            with _writing(final):
                file.close()
                if not os.path.isdir(parent := os.path.dirname(final)):
                    os.makedirs(parent, exist_ok=True)
                os.replace(temporary, final)
        except BaseException:
            with suppress(OSError):
                os.unlink(temporary)
            with suppress(OSError):
                file.close()
            raise

    @contextmanager
    def lock(self, busy: Callable[[], None]) -> Iterator[None]:
        # The folder itself is locked: no file is left, and the lock dies with its process.
        if os.path.isfile(self.address):
            raise DsiError(f"{self.address} is a file, not a folder")
        made = not os.path.exists(self.address)
        os.makedirs(self.address, exist_ok=True)
        descriptor = os.open(self.address, os.O_RDONLY | os.O_DIRECTORY)
        try:
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                made = False
                busy()
                fcntl.flock(descriptor, fcntl.LOCK_EX)
            if not os.fstat(descriptor).st_nlink:
                raise DsiError(f"{self.address} was removed by another job; run the command again")
            yield
        except BaseException:
            if made:
                self.remove_empty([""])
            raise
        finally:
            os.close(descriptor)


@contextmanager
def _writing(path: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise DsiError(f"{path}: cannot write: {error.strerror}") from error


def _append(descriptor: int, data: memoryview) -> None:
    status = os.fstat(descriptor)
    if not status.st_nlink:
        # The job's end removes its scratch files, which stops its tasks on every host.
        raise DsiError("the job was stopped")
    if len(data) >= BLOCK // 4 and hasattr(os, "posix_fallocate"):
        # Only a hint: ext4 writes much faster into reserved blocks, and a full disk fails below.
        with suppress(OSError):
            os.posix_fallocate(descriptor, status.st_size, len(data))
    while data:
        data = data[os.write(descriptor, data) :]
