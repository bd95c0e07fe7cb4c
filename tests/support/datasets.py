"""A small dataset in each format, with and without compression."""

import numpy as np
import pytest

import recstream as rs
from support.fitting import id_of
from support.running import write

KINDS = {
    "tfrecord": {"format": "tfrecord", "index": True},
    "tfrecord-gzip": {"format": "tfrecord", "compression": "gzip"},
    "tfrecord-zlib": {"format": "tfrecord", "compression": "zlib"},
    "idx": {"format": "idx"},
    "idx-gzip": {"format": "idx", "compression": "gzip"},
    "hdf5": {"format": "hdf5"},
    "hdf5-gzip": {"format": "hdf5", "compression": "gzip"},
}
EVERY_FORMAT = pytest.mark.parametrize("kind", ["tfrecord", "idx", "hdf5"])
SCHEMA = {"pixels": rs.Array("uint8", (2, 3)), "id": "int32"}


def rows(count, start=0):
    return [{"pixels": np.full((2, 3), n % 256, np.uint8), "id": n} for n in range(start, count)]


def made(path, kind, count=10, **options):
    """Writes a new dataset, and returns its data files."""
    return write(path, rows(count), SCHEMA, **KINDS[kind], **options).files


def ids(dataset):
    return [id_of(record) for record in dataset]
