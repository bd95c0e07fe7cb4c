"""Compares our files with `support.riegeli`, which conformance checks against array_record."""

import random
import sys
from pathlib import Path
from unittest.mock import Mock

import pytest

import recstream as rs
from recstream._reader.catalogs import loading_lines
from support import riegeli
from support.running import names, write

# The next chunk then starts from 100 bytes before the second block to just after its header.
BEFORE_A_BLOCK = range(65_327, 65_432)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "t.array_record"


def check_bytes(path, records, **options):
    write(path, records, if_exists="overwrite", total=len(records), **options)
    assert path.read_bytes() == riegeli.array_record([[record] for record in records])
    assert list(rs.open(path)) == records


@pytest.mark.parametrize("records", [[], [b""], [b"a" * 127, b"", b"b" * 128, b"c" * 200_000]])
def test_payloads_are_stored_as_they_are(path, records):
    check_bytes(path, records)


def test_a_block_header_may_fall_anywhere_in_a_chunk(path, sample):
    for size in sample(BEFORE_A_BLOCK, 20):
        check_bytes(path, [bytes(size), b"abcdefgh", b"", b"z"])


def test_the_footer_and_the_padding_may_end_anywhere(path, sample):
    for size in sample(riegeli.EDGE_SIZES):
        check_bytes(path, [bytes(size)])


def test_a_footer_that_has_left_memory(path):
    check_bytes(path, [b"%d" % number for number in range(20_000)], memory="8MB")
    assert names(path.parent) == ["_t.array_record.manifest.json", path.name]


def test_zstd_keeps_a_record_plain_unless_it_shrinks(path):
    noise = random.Random(0).randbytes(3000)
    records = [noise, bytes(500_000), b"", b"short", bytes(3_000_000), b"abc" * 100]
    write(path, records, compression="zstd")
    data = path.read_bytes()
    assert len(data) == 2 * riegeli.BLOCK and noise in data and b"short" in data
    assert b"group_size:1," in data and b",zstd:3," in data
    assert list(rs.open(path)) == records and rs.open(path)[[4, 0]] == [records[4], noise]
    assert rs.verify(path, deep=True).ok


def test_zstd_gives_the_same_bytes_with_any_memory_and_workers(path):
    rng = random.Random(0)
    records = [rng.randbytes(rng.randrange(50)) * rng.randrange(200) for _ in range(1500)]
    write(path, records, compression="zstd", memory="8MB", workers=1)
    write(other := path.with_stem("other"), records, compression="zstd", workers=4)
    assert path.read_bytes() == other.read_bytes()


def test_a_name_in_the_style_of_tfds_needs_the_format(tmp_path):
    name = "x-train.array_record-00000-of-00001"
    with pytest.warns(RuntimeWarning, match='for ArrayRecord, pass format="arrayrecord"'):
        write(tmp_path / "unmeant" / name, [b"a"])
    write(tmp_path / name, [b"a"], format="arrayrecord")
    assert (tmp_path / name).read_bytes() == riegeli.array_record([[b"a"]])


def files_given_to_grain(path, monkeypatch):
    monkeypatch.setitem(sys.modules, "grain", grain := Mock())
    exec(loading_lines(str(path))["Grain"], {})
    return grain.sources.ArrayRecordDataSource.call_args.args[0]


@pytest.mark.parametrize("folder", ["plain", "{n} it's [é]"])
def test_the_lines_for_grain_list_every_file(tmp_path, monkeypatch, folder):
    path = tmp_path / folder / "a{0}-1.array_record"
    write(path, [b"a"] * 3, shard_records=1)
    for count in (1, 2):
        write(path, [b"b"] * count, shard_records=1, if_exists="append")
    files = files_given_to_grain(path, monkeypatch)
    assert len(files) == 6 and files == rs.info(path)[0].files

    write(single := path.with_name("b.array_record"), [b"a"])
    assert list(map(Path, files_given_to_grain(single, monkeypatch))) == [single]
