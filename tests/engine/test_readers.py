import os
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from itertools import islice

import numpy as np
import pytest

import dsi_dask
from dsi_dask import DsiError
from dsi_dask.storage import LocalFolder
from tests.support import flip, shards, whole


def identify(batches):
    """A number for each sample of each batch, from all its bytes."""
    return [
        [
            hash(b"".join(np.asarray(batch[k][at]).tobytes() for k in sorted(batch)))
            for at in range(size)
        ]
        for batch in batches
        for size in [len(next(iter(batch.values())))]
    ]


def flat(batches):
    return [sample for batch in identify(batches) for sample in batch]


def singles(samples):
    return flat({name: np.asarray(it)[None] for name, it in sample.items()} for sample in samples)


@pytest.fixture(scope="module")
def faces(originals, tmp_path_factory):
    """The same training samples from each kind of source."""
    project, home = originals("stereo"), tmp_path_factory.mktemp("faces")
    made = {
        "stream": dsi_dask.stream(project.recipe(), project.store)["train"].select(epoch=[0, 1])
    }
    for name, changes in {
        "tiles": {"shard_size": "2MB"},
        "clusters": {"record": "cluster"},
        "gzip": {"compression": "gzip"},
    }.items():
        dsi_dask.build(project.recipe(**changes), home / name, project.store, client=project.client)
        made[name] = dsi_dask.open_dataset(home / name)["train"]
    return made


@pytest.fixture(params=["tiles", "clusters", "gzip", "stream"])
def train(request, faces):
    return faces[request.param]


@pytest.fixture(scope="module")
def in_order(faces):
    return flat(faces["tiles"].batches())


def test_every_kind_gives_the_same_samples_by_every_road(original):
    from torch.utils.data import DataLoader

    streamed = dsi_dask.stream(original.recipe(), original.store)
    for name, split in dsi_dask.open_dataset(original.out).items():
        planned = identify(split.batches())
        samples = flat(split.batches())
        assert len(samples) == len(split) == len(split.provenance)
        assert singles(split[at] for at in (0, -1)) == [samples[0], samples[-1]]
        assert singles(split.to_tf()) == samples
        assert identify(DataLoader(split.to_torch("planned"), None, num_workers=2)) == planned
        again = identify(islice(streamed[name].batches(), len(planned) + 1))
        assert again[: len(planned)] == planned
        assert len(again) == len(planned) + (name == "train")


def test_planned_batches_come_whole(train, in_order):
    batches = list(train.batches())
    assert flat(batches) == in_order and len(train) == 576
    assert {name: (it.shape, it.dtype.name) for name, it in batches[0].items()} == {
        "corr2d": ((48, 5, 5, 4, 9, 9), "float32"),
        "target_disparity": ((48, 5, 5, 1), "float32"),
        "gt_ds": ((48, 5, 5, 2), "float32"),
    }
    shuffled = identify(train.batches(shuffle=True, seed=1))
    assert shuffled != identify(batches) and sorted(shuffled) == sorted(identify(batches))


