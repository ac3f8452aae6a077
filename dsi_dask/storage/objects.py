"""A folder in an object store."""

import posixpath
import re
import uuid
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from operator import itemgetter
from typing import ClassVar, Self

from ..errors import DsiError, UsageError
from .bucket import IN_FLIGHT, Bucket
from .folder import BLOCK, Folder, Range, Truncated, Write
from .relay import call
from .upload import Upload

_SCHEMES = ("s3", "gs", "az")
_REQUEST_BYTES = 4 << 20
_BLOCKS_AT_ONCE = 8
_MOST_OVERREAD = 2
"""Neighbouring ranges share a request while it stays within this multiple of their bytes."""


@dataclass
class _Request:
    key: str
    start: int
    stop: int
    fills: list[Range] = field(default_factory=list)
    wanted: int = 0

    def has_room(self, offset: int, size: int) -> bool:
        most = min(_REQUEST_BYTES, _MOST_OVERREAD * (self.wanted + size))
        return offset + size - self.start <= most

    def add(self, offset: int, target: memoryview) -> None:
        self.stop = max(self.stop, offset + len(target))
        self.wanted += len(target)
        self.fills.append((offset, target))


@dataclass(frozen=True)
class ObjectFolder(Folder):
    readers: ClassVar[int] = 16

    def __post_init__(self) -> None:
        # No message here quotes the URL, which may hold a secret.
        scheme, _, rest = self.address.partition("://")
        if re.search(r"^[^/]*[:@]|[?#]", rest):
            raise UsageError(
                "a URL takes a bucket and a folder, and no credentials, port or query; "
                "give those in the environment, such as AWS_ACCESS_KEY_ID and AWS_ENDPOINT_URL"
            )
        if scheme not in _SCHEMES or not rest:
            raise UsageError("a URL looks like s3://bucket/folder; gs:// and az:// work too")
        if {"", ".", ".."} & set(rest.split("/")):
            raise UsageError(f"{self.address}: a URL has no empty part, and no . or ..")

    @property
    def _bucket(self) -> Bucket:
        return Bucket("/".join(self.address.split("/")[:3]))

    def _name(self, key: str) -> str:
        return "".join(self.path(key).split("/", 3)[3:]).rstrip("/")

    def read(self, key: str) -> bytes | None:
        return self.read_many([key])[0]

    def read_many(self, keys: Sequence[str]) -> list[bytes | None]:
        return call(self._bucket.get, [self._name(key) for key in keys])

    def read_ranges(self, ranges: Iterable[tuple[str, Iterable[Range]]]) -> None:
        by_key: dict[str, list[Range]] = defaultdict(list)
        for key, parts in ranges:
            by_key[key].extend(parts)
        names = {key: self._name(key) for key in by_key}
        requests = [it for key, parts in by_key.items() for it in _requests(key, parts)]
        found = call(self._bucket.get_ranges, [(names[r.key], r.start, r.stop) for r in requests])
        for request, data in zip(requests, found, strict=True):
            if data is None or len(data) != request.stop - request.start:
                raise self._truncated(request.key)
            memory = memoryview(data)
            for offset, target in request.fills:
                target[:] = memory[offset - request.start :][: len(target)]

    def _truncated(self, key: str) -> Truncated:
        size = self.sizes_of([key]).get(key)
        fault = "missing" if size is None else f"cut off at offset {size}"
        return Truncated(key, f"{self.path(key)}: {fault}")

    def blocks(self, key: str) -> Iterator[bytes]:
        # By ranges, since one long answer would time out while its reader is busy.
        if (size := self.sizes_of([key]).get(key)) is None:
            raise self._truncated(key)
        offsets = range(0, size, BLOCK)
        for first in range(0, len(offsets), _BLOCKS_AT_ONCE):
            some = offsets[first : first + _BLOCKS_AT_ONCE]
            ranges = [(self._name(key), start, min(start + BLOCK, size)) for start in some]
            for data, start in zip(call(self._bucket.get_ranges, ranges), some, strict=True):
                if data is None or len(data) != min(BLOCK, size - start):
                    raise self._truncated(key)
                yield bytes(data)

    def sizes(self, prefix: str = "", most: int | None = None) -> dict[str, int]:
        skip = len(top) + 1 if (top := self._name("")) else 0
        found = call(self._bucket.sizes, self._name(prefix), most)
        return {name[skip:]: size for name, size in found.items()}

    def sizes_of(self, keys: Iterable[str]) -> dict[str, int]:
        names = {key: self._name(key) for key in keys}
        if len(names) > IN_FLIGHT:
            # A page of a listing answers for a thousand keys, unless most objects are others.
            parent = posixpath.commonpath([posixpath.dirname(key) for key in names])
            most = 50 * len(names)
            if len(listed := self.sizes(parent, most)) < most:
                return {key: listed[key] for key in names if key in listed}
        sizes = call(self._bucket.sizes_of, list(names.values()))
        return {key: size for key, size in zip(names, sizes, strict=True) if size is not None}

    def is_empty(self) -> bool:
        page = self.sizes(most=1000)
        if not all(key.startswith(".") for key in page):
            return False
        # Hidden keys are listed first, so others may follow a full page of them.
        return len(page) < 1000 or all(key.startswith(".") for key in self.sizes())

    def delete(self, keys: Iterable[str]) -> None:
        call(self._bucket.delete, [self._name(key) for key in keys])

    @contextmanager
    def job(self, scratch: str) -> Iterator[Self]:
        ours = f"{scratch}/{uuid.uuid4().hex}"
        # There is no lock. Removing an older job's marker stops its tasks at their next write.
        self.delete(self.sizes(scratch))
        try:
            call(self._bucket.put, self._name(f"{ours}/job"), b"")
            yield replace(self, scratch=ours)
        finally:
            with suppress(DsiError):  # must not hide why the job ended; the next job clears up
                self.delete([f"{ours}/job"])
                self.delete(self.sizes(ours))

    @contextmanager
    def create(self, key: str) -> Iterator[Write]:
        assert self.scratch, "files are written within a job"
        upload = Upload(self._bucket, self._name(key), self._require_job)
        try:
            yield upload.append
            upload.complete()
        finally:
            upload.abandon()

    def _require_job(self) -> None:
        if not self.sizes_of([f"{self.scratch}/job"]):
            raise DsiError(f"the job was stopped, or another job has begun to write {self}")


def _requests(key: str, parts: Iterable[Range]) -> list[_Request]:
    """Long ranges are cut up, and short ones that lie close together are joined."""
    pieces = [
        (offset + at, target[at : at + _REQUEST_BYTES])
        for offset, target in parts
        for at in range(0, len(target), _REQUEST_BYTES)
    ]
    requests: list[_Request] = []
    for offset, target in sorted(pieces, key=itemgetter(0)):
        if not (requests and requests[-1].has_room(offset, len(target))):
            requests.append(_Request(key, offset, offset))
        requests[-1].add(offset, target)
    return requests
