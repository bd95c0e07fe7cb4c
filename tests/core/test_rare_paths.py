"""Paths in the compiled code that few other tests take. `make sanitize` must reach them too."""

import numpy as np
import pytest

import recstream as rs
from support.images import decoded


def test_images_survive_the_trimming_of_the_workers_heaps(tmp_path):
    pixels = np.random.default_rng(0).integers(0, 256, (1500, 1500, 3), np.uint8)
    with rs.RecordWriter(tmp_path / "t", {"a": rs.Image()}, memory="8MB", workers=2) as writer:
        writer.write_many([{"a": pixels}] * 3)
    for record in rs.open(tmp_path / "t"):
        assert np.array_equal(decoded(record["a"]), pixels)


def test_a_batch_of_arrays_that_are_stored_as_bytes(tmp_path):
    schema = {"a": rs.Array("int16", (2, 3), as_bytes=True), "b": "float64"}
    columns = {"a": np.arange(24, dtype=np.int16).reshape(4, 2, 3), "b": np.arange(4) / 3}
    with rs.RecordWriter(tmp_path / "t", schema) as writer:
        writer.write_batch(columns)
    (batch,) = rs.open(tmp_path / "t").batches(4)
    np.testing.assert_equal(batch, columns)


@pytest.mark.parametrize("compression", [None, "gzip"])
@pytest.mark.parametrize("is_remote", [False, True])
def test_large_hdf5_rows_with_and_without_a_descriptor(tmp_path, objects, is_remote, compression):
    path = "objects://bucket/t.h5" if is_remote else tmp_path / "t.h5"
    rows = np.arange(3 * 100_000, dtype=np.int32).reshape(3, -1)
    schema = {"a": rs.Array("int32", 100_000), "b": "str"}
    with rs.RecordWriter(path, schema, compression=compression, spool_dir=tmp_path) as writer:
        writer.write_batch({"a": rows, "b": ["x", "", "yz"]})
    records = list(rs.open(path))
    assert np.array_equal([record["a"] for record in records], rows)
    assert [record["b"] for record in records] == ["x", "", "yz"]
