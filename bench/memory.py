"""Measures how much resident memory a writer adds when the producer outruns the encoders.

Each run has a fresh process. Exits with 1 if any exceeds the promised limit. Needs Linux.
"""

import argparse
import multiprocessing
import re
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import recstream as rs
from disk import output_root
from samples import photos

MIB = 2**20
BUDGET = 32_000_000
ALLOWANCE = 32 * MIB


def resident(field):
    return int(re.search(rf"{field}:\s+(\d+) kB", Path("/proc/self/status").read_text())[1]) * 1024


def reset_peak():
    """Returns the resident memory now."""
    Path("/proc/self/clear_refs").write_text("5")
    return resident("VmRSS")


def in_fresh_process(function, *arguments, **options):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
        return fresh.submit(function, *arguments, **options).result()


def measure(images, count, format, workers):
    """The growth of peak resident memory in bytes, and the seconds taken.

    The baseline precedes the first record, so even the codecs' imports count against the writer.
    """
    schema = {"image": rs.Image(format), "id": "int64"}
    with tempfile.TemporaryDirectory(dir=output_root()) as folder:
        before, start = reset_peak(), time.perf_counter()
        with rs.RecordWriter(Path(folder, "a"), schema, memory=BUDGET, workers=workers) as writer:
            for number in range(count):
                writer.write({"image": images[number % len(images)].copy(), "id": number})
        assert writer.stats.records == count
        return resident("VmHWM") - before, time.perf_counter() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--counts", type=int, nargs="+", default=[3_000, 30_000])
    parser.add_argument("--workers", type=int, nargs="+", default=[None], help="default: all CPUs")
    parser.add_argument("--format", choices=["jpeg", "png"], default="jpeg")
    args = parser.parse_args()

    images = photos()
    # One record's working set: its pixels, and an encoding that is no larger.
    limit = BUDGET + ALLOWANCE + 2 * images[0].nbytes
    print(f'500x375x3 arrays to {args.format}, memory="32MB", in {output_root()}\n')
    print("|  Arrays | Workers | Growth MiB | Limit MiB | Arrays/s | Bounded |")
    print("|--------:|--------:|-----------:|----------:|---------:|--------:|")
    exceeded = False
    for workers in args.workers:
        for count in args.counts:
            growth, seconds = in_fresh_process(measure, images, count, args.format, workers)
            exceeded |= growth > limit
            print(
                f"| {count:7,} | {workers or 'default':>7} | {growth / MIB:10.1f} "
                f"| {limit / MIB:9.1f} | {count / seconds:8,.0f} "
                f"| {'NO' if growth > limit else 'yes':>7} |",
                flush=True,
            )
    return int(exceeded)


if __name__ == "__main__":
    sys.exit(main())
