"""Reads recstream's HDF5 files with plain h5py."""

import io
import json

import h5py
import numpy as np
import pytest
from PIL import Image

import recstream as rs
from recstream import convert
from support.folders import encoded, tree
from support.samples import photo


@pytest.mark.parametrize("compression", [None, "gzip"])
def test_digits_in_shards(tmp_path, digits, compression):
    images, labels = digits
    schema = {"images": rs.Image("raw"), "labels": rs.Label(list("0123456789")), "ink": "float32"}
    columns = {"images": images, "labels": labels, "ink": images.mean((1, 2), "float32")}
    options = {"shard_records": 1900, "compression": compression, "metadata": {"from": "MNIST"}}
    with rs.RecordWriter(tmp_path / "train.h5", schema, **options) as writer:
        writer.write_batch(columns)
    for start, path in zip(range(0, 5000, 1900), writer.files, strict=True):
        with h5py.File(path) as file:
            assert set(file) == set(columns)
            assert file["images"].compression == compression
            assert json.loads(file.attrs["recstream.metadata"]) == {"from": "MNIST"}
            np.testing.assert_array_equal(file["images"][1111], images[start + 1111])
            for key, column in columns.items():
                np.testing.assert_array_equal(file[key][:], column[start : start + 1900])


def test_text_blobs_and_ragged_rows(tmp_path):
    schema = {"text": "str", "blob": "bytes", "a/ragged": rs.Array("int16", (None,))}
    records = [
        {"text": "猫" * n, "blob": b"\0" * n, "a/ragged": list(range(-n, 0))} for n in range(700)
    ]
    with rs.RecordWriter(tmp_path / "a.h5", schema) as writer:
        writer.write_many(records)
    with h5py.File(tmp_path / "a.h5") as file:
        rows = zip(file["text"].asstr()[:], file["blob"][:], file["a"]["ragged"][:], strict=True)
        found = [{"text": t, "blob": b.tobytes(), "a/ragged": r.tolist()} for t, b, r in rows]
    assert found == records


@pytest.mark.parametrize("size", [None, (48, 64)])
def test_a_converted_folder(tmp_path, size):
    files = {f"{'ab'[n // 3]}/{n}.png": encoded(photo(n), "PNG") for n in range(6)}
    convert.images(tree(tmp_path / "src", files), tmp_path / "a.h5", size=size, shuffle=False)
    with h5py.File(tmp_path / "a.h5") as file:
        images = [row if size else Image.open(io.BytesIO(row)) for row in file["images"]]
        assert file["labels"][:].tolist() == [0, 0, 0, 1, 1, 1]
    np.testing.assert_array_equal(list(map(np.asarray, images)), [photo(n) for n in range(6)])