def test_shuffling_keeps_samples_whole_and_follows_the_seed(train, in_order):
    first = flat(train.batches(50, shuffle=True, seed=3))
    assert first != in_order and sorted(first) == sorted(in_order)
    assert {in_order.index(it) // 144 for it in first[:50]} == {0, 1, 2, 3}
    assert first == flat(train.batches(7, shuffle=True, seed=3))
    assert flat(train.batches(50, shuffle=True)) != flat(train.batches(50, shuffle=True))


def test_shuffling_in_blocks_is_alike_for_every_reader(train, in_order):
    options = {"shuffle": True, "shuffle_block": 8, "seed": 3}
    found = flat(train.batches(50, **options))
    assert sorted(found) == sorted(in_order) != found == flat(train.to_tf(50, **options))
    for wrong in {"shuffle": False}, {"shuffle_block": 0}, {"shuffle_block": 1.5}, {"size": None}:
        with pytest.raises(DsiError, match="shuffle_block"):
            train.batches(**{"size": 50} | options | wrong)


def test_a_large_batch_is_read_and_checked_piece_by_piece(stereo, in_order, monkeypatch):
    monkeypatch.setattr(LocalFolder, "bytes_at_once", 250_000)
    train = dsi_dask.open_dataset(stereo.out)["train"]
    assert flat(train.batches(500)) == in_order
    wanted = [*range(140, 160), 3, 3, 575, *range(20)]
    assert flat([train[wanted]]) == [in_order[at] for at in wanted]
    victim, offset = shards(stereo.out, "train*")[0], 1388 * (25 * 12 + 2)
    flip(victim, offset + 700)
    with pytest.raises(DsiError, match=f"{victim.name}: the record at offset {offset} is damaged"):
        train[wanted]


def test_repeat_and_drop_last(train, in_order):
    assert [len(it) for it in identify(train.batches(500))] == [500, 76]
    assert flat(train.batches(500, drop_last=True)) == in_order[:500]
    assert flat(train.batches(500, repeat=2)) == in_order * 2
    endless = flat(islice(train.batches(288, repeat=True, shuffle=True), 4))
    assert endless[:576] != endless[576:] and sorted(endless[576:]) == sorted(in_order)


@pytest.mark.parametrize("size", [None, 50])
def test_ranks_share_no_sample(size, train, in_order):
    ranks = [{"rank": rank, "world_size": 5, "shuffle": True} for rank in range(5)]
    assert sorted(it for rank in ranks for it in flat(train.batches(size, **rank))) == sorted(
        in_order
    )
    assert [len(list(train.batches(size, drop_last=True, **rank))) for rank in ranks] == [2] * 5


def test_select_and_provenance(train, in_order):
    origins = train.provenance
    chosen = train.select(epoch=1, spread="low")
    assert chosen.sets == ["train001_R2_LE_1.5"]
    assert flat(chosen.batches(9)) == [
        in_order[it] for it in origins.index[origins.set == chosen.sets[0]]
    ]
    assert {"scene", "variant", "row", "col", "stratum", "batch", "group"} <= set(origins)
    with pytest.raises(DsiError, match="spread in"):
        train.select(spread="middle")


def test_indexing(faces, in_order):
    for train in faces["tiles"], faces["stream"]:
        assert flat([train[[500, 3, -1, 3]], train[10:13]]) == [
            in_order[it] for it in (500, 3, -1, 3, 10, 11, 12)
        ]
        with pytest.raises(IndexError):
            train[576]
    with pytest.raises(DsiError, match="only be read in sequence"):
        faces["gzip"][0]


def test_tensorflow(train, in_order):
    assert train.to_tf(8).element_spec["corr2d"].shape.as_list() == [None, 5, 5, 4, 9, 9]
    assert flat(train.to_tf(100)) == in_order
    assert [len(it) for it in identify(train.to_tf("planned"))] == [48] * 12
    shuffled = flat(train.to_tf(64, shuffle=True, seed=1, repeat=2, drop_last=True))
    assert shuffled[:576] != in_order and sorted(shuffled[:576]) == sorted(
        shuffled[576:]
    ) == sorted(in_order)
    halves = [
        it for rank in (0, 1) for it in flat(train.to_tf(9, rank=rank, world_size=2, shuffle=True))
    ]
    assert sorted(halves) == sorted(in_order)
    inputs, label = next(iter(train.to_tf(4, label="gt_ds", mirror=True)))
    assert set(inputs) == {"corr2d", "target_disparity"} and label.shape == (4, 5, 5, 2)


def test_to_tf_runs_no_python(faces):
    graph = faces["tiles"].to_tf(8, shuffle=True)._as_serialized_graph().numpy()
    assert b"TFRecordDataset" in graph and b"PyFunc" not in graph


def test_pytorch_workers_take_each_sample_once_in_a_new_order(train, in_order):
    from torch.utils.data import DataLoader

    loader = DataLoader(train.to_torch(shuffle=True), 32, num_workers=2, persistent_workers=True)
    first, second = flat(loader), flat(loader)
    assert first != second and sorted(first) == sorted(second) == sorted(in_order)


def test_pytorch_ranks_and_epochs(faces, in_order):
    ranks = [faces["tiles"].to_torch(16, shuffle=True, rank=rank, world_size=2) for rank in (0, 1)]
    before = flat(ranks[0])
    for rank in ranks:
        rank.set_epoch(1)
    assert flat(ranks[0]) != before
    assert sorted(flat(ranks[0]) + flat(ranks[1])) == sorted(in_order)


def test_a_long_stream_comes_in_bounded_rounds(faces, in_order, monkeypatch):
    monkeypatch.setattr("dsi_dask.readers.sources._ROUND_ROWS", 100)
    monkeypatch.setattr("dsi_dask.readers.sources.SHUFFLE_BUFFER_BYTES", 1 << 20)
    for train in faces["stream"], faces["gzip"]:
        assert flat(train.batches(33)) == in_order
        assert Counter(flat(train.batches(33, shuffle=True))) == Counter(in_order)


def test_a_stream_of_new_epochs_has_no_length(originals):
    project = originals("stereo")
    train = dsi_dask.stream(project.recipe(), project.store)["train"]
    with pytest.raises(TypeError, match="select"):
        len(train)
    sixth = flat(islice(train.batches(288), 5, 6))
    assert sixth == flat(train.select(epoch=5).batches())


def test_errors_reach_the_caller_and_closing_is_always_safe(stereo):
    def readers():
        names = ("dsi-dask-reader", "dsi-dask-ahead")
        return [it for it in threading.enumerate() if it.name.startswith(names)]

    train = dsi_dask.open_dataset(stereo.out)["train"]
    train.batches().close()
    with train.batches(4, repeat=True) as batches:
        next(batches)
        closer = threading.Thread(target=batches.close)
        closer.start()
        list(batches)  # without the close it would never end
        closer.join()
    batches.close()
    shards(stereo.out, "train001_R2_GT*")[0].unlink()
    for attempt in lambda: whole(train), lambda: train.to_tf(4):
        with pytest.raises(DsiError, match=r"train001_R2_GT.*missing"):
            attempt()
    deadline = time.monotonic() + 30
    while readers() and time.monotonic() < deadline:
        time.sleep(0.01)
    assert not readers()
    with pytest.raises(TypeError, match="mirorr"):
        train.batches(4, mirorr=True)


@pytest.mark.filterwarnings("ignore:.*fork")
def test_workers_may_be_forked_while_a_thread_reads(originals, monkeypatch):
    from torch.utils.data import DataLoader

    original = originals("stereo")
    split = dsi_dask.open_dataset(original.out)["train"]
    expected, read = identify(split.batches()), LocalFolder.read
    inside, forked, parent = threading.Event(), threading.Event(), os.getpid()

    def slowly(folder, key):
        if os.getpid() == parent:
            inside.set()
            forked.wait(60)
        return read(folder, key)

    split = dsi_dask.open_dataset(original.out)["train"]
    loader = DataLoader(split.to_torch("planned"), None, num_workers=1, timeout=30)
    monkeypatch.setattr(LocalFolder, "read", slowly)
    with ThreadPoolExecutor(1) as pool:
        pool.submit(split.read, 0)
        assert inside.wait(60)
        batches = iter(loader)
        forked.set()
        assert identify(batches) == expected


def test_numpy_readers_need_no_framework(originals):
    import subprocess
    import sys

    program = (
        "import sys, dsi_dask; sys.modules.update(tensorflow=None, torch=None, distributed=None);"
        "test = dsi_dask.open_dataset(sys.argv[1])['test'];"
        "print(len(list(test.batches()))); test.to_tf()"
    )
    result = subprocess.run(
        [sys.executable, "-c", program, originals("stereo").out], capture_output=True, text=True
    )
    assert result.stdout == "2\n" and 'pip install ".[tensorflow]"' in result.stderr


def test_frameworks_go_on_to_the_next_pass(faces, originals):
    wrapped = faces["tiles"].to_tf("planned", shuffle=True, seed=1)
    assert flat(wrapped) != flat(wrapped)
    project = originals("stereo")
    train = dsi_dask.stream(project.recipe(), project.store)["train"]
    epochs = [flat(train.select(epoch=it).batches()) for it in np.arange(2)]
    keras, torch = train.to_tf(50, repeat=1), train.to_torch(50, repeat=1)
    assert [flat(keras), flat(keras)] == epochs
    torch.set_epoch(1)
    assert flat(torch) == flat(train.batches(repeat=1, first_epoch=1)) == epochs[1]
    for wrong in "0", -1:
        with pytest.raises(DsiError, match="whole numbers from 0"):
            train.select(epoch=wrong)
