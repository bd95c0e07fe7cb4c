"""Compares recstream's Parquet with Hugging Face's writer and pyarrow. Each writer syncs its file.

python bench/parquet_format.py [rows] [tables] [reading] [memory]
"""

import os
import tempfile
import time
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import recstream as rs
from disk import output_root, plain_writers, sync
from memory import ALLOWANCE, MIB, in_fresh_process, reset_peak, resident
from script import main, medians

SCHEMA = {"pixels": "bytes", "label": "int64"}
ROUNDS = 5
BUDGET = 8_000_000
OF_THE_DISK = 0.85


def race(title, count, least, ours, peers):
    """Returns True if recstream misses the target, a speedup of `least` over the first peer.

    Reaching `OF_THE_DISK` of the speed of plain writes also meets the target.
    """
    with tempfile.TemporaryDirectory(dir=output_root()) as folder:
        ours(path := os.path.join(folder, "data"))
        plain = plain_writers(size := os.path.getsize(path + ".parquet"))
    seconds = medians({"ours": ours, **peers, **plain}, ROUNDS)
    ratios = {name: seconds[name] / seconds["ours"] for name in peers}
    of_disk = min(seconds[name] for name in plain) / seconds["ours"]
    print(
        f"{title}: {count / seconds['ours']:,.0f} a second, {size / 1e6:,.0f} MB, "
        + "".join(f"{ratio:.2f}x {name}, " for name, ratio in ratios.items())
        + f"{of_disk:.2f} of plain writes",
        flush=True,
    )
    return next(iter(ratios.values())) < least and of_disk < OF_THE_DISK


def some_rows(count, density):
    """Returns rows in which a share `density` of the pixels is not 0. In MNIST it is a fifth."""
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


def rows(count=500_000):
    missed = False
    for density in (0.2, 1):
        records = some_rows(count, density)
        peer = partial(hugging_face, records)
        peers = {
            "ParquetWriter": peer,
            "it without content-defined chunks": partial(peer, use_content_defined_chunking=False),
        }
        title = f"{count:,} rows of 784 bytes, {density:.0%} noise"
        missed |= race(title, count, 1.5, partial(one_by_one, records), peers)
    return missed


def as_a_batch(table, path):
    with rs.RecordWriter(path + ".parquet") as writer:
        writer.write_batch(table)


def pyarrow_alone(table, path, **options):
    pq.write_table(table, path, write_page_checksum=True, **options)
    sync(path)


def settings_of(table):
    """Returns the pyarrow settings that recstream chooses for `table`."""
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
    missed = False
    for title, table in some_tables():
        peers = {
            "pyarrow": partial(pyarrow_alone, table),
            "it with our settings": partial(pyarrow_alone, table, **settings_of(table)),
        }
        title = f"Arrow, {len(table):,} rows of {title}"
        missed |= race(title, len(table), 0.9, partial(as_a_batch, table), peers)
    return missed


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


def growth(count):
    """Returns the growth of peak resident memory and the size of the footer, in bytes."""
    batch = {f"n{n}": np.random.default_rng(n).random(10_000) for n in range(20)}
    with tempfile.TemporaryDirectory(dir=output_root()) as folder:
        before = reset_peak()
        with rs.RecordWriter(path := os.path.join(folder, "t.parquet"), memory=BUDGET) as writer:
            for _ in range(count // 10_000):
                writer.write_batch(batch)
        return resident("VmHWM") - before, pq.read_metadata(path).serialized_size


def memory(counts=(1_000_000, 10_000_000)):
    found = [in_fresh_process(growth, count) for count in counts]
    for count, (size, footer) in zip(counts, found, strict=True):
        print(
            f'{count:,} rows of 20 floats in one file, memory="8MB": {size / MIB:.1f} MiB, '
            f"with a footer of {footer / 1e3:,.0f} kB"
        )
    return max(found)[0] > BUDGET + ALLOWANCE


if __name__ == "__main__":
    os.environ["HF_DATASETS_OFFLINE"] = "1"
    main(__doc__, rows, tables, reading, memory)
