"""What a merge publishes, and what it refuses."""

import os

import numpy as np
import pytest

import recstream as rs
from support import oracle
from support.errors import RESUME, raises
from support.jobs import inputs, published
from support.parts import (
    SCHEMA,
    expected,
    labels,
    write_and_merge,
    write_part,
    write_parts,
    writer_of,
)
from support.running import contents, manifest, names


def test_nothing_has_a_final_name_before_it(tmp_path):
    writers = write_parts(tmp_path)
    assert names(tmp_path) == ["_t.partial"] and writers[0].files == []
    assert [[error.position for error in each.rejects()] for each in writers] == [[1, 5], [], [1]]
    with pytest.raises(rs.IncompleteError, match="recstream merge"):
        rs.open(tmp_path / "t")
    assert rs.info(tmp_path)[0].state == "unfinished"


def test_it_may_be_repeated(tmp_path):
    first, before = write_and_merge(tmp_path), contents(tmp_path)
    assert rs.merge(tmp_path / "t") == first and contents(tmp_path) == before


def test_unsharded_parts_are_a_shard_each(tmp_path):
    for number in (1, 0):
        with rs.RecordWriter(tmp_path / "t.tfrecord", part=(number, 2), total=1) as writer:
            writer.write(b"%d" % number)
    files = rs.merge(tmp_path / "t.tfrecord").files
    assert [os.path.basename(file) for file in files] == [
        f"t-0000{number}-of-00002.tfrecord" for number in range(2)
    ]
    assert list(map(oracle.payloads, files)) == [[b"0"], [b"1"]]
    assert manifest(tmp_path / "t.tfrecord")["options"]["total"] == 2


def test_missing_parts_are_named(tmp_path):
    write_part(tmp_path, 1)
    words = r"parts 0, 2 are missing \(part 2 is still"
    with writer_of(tmp_path, 2), pytest.raises(rs.IncompleteError, match=words):
        rs.merge(tmp_path / "t")
    with pytest.raises(rs.IncompleteError, match=r"part 0 is missing;.*Nothing was published"):
        rs.merge(tmp_path / "t")
    assert not published(tmp_path)
    write_part(tmp_path, 0)
    assert rs.merge(tmp_path / "t").records == 6


@pytest.mark.parametrize("odd", [0, 1, 2])
@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"metadata": {"v": 2}}, r"metadata is \{'v': 2\} there"),
        ({"shard_records": 4}, "shard_records is 4 there, and 3"),
        ({"index": False, "compression": "gzip"}, "compression is 'gzip' there"),
        ({"schema": {**SCHEMA, "label": "int64"}}, "the field 'label' is 'int64' there"),
    ],
)
def test_the_odd_part_is_named(tmp_path, odd, change, words):
    for number in range(3):
        write_part(tmp_path, number, **(change if number == odd else {}))
    with pytest.raises(rs.IncompleteError, match=f"part {odd} that does not belong.*{words}"):
        rs.merge(tmp_path / "t")
    assert not published(tmp_path)
    write_part(tmp_path, odd, if_exists="overwrite")
    rs.merge(tmp_path / "t")
    assert labels(tmp_path) == expected()


def test_raw_images_must_have_one_shape_in_the_parts_that_have_any(tmp_path):
    def write(number, *sides):
        with rs.RecordWriter(tmp_path / "t.h5", {"x": rs.Image("raw")}, part=(number, 3)) as writer:
            writer.write_many({"x": np.zeros((side, side), np.uint8)} for side in sides)

    write(0), write(1, 4), write(2, 5)
    with pytest.raises(rs.IncompleteError, match=r"shape of 'x' is \(5, 5\) there, and \(4, 4\)"):
        rs.merge(tmp_path / "t.h5")
    write(2, 4)
    rs.merge(tmp_path / "t.h5")
    assert [record["x"].shape for record in rs.open(tmp_path / "t.h5")] == [(4, 4)] * 2


