"""What workers that we did not start must prove before they get work."""

import asyncio
import os
import pkgutil
import uuid
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol, Self

from .. import __version__
from ..documents import checksum
from ..errors import BadInput, DsiError, Problem
from ..progress import Progress
from ..storage import Folder, LocalFolder

if TYPE_CHECKING:
    from distributed import Client

_SOURCES_TRIED = 200
_SHARE_IT = "it must be shared, under the same path"


class Check(Protocol):
    @property
    def lasting(self) -> bool:
        """Whether it holds for the rest of the job, and not for the next stage alone."""

    def __call__(self) -> str | None:
        """Runs on a worker, and says what it lacks."""


@dataclass(frozen=True)
class HasVersion:
    version: str
    lasting = True

    def __call__(self) -> str | None:
        if self.version == __version__:
            return None
        return f"has dsi_dask {__version__}, not {self.version}"


@dataclass(frozen=True)
class SeesFile:
    """The worker reads what we read and, in a folder that a job writes, can write too."""

    what: str
    folder: Folder
    key: str
    no_copy: bool
    content: str | None

    @classmethod
    def as_we_do(cls, what: str, folder: Folder, key: str, no_copy: bool) -> Self:
        return cls(what, folder, key, no_copy, _content(folder, key, no_copy))

    @property
    def lasting(self) -> bool:
        return not (self.folder.scratch or self.no_copy)

    def __call__(self) -> str | None:
        try:
            if _content(self.folder, self.key, self.no_copy) != self.content:
                return f"does not see {self.what} {self.folder}; {_SHARE_IT}"
            if self.folder.scratch:
                self.folder.write(f"{self.folder.scratch}/{uuid.uuid4().hex}", b"")
        except (DsiError, OSError) as error:
            cause = getattr(error.__cause__ or error, "strerror", None) or error
            return f"cannot use {self.what} {self.folder}: {cause}"
        return None


def _content(folder: Folder, key: str, no_copy: bool) -> str | None:
    if (data := folder.read(key)) is None:
        return None
    if no_copy and isinstance(folder, LocalFolder):
        # No copy keeps the time of the last change. Not every protocol has its nanoseconds.
        data += b"%d" % (os.stat(folder.path(key)).st_ctime_ns // 1_000_000)
    return checksum(data)


@dataclass(frozen=True)
class SeesSources:
    sizes: dict[str, int]
    lasting = False

    @classmethod
    def some_of(cls, paths: Sequence[str]) -> Self:
        spread = [*paths[:: max(1, len(paths) // _SOURCES_TRIED)], *paths[-1:]]
        return cls({path: os.path.getsize(path) for path in spread})

    def __call__(self) -> str | None:
        for path, size in self.sizes.items():
            if not os.access(path, os.R_OK) or os.path.getsize(path) != size:
                return f"does not see the input {path}; {_SHARE_IT}"
        return None


def wait_for_workers(client: "Client", seconds: float, progress: Progress) -> None:
    if client.nthreads():
        return
    progress.say(f"Waiting up to {seconds:g} s for a worker")
    try:
        client.wait_for_workers(1, timeout=max(seconds, 0.001))
    except TimeoutError:
        raise DsiError(
            f"no worker joined the scheduler at {client.scheduler.address} within {seconds:g} s; "
            "start workers, or raise --wait"
        ) from None


def same_version(client: "Client") -> None:
    # A function of the standard library, because ours may be what a worker lacks.
    ask = (pkgutil.resolve_name, "dsi_dask:__version__")
    found = _on_workers(client, *ask)
    try:
        found["the scheduler"] = client.run_on_scheduler(*ask)
    except ImportError as error:
        found["the scheduler"] = error
    problems = [
        Problem(place, f"has dsi_dask {it}" if isinstance(it, str) else "lacks dsi_dask")
        for place, it in found.items()
        if it != __version__
    ]
    if problems:
        raise BadInput(problems, f"Install dsi_dask {__version__} everywhere, as on this machine.")


def on_every_worker(client: "Client", check: Check) -> None:
    if lacks := {place: it for place, it in _on_workers(client, _aside, check).items() if it}:
        raise BadInput(Problem(place, str(it)) for place, it in lacks.items())


def on_this_worker(required: Iterable[Check]) -> None:
    """For workers that joined after `on_every_worker`."""
    for check in required:
        if lack := check():
            raise DsiError(f"{this_worker()}: {lack}")


def this_worker() -> str:
    from distributed import get_worker

    worker = get_worker()
    return _named(worker.address, worker.name)


def _named(address: str, name: object) -> str:
    return f"worker {address}" if name in (None, address) else f"worker {name} ({address})"


async def _aside(check: Check) -> str | None:
    # A slow disk or server must not hold up the worker's heartbeat.
    return await asyncio.to_thread(check)


def _on_workers(client: "Client", *call: Any) -> dict[str, Any]:
    """Each worker's answer or error. One that has died is left out: the others do its work."""
    found = client.run(*call, on_error="return")
    workers: Mapping[str, Any] = client.sync(client.scheduler.identity)["workers"]
    return {
        _named(address, workers.get(address, {}).get("name")): answer
        for address, answer in sorted(found.items())
        if not isinstance(answer, OSError)
    }
