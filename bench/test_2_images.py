"""Compares writing photographs with TensorFlow's codecs, on the same number of threads."""

import io
import random
from pathlib import Path

import numpy as np
import tensorflow as tf
from PIL import Image

import recstream as rs
from recstream import convert
from samples import photo_files, photos, repeated
from writing import first_examples, write_each, write_on_a_pool, write_with_tensorflow


def write_images(path, field, images, **options):
    write_each(path, {"image": field}, ({"image": pixels} for pixels in images), **options)


def serialised(image):
    example = tf.train.Example()
    example.features.feature["image"].bytes_list.value.append(image)
    return example.SerializeToString()


def stored_images(outcome, compression=None):
    examples = first_examples(outcome.path, compression)
    return [example.features.feature["image"].bytes_list.value[0] for example in examples]


def test_jpeg(race, compare, scaled):
    images = repeated(photos(), scaled(3000))

    def serialise(pixels):
        return serialised(tf.io.encode_jpeg(pixels, quality=90).numpy())

    outcomes = race(
        lambda path: write_images(path, rs.Image("jpeg", quality=90), images),
        peer=lambda path: write_on_a_pool(path, serialise, images),
    )
    found = stored_images(outcomes["ours"]), stored_images(outcomes["peer"])
    for *jpegs, pixels in zip(*found, images, strict=False):
        ours, peer = (np.square(np.array(Image.open(io.BytesIO(j)), int) - pixels) for j in jpegs)
        assert ours.mean() <= 1.01 * peer.mean()
    compare("Encode photos as JPEG", "TensorFlow", (1.1, 1.5), len(images), outcomes)


def test_png(race, compare, scaled):
    images = repeated(photos(), scaled(250))

    def serialise(pixels):
        return serialised(tf.io.encode_png(pixels).numpy())

    outcomes = race(
        lambda path: write_images(path, rs.Image("png"), images),
        peer=lambda path: write_on_a_pool(path, serialise, images),
    )
    for png, pixels in zip(stored_images(outcomes["ours"]), images, strict=False):
        assert (tf.io.decode_png(png).numpy() == pixels).all()
    assert outcomes["ours"].size <= 1.1 * outcomes["peer"].size
    compare("Encode photos as PNG", "TensorFlow", (15, 25), len(images), outcomes)


def test_raw_pixels_with_gzip(race, compare, scaled):
    images = repeated(photos(), scaled(250))
    outcomes = race(
        lambda path: write_images(path, rs.Image("raw"), images, compression="gzip"),
        peer=lambda path: write_with_tensorflow(
            path, (serialised(pixels.tobytes()) for pixels in images), "GZIP"
        ),
    )
    assert stored_images(outcomes["ours"], "GZIP") == stored_images(outcomes["peer"], "GZIP")
    assert outcomes["ours"].size <= 1.1 * outcomes["peer"].size
    compare("Write raw pixels with gzip", "TensorFlow", (10, 16), len(images), outcomes)


def test_converting_a_folder(race, compare, scaled, folder):
    count = scaled(3000)
    source = Path(folder, "photos")
    photo_files(source, 500, 375, count)

    def serialise(item):
        label, file = item
        data = file.read_bytes()
        height, width, channels = tf.io.decode_jpeg(data).shape
        example = tf.train.Example()
        feature = example.features.feature
        feature["image/encoded"].bytes_list.value.append(data)
        feature["image/height"].int64_list.value.append(height)
        feature["image/width"].int64_list.value.append(width)
        feature["image/channels"].int64_list.value.append(channels)
        feature["image/format"].bytes_list.value.append(b"JPEG")
        feature["image/colorspace"].bytes_list.value.append(b"RGB")
        feature["image/filename"].bytes_list.value.append(file.name.encode())
        feature["image/class/label"].int64_list.value.append(label)
        feature["image/class/text"].bytes_list.value.append(file.parent.name.encode())
        return example.SerializeToString()

    def by_hand(path):
        classes = enumerate(sorted(source.iterdir()))
        items = [(label, file) for label, members in classes for file in members.iterdir()]
        random.Random(0).shuffle(items)
        write_on_a_pool(path, serialise, items)

    outcomes = race(lambda path: convert.images(source, path), peer=by_hand)
    assert outcomes["ours"].size == outcomes["peer"].size
    compare("Convert a folder of JPEGs", "TensorFlow", (1.5, 2), count, outcomes)
