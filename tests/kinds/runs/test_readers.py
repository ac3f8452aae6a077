"""Windows and lanes under every reader, against samples put together by hand."""

from itertools import islice
from unittest.mock import patch

import numpy as np
import pytest

import dsi_dask
from dsi_dask import Runs
from dsi_dask.errors import Damage, UsageError
from dsi_dask.storage.local import read_into
from tests.support import shards, tensorflow_records

from . import inputs

SIZE = (96, 128)  # large enough for batches to be made in recycled memory
LENGTHS = (19, 2, 9, 6)
WINDOWS = [
    (run, first, first + 2, first + 4)
    for run, frames in enumerate(LENGTHS)
    for first in range(0, frames - 4, 3)
]
LANES = [(0, 0, 8), (0, 8, 16), (0, 16, 19), (1, 0, 2), (2, 0, 8), (2, 8, 9), (3, 0, 6)]
MODES = {
    "windows": {"seq_len": 3, "shift": 3, "stride": 2},
    "lanes": {"mode": "lanes", "seq_len": 2, "lane_length": 8},
}
FORMS = ["frame", "window", "gzip", "stream frame", "stream window"]


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    home = tmp_path_factory.mktemp("runs")
    inputs.write_runs(home / "root", LENGTHS, size=SIZE)
    return home


@pytest.fixture(scope="module")
def split(home, client):
    def split(mode, form):
        recipe = Runs(
            root=home / "root",
            validation_ratio=0,
            shard_size=200_000,  # so that windows cross shards
            record="frame" if form.endswith("frame") else "window",
            compression="gzip" if form == "gzip" else "none",
            **MODES[mode],
        )
        if form.startswith("stream"):
            return dsi_dask.stream(recipe, home / "store")["train"].select(name="train")
        out = home / f"{mode}-{form}"
        if not out.exists():
            dsi_dask.build(recipe, out, home / "store", client=client, quiet=True)
        return dsi_dask.open_dataset(out)["train"]

    return split


def steps_of(sample):
    """The (run, frame) of each real step, after checking every value of the sample."""
    sample = {name: np.asarray(values) for name, values in sample.items()}
    mask = sample.pop("mask", np.ones(len(sample["label"]), bool))
    assert mask.dtype == bool and list(mask) == sorted(mask, reverse=True)
    assert not any(values[~mask].any() for values in sample.values())
    steps = [(int(run), int(frame)) for run, frame in sample["label"][mask, :2]]
    for at, (run, frame) in enumerate(steps):
        assert np.array_equal(sample["input_image"][at], inputs.image(run, frame, SIZE))
        assert np.array_equal(sample["input_vector"][at], inputs.vectors(run, frame + 1)[-1])
        assert np.array_equal(sample["label"][at], inputs.labels(run, frame + 1)[-1])
    return steps


def samples_of(batch):
    return [{name: it[at] for name, it in batch.items()} for at in range(len(batch["label"]))]


def windows_in(batches):
    steps = (steps_of(sample) for batch in list(batches) for sample in samples_of(batch))
    return [(its[0][0], *(frame for _, frame in its)) for its in steps]


def lanes_in(batches):
    """What each place in the batch saw, from the first batch to the last."""
    places = zip(*map(samples_of, list(batches)), strict=True)
    return [[step for sample in place for step in steps_of(sample)] for place in places]


def expected(lanes):
    return [[(run, frame) for frame in range(start, stop)] for run, start, stop in lanes]


@pytest.mark.parametrize("form", FORMS)
def test_windows_come_whole_and_once(split, form):
    train = split("windows", form)
    assert len(train) == len(WINDOWS)
    assert windows_in(train.batches(3)) == windows_in(train.batches()) == WINDOWS
    assert list(train.provenance["frame"]) == [window[1] for window in WINDOWS]
    assert list(train.provenance["run"]) == [f"run{window[0]}" for window in WINDOWS]

    twice = windows_in(train.batches(3, shuffle=True, seed=1, repeat=2))
    first, second = twice[: len(WINDOWS)], twice[len(WINDOWS) :]
    assert sorted(first) == sorted(second) == WINDOWS != first != second
    shares = [train.batches(2, shuffle=True, rank=rank, world_size=3) for rank in range(3)]
    assert sorted(window for share in shares for window in windows_in(share)) == WINDOWS
    if form != "gzip":
        assert windows_in([train[[7, 0, 7, 3]]]) == [WINDOWS[at] for at in (7, 0, 7, 3)]


def test_shuffled_blocks_keep_neighbours_together_but_not_always_the_same(build, tmp_path):
    built = build(inputs.write_runs(tmp_path / "root", [102]))
    train = dsi_dask.open_dataset(built.out)["train"]
    passes = train.batches(100, shuffle=True, shuffle_block=4, seed=3, repeat=4)
    phases = set()
    for order in (batch["label"][:, 0, 1] for batch in passes):
        assert sorted(order) == list(range(100))
        starts = order[1:][np.diff(order) != 1]
        (phase,) = set(starts[starts > 0] % 4)
        assert len(starts) > 20
        phases.add(phase)
    assert len(phases) > 1


