import multiprocessing
import operator
import os
import pickle
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
import pytest
from hypothesis import assume, given, settings

import recstream as rs
from recstream import _platform
from support import images
from support.datasets import EVERY_FORMAT, EVERY_KIND, KINDS, SCHEMA, ids, made, rows
from support.hdf5 import assert_same, datasets
from support.running import write
from support.samples import photo


@EVERY_KIND
def test_iteration_slices_and_description(tmp_path, kind):
    files = made(tmp_path / "t", kind, shard_records=4, metadata={"a": [1]})
    dataset = rs.open(tmp_path / "t")
    assert_same(list(dataset), rows(10))
    assert (len(dataset), dataset.files, dataset.schema) == (10, files, SCHEMA)
    assert (dataset.format, dataset.metadata) == (KINDS[kind]["format"], {"a": [1]})
    assert (ids(dataset[3:9]), ids(dataset[3:9][-2:]), ids(dataset[7:2])) == (
        [3, 4, 5, 6, 7, 8],
        [7, 8],
        [],
    )


@EVERY_KIND
def test_indexing(tmp_path, kind):
    made(tmp_path / "t", kind, shard_records=4)
    dataset = rs.open(tmp_path / "t")
    if "-" in kind and not kind.startswith("hdf5"):
        with pytest.raises(TypeError, match="can only be iterated"):
            dataset[0]
        return
    assert_same([dataset[n] for n in np.arange(-10, 10)], rows(10) * 2)
    for outside in (10, -11):
        with pytest.raises(IndexError, match="it has 10"):
            dataset[outside]


