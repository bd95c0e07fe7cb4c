"""Writing to a store gives the bytes of a local run, whichever request fails."""

import errno
import gc
import os
import sys
import traceback
from pathlib import Path

import pytest

import recstream as rs
from recstream._io.paths import folder_at
from recstream._io.remote import uploads
from support import parts
from support.errors import raises
from support.running import contents, names, write
from support.stores import URL, convert, final


@pytest.mark.sweep
@pytest.mark.parametrize("run", ["new", "overwrite", "resume", "parts"])
@pytest.mark.parametrize(("once", "late"), [(True, True), (False, False)], ids=["lost", "outage"])
def test_every_request(tmp_path, objects, sample, run, once, late):
    def go(place, if_exists):
        if run != "parts":
            return convert(place, None, "tfrecord", if_exists, count=4)
        return parts.write_and_merge(place, if_exists=if_exists)

    go(tmp_path, "error")
    new = contents(tmp_path)
    if run == "overwrite":
        convert(URL, None, "tfrecord", "error", start=100)
    if run == "resume":
        with pytest.raises(KeyError):
            convert(URL, None, "tfrecord", "error", count=3, stop=True)
    start, old = dict(objects.store), final(objects)
    if_exists = run if run in ("overwrite", "resume") else "error"
    objects.log.clear()
    go(URL, if_exists)
    requests = [
        (number, request)
        for number, request in enumerate(objects.log)
        if run != "parts" or request[0] not in ("head", "list", "get") or number % 5 == 0
    ]
    for number, request in sample(requests, kind=lambda case: case[1][0]):
        objects.store = dict(start)
        objects.fail_at(number, once, late)
        try:
            go(URL, if_exists)
        except OSError as error:
            assert error.errno == errno.EIO and error.filename.startswith(URL), request
            assert "secret" not in "".join(traceback.format_exception(error))
        else:
            assert final(objects) == new, request
        objects.heal()
        left = final(objects)
        assert left.items() <= old.items() or left.items() <= new.items(), request
        assert left in (old, new) or not rs.is_complete(f"{URL}/t"), request
        try:
            go(URL, "resume")
        except rs.ExistsError as error:
            if "recstream merge" in str(error):
                rs.merge(f"{URL}/t")
            else:  # a writer that failed to open may have left no sign that it was to overwrite
                assert run == "overwrite" and final(objects) == old, request
                go(URL, "overwrite")
        assert objects.below("out") == new, request


def test_a_large_shard_streams_in_equal_parts_and_is_published_by_a_copy(tmp_path, objects):
    payloads = [os.urandom(1_234_567) for _ in range(10)]
    write(tmp_path / "t", payloads)
    write(f"{URL}/t", payloads, memory="32MB")
    assert objects.below("out") == contents(tmp_path)
    assert [call for call, key in objects.log if key.endswith(".data")].count("part") == 2
    assert [call for call, key in objects.log if key == "bucket/out/t"].count("copy") == 1


def test_an_unfinished_upload_is_abandoned(objects):
    with pytest.raises(KeyError), rs.RecordWriter(f"{URL}/t", memory="32MB") as writer:
        writer.write(bytes(8_000_000))
        writer.flush()
        assert objects.uploads
        raise KeyError
    del writer
    gc.collect()
    assert not objects.uploads and not objects.store


def test_a_shard_with_too_many_parts(objects, monkeypatch):
    monkeypatch.setattr(uploads, "MOST_CHUNKS", 2)
    with raises(OSError, errno=errno.EMSGSIZE, cure="shard_size"):
        write(f"{URL}/t", [bytes(4_000_000)] * 3, memory="32MB")
    assert not objects.uploads and not objects.store


def test_requests_grow_with_the_shards_and_no_faster(objects):
    def sent(shards):
        objects.reset()
        sizes = []
        objects.after = staticmethod(
            lambda call, key: sizes.append(len(objects.store[key]) if call == "put" else 0)
        )
        write(f"{URL}/t", [b"x"] * shards, shard_records=1)
        return len(sizes), sum(sizes)

    (few_requests, few_bytes), (many_requests, many_bytes) = sent(20), sent(200)
    assert many_requests < 10 * few_requests and many_bytes < 11 * few_bytes


