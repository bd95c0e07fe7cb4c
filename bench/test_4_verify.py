"""Compares `rs.verify` with reading the file in TensorFlow. The file is in the page cache."""

import os

import tensorflow as tf

import recstream as rs
from samples import repeated
from writing import write_each


def test_verify(race, compare, scaled, folder):
    count = scaled(10_000)
    path = os.path.join(folder, "data.tfrecord")
    write_each(path, None, repeated([os.urandom(110_000) for _ in range(256)], count))

    def verify(_):
        report = rs.verify(path)
        assert report.ok and report.records == count

    def read(_):
        # TensorFlow does the counting, so no record is passed to Python.
        assert tf.data.TFRecordDataset(path).reduce(0, lambda seen, _: seen + 1) == count

    outcomes = race(verify, peer=read, disk=False)
    size = os.path.getsize(path)
    compare("Verify 110 kB records", "TensorFlow", (2, 4), count, outcomes, size=size)
