"""What a resume keeps, and what it writes again. tests/contract resumes each format."""

import errno
import json
import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import recstream as rs
from recstream._fields.image import Image
from support import images
from support.damage import cut, flip
from support.errors import RESUME, raises
from support.jobs import by_batch, by_write, convert, interrupt, stopped
from support.running import contents, ids_by_shard, names, numbered, rejects, write


def test_ten_inputs_one_bad_stopped_in_the_third_shard(tmp_path):
    records = [{"id": "bad" if n == 4 else n} for n in range(10)]
    options = {"shard_records": 3, "on_error": "skip"}
    write(tmp_path / "clean" / "t", records, **options)
    stopped(tmp_path / "out" / "t", lambda writer: writer.write_many(records[:9]), **options)
    writer = write(tmp_path / "out" / "t", records, if_exists="resume", **options)
    assert contents(tmp_path / "out") == contents(tmp_path / "clean")
    assert (writer.stats.resumed, len(rejects(tmp_path / "out" / "t"))) == (7, 1)


def test_what_is_done_is_neither_loaded_nor_encoded_nor_written(tmp_path, monkeypatch):
    loaded, encoded = [], []

    def load(number):
        loaded.append(number)
        return None if number == 1 else {"x": tmp_path / "a.png", "id": number}

    (tmp_path / "a.png").write_bytes(images.encoded("PNG"))
    path = tmp_path / "out" / "t"
    stopped(path, lambda writer: writer.write_many(range(6), load), shard_records=2)
    inode = (tmp_path / "out" / "_t.partial" / "00000.data").stat().st_ino
    loaded.clear()
    encode = Image._encode
    monkeypatch.setattr(Image, "_encode", lambda *given: encoded.append(1) or encode(*given))
    for _ in range(2):
        with rs.RecordWriter(path, shard_records=2, if_exists="resume") as writer:
            writer.write_many(range(8), load)
        assert (sorted(loaded), len(encoded), writer.stats.filtered) == ([5, 6, 7], 3, 1)
    assert os.stat(writer.files[0]).st_ino == inode


def test_payloads_over_many_blocks(tmp_path):
    payloads = [b"%d" % n * 200 for n in range(30_000)]
    options = {"shard_size": "7MB", "memory": "8MB", "if_exists": "resume"}
    write(tmp_path / "clean" / "t", payloads, **options)
    stopped(tmp_path / "out" / "t", lambda writer: writer.write_many(payloads[:20_000]), **options)
    assert write(tmp_path / "out" / "t", payloads, **options).stats.resumed > 10_000
    assert contents(tmp_path / "out") == contents(tmp_path / "clean")


def test_fast_forward_comes_first(tmp_path):
    with rs.RecordWriter(tmp_path / "t", if_exists="resume") as writer:
        writer.write(b"x")
        with pytest.raises(rs.UsageError, match="before the first"):
            writer.fast_forward()


@pytest.mark.parametrize("feed", [by_write, by_batch])
def test_on_error_may_change_and_no_position_slips(tmp_path, feed):
    records = [{"id": "bad" if n in (3, 11) else n} for n in range(15)]
    path, options = tmp_path / "t", {"shard_records": 2, "if_exists": "resume"}
    stopped(path, lambda writer: feed(writer, records[:6]), on_error="skip", **options)
    with raises(rs.RecordError, position=11), rs.RecordWriter(path, **options) as w:
        feed(w, records)
    with raises(rs.RecordError, cure="max_errors=1"):
        write(path, records, on_error="skip", max_errors=1, **options)
    writer = write(path, records, on_error="skip", **options)
    assert np.concatenate(ids_by_shard(writer)).tolist() == sorted(set(range(15)) - {3, 11})
    assert [line["position"] for line in rejects(path)] == [3, 11]


def test_a_refusal_that_the_caller_caught_is_raised_again(tmp_path):
    def feed(writer, count):
        for number in range(count):
            with pytest.raises(rs.RecordError):
                writer.write({"id": "bad"})
            writer.write({"id": number})

    options = {"shard_records": 2, "if_exists": "resume"}
    stopped(tmp_path / "t", lambda writer: feed(writer, 3), {"id": int}, **options)
    with rs.RecordWriter(tmp_path / "t", {"id": int}, **options) as writer:
        feed(writer, 5)
    assert ids_by_shard(writer) == [[0, 1], [2, 3], [4]]


