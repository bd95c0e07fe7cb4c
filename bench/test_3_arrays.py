"""Compares writing MNIST digits to HDF5 and IDX with h5py and NumPy."""

import filecmp
import struct

import h5py
import numpy as np
import pytest

import recstream as rs
from disk import sync
from samples import digits
from writing import write_batch

SCHEMA = {"images": rs.Array("uint8", (28, 28)), "labels": "uint8"}
BUFFERED_ROWS = 1024


def assert_both_hold(outcomes, images, labels):
    for name in ("ours", "peer"):
        with h5py.File(outcomes[name].path) as file:
            assert np.array_equal(file["images"], images)
            assert np.array_equal(file["labels"], labels)


def growing_dataset(file, name, chunk):
    row = chunk.shape[1:]
    return file.create_dataset(name, (0, *row), "u1", maxshape=(None, *row), chunks=chunk.shape)


def test_hdf5_row_by_row(race, compare, scaled):
    images, labels = digits(scaled(500_000))
    rows = list(zip(images, labels.tolist(), strict=True))

    def ours(path):
        with rs.RecordWriter(path, SCHEMA) as writer:
            write = writer.write
            for image, label in rows:
                write({"images": image, "labels": label})

    def buffered_by_hand(path):
        image_buffer, label_buffer = images[:BUFFERED_ROWS].copy(), labels[:BUFFERED_ROWS].copy()
        with h5py.File(path, "w") as file:
            pairs = [
                (growing_dataset(file, "images", image_buffer), image_buffer),
                (growing_dataset(file, "labels", label_buffer), label_buffer),
            ]

            def append(count):
                for dataset, buffer in pairs:
                    dataset.resize(len(dataset) + count, axis=0)
                    dataset[len(dataset) - count :] = buffer[:count]

            filled = 0
            for image, label in rows:
                image_buffer[filled], label_buffer[filled] = image, label
                filled += 1
                if filled == BUFFERED_ROWS:
                    append(filled)
                    filled = 0
            append(filled)
        sync(path)

    outcomes = race(ours, peer=buffered_by_hand, name="data.h5")
    assert_both_hold(outcomes, images, labels)
    compare("Write MNIST to HDF5, row by row", "h5py", (2, 3), len(rows), outcomes)


def test_hdf5_with_gzip(race, compare, scaled):
    images, labels = digits(scaled(200_000))
    columns = {"images": images, "labels": labels}

    def whole_arrays(path):
        with h5py.File(path, "w") as file:
            for name, array in columns.items():  # h5py's default chunks are slower and larger
                chunks = array[:BUFFERED_ROWS].shape
                file.create_dataset(name, data=array, chunks=chunks, compression="gzip")
        sync(path)

    outcomes = race(
        lambda path: write_batch(path, SCHEMA, columns, compression="gzip"),
        peer=whole_arrays,
        name="data.h5",
    )
    assert_both_hold(outcomes, images, labels)
    assert outcomes["ours"].size <= 1.2 * outcomes["peer"].size
    compare("Write MNIST to HDF5 with gzip", "h5py", (6, 10), len(images), outcomes)


@pytest.mark.filterwarnings("ignore:.*MNISTIter")
def test_idx_batch(race, compare, scaled):
    images, labels = digits(scaled(1_000_000))
    columns = {"images": images, "labels": labels}
    suffixes = {name: f"-{name}-idx{array.ndim}-ubyte" for name, array in columns.items()}

    def to_files(path):
        for name, array in columns.items():
            with open(path + suffixes[name], "wb") as file:
                file.write(struct.pack(f">HBB{array.ndim}I", 0, 8, array.ndim, *array.shape))
                array.tofile(file)
            sync(path + suffixes[name])

    outcomes = race(
        lambda path: write_batch(path, SCHEMA, columns, format="idx"), peer=to_files, name="data"
    )
    for suffix in suffixes.values():
        files = [outcomes[name].path + suffix for name in ("ours", "peer")]
        assert filecmp.cmp(*files, shallow=False)
    compare("Write MNIST to IDX", "NumPy", (1, 1.5), len(images), outcomes)
