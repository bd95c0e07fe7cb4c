"""Measures how much resident memory a writer adds when the producer outruns the encoders.

Each run uses a fresh process. Exits with 1 if a run exceeds the promised limit. Needs Linux.
"""

import argparse
import copy
import multiprocessing
import re
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import recstream as rs
from disk import output_root
from samples import photo_files, photos

MIB = 2**20
MB = 10**6
ALLOWANCE = 32 * MIB


def resident(field):
    return int(re.search(rf"{field}:\s+(\d+) kB", Path("/proc/self/status").read_text())[1]) * 1024


def reset_peak():
    """Resets the peak of resident memory, and returns the current resident memory in bytes."""
    Path("/proc/self/clear_refs").write_text("5")
    return resident("VmRSS")


def in_fresh_process(function, *arguments, **options):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
        return fresh.submit(function, *arguments, **options).result()


def measure(values, field, count, memory, workers):
    """Returns the growth of peak resident memory in bytes, and the seconds taken.

    The baseline is taken before the first record, so importing the codecs counts as growth.
    """
    schema = {"image": field, "id": "int64"}
    with tempfile.TemporaryDirectory(dir=output_root()) as folder:
        before, start = reset_peak(), time.perf_counter()
        with rs.RecordWriter(Path(folder, "a"), schema, memory=memory, workers=workers) as writer:
            for number in range(count):
                writer.write({"image": copy.copy(values[number % len(values)]), "id": number})
        assert writer.stats.records == count
        return resident("VmHWM") - before, time.perf_counter() - start


def cases(folder):
    """Yields the name of each case, followed by its arguments for `measure`."""
    for count in 3_000, 30_000:
        yield "500x375 arrays to JPEG", photos(), rs.Image("jpeg"), count, 32 * MB, None
    yield "500x375 arrays to JPEG", photos(), rs.Image("jpeg"), 10_000, 256 * MB, 64
    resized = rs.Image(max_side=1024)
    for name, size, count, options in [
        ("4000x3000 JPEG", (4000, 3000), 600, {}),
        ("4000x3000 progressive JPEG", (4000, 3000), 200, {"progressive": True}),
        ("1920x1080 PNG", (1920, 1080), 400, {"suffix": "png"}),
    ]:
        files = photo_files(Path(folder, name), *size, 5, **options)
        yield f"{name} to 1024", files, resized, count, 256 * MB, 64


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1, help="multiplies every count")
    scale = parser.parse_args().scale
    print("| Work | Records | Workers | `memory` | Growth MiB | Limit MiB | Records /s |")
    print("|---|---:|---:|---:|---:|---:|---:|")
    exceeded = False
    with tempfile.TemporaryDirectory(dir=output_root()) as folder:
        for name, values, field, count, memory, workers in cases(folder):
            count = max(1, round(count * scale))
            growth, seconds = in_fresh_process(measure, values, field, count, memory, workers)
            limit = memory + ALLOWANCE  # the guarantee also allows for one more record
            exceeded |= growth > limit
            print(
                f"| {name} | {count:,} | {workers or 'default'} | {memory // MB} MB "
                f"| {growth / MIB:.0f} | {limit / MIB:.0f} | {count / seconds:,.0f} |",
                flush=True,
            )
    return int(exceeded)


if __name__ == "__main__":
    sys.exit(main())
