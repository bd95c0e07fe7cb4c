"""Compares recstream's ArrayRecord with the array_record library, and with plain writes.

python bench/arrayrecord_format.py [small] [large] [zstd] [reading] [memory]
"""

import os
import random
import tempfile
from functools import partial
from itertools import cycle, islice

from array_record.python.array_record_module import ArrayRecordReader, ArrayRecordWriter

import recstream as rs
from disk import output_root, plain_writers, sync
from memory import ALLOWANCE, MB, MIB, in_fresh_process, reset_peak, resident
from script import main, medians

ROUNDS = 3
BUDGET = 32 * MB
LEAST, OF_THE_DISK = 1.5, 0.85
PLAIN = "group_size:1,uncompressed"
NAME = "data.array_record"


def payloads(size, compressible=False):
    """Returns a few megabytes of payloads. A compressible one is a third noise, and then zeros."""
    rng, noise = random.Random(0), size // 3 if compressible else size
    return [rng.randbytes(noise).ljust(size, b"\0") for _ in range(2 * MB // size + 1)]


def ours(records, count, path, **options):
    with rs.RecordWriter(path, **options) as writer:
        for record in islice(cycle(records), count):
            writer.write(record)


def theirs(records, count, options, path):
    writer = ArrayRecordWriter(path, options)
    for record in islice(cycle(records), count):
        writer.write(record)
    writer.close()
    sync(path)


def race(title, count, contenders):
    """Returns the speedup of the first contender, recstream, over each of the others."""
    (_, own), *others = medians(contenders, ROUNDS, NAME, between=os.sync).items()
    ratios = {name: seconds / own for name, seconds in others}
    shown = ", ".join(f"{ratio:.2f}x {name}" for name, ratio in ratios.items())
    print(f"{title}: {count / own:,.0f} a second, {shown}", flush=True)
    return ratios


def writing(size, count):
    """Returns True if recstream misses the target."""
    records = payloads(size)
    with tempfile.TemporaryDirectory(dir=output_root()) as folder:
        ours(records, count, path := os.path.join(folder, NAME))
        plain = plain_writers(os.path.getsize(path))
    contenders = {
        "ours": partial(ours, records, count),
        "ArrayRecordWriter": partial(theirs, records, count, PLAIN),
        **{f"{name} plain writes": write for name, write in plain.items()},
    }
    peer, *of_disk = race(f"{size:,}-byte payloads", count, contenders).values()
    return peer < LEAST and min(of_disk) < OF_THE_DISK


def small():
    writing(100, 500_000)
    return writing(784, 500_000)


def large():
    writing(10_000, 50_000)
    writing(110_000, 5_000)
    writing(4_000_000, 130)


def zstd():
    for size, count in [(784, 100_000), (110_000, 3_000)]:
        records = payloads(size, compressible=True)
        contenders = {
            "ours": partial(ours, records, count, compression="zstd"),
            "ArrayRecordWriter": partial(theirs, records, count, "group_size:1,zstd:3"),
        }
        race(f"{size:,}-byte payloads, zstd", count, contenders)


def reading(count=100_000):
    """Reads array_record's own files from the page cache. Indexing uses Grain's reader options."""
    rows = random.Random(0).choices(range(count), k=10_000)

    def our_loop(path, _):
        assert sum(1 for _ in rs.open(path)) == count

    def their_loop(path, _):
        reader = ArrayRecordReader(path)
        for _ in range(count):
            reader.read()

    def our_rows(path, _):
        dataset = rs.open(path)
        for row in rows:
            dataset[row]

    def their_rows(path, _):
        reader = ArrayRecordReader(path, "readahead_buffer_size:0", file_reader_buffer_size=32768)
        for row in rows:
            reader.read([row])

    for options in (PLAIN, "group_size:1,zstd:3"):
        with tempfile.TemporaryDirectory(dir=output_root()) as folder:
            theirs(payloads(784, True), count, options, path := os.path.join(folder, NAME))
            for title, records, own, other in [
                ("in order", count, our_loop, their_loop),
                ("by index", len(rows), our_rows, their_rows),
            ]:
                contenders = {"ours": partial(own, path), "ArrayRecordReader": partial(other, path)}
                race(f"Reading {options} {title}", records, contenders)


def growth(run, *arguments, **options):
    before = reset_peak()
    run(*arguments, **options)
    return (resident("VmHWM") - before) / MIB


def index_and_verify(path, count):
    dataset = rs.open(path)
    assert len(dataset) == count and len(dataset[random.sample(range(count), 1000)]) == 1000
    assert rs.verify(path).records == count


def memory():
    """Deletes the manifest, so that `verify` checks each chunk and compares with the footer."""
    most = 0
    for count in (1_000_000, 10_000_000):
        with tempfile.TemporaryDirectory(dir=output_root()) as folder:
            path, records = os.path.join(folder, NAME), [bytes(16)]
            written = in_fresh_process(growth, ours, records, count, path, memory=BUDGET)
            os.remove(os.path.join(folder, f"_{NAME}.manifest.json"))
            read = in_fresh_process(growth, index_and_verify, path, count)
        print(
            f"{count:,} records in one file: writing with memory=32MB adds {written:.0f} MiB, "
            f"and indexing and verifying {read:.0f} MiB",
            flush=True,
        )
        most = max(most, written * MIB)
    return most > BUDGET + ALLOWANCE


if __name__ == "__main__":
    main(__doc__, small, large, zstd, reading, memory)
