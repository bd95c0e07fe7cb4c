"""The loops that several benchmarks share."""

import os
from concurrent.futures import ThreadPoolExecutor

import recstream as rs
from disk import sync
from recstream._platform import usable_cpus

CPUS = usable_cpus()


def write_each(path, schema, records, **options):
    with rs.RecordWriter(path, schema, **options) as writer:
        write = writer.write
        for record in records:
            write(record)


def write_batch(path, schema, columns, **options):
    with rs.RecordWriter(path, schema, **options) as writer:
        writer.write_batch(columns)


def write_with_tensorflow(path, payloads, options=None):
    import tensorflow as tf

    with tf.io.TFRecordWriter(path, options) as writer:
        write = writer.write
        for payload in payloads:
            write(payload)
    sync(path)


def write_on_a_pool(path, serialise, items):
    with ThreadPoolExecutor(CPUS) as pool:
        write_with_tensorflow(path, pool.map(serialise, items))


def first_examples(path, compression=None):
    import tensorflow as tf

    records = tf.data.TFRecordDataset(path, compression).take(8).as_numpy_iterator()
    return [tf.train.Example.FromString(record) for record in records]


def six_fields(count):
    """Returns a schema of six fields, and `count` rows for it."""
    schema = {"pixels": "bytes", "height": "int64", "width": "int64", "label": "int64"}
    schema |= {"weight": "float32", "name": "str"}
    rows = [(os.urandom(784), 28, 28, n % 10, n / 7, f"{n:06}.png") for n in range(count)]
    return schema, [dict(zip(schema, row, strict=True)) for row in rows]
