"""Compares the Ray sink with Ray's own writer, and times merging many parts."""

import glob
import os
import shutil
import time
from pathlib import Path
from statistics import median

import numpy as np
import pytest

import recstream as rs
from disk import sync
from results import Check, times
from writing import CPUS, first_examples


@pytest.fixture
def cluster():
    import ray

    ray.init("local", num_cpus=CPUS, include_dashboard=False, _node_ip_address="127.0.0.1")
    context = ray.data.DataContext.get_current()
    context.enable_progress_bars = False
    yield ray
    ray.shutdown()


def test_ray_sink(race, note, scaled, cluster):
    import pyarrow as pa

    import recstream.ray

    random, count = np.random.default_rng(0), scaled(100_000)
    columns = {f"i{n}": random.integers(0, 10**6, count) for n in range(4)}
    columns |= {f"f{n}": random.random(count, np.float32) for n in range(4)}
    schema = {name: column.dtype for name, column in columns.items()}
    table = cluster.data.from_arrow(pa.table(columns)).repartition(2 * CPUS).materialize()

    def with_rays_own(path):
        table.write_tfrecords(str(Path(path).parent))
        for file in Path(path).parent.iterdir():
            sync(file)

    outcomes = race(
        lambda path: recstream.ray.write(table, path, schema), peer=with_rays_own, disk=False
    )
    files = [sorted(glob.glob(f"{Path(each.path).parent}/[!_]*")) for each in outcomes.values()]
    assert first_examples(files[0]) == first_examples(files[1])
    assert outcomes["ours"].size == outcomes["peer"].size
    gain = outcomes["peer"].seconds / outcomes["ours"].seconds
    what = "Write from Ray: speedup over Ray's `write_tfrecords`"
    note(Check(what, times(gain), "at least 5x", gain >= 5))


def test_merging(note, scaled, folder):
    """Merges each dataset three times, each time from a new copy of its parts."""
    seconds = {scaled(1000): [], scaled(10_000): []}
    for count in seconds:
        for number in range(count):
            with rs.RecordWriter(f"{folder}/{count}/t", {"id": "int64"}, part=(number, count)) as w:
                w.write({"id": number})
    for _ in range(3):
        for count, taken in seconds.items():
            copy = shutil.copytree(f"{folder}/{count}", f"{folder}/copy")
            os.sync()
            start = time.perf_counter()
            rs.merge(f"{copy}/t")
            taken.append(time.perf_counter() - start)
            assert [record["id"] for record in rs.open(f"{copy}/t")] == list(range(count))
            shutil.rmtree(copy)
    (few, short), (many, long) = ((count, median(taken)) for count, taken in seconds.items())
    growth = long / many / (short / few)
    what = f"Merge {many:,} parts ({long:.1f} s): time per part, relative to {few:,} parts"
    note(Check(what, times(growth), "at most 1.3x", growth <= 1.3))