@pytest.mark.parametrize(
    ("name", "harm", "kept"),
    [
        ("00001.data", os.remove, 3),
        ("00002.index", lambda path: cut(path, -1), 5),
        ("00000.data", lambda path: cut(path, 5), 0),
        ("rejects", lambda path: flip(path, 3), 0),
        ("journal", lambda path: cut(path, -9), 5),
        ("journal", lambda path: flip(path, 3), 0),
    ],
)
def test_harmed_staging_is_written_again_from_there(tmp_path, name, harm, kept):
    convert(tmp_path / "clean", "tfrecord", "error", count=11)
    interrupt(tmp_path / "out", "tfrecord", "error", after=10)
    harm(tmp_path / "out" / "_t.partial" / name)
    assert convert(tmp_path / "out", "tfrecord", "resume", count=11).stats.resumed == kept
    assert contents(tmp_path / "out") == contents(tmp_path / "clean")


@pytest.mark.parametrize("harm", [os.remove, lambda path: cut(path, 5)])
@pytest.mark.parametrize(("name", "kept"), [("00001.data", 3), ("manifest", 7)])
def test_a_commit_that_has_lost_a_file_is_not_published(tmp_path, faults, harm, name, kept):
    convert(tmp_path / "clean", "tfrecord", "error")
    convert(tmp_path / "out", "tfrecord", "error", start=100)
    faults.fail("replace", "_t.manifest.json", errno.EIO)
    with pytest.raises(OSError, match="only its publishing is unfinished"):
        convert(tmp_path / "out", "tfrecord", "overwrite")
    faults.heal()
    harm(tmp_path / "out" / "_t.partial" / name)
    assert convert(tmp_path / "out", "tfrecord", "resume").stats.resumed == kept
    assert contents(tmp_path / "out") == contents(tmp_path / "clean")


def test_a_lone_file_that_was_finished_is_not_written_again(tmp_path, faults):
    faults.fail("open", "manifest")
    with raises(OSError, "1 finished shard", cure=RESUME):
        write(tmp_path / "t", numbered(3))
    faults.heal()
    with pytest.raises(rs.ExistsError, match="3 inputs in all, but more arrived"):
        write(tmp_path / "t", numbered(4), if_exists="resume")
    writer = write(tmp_path / "t", numbered(3), if_exists="resume")
    assert (writer.stats.resumed, ids_by_shard(writer)) == (3, [[0, 1, 2]])


def test_a_complete_dataset_is_only_looked_at(tmp_path, faults):
    def threads(if_exists):
        with rs.RecordWriter(tmp_path / "t", if_exists=if_exists) as writer:
            writer.write({"id": 0 if if_exists == "error" else 1})
            with ThreadPoolExecutor(1) as other:
                other.submit(writer.write, {"id": 1 if if_exists == "error" else 0}).result()

    threads("error")
    faults.log.clear()
    with rs.RecordWriter(tmp_path / "t", if_exists="resume") as first:
        threads("resume")
        assert first.fast_forward() == 2
    assert {call for call, _ in faults.log} <= {"stat", "read"}
    first.abort()
    assert names(tmp_path) == ["_t.manifest.json", "t"]
    assert json.loads((tmp_path / "_t.manifest.json").read_text())["counts"]["records"] == 2


def test_a_remnant_of_staging_on_a_read_only_disk(tmp_path, faults):
    write(tmp_path / "t", numbered(2))
    (tmp_path / "_t.partial").mkdir()
    faults.fail("open", "lock", errno.EROFS)
    assert write(tmp_path / "t", numbered(2), if_exists="resume").stats.resumed == 2


def test_a_wrong_total_can_be_corrected(tmp_path):
    write(tmp_path / "clean" / "t", numbered(9), shard_records=2, total=9)
    with pytest.raises(rs.IncompleteError, match="correct total"):
        write(tmp_path / "out" / "t", numbered(9), shard_records=2, total=10)
    write(tmp_path / "out" / "t", numbered(9), shard_records=2, total=9, if_exists="resume")
    assert contents(tmp_path / "out") == contents(tmp_path / "clean")


def test_an_item_that_cannot_be_fingerprinted_is_still_written(tmp_path):
    with rs.RecordWriter(tmp_path / "t") as writer:
        writer.write_many([np.timedelta64(5, "s"), {1: 0, "a": 0}], lambda item: b"")
    assert writer.stats.records == 2
