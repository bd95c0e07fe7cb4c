"""What is written is what is read, by every way of reading."""

import multiprocessing
import os
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import recstream as rs
from contract.asking import holds, is_indexable, write
from recstream import _platform
from support.datasets import SCHEMA, ids, rows
from support.errors import raises
from support.fitting import fit_all, fit_schema, holds_several, id_of
from support.hdf5 import assert_same
from support.running import names
from support.samples import photo

INTEGERS = ["int8", "uint8", "int16", "uint16", "int32", "uint32", "int64"]
VALUES = {
    **{name: (name, [np.iinfo(name).min, np.iinfo(name).max]) for name in INTEGERS},
    "bool": ("bool", [True, False]),
    "float32": ("float32", [0.5, -np.inf]),
    "float64": ("float64", [1 / 3, 1e300]),
    "bytes": ("bytes", [b"", b"\0\xff\n" * 30_000]),
    "str": ("str", ["", "é\n中"]),
    "array": (rs.Array("int16", (2, 1)), [np.int16([[1], [-2]]), np.int16([[3], [4]])]),
    "as bytes": (rs.Array("float32", 2, as_bytes=True), [np.float32([1.5, -0.0])]),
    "ragged": (rs.Array("int32", (None,)), [np.int32([]), np.int32([1, 2, 3])]),
    "label": (rs.Label(["cat", "dog"]), [1, 0]),
    "optional": (rs.Optional("int32"), [None, 7]),
    "steps": (rs.Sequence("int16"), [[], [1, 2]]),
    "blobs": (rs.Sequence("bytes"), [[], [b"a", b""]]),
}


@pytest.mark.parametrize(("field", "values"), VALUES.values(), ids=VALUES)
def test_a_field_is_exact_or_refused_before_anything_is_made(tmp_path, can, field, values):
    records = [{} if value is None else {"x": value} for value in values]
    if not holds(can, field):
        with raises(rs.SchemaError, "'x'"):
            rs.RecordWriter(tmp_path / "t", {"x": field}, format=can.name)
        assert not names(tmp_path)
        return
    write(tmp_path / "t", records, {"x": field}, format=can.name)
    assert_same(list(dataset := rs.open(tmp_path / "t")), records)
    assert dataset.schema == {"x": field}


@pytest.mark.parametrize("encoding", ["raw", "png"])
def test_images_decode_to_their_pixels(tmp_path, can, encoding):
    field = rs.Image(encoding, size=(6, 8), mode="RGB")
    if not holds(can, field):
        assert encoding != "raw" or not holds_several(can)
        return
    records = [{"x": photo(seed, 6, 8)} for seed in range(3)]
    write(tmp_path / "t", records, {"x": field}, format=can.name)
    assert_same(list(rs.open(tmp_path / "t", decode=True)), records)


def test_iteration_slices_and_description(tmp_path, can, kind):
    writer = write(tmp_path / "t", rows(10), SCHEMA, shard_records=4, metadata={"a": [1]}, **kind)
    dataset = rs.open(tmp_path / "t")
    assert_same(list(dataset), fit_all(can, rows(10)))
    assert (len(dataset), dataset.files) == (10, writer.files)
    assert dataset.schema == fit_schema(can, SCHEMA)
    assert (dataset.format, dataset.metadata) == (kind["format"], {"a": [1]})
    assert ids(dataset[3:9]) == [3, 4, 5, 6, 7, 8]
    assert (ids(dataset[3:9][-2:]), ids(dataset[7:2])) == ([7, 8], [])


def test_indexing(tmp_path, can, kind):
    write(tmp_path / "t", rows(10), SCHEMA, shard_records=4, **kind)
    dataset = rs.open(tmp_path / "t")
    if not is_indexable(can, kind["compression"]):
        with raises(rs.NotIndexableError):
            dataset[0]
        return
    assert_same([dataset[n] for n in np.arange(-10, 10)], fit_all(can, rows(10)) * 2)
    for outside in (10, -11):
        with raises(IndexError, "it has 10"):
            dataset[outside]


def test_parts_are_disjoint_and_even(tmp_path, kind):
    write(tmp_path / "t", rows(10), SCHEMA, shard_records=4, **kind)
    dataset = rs.open(tmp_path / "t")
    for world in (1, 3, 4, 12):
        parts = [dataset.part(rank, world) for rank in range(world)]
        assert [n for part in parts for n in ids(part)] == list(range(10))
        assert {len(part) for part in parts} <= {10 // world, 10 // world + 1}
        even = [ids(dataset.part(rank, world, drop_remainder=True)) for rank in range(world)]
        assert {len(part) for part in even} == {10 // world}
    assert ids(dataset.part(1, 2).part(0, 2)) == [5, 6]
    with raises(ValueError, "no part 3 of 3"):
        dataset.part(3, 3)


def read_all(dataset, queue):
    queue.put([dataset[n] for n in range(len(dataset))])


@pytest.mark.sweep(most=3)
def test_pickled_forked_and_shared_by_threads(tmp_path, format):
    write(tmp_path / "t", rows(40), SCHEMA, format=format, shard_records=7)
    dataset = rs.open(tmp_path / "t", transform=id_of)
    assert dataset[30] == 30
    assert list(pickle.loads(pickle.dumps(dataset))) == list(range(40))
    context = multiprocessing.get_context(_platform.START_METHOD)
    queue = context.Queue()
    child = context.Process(target=read_all, args=(dataset, queue), daemon=True)
    child.start()
    assert list(dataset) == queue.get(timeout=60) == list(range(40))
    child.join()
    with ThreadPoolExecutor(8) as threads:
        assert list(threads.map(dataset.__getitem__, list(range(40)) * 5)) == list(range(40)) * 5


def test_a_dataset_replaced_while_open_is_never_mixed_in(tmp_path, format):
    options = {"format": format, "shard_records": 5, "if_exists": "overwrite"}
    write(tmp_path / "t", rows(10), SCHEMA, **options)
    dataset = rs.open(tmp_path / "t")
    assert id_of(dataset[0]) == 0
    write(tmp_path / "t", rows(20, start=10), SCHEMA, **options)
    for index in (0, 9):
        with raises(rs.CorruptDataError, "open the dataset again"):
            dataset[index]


@pytest.mark.parametrize("options", [{}, {"shard_records": 2}], ids=["whole", "sharded"])
def test_an_empty_dataset(tmp_path, kind, options):
    write(path := tmp_path / "t", [], SCHEMA, total=0, **kind, **options)
    assert (len(rs.open(path)), list(rs.open(path))) == (0, [])
    assert rs.verify(path, deep=True).ok


def test_only_a_whole_dataset_opens(tmp_path, format):
    path, options = tmp_path / "t", {"format": format, "shard_records": 2}
    assert not rs.is_complete(path)
    with pytest.raises(KeyError), rs.RecordWriter(path, **options) as writer:
        writer.write_many(fit_all(format, rows(5)))
        writer.flush()
        with raises(rs.IncompleteError, "being written"):
            rs.open(path)
        raise KeyError
    with raises(rs.IncompleteError, "unfinished, with 2 finished"):
        rs.open(tmp_path)
    assert not rs.is_complete(path) and not rs.verify(path).ok
    files = write(path, rows(10), SCHEMA, if_exists="overwrite", **options).files
    assert rs.is_complete(path)
    os.remove(files[-1])
    assert not rs.is_complete(path)
    with raises(rs.IncompleteError, os.path.basename(files[-1])):
        rs.open(path)
