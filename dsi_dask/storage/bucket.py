"""Requests to an object store, many at a time, failing with short messages free of secrets."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, TypeVar

from botocore.exceptions import BotoCoreError, ClientError
from obstore.exceptions import BaseError

from ..errors import DsiError
from .credentials import open_bucket

Item = TypeVar("Item")
Result = TypeVar("Result")

IN_FLIGHT = 128
PART_BYTES = 16 << 20
_PARTS_IN_FLIGHT = 4

_KEYS = "check the credentials"
_REGION = "set AWS_REGION to the bucket's region"
_ADVICE = {
    "AccessDenied": f"{_KEYS}, and what they allow",
    "AuthorizationHeaderMalformed": _REGION,
    "ExpiredToken": "renew the credentials",
    "InvalidAccessKeyId": _KEYS,
    "NoSuchBucket": "create the bucket, or check the endpoint",
    "SignatureDoesNotMatch": _KEYS,
}

# Threads rather than obstore's coroutines, whose callbacks can outlive the interpreter.
_requests = ThreadPoolExecutor(IN_FLIGHT, "dsi-dask-request")


@lru_cache(maxsize=16)
def _connection(root: str, environment: frozenset[tuple[str, str]]) -> Any:
    return open_bucket(root)


@dataclass(frozen=True)
class Bucket:
    """Objects by their full name. Arguments and results are plain data, so calls can be relayed."""

    root: str

    def get(self, names: Sequence[str]) -> list[bytes | None]:
        return self._each(lambda store, name: bytes(store.get(name).bytes()), names)

    def get_ranges(self, ranges: Sequence[tuple[str, int, int]]) -> list[Any]:
        """A buffer for each name, start and stop: short if the object is, None if it is missing."""
        return self._each(_get_range, ranges)

    def sizes_of(self, names: Sequence[str]) -> list[int | None]:
        return self._each(lambda store, name: store.head(name)["size"], names)

    def sizes(self, folder: str, most: int | None = None) -> dict[str, int]:
        """The objects below a folder. With `most`, listing ends once it has that many."""
        found: dict[str, int] = {}
        with self._store() as store:
            for page in store.list(folder or None, chunk_size=1000):
                # Consoles make an empty object to stand for a folder.
                found |= {it["path"]: it["size"] for it in page if it["path"] != folder}
                if most and len(found) >= most:
                    break
        return found

    def put(self, name: str, data: bytes | bytearray | Iterable[bytearray]) -> None:
        """All or nothing: if the parts end in an error, their upload is aborted."""
        with self._store() as store:
            in_parts = not isinstance(data, bytes | bytearray)
            sizes = {"chunk_size": PART_BYTES, "max_concurrency": _PARTS_IN_FLIGHT}
            store.put(name, data, use_multipart=in_parts, **sizes)

    def delete(self, names: Sequence[str]) -> None:
        self._each(lambda store, name: store.delete(name), names)

    def _each(
        self, request: Callable[[Any, Item], Result], items: Sequence[Item]
    ) -> list[Result | None]:
        def unless_missing(item: Item) -> Result | None:
            try:
                return request(store, item)
            except FileNotFoundError as error:
                if _code(error) == "NoSuchBucket":
                    raise
                return None

        with self._store() as store:
            return list((_requests.map if len(items) > 1 else map)(unless_missing, items))

    @contextmanager
    def _store(self) -> Iterator[Any]:
        environment = frozenset(
            (name, os.environ[name]) for name in os.environ if name.startswith("AWS_")
        )
        try:
            yield _connection(self.root, environment)
        except (BaseError, BotoCoreError, ClientError, OSError, ValueError) as error:
            _connection.cache_clear()  # the next call sees credentials that were mended meanwhile
            raise DsiError(f"{self.root}: {_explain(error)}") from None
        except BaseException as error:
            # obstore panics on text that HTTP cannot carry, and Dask would wait for such a task.
            if type(error).__name__ != "PanicException":
                raise
            raise DsiError(
                f"{self.root}: cannot form a request; look for stray characters in the bucket's "
                "name, the endpoint, the region and the keys"
            ) from None


def _get_range(store: Any, wanted: tuple[str, int, int]) -> Any:
    name, start, stop = wanted
    try:
        return store.get_range(name, start=start, end=stop)
    except BaseError as error:
        if "status code: 416" in str(error):  # the object ends before the range starts
            return b""
        raise


def _code(error: Exception) -> str | None:
    found = re.search(r"<Code>(\w+)</Code>", str(error))
    return found and found[1]


def _explain(error: Exception) -> str:
    """Servers quote keys and signatures in their answers, so only the status and code are kept."""
    text = re.sub(r"(\w+://)?\S*@", r"\1", str(error).partition("\n")[0])
    if status := re.search(r"status code: (\d+[\w ]*)", text):
        code = _code(error) or ("AccessDenied" if status[1].startswith("403") else "")
        advice = f"; {_ADVICE[code]}" if code in _ADVICE else ""
        return f"the server answered {status[1]}" + (f" ({code})" if code else "") + advice
    if "redirect" in text:
        return f"the server answered with a redirect; {_REGION}"
    if request := re.search(r"Error performing [A-Z]+ (\w+://[^/\s]+)", text):
        causes = re.findall(r'message: "([^"]*)"|(InvalidCertificate|TimedOut)', str(error))
        cause = "".join(causes[-1]) if causes else "no answer"
        return f"cannot reach {request[1]}: {cause}"
    if isinstance(error, ClientError):
        return f"cannot get credentials: {error.response['Error'].get('Code')}"
    return text
