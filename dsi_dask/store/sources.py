"""Whether a unit's source files are the ones that were ingested."""

import os
import stat
from functools import cache, lru_cache

import xxhash

from ..documents import fingerprint
from ..files import reading
from ..storage.folder import BLOCK
from .inventory import Unit


def _statuses(unit: Unit) -> list[tuple[str, int, int]]:
    # With the real path, a link that now leads elsewhere is noticed whatever the size and time.
    real_folder, found = cache(os.path.realpath), []  # a unit can be hundreds of files in one
    for path in unit.sources:
        with reading(path):
            status = os.lstat(path)
            if stat.S_ISLNK(status.st_mode):
                real, status = os.path.realpath(path), os.stat(path)
            else:
                folder, _, name = path.rpartition("/")
                real = f"{real_folder(folder or '/').rstrip('/')}/{name}"
        found.append((real, status.st_size, status.st_mtime_ns))
    return found


def stamp(unit: Unit) -> str:
    """Cheap evidence: the same stamp means the same content."""
    return fingerprint(_statuses(unit))


def source_bytes(unit: Unit) -> int:
    return unit.span[1] if unit.span else sum(size for _, size, _ in _statuses(unit))


def content(unit: Unit) -> str:
    """The checksum that decides when the stamp differs. For one whole file it is its XXH128."""
    statuses = zip(unit.sources, _statuses(unit), strict=True)
    sums = [_checksum(path, unit.span, status) for path, status in statuses]
    return sums[0] if len(sums) == 1 else fingerprint(sums)


@lru_cache(maxsize=256)  # several units can be parts of one large file
def _checksum(path: str, span: tuple[int, int] | None, status: tuple[str, int, int]) -> str:
    start, left = span or (0, status[1])
    digest, buffer = xxhash.xxh3_128(), memoryview(bytearray(min(BLOCK, left)))
    with reading(path), open(path, "rb", buffering=0) as file:
        file.seek(start)
        while left and (count := file.readinto(buffer[:left])):
            digest.update(buffer[:count])
            left -= count
    return digest.hexdigest()
