"""recstream with its default settings, beside TensorFlow as a skilled user would drive it."""

import filecmp
import os
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle, islice

import pytest
import tensorflow as tf

import recstream as rs
from disk import sync
from photos import photos

pytestmark = pytest.mark.timeout(900)

CPUS = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()


def write_ours(path, schema, records):
    with rs.RecordWriter(path, schema) as writer:
        write = writer.write
        for record in records:
            write(record)


def write_peer(path, payloads):
    with tf.io.TFRecordWriter(path) as writer:
        write = writer.write
        for payload in payloads:
            write(payload)
    sync(path)


def first_examples(path):
    records = tf.data.TFRecordDataset(path).take(8).as_numpy_iterator()
    return [tf.train.Example.FromString(record) for record in records]


@pytest.mark.parametrize(
    ("title", "size", "count", "target"),
    [("100-byte payloads", 100, 3_000_000, 5), ("110 kB payloads", 110_000, 5_000, 1.5)],
    ids=["100B", "110kB"],
)
def test_payloads(race, scaled, title, size, count, target):
    distinct = [os.urandom(size) for _ in range(256)]
    payloads = list(islice(cycle(distinct), scaled(count)))
    files = race(
        title,
        len(payloads),
        target,
        ours=lambda path: write_ours(path, None, payloads),
        peer=lambda path: write_peer(path, payloads),
    )
    assert filecmp.cmp(*files, shallow=False)


def test_small_examples(race, scaled):
    schema = {"pixels": "bytes", "height": "int64", "width": "int64", "label": "int64"}
    schema |= {"weight": "float32", "name": "str"}
    distinct = [
        dict(zip(schema, (os.urandom(784), 28, 28, n % 10, n / 7, f"{n:06}.png"), strict=True))
        for n in range(1000)
    ]
    rows = list(islice(cycle(distinct), scaled(300_000)))

    def filled_in_place():
        for row in rows:
            example = tf.train.Example()
            feature = example.features.feature
            feature["pixels"].bytes_list.value.append(row["pixels"])
            feature["height"].int64_list.value.append(row["height"])
            feature["width"].int64_list.value.append(row["width"])
            feature["label"].int64_list.value.append(row["label"])
            feature["weight"].float_list.value.append(row["weight"])
            feature["name"].bytes_list.value.append(row["name"].encode())
            yield example.SerializeToString()

    ours, peer = race(
        "six-field Examples",
        len(rows),
        10,
        ours=lambda path: write_ours(path, schema, rows),
        peer=lambda path: write_peer(path, filled_in_place()),
    )
    assert first_examples(ours) == first_examples(peer)


def test_png_encoding(race, scaled):
    images = list(islice(cycle(photos()), scaled(300)))

    def encode(pixels):
        example = tf.train.Example()
        example.features.feature["image"].bytes_list.value.append(tf.io.encode_png(pixels).numpy())
        return example.SerializeToString()

    def on_a_pool(path):
        with ThreadPoolExecutor(CPUS) as pool:
            write_peer(path, pool.map(encode, images))

    files = race(
        "500x375 photos to PNG",
        len(images),
        10,
        ours=lambda path: write_ours(
            path, {"image": rs.Image("png")}, ({"image": pixels} for pixels in images)
        ),
        peer=on_a_pool,
    )
    for path in files:
        for example, pixels in zip(first_examples(path), images, strict=False):
            (png,) = example.features.feature["image"].bytes_list.value
            assert (tf.io.decode_png(png).numpy() == pixels).all()
