"""Timing and tables for every benchmark."""

import os
import shutil
import statistics
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

DSI_DASK = [sys.executable, "-m", "dsi_dask"]


@dataclass(frozen=True)
class Run:
    seconds: float
    peak_mb: float


def run(*command, fresh=()):
    """Wall time of a whole process, and the peak resident memory of its largest process.

    The folders in `fresh` are removed first.
    """
    os.sync()  # or the last run's writes would slow this one
    remove(*fresh)
    start = time.perf_counter()
    process = subprocess.Popen(
        list(map(str, command)), stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
    )
    errors = process.stderr.read()
    _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - start
    if status:
        raise RuntimeError(f"{command} failed:\n{errors.decode()}")
    return Run(seconds, usage.ru_maxrss / 1024)


def median_run(*command, fresh=(), repeats=3):
    runs = [run(*command, fresh=fresh) for _ in range(repeats)]
    return Run(statistics.median(r.seconds for r in runs), max(r.peak_mb for r in runs))


def median_seconds(function, repeats=3):
    """The median wall time of a call in this process."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def medians_in_turn(measure, subjects, rounds=5):
    """The median measure of each subject. They take turns, so that noise falls on all alike."""
    found = [{name: measure(it) for name, it in subjects.items()} for _ in range(rounds)]
    return {name: statistics.median(it[name] for it in found) for name in subjects}


def write_plainly(folder, size):
    """The disk's limit: seconds to write as many bytes from memory, on every core."""
    block, cores = os.urandom(2 << 20), os.cpu_count()

    def write(number):
        with open(folder / str(number), "wb", buffering=0) as file:
            os.posix_fallocate(file.fileno(), 0, size // cores)
            for _ in range(max(1, size // cores // len(block))):
                file.write(block)

    folder.mkdir()
    start = time.perf_counter()
    with ThreadPoolExecutor(cores) as pool:
        list(pool.map(write, range(cores)))
    seconds = time.perf_counter() - start
    remove(folder)
    return seconds


def remove(*folders):
    for folder in folders:
        shutil.rmtree(folder, ignore_errors=True)


def print_table(columns, rows):
    """As Markdown, ready for docs/performance.md."""
    for row in (columns, ["---"] * len(columns), *rows):
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
    print()
