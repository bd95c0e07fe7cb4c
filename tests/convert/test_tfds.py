"""The files for TensorFlow Datasets. The tests in `conformance` read them with TFDS itself."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import recstream as rs
from recstream import convert
from recstream._formats.tfrecord.tfds import TFDS
from support.errors import raises
from support.running import contents, write


@pytest.fixture
def split(src, out):
    def split(name, count=5, schema=None, **options):
        schema = schema or {"a/label": rs.Label({"cat": 1, "dog": 3})}
        records = [dict.fromkeys(schema, 1)] * count
        write(src / name / "old", records, schema, if_exists="overwrite")
        return convert.dataset(src / name / "old", out.with_name(name), **{"tfds": True, **options})

    return split


def lengths(out):
    splits = json.loads(out.with_name("dataset_info.json").read_text())["splits"]
    return {split["name"]: list(map(int, split["shardLengths"])) for split in splits}


def test_splits_share_a_folder_and_may_be_overwritten(split, out):
    split("train", shard_records=3)
    split("validation")
    split("other", tfds=False)
    assert lengths(out) == {"train": [3, 2], "validation": [5]}
    assert out.with_name("a.label.labels.txt").read_text() == "unused_0\ncat\nunused_2\ndog\n"
    split("train", 7, if_exists="overwrite")
    assert lengths(out) == {"train": [7], "validation": [5]}
    assert rs.verify(out.parent).ok
    split("train", if_exists="overwrite", tfds=False)
    assert lengths(out) == {"validation": [5]}
    split("validation", if_exists="overwrite", tfds=False)
    assert all("-of-" in name or name[0] == "_" for name in contents(out.parent))


def test_a_resume_repairs_them(split, out):
    split("train")
    whole = contents(out.parent)
    out.with_name("dataset_info.json").write_text("{")
    out.with_name("features.json").unlink()
    assert split("train", if_exists="resume").stats.resumed == 5
    assert contents(out.parent) == whole


def test_a_split_published_while_another_is_described_is_not_lost(split, out, monkeypatch):
    describe, others = TFDS.describe, ["validation"]

    def overtaken(self, splits):
        if others and splits[0].manifest:
            split(others.pop())
        return describe(self, splits)

    monkeypatch.setattr(TFDS, "describe", overtaken)
    split("train")
    assert lengths(out) == {"train": [5], "validation": [5]}


def test_of_two_at_once_that_differ_one_is_listed_and_one_told(split, out, monkeypatch):
    barrier, update = threading.Barrier(2), TFDS.update
    checked, check = threading.Barrier(2), TFDS.require_fit
    monkeypatch.setattr(TFDS, "require_fit", lambda *a: (check(*a), checked.wait(20)))
    monkeypatch.setattr(TFDS, "update", lambda *a: (barrier.wait(20), update(*a))[1])
    with ThreadPoolExecutor() as pool:
        runs = {name: pool.submit(split, name, schema={name: "int64"}) for name in "ab"}
    (listed,) = lengths(out)
    assert runs.pop(listed).exception() is None
    assert "TFDS does not list it" in str(runs.popitem()[1].exception())


@pytest.mark.parametrize(
    ("name", "options", "reason"),
    [
        ("test", {"compression": "zlib"}, "compression"),
        ("test.tfrecord.gz", {}, "compression"),
        ("test.h5", {}, "needs TFRecord"),
        ("test", {"format": "idx", "schema": {"id": "uint8"}}, "needs TFRecord"),
        ("my test", {}, "as a split name"),
        ("test.v2", {}, "as a split name"),
        ("all", {}, "as a split name"),
        ("train.tfrecord", {}, "same TFDS split"),
        ("test", {"schema": {"a/label": rs.Label(["dog", "cat"])}}, "different classes"),
        ("test", {"schema": {"id": "int64"}}, "only one of them has the key 'a/label'"),
        ("test", {"schema": {"id": rs.Optional("int64")}}, "with a missing key"),
        ("test", {"schema": {"id": rs.Label(["cat", "cat "])}}, "'cat '"),
    ],
)
def test_what_tfds_cannot_read_is_refused_before_starting(split, out, name, options, reason):
    split("train")
    before = contents(out.parent)
    with raises(rs.UsageError, reason):
        split(name, **options)
    assert contents(out.parent) == before


def test_another_tools_description_is_left_alone(src, out):
    np.save(src / "x", np.arange(3))
    out.parent.mkdir()
    out.with_name("dataset_info.json").write_text('{"name": "mnist"}')
    with raises(rs.ExistsError, cure="tfds", filename=str(out.with_name("dataset_info.json"))):
        convert.arrays(src, out, tfds=True)
    convert.arrays(src, out)
    assert out.with_name("dataset_info.json").read_text() == '{"name": "mnist"}'
