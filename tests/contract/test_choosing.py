"""Chosen fields, lists of indexes and batches return the same data as plain iteration."""

import os
import pickle

import numpy as np
import pytest

import recstream as rs
from contract.asking import SEVERAL_FIELDS, holds, is_indexable, write
from contract.test_round_trip import VALUES
from support.batches import assert_batches
from support.errors import raises
from support.fitting import fit_key, holds_several
from support.hdf5 import assert_same
from support.samples import photo

SCHEMA = {"id": "int32", "grid": rs.Array("int16", (2, 3)), "weight": "float32"}
RECORDS = [{"id": n, "grid": np.full((2, 3), n, np.int16), "weight": n / 4} for n in range(11)]


@pytest.fixture(params=[True, False], ids=["ours", "no manifest"])
def path(request, tmp_path, kind):
    write(tmp_path / "t", RECORDS, SCHEMA, shard_records=4, **kind)
    if not request.param:
        os.remove(tmp_path / "_t.manifest.json")
    return tmp_path / "t"


@pytest.mark.sweep
def test_batches_cross_shards_and_keep_to_a_slice(path):
    dataset = rs.open(path)
    stacked = [key for key, field in dataset.schema.items() if isinstance(field, str)]
    stacked += ["grid"] * (dataset.schema.get("grid") == SCHEMA["grid"])
    for size in (1, 3, 4, 9, 50):
        assert_batches(rs.open(path), size, stacked)
    for piece in (dataset[3:10], dataset[4:8], dataset[5:5], dataset.part(1, 2)):
        assert_batches(piece, 2, stacked)


@pytest.mark.sweep
def test_lists_of_indexes(path, can, kind):
    dataset = rs.open(path)
    if not is_indexable(can, kind["compression"]):
        with raises(rs.NotIndexableError):
            dataset[[0]]
        return
    records, indexes = list(dataset), [9, 0, 9, -1, 5, 4]
    expected = [records[index] for index in indexes]
    for given in (indexes, np.int8(indexes), [*np.int64(indexes)]):
        assert_same(dataset[given], expected)
    assert_same(taken := dataset.__getitems__(indexes), expected)
    assert not np.shares_memory(taken[0][grid := fit_key(can, "grid")], taken[2][grid])
    assert_same(dataset[3:9][[5, 0]], [records[8], records[3]])
    assert dataset[[]] == []
    with raises(IndexError, "no record 6"):
        dataset[3:9][[0, 6]]


@pytest.mark.sweep
@SEVERAL_FIELDS
def test_fields(path, can, kind):
    whole = rs.open(path)
    dataset = pickle.loads(pickle.dumps(rs.open(path, fields=["weight", "id"])))
    expected = [{"weight": record["weight"], "id": record["id"]} for record in RECORDS]
    assert list(dataset) == expected and len(dataset) == 11
    assert list(next(iter(dataset))) == list(dataset.schema) == ["weight", "id"]
    assert dataset.schema == {key: whole.schema[key] for key in ("weight", "id")}
    assert_batches(dataset, 3, ["weight", "id"])
    if is_indexable(can, kind["compression"]):
        assert [dataset[7], *dataset[[9, 2]]] == [expected[n] for n in (7, 9, 2)]
    (info,) = rs.info(path, fields=["weight", "id"])
    assert (info.schema, info.records) == (dataset.schema, 11)
    for call in (rs.open, rs.info):
        with raises(rs.UsageError, "'wieght'.*did you mean 'weight'", cure="fields"):
            call(path, fields=["id", "wieght"])


@pytest.mark.sweep
@pytest.mark.parametrize(("field", "values"), VALUES.values(), ids=VALUES)
def test_each_kind_of_field_in_a_batch(tmp_path, can, field, values):
    if not holds(can, field):
        return
    beside = {"n": "uint8"} if holds_several(can) else {}
    zeros = dict.fromkeys(beside, 0)
    records = [zeros if value is None else {**zeros, "x": value} for value in values * 3]
    write(tmp_path / "t", records, {**beside, "x": field}, format=can.name, shard_records=4)
    is_fixed = isinstance(field, rs.Array) and None not in field.shape
    stacks = is_fixed or (isinstance(field, (str, rs.Label)) and field not in ("bytes", "str"))
    assert_batches(rs.open(tmp_path / "t"), 3, ["n", "x"] if stacks else ["n"])
    assert_batches(rs.open(tmp_path / "t", fields=["x"]), 3, ["x"] if stacks else [])
    if isinstance(field, str) and stacks:
        assert next(rs.open(tmp_path / "t").batches(2))["x"].dtype == field


@pytest.mark.parametrize("encoding", ["raw", "png"])
def test_decoded_images_of_one_shape_are_stacked(tmp_path, can, encoding):
    field = rs.Image(encoding, size=(6, 8), mode="RGB")
    if holds(can, field):
        pixels = np.stack([photo(seed, 6, 8) for seed in range(5)])
        records = [{"x": each} for each in pixels]
        write(tmp_path / "t", records, {"x": field}, format=can.name, shard_records=2)
        first, last = rs.open(tmp_path / "t", decode=True).batches(3)
        assert np.array_equal(first["x"], pixels[:3]) and np.array_equal(last["x"], pixels[3:])
        assert first["x"].dtype == np.uint8


@pytest.mark.parametrize("options", [{}, {"shard_records": 2}], ids=["whole", "sharded"])
def test_an_empty_dataset_has_no_batches(tmp_path, format, options):
    write(tmp_path / "t", [], SCHEMA, total=0, format=format, **options)
    assert list(rs.open(tmp_path / "t").batches(2)) == []
    fields = [fit_key(format, "id")]
    assert list(rs.open(tmp_path / "t", fields=fields).schema) == fields


@pytest.mark.formats(that=lambda can: not can.has_groups)
def test_a_group_is_refused_where_there_are_none(tmp_path, can):
    write(tmp_path / "t", RECORDS, SCHEMA, format=can.name)
    with raises(rs.UsageError, can.title, cure="group"):
        rs.open(tmp_path / "t", group="train")
