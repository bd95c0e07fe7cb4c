"""Measures Megatron's format: write speed relative to plain writes, memory, and read speed.

python bench/megatron_format.py [speed] [memory] [reading]
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from functools import partial

import numpy as np
import pyarrow as pa

import recstream as rs
from disk import output_root, plain_writers, sync
from script import main

ROUNDS = 5
IN_A_TABLE = 8  # copies of the documents in one Arrow table
TARGET = 0.8  # share of the speed of plain writes
SIZE, MOST = 2_000_000_000, 2_000_000  # maximum bytes of tokens, and maximum documents
SCHEMA = {"tokens": rs.Array("int32", (None,))}

GROWTH = """
import re, sys, numpy as np, recstream as rs
record = {"tokens": np.arange(8, dtype=np.uint16)}
with rs.RecordWriter(sys.argv[1], format="megatron", checkpoint_seconds=1) as writer:
    for _ in range(int(sys.argv[2])):
        writer.write(record)
print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""


def documents(mean):
    """Returns documents of `mean` tokens on average, and the number of times to repeat them.

    The documents total 4 MB, so they stay in the CPU cache, as a tokenizer's fresh output would.
    """
    rng = np.random.default_rng(0)
    lengths = rng.integers(mean // 2, mean * 3 // 2 + 1, 1_000_000 // mean)
    arrays = [rng.integers(0, 100_000, length, np.int32) for length in lengths]
    repeats = min(SIZE // sum(array.nbytes for array in arrays), MOST // len(arrays))
    return arrays, repeats - repeats % IN_A_TABLE


def one_by_one(arrays, repeats, path):
    with rs.RecordWriter(path, SCHEMA, format="megatron") as writer:
        for _ in range(repeats):
            for array in arrays:
                writer.write({"tokens": array})
    return writer.stats.bytes_written


def table_of(arrays):
    offsets = np.cumsum([0, *map(len, arrays)], dtype=np.int32)
    return pa.table({"tokens": pa.ListArray.from_arrays(offsets, np.concatenate(arrays))})


def in_batches(table, repeats, path):
    with rs.RecordWriter(path, SCHEMA, format="megatron") as writer:
        for _ in range(repeats):
            writer.write_batch(table)


def by_hand(arrays, repeats, path):
    """A short script that keeps the index in memory, as Megatron's own builder does."""
    lengths = []
    with open(f"{path}.bin", "wb", buffering=2**20) as file:
        for _ in range(repeats):
            for array in arrays:
                file.write(array)
                lengths.append(len(array))
    sizes = np.int64(lengths) * 4
    with open(f"{path}.idx", "wb") as file:
        for section in (np.int32(lengths), sizes.cumsum() - sizes, np.arange(len(sizes) + 1)):
            file.write(section)
    sync(f"{path}.bin")
    sync(f"{path}.idx")


def timed(write):
    with tempfile.TemporaryDirectory(dir=output_root()) as folder:
        start = time.perf_counter()
        result = write(os.path.join(folder, "t"))
        return time.perf_counter() - start, result


def speed(means=(128, 1024, 65_536)):
    for mean in means:
        arrays, repeats = documents(mean)
        ours = {
            "write": partial(one_by_one, arrays, repeats),
            "write_batch": partial(
                in_batches, table_of(arrays * IN_A_TABLE), repeats // IN_A_TABLE
            ),
            "by hand": partial(by_hand, arrays, repeats),
        }
        size = timed(ours["write"])[1]
        ways = ours | (plain := plain_writers(size))
        rounds = [{name: timed(write)[0] for name, write in ways.items()} for _ in range(ROUNDS)]
        took = {name: statistics.median(each[name] for each in rounds) for name in ways}
        best = min(took[name] for name in plain)
        shares = ", ".join(f"{name} {best / took[name]:.2f}" for name in ours)
        print(
            f"{mean:,} tokens a document: {len(arrays) * repeats / took['write']:,.0f} a second. "
            f"Of plain writes at {size / best / 1e6:,.0f} MB/s (target {TARGET}): {shares}",
            flush=True,
        )


def memory():
    for count in (1_000_000, 10_000_000):
        command = [sys.executable, "-c", GROWTH]
        _, peak = timed(
            lambda path, c=command, n=count: subprocess.check_output([*c, path, str(n)])
        )
        print(f"{count:,} documents in one pair: a peak of {int(peak) / 1024:.1f} MiB", flush=True)


def reading():
    arrays, _ = documents(1024)

    def read(path):
        one_by_one(arrays, 50, path)
        dataset = rs.open(path)
        rows = np.random.default_rng(0).integers(0, len(dataset), 10_000).tolist()
        ways = {"in order": lambda: dataset, "at random": lambda: map(dataset.__getitem__, rows)}
        for name, records in ways.items():
            start = time.perf_counter()
            count = sum(1 for _ in records())
            print(f"Read {name}: {count / (time.perf_counter() - start):,.0f} documents a second")

    timed(read)


if __name__ == "__main__":
    main(__doc__, speed, memory, reading)
