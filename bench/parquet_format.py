"""Parquet, beside Hugging Face's writer and pyarrow alone. Every writer syncs its file.

python bench/parquet_format.py [rows] [tables] [reading] [memory]
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import recstream as rs
from disk import output_root, sync
from inputs import race

SCHEMA = {"pixels": "bytes", "label": "int64"}
PEAK = """
import re, sys, numpy as np, pyarrow.parquet, recstream as rs
def status(key):
    return int(re.search(key + r":\\s*(\\d+)", open("/proc/self/status").read())[1]) / 1024
batch = {f"n{column}": np.random.default_rng(column).random(10_000) for column in range(20)}
before = status("VmRSS")
with rs.RecordWriter(sys.argv[1], memory="8MB") as writer:
    for _ in range(int(sys.argv[2]) // 10_000):
        writer.write_batch(batch)
print(f"{status('VmHWM') - before:.1f}")
"""


def some_rows(count, density):
    """With that share of pixels that are not 0. MNIST has a fifth."""
    rng = np.random.default_rng(0)
    pixels = rng.integers(1, 256, (50_000, 784), np.uint8)
    pixels *= (rng.random((50_000, 98)) < density).repeat(8, axis=1)
    made = [{"pixels": row.tobytes(), "label": n % 10} for n, row in enumerate(pixels)]
    return made * (count // len(made))


def one_by_one(records, path):
    with rs.RecordWriter(path + ".parquet", SCHEMA) as writer:
        for record in records:
            writer.write(record)


def hugging_face(records, path, **options):
    from datasets import Features, Value
    from datasets.arrow_writer import ParquetWriter

    features = Features({"pixels": Value("binary"), "label": Value("int64")})
    with ParquetWriter(features=features, path=path, writer_batch_size=1000, **options) as writer:
        for record in records:
            writer.write(record)
        writer.finalize()
    sync(path)


def rows():
    for count, density in [(100_000, 0.2), (500_000, 0.2), (500_000, 1)]:
        records = some_rows(count, density)
        peer = partial(hugging_face, records)
        race(
            f"{count:,} rows of 784 bytes, {density:.0%} noise",
            count,
            partial(one_by_one, records),
            **{
                "ParquetWriter": peer,
                "it without content-defined chunks": partial(
                    peer, use_content_defined_chunking=False
                ),
            },
        )


def as_a_batch(table, path):
    with rs.RecordWriter(path + ".parquet") as writer:
        writer.write_batch(table)


def pyarrow_alone(table, path, **options):
    pq.write_table(table, path, write_page_checksum=True, **options)
    sync(path)


def settings_of(table):
    """Those that recstream chooses for it."""
    with tempfile.TemporaryDirectory(dir=output_root()) as folder:
        as_a_batch(table, path := os.path.join(folder, "t"))
        group = pq.read_metadata(path + ".parquet").row_group(0)
    columns = list(map(group.column, range(group.num_columns)))
    return {
        "row_group_size": group.num_rows,
        "use_dictionary": [each.path_in_schema for each in columns if each.has_dictionary_page],
        "write_statistics": [each.path_in_schema for each in columns if each.is_stats_set],
        "data_page_size": 2**18,
        "dictionary_pagesize_limit": 2**18,
    }


def some_tables():
    rng, count = np.random.default_rng(0), 2_000_000
    numbers = {f"n{column}": rng.integers(0, 10**6, count) for column in range(5)}
    offsets = np.concatenate([[0], rng.integers(0, 16, count).cumsum()]).astype(np.int32)
    mixed = {
        "age": pa.array(numbers["n0"] % 99, mask=rng.random(count) < 0.1),
        "name": pa.array(numbers["n1"]).cast(pa.string()),
        "tokens": pa.ListArray.from_arrays(offsets, rng.integers(0, 50_000, offsets[-1], "i4")),
    }
    yield "five numbers", pa.table(numbers)
    yield "nulls, text and lists", pa.table(mixed)
    yield "200 floats", pa.table({f"n{n}": rng.random(100_000, "f4") for n in range(200)})
    for count in (50_000, 300_000):
        yield "784 bytes", pa.Table.from_pylist(some_rows(count, 0.2))


def tables():
    for title, table in some_tables():
        race(
            f"Arrow, {len(table):,} rows of {title}",
            len(table),
            partial(as_a_batch, table),
            **{
                "pyarrow with the same settings": partial(
                    pyarrow_alone, table, **settings_of(table)
                ),
                "with its defaults": partial(pyarrow_alone, table),
            },
        )


def reading():
    with tempfile.TemporaryDirectory(dir=output_root()) as folder:
        one_by_one(some_rows(count := 500_000, 0.2), os.path.join(folder, "t"))
        dataset = rs.open(folder)
        scattered = np.random.default_rng(0).integers(0, count, 300).tolist()
        for title, records, read in [
            ("iteration", count, lambda: sum(1 for _ in dataset)),
            ("batches of 1,024", count, lambda: sum(1 for _ in dataset.batches(1024))),
            ("lookups in order", 10_000, lambda: [dataset[n] for n in range(10_000)]),
            ("lookups at random", len(scattered), lambda: [dataset[n] for n in scattered]),
        ]:
            start = time.perf_counter()
            read()
            print(f"{title}: {records / (time.perf_counter() - start):,.0f} a second", flush=True)


def memory():
    for count in (10**6, 10**7):
        with tempfile.TemporaryDirectory(dir=output_root()) as folder:
            path = os.path.join(folder, "t.parquet")
            peak = subprocess.check_output(
                [sys.executable, "-c", PEAK, path, str(count)], text=True
            )
            footer = pq.read_metadata(path).serialized_size / os.path.getsize(path)
        print(f"{count:,} rows of 20 floats in 8MB: +{peak.strip()} MiB, footer {footer:.3%}")


if __name__ == "__main__":
    os.environ["HF_DATASETS_OFFLINE"] = "1"
    parts = {part.__name__: part for part in (rows, tables, reading, memory)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*")
    for name in parser.parse_args().parts or parts:
        parts[name]()
