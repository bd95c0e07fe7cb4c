"""Measures a file system's speed with plain large writes, without the writer."""

from __future__ import annotations

import contextlib
import errno
import functools
import mmap
import os
import statistics
import time

from recstream import _platform
from recstream._core.heap import Pages

_BLOCK = 8 << 20
_FIRST_SIZE = 256 << 10
_MOST_GROWTH = 4
_RUNS = 3


def write_and_sync(path: str | os.PathLike[str], size: int, *, direct: bool) -> float:
    """Writes and syncs a file of `size` incompressible bytes. Returns the seconds that took.

    `direct` bypasses the page cache, and rounds `size` up to whole pages. See `takes_direct`.
    """
    if direct and not _platform.O_DIRECT:
        raise OSError(errno.EINVAL, "This system has no direct writes", path)
    block = _noise()
    left = size + (-size % mmap.PAGESIZE if direct else 0)
    flags = os.O_WRONLY | os.O_CREAT | os.O_TRUNC | (_platform.O_DIRECT if direct else 0)
    start = time.perf_counter()
    descriptor = _platform.open(path, flags, 0o666)
    try:
        while left:
            left -= os.write(descriptor, block[:left])
        _platform.fsync(descriptor)
    finally:
        os.close(descriptor)
    return time.perf_counter() - start


def takes_direct(path: str | os.PathLike[str]) -> bool:
    """Whether direct writes work at `path`. The test overwrites and removes that file."""
    try:
        write_and_sync(path, mmap.PAGESIZE, direct=True)
    except OSError as error:
        if error.errno not in (errno.EINVAL, errno.EOPNOTSUPP):
            raise
        return False
    finally:
        with contextlib.suppress(FileNotFoundError):
            os.unlink(path)
    return True


def plain_rate(path: str, seconds: float, most_bytes: int, *, direct: bool) -> float:
    """Measures the write rate at `path` in bytes per second, taking about `seconds`.

    A time limit cannot bound a buffered run, because the page cache accepts in a moment what the
    sync then needs minutes to store. So the size starts small, and grows only as far as the synced
    runs have shown to be safe.
    """

    def timed(size: int) -> float:
        took = write_and_sync(path, size, direct=direct)
        os.unlink(path)
        return took

    end = time.monotonic() + seconds
    latency = timed(mmap.PAGESIZE)
    goal = seconds / (_RUNS + 1)
    size = _FIRST_SIZE
    times = [timed(size)]
    # Allow extra time when syncs are slow, or their latency would look like a low transfer rate.
    while size + mmap.PAGESIZE <= most_bytes and time.monotonic() < end + 4 * latency:
        growth = min(_MOST_GROWTH, goal / max(times[0] - latency, 1e-6))
        if growth < 1.5:
            break
        size = min(int(size * growth), most_bytes) // mmap.PAGESIZE * mmap.PAGESIZE
        times = [timed(size)]
    while len(times) < _RUNS and time.monotonic() + times[-1] / 2 < end:
        times.append(timed(size))
    return size / statistics.median(times)


@functools.cache
def _noise() -> memoryview:
    """Returns random bytes, in huge pages if possible. Small pages can halve a fast disk's rate."""
    block = memoryview(Pages(_BLOCK))
    block[:] = os.urandom(_BLOCK)
    return block
