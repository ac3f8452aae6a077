"""What tests of every part share."""

import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).parent.parent
DATA = ROOT / "tests" / "data"
COMMAND = [sys.executable, "-m", "dsi_dask"]


def third_party(name):
    """A sample file that is not ours to ship. Skips the test where it is absent."""
    path = ROOT.parent / "shared" / "fixtures" / name
    if not path.exists():
        pytest.skip(f"no sample file {name}")
    return path


def flags(settings):
    """A dict of settings as command-line words."""
    words = []
    for name, value in settings.items():
        flag = name.replace("_", "-")
        if isinstance(value, bool):
            words.append(f"--{flag}" if value else f"--no-{flag}")
        else:
            words += [f"--{flag}", *map(str, value if isinstance(value, list | tuple) else [value])]
    return words


def run_command(*words, **options):
    """Run `dsi-dask` in a process of its own."""
    command = [*COMMAND, *map(str, words)]
    return subprocess.run(command, capture_output=True, text=True, timeout=300, **options)


def tensorflow_records(paths, compression=""):
    """Every record of the files as {feature: array or list of bytes}, read by TensorFlow itself."""
    import tensorflow as tf

    records = []
    for raw in tf.data.TFRecordDataset([str(path) for path in paths], compression).batch(1024):
        for payload in raw.numpy():
            record = {}
            for name, feature in tf.train.Example.FromString(payload).features.feature.items():
                kind = feature.WhichOneof("kind")
                values = getattr(feature, kind).value
                dtype = {"float_list": np.float32, "int64_list": np.int64}.get(kind)
                record[name] = np.array(values, dtype) if dtype else list(values)
            records.append(record)
    return records


def shards(folder, pattern="*"):
    return sorted(Path(folder).glob(f"{pattern}.tfrecords*"))


def flip(path, offset):
    data = bytearray(path.read_bytes())
    data[offset] ^= 0x10
    path.write_bytes(data)


def shard_bytes(folder):
    return {path.name: path.read_bytes() for path in shards(folder)}


def contents(folder):
    """The bytes of every file below a folder, by relative name."""
    files = (path for path in sorted(Path(folder).rglob("*")) if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


def whole(split, **options):
    """All samples of a finite split as one batch."""
    batches = list(split.batches(**options))
    return {name: np.concatenate([batch[name] for batch in batches]) for name in batches[0]}


@contextmanager
def browser_page():
    """A page of a real, headless Chromium that makes no connections of its own."""
    from playwright.sync_api import sync_playwright

    program = next(
        filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None
    )
    if program is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not installed")
    quiet = ["--disable-quic", "--disable-background-networking", "--disable-component-update"]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=quiet)
        try:
            yield browser.new_page()
        finally:
            browser.close()
