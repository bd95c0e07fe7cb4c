"""A value is stored as declared, or rejected with an error that names its field."""

import array
import collections
import enum
import pickle

import numpy as np
import pytest

import recstream as rs
from recstream._formats import FORMATS
from support import oracle
from support.errors import raises
from support.running import write

PETS = rs.Label(["cat", "dog"], start=1)
INTS = rs.Array("int64", (None,))


class Colour(str, enum.Enum):
    RED = "red"


STORED = [
    ("uint8", 255, [255]),
    ("uint8", np.int64(7), [7]),
    ("int64", True, [1]),
    ("int64", -(2**63), [-(2**63)]),
    ("int64", enum.IntEnum("E", "a b").b, [2]),
    ("bool", 1, [1]),
    ("bool", np.True_, [1]),
    ("float32", 0.1, [float(np.float32(0.1))]),
    ("float32", 3, [3.0]),
    ("float32", 10**30, [float(np.float32(1e30))]),
    ("float32", float("inf"), [float("inf")]),
    ("float16", 0.1, [float(np.float16(0.1))]),
    ("float64", 0.1, [np.float64(0.1).tobytes()]),
    ("bytes", bytearray(b"a\0"), [b"a\0"]),
    ("bytes", memoryview(b"abcd")[::2], [b"ac"]),
    ("bytes", array.array("H", [1]), [b"\1\0"]),
    ("bytes", np.bytes_(b"ab"), [b"ab"]),
    ("str", "é猫", ["é猫".encode()]),
    ("str", Colour.RED, [b"red"]),
    (INTS, range(3), [0, 1, 2]),
    (INTS, np.array([]), []),
    (INTS, np.ma.array([1, 2]), [1, 2]),
    (rs.Array("float32", (None, 4)), [], []),
    (rs.Array("uint64", 2, as_bytes=True), [1, 2**63], [np.array([1, 2**63], "u8").tobytes()]),
    (rs.Array("uint16", 1, as_bytes=True), np.array([1], ">u2"), [b"\1\0"]),
    (rs.Array("str", 2), np.array(["a", "bc"]), [b"a", b"bc"]),
    (PETS, "dog", [2]),
    (PETS, np.str_("dog"), [2]),
    (PETS, np.uint8(1), [1]),
    (rs.Label({"car": 3, "bus": 90}), "bus", [90]),
]

REFUSED = [
    ("uint8", 256, "256 does not fit uint8 .0 to 255.; declare a wider"),
    ("uint8", -1, "-1 does not fit"),
    ("uint8", 3.0, "expected uint8, got 3.0; round"),
    ("int64", 2**63, "does not fit int64"),
    ("int64", 10**5000, "an integer of 16610 bits"),
    ("int64", np.uint64(2**63), "does not fit int64"),
    ("int64", "7", "expected int64, got '7'"),
    ("int64", [7], "expected a single int64"),
    ("int64", None, "rs.Optional"),
    ("int64", {}, "got a dict"),
    ("uint64", 2**63, "as_bytes=True"),
    (rs.Array("uint64", 1), np.array([2**63], "u8"), "as_bytes=True"),
    ("bool", 2, "does not fit bool"),
    ("float32", 1e39, "overflows float32"),
    ("float32", 10**400, "overflows"),
    ("float32", 1j, "real numbers"),
    ("float16", 70000.0, "overflows float16"),
    ("bytes", "text", "encode it"),
    ("bytes", np.int64(3), "expected bytes"),
    ("bytes", np.array([object()]), "expected bytes"),
    ("str", b"raw", "decode it"),
    ("str", "\udcff", "not valid Unicode"),
    (INTS, [1, 2.5], "got 2.5"),
    (INTS, [-1, 2**63], r"at \[1\] does not fit"),
    (INTS, [1, None], "got None"),
    (INTS, 5, r"expected shape \(None,\)"),
    (INTS, np.ma.array([1, 2], mask=[0, 1]), "masked"),
    (rs.Array("int64", (1, 2)), [np.ma.array([1, 2], mask=[0, 1])], "masked"),
    (INTS, np.broadcast_to(np.int8(0), 2**40), "more than one record can hold"),
    (rs.Array("uint8", (2, 2)), [[1, 2], [3, 300]], r"300 at \[1, 1\]"),
    (rs.Array("uint8", (2, 2)), [[1, 2], [3]], "rows differ"),
    (rs.Array("uint8", (2, 3)), np.zeros((3, 2), "u1"), r"got shape \(3, 2\)"),
    (rs.Array("uint8", 2), np.zeros(2), "declare a float type"),
    (rs.Array("str", (None,)), "abc", "expected shape"),
    (rs.Array("str", (2, 1)), ["a", "b"], "expected shape"),
    (PETS, "Cat", "did you mean 'cat'"),
    (PETS, 0, "run from 1 to 2"),
    (PETS, 1.0, "name or its number"),
    (PETS, np.array(5), "no class has the number 5"),
    (rs.Sequence("uint8"), [1, 2, 999], "step 2: 999"),
    (rs.Sequence("str"), "abc", "list of steps"),
    (rs.Sequence("int64"), [1, None], "step 1"),
]


