import json
import os
import re
import shutil
import tarfile

import pytest
from numpy.testing import assert_array_equal

import dsi_dask
from dsi_dask import DsiError, documents
from tests.support import DATA, contents, flip, shard_bytes, shards, whole


def flip_throughout(path):
    data = bytearray(path.read_bytes())
    data[::97] = bytes(byte ^ 1 for byte in data[::97])
    path.write_bytes(data)


def arrays_of(store):
    catalogue = (json.loads(it.read_text()) for it in store.glob("catalogue/receipts/*"))
    names = {name for receipt in catalogue for name in receipt["layouts"]}
    files = (path for path in sorted(store.rglob("0")) if path.is_file())
    return [it for it in files if it.parts[len(it.parts) - it.parts[::-1].index("c") - 2] in names]


def test_a_damaged_store_is_found_and_never_becomes_records(built):
    built.build()  # the store now knows where this copy's sources are
    built.verify(built.store)
    for path in arrays_of(built.store):
        flip_throughout(path)
    with pytest.raises(DsiError) as raised:
        built.verify(built.store)
    assert all(
        f"{path}: damaged at offset 0" in str(raised.value) for path in arrays_of(built.store)
    )
    shutil.rmtree(built.out)
    hidden = (built.home / "in").rename(built.home / "hidden")
    with pytest.raises(DsiError, match="damaged"):
        dsi_dask.build(built.recipe_without_inputs(), built.out, client=built.client)
    assert not shards(built.out)
    hidden.rename(built.home / "in")
    assert built.build().ingested
    built.assert_finished()
    built.verify(built.store)


def test_a_damaged_shard_is_found_and_repaired(built):
    built.verify(built.out)
    victim = shards(built.out)[0]
    flip(victim, 40)
    with pytest.raises(DsiError, match=re.escape(f"{victim}: the record at offset 0 is damaged")):
        built.verify(built.out)
    with pytest.raises(DsiError, match="is damaged"):
        [whole(split) for split in dsi_dask.open_dataset(built.out).values()]
    assert built.build().shards_written == 1
    built.assert_finished()


def swap(path):
    other = path.parents[3] / "1/0/0/0"
    data = path.read_bytes()
    shutil.copy(other, path)
    other.write_bytes(data)


STORE_FAULTS = {
    "missing": lambda path: path.unlink(),
    "cut off": lambda path: os.truncate(path, 50_000),
    "zeroed": lambda path: path.write_bytes(bytes(path.stat().st_size)),
    "swapped": swap,
}


@pytest.mark.parametrize("fault", STORE_FAULTS)
def test_each_kind_of_store_fault_is_repaired_from_the_store_alone(fault, stereo):
    stereo.build()  # the store now knows where this copy's sources are
    victim = stereo.store / "tiles/c/1/0/0/0/0"
    STORE_FAULTS[fault](victim)
    with pytest.raises(DsiError, match=re.escape(str(victim))):
        stereo.verify(stereo.store)
    with pytest.raises(DsiError, match=re.escape(str(victim))):
        dsi_dask.open_store(stereo.store).corr2d[1, 0].compute()
    shutil.rmtree(stereo.out)
    dsi_dask.build(stereo.recipe_without_inputs(), stereo.out, client=stereo.client)
    stereo.assert_finished()


def test_a_changed_source_does_not_stand_in_for_a_lost_piece(stereo):
    stereo.build()
    (stereo.store / "tiles/c/0/0/0/0/0").unlink()
    flip(sorted(stereo.settings["train"].rglob("*ML_DATA*"))[0], 500_000)
    with pytest.raises(DsiError, match="its source has changed"):
        dsi_dask.build(stereo.recipe_without_inputs(), stereo.out, client=stereo.client)


@pytest.mark.parametrize(
    "pattern",
    [
        "zarr.json",
        "tiles/zarr.json",
        "capture/c/0",
        "catalogue/inventory.json",
        "catalogue/receipts/*",
        "other/c/0/0/0/0/0",
    ],
)
def test_ingest_repair_mends_any_file_of_the_store(pattern, stereo):
    victim = min(stereo.store.glob(pattern))
    flip(victim, -3)
    with pytest.raises(DsiError, match=re.escape(str(victim))):
        stereo.verify(stereo.store)
    dsi_dask.ingest(stereo.recipe(), stereo.store, repair=True, client=stereo.client)
    stereo.verify(stereo.store)
    assert stereo.build().shards_written == 0


