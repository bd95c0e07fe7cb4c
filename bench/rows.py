"""Writes millions of 28x28 rows to IDX and HDF5, to show bounded memory and reproducible bytes.

Each dataset is written twice, in fresh processes, with different workers, memory budgets and
batching. Exits with 1 if memory exceeds the promised limit, or the outputs differ. Needs Linux.
"""

import argparse
import hashlib
import itertools
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np

import recstream as rs
from disk import output_root
from memory import ALLOWANCE, MIB, in_fresh_process, reset_peak, resident

BUDGET = 32_000_000
BATCH = 10_000


def measure(count, batched, **options):
    """Returns the growth of peak resident memory in bytes, the seconds, and the files' SHA-256."""
    warnings.filterwarnings("ignore", ".*MNISTIter")
    images = np.random.default_rng(0).integers(0, 4, (BATCH, 28, 28), np.uint8) * 85
    with tempfile.TemporaryDirectory(dir=output_root()) as folder:
        before, start = reset_peak(), time.perf_counter()
        with rs.RecordWriter(Path(folder, "a"), **options) as writer:
            for first in range(0, count, BATCH):
                labels = (np.arange(first, min(first + BATCH, count)) % 251).astype(np.uint8)
                if batched:
                    writer.write_batch({"images": images[: len(labels)], "labels": labels})
                    continue
                for image, label in zip(images, labels, strict=False):
                    writer.write({"images": image, "labels": label})
        growth, seconds = resident("VmHWM") - before, time.perf_counter() - start
        assert writer.stats.records == count
        digest = hashlib.sha256()
        for path in sorted(Path(folder).iterdir()):
            with path.open("rb") as file:
                while block := file.read(MIB):
                    digest.update(block)
        return growth, seconds, digest.digest()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--counts", type=int, nargs="+", default=[1_000_000, 10_000_000])
    counts = parser.parse_args().counts

    limit = BUDGET + ALLOWANCE
    print(f'28x28 rows and labels, memory="32MB", in {output_root()}\n')
    print("| Format    |       Rows | Growth MiB | Limit MiB |    Rows/s | Same bytes |")
    print("|-----------|-----------:|-----------:|----------:|----------:|-----------:|")
    failed = False
    for format, codec, count in itertools.product(["idx", "hdf5"], [None, "gzip"], counts):
        options = {"format": format, "compression": codec}
        growth, seconds, digest = in_fresh_process(measure, count, False, memory=BUDGET, **options)
        *_, again = in_fresh_process(measure, count, True, memory="256MB", workers=8, **options)
        failed |= growth > limit or digest != again
        print(
            f"| {format + ' ' + (codec or ''):9} | {count:10,} | {growth / MIB:10.1f} "
            f"| {limit / MIB:9.1f} | {count / seconds:9,.0f} "
            f"| {'yes' if digest == again else 'NO':>10} |",
            flush=True,
        )
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
