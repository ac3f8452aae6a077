"""`ObjectFolder` against a real S3 server."""

import asyncio
import multiprocessing
import os
import pickle
import signal
import socket
import subprocess
import sys
import traceback
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dsi_dask.errors import Damage, DsiError, UsageError
from dsi_dask.storage import credentials, open_folder
from dsi_dask.storage.bucket import PART_BYTES
from dsi_dask.storage.folder import Truncated

from .programs import running, until
from .proxy import CountingProxy
from .s3 import BUCKET, KEY, SECRET

DATA = np.random.default_rng(0).bytes(9_000_001)
LARGE = 2 * PART_BYTES + 5


def ranges_of(folder, key, spans):
    targets = [(start, memoryview(bytearray(size))) for start, size in spans]
    folder.read_ranges([(key, targets)])
    return [bytes(target) for _, target in targets]


def test_behaves_as_a_folder_on_disk_does(url, tmp_path):
    files = {"a": b"1", "ab/c": b"22", "sub/é 100%+[1].bin": b"333", "sub/empty": b""}

    def story(folder):
        yield folder.is_empty(), folder.sizes(), folder.read("a")
        with folder.job(".work/tmp") as job:
            yield folder.is_empty(), folder.read(f"{job.scratch}/job")
            job.write_changed(files)
        yield folder.is_empty(), folder.sizes(), folder.sizes("sub"), folder.sizes("su")
        yield folder.read_many([*files, "none"]), folder.sizes_of([*files, "none"])
        yield [b"".join(folder.blocks(key)) for key in files]
        folder.delete(["a", "none"])
        yield folder.sizes()

    assert list(story(open_folder(f"{url}/a b/"))) == list(story(open_folder(tmp_path)))


def test_a_whole_bucket_is_a_folder(s3, url):
    s3.put(f"{url}/file", b"abc")
    bucket, name = open_folder(f"s3://{BUCKET}"), url.rpartition("/")[2]
    assert bucket.sizes(name) == {f"{name}/file": 3}
    assert not bucket.is_empty()


def test_a_folder_made_in_a_console_is_empty(s3, url):
    s3.put(f"{url}/", b"")
    assert open_folder(url).is_empty()


def test_a_page_of_hidden_objects_does_not_hide_the_others(s3, url):
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda it: s3.put(f"{url}/.git/{it}", b""), range(1001)))
    assert open_folder(url).is_empty()
    s3.put(f"{url}/zarr.json", b"{}")
    assert not open_folder(url).is_empty()


def test_ranges_in_any_order_and_overlap(s3, url):
    s3.put(f"{url}/file", DATA)
    folder = open_folder(url)

    @given(st.lists(st.tuples(st.integers(0, 30_000), st.integers(0, 2000)), max_size=12))
    def agree(spans):
        assert ranges_of(folder, "file", spans) == [DATA[at : at + size] for at, size in spans]

    agree()
    assert ranges_of(folder, "file", [(1, len(DATA) - 1), (7, 3)]) == [DATA[1:], DATA[7:10]]
    assert b"".join(folder.blocks("file")) == DATA


@pytest.mark.parametrize(
    ("key", "start", "fault"),
    [
        ("file", 8, "cut off at offset 10"),
        ("file", 50, "cut off at offset 10"),
        ("no", 0, "missing"),
    ],
)
def test_short_and_missing_objects(s3, url, key, start, fault):
    s3.put(f"{url}/file", bytes(10))
    with pytest.raises(Truncated, match=f"{url}/{key}: {fault}") as caught:
        ranges_of(open_folder(url), key, [(start, 4)])
    assert caught.value.key == key


def test_keys_cannot_leave_the_folder(url):
    with pytest.raises(Damage, match="outside"):
        open_folder(url).read("../other")


def test_thousands_of_sizes_take_a_listing(s3, url, proxy):
    for number in (5, 4999):
        s3.put(f"{url}/units/{number}/c", bytes(number))
    found = open_folder(url).sizes_of(f"units/{number}/c" for number in range(5000))
    assert found == {"units/5/c": 5, "units/4999/c": 4999}
    assert len(proxy.requests) == 1


def test_a_large_object_is_written_in_parts_from_a_reused_buffer(s3, url):
    buffer = np.empty(7_000_000, np.uint8)
    with open_folder(url).job("tmp") as job, job.create("large") as write:
        for number in range(5):
            buffer[:] = number
            write(buffer)
        until(lambda: s3.open_uploads(url))
        assert "large" not in s3.objects(url)
    assert s3.contents(url) == {"large": np.arange(5, dtype="u1").repeat(len(buffer)).tobytes()}
    assert not s3.open_uploads(url)