SHARD_FAULTS = {
    f"record at offset {1388 * 1000} is damaged": lambda path: flip(path, 1388 * 1000 + 700),
    "record at offset 1388 is damaged": lambda path: flip(path, 1388 + 1),
    f"cut off at offset {1388 * 25}": lambda path: os.truncate(path, 1388 * 25),
    "unexpected data at offset": lambda path: path.write_bytes(path.read_bytes() * 2),
    "missing": lambda path: path.unlink(),
    "not the one that was written": lambda path: shutil.copy(shards(path.parent)[-2], path),
    ".npz: damaged": lambda path: flip(path.parent / "provenance" / f"{path.stem}.npz", 200),
}


@pytest.mark.parametrize("message", SHARD_FAULTS)
def test_each_kind_of_shard_fault_is_named_and_repaired(message, stereo):
    victim = shards(stereo.out)[-1]
    SHARD_FAULTS[message](victim)
    with pytest.raises(DsiError, match=f"{re.escape(victim.stem)}.*{message}"):
        stereo.verify(stereo.out)
    assert stereo.build().shards_written == 1
    stereo.assert_finished()


def test_a_damaged_manifest_is_refused_and_rewritten(stereo):
    manifest = stereo.out / "manifest.json"
    manifest.write_text(manifest.read_text().replace('"samples": 144', '"samples": 143'))
    with pytest.raises(DsiError, match=r"manifest.json: damaged"):
        dsi_dask.open_dataset(stereo.out)
    stereo.build()
    stereo.assert_finished()


def test_a_group_in_two_splits_is_found(stereo):
    path = stereo.out / "manifest.json"
    manifest = documents.load(path.read_bytes(), "")
    manifest["sets"][0]["split"] = "test"
    path.write_bytes(documents.dump(manifest))
    with pytest.raises(DsiError, match="1527000000_000000 is in both test and train"):
        stereo.verify(stereo.out)


def test_newer_formats_are_refused_by_name(stereo):
    for path in (
        stereo.store / "zarr.json",
        stereo.out / "manifest.json",
        stereo.out / ".dsi-dask/build.json",
    ):
        path.write_text(path.read_text().replace('"format_version": 1', '"format_version": 7'))
    before = contents(stereo.home)
    for attempt in (
        lambda: dsi_dask.open_dataset(stereo.out),
        lambda: dsi_dask.open_store(stereo.store),
        lambda: dsi_dask.info(stereo.store),
        lambda: dsi_dask.ingest(stereo.recipe(), stereo.store),
        lambda: stereo.build(overwrite=True),
    ):
        with pytest.raises(DsiError, match=r"has format version 7, .* up to version 1"):
            attempt()
    assert contents(stereo.home) == before


def test_format_1_opens_whole_and_rebuilds_the_same_records(client, tmp_path):
    with tarfile.open(DATA / "format-1.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    from dsi_dask.kinds import find_kind

    stores = sorted(tmp_path.glob("*.zarr"))
    assert stores
    for store in stores:
        old, new = store.with_suffix(""), store.with_suffix(".new")
        dsi_dask.verify(store, client=client)
        dsi_dask.verify(old, client=client)
        dsi_dask.open_store(store).compute()
        facts = dsi_dask.info(old)
        dsi_dask.build(find_kind(facts["kind"])(**facts["recipe"]), new, store, client=client)
        for name, split in dsi_dask.open_dataset(old).items():
            assert len(next(iter(whole(split).values()))) == facts["splits"][name]["samples"]
            assert_array_equal(
                split.provenance.group, dsi_dask.open_dataset(new)[name].provenance.group
            )
        if facts["kind"] in ("stereo", "runs"):  # the others' pixels depend on OpenCV's version
            assert shard_bytes(new) == shard_bytes(old)


@pytest.mark.parametrize("kind", ["landmarks", "illuminant"])
def test_overlap_that_was_asked_for_is_no_fault(kind, originals, tmp_path):
    project = originals(kind).copy(tmp_path)
    same = {"test": project.settings.get("train")}
    same = same if kind == "landmarks" else {"train_packs": "g0", "test_packs": "g0"}
    project.build(overwrite=True, allow_overlap=True, **same)
    project.verify(project.out)
    train, test = (set(it.provenance.group) for it in dsi_dask.open_dataset(project.out).values())
    assert train & test
