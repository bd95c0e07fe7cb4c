"""What a file system takes from plain large writes, without the writer."""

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
    """Puts `size` incompressible bytes in a file on stable storage. Returns the seconds it took.

    `direct` bypasses the page cache, and rounds `size` up to whole pages; see `takes_direct`.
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
    """Whether direct writes work at `path`, which it overwrites and removes."""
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
    """The bytes a second that `path` takes, found in about `seconds`.

    No clock can bound a buffered run: the page cache takes in a moment what the sync then needs
    minutes for. So the size starts small, and grows only as far as synced runs have shown is safe.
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
    # A slow sync excuses some lateness, or it would pass for a slow transfer.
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
    """In huge pages if it can be: from small ones, a fast disk may take only half as much."""
    block = memoryview(Pages(_BLOCK))
    block[:] = os.urandom(_BLOCK)
    return block