@pytest.mark.parametrize(
    ("path", "options", "facts"),
    [
        (f"{URL}/t.h5", {}, {"cure": "spool_dir"}),
        (f"{URL}/t", {"format": "idx", "spool_dir": URL}, {"cure": "spool_dir", "match": "local"}),
        (f"{URL}/t", {"memory": "8MB"}, {"cure": "memory", "match": r'"\d+MB"'}),
        (f"{URL}/t", {"shard_size": "1TB"}, {"cure": "shard_size", "match": "500 GB"}),
        ("objects://bucket", {}, {"match": "try objects://bucket/train"}),
        (f"{URL}/", {}, {"match": f"try {URL}/train"}),
        ("objects://bucket//t", {}, {"match": "empty name"}),
        ("s3://key:sec/ret@bucket/t", {}, {"match": "password"}),
        ("s3://bucket/t?token=secret", {}, {"match": "password"}),
        ("https://host/t?sig=secret", {}, {"match": "not an object store"}),
        ("simplecache::s3://bucket/t", {}, {"match": "not an object store"}),
        (Path("s3://bucket/t"), {}, {"match": "lost a slash"}),
        ("nosuch://bucket/t", {}, {"match": "no driver"}),
    ],
)
def test_refusals(objects, tmp_path, monkeypatch, path, options, facts):
    monkeypatch.chdir(tmp_path)
    with raises(rs.UsageError, **facts) as caught:
        rs.RecordWriter(path, {"id": "uint8"}, **options)
    assert "secret" not in str(caught.value) and "sec/ret" not in str(caught.value)
    assert not objects.store and not names(tmp_path)


def test_a_wrong_bucket_is_found_before_any_work(objects):
    with pytest.raises(FileNotFoundError, match=r"no such bucket.*objects://other"):
        rs.RecordWriter("objects://other/t")


@pytest.mark.parametrize(
    ("kind", "code"), [("ConnectError", errno.EIO), ("ProfileNotFound", errno.EACCES)]
)
def test_credentials_are_blamed_by_the_kind_of_error_and_not_by_the_name(objects, kind, code):
    def fail(call, key):
        raise type(kind, (Exception,), {})(key)

    objects.before = staticmethod(fail)
    with raises(OSError, errno=code):
        rs.RecordWriter(f"{URL}/Tokenized/t")


def test_without_fsspec_it_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "fsspec", None)
    with pytest.raises(rs.UsageError, match="extra `gcs`"):
        rs.RecordWriter("gs://bucket/t")


def test_a_file_url_is_local(tmp_path):
    assert write(f"file://{tmp_path}/t", [b""]).files == [str(tmp_path / "t")]


def test_the_stand_in_for_tensorflows_writer(objects):
    for payload in (b"old", b"new"):
        with rs.TFRecordWriter(f"{URL}/t") as writer:
            writer.write(payload)
    assert list(objects.below("out")) == ["t"] and list(rs.open(f"{URL}/t")) == [b"new"]


def test_abandoning_no_uploads_asks_for_nothing(objects):
    folder_at(URL).abandon_uploads()
    assert not objects.log


@pytest.mark.timeout(30)
def test_compression_at_the_least_memory_leaves_room_for_records(objects):
    with rs.RecordWriter("objects://bucket/t.gz", memory="27MB") as writer:
        writer.write_many([bytes(100_000)] * 20)
    assert len(list(rs.open("objects://bucket/t.gz", parse=False))) == 20


def test_a_store_keeps_only_shards_and_says_so(objects):
    with raises(rs.UsageError, "only finished shards", cure="shard_size"):
        rs.RecordWriter(f"{URL}/t", checkpoint_seconds=0)
    assert not objects.store
    with pytest.warns(RuntimeWarning, match="only finished shards"):
        rs.RecordWriter(f"{URL}/t", checkpoint_seconds=0, shard_size="1MB").abort()