def cases(rows):
    return [pytest.param(*row, id=str(number)) for number, row in enumerate(rows)]


@pytest.mark.parametrize(("field", "value", "stored"), cases(STORED))
def test_stored(tmp_path, field, value, stored):
    writer = write(tmp_path / "t", [{"x": value}], {"x": field})
    assert oracle.examples(writer.files) == [{"x": stored}]


@pytest.mark.parametrize(("field", "value", "message"), cases(REFUSED))
@pytest.mark.parametrize("pooled", [False, True])
def test_refused_in_the_call(tmp_path, field, value, message, pooled):
    schema = {"x": field, "image": rs.Optional(rs.Image() if pooled else "bytes")}
    with rs.RecordWriter(tmp_path / "t", schema, total=0) as writer:
        with raises(rs.RecordError, message, position=0, field="x") as caught:
            writer.write({"x": value})
        assert str(caught.value).startswith("record 0, field 'x': ")
    assert (tmp_path / "t").read_bytes() == b""


@pytest.mark.parametrize(
    ("record", "message"),
    [
        ({"label": 1}, "field 'id': it is missing"),
        ({"id": 1, "lable": 1}, "field 'lable': .*did you mean 'label'"),
        ({"id": 1, "label": 1, 7: 1}, "field '7': the schema has no such field"),
        (collections.defaultdict(int, id=1), "field 'label': it is missing"),
        ([1, 2], "expected a mapping"),
        (b"payload", "expected a mapping"),
    ],
)
def test_wrong_keys(tmp_path, record, message):
    with pytest.raises(rs.RecordError, match=message):
        write(tmp_path / "t", [record], {"id": "int64", "label": "int64"})


def test_any_mapping_is_a_record(tmp_path):
    records = [collections.OrderedDict(id=1), collections.ChainMap({"id": 2})]
    assert oracle.examples(write(tmp_path / "t", records).files) == [{"id": [1]}, {"id": [2]}]


def test_a_record_rejected_in_its_second_field_leaves_nothing(tmp_path):
    records = [{"a": 1, "b": 1}, {"a": 2, "b": 256}, {"a": 3, "b": 3}]
    writer = write(tmp_path / "t", records, {"a": "uint8", "b": "uint8"}, on_error="skip")
    assert oracle.examples(writer.files) == [{"a": [1], "b": [1]}, {"a": [3], "b": [3]}]


def test_an_object_that_fails_to_convert_is_blamed_with_its_cause(tmp_path):
    class OnGpu:
        def __array__(self, *arguments, **options):
            raise TypeError("copy it to the host first")

    with pytest.raises(rs.RecordError, match="to the host") as caught:
        write(tmp_path / "t", [{"x": OnGpu()}], {"x": INTS})
    assert isinstance(caught.value.__cause__, TypeError)


def test_an_error_is_safe_to_print_and_crosses_processes():
    error = pickle.loads(pickle.dumps(rs.RecordError("bad", 3, "x", "a\x1b[2J\udcff.jpg")))
    assert str(error) == r"record 3, field 'x', file a\x1b[2J\udcff.jpg: bad"
    assert (error.position, error.field, error.reason) == (3, "x", "bad")


@pytest.mark.parametrize("declared", [int, "int"])
def test_pythons_int_is_64_bits_on_every_platform(declared):
    assert rs.Array(declared, 2).dtype == "int64"


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize(
    "field",
    [
        rs.Array("uint8", (2, 2)),
        rs.Array("uint64", (2, 2)),
        rs.Optional(rs.Array("uint8", (2, 2))),
        rs.Sequence(rs.Array("uint8", 2)),
        rs.Label(["a", "b"]),
        rs.Image("raw", size=(2, 2), mode="L"),
        rs.Image("raw", size=(2, 2), mode="L", describe=True),
    ],
    ids=repr,
)
def test_rows_that_a_field_calls_plain_are_never_copied(format, field):
    field = field._fit(FORMATS[format].traits)
    shape = (6,) if isinstance(field, rs.Label) else (6, 2, 2)
    for dtype in ("uint8", "int64", "uint64", ">i8", "float32"):
        for rows in (np.ones(shape, dtype), np.ones(shape, dtype)[::2]):
            if field._rows_are_plain(rows):
                assert np.shares_memory(field._check_rows(rows[1:]), rows)
