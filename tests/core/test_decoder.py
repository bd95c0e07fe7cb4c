"""The core's decoder, against protobuf's own parser and serialiser."""

import struct

import numpy as np
import pytest
from google.protobuf.message import DecodeError
from hypothesis import given
from hypothesis import strategies as st

from recstream._core.decoder import ExampleDecoder
from recstream._failures import BadValue
from recstream._fields.base import Column
from support import oracle
from support.damage import damaged
from support.sweeps import examples

INT64S = st.lists(st.integers(-(2**63), 2**63 - 1), max_size=4)
FLOATS = st.lists(st.floats(width=32, allow_nan=False), max_size=4)
KEYS = st.sampled_from(["a", "b", "", "é/😀"])


def varint(number):
    number %= 2**64
    return bytes([number]) if number < 128 else bytes([number % 128 + 128]) + varint(number >> 7)


def field(number, body):
    return varint(number << 3 | 2) + varint(len(body)) + body


UNKNOWN = st.sampled_from([field(9, b"\xff"), b"\x48\x05", b"\x4d1234", b"\x4912345678"])


def message(parts):
    """Any number of `parts`, among fields that a later version might add."""
    return st.lists(st.one_of(parts, parts, parts, UNKNOWN), max_size=3).map(b"".join)


def nested(number, bodies):
    return bodies.map(lambda body: field(number, body))


def entries(values):
    parts = st.tuples(KEYS, st.lists(nested(2, values), max_size=2))
    shuffled = parts.flatmap(lambda part: st.permutations([field(1, part[0].encode()), *part[1]]))
    return message(nested(1, shuffled.map(b"".join)))


INTEGER_RUNS = st.one_of(
    INT64S.map(lambda numbers: field(1, b"".join(map(varint, numbers)))),
    INT64S.map(lambda numbers: b"".join(b"\x08" + varint(number) for number in numbers)),
)
FLOAT_RUNS = st.one_of(
    FLOATS.map(lambda numbers: field(1, struct.pack(f"<{len(numbers)}f", *numbers))),
    FLOATS.map(lambda numbers: b"".join(struct.pack("<Bf", 13, number) for number in numbers)),
)
FEATURES = message(
    nested(1, message(nested(1, st.binary(max_size=5))))
    | nested(2, message(FLOAT_RUNS))
    | nested(3, message(INTEGER_RUNS))
)
PAYLOADS = message(nested(1, entries(FEATURES)) | nested(2, entries(message(nested(1, FEATURES)))))


def by_protobuf(payload):
    def values(feature):
        return oracle.values(feature) if feature.WhichOneof("kind") else []

    parsed = oracle.SequenceExample.FromString(payload)
    lists = parsed.feature_lists.feature_list
    return (
        {key: values(feature) for key, feature in parsed.context.feature.items()},
        {key: [values(step) for step in lists[key].feature] for key in lists},
    )


def by_core(payload):
    def plain(values):
        return values.tolist() if isinstance(values, np.ndarray) else values

    context, lists = ExampleDecoder([], strict=False).survey(payload)
    return (
        {key: plain(values) for key, values in context.items()},
        {key: list(map(plain, steps)) for key, steps in lists.items()},
    )


@examples(300)
@given(PAYLOADS)
def test_any_legal_encoding_gives_what_protobuf_gives(payload):
    assert by_core(payload) == by_protobuf(payload)


@examples(300)
@given(damaged(PAYLOADS))
def test_whatever_protobuf_refuses_is_refused(payload):
    try:
        by_core(payload)
    except BadValue:
        return
    try:
        by_protobuf(payload)
    except DecodeError:
        pytest.fail("the core took what protobuf refuses")


def decode(columns, strict, *features):
    entries = [field(1, field(1, key.encode()) + field(2, body)) for key, body in features]
    frame, records = oracle.frame(field(1, b"".join(entries))), []
    ExampleDecoder(columns, strict).decode_frames(frame, 0, len(frame), records)
    return records[0]


def integers(*numbers):
    return field(3, field(1, b"".join(map(varint, numbers))))


@pytest.mark.parametrize(
    ("column", "features", "reason"),
    [
        (Column("a", "int64"), [], "missing"),
        (Column("a", "int64", optional=True), [("b", integers(1))], "no such field"),
        (Column("a", "int64", sequence=True), [("a", integers(1))], "no such field"),
        (Column("a", "float32"), [("a", integers(1))], "integers, not floats"),
        (Column("a", "int64"), [("a", integers())], "0 value"),
        (Column("a", "int64", (None, 2)), [("a", integers(1, 2, 3))], "3 value"),
        (Column("a", "int64", (None, 0)), [("a", integers(1))], "1 value"),
        (Column("a", "uint8"), [("a", integers(256))], "256 does not fit uint8"),
        (Column("a", "str"), [("a", field(1, field(1, b"\xff")))], "UTF-8"),
        (Column("a", "float64"), [("a", field(1, field(1, b"1234")))], "holds float64"),
    ],
)
def test_a_record_that_belies_its_declaration_is_refused(column, features, reason):
    with pytest.raises(BadValue, match=reason):
        decode([column], True, *features)


def test_guessed_columns_lose_nothing_that_differs():
    columns = [Column("one", "int64"), Column("two", "int64"), Column("gone", "int64")]
    features = [("new", integers(5)), ("two", integers(1, 2)), ("one", integers(7))]
    record = decode(columns, False, *features)
    assert list(record) == ["one", "two", "new"]
    assert (record["one"], record["two"].tolist(), record["new"].tolist()) == (7, [1, 2], [5])