@pytest.mark.parametrize("size", [10, LARGE])
@pytest.mark.parametrize("failure", [OSError, KeyboardInterrupt, GeneratorExit])
def test_a_failed_write_leaves_the_old_object_and_nothing_else(s3, url, size, failure):
    s3.put(f"{url}/file", b"old")
    with pytest.raises(failure), open_folder(url).job("tmp") as job, job.create("file") as write:
        write(bytes(size))
        raise failure
    assert s3.contents(url) == {"file": b"old"}
    assert not s3.open_uploads(url)


def test_a_refused_part_fails_the_write(s3, url, proxy):
    async def refuse_second_part(request):
        return "partNumber=2" in request.path and 403

    proxy.before = refuse_second_part
    with pytest.raises(DsiError, match="403"), open_folder(url).job("tmp") as job:
        job.write("file", bytes(LARGE))
    assert not s3.objects(url)
    assert not s3.open_uploads(url)


def test_a_killed_write_never_completes_and_the_next_job_clears_up(s3, url, tmp_path):
    script = f"""
import time
from dsi_dask.storage import open_folder
with open_folder({url!r}).job("tmp") as job, job.create("file") as write:
    write(bytes({LARGE}))
    time.sleep(200)
"""
    with running([sys.executable, "-c", script], tmp_path / "log"):
        until(lambda: s3.open_uploads(url))
    assert [key.split("/")[::2] for key in s3.objects(url)] == [["tmp", "job"]]
    with open_folder(url).job("tmp"):
        pass
    assert not s3.objects(url)


@pytest.mark.parametrize("size", [10, LARGE])
def test_tasks_of_an_ended_job_cannot_finish_a_write(s3, url, size):
    with open_folder(url).job("tmp") as job:
        writing = job.create("file")
        writing.__enter__()(bytes(size))
    with pytest.raises(DsiError, match="stopped"):
        writing.__exit__(None, None, None)
    assert not s3.objects(url)


def test_a_newer_job_stops_an_older_one_and_outlives_it(s3, url):
    newer = open_folder(url).job("tmp")
    with pytest.raises(DsiError, match="another job"), open_folder(url).job("tmp") as older:
        job = newer.__enter__()
        older.write("file", b"older")
    job.write("file", b"newer")
    newer.__exit__(None, None, None)
    assert s3.contents(url) == {"file": b"newer"}


def test_a_busy_server_is_asked_again(s3, url, proxy):
    async def busy_at_first(_):
        return len(proxy.requests) < 3 and 503

    s3.put(f"{url}/file", b"abc")
    proxy.before = busy_at_first
    assert open_folder(url).read("file") == b"abc"
    assert len(proxy.requests) == 3


def test_scattered_ranges_are_in_flight_together(s3, url, proxy):
    full = asyncio.Event()

    async def hold_until_64(request):
        if request.in_flight >= 64:
            full.set()
        await asyncio.wait_for(full.wait(), 30)

    s3.put(f"{url}/file", DATA)
    proxy.before = hold_until_64
    ranges_of(open_folder(url), "file", [(10_000 * number, 100) for number in range(200)])
    assert [(it.ranged, it.received) for it in proxy.requests] == [(True, 100)] * 200


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_process_reads_and_writes(s3, url):
    s3.put(f"{url}/file", DATA)
    folder = open_folder(url)

    def child():
        with folder.job("tmp") as job:
            job.write("copy", b"".join(folder.blocks("file")) * 2)
        with pytest.raises(DsiError, match="NoSuchBucket"):
            open_folder("s3://no-such-bucket").read("file")

    assert folder.sizes() == {"file": len(DATA)}
    process = multiprocessing.get_context("fork").Process(target=child, daemon=True)
    process.start()
    process.join(100)
    assert process.exitcode == 0
    assert folder.read("copy") == DATA * 2


def test_a_folder_travels_without_credentials(url):
    with open_folder(url).job("tmp") as job:
        data = pickle.dumps(job)
    assert pickle.loads(data) == job
    assert KEY.encode() not in data and SECRET.encode() not in data


@pytest.mark.parametrize(
    "address",
    [
        "s3://key:hunter2@bucket/data",
        "s3://key:hun/ter2@bucket/data",
        "s3://hunter2@bucket/data",
        "s3://bucket/data?X-Amz-Signature=hunter2",
        "https://example.invalid/hunter2",
        "s3://",
    ],
)
def test_urls_with_secrets_are_refused_without_being_shown(address):
    with pytest.raises(UsageError) as caught:
        open_folder(address)
    assert "ter2" not in str(caught.value)


