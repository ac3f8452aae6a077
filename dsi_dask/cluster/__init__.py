"""Runs a job's stages on a local or remote Dask cluster."""

import pickle
import uuid
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING, Any, Self

from .. import __version__
from ..cached import cached_property
from ..errors import DsiError
from ..options import ClusterOptions
from ..progress import Progress
from ..runner import Item, Result, Runner
from ..storage import Folder
from . import checks

if TYPE_CHECKING:
    from distributed import Client

    from .finished import Finished

_INLINE_BYTES = 8 << 20


class Cluster(Runner):
    """Connects on first use, so that bad input is reported without waiting for Dask."""

    def __init__(
        self, options: ClusterOptions, client: "Client | None", progress: Progress
    ) -> None:
        self._options, self._given, self._progress = options, client, progress
        self._closing = ExitStack()
        self._remote = False
        self._checks: dict[str, checks.Check] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *failure: Any) -> None:
        self._closing.__exit__(*failure)

    @cached_property
    def _client(self) -> "Client":
        from . import connect, remote

        client = remote.existing(self._options, self._given, self._closing)
        self._remote = client is not None
        if client is None:
            client = self._closing.enter_context(connect.local(self._options))
        else:
            checks.wait_for_workers(client, self._options.wait, self._progress)
            checks.same_version(client)
            self._checks["version"] = checks.HasVersion(__version__)
        self._progress.say(f"Dashboard: {client.dashboard_link}")
        if self._options.performance_report:
            self._closing.enter_context(connect.reporting(client, self._options.performance_report))
        return client

    @cached_property
    def _finished(self) -> "Finished":
        from .finished import Finished

        return self._closing.enter_context(Finished(self._client))

    @property
    def width(self) -> int:
        return max(1, sum(self._client.nthreads().values()))

    def require(self, what: str, folder: Folder, key: str, *, no_copy: bool = False) -> None:
        self._require(what, lambda: checks.SeesFile.as_we_do(what, folder, key, no_copy))

    def require_sources(self, paths: Sequence[str]) -> None:
        self._require("the inputs", lambda: checks.SeesSources.some_of(paths))

    def _require(self, what: str, make: Callable[[], checks.Check]) -> None:
        client = self._client
        if self._remote:
            self._checks[what] = make()
            checks.on_every_worker(client, self._checks[what])

    def map(
        self, stage: str, work: Callable[[Item], Result], items: Sequence[Item]
    ) -> list[Result]:
        if not items:
            return []
        import cloudpickle
        from distributed import KilledWorker, as_completed, span
        from distributed.comm import CommClosedError

        client, token = self._client, uuid.uuid4().hex
        # Workers that join later must pass the same checks, so these travel with the work.
        shared: Any = _Sealed(cloudpickle.dumps((work, list(self._checks.values()))))
        self._checks = {what: it for what, it in self._checks.items() if it.lasting}
        with span(stage), self._progress.stage(stage, len(items)) as advance:
            if len(shared.data) * len(items) > _INLINE_BYTES:
                shared = client.submit(_hold, shared, key=f"plan-{token}")
            futures = client.map(
                _run_task,
                [shared] * len(items),
                [_Sealed(cloudpickle.dumps(item)) for item in items],
                key=[(f"{stage}-{token}", number) for number in range(len(items))],
            )
            results = {}
            try:
                for done in as_completed(futures, loop=client.loop).batches():
                    for future, result in zip(done, client.gather(done), strict=True):
                        if isinstance(result, _Failure):
                            raise result.error
                        results[future.key] = result
                        self._finished.keep(future)
                        advance(getattr(result, "metrics", {}))
            except KilledWorker as error:
                raise DsiError(
                    f"a task of the {stage} stage killed each worker that ran it (last "
                    f"{error.last_worker.address}); workers may need more memory"
                ) from error
            except (CancelledError, CommClosedError) as error:
                raise DsiError(
                    f"the {stage} stage lost its scheduler, or was cancelled there; the same "
                    "command goes on from here"
                ) from error
            finally:
                for future in futures:
                    if future.key not in results:
                        future.release()
            return [results[future.key] for future in futures]


class _Sealed:
    """Pickled ahead, so that neither Dask nor the scheduler looks inside."""

    def __init__(self, data: bytes) -> None:
        self.data = data


@dataclass(frozen=True)
class _Failure:
    """An expected error as a result, since Dask logs a traceback for each task that raises."""

    error: Exception


def _hold(shared: _Sealed) -> _Sealed:
    return shared


@lru_cache(maxsize=2)
def _open_work(data: bytes) -> Callable[[Any], Any]:
    work, required = pickle.loads(data)
    checks.on_this_worker(required)
    return work


def _run_task(shared: _Sealed, item: _Sealed) -> Any:
    from distributed.metrics import context_meter

    try:
        result = _open_work(shared.data)(pickle.loads(item.data))
    except (DsiError, OSError) as error:
        return _Failure(error)
    except ImportError as error:
        return _Failure(DsiError(f"{checks.this_worker()}: {error}"))
    for name, amount in getattr(result, "metrics", {}).items():
        context_meter.digest_metric(name, amount, "bytes" if name == "bytes" else "count")
    return result