def test_frames_that_the_windows_of_a_batch_share_are_read_once(build, tmp_path):
    built = build(inputs.write_runs(tmp_path / "root", [20], size=SIZE), seq_len=8)
    train = dsi_dask.open_dataset(built.out)["train"]
    with patch("dsi_dask.storage.local.read_into", wraps=read_into) as reads:
        batch = train[[5, 2, 3, 4]]
    assert windows_in([batch]) == [(0, *range(start, start + 8)) for start in (5, 2, 3, 4)]
    assert sum(len(call.args[2]) for call in reads.mock_calls) // (SIZE[0] * SIZE[1] * 3) == 11


@pytest.mark.parametrize("form", FORMS)
def test_lanes_go_on_from_batch_to_batch(split, form):
    train = split("lanes", form)
    assert lanes_in(train.batches()) == lanes_in(train.batches(7)) == expected(LANES)
    assert lanes_in(train.batches(repeat=2)) == [lane * 2 for lane in expected(LANES)]
    for rank in range(3):
        share = train.batches(rank=rank, world_size=3, drop_last=True)
        assert lanes_in(share) == expected(LANES[rank::3])
    assert list(train.provenance["lane"]) == list(range(7)) * 4


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("options", [{"size": 4}, {"shuffle": True}, {"world_size": 8}])
def test_readers_refuse_what_would_break_lanes(split, form, options):
    with pytest.raises(UsageError, match=r"lanes|order"):
        split("lanes", form).batches(**options)


def test_a_stream_of_lanes_starts_over(split, home):
    recipe = Runs(root=home / "root", validation_ratio=0, **MODES["lanes"])
    with dsi_dask.stream(recipe, home / "store")["train"].batches() as batches:
        assert lanes_in(islice(batches, 12)) == [lane * 3 for lane in expected(LANES)]


@pytest.mark.parametrize("form", FORMS[:4])
def test_tensorflow_gets_pairs(split, form):
    def joined(pairs):
        return [fields | {"label": label} for fields, label in pairs.as_numpy_iterator()]

    pairs = split("windows", form).to_tf(label="label", shuffle=True, seed=3)
    fields, label = pairs.element_spec
    assert {name: (it.shape, it.dtype.name) for name, it in fields.items()} == {
        "input_image": ((3, *SIZE, 3), "uint8"),
        "input_vector": ((3, 2), "float32"),
    }
    assert (label.shape, label.dtype.name) == ((3, 4), "float64")
    assert sorted(windows_in(joined(pairs.batch(3)))) == WINDOWS

    lanes = split("lanes", form)
    assert lanes_in(joined(lanes.to_tf("planned", label="label"))) == expected(LANES)
    assert lanes_in(joined(lanes.to_tf(label="label").batch(7))) == expected(LANES)


def test_tensors_that_are_kept_stay_as_they_were(split):
    batches = split("windows", "frame").to_tf(10, repeat=10)  # each over 1 MB, so recycled
    kept = [batch for at, batch in enumerate(batches) if at % 4 == 0]
    assert windows_in(kept) == WINDOWS + WINDOWS[:2] + WINDOWS + WINDOWS[:2]


@pytest.mark.filterwarnings("ignore:This DataLoader will create")
@pytest.mark.parametrize("form", ["frame", "stream window"])
def test_torch_workers_keep_windows_whole_and_lanes_in_order(split, form):
    from torch.utils.data import DataLoader

    windows, lanes = split("windows", form), split("lanes", form)
    loader = DataLoader(windows.to_torch(shuffle=True), batch_size=2, num_workers=2)
    assert sorted(windows_in(loader)) == WINDOWS
    loader = DataLoader(lanes.to_torch("planned"), batch_size=None, num_workers=3)
    assert lanes_in(loader) == expected(LANES)
    singly = DataLoader(lanes.to_torch(), batch_size=None, num_workers=2)
    assert list(map(steps_of, singly)) == list(map(steps_of, lanes))


def test_frame_records_hold_each_frame_once(split, home):
    split("windows", "frame")
    paths = shards(home / "windows-frame")
    records = tensorflow_records(paths)
    frames = [(run, frame) for run in (0, 2, 3) for frame in range(LENGTHS[run])]
    assert len(paths) > 3
    for record, (run, frame) in zip(records, frames, strict=True):
        assert record["input_image"] == [inputs.image(run, frame, SIZE).tobytes()]
        assert record["label"] == [inputs.labels(run, frame + 1)[-1].astype("<f8").tobytes()]
        assert list(record["input_vector"]) == [frame + 0.5, -run]


def test_window_records_hold_whole_samples(split, home):
    split("lanes", "window")
    records = tensorflow_records(shards(home / "lanes-window"))
    assert len(records) == 28
    assert [list(record["mask"]) for record in records[:7]] == [[1, 1]] * 5 + [[1, 0], [1, 1]]
    frames = np.stack([inputs.image(0, frame, SIZE) for frame in (8, 9)])
    assert records[1]["input_image"] == [frames.tobytes()]


@pytest.mark.parametrize("offset", [3, 20, 20_000, -40, -1, None])
def test_damage_anywhere_in_a_frame_record_is_found(build, tmp_path, offset):
    built = build(inputs.write_runs(tmp_path / "root", [4], size=SIZE))
    (path,) = shards(built.out)
    data = bytearray(path.read_bytes())
    if offset is None:
        del data[-100:]
    else:
        data[offset] ^= 1
    path.write_bytes(data)
    with pytest.raises(Damage, match=path.name):
        list(dsi_dask.open_dataset(built.out)["train"].batches(2))