def failure_of(url):
    with pytest.raises(DsiError) as caught:
        open_folder(url).read("file")
    logged = "".join(traceback.format_exception(caught.value))
    assert not any(secret in logged for secret in (KEY, SECRET, "hunter2"))
    assert len(str(caught.value)) < 200
    return str(caught.value)


@pytest.mark.parametrize(
    ("changed", "said"),
    [
        ({"AWS_SECRET_ACCESS_KEY": "hunter2"}, "(SignatureDoesNotMatch); check the credentials"),
        ({"AWS_ACCESS_KEY_ID": "hunter2"}, "(InvalidAccessKeyId); check the credentials"),
        ({"AWS_SKIP_SIGNATURE": "true"}, "(AccessDenied)"),
        ({"AWS_ACCESS_KEY_ID": "", "AWS_SECRET_ACCESS_KEY": ""}, "no credentials"),
        ({"AWS_SECRET_ACCESS_KEY": ""}, "AWS_SECRET_ACCESS_KEY"),
        ({"AWS_PROFILE": "typo"}, "(typo) could not be found"),
        ({"AWS_ENDPOINT_URL": "127.0.0.1"}, "Invalid endpoint"),
        ({"AWS_ENDPOINT_URL": "user:hunter2@127.0.0.1:1"}, "Invalid endpoint"),
        ({"AWS_ACCESS_KEY_ID": "hunter2\nand more"}, "stray characters"),
    ],
)
def test_wrong_settings_are_named(url, changed, said):
    os.environ |= changed
    assert said in failure_of(url)


def test_blanks_around_keys_and_endpoint_do_not_count(s3, url):
    s3.put(f"{url}/file", b"abc")
    os.environ |= {"AWS_ACCESS_KEY_ID": f"{KEY}\n", "AWS_SECRET_ACCESS_KEY": f"{SECRET}\n"}
    os.environ["AWS_ENDPOINT_URL"] += " "
    assert open_folder(url).read("file") == b"abc"


def test_a_silent_server_does_not_hold_up_ctrl_c(url):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        silent.settimeout(60)
        os.environ["AWS_ENDPOINT_URL"] = f"http://127.0.0.1:{silent.getsockname()[1]}"
        command = subprocess.Popen([sys.executable, "-m", "dsi_dask", "info", url])
        try:
            with silent.accept()[0]:
                command.send_signal(signal.SIGINT)
                assert command.wait(60) == 130
        finally:
            command.kill()


def test_a_missing_bucket_is_not_taken_for_a_missing_file(s3):
    assert "create the bucket" in failure_of("s3://no-such-bucket/data")


def test_a_server_that_has_gone_is_named(s3, url, monkeypatch):
    with CountingProxy(s3.port) as gone:
        os.environ["AWS_ENDPOINT_URL"] = gone.url.replace("//", "//user:hunter2@")
    real = credentials.S3Store
    monkeypatch.setattr(
        credentials, "S3Store", lambda *a, **k: real(*a, **k, retry_config={"max_retries": 0})
    )
    assert f"cannot reach {gone.url}: Connection refused" in failure_of(url)


@pytest.mark.parametrize("source", ["file", "process"])
def test_a_profile_gives_keys_and_endpoint(s3, url, tmp_path, source):
    s3.put(f"{url}/file", b"abc")
    (tmp_path / "keys").write_text(
        f'{{"Version": 1, "AccessKeyId": "{KEY}", "SecretAccessKey": "{SECRET}"}}'
    )
    keys = {
        "file": f"aws_access_key_id = {KEY}\naws_secret_access_key = {SECRET}",
        "process": f"credential_process = cat {tmp_path / 'keys'}",
    }
    endpoint = os.environ.pop("AWS_ENDPOINT_URL")
    del os.environ["AWS_ACCESS_KEY_ID"], os.environ["AWS_SECRET_ACCESS_KEY"]
    (tmp_path / "config").write_text(f"[profile lab]\nendpoint_url = {endpoint}\n{keys[source]}")
    os.environ |= {"AWS_CONFIG_FILE": str(tmp_path / "config"), "AWS_PROFILE": "lab"}
    # Before any request, so that a fault here sends none to Amazon.
    assert credentials.open_bucket(f"s3://{BUCKET}").config["endpoint"] == endpoint
    assert open_folder(url).read("file") == b"abc"


def test_region_and_the_endpoint_for_s3_alone(s3):
    own = "http://127.0.0.1:1"
    os.environ |= {"AWS_REGION": "eu-west-3", "AWS_ENDPOINT_URL_S3": own}
    config = credentials.open_bucket(f"s3://{BUCKET}").config
    assert (config["region"], config["endpoint"]) == ("eu-west-3", own)
