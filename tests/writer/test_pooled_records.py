"""What a record from the pool costs in calls, and how results are stored together."""

import sys
import threading

import pytest

import recstream as rs
from recstream._core.block import Block
from recstream._core.buffers import address_of
from recstream._core.crc import crc32c
from recstream._formats.tfrecord.format import TFRecord
from recstream._pipeline.line import Line
from recstream._writer.jobs import Encoded, Joiner
from recstream._writer.shards import Shards
from support.images import encoded, exif_block
from support.samples import photo


@pytest.mark.skipif(sys.platform == "win32", reason="opening a file takes Python there")
@pytest.mark.parametrize("format", ["JPEG", "PNG"])
@pytest.mark.parametrize("max_side", [None, 20])
def test_a_plain_image_takes_few_python_calls(tmp_path, format, max_side):
    """The I/O thread's calls are left to the benchmark, since they depend on timing."""
    paths = [str(tmp_path / str(number)) for number in range(40)]
    for number, path in enumerate(paths):  # of different sizes, so that no cache can help
        with open(path, "wb") as file:
            file.write(encoded(format, photo(0, 30, 30 + number), exif=exif_block(1)))
    calls = []

    def count(frame, event, argument):
        if event == "call" and threading.get_ident() != io_thread:
            calls.append(frame.f_code.co_name)

    schema = {
        "image": rs.Image(max_side=max_side, describe=True),
        "label": rs.Label(["a", "b"]),
        "name": "str",
    }
    with rs.RecordWriter(tmp_path / "t", schema, workers=1) as writer:
        io_thread = writer._intake._io.ident
        threading.setprofile(count)
        try:
            writer.write({"image": paths[0], "label": 0, "name": ""})
            writer.flush()
            calls.clear()
            sys.setprofile(count)
            for path in paths:
                writer.write({"image": path, "label": "b", "name": path})
            writer.flush()
        finally:
            sys.setprofile(None)
            threading.setprofile(None)
    assert 3 <= len(calls) / len(paths) <= 11, calls


def result(payload):
    return Encoded(TFRecord().payload_encoder().pack(payload, lambda size: None), (payload,))


def line_of(*results):
    line = Line(10**6, workers=8, batch=2048)
    for each in results:
        place = line.enter(1)
        if each is not None:
            line.fill(place, each)
    return line


@pytest.mark.parametrize("obstacle", [None, ValueError(), result(bytes(2000))])
def test_results_are_joined_up_to_one_that_is_missing_other_or_too_large(obstacle):
    parts = [result(b"one"), result(b""), result(b"three" * 99)]
    joined = Joiner(2048, 64).join(line_of(*parts, obstacle, result(b"later")), parts[0], 70)
    assert address_of(joined.block) % 64 == 6
    assert joined.notes == (b"one", b"", b"three" * 99)
    for number, part in enumerate(parts):
        assert joined.block.view(number, number + 1) == memoryview(part.block)
    assert joined.block.checksum(0, 3) == crc32c(b"".join(part.block for part in parts))


def test_a_block_that_the_disk_has_is_not_filled_again():
    joiner, with_the_disk, expected = Joiner(2048, 64), [], []
    for payload in (b"a", b"b", b"c", b"d"):
        parts = [result(payload), result(payload * 2)]
        with_the_disk.append(memoryview(joiner.join(line_of(*parts), parts[0], 0).block))
        expected.append(b"".join(part.block for part in parts))
    assert with_the_disk == expected


def test_a_lone_result_is_not_copied():
    lone = Encoded(Block(10), ())
    assert Joiner(2048, 64).join(line_of(lone), lone, 0) is lone


@pytest.mark.parametrize("fn", [None, bytes], ids=["cheap", "pooled"])
def test_a_failed_run_does_not_finish_the_other_shards_of_a_block(tmp_path, monkeypatch, fn):
    finished, finish = [], Shards._finish
    writer = rs.RecordWriter(tmp_path / "t", shard_records=1, workers=1)

    def finish_and_fail(shards, shard):
        finished.append(finish(shards, shard))
        if len(finished) == 3:
            writer._intake._fail(OSError("from elsewhere"))

    monkeypatch.setattr(Shards, "_finish", finish_and_fail)
    with pytest.raises(OSError, match="from elsewhere"), writer:
        writer.write_many([b"record"] * 30, fn)
    assert len(finished) == 3
