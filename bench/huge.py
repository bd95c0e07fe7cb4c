"""Measures the time and memory that a cluster's driver needs to publish 100 TB from 1,000 tasks.

The shards are sparse files on a local disk. Their receipts match them, so no shard is read.
"""

import multiprocessing
import os
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from pathlib import Path

import recstream as rs
from disk import output_root
from memory import reset_peak, resident
from recstream._commit.manifest import Counts
from recstream._commit.parts import Receipt
from recstream._io.names import OwnNames
from recstream._io.paths import folder_at
from recstream._writer.cluster import Driver
from script import main

TASKS, TOTAL = 1000, 100 * 10**12


def pretend(plan, task, shard_size):
    """Writes a part of one record, then rewrites its receipt to list many full-size shards."""
    name = plan.write(task, [{"id": [task]}])
    folder, own = folder_at(os.path.dirname(plan.path)), OwnNames(os.path.basename(plan.path))
    receipt = Receipt.read(folder, own, name)
    (first,), attempt = receipt.files, os.path.dirname(name)
    marks = "0" * 8 * (shard_size >> (shard_size // 64).bit_length()) * bool(first.prefix_crcs)
    files, staged, versions = [], {}, {}
    for shard in range(TOTAL // TASKS // shard_size):
        with open(folder.path(place := f"{attempt}/{shard:05}.data"), "wb") as file:
            file.truncate(shard_size)
        files.append(
            replace(first, name=f"t-{shard}", shard=shard, size=shard_size, prefix_crcs=marks)
        )
        staged[f"t-{shard}"] = place.partition("/")[2]
        versions[place] = str(folder.identity(place)[1])
    counts = Counts(len(files), len(files))
    receipt = replace(receipt, files=files, staged=staged, versions=versions, counts=counts)
    Path(folder.path(name)).write_bytes(receipt.encode())
    return name


def publish(name, shard_size):
    with tempfile.TemporaryDirectory(dir=output_root()) as folder:
        with Driver(f"{folder}/{name}", {"id": "int64"}, {}) as driver:
            names = [pretend(driver.plan, task, shard_size) for task in range(TASKS)]
            before, start = reset_peak(), time.perf_counter()
            driver.publish(names)
        shards = rs.info(f"{folder}/{name}")[0].shards
        seconds, growth = time.perf_counter() - start, resident("VmHWM") - before
        manifest = os.path.getsize(f"{folder}/_{name}.manifest.json")
    print(
        f"{name:>10}, {shards:>7,} shards of {shard_size / 1e6:>5,.0f} MB: manifest "
        f"{manifest / 1e6:.0f} MB, driver {growth / 1e6:,.0f} MB and {seconds:.0f} s",
        flush=True,
    )
    return seconds / shards


def publishing():
    """The target is that the time per shard does not grow with the number of shards."""
    seconds = []
    for case in (("t.tfrecord", 4 * 10**9), ("t.tfrecord", 256 * 10**6), ("t.tar", 10**9)):
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            seconds.append(process.submit(publish, *case).result())
    return seconds[1] > 1.5 * seconds[0]


if __name__ == "__main__":
    main(__doc__, publishing)
