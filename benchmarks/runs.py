"""Flight runs against loading every frame with Pillow and windowing it in memory with tf.data.

python -m benchmarks.runs FOLDER
"""

import os
import random
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial, reduce
from itertools import islice, repeat
from pathlib import Path

import numpy as np
from PIL import Image

from .harness import DSI_DASK, median_run, medians_in_turn, print_table, remove, run

HEIGHT, WIDTH = 144, 256
RUN_FRAMES = 500
SEQ_LEN, BATCH, TIMED_BATCHES = 64, 8, 100


def make_inputs(folder: Path, scale: int) -> dict:
    """2,000 frames for each step of scale."""
    root = folder / f"runs-{scale}"
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(lambda it: _write_run(root / f"{1628100000 + it}.00", it), range(4 * scale)))
    return {"root": root}


def _write_run(folder, seed):
    """A simulator's view: RGBA frames of about 10 kB. Camera frames would slow Pillow more."""
    if (folder / "data_out.csv").exists():
        return
    folder.mkdir(parents=True, exist_ok=True)
    rng = np.random.default_rng(seed)
    rows, columns = np.mgrid[: HEIGHT // 2, :WIDTH]
    depth = 60 / (rows + 6)
    pixels = np.full((HEIGHT, WIDTH, 4), 255, np.uint8)
    pixels[: HEIGHT // 2, :, :3] = (179, 179, 204)
    for frame in range(RUN_FRAMES):
        across = (columns - WIDTH / 2) * depth / 60 + np.sin(frame / 50 + seed)
        floor = np.clip(np.sin(3 * across) * np.sin(3 * depth + frame / 9) * 12, -1, 1)
        pixels[HEIGHT // 2 :, :, :3] = (205, 215, 235) + floor[..., None] * (45, 35, 18)
        Image.fromarray(pixels).save(folder / f"{frame:06}.png")
    turns = np.eye(2)[(np.arange(RUN_FRAMES) > 200).astype(int)]
    np.savetxt(folder / "data_in.csv", turns, "%d", ",", header="R,L", comments="")
    labels = rng.normal(0, 0.02, (RUN_FRAMES, 4)).cumsum(0)
    np.savetxt(folder / "data_out.csv", labels, "%.17g", ",", header="vx,vy,vz,omega_z")


def decode_only(settings) -> None:
    from dsi_dask.imaging.decode import decode_rgb

    def decode(folder):
        for path in folder.glob("*.png"):
            decode_rgb(path.read_bytes(), path)

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(decode, Path(settings["root"]).iterdir()))


def load_with_pillow(root):
    """Each run's frames, one by one, into memory."""
    runs = []
    for folder in sorted(Path(root).iterdir()):
        frames = np.empty((RUN_FRAMES, HEIGHT, WIDTH, 3), np.uint8)
        for number in range(RUN_FRAMES):
            frames[number] = Image.open(f"{folder}/{number:06}.png").convert("RGB")
        runs.append((folder, frames))
    return runs


def _windows_in_memory(root):
    """Shuffled within a buffer of 100, where ours are shuffled over the whole split."""
    import tensorflow as tf

    def whole(*parts):
        return tf.data.Dataset.zip(*(part.batch(SEQ_LEN, drop_remainder=True) for part in parts))

    def of_run(folder, frames):
        tables = (folder / "data_in.csv", folder / "data_out.csv")
        vectors, labels = (np.loadtxt(path, delimiter=",", skiprows=1) for path in tables)
        steps = tf.data.Dataset.from_tensor_slices((frames, vectors.astype(np.uint8), labels))
        return steps.window(SEQ_LEN, shift=1, drop_remainder=True).flat_map(whole)

    windows = reduce(tf.data.Dataset.concatenate, (of_run(*it) for it in load_with_pillow(root)))
    return windows.shuffle(100).batch(BATCH).prefetch(2)


def _windows_a_second(reader):
    batches = iter(reader())
    for _ in range(10):  # past start-up and any batches read ahead
        next(batches)
    start = time.perf_counter()
    for _ in range(TIMED_BATCHES):
        next(batches)
    return TIMED_BATCHES * BATCH / (time.perf_counter() - start)


def _frames_met(batches):
    """How well a reader mixes: the different frames among 96 windows in a row, by their labels."""
    labels = [it["label"] if isinstance(it, dict) else it[-1] for it in islice(batches, 50, 62)]
    return len(np.unique(np.reshape(labels, (-1, 4)), axis=0))


def _bare_windows(out):
    """The limit: each window's bytes from the page cache into a batch, unchecked and unparsed."""
    from dsi_dask.buffers import recycled
    from dsi_dask.prefetch import Prefetched

    shards = [os.open(path, os.O_RDONLY) for path in out.glob("train*.tfrecords")]
    size = SEQ_LEN * HEIGHT * WIDTH * 3

    def read():
        batch = recycled((BATCH, size))
        for window, shard in zip(batch, random.choices(shards, k=BATCH), strict=True):
            os.preadv(shard, [window], random.randrange(os.fstat(shard).st_size - size))
        return batch

    return lambda: Prefetched(repeat((read, BATCH * size)), os.cpu_count())


def _write_times(folder):
    return {(path, path.stat().st_mtime_ns) for path in folder.rglob("*") if path.is_file()}


def compare(folder: Path) -> None:
    import dsi_dask  # not at the top: the Pillow baseline's process imports this module

    root, few = (make_inputs(folder, scale)["root"] for scale in (10, 2))
    out, store = folder / "runs-out", folder / "runs-out.zarr"
    build = [*DSI_DASK, "build", "runs", "--out", out, "--root"]
    load = f"from benchmarks.runs import load_with_pillow as load; load({str(root)!r})"

    pillow = median_run(sys.executable, "-c", load)
    small = median_run(*build, few, fresh=[out, store])
    first = median_run(*build, root, fresh=[out, store])
    remove(out)
    before = _write_times(store)
    other = run(*build, root, "--shift", 2)
    rewritten = len(_write_times(store) - before)
    jobs = {
        "Pillow, loading 20,000 frames": pillow,
        "First build, 20,000 frames": first,
        f"Rebuild with other windows ({rewritten} store files written)": other,
    }
    print_table(
        ["Job", "Seconds", "Speed against Pillow", "Peak MB"],
        [
            [name, f"{it.seconds:.1f}", f"{pillow.seconds / it.seconds:.2f}×", f"{it.peak_mb:.0f}"]
            for name, it in jobs.items()
        ]
        + [["First build, 4,000 frames", f"{small.seconds:.1f}", "", f"{small.peak_mb:.0f}"]],
    )

    run(*build, root, "--overwrite")
    train, in_memory = dsi_dask.open_dataset(out)["train"], _windows_in_memory(root)
    readers = {"tf.data windows in memory": lambda: in_memory}
    for block in 1, 4:
        options = {"shuffle": True, "shuffle_block": block}
        readers[f"batches, shuffle_block={block}"] = partial(train.batches, BATCH, **options)
        readers[f"to_tf, shuffle_block={block}"] = partial(
            train.to_tf, BATCH, label="label", **options
        )
    rates = medians_in_turn(_windows_a_second, readers | {"limit: bare reads": _bare_windows(out)})
    mixing = {name: _frames_met(reader()) for name, reader in readers.items()}
    baseline = rates["tf.data windows in memory"]
    print_table(
        ["Shuffled windows of 64 frames", "Windows a second", "Ratio", "Frames in 96 windows"],
        [
            [name, f"{rate:.0f}", f"{rate / baseline:.2f}×", mixing.get(name, "")]
            for name, rate in rates.items()
        ],
    )
    remove(out, store)


if __name__ == "__main__":
    compare(Path(sys.argv[1]).absolute())
