"""Sizes as people write them, and the division of the memory budget."""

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
# A block has an eighth more room, for its records' offsets and the record that passes its goal.
BLOCK_MARGIN = 8

_SIZE = re.compile(r"([0-9]{1,20}(?:\.[0-9]{1,20})?) *(?:([kmgt])(i?)b|b?)", re.IGNORECASE)
_SMALLEST_BLOCK = 256 * 1024
_LARGEST_BLOCK = 4 * 1024 * 1024
_LARGEST_RUN = 2**30  # a larger one would save nothing, and a kill would cost more
# The heaps' share of the 32 MiB that the writer may add to `memory`.
_FREE_HEAPS = 8 * 1024 * 1024
# A thread's stack, and the scraps in its heap, cannot be charged to a record.
MEMORY_PER_WORKER = 2_000_000
_MOST_WORKERS = 2**20  # so that the compiled queues can count them
_LARGEST_CHUNK = 50 * 2**20
# Each file has a chunk that is filling, and each stream one that is under way. These are for the
# copies that a driver or its HTTP client makes.
_SPARE_CHUNKS = 2
_MOST_STREAMS = 32
_LEAST_BESIDE_UPLOADS = 5_500_000


def parse_size(option: str, size: object) -> int:
    """Bytes. MB is 10**6 and MiB is 2**20."""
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
    streams: int  # chunks under way at once
    cost: int  # against the budget

    @classmethod
    def within(cls, memory: int, shard_size: int | None, files: int) -> Uploads:
        """For that many files at once. Streams beyond the first take up to half of `memory`."""
        needed = (shard_size or 0) * 1.01 / MOST_CHUNKS  # noise grows when it is compressed
        if needed > _LARGEST_CHUNK:
            raise UsageError("a shard in a store has at most 500 GB; lower " + Option("shard_size"))
        wanted = max(min(memory / 24, _LARGEST_CHUNK), needed, SMALLEST_CHUNK)
        chunk_size = math.ceil(wanted / 2**20) * 2**20
        streams = min(max(memory // 2 // chunk_size - files - _SPARE_CHUNKS, 1), _MOST_STREAMS)
        cost = (streams + files + _SPARE_CHUNKS) * chunk_size
        if (least := math.ceil((cost + _LEAST_BESIDE_UPLOADS) / 1e6)) * 10**6 > memory:
            raise UsageError(
                f"uploads go in chunks of {chunk_size >> 20} MiB, which the budget must hold; "
                f"pass " + quoted("memory", f"{least}MB") + " or more"
            )
        return cls(chunk_size, streams, cost)


@dataclass(frozen=True)
class Budget:
    block: int  # the size of a block, and of a file's buffer
    window: int  # pieces in compression
    line: int  # bytes for records, from `write` until the I/O thread has them
    heaps: int  # bytes that the workers have freed and their heaps may keep
    workers: int
    shuffle: int  # bytes for a sorted run, and later for merging the runs

    @classmethod
    def divide(cls, memory: int, workers: int, piece_cost: int, shuffled: bool = False) -> Budget:
        shuffle = min(memory * 3 // 8, _LARGEST_RUN) if shuffled else 0
        memory -= shuffle
        block = min(max(round_end(0, memory // 32), _SMALLEST_BLOCK), _LARGEST_BLOCK)
        workers = min(workers, memory // MEMORY_PER_WORKER, _MOST_WORKERS)
        # Blocks are kept for reuse: those of a full line, one waiting to enter, one that is
        # open and one that is with the disk. The file has two buffers of the same size.
        # Two more are for joining records from the pool.
        padded = block + grain(block)
        blocks = (BLOCKS_IN_LINE + 3) * (padded + block // BLOCK_MARGIN) + 2 * padded
        line = memory - blocks - 2 * block - memory // 8
        window = 0
        if piece_cost:
            window = min(max(memory // 4 // piece_cost, 1), 2 * workers + 2)
            line -= window * piece_cost
        line = max(line, block)  # at the least memory, that takes some of the 32 MiB
        return cls(block, window, line, memory // 8 + _FREE_HEAPS, workers, shuffle)
