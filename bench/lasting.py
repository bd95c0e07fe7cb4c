"""Compares checkpoints, appends and shuffles with an ordinary write in the same run.

Each shuffle runs in a fresh process that may open only 32 files. Needs Linux, and twice
`--gigabytes` of disk space. Exits with 1 if a target is missed.
"""

import argparse
import os
import resource
import statistics
import sys
import tempfile
import time
import warnings
from functools import partial
from itertools import cycle, islice
from pathlib import Path

import numpy as np

import recstream as rs
from disk import output_root
from memory import ALLOWANCE, MIB, in_fresh_process, reset_peak, resident
from recstream._writer.shards import Shards

PAYLOAD = 110_000


def payloads(count, size=PAYLOAD):
    rng = np.random.default_rng(0)
    return islice(cycle([rng.bytes(size) for _ in range(64)]), count)


def volumes(count):
    rng = np.random.default_rng(0)
    some = [rng.integers(0, 4000, (32, 40, 40), np.int16) for _ in range(16)]
    return ({"volume": some[n % 16], "step": n} for n in range(count))


def timed(name, records, **options):
    """Writes the records. Returns the seconds taken and the growth of peak resident memory."""
    with tempfile.TemporaryDirectory(dir=output_root()) as folder:
        records = records()
        os.sync()
        before, start = reset_peak(), time.perf_counter()
        with rs.RecordWriter(Path(folder, name), **options) as writer:
            writer.write_many(records)
        return time.perf_counter() - start, resident("VmHWM") - before


def with_few_descriptors(*arguments, **options):
    resource.setrlimit(resource.RLIMIT_NOFILE, (32, 32))
    return timed(*arguments, **options)


def medians(rounds, contenders):
    """Runs the contenders in alternation, and returns the medians of each one's results."""
    results = [[run() for run in contenders] for _ in range(rounds)]
    return [
        list(map(statistics.median, zip(*each, strict=True))) for each in zip(*results, strict=True)
    ]


def checkpoints(rounds, gigabytes):
    """Takes a checkpoint every two seconds, so that the cost shows above the noise.

    The cost is the time added to the whole run. Timing a checkpoint's sync would not measure it,
    because that sync also does work that `close` would otherwise do.
    """
    print("| Checkpoints | Plain | Every 2 s | One adds | Of 30 s | Its sync | The last one's |")
    print("|---|---:|---:|---:|---:|---:|---:|")
    took, real = [], Shards._checkpoint

    def watched(shards):
        start = time.perf_counter()
        real(shards)
        took[-1].append(time.perf_counter() - start)

    def run(*arguments, **options):
        took.append([])
        return timed(*arguments, **options)

    Shards._checkpoint, count = watched, round(gigabytes * 0.25e9 / PAYLOAD)
    for title, name, records, options in [
        ("TFRecord", "t", partial(payloads, count), {}),
        ("IDX", "t", partial(volumes, count), {"format": "idx", "schema": _OF_IDX}),
        ("HDF5", "t.h5", partial(volumes, count), {}),
        ("HDF5, gzip", "t.h5", partial(volumes, count // 2), {"compression": "gzip"}),
    ]:
        took.clear()
        ways = [partial(run, name, records, checkpoint_seconds=s, **options) for s in (None, 2)]
        (plain, _), (often, _) = medians(rounds, ways)
        each = statistics.median(seconds for one in took for seconds in one)
        last = statistics.median(one[-1] for one in took if one)
        added = (often - plain) / statistics.median(len(one) for one in took if one)
        print(
            f"| {title} | {plain:.1f} s | {often:.1f} s | {added:.2f} s | {added / 30:.1%} "
            f"| {each * 1e3:.0f} ms | {last * 1e3:.0f} ms |"
        )
        yield added / 30 < 0.03
    Shards._checkpoint = real


_OF_IDX = {"volume": rs.Array("int16", (32, 40, 40)), "step": "int32"}


def additions(rounds, gigabytes):
    """Appends 500 photo-sized records to a dataset of 500 records, and to one of 50,000."""

    def add(path):
        start = time.perf_counter()
        with rs.RecordWriter(path, if_exists="append", shard_size="64MB") as writer:
            writer.write_many(payloads(500))
        return (time.perf_counter() - start,)

    with tempfile.TemporaryDirectory(dir=output_root()) as folder:
        sizes = {Path(folder, "small/t"): 500, Path(folder, "large/t"): 50_000}
        for path, count in sizes.items():
            with rs.RecordWriter(path, shard_size="64MB") as writer:
                writer.write_many(payloads(count))
        ways = [partial(timed, "t", partial(payloads, 500), shard_size="64MB")]
        (new, _), (small,), (large,) = medians(3 * rounds, ways + [partial(add, p) for p in sizes])
    print("\n| 500 records of 110 kB | Seconds |\n|---|---|")
    print(f"| as a new dataset | {new:.3f} |\n| appended to 500 | {small:.3f} |")
    print(f"| appended to 50,000 | {large:.3f} |")
    yield large < 1.5 * small


def shuffles(rounds, gigabytes):
    print(
        "\n| Shuffle, with 64 MB | Plain | Shuffled | Ratio | Memory added |\n|---|---|---|---|---|"
    )
    for size, total in [(PAYLOAD, gigabytes), (3000, gigabytes / 10), (100, gigabytes / 20)]:
        records = partial(payloads, round(total * 1e9 / size), size)
        run = partial(in_fresh_process, with_few_descriptors, "t", records, shard_size="256MB")
        ways = [partial(run, memory="64MB", shuffle=shuffle) for shuffle in (False, True)]
        (plain, _), (shuffled, growth) = medians(rounds, ways)
        print(
            f"| {total:g} GB of {size:,} bytes | {plain:.1f} s | {shuffled:.1f} s "
            f"| {shuffled / plain:.2f}x | {growth / MIB:.0f} MiB |"
        )
        yield growth < 64e6 + ALLOWANCE and (size != PAYLOAD or shuffled < 3.5 * plain)


if __name__ == "__main__":
    warnings.filterwarnings("ignore", ".*MNISTIter")
    every = {each.__name__: each for each in (checkpoints, additions, shuffles)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gigabytes", type=float, default=20)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", choices=every)
    given = parser.parse_args()
    chosen = [every[given.only]] if given.only else every.values()
    met = [each for measure in chosen for each in measure(given.rounds, given.gigabytes)]
    sys.exit(not all(met))
