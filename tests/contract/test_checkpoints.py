"""Checkpoints inside a file do not change its bytes. Resume and salvage use the latest one."""

import random
import shutil

import numpy as np
import pytest

import recstream as rs
from contract.asking import holds, write
from recstream._formats.hdf5 import shard as hdf5_shard
from support.errors import OVERWRITE, RESUME, raises
from support.fitting import fit, fit_all, fit_schema, id_of
from support.jobs import by_items, by_write, stopped
from support.running import contents

pytestmark = pytest.mark.formats(that=lambda format: format.checkpoints)


def dataset(can, count, width):
    schema = {"id": "int32", "x": rs.Array("int16", width), "text": "str"}
    schema |= {"steps": rs.Array("float32", (None,))}
    schema = {name: field for name, field in schema.items() if name == "id" or holds(can, field)}
    rng = np.random.default_rng(0)
    records = (
        {
            "id": "bad" if number % 29 == 7 else number,
            "x": rng.integers(0, 50, width, np.int16),
            "text": "é" * (number % 200),
            "steps": np.arange(number % 13, dtype=np.float32),
        }
        for number in range(count)
    )
    kept = ({name: record[name] for name in schema} for record in records)
    return fit_schema(can, schema), fit_all(can, kept)


def ids(path):
    return [int(id_of(record)) for record in rs.open(path)]


def good(stop):
    return [number for number in range(stop) if number % 29 != 7]


@pytest.mark.sweep(most=4)
@pytest.mark.parametrize("sharding", [{}, {"shard_size": 700_000}, {"shards": 2}], ids=str)
@pytest.mark.parametrize("feed", [by_write, by_items])
def test_killed_between_any_checkpoints(tmp_path, monkeypatch, can, kind, sharding, feed):
    """A copy of a live run's folder is what a kill would leave. The files have grown since."""
    monkeypatch.setattr(hdf5_shard, "_CHUNK_SIZE", 6000)  # for indexes of several nodes
    schema, records = dataset(can, 600, 1500)
    options = {"on_error": "skip", "total": 600, "if_exists": "resume", **kind, **sharding}
    write(tmp_path / "clean/t", records, schema, **options)
    rng, done, folder = random.Random(str((kind, sharding))), 0, tmp_path / "first"
    for stop in sorted(rng.sample(range(1, 600), 3)):
        with rs.RecordWriter(folder / "t", schema, checkpoint_seconds=0, **options) as writer:
            assert writer.stats.resumed == done
            start = writer.fast_forward() if rng.random() < 0.5 else 0
            for first in range(start, stop, 100):
                feed(writer, records[first : min(first + 100, stop)])
                writer.flush()
            killed = shutil.copytree(folder, tmp_path / str(stop))
            grown = {file.name: file.open("rb") for file in folder.glob("_t.partial/0*")}
            feed(writer, records[stop:])
        assert contents(folder) == contents(tmp_path / "clean")
        for name, file in grown.items():  # as they were just before their journal's entry
            with file:
                (killed / "_t.partial" / name).write_bytes(file.read())
        folder, done = killed, stop
    resumed = write(folder / "t", records, schema, memory="8MB", **options)
    assert resumed.stats.resumed == done
    assert contents(folder) == contents(tmp_path / "clean")


@pytest.mark.sweep(most=3)
def test_neither_the_journal_nor_a_checkpoint_grows(tmp_path, kind):
    sizes = []
    with rs.RecordWriter(tmp_path / "t", checkpoint_seconds=0, **kind) as writer:
        for _ in range(40):
            writer.write({"x": np.zeros(2**17, np.uint8)})
            writer.flush()
            staged = (tmp_path / "_t.partial" / name for name in ("journal", "checkpoint"))
            sizes.append([path.stat().st_size for path in staged])
    journal, checkpoint = zip(*sizes, strict=True)
    assert len(set(journal)) == 1
    assert max(checkpoint[20:]) < max(checkpoint[:20]) + 2**16  # half a record


@pytest.mark.parametrize("harm", ["checkpoint", "data", "rejects"])
@pytest.mark.sweep(most=3)
def test_a_harmed_checkpoint_costs_only_the_open_shard(tmp_path, can, format, harm):
    schema, records = dataset(can, 50, 3)
    options = {"format": format, "on_error": "skip", "shard_records": 5, "checkpoint_seconds": 9}
    write(tmp_path / "clean/t", records, schema, **options)
    stopped(tmp_path / "out/t", lambda writer: by_write(writer, records[:9]), schema, **options)
    file = next((tmp_path / "out/_t.partial").glob("00001.*" if harm == "data" else harm))
    file.write_bytes(file.read_bytes()[:-1] + b"?") if harm != "data" else file.write_bytes(b"")
    resumed = write(tmp_path / "out/t", records, schema, if_exists="resume", **options)
    assert resumed.stats.resumed == 5
    assert contents(tmp_path / "out") == contents(tmp_path / "clean")


def test_it_is_refused_to_those_who_would_lose_it(tmp_path, format):
    options = {"format": format, "checkpoint_seconds": 30}
    stopped(tmp_path / "t", lambda writer: writer.write(fit(format, {"id": 1, "x": 0})), **options)
    before = contents(tmp_path)
    with raises(rs.ExistsError, "a checkpoint at 1 record", cure=[RESUME, OVERWRITE]):
        rs.RecordWriter(tmp_path / "t", format=format)
    with raises(rs.ExistsError, differs=("metadata",)):
        rs.RecordWriter(tmp_path / "t", format=format, if_exists="resume", metadata={"a": 1})
    with raises(rs.ExistsError, "finish that dataset"):
        rs.TFRecordWriter(tmp_path / "t")
    with raises(rs.ExistsError, "another source"):
        write(tmp_path / "t", [{"id": 2, "x": 0}], if_exists="resume", **options)
    assert contents(tmp_path).keys() == before.keys()
    assert rs.info(tmp_path / "t")[0].records == 1
    write(tmp_path / "t", [{"id": 2, "x": 0}], if_exists="overwrite", **options)
    assert ids(tmp_path / "t") == [2]


@pytest.mark.parametrize(
    "options", [{}, {"shard_records": 40}, {"shuffle": True, "shards": 2}], ids=str
)
@pytest.mark.sweep(most=3)
def test_salvage(tmp_path, can, kind, options):
    schema, records = dataset(can, 100, 20)
    options = {"on_error": "skip", "total": 100, "metadata": {"a": 1}, **options, **kind}

    def feed(writer):
        writer.attach("units.txt", "metres")
        by_write(writer, records[:90])

    stopped(tmp_path / "run/t", feed, schema, checkpoint_seconds=30, **options)
    shutil.copytree(tmp_path / "run", tmp_path / "own")
    for source, out in [("run/t", "saved/u"), ("own/t", "own/t")]:
        report = rs.salvage(tmp_path / source, out := tmp_path / out)
        assert report.ok and report.records == len(good(90)) and rs.verify(out, deep=True).ok
        assert (sorted if "shuffle" in options else list)(ids(out)) == good(90)
        assert (rs.open(out).schema, rs.open(out).metadata) == (schema, {"a": 1})
        assert (out.parent / "units.txt").read_text() == "metres"
        assert not [
            path for path in out.parent.iterdir() if path.is_dir() and "index" not in path.name
        ]

    write(tmp_path / "clean/t", records, schema, **options)
    assert (
        write(tmp_path / "run/t", records, schema, if_exists="resume", **options).stats.resumed
        == 90
    )
    assert contents(tmp_path / "run") == contents(tmp_path / "clean")
