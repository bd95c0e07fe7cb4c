"""Reads every field type with TensorFlow's parsers."""

import numpy as np
import pytest
import tensorflow as tf
from tensorflow.io import FixedLenFeature, FixedLenSequenceFeature, RaggedFeature, VarLenFeature

import recstream as rs
from support.samples import photo

INTEGERS = ["int8", "int16", "int32", "int64", "uint8", "uint16", "uint32"]
GRID = np.arange(-3, 3).reshape(2, 3)


@pytest.fixture
def through(tmp_path):
    """Returns a function that writes records and returns the payloads that TensorFlow reads."""

    def through(schema, records):
        with rs.RecordWriter(tmp_path / "a.tfrecord", schema, if_exists="overwrite") as writer:
            for record in records:
                writer.write(record)
        return list(tf.data.TFRecordDataset(writer.files).as_numpy_iterator())

    return through


def parse(payloads, feature):
    """Parses the key "x" of each payload, and checks that the single and batch parsers agree."""
    batch = tf.io.parse_example(payloads, {"x": feature})["x"].numpy()
    singles = [tf.io.parse_single_example(payload, {"x": feature})["x"] for payload in payloads]
    np.testing.assert_array_equal(batch, tf.stack(singles).numpy())
    return batch


@pytest.mark.parametrize(
    ("field", "values", "dtype", "expected"),
    [
        *[(name, [np.iinfo(name).min, 1, np.iinfo(name).max], tf.int64, None) for name in INTEGERS],
        ("uint64", [0, 2**63 - 1], tf.int64, None),
        ("bool", [True, False], tf.int64, [1, 0]),
        ("float16", [0.1, -2.0], tf.float32, np.float16([0.1, -2.0])),
        ("float32", [0.1, np.inf, np.nan], tf.float32, np.float32([0.1, np.inf, np.nan])),
        ("bytes", [b"", b"\0\xffa", b"a" * 20_000], tf.string, None),
        ("str", ["", "猫"], tf.string, [b"", "猫".encode()]),
        (rs.Label(["cat", "dog"], start=1), ["dog", 1], tf.int64, [2, 1]),
        (rs.Label({"cat": 17}), ["cat"], tf.int64, [17]),
        (rs.Array("int16", (2, 3)), [GRID, np.asfortranarray(GRID)], tf.int64, None),
        (rs.Array("int64", (70_000,)), [np.arange(70_000) ** 3 - 9], tf.int64, None),
        (rs.Array("float32", (2, 3)), [(GRID / 4).astype(">f4")], tf.float32, None),
        (rs.Array("bool", (2, 3)), [GRID > 0], tf.int64, None),
        (rs.Array("str", (2,)), [["a", "é"]], tf.string, [[b"a", "é".encode()]]),
        (rs.Array("bytes", (2,)), [[b"\0a", b""]], tf.string, None),
    ],
)
def test_fixed_length_values(through, field, values, dtype, expected):
    payloads = through({"x": field}, [{"x": value} for value in values])
    found = parse(payloads, FixedLenFeature(np.shape(values[0]), dtype))
    np.testing.assert_array_equal(found, values if expected is None else expected)


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("float64", np.float64(0.1)),
        (rs.Array("float64", (2, 3)), GRID / 7),
        (rs.Array("int16", (2, 3), as_bytes=True), GRID.astype(">i2")),
        (rs.Image("raw", size=(48, 64), mode="RGB"), photo()),
    ],
)
def test_values_stored_as_little_endian_bytes(through, field, value):
    (data,) = parse(through({"x": field}, [{"x": value}]), FixedLenFeature([], tf.string))
    np.testing.assert_array_equal(tf.io.decode_raw(data, value.dtype.name), value.ravel())


@pytest.mark.parametrize(
    ("format", "channels", "dtype"),
    [
        *[("png", channels, "uint8") for channels in (1, 3, 4)],
        ("png", 1, "uint16"),
        ("jpeg", 1, "uint8"),
        ("jpeg", 3, "uint8"),
    ],
)
def test_pixels_that_we_encode(through, format, channels, dtype):
    pixels = np.dstack([photo(0), photo(1)])[..., :channels].astype(dtype)
    pixels *= 251 if dtype == "uint16" else 1
    payloads = through({"x": rs.Image(format)}, [{"x": pixels.squeeze()}])
    (data,) = parse(payloads, FixedLenFeature([], tf.string))
    decoded = tf.io.decode_image(data, dtype=dtype).numpy()
    assert decoded.shape == pixels.shape
    assert np.abs(decoded.astype(int) - pixels).mean() <= (3 if format == "jpeg" else 0)


