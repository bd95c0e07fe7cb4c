"""Order, file names and metadata."""

import json
import shutil
from pathlib import Path

import pytest

import recstream as rs
from recstream import convert
from support.errors import raises
from support.folders import tree

NAMES = [f"{number}.jpg" for number in range(8)]


def metadata(out):
    return json.loads((out.parent / "_train.manifest.json").read_text())["metadata"]


def test_the_shuffle_is_fixed_by_the_seed(src, run):
    tree(src, [f"{'ab'[number // 4]}/{name}" for number, name in enumerate(NAMES)])
    assert list(run()[1]) == [NAMES[i] for i in (6, 7, 5, 3, 1, 2, 0, 4)]
    assert list(run(seed=-1)[1]) not in (list(run()[1]), NAMES)
    assert list(run(shuffle=False)[1]) == NAMES


def test_a_copy_of_the_source_gives_the_same_files(src, tmp_path):
    tree(src, [f"cat/{name}" for name in NAMES])
    copy = shutil.copytree(src, tmp_path / "copy", copy_function=shutil.copyfile)
    tree(copy, ["cat/.DS_Store"])
    outputs = []
    for source, workers in ((src, 1), (copy, 4)):
        report = convert.images(source, tmp_path / f"out{workers}" / "train", workers=workers)
        outputs.append({file.name: file.read_bytes() for file in Path(report.folder).iterdir()})
    assert outputs[0] == outputs[1]


def test_the_fingerprint_follows_names_labels_and_order(src, out, run):
    tree(src, ["cat/a.jpg", "dog/b.jpg"])
    listings = []
    for options in ({}, {"seed": 1}, {"shuffle": False}, {"labels": ["dog", "cat"]}):
        run(**options)
        listings.append(metadata(out)["listing"])
    (src / "dog/b.jpg").rename(src / "dog/c.jpg")
    run()
    listings.append(metadata(out)["listing"])
    assert len(set(map(json.dumps, listings))) == 5


def test_the_users_metadata_is_kept_beside_the_fingerprint(src, out, run):
    tree(src, ["cat/a.jpg"])
    run(metadata={"version": 2})
    assert metadata(out)["version"] == 2
    with raises(rs.UsageError, "'listing'", cure="metadata"):
        run(metadata={"listing": "mine"})


@pytest.mark.parametrize(
    ("name", "options", "files"),
    [
        ("train", {}, ["train-00000-of-00001"]),
        ("train.tfrecord", {}, ["train.tfrecord"]),
        ("train", {"shards": 2}, ["train-00000-of-00002", "train-00001-of-00002"]),
        ("train", {"shard_records": 5}, ["train-00000-of-00002", "train-00001-of-00002"]),
    ],
)
def test_only_a_prefix_is_sharded_by_default(src, tmp_path, name, options, files):
    report = convert.images(tree(src, NAMES), tmp_path / name, **options)
    assert report.files == [str(tmp_path / file) for file in files]
