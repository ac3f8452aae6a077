"""The stereo build against the stock baseline, and the readers against tf.data.

    python -m benchmarks.stereo FOLDER

FOLDER needs 25 GB. DSI_DASK_TOOLS names the folder of `make_scenes.py` and `stock_baseline.py`,
which share no code with the product.
"""

import os
import statistics
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from pathlib import Path

import dsi_dask

from .harness import (
    DSI_DASK,
    median_seconds,
    medians_in_turn,
    print_table,
    remove,
    run,
    write_plainly,
)

TOOLS = Path(os.environ.get("DSI_DASK_TOOLS", Path(__file__).parents[2] / "shared" / "tools"))
ROUNDS = 3


def make_scenes(folder, *options):
    if not (folder / "made").exists():
        run(sys.executable, TOOLS / "make_scenes.py", folder, *options)
        (folder / "made").touch()
    return {"train": folder / "train", "test": folder / "test"}


def make_inputs(folder, scale, bits=32):
    """Another grid and seed than those of the tuned corpus."""
    counts = ["--train", 3 * scale, "--test", scale, "--variants", 4, "--bits", bits]
    return make_scenes(folder, *counts, "--grid", "75x110", "--seed", 7)


def decode_only(settings):
    import tifffile

    files = [path for split in ("train", "test") for path in settings[split].rglob("*.tiff")]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(lambda path: tifffile.imread(path).shape, files))


def compare_builds(folder):
    inputs = make_scenes(folder / "corpus")
    out, store = folder / "out", folder / "store.zarr"
    baseline = [sys.executable, TOOLS / "stock_baseline.py", folder / "corpus", out]
    build = [*DSI_DASK, "build", "stereo", "--train", inputs["train"], "--test", inputs["test"]]
    build += ["--out", out, "--store", store]
    jobs = {
        "baseline": (baseline, [out]),
        "first build": (build, [out, store]),
        "from the store": (build, [out]),
        "baseline, 32 epochs": ([*baseline, "--epochs", 32], [out]),
        "from the store, 32 epochs": ([*build, "--epochs", 32], [out]),
    }
    runs = {}
    for name, (command, fresh) in jobs.items():
        # The first of each warms the page cache and is not counted.
        runs[name] = [run(*command, fresh=fresh) for _ in range(ROUNDS + 1)][1:]
    median = {name: statistics.median(it.seconds for it in its) for name, its in runs.items()}
    rows = []
    for name, its in runs.items():
        times = sorted(it.seconds for it in its)
        ratio = median["baseline, 32 epochs" if "32" in name else "baseline"] / median[name]
        spread = f"{times[0]:.2f} to {times[-1]:.2f}"
        peak = max(it.peak_mb for it in its)
        rows.append([name, f"{median[name]:.2f}", spread, f"{ratio:.1f}×", f"{peak:.0f}"])
    print_table(["Job", "Seconds", "Range", "Speed", "Peak MB of one process"], rows)
    run(*build, fresh=[out])
    return out, store


def compare_readers(out, store):
    import tensorflow as tf

    train = dsi_dask.open_dataset(out)["train"]
    streamed = dsi_dask.stream(dsi_dask.Stereo(), store)["train"]
    sizes = {"corr2d": 324, "target_disparity": 1, "gt_ds": 2}
    features = {name: tf.io.FixedLenFeature([size], tf.float32) for name, size in sizes.items()}
    files = sorted(map(str, out.glob("train*.tfrecords")))

    def stock(**reading):
        batches = tf.data.TFRecordDataset(files, **reading).batch(3000)
        parsed = batches.map(lambda it: tf.io.parse_example(it, features), tf.data.AUTOTUNE)
        return parsed.prefetch(tf.data.AUTOTUNE)

    count = len(train) // 120
    readers = {
        "tf.data, parsing in parallel": stock,
        "tf.data, also reading in parallel": lambda: stock(num_parallel_reads=tf.data.AUTOTUNE),
        "`batches(120)`": lambda: train.batches(120),
        "`batches(120, shuffle=True)`": lambda: train.batches(120, shuffle=True),
        "`to_tf(120)`": lambda: train.to_tf(120),
        "`to_tf(120, shuffle=True)`": lambda: train.to_tf(120, shuffle=True),
        "`stream`, planned batches": lambda: islice(streamed.batches(), count),
        "`stream`, 120 shuffled": lambda: islice(streamed.batches(120, shuffle=True), count),
    }
    rates = medians_in_turn(
        lambda reader: 25 * len(train) / median_seconds(lambda: sum(1 for _ in reader()), 1),
        readers,
    )
    best = max(rate for name, rate in rates.items() if name.startswith("tf.data"))
    rows = [[name, f"{rate:,.0f}", f"{rate / best:.1f}×"] for name, rate in rates.items()]
    print_table(["Reader", "Records a second", "Speed"], rows)


def compare(folder):
    out, store = compare_builds(folder)
    compare_readers(out, store)
    size = dsi_dask.info(store)["bytes"]
    remove(out, store)
    seconds = statistics.median(write_plainly(folder / "plain", size) for _ in range(ROUNDS))
    print(f"A plain write of the store's {size / 1e9:.1f} GB takes {seconds:.2f} s.")


if __name__ == "__main__":
    compare(Path(sys.argv[1]))
