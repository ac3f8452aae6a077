"""Large arrays whose memory is used again once the caller has dropped them.

Fresh memory must be cleared by the system first, which adds a fifth to the cost of reading images.
"""

import weakref
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from math import prod

import numpy as np
from numpy.typing import DTypeLike

_ALIGNMENT = 64  # what TensorFlow needs to take an array without a copy
_SMALLEST_BYTES = 1 << 20
_KEPT_BYTES, _KEPT_BYTES_WHILE_READING = 64 << 20, 512 << 20
_spare: deque[np.ndarray] = deque(maxlen=16)
_readers: list[None] = []


def recycled(shape: tuple[int, ...], dtype: DTypeLike = np.uint8) -> np.ndarray:
    """Like `np.empty`."""
    size = prod(shape) * np.dtype(dtype).itemsize
    if size < _SMALLEST_BYTES:
        return np.empty(shape, dtype)
    memory = _take(size + _ALIGNMENT)
    # Made from a buffer, this is the base of all its views, so it lives as long as any of them.
    lent = np.frombuffer(memory.data, np.uint8, size, -memory.ctypes.data % _ALIGNMENT)
    weakref.finalize(lent, _keep, memory).atexit = False
    return lent.view(dtype).reshape(shape)


@contextmanager
def keeping_more() -> Iterator[None]:
    """For a reader, whose batches in flight vary in number. The memory is given back at the end."""
    _readers.append(None)
    try:
        yield
    finally:
        _readers.pop()
        _trim()


# No lock, since `_keep` can run within `_take`: each step on the deque is atomic.
def _take(size: int) -> np.ndarray:
    with suppress(IndexError):
        for _ in range(len(_spare)):
            if size <= len(memory := _spare.pop()) < 2 * size:
                return memory
            _spare.appendleft(memory)
    return np.empty(size, np.uint8)


def _keep(memory: np.ndarray) -> None:
    _spare.append(memory)
    _trim()


def _trim() -> None:
    most = _KEPT_BYTES_WHILE_READING if _readers else _KEPT_BYTES
    with suppress(IndexError):
        while sum(map(len, _spare.copy())) > most:
            _spare.popleft()
