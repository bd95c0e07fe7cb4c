"""Usage: with_tensorflow.py PHOTOS. Writes them, and reads them with TensorFlow, in one process."""

import sys
from pathlib import Path

import tensorflow as tf

import recstream as rs

files = sorted(Path(sys.argv[1]).iterdir())
with rs.RecordWriter("photos.tfrecord", {"image": rs.Image("png")}) as writer:
    writer.write_many({"image": file} for file in files)

payloads = tf.data.TFRecordDataset("photos.tfrecord")
for payload, ours in zip(payloads, rs.open("photos.tfrecord", decode=True), strict=True):
    theirs = tf.io.parse_single_example(payload, {"image": tf.io.FixedLenFeature([], tf.string)})
    assert (tf.io.decode_png(theirs["image"]).numpy() == ours["image"]).all()
assert writer.stats.records == len(files)
