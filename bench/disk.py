"""Where the benchmarks write, and what that file system can take."""

import mmap
import os
import tempfile
from pathlib import Path

BLOCK = 4 << 20


def output_root():
    root = Path(os.environ.get("BENCH_DIR") or Path(__file__).parents[1] / "build" / "bench")
    root.mkdir(parents=True, exist_ok=True)
    return root.resolve()


def sync(path):
    """Puts a closed file, and its name, on stable storage."""
    for name in (path, os.path.dirname(path)):
        descriptor = os.open(name, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def plain_writer(size, *, direct):
    """A function that writes and syncs `size` bytes in large blocks, or None if it cannot."""
    if direct and not _takes_direct_writes():
        return None
    flags = os.O_WRONLY | os.O_CREAT | (os.O_DIRECT if direct else 0)
    block = memoryview(mmap.mmap(-1, BLOCK))
    block[:] = os.urandom(BLOCK)

    def write(path):
        with open(os.open(path, flags), "wb", buffering=0) as file:
            left = size + -size % mmap.PAGESIZE
            while left:
                left -= file.write(block[:left])
        sync(path)

    return write


def _takes_direct_writes():
    with tempfile.NamedTemporaryFile(dir=output_root()) as file:
        try:
            os.close(os.open(file.name, os.O_WRONLY | os.O_DIRECT))
        except (AttributeError, OSError):
            return False
    return True
