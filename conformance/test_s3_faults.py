"""A real S3 server behind a proxy that throttles, drops connections, restarts and delays."""

import itertools
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest

import recstream as rs
from children import finish, start_payloads
from proxy import CUT_ANSWER, DROP_ANSWER, DROP_REQUEST, THROTTLE, Proxy
from recstream._io.remote.s3 import S3
from seaweed import SECRET
from support.running import contents

pytestmark = pytest.mark.timeout(300)
MB = 1_000_000
JOB = {"shard_size": "24MB", "memory": "100MB", "index": True, "if_exists": "resume"}


@pytest.fixture
def proxy(server):
    with Proxy(server.client.endpoint_url) as proxy:
        yield proxy


@pytest.fixture
def options(server, proxy):
    """Returns options that leave only s3fs's own retries, which have short pauses."""
    return server.options(proxy.url, config_kwargs={"retries": {"max_attempts": 0}})


@pytest.fixture
def patient(server, proxy):
    return server.options(proxy.url)


def payloads(count=500, seed=0):
    random = np.random.default_rng(seed)
    return [random.bytes(100_000) for _ in range(count)]


def write(path, records, options=None, **more):
    with rs.RecordWriter(path, storage_options=options, **(JOB | more)) as writer:
        writer.write_many(records)
    return writer


def chunks_left(server, url):
    """Returns the chunks of unfinished uploads.

    It ignores empty uploads, which remain when the request that starts an upload is sent twice.
    """
    call, prefix = partial(server.client.call_s3, Bucket="bucket"), url.rpartition("/")[2]
    uploads = call("list_multipart_uploads", Prefix=f"{prefix}/").get("Uploads", ())
    listed = (call("list_parts", Key=each["Key"], UploadId=each["UploadId"]) for each in uploads)
    return [part for answer in listed for part in answer.get("Parts", ())]


def is_a_chunk(method, target):
    return method == "PUT" and "partNumber" in target and ".partial/" in target


@pytest.mark.parametrize(("memory", "streams"), [("32MB", 1), ("256MB", 8)])
def test_chunks_go_at_once_within_the_budget(server, proxy, url, memory, streams):
    proxy.rate, chunks = 40e6 if streams == 1 else 20e6, []
    proxy.fault = lambda *request: chunks.append(proxy.most) if is_a_chunk(*request) else None
    options = {"memory": memory, "storage_options": server.options(proxy.url)}
    took = finish(start_payloads(f"{url}/t", 200 * streams, 100_000, **options))
    assert streams <= max(chunks) <= streams + 1  # the extra request may be a check of the claim
    assert took["growth"] < int(memory[:-2]) * MB + 32 * 2**20


@pytest.mark.parametrize("fault", [THROTTLE, DROP_REQUEST, DROP_ANSWER, CUT_ANSWER])
def test_faults_that_pass_change_no_byte(server, proxy, patient, url, tmp_path, fault):
    """Injects the fault into the first request of each kind, and into one in twenty of the rest."""
    chance, kinds = random.Random(0), set()

    def strike(method, target):
        kind = method, "partNumber" in target, "uploadId" in target, ".data" in target
        is_first, _ = kind not in kinds, kinds.add(kind)
        return fault if is_first or chance.random() < 0.05 else None

    proxy.fault, records = strike, payloads()
    write(tmp_path / "t", records)
    write(f"{url}/t", records, patient)
    assert server.stored(url) == contents(tmp_path)
    kinds.clear()
    assert list(rs.open(url, storage_options=patient)) == records


def test_a_chunk_that_s3fs_sends_again_is_whole(server, proxy, options, url):
    chunks = itertools.count()
    proxy.fault = lambda *request: (
        THROTTLE if is_a_chunk(*request) and next(chunks) in (1, 3) else None
    )
    write(f"{url}/t", records := payloads(200), options)
    assert next(chunks) > 4 and list(rs.open(url, storage_options=options)) == records


def test_throttling_that_lasts_is_an_error_and_is_resumed(server, proxy, options, url, tmp_path):
    proxy.fault = lambda _, target: (
        THROTTLE if "00001.data?" in target and "Number=3" in target else None
    )
    with pytest.raises(OSError, match=r"reduce your request rate.*resume") as caught:
        write(f"{url}/t", records := payloads(), options)
    assert SECRET not in str(caught.value) and not server.client.exists(f"{url}/_t.manifest.json")
    assert not chunks_left(server, url)
    proxy.fault = lambda *_: None
    assert write(f"{url}/t", records, options).stats.resumed == 239
    write(tmp_path / "t", records)
    assert server.stored(url) == contents(tmp_path)


@pytest.mark.parametrize("during", ["00001.data?", "t-00001-of-00003?"], ids=["upload", "commit"])
@pytest.mark.parametrize("is_short", [True, False], ids=["short", "long"])
def test_a_restart(server, proxy, patient, options, url, tmp_path, during, is_short):
    hits, records = itertools.count(), payloads()

    def restart(method, target):
        if during in target and method == "PUT" and not next(hits):
            proxy.stop()
            if is_short:
                time.sleep(0.3)
                proxy.start()

    proxy.fault = restart
    if is_short:
        write(f"{url}/t", records, patient)
    else:
        with pytest.raises(OSError, match="did not answer") as caught:
            write(f"{url}/t", records, options)
        assert "127.0.0.1" not in str(caught.value)
        proxy.start()
        assert not rs.is_complete(f"{url}/t", storage_options=options)
        assert write(f"{url}/t", records, options).stats.resumed >= 239
    write(tmp_path / "t", records)
    assert next(hits) and server.stored(url) == contents(tmp_path)
    assert not chunks_left(server, url)