def test_parts_of_two_runs(tmp_path):
    write_parts(tmp_path)
    write_part(tmp_path, 0, shares=[range(4)])
    with pytest.raises(rs.IncompleteError, match="runs with 1 and with 3 parts; remove"):
        rs.merge(tmp_path / "t")


@pytest.mark.parametrize("name", ["00000.data", "rejects", "receipt"])
def test_a_damaged_part_is_named_and_resume_mends_it(tmp_path, name):
    write_parts(tmp_path)
    (file,) = tmp_path.glob(f"_t.partial/parts/00002*/**/{name}")
    file.write_bytes(file.read_bytes()[:-2])
    with raises(rs.RecstreamError, f"00002-of-00003.*{name}", cure=RESUME):
        rs.merge(tmp_path / "t")
    assert not published(tmp_path)
    write_and_merge(tmp_path, if_exists="resume")
    assert labels(tmp_path) == expected() and rs.verify(tmp_path / "t").ok


def test_attachments_are_shared_unless_they_differ(tmp_path):
    def write(number, **files):
        with writer_of(tmp_path, number) as writer:
            writer.write_many(inputs(1))
            for name, text in files.items():
                writer.attach(name, text)

    write(0, a="1"), write(1, a="1", b="2"), write(2, b="3")
    with pytest.raises(rs.IncompleteError, match=r"parts 1 and 2 .* different files as b"):
        rs.merge(tmp_path / "t")
    write(2)
    rs.merge(tmp_path / "t")
    assert [(tmp_path / name).read_text() for name in "ab"] == ["1", "2"]
    assert rs.verify(tmp_path / "t").ok


def test_a_part_may_reject_all_of_its_inputs_but_not_all_parts(tmp_path):
    def write(number, label):
        with writer_of(tmp_path, number, shares="ab") as writer:
            writer.write({"label": label, "pixels": np.zeros((2, 3), np.uint8)})

    write(0, "bad"), write(1, "bad")
    with pytest.raises(rs.IncompleteError, match="2 inputs were rejected"):
        rs.merge(tmp_path / "t")
    write(1, 7)
    assert rs.merge(tmp_path / "t").rejected == 1


def test_empty_parts_replace_nothing(tmp_path):
    write_part(tmp_path / "new", 0, shares=[range(0)])
    with pytest.warns(RuntimeWarning, match="no records"):
        assert rs.merge(tmp_path / "new/t").records == 0
    write_and_merge(tmp_path)
    write_part(tmp_path, 0, shares=[range(0)], if_exists="overwrite")
    with pytest.raises(rs.IncompleteError, match=r"no part .* has a record"):
        rs.merge(tmp_path / "t")
    assert labels(tmp_path) == expected()


def test_with_no_parts(tmp_path):
    with pytest.raises(rs.NotFoundError):
        rs.merge(tmp_path / "t")
    with rs.TFRecordWriter(tmp_path / "t.tfrecord") as writer:
        writer.write(b"")
    with pytest.raises(rs.NotFoundError, match="has no parts"):
        rs.merge(tmp_path / "t.tfrecord")
    assert names(tmp_path) == ["t.tfrecord"]


@pytest.mark.parametrize("part", [(3, 3), (-1, 3), (0, 0), "0/3", (0,), (0.5, 2), (0, 10**9), 1])
def test_a_part_that_cannot_be(tmp_path, part):
    with pytest.raises(rs.UsageError, match="part"):
        rs.RecordWriter(tmp_path / "t", SCHEMA, part=part)
    assert not names(tmp_path)


def test_a_part_infers_no_schema(tmp_path):
    with pytest.raises(rs.SchemaError, match="declare one"):
        rs.RecordWriter(tmp_path / "t.h5", part=(0, 1))
    with pytest.raises(rs.SchemaError), rs.RecordWriter(tmp_path / "t", part=(0, 1)) as writer:
        writer.write({"id": 1})
    assert not names(tmp_path)
