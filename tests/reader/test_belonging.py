"""Which files make up a dataset, and which do not belong with it."""

import glob
import gzip
import os
import shutil
from pathlib import Path

import numpy as np
import pytest

import recstream as rs
from recstream._formats import FORMATS
from recstream._formats.idx.header import pack_header
from recstream._reader.found import Found
from support import oracle
from support.damage import cut, flip
from support.datasets import SCHEMA, ids, made, rows
from support.hdf5 import plain_file
from support.running import write
from support.systems import POSIX_ONLY

FRAME = oracle.frame(b"\xff")


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def saved(name, data):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_bytes(gzip.compress(data) if name.endswith(".gz") else data)


def idx(name, *shape):
    saved(name, pack_header("uint8", shape) + bytes(int(np.prod(shape))))


def blamed(path):
    return {os.path.basename(problem.file) for problem in rs.verify(path).problems}


def test_a_damaged_start_does_not_hide_a_file_among_its_siblings():
    for number in range(3):
        saved(f"part-r-0000{number}", FRAME)
    saved("notes-1", b"text")
    flip("part-r-00001", 0)
    assert blamed(".") == {"part-r-00001"}


@pytest.mark.parametrize("path", [".", "*", "t-images-idx3-ubyte.gz"])
def test_a_zipped_copy_is_checked_too(path):
    for suffix in ("", ".gz"):
        idx(f"t-images-idx3-ubyte{suffix}", 5, 2, 2)
        idx(f"t-labels-idx1-ubyte{suffix}", 5)
    assert (rs.verify(path).ok, rs.verify(path).records, len(rs.open(path))) == (True, 5, 5)
    cut("t-images-idx3-ubyte.gz", -9)
    assert blamed(path) == {"t-images-idx3-ubyte.gz"}


@pytest.mark.parametrize("path", [".", "*", "b.tfrecord"])
@POSIX_ONLY
def test_a_link_to_nothing_is_missing(path):
    saved("a.tfrecord", FRAME)
    os.symlink("gone", "b.tfrecord")
    assert blamed(path) == {"b.tfrecord"}
    with pytest.raises(rs.IncompleteError, match="missing"):
        rs.open("*")


def test_files_of_no_bytes():
    Path("z.tfrecord.gz").touch()
    assert "truncated" in str(rs.verify("z.tfrecord.gz").problems)
    saved("t-00000-of-00002", FRAME)
    saved("t-00001-of-00002", b"")
    assert rs.verify("t").ok and "t-00001-of-00002 has 0 bytes" in str(rs.verify("t").notes)


@pytest.mark.parametrize("format", ["idx", "hdf5"])
def test_shards_must_have_the_same_columns(format):
    for number, width in enumerate([2, 3]):
        if format == "idx":
            idx(f"t-0000{number}-of-00002-x-idx2-ubyte", 4, width)
        else:
            plain_file(f"t-0000{number}-of-00002.h5", {"x": np.ones((4, width))})
    for read in (len, list, lambda dataset: dataset[5]):
        with pytest.raises(rs.CorruptDataError, match=r"'x' is .*\(3,\) here") as raised:
            read(rs.open("."))
    assert str(raised.value) in str(rs.verify("."))
    assert rs.info(".")[0].state == "damaged"


@pytest.mark.parametrize(
    ("images", "labels", "path"),
    [
        ("images.idx", "labels.idx", "."),
        ("train-images", "train-labels", "train"),
        ("train-images-ubyte.gz", "train-labels-ubyte.gz", "*"),
        ("a/train-images-idx3-ubyte", "b/train-labels-idx1-ubyte", "*/*"),
    ],
)
def test_images_pair_with_their_labels(images, labels, path):
    idx(images, 5, 2, 2)
    idx(labels, 5)
    assert [list(record) for record in rs.open(path)] == [["images", "labels"]] * 5
    idx(labels, 4)
    assert "it has 4 records" in str(rs.verify(path).problems)


def test_halves_of_two_datasets_do_not_join():
    made("a", "idx"), made("b", "idx")
    with pytest.raises(rs.CorruptDataError, match="do not belong together"):
        list(rs.open(["a-pixels-idx3-ubyte", "b-id-idx1-ubyte"]))


def test_idx_files_pair_in_any_order():
    a, b = made("a", "idx", 2), made("b", "idx", 3)
    assert [len(record) for record in rs.open([a[0], b[1], b[0], a[1]])] == [2] * 5


def test_the_glob_matches_exactly_the_files():
    made("train", "idx"), made("train-aug", "idx")
    for name in ("q", "q-large"):
        idx(f"{name}-images-idx3-ubyte.gz", 5, 2, 2)
        idx(f"{name}-labels-idx2-int.gz", 5, 8)
    for info in rs.info("."):
        assert sorted(glob.glob(info.pattern)) == sorted(info.files)


def test_a_note_where_no_glob_would_do():
    made("t", "tfrecord", shard_records=5)
    shutil.copy("t-00000-of-00002", "t-00002-of-00002")
    (info,) = rs.info("t")
    assert sorted(glob.glob(info.pattern)) == info.files
    write("u", [{"aa": 1, "bb": 2}], format="idx")
    shutil.copy("u-aa-idx1-ubyte", "u-ab-idx1-ubyte")
    (info,) = rs.info("u")
    assert info.pattern is None and "no glob" in str(info.notes)


def test_keys_are_guessed_across_shards():
    for number, values in enumerate([[1], [2, 3]]):
        (file,) = write(f"w/{number}", [{"x": values}], {"x": rs.Array("int64", (None,))}).files
        shutil.copy(file, f"part-{number}")
    assert [record["x"].tolist() for record in rs.open("part-*")] == [[1], [2, 3]]


def test_a_shared_attachment_is_checked_and_is_no_dataset():
    for name in ("a", "z"):
        with rs.RecordWriter(name, SCHEMA, index=True) as writer:
            writer.attach("map.pbtxt", "item {}")
            writer.write_many(rows(2))
    for path in ("*", sorted(os.listdir())):
        assert (ids(rs.open(path)), len(rs.info(path))) == ([0, 1, 0, 1], 2)
    with pytest.raises(rs.NotFoundError, match="has no records"):
        rs.open("map.pbtxt")
    flip("map.pbtxt", 0)
    assert blamed("*") == blamed(".") == blamed("a") == {"map.pbtxt"}


def test_a_manifest_is_held_only_against_names_like_its_own(monkeypatch):
    for name in "abcdef":
        write(name, [b""])
    asked = []
    monkeypatch.setattr(type(FORMATS["tfrecord"]), "is_data", lambda *args: asked.append(args))
    assert len(rs.open("*")) == len(asked) == 6


def test_a_shuffled_list_takes_no_pass_over_a_dataset_for_each_file(monkeypatch):
    names = [f"{run}-{number:05}-of-00020" for number in range(20) for run in "ab"]
    for name in names:
        saved(name, FRAME)
    sizes, files = [], Found.files.fget
    counting = property(lambda found: sizes.append(len(found.shards)) or files(found))
    monkeypatch.setattr(Found, "files", counting)
    assert list(map(os.path.basename, rs.open(names).files)) == names
    assert sum(sizes) < 200 and len(rs.info(names)) == 2
