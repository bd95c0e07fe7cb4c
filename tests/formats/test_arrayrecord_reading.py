"""Other tools' ArrayRecord files that are valid, or that recstream does not support."""

import gzip
import random

import pytest

import recstream as rs
from recstream._formats.arrayrecord import index
from support import riegeli
from support.errors import raises
from support.running import write

RECORDS = [random.Random(n).randbytes(n * 37 % 500) * (n % 3) for n in range(400)]


def in_groups(records, size):
    return [records[start : start + size] for start in range(0, len(records), size)]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "t.array_record"


@pytest.mark.sweep
@pytest.mark.parametrize("codec", [None, "zstd", "brotli", "snappy"])
@pytest.mark.parametrize("size", [1, 7, 1000])
def test_every_codec_and_group_size(path, codec, size):
    path.write_bytes(riegeli.array_record(in_groups(RECORDS, size), codec))
    dataset, rows = rs.open(path), [399, 0, 8, 7, 8, 6, 250]
    assert len(dataset) == len(RECORDS) and list(dataset) == RECORDS
    assert dataset[rows] == [RECORDS[row] for row in rows]
    assert list(dataset.part(1, 2)) == RECORDS[200:]
    report, (info,) = rs.verify(path), rs.info(path)
    assert (report.problems, report.records, info.compression) == ([], len(RECORDS), codec)
    assert any("group_size:1" in note for note in info.notes) == (size > 1)


@pytest.mark.parametrize("size", [1, 3])
def test_indexing_between_the_chunks_that_are_kept(path, monkeypatch, size):
    monkeypatch.setattr(index, "_MOST_KEPT", 5)
    path.write_bytes(riegeli.array_record(in_groups(RECORDS, size)))
    dataset = rs.open(path)
    assert [dataset[row] for row in range(len(RECORDS))] == RECORDS


@pytest.mark.parametrize("codec", [None, "zstd"])
def test_a_group_that_is_read_in_pieces(path, codec):
    records = [random.Random(n).randbytes(n * 400_000) for n in (1, 3, 0, 1)]
    path.write_bytes(riegeli.array_record([records], codec))
    assert list(rs.open(path)) == records and rs.open(path)[3] == records[3]


def test_the_names_of_tfds_and_examples_with_no_schema(tmp_path):
    write(examples := tmp_path / "ours/e.array_record", [{"id": n} for n in range(4)])
    for number, group in enumerate(in_groups(list(rs.open(examples, parse=False)), 2)):
        name = f"x-train.array_record-0000{number}-of-00002"
        (tmp_path / name).write_bytes(riegeli.array_record([group], "zstd"))
    dataset = rs.open(tmp_path / "x-train.array_record")
    assert dataset.format == "arrayrecord" and dataset[[3, 0]] == [{"id": 3}, {"id": 0}]
    (tmp_path / "x-train.array_record-00000-of-00002").unlink()
    assert not rs.verify(tmp_path / "x-train.array_record").ok


def one_chunk(kind, data, plain=1):
    return riegeli.Riegeli().chunk(kind, data, 1, plain).closed()


def wide_zstd(record):
    """Both of its frames state a window of 1 GiB."""
    frames = []
    for content in (riegeli.varint(len(record)), record):
        frame = bytearray(riegeli.varint(len(content)) + bytes.fromhex("28b52ffd 00 a0"))
        for start in range(0, len(content), 2**17):
            block, is_last = content[start : start + 2**17], start + 2**17 >= len(content)
            frame += (len(block) << 3 | is_last).to_bytes(3, "little") + block
        frames.append(frame)
    return one_chunk(b"r", b"z" + bytes([len(frames[0])]) + b"".join(frames), len(record))


def test_a_small_chunk_needs_no_window(path):
    path.write_bytes(wide_zstd(b"abc"))
    assert list(rs.open(path)) == [b"abc"]


UNSUPPORTED = {
    "transposed": one_chunk(b"t", b"abc"),
    "unknown type 113": one_chunk(b"q", b"abc"),
    "codec, 108": one_chunk(b"r", b"l\x01\x01a"),
    "large zstd window": wide_zstd(bytes(2**21)),
    "large brotli window": one_chunk(b"r", b"b\x03" + b"\x01\x11\x1e" * 2),
    "version, 2": riegeli.riegeli([[b"a"]]).closed(version=2),
    "inside gzip": gzip.compress(riegeli.array_record([[b"a"]])),
}


@pytest.mark.parametrize("what", UNSUPPORTED)
def test_what_we_cannot_read_is_not_called_damaged(path, what):
    path.write_bytes(UNSUPPORTED[what])
    with raises(rs.UsageError, f"{what}.* not supported; "):
        dataset = rs.open(path)
        dataset[0]
    (problem,) = rs.verify(path).problems
    assert what in problem.reason and "salvage" not in problem.reason
    assert rs.info(path)[0].state != "damaged"


def test_plain_riegeli_is_told_from_a_cut_file_by_its_name(path):
    for each in (path, other := path.with_suffix(".riegeli")):
        each.write_bytes(riegeli.riegeli([[b"a", b"b"]]))
    with raises(rs.UsageError, "Riegeli without"):
        list(rs.open(other))
    with raises(rs.CorruptDataError, "no footer"):
        list(rs.open(path))
    assert rs.salvage(other, path.with_stem("out")).records == 2