@EVERY_KIND
def test_parts_are_disjoint_and_even(tmp_path, kind):
    made(tmp_path / "t", kind, shard_records=4)
    dataset = rs.open(tmp_path / "t")
    for world in (1, 3, 4, 12):
        parts = [dataset.part(rank, world) for rank in range(world)]
        assert [n for part in parts for n in ids(part)] == list(range(10))
        assert {len(part) for part in parts} <= {10 // world, 10 // world + 1}
        even = [ids(dataset.part(rank, world, drop_remainder=True)) for rank in range(world)]
        assert {len(part) for part in even} == {10 // world}
    assert ids(dataset.part(1, 2).part(0, 2)) == [5, 6]
    with pytest.raises(ValueError, match="no part 3 of 3"):
        dataset.part(3, 3)


@settings(max_examples=40)
@given(dataset=datasets())
def test_tfrecord_gives_back_what_was_written(tmp_path_factory, dataset):
    schema, records, options = dataset
    path = tmp_path_factory.mktemp("any") / "t"
    assume(fits(records))
    write(path, records, schema, **options)
    found = [{key: stacked(r[key], records[0][key]) for key in r} for r in rs.open(path)]
    assert_same(found, records)


def fits(records):
    """An int64 list has no room for the largest uint64, and a float list keeps no NaN's bits."""
    arrays = [np.asarray(v) for r in records for v in r.values() if not isinstance(v, (list, str))]
    return not any(
        (a.dtype == "uint64" and (a >> 63).any()) or (a.dtype.kind == "f" and np.isnan(a).any())
        for a in arrays
    )


def stacked(value, like):
    """A sequence's steps as one array."""
    if isinstance(value, list) and isinstance(like, np.ndarray):
        return np.array(value, like.dtype).reshape(-1, *like.shape[1:])
    return value


def test_optional_fields_labels_and_payloads(tmp_path):
    schema = {"a": rs.Optional("str"), "y": rs.Label(["cat", "dog"]), "s": rs.Sequence("bytes")}
    write(tmp_path / "t", [{"y": "dog", "s": []}, {"a": "é", "y": 0, "s": [b"x"]}], schema)
    assert list(rs.open(tmp_path / "t")) == [{"y": 1, "s": []}, {"a": "é", "y": 0, "s": [b"x"]}]
    assert rs.open(tmp_path / "t").schema == schema
    payloads = list(rs.open(tmp_path / "t", parse=False))
    write(tmp_path / "copy", payloads)
    assert (tmp_path / "copy").read_bytes() == (tmp_path / "t").read_bytes()
    assert list(rs.open(tmp_path / "copy", parse=False)) == payloads


@pytest.mark.parametrize("name", ["t.tfrecord", "t.h5"])
def test_decode(tmp_path, name):
    pixels = photo()
    schema = {"a": rs.Image("png"), "b/raw": rs.Image("raw", describe=True), "c": "bytes"}
    png = images.encoded("PNG", pixels[..., 0])
    write(tmp_path / name, [{"a": pixels, "b/raw": pixels, "c": png}], schema)
    assert rs.open(tmp_path / name)[0]["a"].startswith(b"\x89PNG")
    record = rs.open(tmp_path / name, decode=True)[0]
    assert_same([record["a"], record["b/raw"], record["c"]], [pixels, pixels, pixels[..., 0]])


def read_all(dataset, queue):
    queue.put([dataset[n] for n in range(len(dataset))])


@EVERY_FORMAT
def test_pickled_forked_and_shared_by_threads(tmp_path, kind):
    made(tmp_path / "t", kind, 40, shard_records=7)
    dataset = rs.open(tmp_path / "t", transform=operator.itemgetter("id"))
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


@EVERY_KIND
def test_reading_keeps_little_memory_and_no_descriptors(tmp_path, kind):
    with rs.RecordWriter(tmp_path / "t", shard_records=400, **KINDS[kind]) as writer:
        writer.write_batch({"x": np.zeros((600, 100_000), np.uint8)})
    tracemalloc.start()
    try:
        assert sum(record["x"].size for record in rs.open(tmp_path / "t")) == 60_000_000
        assert rs.verify(tmp_path / "t", deep=True).ok
        assert tracemalloc.get_traced_memory()[1] < 24_000_000
    finally:
        tracemalloc.stop()
    assert not [file for file in psutil.Process().open_files() if str(tmp_path) in file.path]


@EVERY_FORMAT
def test_a_dataset_replaced_while_open_is_never_mixed_in(tmp_path, kind):
    made(tmp_path / "t", kind, shard_records=5)
    dataset = rs.open(tmp_path / "t")
    assert dataset[0]["id"] == 0
    options = {**KINDS[kind], "shard_records": 5, "if_exists": "overwrite"}
    write(tmp_path / "t", rows(20, start=10), SCHEMA, **options)
    for index in (0, 9):
        with pytest.raises(rs.CorruptDataError, match="open the dataset again"):
            dataset[index]


@EVERY_FORMAT
def test_an_empty_dataset(tmp_path, kind):
    made(tmp_path / "t", kind, 0, total=0)
    made(tmp_path / "u", kind, 0, total=0, shard_records=2)
    for name in "tu":
        assert (len(rs.open(tmp_path / name)), list(rs.open(tmp_path / name))) == (0, [])
        assert rs.verify(tmp_path / name, deep=True).ok


@EVERY_FORMAT
def test_only_a_whole_dataset_opens(tmp_path, kind):
    path = tmp_path / "t"
    assert not rs.is_complete(path)
    with pytest.raises(KeyError), rs.RecordWriter(path, shard_records=2, **KINDS[kind]) as writer:
        writer.write_many(rows(5))
        writer.flush()
        with pytest.raises(rs.IncompleteError, match="being written"):
            rs.open(path)
        raise KeyError
    with pytest.raises(rs.IncompleteError, match="unfinished, with 2 finished"):
        rs.open(tmp_path)
    assert not rs.is_complete(path) and not rs.verify(path).ok
    files = made(path, kind, shard_records=2, if_exists="overwrite")
    assert rs.is_complete(path)
    os.remove(files[-1])
    assert not rs.is_complete(path)
    with pytest.raises(rs.IncompleteError, match=os.path.basename(files[-1])):
        rs.open(path)


def test_numpy_integers_do_not_overflow_in_a_part(tmp_path):
    write(tmp_path / "t", [{"id": n} for n in range(100)])
    assert ids(rs.open(tmp_path / "t").part(np.int8(3), np.int8(4))) == list(range(75, 100))


def test_a_transform_is_called_even_if_it_is_falsy(tmp_path):
    class Steps(list):
        def __call__(self, record):
            return "transformed"

    write(tmp_path / "t", [{"id": 1}])
    assert list(rs.open(tmp_path / "t", transform=Steps())) == ["transformed"]
