"""Which keys the names in `fields` select."""

import os
import struct

import numpy as np
import pytest

import recstream as rs
from recstream import convert
from support import oracle
from support.errors import raises
from support.running import write
from support.samples import photo

SCHEMA = {
    "image/encoded": rs.Image("raw", describe=True),
    "image/object": rs.Boxes(["cat", "dog"], image="image/encoded"),
    "imagery": "int64",
    "label": rs.Label(["a", "b"]),
}
RECORD = {"image/encoded": photo(), "image/object": [("dog", 1, 2, 9, 8)], "imagery": 1, "label": 1}


@pytest.fixture
def path(tmp_path):
    write(tmp_path / "t", [RECORD] * 2, SCHEMA)
    return tmp_path / "t"


def test_a_field_brings_its_columns_and_a_name_all_below_it(path):
    keys = list(rs.open(path)[0])
    boxes = [key for key in keys if key.startswith("image/object/")]
    image = [key for key in keys if key.startswith("image/") and key not in boxes]
    for fields, expected, declared in [
        (["image/encoded"], image, ["image/encoded"]),
        (["image/object"], boxes, ["image/object"]),
        (["image", "image/object"], image + boxes, ["image/encoded", "image/object"]),
    ]:
        dataset = rs.open(path, fields=iter(fields))
        assert list(dataset[0]) == list(next(dataset.batches(2))) == expected
        assert dataset.schema == {name: SCHEMA[name] for name in declared}
    decoded = rs.open(path, fields=["image/encoded"], decode=True)[0]
    assert np.array_equal(decoded["image/encoded"], photo())


def test_single_columns_of_a_field(path):
    dataset = rs.open(path, fields=["image/height", "image/object/bbox/xmin"], decode=True)
    assert dataset.schema == {
        "image/height": "int64",
        "image/object/bbox/xmin": rs.Array("float32", (None,)),
    }
    assert dataset[0].keys() == dataset.schema.keys() and dataset[0]["image/height"] == 48


def test_mistakes(path, tmp_path):
    for name, words in [("imag", "did you mean 'image'"), ("zzz", "it has 'image/encoded', ")]:
        with raises(rs.UsageError, words, cure="fields"):
            rs.open(path, fields=[name])
    for fields in ("label", [], [1], 5):
        with raises(rs.UsageError, "list of names"):
            rs.open(path, fields=fields)
    with raises(rs.UsageError, cure="parse=False"):
        rs.open(path, fields=["label"], parse=False)
    write(tmp_path / "payloads", [b"\xff"])
    with raises(rs.UsageError, "plain bytes"):
        rs.open(tmp_path / "payloads", fields=["label"])


def test_keys_that_the_sample_lacked_are_chosen_too(tmp_path):
    schema = {key: rs.Optional("int64") for key in ("a/x", "a/late", "late")}
    write(tmp_path / "t", [{"a/x": 1}] * 256 + [dict.fromkeys(schema, 2)], schema)
    os.remove(tmp_path / "_t.manifest.json")
    assert list(rs.open(tmp_path / "t", fields=["a"])[-1]) == ["a/x", "a/late"]


def test_a_key_in_both_the_context_and_the_lists(tmp_path):
    example = oracle.SequenceExample()
    example.context.feature["x"].int64_list.value.append(1)
    example.feature_lists.feature_list["x"].feature.add().int64_list.value.append(2)
    (path := tmp_path / "t.tfrecord").write_bytes(oracle.frame(example.SerializeToString()))
    for key, value in rs.open(path)[0].items():
        dataset = rs.open(path, fields=[key])
        assert repr(dataset[0]) == repr({key: value}) and list(next(dataset.batches(1))) == [key]


def test_idx_files_that_are_not_chosen_need_not_agree(tmp_path):
    for key, count in [("images", 3), ("labels", 2)]:
        (tmp_path / f"t-{key}-idx1-ubyte").write_bytes(
            struct.pack(">2I", 0x801, count) + bytes(count)
        )
    assert len(rs.open(tmp_path, fields=["labels"])) == 2


def test_converting_them(path, tmp_path):
    convert.dataset(path, tmp_path / "some", fields="label, image/encoded")
    assert (
        rs.open(tmp_path / "some").schema == rs.open(path, fields=["label", "image/encoded"]).schema
    )
    assert repr(rs.open(tmp_path / "some")[1]) == repr(
        rs.open(path, fields=["label", "image/encoded"])[1]
    )
    with raises(rs.UsageError, "depends on 'image/encoded'", cure="fields"):
        convert.dataset(path, tmp_path / "boxes", fields=["image/object"])
