"""Compares `convert table` with passing pyarrow's tables to `write_batch`, and measures its memory.

The table has five columns: two of integers, two of floats and one of text. The peer uses the types
that pyarrow infers, makes one pass, and does not shuffle. Speeds are medians of alternating runs.
Memory is measured in a fresh process. Exits with 1 if a target is missed. Needs Linux.
"""

import argparse
import json
import os
import shutil
import statistics
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.json
import pyarrow.parquet

import recstream as rs
from disk import output_root
from memory import MIB, in_fresh_process, reset_peak, resident
from recstream import convert

TARGETS = {False: 0.3, True: 0.15}  # shares of the peer's speed on CSV, keyed by `shuffle`
MOST_GROWTH = 32 * MIB  # how much more memory a larger table may need than the smallest
SCHEMA = {"id": "int64", "count": "int64", "x": "float32", "y": "float32", "name": "str"}
READERS = {
    "csv": pyarrow.csv.read_csv,
    "quoted.csv": pyarrow.csv.read_csv,
    "jsonl": pyarrow.json.read_json,
    "parquet": pyarrow.parquet.read_table,
}


def generate(path, kind, count):
    rng, names = np.random.default_rng(0), pa.array([f"name {n}" for n in range(1000)])
    columns = np.arange(count), rng.integers(0, 1000, count), *rng.normal(0, 9, (2, count)).round(4)
    table = pa.table([*columns, names.take(rng.integers(0, 1000, count))], list(SCHEMA))
    if kind == "parquet":
        pyarrow.parquet.write_table(table, path)
    elif kind == "jsonl":
        with path.open("w") as file:
            for batch in table.to_batches(100_000):
                file.writelines(json.dumps(row) + "\n" for row in batch.to_pylist())
    else:
        style = "none" if kind == "csv" else "needed"
        pyarrow.csv.write_csv(table, path, pyarrow.csv.WriteOptions(quoting_style=style))


def peer(kind, path, out):
    with rs.RecordWriter(out, SCHEMA) as writer:
        writer.write_batch(READERS[kind](path))


def race(kind, path, folder, rounds):
    """Returns median seconds, keyed by "peer", or for recstream by whether it shuffles."""
    ours = {shuffle: partial(convert.table, shuffle=shuffle) for shuffle in TARGETS}
    contenders = {"peer": partial(peer, kind), **ours}
    times = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, write in contenders.items():
            os.sync()
            start = time.perf_counter()
            write(path, folder / "out" / "a.tfrecord")
            times[name].append(time.perf_counter() - start)
            shutil.rmtree(folder / "out")
    return {name: statistics.median(seconds) for name, seconds in times.items()}


def growth(path, folder, shuffle):
    before = reset_peak()
    convert.table(path, folder / "out" / "a.tfrecord", shuffle=shuffle)
    shutil.rmtree(folder / "out")
    return resident("VmHWM") - before


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--counts", type=int, nargs="+", default=[1_000_000, 10_000_000])
    parser.add_argument("--kinds", nargs="+", choices=READERS, default=list(READERS))
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument(
        "--tables", type=Path, help="a folder in which to keep the generated tables"
    )
    args = parser.parse_args()

    print("| Table      |       Rows | Shuffled |    Rows/s | Peer's rows/s | Ratio | Growth MiB |")
    print("|------------|-----------:|----------|----------:|--------------:|------:|-----------:|")
    missed = False
    with tempfile.TemporaryDirectory(dir=output_root()) as name:
        folder, least = Path(name), {}
        for kind, count in ((kind, count) for kind in args.kinds for count in sorted(args.counts)):
            if not (path := (args.tables or folder) / f"{count}.{kind}").exists():
                in_fresh_process(generate, path, kind, count)
            seconds = race(kind, path, folder, args.rounds)
            for shuffle, target in TARGETS.items():
                grown = in_fresh_process(growth, path, folder, shuffle)
                ratio = seconds["peer"] / seconds[shuffle]
                missed |= kind.endswith("csv") and ratio < target
                missed |= grown > least.setdefault((kind, shuffle), grown) + MOST_GROWTH
                print(
                    f"| {kind:10} | {count:10,} | {'yes' if shuffle else 'no':8} "
                    f"| {count / seconds[shuffle]:9,.0f} | {count / seconds['peer']:13,.0f} "
                    f"| {ratio:5.2f} | {grown / MIB:10.0f} |",
                    flush=True,
                )
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