def test_a_killed_writer_is_resumed_at_once(server, url, tmp_path):
    job = {**JOB, "count": 500, "size": 100_000, "storage_options": server.options()}
    finish(start_payloads(tmp_path / "t", **job))
    writer = start_payloads(f"{url}/t", pause_at=400, **job)
    deadline = time.monotonic() + 30
    while not chunks_left(server, url):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    writer.kill()
    writer.wait()
    assert finish(start_payloads(f"{url}/t", **job))["resumed"] == 239
    assert server.stored(url) == contents(tmp_path) and not chunks_left(server, url)


class Held:
    """Holds back the first request that `matches`, as a paused machine would."""

    def __init__(self, matches):
        self._matches, self.has_come, self.may_go = matches, threading.Event(), threading.Event()

    def __call__(self, method, target):
        if not self.has_come.is_set() and self._matches(method, target):
            self.has_come.set()
            self.may_go.wait(20)


@pytest.mark.parametrize("count", [2, 150], ids=["one request", "chunks"])
def test_a_late_upload_does_not_replace_the_next_writers(server, proxy, options, url, count):
    last = "PUT" if count == 2 else "POST"
    proxy.fault = held = Held(lambda m, t: m == last and "00000.data" in t and "?uploads" not in t)
    ours, theirs, job = payloads(count, 1), payloads(count, 2), {"shard_records": count}
    with ThreadPoolExecutor() as threads:
        first = threads.submit(write, f"{url}/t", theirs, options, **job)
        assert held.has_come.wait(20)
        with rs.RecordWriter(f"{url}/t", storage_options=server.options(), **job) as second:
            second.write_many(ours)
            second.flush()
            held.may_go.set()
            assert isinstance(first.exception(), rs.DisturbedError)
    assert list(rs.open(url, storage_options=options)) == ours


@pytest.mark.parametrize(
    ("count", "request_"),
    [(2, ("PUT", "")), (150, ("POST", "?uploads")), (150, ("POST", "?uploadId"))],
)
def test_a_late_copy_does_not_replace_a_published_shard(
    server, proxy, options, url, count, request_
):
    """The second writer finishes the first writer's commit, then reuses the same staged name."""
    method, query = request_
    proxy.fault = held = Held(lambda m, t: m == method and f"/t-00000-of-00001{query}" in t)
    old, new = payloads(count, 1), payloads(count, 2)
    job = {"shard_records": count, "index": False, "if_exists": "append"}
    with ThreadPoolExecutor() as threads:
        first = threads.submit(write, f"{url}/t", old, options, **job)
        assert held.has_come.wait(20)
        job = {**job, "append_id": "second", "storage_options": server.options()}
        with rs.RecordWriter(f"{url}/t", **job) as second:
            second.write_many(new)
            second.flush()
            held.may_go.set()
            assert isinstance(first.exception(), rs.DisturbedError)
    assert list(rs.open(url, storage_options=options)) == old + new


@pytest.mark.parametrize("lone", [False, True], ids=["a free name", "a taken name"])
def test_a_late_copy_whose_upload_was_not_abandoned(server, proxy, options, url, monkeypatch, lone):
    """Simulates a writer that has no permission to list uploads, and so cannot abort them."""

    def job(records, options):
        path, given = f"{url}/t", {"storage_options": options}
        opened = rs.TFRecordWriter if lone else partial(rs.RecordWriter, if_exists="overwrite")
        with opened(path, **given) as writer:
            for record in records:
                writer.write(record)

    monkeypatch.setattr(S3, "abandon_uploads", lambda *_: None)
    job(payloads(150, 0), options)
    proxy.fault = held = Held(lambda method, target: method == "POST" and "/t?uploadId" in target)
    with ThreadPoolExecutor() as threads:
        first = threads.submit(job, payloads(150, 1), options)
        assert held.has_come.wait(60)
        job(ours := payloads(150, 2), server.options())
        held.may_go.set()
        assert isinstance(first.exception(), rs.DisturbedError)
    assert list(rs.open(f"{url}/t", storage_options=options)) == ours


def test_a_misspelt_option(server, url):
    with pytest.raises(rs.UsageError, match="storage_options has 'endpont_url'"):
        rs.RecordWriter(f"{url}/t", storage_options=server.options(endpont_url="x"))


def test_an_index_spares_the_scan(proxy, options, url, monkeypatch):
    monkeypatch.setattr("recstream._formats.tfrecord.offsets._MOST_KEPT", 64)  # as in a huge shard
    records, earlier = payloads(), set(threading.enumerate())
    write(f"{url}/t", records, options, shard_size=None)
    dataset = rs.open(url, storage_options=options)
    assert dataset[1] == records[1]
    for thread in set(threading.enumerate()) - earlier:  # wait for the sampling's read-ahead
        if thread.name == "recstream-worker":
            thread.join()
    proxy.log.clear()
    assert [dataset[n] for n in (499, 250)] == [records[499], records[250]]
    assert [method for method, _ in proxy.log] == ["GET"] * 2


def test_reading_in_order_has_several_ranges_under_way(proxy, options, url):
    write(f"{url}/t", records := payloads(), options, shard_size=None)
    proxy.rate, proxy.most = 20e6, 0
    assert list(rs.open(url, storage_options=options)) == records and proxy.most >= 4


def test_two_accounts_in_one_program(server, proxy, url):
    """The bucket's own options win, and a wrong secret is not shown."""
    wrong = {**server.options(proxy.url), "secret": "another-secret"}
    write(f"{url}/t", [b"a"], {**wrong, "s3://bucket": server.options()})
    assert not proxy.log
    with pytest.raises(PermissionError) as caught:
        rs.open(f"{url}/t", storage_options=wrong)
    assert proxy.log and "another-secret" not in str(caught.value)
    assert not any(SECRET.encode() in data for data in server.stored(url).values())
