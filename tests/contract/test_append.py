"""An append leaves the old shards unchanged, and every reader understands the result."""

import glob
import os

import numpy as np
import pytest

import recstream as rs
from contract.asking import holds, write
from support import images
from support.errors import raises
from support.fitting import first_version, id_of
from support.jobs import inputs, stopped
from support.lasting import follows, labels
from support.running import contents, manifest
from support.samples import photo
from support.stores import URL

FOLLOWS = pytest.mark.formats(that=follows)


def add(path, start, count=4, **options):
    return write(path, inputs(count, start), if_exists="append", on_error="skip", **options)


@FOLLOWS
@pytest.mark.sweep(most=3)
def test_to_shards(tmp_path, kind):
    path = tmp_path / "t"
    first = add(path, 0, shard_records=2, metadata={"a": 1, "b": 1}, **kind)
    assert manifest(path)["format_version"] == first_version(kind["format"])
    old = {file: os.stat(file) for file in first.files}
    reader, unindexed = rs.open(path), {**kind, "index": False}
    add(path, 10, 1, **unindexed)
    last = add(path, 20, 6, metadata={"b": 2}, **unindexed)

    assert labels(path) == [0, 2, 3, 10, 20, 22, 23, 24]
    assert [id_of(record, "label") for record in reader] == [0, 2, 3]
    for file, was in old.items():
        assert (os.stat(file).st_ino, os.stat(file).st_mtime_ns) == (was.st_ino, was.st_mtime_ns)
    tags = sorted({os.path.basename(file)[2:16] for file in last.files})
    assert tags == [f"0000{n}-of-0000{of}" for n, of in enumerate([2, 2, 3, 5, 5])]
    assert sorted(glob.glob(first.pattern)) == sorted(glob.glob(last.pattern)) == sorted(last.files)
    assert len(list(tmp_path.glob("_t.index/*"))) == 5 * kind["index"]
    assert (last.stats.records, [error.position for error in last.rejects()]) == (4, [1, 5])
    (rejects,) = tmp_path.glob("_t.rejects*")
    assert [line[13:15] for line in rejects.read_text().splitlines()] == ["1,", "6,", "10"]
    (found,) = rs.info(path)
    assert (found.state, found.records, found.rejected) == ("complete", 8, 3)
    assert (found.metadata, found.files) == ({"a": 1, "b": 2}, last.files)
    assert manifest(path)["format_version"] == 2 and rs.verify(path, deep=True).ok

    os.remove(tmp_path / "_t.manifest.json")
    assert labels(path) == labels(tmp_path / "t-*-of-*") == [0, 2, 3, 10, 20, 22, 23, 24]
    assert rs.verify(path).ok and sorted(glob.glob(rs.info(path)[0].pattern)) == sorted(last.files)
    for file in tmp_path.glob("t-00003-*"):
        file.unlink()
    with pytest.raises(rs.IncompleteError, match="t-00003-of-00005"):
        rs.open(path)


@FOLLOWS
@pytest.mark.parametrize("shuffle", [False, True])
@pytest.mark.sweep(most=3)
def test_one_file_gets_the_bytes_of_one_run(tmp_path, can, kind, shuffle):
    schema = {
        "x": rs.Array("int16", 90_000),
        "label": rs.Label(["a", "b"]),
        "image": rs.Image("png" if holds(can, rs.Image("png")) else "raw"),
        "flag": "bool",
        "exact": "float64",
        "steps": rs.Sequence("int16"),
        "words": rs.Array("str", 2),
    }
    schema = {name: field for name, field in schema.items() if holds(can, field)}
    values = (
        {
            "x": np.full(90_000, n, np.int16),
            "label": "ab"[n % 2],
            "image": images.encoded("PNG", photo(n, 4, 5)),
            "flag": n > 2,
            "exact": n / 3,
            "steps": list(range(n)),
            "words": ["é" * n * 60_000, ""],
        }
        for n in range(7)
    )
    records = [{name: each[name] for name in schema} for each in values]
    whole = write(tmp_path / "whole/t", records, schema, **kind)
    options = {"if_exists": "append", "memory": "8MB", **kind}
    write(tmp_path / "t", records[:6], schema, **options)
    added = write(tmp_path / "t", records[6:], shuffle=shuffle, **options)
    assert [contents(tmp_path)[os.path.basename(file)] for file in added.files] == [
        contents(tmp_path)["whole/" + os.path.basename(file)] for file in whole.files
    ]
    assert rs.verify(tmp_path / "t").ok and added.stats.records == 1


@FOLLOWS
def test_damage_is_not_copied_under_a_new_checksum(tmp_path, format):
    file = add(tmp_path / "t", 0, format=format).files[-1]
    with open(file, "r+b") as damaged:
        damaged.seek(-1, os.SEEK_END)
        damaged.write(b"?")
    before = contents(tmp_path)
    with pytest.raises(rs.CorruptDataError, match="has changed since it was written"):
        add(tmp_path / "t", 10, format=format)
    assert contents(tmp_path) == before


@FOLLOWS
@pytest.mark.parametrize("sharding", [{"shard_records": 2}, {}], ids=str)
@pytest.mark.sweep(most=3)
def test_in_a_store(tmp_path, objects, format, sharding):
    for place in (tmp_path / "local", URL):
        options = {"format": format, "spool_dir": tmp_path / "spool", **sharding}
        add(f"{place}/t", 0, **options)
        for _ in range(2):
            add(f"{place}/t", 10, append_id="a", shuffle=True, **options)
    assert objects.below("out") == contents(tmp_path / "local")
    assert sorted(labels(f"{URL}/t")) == [0, 2, 3, 10, 12, 13]
    assert not list((tmp_path / "spool").iterdir())


@FOLLOWS
@pytest.mark.parametrize("shuffle", [False, True])
@pytest.mark.parametrize("sharding", [{"shard_records": 2}, {}], ids=str)
@pytest.mark.sweep(most=3)
def test_an_unfinished_one_is_salvaged_with_its_dataset(tmp_path, format, sharding, shuffle):
    add(tmp_path / "t", 0, format=format, **sharding)
    options = {"if_exists": "append", "on_error": "skip", "checkpoint_seconds": 30}
    options |= {"format": format, "shuffle": shuffle, "append_id": "a"}
    stopped(tmp_path / "t", lambda writer: writer.write_many(inputs(4, 10, format)), **options)
    for out in (tmp_path / "saved/t", tmp_path / "t"):
        assert rs.salvage(tmp_path / "t", out).records == 6
        assert sorted(labels(out)) == [0, 2, 3, 10, 12, 13]


@pytest.mark.formats(that=lambda format: not follows(format))
def test_files_on_the_whole_dataset_cannot_follow(tmp_path, format):
    add(tmp_path / "t", 0, format=format)
    with raises(rs.ExistsError, "files that describe the entire dataset"):
        add(tmp_path / "t", 10, format=format)
