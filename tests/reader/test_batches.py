"""What `batches` and lists of indexes do with odd records and odd arguments."""

import os

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import recstream as rs
from support import oracle
from support.batches import assert_batches
from support.damage import flip
from support.errors import raises
from support.folders import encoded
from support.running import numbered, write
from support.samples import photo

LISTS = {int: "int64_list", float: "float_list", bytes: "bytes_list"}


def frames(records):
    """Builds frames with protobuf from lists of values."""
    examples = [oracle.Example() for _ in records]
    for example, record in zip(examples, records, strict=True):
        for key, values in record.items():
            kind = LISTS[type(values[0])] if values else "int64_list"
            getattr(example.features.feature[key], kind).value.extend(values)
    return b"".join(oracle.frame(example.SerializeToString()) for example in examples)


VALUES = st.sampled_from([[], [1], [-(2**63)], [1, 2], [0.5], [0.5, 2.0], [b"a"], [b"", b"b"]])


@given(st.lists(st.dictionaries(st.sampled_from("abcd"), VALUES), max_size=6), st.integers(1, 5))
def test_records_that_differ_from_the_guess_come_as_they_are(tmp_path_factory, odd, size):
    folder = tmp_path_factory.mktemp("guessed")
    usual = {"a": [7], "b": [1.5], "c": [b"x"]}
    (folder / "t-00000-of-00002").write_bytes(frames([usual]) * 256 + frames(odd[:2]))
    (folder / "t-00001-of-00002").write_bytes(frames([*odd[2:], usual]))
    for fields in (None, ["b", "c"]):
        dataset = rs.open(folder, fields=fields)[253:]
        found = []
        for batch in dataset.batches(size):
            columns = [getattr(column, "tolist", column.copy)() for column in batch.values()]
            rows = (zip(batch, row, strict=True) for row in zip(*columns, strict=True))
            found += [{key: value for key, value in row if value is not None} for row in rows]
        assert list(map(repr, found)) == [repr(dict(sorted(r.items()))) for r in dataset]
        assert fields is None or all(record.keys() <= {*fields} for record in found)


def test_a_batch_larger_than_a_read(tmp_path):
    records = [{"id": n, "blob": bytes(n % 700), "x": np.float16([n])} for n in range(3000)]
    schema = {"id": "uint16", "blob": "bytes", "x": rs.Array("float16", 1)}
    write(tmp_path / "t", records, schema)
    assert_batches(rs.open(tmp_path / "t"), 2500, ["id", "x"])


def test_empty_shards_are_passed_over(tmp_path):
    for number, ids in enumerate([[0], [], [1], [2, 3, 4, 5], []]):
        (tmp_path / f"t-0000{number}-of-00005").write_bytes(frames([{"id": [n]} for n in ids]))
    assert [b["id"].tolist() for b in rs.open(tmp_path).batches(4)] == [[0, 1, 2, 3], [4, 5]]


def test_damage_is_placed_and_a_slice_can_start_past_it(tmp_path):
    write(path := tmp_path / "t", numbered(10, start=1))
    flip(path, os.path.getsize(path) * 4 // 10 - 5)
    batches = rs.open(path).batches(2)
    assert next(batches)["id"].tolist() == [1, 2]
    for read in (lambda: next(batches), lambda: rs.open(path)[[9, 3]]):
        with raises(rs.CorruptDataError, "checksum", record=3):
            read()
    assert next(rs.open(path)[4:].batches(8))["id"].tolist() == [5, 6, 7, 8, 9, 10]


def test_a_value_that_belies_the_schema_is_named(tmp_path):
    write(path := tmp_path / "t", [{"id": 200}] * 3, {"id": "uint8"})
    path.write_bytes(frames([{"id": [n]} for n in (200, 300, 200)]))
    with raises(rs.CorruptDataError, "'id'.*300", record=1):
        list(rs.open(path).batches(8))


def test_images_of_no_one_shape_are_listed(tmp_path):
    schema = {"any": rs.Image("png"), "raw": rs.Image("raw", describe=True), "guessed": "bytes"}
    schema["maybe"] = rs.Optional(rs.Image("png", size=(6, 8), mode="RGB"))
    schema["steps"] = rs.Sequence(rs.Image("png", size=(6, 8), mode="RGB"))
    pictures = [photo(seed, 6, 8) for seed in range(3)]
    records = [{"any": x, "raw": x, "guessed": encoded(x), "steps": [x, x]} for x in pictures]
    records[1]["maybe"] = pictures[0]
    write(tmp_path / "t", records, schema)
    dataset = rs.open(tmp_path / "t", decode=True)
    assert_batches(dataset, 2, [key for key, value in dataset[0].items() if type(value) is int])
    assert next(dataset.batches(2))["guessed"][1].shape == (6, 8, 3)


@pytest.mark.parametrize("manifest", [True, False])
def test_a_bad_image_is_placed_in_its_shard(tmp_path, manifest):
    jpeg = encoded(photo())
    write(tmp_path / "t", [{"x": x} for x in [jpeg] * 4 + [jpeg[:300]]], shard_records=3)
    if not manifest:
        os.remove(tmp_path / "_t.manifest.json")
    dataset = rs.open(tmp_path / "t", decode=True)
    for read in (lambda: list(dataset.batches(4)), lambda: dataset[2:][[0, 2]], lambda: [*dataset]):
        with raises(rs.CorruptDataError, "'x'", record=1, file=dataset.files[1]):
            read()


def test_what_has_no_batches_is_refused_at_the_call(tmp_path):
    write(path := tmp_path / "t", numbered(3))
    write(tmp_path / "payloads", [b"\xff"])
    for size in (0, -1, 2.0, True, None):
        with raises(rs.UsageError, "size"):
            rs.open(path).batches(size)
    with raises(rs.UsageError, "without transform"):
        rs.open(path, transform=len).batches(2)
    for dataset in (rs.open(path, parse=False), rs.open(tmp_path / "payloads")):
        with raises(rs.UsageError, "plain bytes"):
            dataset.batches(2)


def test_what_is_no_list_of_indexes(tmp_path):
    write(tmp_path / "t", numbered(3))
    dataset = rs.open(tmp_path / "t", transform=lambda record: record["id"])
    assert (dataset[range(2, 0, -1)], dataset[2, 0], dataset[np.array(1)]) == ([2, 1], [2, 0], 1)
    for mask in ([True, False, True], np.ones(3, bool), [np.True_]):
        with raises(TypeError, "not a mask"):
            dataset[mask]
    for index in (1.0, [1.0], np.zeros((1, 1), int), None):
        with raises(TypeError, "an index is an integer"):
            dataset[index]
    with raises(TypeError, "fields="):
        dataset["id"]


@pytest.mark.parametrize("size", [0, 9000], ids=["with their neighbours", "alone"])
def test_indexes_between_the_offsets_that_are_kept(tmp_path, monkeypatch, size):
    monkeypatch.setattr("recstream._formats.tfrecord.offsets._MOST_KEPT", 4)
    write(tmp_path / "t", payloads := [bytes([n]) * (size + n) for n in range(30)])
    assert rs.open(tmp_path / "t", parse=False)[range(29, -1, -1)] == payloads[::-1]
