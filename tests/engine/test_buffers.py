from itertools import repeat

import numpy as np
import pytest

from dsi_dask import buffers
from dsi_dask.buffers import recycled
from dsi_dask.prefetch import Prefetched


@pytest.fixture(autouse=True)
def no_spares():
    buffers._spare.clear()


def test_memory_comes_back_only_when_its_last_view_is_gone():
    first = recycled((3, 1 << 18), np.float32)
    address, view = first.ctypes.data, first[1, 5:].view(np.uint8)
    assert first.flags.carray and address % 64 == 0
    del first
    second = recycled((3, 1 << 18), np.float32)
    assert not np.shares_memory(second, view)
    del view
    assert recycled((1 << 20,)).ctypes.data != address  # it would waste most of it
    assert recycled((3 << 20,)).ctypes.data == address


def test_little_is_kept_and_less_once_reading_ends(monkeypatch):
    monkeypatch.setattr(buffers, "_readers", [])
    monkeypatch.setattr(buffers, "_KEPT_BYTES", 3 << 20)
    monkeypatch.setattr(buffers, "_KEPT_BYTES_WHILE_READING", 7 << 20)
    with Prefetched(repeat((int, 1)), 1) as reader:
        next(reader)
        held = [recycled((2 << 20,)) for _ in range(9)]
        held.clear()
        assert len(buffers._spare) == 3
    assert len(buffers._spare) == 1
