"""Parses sizes such as "256MB", and divides up the memory budget."""

from __future__ import annotations

import math
import numbers
import re
from dataclasses import dataclass

from recstream._io.folder import MOST_CHUNKS, SMALLEST_CHUNK
from recstream._io.sink import grain, round_end
from recstream._message import Option, quoted
from recstream._wording import preview
from recstream.errors import UsageError

SMALLEST_MEMORY = 8_000_000
BLOCKS_IN_LINE = 3
# A block has an extra eighth of room, for its records' offsets and for the record that overshoots
# its target size.
BLOCK_MARGIN = 8

_SIZE = re.compile(r"([0-9]{1,20}(?:\.[0-9]{1,20})?) *(?:([kmgt])(i?)b|b?)", re.IGNORECASE)
_SMALLEST_BLOCK = 256 * 1024
_LARGEST_BLOCK = 4 * 1024 * 1024
_LARGEST_RUN = 2**30  # a larger sorted run would save nothing, and a kill would lose more
# The worker heaps' share of the 32 MiB by which the writer may exceed `memory`.
_FREE_HEAPS = 8 * 1024 * 1024
# Covers a thread's stack and heap fragmentation, which cannot be charged to any record.
MEMORY_PER_WORKER = 2_000_000
_MOST_WORKERS = 2**20  # so that the compiled queues can count them
_LARGEST_CHUNK = 50 * 2**20
# Each file has one upload chunk being filled, and each stream has one being sent. The spare chunks
# cover the copies that a driver or its HTTP client makes.
_SPARE_CHUNKS = 2
_MOST_STREAMS = 32
_LEAST_BESIDE_UPLOADS = 5_500_000


def parse_size(option: str, size: object) -> int:
    """Returns a size in bytes. MB is 10**6 and MiB is 2**20."""
    count = 0
    if isinstance(size, str) and (match := _SIZE.fullmatch(size.strip())):
        number, prefix, binary = match.groups()
        power = "kmgt".index(prefix.lower()) + 1 if prefix else 0
        whole, _, decimals = number.partition(".")
        count = int(whole + decimals) * (1024 if binary else 1000) ** power // 10 ** len(decimals)
    elif isinstance(size, numbers.Real) and not isinstance(size, bool) and float(size).is_integer():
        count = int(float(size))
    if count <= 0:
        raise UsageError(
            Option(option)
            + f' must be a positive number of bytes, or a size such as "256MB" or "1.5GiB", '
            f"not {preview(size)}"
        )
    return count


@dataclass(frozen=True)
class Uploads:
    chunk_size: int
    streams: int  # upload chunks in flight at once
    cost: int  # bytes charged to the memory budget

    @classmethod
    def within(cls, memory: int, shard_size: int | None, files: int) -> Uploads:
        """Plans uploads for `files` open files. Extra streams use up to half of `memory`."""
        needed = (shard_size or 0) * 1.01 / MOST_CHUNKS  # random data grows when compressed
        if needed > _LARGEST_CHUNK:
            raise UsageError(
                "a shard in an object store can be at most 500 GB; lower " + Option("shard_size")
            )
        wanted = max(min(memory / 24, _LARGEST_CHUNK), needed, SMALLEST_CHUNK)
        chunk_size = math.ceil(wanted / 2**20) * 2**20
        streams = min(max(memory // 2 // chunk_size - files - _SPARE_CHUNKS, 1), _MOST_STREAMS)
        cost = (streams + files + _SPARE_CHUNKS) * chunk_size
        if (least := math.ceil((cost + _LEAST_BESIDE_UPLOADS) / 1e6)) * 10**6 > memory:
            raise UsageError(
                f"upload chunks of {chunk_size >> 20} MiB must fit in the memory budget; "
                f"pass " + quoted("memory", f"{least}MB") + " or more"
            )
        return cls(chunk_size, streams, cost)


@dataclass(frozen=True)
class Budget:
    block: int  # the size of a block, and of a file's buffer
    window: int  # the number of pieces being compressed at once
    line: int  # bytes for records, from `write` until the I/O thread has them
    heaps: int  # bytes of freed memory that the workers' heaps may keep
    workers: int
    shuffle: int  # bytes for a sorted run, and later for merging the runs

    @classmethod
    def divide(cls, memory: int, workers: int, piece_cost: int, shuffled: bool = False) -> Budget:
        shuffle = min(memory * 3 // 8, _LARGEST_RUN) if shuffled else 0
        memory -= shuffle
        block = min(max(round_end(0, memory // 32), _SMALLEST_BLOCK), _LARGEST_BLOCK)
        workers = min(workers, memory // MEMORY_PER_WORKER, _MOST_WORKERS)
        # These blocks are kept for reuse: enough for a full line, one waiting to enter the line,
        # one open, and one being written to disk. The file has two buffers of the same size. Two
        # more blocks are for joining records from the thread pool.
        padded = block + grain(block)
        blocks = (BLOCKS_IN_LINE + 3) * (padded + block // BLOCK_MARGIN) + 2 * padded
        line = memory - blocks - 2 * block - memory // 8
        window = 0
        if piece_cost:
            window = min(max(memory // 4 // piece_cost, 1), 2 * workers + 2)
            line -= window * piece_cost
        line = max(line, block)  # at the minimum `memory`, this uses some of the extra 32 MiB
        return cls(block, window, line, memory // 8 + _FREE_HEAPS, workers, shuffle)
