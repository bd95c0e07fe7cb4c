"""Our own HDF5 datasets, read back with their manifest and without it."""

import gzip
import os

import h5py
import numpy as np
import pytest
from hypothesis import given

import recstream as rs
from support import images
from support.hdf5 import DTYPES, assert_same, datasets, extremes, reader_of
from support.running import numbered, write
from support.samples import photo
from support.sweeps import examples


def drop_manifest(path):
    path.with_name(f"_{path.name}.manifest.json").unlink()


def as_read(record, schema):
    return {
        key: (value.tolist() if value.ndim == 1 else list(value))
        if isinstance(schema[key], rs.Sequence)
        else value
        for key, value in record.items()
    }


@examples(30)
@given(dataset=datasets())
def test_any_schema_and_records(tmp_path_factory, dataset):
    schema, records, options = dataset
    path = tmp_path_factory.mktemp("h5") / "t.h5"
    write(path, records, schema, **options)
    expected = [as_read(record, schema) for record in records]
    assert_same(list(rs.open(path)), expected)
    drop_manifest(path)
    assert_same([rs.open(path)[n] for n in (0, -1)], [expected[0], expected[-1]])
    report = rs.verify(path, deep=True)
    assert (report.problems, report.records) == ([], len(records))


@pytest.mark.parametrize("compression", [None, "gzip"])
def test_every_dtype_comes_back_exact_and_writable(tmp_path, compression):
    schema, record = {}, {}
    for dtype in DTYPES:
        values = extremes(dtype)
        schema[f"{dtype}/one"], record[f"{dtype}/one"] = dtype, values[1].item()
        schema[f"{dtype}/fixed"], record[f"{dtype}/fixed"] = rs.Array(dtype, len(values)), values
        schema[f"{dtype}/ragged"], record[f"{dtype}/ragged"] = rs.Array(dtype, (None,)), values
    write(tmp_path / "t.h5", [record] * 3, schema, compression=compression)
    dataset = rs.open(tmp_path / "t.h5")
    found = [*dataset, dataset[1]]
    assert_same(found, [record] * 4)
    assert [list(each) for each in found] == [list(schema)] * 4
    arrays = [value for each in found for value in each.values() if isinstance(value, np.ndarray)]
    assert all(array.flags.writeable and array.flags.aligned for array in arrays)


@pytest.mark.parametrize("manifest", [True, False])
def test_images_labels_parts_and_info(tmp_path, manifest):
    path, pixels = tmp_path / "t.h5", photo(1, 5, 7)
    png = images.encoded("PNG", pixels)
    schema = {"png": rs.Image(), "raw": rs.Image("raw"), "y": rs.Label(["a", "b"]), "id": "int64"}
    records = [{"png": png, "raw": pixels, "y": n % 2, "id": n} for n in range(11)]
    write(path, records, schema, shard_records=4, compression="gzip", metadata={"by": "é"})
    if not manifest:
        drop_manifest(path)
    dataset = rs.open(path)
    assert (len(dataset), dataset.schema, dataset.metadata) == (11, schema, {"by": "é"})
    assert_same([record for n in range(3) for record in dataset.part(n, 3)], records)
    assert_same(rs.open(path, decode=True)[9], {**records[9], "png": pixels})
    (info,) = rs.info(path)
    assert (info.records, info.shards, info.schema, info.problems) == (11, 3, schema, [])
    assert rs.verify(path, deep=True).ok


def test_no_records(tmp_path):
    write(tmp_path / "t.h5", [], {"a": "str", "b": rs.Image("raw")}, total=0)
    write(tmp_path / "bare.h5", [], total=0)
    for path in (tmp_path / "t.h5", tmp_path / "bare.h5"):
        assert list(rs.open(path)) == []
        drop_manifest(path)
        assert list(rs.open(path)) == []
        assert rs.verify(path).ok


def test_a_schema_that_no_longer_fits_gives_way_to_the_datasets(tmp_path):
    path = tmp_path / "t.h5"
    write(path, [{"a": 1, "b": 2}])
    drop_manifest(path)
    with h5py.File(path, "r+") as file:
        del file["b"]
    assert list(rs.open(path)) == [{"a": 1}]
    assert "field 'b' has no dataset" in str(rs.verify(path))


def test_a_zipped_file_says_to_unzip_it(tmp_path):
    write(tmp_path / "t.h5", numbered(3))
    (tmp_path / "z.h5.gz").write_bytes(gzip.compress((tmp_path / "t.h5").read_bytes()))
    with pytest.raises(rs.UsageError, match="not supported; unzip it"):
        rs.open(tmp_path / "z.h5.gz")
    assert "unzip it" in str(rs.verify(tmp_path / "z.h5.gz"))


def test_a_file_that_is_replaced_or_removed(tmp_path):
    path = tmp_path / "t.h5"
    write(path, numbered(3))
    dataset = rs.open(path)
    assert dataset[0] == {"id": 0}
    write(path, numbered(3, start=7), if_exists="overwrite")
    with pytest.raises(rs.CorruptDataError, match="has changed"):
        dataset[0]
    dataset = rs.open(path)
    assert dataset[0] == {"id": 7}
    os.remove(path)
    with pytest.raises(FileNotFoundError):
        dataset[0]


@pytest.mark.parametrize(
    ("field", "compression", "widest"),
    [
        (rs.Array("uint8", 1000), None, 1),
        (rs.Array("uint8", 1000), "gzip", 262),
        ("bytes", None, 70),
    ],
)
def test_a_changed_stretch_is_placed_in_records(tmp_path, field, compression, widest):
    path, rows = tmp_path / "t.h5", np.random.default_rng(0).integers(0, 256, (900, 1000), "uint8")
    rows[600, :500] = np.arange(500) % 251
    records = [{"x": row.tobytes() if field == "bytes" else row} for row in rows]
    write(path, records, {"x": field}, compression=compression)
    with h5py.File(path) as file:
        at = compression and file["x"].id.get_chunk_info(2).byte_offset + 9000
    data = bytearray(path.read_bytes())
    at = at or data.index(rows[600].tobytes()) + 5
    found = reader_of(path).records_in(str(path), at, at + 1)
    assert 600 in found and len(found) <= widest
    assert not reader_of(path).records_in(str(path), 0, 8)
    data[at] ^= 1
    path.write_bytes(data)
    assert any(300 < (problem.record or 0) <= 600 for problem in rs.verify(path).problems)
