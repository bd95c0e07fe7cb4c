"""Compares reading HDF5 from the page cache with h5py, which keeps its datasets open.

h5py is timed with its default chunk cache and with no cache, and the faster time is used.

    python bench/hdf5_reading.py [WORD...]

Each WORD selects the files whose titles contain it. Exits with 1 if a speedup misses its target.
"""

import os
import shutil
import statistics
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import h5py
import numpy as np

import recstream as rs
from disk import output_root
from results import times

ROUNDS = 5
SECONDS = 0.05  # how long h5py should take for each round of random reads
BATCH = 64
TARGETS = {"Index": 1, "2 threads": 1, "64 indexes": 1, "Batches": 0.7, "Iterating": 0}

rng = np.random.default_rng(0)


def pixels(count, *shape):
    """Returns random pixels that compress to about half their size."""
    return rng.integers(0, 16, (count, *shape), "uint8")


def ours(path, values, **options):
    with rs.RecordWriter(path, **options) as writer:
        writer.write_batch({"x": values, "y": np.arange(len(values))})


def theirs(path, values, **options):
    with h5py.File(path, "w") as file:
        file.create_dataset("x", data=values, **options)
        file["y"] = np.arange(len(values))


FILES = {
    "28 x 28 uint8": lambda path: ours(path, pixels(60_000, 28, 28)),
    "224 x 224 x 3 uint8": lambda path: ours(path, pixels(768, 224, 224, 3)),
    "100 kB of bytes": lambda path: ours(path, [rng.bytes(100_000) for _ in range(1024)]),
    "40 letters of text": lambda path: ours(path, [f"{n:040}" for n in range(100_000)]),
    "28 x 28 uint8, gzip": lambda path: ours(path, pixels(120_000, 28, 28), compression="gzip"),
    "h5py's, contiguous": lambda path: theirs(path, pixels(60_000, 28, 28)),
    "h5py's, its own chunks": lambda path: theirs(path, pixels(60_000, 28, 28), chunks=True),
    "h5py's, LZF by the row": lambda path: theirs(
        path, pixels(2048, 96, 96, 3), chunks=(1, 96, 96, 3), compression="lzf"
    ),
}


def by_index(dataset, rows):
    for row in rows:
        dataset[row]


def in_lists(dataset, rows):
    for start in range(0, len(rows), BATCH):
        dataset[rows[start : start + BATCH]]


class Peer:
    def __init__(self, file):
        self.x, self.y = file["x"], file["y"]
        self.rows_in_a_mib = 2**20 * len(self.y) // file.id.get_filesize()

    def by_index(self, rows):
        x, y = self.x, self.y
        for row in rows:
            {"x": x[row], "y": y[row]}

    def slices(self, size):
        x, y = self.x, self.y
        for start in range(0, len(y), size):
            yield {"x": x[start : start + size], "y": y[start : start + size]}

    def records(self):
        for batch in self.slices(self.rows_in_a_mib):
            for value, label in zip(batch["x"], batch["y"].tolist(), strict=True):
                yield {"x": value, "y": label}


def contenders(dataset, peers):
    """Maps each way of reading to a row count, recstream's function and h5py's function.

    h5py's function takes a `Peer`.
    """

    def draw():
        return rng.integers(0, count, wanted).tolist()

    def in_threads(read):
        with ThreadPoolExecutor(2) as pool:
            list(pool.map(read, [draw(), draw()]))

    count, wanted = len(dataset), BATCH
    wanted *= max(1, round(SECONDS / seconds_of(peers[0].by_index, draw())))
    assert [record["y"] for record in dataset[[7, count - 1]]] == [7, count - 1]
    return {
        "Index": (wanted, lambda: by_index(dataset, draw()), lambda peer: peer.by_index(draw())),
        "2 threads": (
            2 * wanted,
            lambda: in_threads(partial(by_index, dataset)),
            lambda peer: in_threads(peer.by_index),
        ),
        "64 indexes": (
            wanted,
            lambda: in_lists(dataset, draw()),
            lambda peer: peer.by_index(draw()),
        ),
        "Batches": (
            count,
            lambda: drain(dataset.batches(BATCH)),
            lambda peer: drain(peer.slices(BATCH)),
        ),
        "Iterating": (count, lambda: drain(dataset), lambda peer: drain(peer.records())),
    }


def drain(items):
    for _ in items:
        pass


def seconds_of(work, *arguments):
    start = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - start


def main(words):
    print(f"| Value | {' | '.join(TARGETS)} |\n|---|{'---:|' * len(TARGETS)}")
    missed = False
    for title, write in FILES.items():
        if words and not any(word in title for word in words):
            continue
        with tempfile.TemporaryDirectory(dir=output_root()) as folder:
            write(path := os.path.join(folder, "data.h5"))
            copy = shutil.copy(path, os.path.join(folder, "copy.h5"))
            dataset, cells = rs.open(path), []
            drain(dataset.batches(BATCH))  # starts the child process and fills the page cache
            # Two handles on one file would share the first one's cache.
            with h5py.File(path) as cached, h5py.File(copy, rdcc_nbytes=0) as uncached:
                x = cached["x"]
                may_gain = x.chunks and x.chunks[1:] == x.shape[1:] and not x.compression
                peers = [Peer(cached), Peer(uncached)] if may_gain else [Peer(cached)]
                for way, (rows, mine, other) in contenders(dataset, peers).items():
                    runs = [mine, *(partial(other, peer) for peer in peers)]
                    rounds = [list(map(seconds_of, runs)) for _ in range(ROUNDS)]
                    own, *others = map(statistics.median, zip(*rounds, strict=True))
                    peer = min(others)
                    short = peer / own < TARGETS[way]
                    rate = float(f"{rows / own:.2g}")
                    cells.append(f"{rate:,.0f} ({times(peer / own)}{', missed' * short})")
                    missed |= short
        print(f"| {title} | {' | '.join(cells)} |", flush=True)
    return missed


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
