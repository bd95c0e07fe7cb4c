import errno
import os
import random
import zlib
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import crc32c
import numpy as np
import pytest

from recstream import _platform
from recstream._core.buffers import copy_from
from recstream._io.checksum import Checksum
from recstream._io.deflate import PIECE_SIZE, Deflater, _deflate
from recstream._io.folder import ALIGNMENT
from recstream._io.local import LocalFile, LocalFolder
from recstream._io.sink import Sink
from recstream._pipeline.pool import Pool


def open_sink(folder, name="file"):
    return Sink(
        LocalFolder(str(folder)).create(name), name, 256 * 1024, Checksum(with_prefixes=True)
    )


def write_at_random(sink, seed):
    rng = random.Random(seed)
    source = np.frombuffer(rng.randbytes(1 << 20), np.uint8)
    written = b""
    for _ in range(30):
        in_phase = (sink.size - source.ctypes.data) % ALIGNMENT
        start = rng.choice([in_phase, rng.randrange(ALIGNMENT)])
        size = rng.choice([0, 1, 4095, 4096, 128 * 1024, rng.randrange(600_000)])
        data = source[start : start + size].data
        if rng.random() < 0.3:
            sink.write_with(size, partial(copy_from, data))
        else:
            sink.write(data)
        written += source[start : start + size].tobytes()
    return written


def is_direct(descriptor):
    fcntl = pytest.importorskip("fcntl")
    return fcntl.fcntl(descriptor, fcntl.F_GETFL) & _platform.O_DIRECT


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("disk", ["real", "short writes", "no direct writes"])
def test_any_writes_arrive_whole(tmp_path, request, monkeypatch, seed, disk):
    def pwritev(descriptor, views, offset, real=_platform.pwritev):
        if disk == "no direct writes" and is_direct(descriptor):
            raise OSError(errno.EINVAL, "Invalid argument")
        return real(descriptor, [views[0][:102_400]] if disk == "short writes" else views, offset)

    if disk != "real":
        request.getfixturevalue("faults")
        monkeypatch.setattr(_platform, "pwritev", pwritev)
    sink = open_sink(tmp_path)
    written = write_at_random(sink, seed)
    staged = sink.finish()
    assert (tmp_path / "file").read_bytes() == written
    assert (staged.size, staged.crc32c) == (len(written), crc32c.crc32c(written))


def test_the_error_of_a_write_under_way_is_raised_by_sync(tmp_path):
    (tmp_path / "file").touch()
    sink = Sink(LocalFile(str(tmp_path / "file"), os.O_RDONLY), "file", 256 * 1024, Checksum())
    sink.write(bytes(256 * 1024))
    with pytest.raises(OSError) as caught:
        sink.finish()
    code = errno.EACCES if os.name == "nt" else errno.EBADF
    assert (caught.value.errno, caught.value.filename) == (code, str(tmp_path / "file"))


def test_a_sync_along_the_way_that_fails_once_is_not_forgotten(tmp_path, faults, monkeypatch):
    def before(call, name):
        if call == "fsync":
            faults.heal()
            raise OSError(errno.EIO, "Input/output error")

    monkeypatch.setattr(_platform, "O_DIRECT", 0)
    sink = open_sink(tmp_path)
    faults.before = before
    sink.write(bytes(9 << 20))
    sink.write(bytes(1 << 20))
    assert ("fsync", "file") in faults.log
    with pytest.raises(OSError, match="Input/output"):
        sink.finish()


@pytest.mark.parametrize(("disk", "syncs"), [("direct", 1), ("buffered", 3), ("refusing", 3)])
def test_only_writes_through_the_page_cache_are_synced_on_the_way(
    tmp_path, faults, monkeypatch, disk, syncs
):
    def set_direct(descriptor, direct):
        if disk == "refusing":
            raise OSError(errno.EINVAL, "Invalid argument")

    monkeypatch.setattr(_platform, "O_DIRECT", disk != "buffered")
    monkeypatch.setattr(_platform, "set_direct", set_direct)
    sink = open_sink(tmp_path)
    for _ in range(20):
        sink.write(bytes(1 << 20))
    sink.finish()
    assert faults.log.count(("fsync", "file")) == syncs
    assert faults.log[-2:] == [("fsync", "file"), ("stat", "file")]


def test_a_patch_does_not_wait_for_the_disk(tmp_path, faults):
    sink = open_sink(tmp_path)
    sink.write(bytes(1 << 20))
    faults.log.clear()
    sink.patch(5, b"\0", b"x")
    assert not faults.log
    sink.finish()
    assert (tmp_path / "file").read_bytes()[:7] == b"\0\0\0\0\0x\0"


@pytest.mark.parametrize("seed", range(4))
def test_patches_anywhere_keep_the_checksum_true(tmp_path, seed):
    rng = random.Random(seed)
    sink = open_sink(tmp_path)
    expected = bytearray(write_at_random(sink, seed))
    for offset in [0, *rng.sample(range(len(expected) - 5000), 100), len(expected) - 5000]:
        new = rng.randbytes(5000)
        sink.patch(offset, bytes(expected[offset : offset + 5000]), new)
        expected[offset : offset + 5000] = new
    assert sink.finish().crc32c == crc32c.crc32c(expected)
    assert (tmp_path / "file").read_bytes() == expected


@pytest.mark.parametrize(("container", "wbits"), [("gzip", 31), ("zlib", 15)])
@pytest.mark.parametrize("size", [0, 1, PIECE_SIZE - 1, PIECE_SIZE, 5 * PIECE_SIZE + 1])
def test_deflate_gives_one_stream_however_it_is_fed(tmp_path, container, wbits, size):
    data = np.random.default_rng(size).integers(0, 20, size, np.uint8).tobytes()
    outputs = set()
    for workers, window, step in [(1, 1, 1000), (4, 6, 10**7)]:
        pool = Pool(workers)
        deflater = Deflater(open_sink(tmp_path, str(step)), container, pool, window)
        for start in range(0, size, step):
            deflater.write(data[start : start + step])
        deflater.finish()
        pool.stop()
        outputs.add((tmp_path / str(step)).read_bytes())
    (output,) = outputs
    stream = zlib.decompressobj(wbits)
    assert stream.decompress(output) == data
    assert stream.eof and not stream.unused_data
    assert len(output) < 0.8 * size + 100


def test_a_piece_deflates_alike_in_any_thread():
    # Each thread allocates at other addresses, and these inputs expose any dependence on that.
    starts = np.random.default_rng(0).integers(0, 256, (20_000, 12), np.uint8)
    pieces = [bytearray(bytes(start) + bytes(start[2:]) + bytes(600)) for start in starts]
    with ThreadPoolExecutor(1) as executor:
        assert list(executor.map(_deflate, pieces)) == list(map(_deflate, pieces))
