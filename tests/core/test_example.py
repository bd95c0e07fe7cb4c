"""The core's Examples, against protobuf's own parser."""

import threading

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

import recstream as rs
from recstream._failures import BadValue
from recstream._fields.numbers import DTYPES
from recstream._fields.schema import Schema
from recstream._formats.tfrecord.format import TFRecord
from support import oracle
from support.running import write
from support.sweeps import examples


def encode(declared, record):
    format = TFRecord()
    block = format.encoder(Schema(declared, format.traits)).pack(record, lambda size: None)
    frame = bytes(block.view(0, 1))
    assert frame == oracle.frame(frame[12:-4])
    return frame[12:-4]


@st.composite
def arrays(draw):
    """A field, and a strategy for (a value, the list it must be stored in, that list's values)."""
    dtype = draw(st.sampled_from([*DTYPES, "bytes", "str"]))
    shape = draw(st.sampled_from([(), (), (None,), (None,), (3,), (None, 2), (2, 1, 2)]))
    as_bytes = dtype in DTYPES and draw(st.booleans())

    @st.composite
    def values(draw):
        actual = [length or draw(st.sampled_from([0, 1, 5, 140])) for length in shape]
        if dtype in ("bytes", "str"):
            blobs = st.binary(max_size=200) if dtype == "bytes" else st.text()
            array = draw(hnp.arrays(object, actual, elements=blobs, fill=blobs))
            stored = [blob if dtype == "bytes" else blob.encode() for blob in array.flat]
            forms = [array, array.tolist()]
            return draw(st.sampled_from(forms)), "bytes_list", stored
        elements = st.integers(0, 2**63 - 1) if dtype == "uint64" and not as_bytes else None
        if "float" in dtype:
            elements = st.floats(width=np.dtype(dtype).itemsize * 8, allow_nan=False)
        array = draw(hnp.arrays(dtype, actual, elements=elements))
        swapped = array.astype(array.dtype.newbyteorder())
        forms = [array, array[()], array.tolist(), swapped, np.array(array, order="F")]
        value = draw(st.sampled_from(forms))
        if as_bytes or dtype == "float64":
            return value, "bytes_list", [array.tobytes()]
        return value, "float_list" if "float" in dtype else "int64_list", array.ravel().tolist()

    return rs.Array(dtype, shape, as_bytes=as_bytes), values()


def fill(feature, kind, stored):
    getattr(feature, kind).SetInParent()
    getattr(feature, kind).value.extend(stored if kind != "int64_list" else map(int, stored))


@examples(300)
@given(st.data())
def test_arbitrary_records_parse_to_what_protobuf_builds(data):
    keys = data.draw(st.lists(st.text(min_size=1) | st.just("k" * 200), min_size=1, unique=True))
    declared, record, expected = {}, {}, oracle.SequenceExample()
    expected.context.SetInParent()
    for key in keys:
        field, values = data.draw(arrays())
        sequence, optional, absent = (data.draw(st.integers(0, 3)) == 0 for _ in range(3))
        if sequence:
            field = rs.Sequence(field)
            expected.feature_lists.SetInParent()
        declared[key] = rs.Optional(field) if optional else field
        if optional and absent:
            if data.draw(st.booleans()):
                record[key] = None
        elif sequence:
            steps = data.draw(st.lists(values, max_size=3))
            record[key] = [value for value, _, _ in steps]
            features = expected.feature_lists.feature_list[key].feature
            for _, kind, stored in steps:
                fill(features.add(), kind, stored)
        else:
            record[key], kind, stored = data.draw(values)
            fill(expected.context.feature[key], kind, stored)
    payload = encode(declared, record)
    assert oracle.SequenceExample.FromString(payload) == expected
    assert len(payload) == expected.ByteSize()
    if not expected.HasField("feature_lists"):
        assert oracle.Example.FromString(payload).features == expected.context


@pytest.mark.parametrize(
    ("value", "known"),
    [([-1, 1], "0a160a140a0161120f1a0d0a0bffffffffffffffffff0101"), ([], "0a090a070a016112021a00")],
)
def test_known_examples(value, known):
    assert encode({"a": rs.Array("int64", (None,))}, {"a": value}).hex() == known


def test_known_frames(tmp_path):
    write(tmp_path / "t", [b"", b"abc"])
    known = "0000000000000000 29039807 d8ea82a2  0300000000000000 b099490e 616263 6e57f121"
    assert (tmp_path / "t").read_bytes() == bytes.fromhex(known)


def test_lengths_around_every_varint_step():
    for size in [*range(100, 140), *range(16350, 16400), *range(2**21 - 30, 2**21 + 2)]:
        assert oracle.parse(encode({"a": "bytes"}, {"a": bytes(size)})) == {"a": [bytes(size)]}


def test_every_float16_widens_exactly():
    halves = np.arange(2**16, dtype=np.uint16).view(np.float16)
    stored = oracle.parse(encode({"a": rs.Array("float16", (None,))}, {"a": halves}))["a"]
    np.testing.assert_array_equal(stored, halves)


def test_the_bytes_do_not_depend_on_the_order_of_the_schema():
    record = {"a": 1, "b": 2}
    assert encode({"a": int, "b": int}, record) == encode({"b": int, "a": int}, record)


def test_an_example_of_2_gib_is_refused_before_it_is_allocated():
    format = TFRecord()
    encoder = format.encoder(Schema({"a": rs.Array("bytes", (None,))}, format.traits))
    with pytest.raises(BadValue, match="under 2 GiB"):
        encoder.pack({"a": [bytes(2**20)] * 2048}, pytest.fail)


def test_an_array_changed_by_another_thread_never_damages_the_file(tmp_path):
    shared, done = np.zeros(100_000, np.int64), threading.Event()

    def meddle():
        while not done.is_set():
            np.invert(shared, out=shared)

    thread = threading.Thread(target=meddle)
    thread.start()
    try:
        schema = {"a": rs.Array("int64", (None,))}
        writer = write(tmp_path / "t", [{"a": [0]}] + [{"a": shared}] * 40, schema, on_error="skip")
    finally:
        done.set()
        thread.join()
    stored = oracle.examples(writer.files)
    assert len(stored) + writer.stats.rejected == 41
    assert all(len(example["a"]) == len(shared) for example in stored[1:])
