"""The benchmarks' output folder, and plain writes that measure the speed of its disk."""

import os
from functools import partial
from pathlib import Path

from recstream._cli.bench.disk import takes_direct, write_and_sync


def output_root():
    root = Path(os.environ.get("BENCH_DIR") or Path(__file__).parents[1] / "build" / "bench")
    root.mkdir(parents=True, exist_ok=True)
    return root.resolve()


def sync(path):
    """Syncs a closed file and its folder to disk."""
    for name in (path, os.path.dirname(path)):
        descriptor = os.open(name, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def plain_writers(size):
    """Returns functions that write and sync `size` bytes in large blocks, keyed by I/O mode."""

    def write(path, direct):
        write_and_sync(path, size, direct=direct)
        sync(os.path.dirname(path))

    ways = {"buffered": False} | ({"direct": True} if takes_direct(output_root() / "probe") else {})
    return {name: partial(write, direct=direct) for name, direct in ways.items()}
