"""Builds on a scheduler that we did not start, with workers in processes of their own."""

import json
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import dask
import pytest
from distributed import Client, LocalCluster

import dsi_dask
from dsi_dask.cli import main
from dsi_dask.errors import DsiError, UsageError
from tests.kinds import KINDS
from tests.support import contents

from .hosts import Processes, hiding, with_a_copy
from .programs import free_ports, until


class Remote:
    """A scheduler without workers, and a client that is connected to it."""

    def __init__(self, processes):
        self.processes = processes
        loopback = {"protocol": "tcp://", "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
        self.cluster = processes.enter_context(LocalCluster(n_workers=0, **loopback))
        self.client = processes.enter_context(Client(self.cluster, set_as_default=False))
        self.address = processes.variables["DASK_SCHEDULER_ADDRESS"] = self.client.scheduler.address

    def wait_for(self, *names):
        until(lambda: set(names) <= {it.name for it in list(self.scheduler.workers.values())})

    @property
    def scheduler(self):
        return self.cluster.scheduler

    def tasks_done(self):
        return sum(it.state_counts["memory"] for it in list(self.scheduler.task_prefixes.values()))

    def build_aside(self, *arguments):
        pool = ThreadPoolExecutor(1)
        self.processes.callback(pool.shutdown, wait=False)
        return pool.submit(dsi_dask.build, *arguments, scheduler=self.address, quiet=True)


@pytest.fixture
def remote(processes):
    return Remote(processes)


@pytest.fixture(scope="module")
def staffed(tmp_path_factory):
    with Processes(tmp_path_factory.mktemp("remote")) as processes:
        shared = Remote(processes)
        processes.worker("first")
        processes.worker("second")
        shared.wait_for("first", "second")
        yield shared


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_gives_the_bytes_of_a_local_build(kind, reference, staffed, tmp_path):
    local, before = reference(kind), staffed.tasks_done()
    assert main([*local.words, "--out", str(tmp_path / "out"), "--scheduler", staffed.address]) == 0
    assert staffed.tasks_done() > before
    assert contents(tmp_path / "out") == local.files
    assert contents(tmp_path / "out.zarr") == contents(local.store)


@pytest.mark.parametrize("way", ["client", "default client", "file", "config", "config file"])
def test_each_way_to_name_a_cluster_uses_it_and_leaves_it_open(way, reference, staffed, tmp_path):
    file = tmp_path / "scheduler"
    file.write_text(json.dumps({"address": staffed.address}))
    config = {
        "config": {"scheduler-address": staffed.address},
        "config file": {"scheduler-file": str(file)},
    }
    given = {"client": {"client": staffed.client}, "file": {"scheduler": str(file)}}
    out, store, before = reference().out, reference().store, staffed.tasks_done()
    with (
        Client(staffed.address, set_as_default=way == "default client") as other,
        dask.config.set(config.get(way, {})),
    ):
        clients = set(staffed.scheduler.clients)
        dsi_dask.verify(out, quiet=True, **given.get(way, {}))
        dsi_dask.verify(store, quiet=True, **given.get(way, {}))
        assert staffed.tasks_done() > before
        assert [it.submit(abs, -1).result() for it in (other, staffed.client)] == [1, 1]
        until(lambda: set(staffed.scheduler.clients) <= clients)


def test_workers_asks_for_a_local_cluster_whatever_the_configuration(reference, staffed):
    before = staffed.tasks_done()
    secure = {"distributed.comm.require-encryption": True}
    with dask.config.set({"scheduler-address": staffed.address} | secure):
        dsi_dask.verify(reference().out, workers=1, quiet=True)
    assert staffed.tasks_done() == before


def test_a_scheduler_file_may_come_late(reference, staffed, tmp_path):
    file = tmp_path / "scheduler.json"
    threading.Timer(0.3, file.write_text, [json.dumps({"address": staffed.address})]).start()
    assert main(["verify", str(reference().out), "--scheduler", str(file)]) == 0


def test_stages_have_names_and_metrics_and_a_report(reference, remote, processes, tmp_path):
    processes.worker("only")
    report = tmp_path / "new" / "dask.html"
    built = dsi_dask.build(
        reference().recipe, tmp_path / "out", client=remote.client, performance_report=report
    )
    stages = {"ingest", "histogram", "neighbours", "write"}
    assert stages <= set(remote.scheduler.task_prefixes) <= stages | {"plan"}
    spans = remote.scheduler.extensions["spans"].spans_search_by_name
    assert {(stage,) for stage in stages} <= set(spans)

    shards = [shard for entry in built.manifest["sets"] for shard in entry["shards"]]
    expected = {
        ("execute", "write", "records", "count"): sum(shard["records"] for shard in shards),
        ("execute", "write", "bytes", "bytes"): sum(shard["bytes"] for shard in shards),
        ("execute", "ingest", "bytes", "bytes"): dsi_dask.info(built.store)["bytes"],
    }
    metrics = remote.scheduler.cumulative_worker_metrics  # they come with heartbeats
    until(lambda: {key: metrics.get(key) for key in expected} == expected, 30)
    assert all(word in report.read_text() for word in ("Dask Performance Report", *stages))


def test_no_worker_no_scheduler_and_no_file(reference, remote, tmp_path, capsys):
    (tmp_path / "other.json").write_text("[]")
    nobody = f"127.0.0.1:{free_ports(1)[0]}"
    for place, said in {
        remote.address: f"no worker joined the scheduler at {remote.address} within 0.2 s",
        nobody: f"cannot connect to the scheduler {nobody}",
        f"tls://{nobody}": "set DASK_CONFIG",
        tmp_path / "none.json": "none.json: no such scheduler file",
        tmp_path / "other.json": "other.json: not a scheduler file",
        "": "address is empty",
    }.items():
        assert main(["verify", str(reference().out), "--scheduler", str(place), "--wait", "0.2"])
        assert said in capsys.readouterr().err


def test_a_closed_client_is_refused(reference, staffed):
    with Client(staffed.address, set_as_default=False) as closed:
        pass
    with pytest.raises(UsageError, match="must be open"):
        dsi_dask.verify(reference().out, client=closed)


def test_workers_with_another_version_or_none_are_named(reference, remote, processes, tmp_path):
    stand_ins = {"old": "__version__ = '0.0.1'", "bare": "raise ModuleNotFoundError('dsi_dask')"}
    for name, text in stand_ins.items():
        (tmp_path / name).mkdir()
        (tmp_path / name / "dsi_dask.py").write_text(text)
        processes.worker(name, PYTHONPATH=tmp_path / name)
    remote.wait_for(*stand_ins)
    with pytest.raises(DsiError) as caught:
        dsi_dask.build(reference().recipe, tmp_path / "out", client=remote.client)
    caught.match(r"worker old \(tcp://.*\): has dsi_dask 0.0.1")
    caught.match(r"worker bare \(tcp://.*\): lacks dsi_dask")
    assert not remote.tasks_done()


def test_a_worker_that_lacks_a_disk_is_named(reference, remote, processes, tmp_path):
    shared, private, locked = (tmp_path / name for name in ("shared", "private", "locked"))
    local = reference()
    inputs = local.settings["train"]
    processes.worker("good")
    processes.worker("odd", within=[*hiding(private), *hiding(inputs), *hiding(locked, True)])
    remote.wait_for("good", "odd")
    from_store = dsi_dask.Stereo(epochs=1)
    for recipe, out, store, lack in [
        (local.recipe, shared / "out", shared / "store", f"does not see the input {inputs}"),
        (local.recipe, shared / "out", private / "store", f"does not see the store {private}"),
        (from_store, private / "out", local.store, f"does not see the output {private}"),
        (from_store, locked / "out", local.store, "cannot use the output .*: Read-only"),
    ]:
        with pytest.raises(DsiError, match=rf"^worker odd \(tcp://[^)]*\): {lack}[^\n]*$"):
            dsi_dask.build(recipe, out, store, client=remote.client, quiet=True)
        assert not list(tmp_path.rglob("*.tfrecords"))


def test_verify_does_not_take_a_workers_copy_for_ours(reference, remote, processes, tmp_path):
    local, cluster = reference(), {"client": remote.client, "quiet": True}
    out, store = (shutil.copytree(it, tmp_path / "d" / it.name) for it in (local.out, local.store))
    processes.worker("odd", within=with_a_copy(tmp_path / "d"))
    remote.wait_for("odd")
    for path in out, store:
        with pytest.raises(DsiError, match=f"worker odd .*does not see the .* {path}"):
            dsi_dask.verify(path, **cluster)
    with pytest.raises(DsiError, match=r"worker odd .*does not see the store"):
        dsi_dask.ingest(dsi_dask.Stereo(), store, repair=True, **cluster)
    dsi_dask.verify(local.out, **cluster)


def test_a_report_needs_a_file_on_a_disk(reference, tmp_path):
    for place in tmp_path, "s3://bucket/report.html":
        with pytest.raises(UsageError, match="not a folder or URL"):
            dsi_dask.verify(reference().out, performance_report=place)


def test_a_worker_without_credentials_is_named(reference, remote, processes, url):
    processes.worker("keyless", AWS_ACCESS_KEY_ID="", AWS_SECRET_ACCESS_KEY="")
    with pytest.raises(DsiError, match=r"worker keyless .* cannot use the store .*no credentials"):
        dsi_dask.build(reference().recipe, url, client=remote.client, quiet=True)


def test_workers_join_and_die_in_mid_job(reference, remote, processes, url, s3):
    doomed = processes.gated_worker("doomed")
    job = remote.build_aside(reference().recipe, url)
    processes.wait_for_gate()
    ingested = remote.scheduler.task_prefixes["ingest"].state_counts["memory"]
    doomed.kill()
    until(lambda: not remote.scheduler.workers)
    until(lambda: not any(key[0].startswith("ingest") for key in list(remote.scheduler.tasks)))
    processes.worker("late")
    job.result(100)
    # What the dead worker had finished is not done again.
    assert remote.scheduler.task_prefixes["ingest"].state_counts["memory"] == ingested
    assert s3.contents(url) == reference().files


@pytest.mark.parametrize("lacking", ["output", "store"])
def test_a_late_worker_that_lacks_a_disk_stops_the_job(
    lacking, reference, remote, processes, staffed, tmp_path
):
    out, store = tmp_path / "output" / "it", tmp_path / "store" / "it"
    within = hiding(tmp_path / lacking)
    doomed = processes.gated_worker("doomed")
    job = remote.build_aside(reference().recipe, out, store)
    processes.wait_for_gate()
    doomed.kill()
    processes.worker("late", within=within)
    with pytest.raises(DsiError, match=rf"worker late .* does not see the {lacking}"):
        job.result(100)
    assert not (out / "manifest.json").exists()
    resumed = dsi_dask.build(reference().recipe, out, store, client=staffed.client, quiet=True)
    assert (resumed.ingested, resumed.shards_kept) == (0, 1)
    assert contents(out) == reference().files