@pytest.mark.parametrize(
    ("name", "dtype", "items"),
    [
        ("int64", tf.int64, [-1, 300]),
        ("float32", tf.float32, [0.5, 2.0]),
        ("bytes", tf.string, [b"a", b""]),
    ],
)
def test_empty_lists_have_their_type(through, name, dtype, items):
    payloads = through({"x": rs.Array(name, (None,))}, [{"x": []}, {"x": items}])
    assert tf.io.parse_example(payloads, {"x": RaggedFeature(dtype)})["x"].to_list() == [[], items]
    single = tf.io.parse_single_example(payloads[0], {"x": VarLenFeature(dtype)})
    assert single["x"].values.shape == (0,)
    feature = tf.train.Example.FromString(payloads[0]).features.feature["x"]
    assert feature.WhichOneof("kind") == f"{name.removesuffix('32')}_list"


@pytest.mark.parametrize(
    ("field", "dtype", "value", "default"),
    [
        ("int64", tf.int64, 3, -1),
        ("float32", tf.float32, 0.5, -1.0),
        ("bytes", tf.string, b"a", b"none"),
        (rs.Array("int64", (2,)), tf.int64, [1, 2], [0, 0]),
    ],
)
def test_an_absent_optional_gets_the_readers_default(through, field, dtype, value, default):
    payloads = through({"x": rs.Optional(field)}, [{"x": None}, {"x": value}, {}])
    found = parse(payloads, FixedLenFeature(np.shape(value), dtype, default))
    assert found.tolist() == [default, value, default]


def test_an_inferred_schema(through):
    (payload,) = through(None, [{"n": 7, "f": 0.5, "s": "é", "b": b"\0", "list": [1, 2]}])
    dtypes = {"n": tf.int64, "f": tf.float32, "s": tf.string, "b": tf.string, "list": tf.int64}
    parsed = tf.io.parse_single_example(payload, {k: RaggedFeature(t) for k, t in dtypes.items()})
    assert {key: value.numpy().tolist() for key, value in parsed.items()} == {
        "n": [7],
        "f": [0.5],
        "s": ["é".encode()],
        "b": [b"\0"],
        "list": [1, 2],
    }


def test_a_batch_of_columns(tmp_path):
    rows = np.random.default_rng(0).random((500, 64), np.float32)
    with rs.RecordWriter(tmp_path / "a.tfrecord", {"x": rs.Array("float32", (64,))}) as writer:
        writer.write_batch({"x": rows})
    payloads = list(tf.data.TFRecordDataset(writer.files).as_numpy_iterator())
    np.testing.assert_array_equal(parse(payloads, FixedLenFeature([64], tf.float32)), rows)


@pytest.mark.parametrize("steps", [0, 1, 3])
def test_sequences(through, steps):
    schema = {
        "id": "int64",
        "word": rs.Sequence("str"),
        "tag": rs.Sequence(rs.Label(["noun", "verb"])),
        "pose": rs.Sequence(rs.Array("float32", (2,))),
        "peers": rs.Sequence(rs.Array("int64", (None,))),
        "frame": rs.Sequence(rs.Image("png")),
    }
    record = {
        "id": 7,
        "word": ["go"] * steps,
        "tag": ["verb"] * steps,
        "pose": [[step, 0.5] for step in range(steps)],
        "peers": [list(range(step)) for step in range(steps)],
        "frame": [photo(step) for step in range(steps)],
    }
    (payload,) = through(schema, [record])
    context, lists = tf.io.parse_single_sequence_example(
        payload,
        {"id": FixedLenFeature([], tf.int64)},
        {
            "word": FixedLenSequenceFeature([], tf.string),
            "tag": FixedLenSequenceFeature([], tf.int64),
            "pose": FixedLenSequenceFeature([2], tf.float32),
            "peers": RaggedFeature(tf.int64),
            "frame": FixedLenSequenceFeature([], tf.string),
        },
    )
    assert context["id"] == 7
    assert lists["word"].numpy().tolist() == [b"go"] * steps
    assert lists["tag"].numpy().tolist() == [1] * steps
    assert lists["pose"].numpy().tolist() == record["pose"]
    assert lists["peers"].to_list() == record["peers"]
    frames = [tf.io.decode_png(frame) for frame in lists["frame"]]
    np.testing.assert_array_equal(frames, record["frame"])
