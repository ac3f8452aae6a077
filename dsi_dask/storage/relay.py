"""Makes requests where that is safe: off the main thread, and a forked process's in a fresh one.

obstore's threads do not survive a fork: a child that uses it hangs, and can crash its parent.
PyTorch's DataLoader forks, and its workers may not use `multiprocessing` themselves.
"""

import os
import pickle
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from itertools import count
from typing import IO, Any, TypeVar

from ..errors import DsiError

Result = TypeVar("Result")

_CALLS_AT_ONCE = 16
_home: int | None = None
"""The process that first made a request."""
_relays: dict[int, "_Relay"] = {}
_starting: dict[int, threading.Lock] = {}


def is_forked() -> bool:
    global _home
    _home = _home or os.getpid()
    return _home != os.getpid()


def call(function: Callable[..., Result], *arguments: Any) -> Result:
    """`function(*arguments)`, in this process if that is safe."""
    if not is_forked():
        on_main = threading.current_thread() is threading.main_thread()
        return _interruptible(function, arguments) if on_main else function(*arguments)
    with _starting.setdefault(pid := os.getpid(), threading.Lock()):
        if pid not in _relays:
            _relays[pid] = _Relay()
    return _relays[pid].submit(function, arguments).result()


def _interruptible(function: Callable[..., Result], arguments: tuple[Any, ...]) -> Result:
    """Within obstore, the main thread would not see Ctrl-C until a silent server timed out."""
    outcome: Future[Result] = Future()

    def run() -> None:
        try:
            outcome.set_result(function(*arguments))
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=run, name="dsi-dask-call", daemon=True).start()
    return outcome.result()


class _Relay:
    """The helper process. It ends when its input does, so it never outlives this one."""

    def __init__(self) -> None:
        self._process: Any = subprocess.Popen(
            [sys.executable, "-P", "-c", f"from {__name__} import serve; serve()"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
        )
        self._waiting: dict[int, Future] = {}
        self._numbers, self._sending, self._ended = count(), threading.Lock(), False
        threading.Thread(target=self._receive, name="dsi-dask-relay", daemon=True).start()

    def submit(self, function: Callable[..., Any], arguments: tuple[Any, ...]) -> Future:
        with self._sending:
            if self._ended:
                raise _lost()
            future = self._waiting[number := next(self._numbers)] = Future()
            _send(self._process.stdin, (number, function, arguments))
        return future

    def _receive(self) -> None:
        while answer := _next(self._process.stdout):
            number, result, error = answer
            future = self._waiting.pop(number)
            future.set_exception(error) if error else future.set_result(result)
        with self._sending:
            self._ended = True
        for future in self._waiting.values():
            future.set_exception(_lost())


def _lost() -> DsiError:
    return DsiError("the helper process that reads the object store has ended")


def _send(pipe: IO[bytes], message: tuple[Any, ...]) -> None:
    with suppress(BrokenPipeError):  # the other pipe's end reports it
        pipe.write(pickle.dumps(message))
        pipe.flush()


def _next(pipe: IO[bytes]) -> Any:
    with suppress(EOFError, pickle.UnpicklingError):
        return pickle.load(pipe)
    return None


def serve() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    sending, pool = threading.Lock(), ThreadPoolExecutor(_CALLS_AT_ONCE)

    def answer(number: int, function: Callable[..., Any], arguments: tuple[Any, ...]) -> None:
        try:
            outcome: tuple[Any, Any] = function(*arguments), None
        except BaseException as error:  # which may not pickle
            outcome = None, error if isinstance(error, DsiError) else RuntimeError(repr(error))
        with sending:
            _send(sys.stdout.buffer, (number, *outcome))

    while request := _next(sys.stdin.buffer):
        pool.submit(answer, *request)
    os._exit(0)  # without waiting for requests that nobody wants any more
