"""How precisely `verify` and `salvage` locate damage. tests/contract covers every format."""

import errno
import os
import shutil
from pathlib import Path

import numpy as np
import pytest

import recstream as rs
from support import images, oracle
from support.damage import blamed, cut, flip, swap
from support.datasets import EVERY_FORMAT, KINDS, SCHEMA, ids, made
from support.running import contents, names, write


def test_a_cut_between_frames(tmp_path):
    (file,) = made(tmp_path / "t", "tfrecord")
    size = sum(len(oracle.frame(payload)) for payload in oracle.payloads(file)[:7])
    cut(file, size)
    first = rs.verify(tmp_path / "t").problems[0]
    assert (first.file, first.record, first.offset) == (file, 7, size)
    with pytest.raises(rs.CorruptDataError):
        rs.open(tmp_path / "t")


@EVERY_FORMAT
def test_damage_is_placed(tmp_path, kind):
    columns = {"x": np.random.default_rng(0).integers(0, 100, (40_000, 100), np.uint8)}
    with rs.RecordWriter(tmp_path / "t", **KINDS[kind]) as writer:
        writer.write_batch(columns)
    (file,) = writer.files
    offset = Path(file).read_bytes().index(columns["x"][31_000].tobytes())
    flip(file, offset)
    first = rs.verify(tmp_path / "t").problems[0]
    near = 0 if kind == "tfrecord" else 3_000
    assert first.file == file
    assert 31_000 - near <= first.record <= 31_000
    assert offset - 100 * (near + 1) <= first.offset <= offset


def test_missing_extra_and_swapped_indexes(tmp_path):
    path = tmp_path / "t"
    write(path, [b"a" * n for n in range(6)], shard_records=2, index=True)
    one, other, _ = map(str, sorted((tmp_path / "_t.index").iterdir()))
    swap(one, other)
    assert blamed(path) == {one, other}
    swap(one, other)
    extra = shutil.copy(one, f"{one}2")
    assert blamed(path) == {extra}
    os.replace(extra, one)
    os.remove(other)
    assert blamed(path) == {other}


@pytest.mark.parametrize("name", ["t.tfrecord", "t.h5"])
def test_deep_decodes_every_image(tmp_path, name):
    jpeg = images.encoded("JPEG")
    records = [{"x": jpeg[: len(jpeg) * 3 // 4] if n in (20, 35) else jpeg} for n in range(40)]
    write(tmp_path / name, records, {"x": "bytes"})
    assert rs.verify(tmp_path / name).ok
    report = rs.verify(tmp_path / name, deep=True)
    assert ([problem.record for problem in report.problems], report.records) == ([20, 35], 38)
    assert "'x'" in report.problems[0].reason


def test_salvage_keeps_all_but_the_damaged_records(tmp_path):
    files = made(tmp_path / "t", "tfrecord", 12, shard_records=3, metadata={"a": 1})
    flip(files[0], os.path.getsize(files[0]) // 2)
    os.remove(files[1])
    cut(files[3], -1)
    before = contents(tmp_path)
    report = rs.salvage(tmp_path / "t", tmp_path / "out" / "t")
    saved = rs.open(tmp_path / "out" / "t")
    assert (ids(saved), saved.schema, saved.metadata) == ([0, 2, 6, 7, 8, 9, 10], SCHEMA, {"a": 1})
    assert {problem.file for problem in report.problems} == {files[0], files[1], files[3]}
    assert "5 of the 12 records" in str(report)
    assert before.items() <= contents(tmp_path).items()


@pytest.mark.parametrize("kind", ["tfrecord-gzip", "tfrecord-zlib", "idx", "idx-gzip"])
def test_salvage_keeps_what_comes_before_a_cut(tmp_path, kind):
    files = made(tmp_path / "t", kind, 3000)
    cut(files[-1], os.path.getsize(files[-1]) // 2)
    report = rs.salvage(tmp_path / "t", tmp_path / "out" / "t")
    assert 1000 < report.records < 2000 and not report.ok
    assert ids(rs.open(tmp_path / "out")) == list(range(report.records))


def test_salvage_leaves_out_idx_rows_that_may_have_changed(tmp_path):
    files = made(tmp_path / "t", "idx", 3000)
    flip(files[0], 16 + 6 * 1500)
    rs.salvage(tmp_path / "t", tmp_path / "out" / "t")
    kept = ids(rs.open(tmp_path / "out"))
    assert 1500 not in kept and len(kept) > 2900


def test_what_salvage_refuses(tmp_path):
    (file,) = made(tmp_path / "t", "tfrecord", 1)
    shards = made(tmp_path / "s", "tfrecord", shard_records=4)
    before = names(tmp_path)
    with pytest.raises(rs.UsageError, match="another path"):
        rs.salvage(shards[:-1], shards[-1], if_exists="overwrite")
    with pytest.raises(rs.UsageError, match="another path"):
        rs.salvage(tmp_path / "t", tmp_path / "t", if_exists="overwrite")
    cut(file, -1)
    assert "nothing was written" in str(rs.salvage(tmp_path / "t", tmp_path / "out"))
    assert names(tmp_path) == before


def test_side_files_are_reported_in_order_even_if_unreadable(tmp_path, monkeypatch):
    notes = [tmp_path / f"{letter}.txt" for letter in "abcdefgh"]
    with rs.RecordWriter(tmp_path / "t") as writer:
        writer.write(b"")
        for note in notes:
            writer.attach(note.name, note.name)
    for note in notes:
        note.write_text("other")
    assert [problem.file for problem in rs.verify(tmp_path).problems] == list(map(str, notes))

    def refuse(path, listed):
        raise PermissionError(errno.EACCES, "Permission denied", path)

    monkeypatch.setattr("recstream._reader.checksums.changes_in", refuse)
    reasons = [problem.reason for problem in rs.verify(tmp_path).problems]
    assert reasons == ["it cannot be read: Permission denied"] * 9
