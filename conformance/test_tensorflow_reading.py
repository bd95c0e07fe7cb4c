"""`rs.open` on files that TensorFlow wrote, against what TensorFlow reads from them."""

import numpy as np
import pytest
import tensorflow as tf

import recstream as rs
from support.samples import real

COMPRESSIONS = ["", "GZIP", "ZLIB"]


def write(path, payloads, compression):
    with tf.io.TFRecordWriter(str(path), compression) as writer:
        for payload in payloads:
            writer.write(payload)
    return path


def values(feature):
    return list(getattr(feature, feature.WhichOneof("kind")).value)


def listed(value):
    """Converts a value from recstream to the list that a TensorFlow feature holds."""
    if isinstance(value, np.ndarray):
        return value.tolist()
    return value if isinstance(value, list) else [value]


def fill(features, n):
    features["id"].int64_list.value.append(n)
    features["edges"].int64_list.value.extend([-(2**63), -1, 2**63 - 1][: n % 4])
    features["score"].float_list.value.append(n / 7)
    features["a/floats"].float_list.value.extend([0.1, float("inf")] * (n % 3))
    features["blob"].bytes_list.value.append(b"\0\xff" * n)
    features["猫"].bytes_list.value.extend([b"", b"a"][: n % 3])
    if n % 2 or n == 400:
        features["rare" if n == 400 else "odd"].int64_list.value.append(n)


@pytest.mark.parametrize(("split", "count"), [("train", 512), ("validation", 128)])
def test_imagenet_style_shards(split, count):
    folder = real("tf-shards")
    payloads = tf.data.TFRecordDataset(sorted(map(str, folder.glob(f"{split}-*"))))
    dataset, decoded = rs.open(folder / split), rs.open(folder / split, decode=True)
    assert len(dataset) == count
    for index, (record, payload) in enumerate(zip(dataset, payloads, strict=True)):
        features = tf.train.Example.FromString(payload.numpy()).features.feature
        assert {key: listed(value) for key, value in record.items()} == {
            key: values(feature) for key, feature in features.items()
        }
        pixels = tf.io.decode_jpeg(record["image/encoded"], dct_method="INTEGER_ACCURATE")
        np.testing.assert_allclose(decoded[index]["image/encoded"], pixels, atol=2)
    assert rs.verify(folder / split, deep=True).ok


@pytest.mark.parametrize("compression", COMPRESSIONS)
def test_payloads(tmp_path, compression):
    rng = np.random.default_rng(0)
    payloads = [rng.bytes(size) for size in (0, 1, 300, 256 * 1024, 5_000_000, 0, 2)]
    dataset = rs.open(path := write(tmp_path / "a", payloads, compression))
    assert dataset.compression == (compression.lower() or None)
    assert (list(dataset), len(dataset)) == (payloads, len(payloads))
    assert rs.verify(path).ok


@pytest.mark.parametrize("compression", COMPRESSIONS)
def test_examples(tmp_path, compression):
    examples = [tf.train.Example() for _ in range(500)]
    for n, example in enumerate(examples):
        fill(example.features.feature, n)
    path = write(tmp_path / "a", [each.SerializeToString() for each in examples], compression)
    for n, (record, example) in enumerate(zip(rs.open(path), examples, strict=True)):
        assert {key: listed(value) for key, value in record.items()} == {
            key: values(feature) for key, feature in example.features.feature.items()
        }
        assert (record["id"], record["blob"]) == (n, b"\0\xff" * n)


@pytest.mark.parametrize("compression", COMPRESSIONS)
def test_sequence_examples(tmp_path, compression):
    examples = [tf.train.SequenceExample() for _ in range(50)]
    for n, example in enumerate(examples):
        fill(example.context.feature, n)
        lists = example.feature_lists.feature_list
        lists["frames"].SetInParent()
        for step in range(n % 4):
            lists["frames"].feature.add().bytes_list.value.append(b"frame %d" % step)
            lists["tokens"].feature.add().int64_list.value.extend(range(-1, step))
    path = write(tmp_path / "a", [each.SerializeToString() for each in examples], compression)
    for record, example in zip(rs.open(path), examples, strict=True):
        for key, steps in example.feature_lists.feature_list.items():
            assert list(map(listed, record.pop(key))) == list(map(values, steps.feature))
        assert {key: listed(value) for key, value in record.items()} == {
            key: values(feature) for key, feature in example.context.feature.items()
        }
