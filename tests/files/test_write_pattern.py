"""The offsets of a writer's large writes, and how often their bytes are copied."""

import os

import h5py
import numpy as np
import pytest

import recstream as rs
from recstream._cli.bench.disk import takes_direct
from recstream._core.buffers import address_of
from recstream._formats.hdf5.columns import Chunks
from recstream._formats.hdf5.shard import HDF5Shard
from recstream._io import sink
from recstream._io.checksum import Checksum
from recstream._io.local import LocalFile
from support.running import write

pytestmark = pytest.mark.usefixtures("quick_syncs")

SIZE = 24_000_000


def write_rows(path, format, width=784):
    rows = np.zeros((SIZE // width, width), np.uint8)
    schema = {"x": rs.Array("uint8", width), "y": "uint8"}
    with rs.RecordWriter(path, schema, format=format) as writer:
        writer.write_batch({"x": rows, "y": rows[:, 0]})


@pytest.fixture
def appended(monkeypatch):
    """The offsets at which the writes of the largest file end."""

    def append(file, views, aligned, real=LocalFile.append):
        real(file, views, aligned)
        if not file.path.endswith("y-idx1-ubyte"):
            ends.append(file._size)

    ends = []
    monkeypatch.setattr(LocalFile, "append", append)
    monkeypatch.setattr("recstream._writer.io_thread._IDLE_SECONDS", 60)
    return ends


@pytest.mark.parametrize("format", ["tfrecord", "hdf5", "idx"])
@pytest.mark.parametrize("width", [101, 110_001, 1_300_001])
def test_all_writes_but_the_last_end_on_round_offsets(tmp_path, appended, format, width):
    write_rows(tmp_path / "t", format, width)
    assert len(appended) > 4 and not any(end % (512 << 10) for end in appended[:-1])


@pytest.mark.parametrize("size", [3_000, 20_000, 50_000])
def test_records_from_the_pool_make_no_small_direct_writes(tmp_path, appended, size):
    if not takes_direct(tmp_path / "probe"):
        pytest.skip("no direct writes here")
    with rs.RecordWriter(tmp_path / "t", workers=2) as writer:
        writer.write_many([size] * (SIZE // size), bytes)
    assert 4 < len(appended) < 20 and not any(end % (512 << 10) for end in appended[:-1])


@pytest.mark.parametrize("size", [100, 110_000])
def test_payloads_are_written_from_their_blocks(tmp_path, appended, monkeypatch, size):
    def copy_from(source, out, skip, real=sink.copy_from):
        copied.append(len(out))
        real(source, out, skip)

    copied = []
    monkeypatch.setattr(sink, "copy_from", copy_from)
    write(tmp_path / "t", [bytes(size)] * (SIZE // size))
    assert appended[:5] == [count * (4 << 20) for count in range(1, 6)]
    assert sum(copied) < SIZE / 20


@pytest.mark.parametrize("size", [100, 110_000])
def test_the_pieces_of_a_write_meet_on_round_offsets(tmp_path, appended, monkeypatch, size):
    def append(file, views, aligned, real=LocalFile.append):
        if len(views) == 2:
            seams.append((file._size + len(views[0]), address_of(views[1])))
        real(file, views, aligned)

    seams = []
    monkeypatch.setattr(LocalFile, "append", append)
    write(tmp_path / "t", [bytes(size)] * (SIZE // size))
    assert len(seams) > 3 and not np.any(np.array(seams) % (64 << 10))


@pytest.mark.parametrize("buffer_size", [64 << 10, 4 << 20, 64 << 20])
def test_a_view_that_is_small_for_its_buffer_is_written_once(tmp_path, buffer_size):
    file = LocalFile(str(tmp_path / "t"), os.O_WRONLY | os.O_CREAT)
    file.takes_direct = False
    stream, data = sink.Sink(file, "t", buffer_size, Checksum()), os.urandom(141_000)
    stream.write(data[:1000])
    stream.write(data[1000:])
    stream.finish()
    assert (tmp_path / "t").read_bytes() == data


def test_hdf5_gathers_only_the_rows_that_end_a_block(tmp_path, appended, monkeypatch):
    def gather(chunks, size, copy, skip=0, real=Chunks.gather):
        gathered.append(size - skip)
        return real(chunks, size, copy, skip)

    gathered = []
    monkeypatch.setattr(Chunks, "gather", gather)
    write_rows(tmp_path / "t", "hdf5")
    assert 0 < sum(gathered) < SIZE / 10


@pytest.mark.parametrize(("width", "most"), [(300_000, 1), (6_000_000, 0)])
def test_hdf5_keeps_at_most_one_block_and_no_large_one(tmp_path, monkeypatch, width, most):
    def append(shard, block, start, stop, real=HDF5Shard.append):
        blocks.add(block)
        real(shard, block, start, stop)
        kept.append(sum(block.views > 0 for block in blocks))

    blocks, kept = set(), []
    monkeypatch.setattr(HDF5Shard, "append", append)
    rows = np.random.default_rng(0).integers(0, 256, (6, width), np.uint8)
    with rs.RecordWriter(tmp_path / "t.h5", {"x": rs.Array("uint8", width)}) as writer:
        for row in rows:
            writer.write({"x": row})
            writer.flush()
    assert max(kept) == most
    with h5py.File(tmp_path / "t.h5") as file:
        assert np.array_equal(file["x"], rows)
