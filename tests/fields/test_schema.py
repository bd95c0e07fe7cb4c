"""Declaring schemas, and inferring them."""

import re

import numpy as np
import PIL.Image
import pytest

import recstream as rs
from support import oracle
from support.errors import raises
from support.running import manifest, names, write
from support.samples import photo


@pytest.mark.parametrize(
    ("declare", "message"),
    [
        (dict, "one or more fields"),
        (lambda: ["id"], "a schema must be a dict"),
        (lambda: {1: "int64"}, "name must be non-empty"),
        (lambda: {"x": "string"}, "field 'x': 'string' is not a type.*did you mean 'str'"),
        (lambda: {"x": float}, '"float" is ambiguous'),
        (lambda: {"x": "complex64"}, "not a type"),
        (lambda: {"x": None}, "not a type"),
        (lambda: {"x": rs.Image}, r"rs.Image\(...\)"),
        (lambda: {"x": rs.Array("uint8", (2, None))}, "only the first may vary"),
        (lambda: {"x": rs.Array("uint8", (-1, 2))}, "as None"),
        (lambda: {"x": rs.Array("uint8", (1,) * 40)}, "at most 31"),
        (lambda: {"x": rs.Array("str", 2, as_bytes=True)}, "for numbers"),
        (lambda: {"x": rs.Label([])}, "at least one"),
        (lambda: {"x": rs.Label({"a", "b"})}, "sort it"),
        (lambda: {"x": rs.Label("ab")}, "give a list"),
        (lambda: {"x": rs.Label(["a", "a"])}, "2 classes have the name 'a'"),
        (lambda: {"x": rs.Label({"a": 1, "b": 1})}, "2 classes have the number 1"),
        (lambda: {"x": rs.Label({1: "a"})}, "must be integers"),
        (lambda: {"x": rs.Sequence(rs.Sequence("int64"))}, "cannot be"),
        (lambda: {"i/encoded": rs.Image(describe=True), "i/width": int}, "both store"),
    ],
)
def test_a_bad_declaration_is_refused_before_anything_is_made(tmp_path, declare, message):
    with pytest.raises(rs.SchemaError, match=message):
        rs.RecordWriter(tmp_path / "new" / "t", declare())
    assert names(tmp_path) == []


@pytest.mark.parametrize(
    ("value", "field"),
    [
        (7, rs.Array("int64", ())),
        (True, rs.Array("bool", ())),
        (0.5, rs.Array("float32", ())),
        (np.float64(0.5), rs.Array("float32", ())),
        ("cat.jpg", rs.Array("str", ())),
        (b"x", rs.Array("bytes", ())),
        ([1, 2], rs.Array("int64", (None,))),
        ([1, 2.5], rs.Array("float32", (None,))),
        ([["a"], ["b"]], rs.Array("str", (None, 1))),
        (np.array(["a"]), rs.Array("str", (None,))),
        (np.zeros((0, 4)), rs.Array("float32", (None, 4))),
        (np.zeros((2, 3), ">u2"), rs.Array("uint16", (None, 3))),
        (PIL.Image.new("L", (2, 2)), rs.Image()),
    ],
)
def test_inferred(tmp_path, value, field):
    write(tmp_path / "t", [{"x": value}])
    assert manifest(tmp_path / "t")["schema"] == [{"name": "x", **field._spec()}]


@pytest.mark.parametrize("value", [None, [], {}, [[1], [2, 3]]])
def test_a_first_value_that_shows_no_type_decides_nothing(tmp_path, value):
    with rs.RecordWriter(tmp_path / "t", on_error="skip") as writer:
        with pytest.raises(rs.SchemaError, match=r"cannot infer.*field 'x'"):
            writer.write({"x": value})
        writer.write({"y": 1})
    assert oracle.examples(writer.files) == [{"y": [1]}]


def test_a_list_that_contains_itself_is_refused(tmp_path):
    loop = []
    loop.append(loop)
    with pytest.raises(rs.SchemaError):
        write(tmp_path / "t", [{"x": loop}])


@pytest.mark.parametrize(
    "records",
    [
        [{"x": 1, "y": "a"}, {"x": 1.5, "y": "b"}],
        [{"x": 1.0}, {"x": 1e300}],
        [{"x": np.uint8(1)}, {"x": 256}],
        [{"x": [1]}, {"x": [0.5, 1]}],
        [{"x": 1}, {"x": None}],
        [{"x": 1, "y": 2}, {"x": 1}],
        [{"x": 1}, {"x": 1, "y": [2.5]}],
    ],
)
def test_a_misfit_shows_a_declaration_that_works(tmp_path, records):
    with raises(rs.RecordError, position=1) as caught:
        write(tmp_path / "t", records)
    shown = re.search(r"pass schema=(\{.*\})", str(caught.value))[1]
    assert write(tmp_path / "t", records, eval(shown, {"rs": rs})).stats.records == 2


def test_an_exception_that_is_false_is_still_the_cause(tmp_path):
    class Empty(Exception):
        def __len__(self):
            return 0

    class Tensor:
        def __array__(self, dtype=None, copy=None):
            raise Empty("no data")

    with pytest.raises(rs.RecordError) as caught:
        write(tmp_path / "t", [{"x": Tensor()}], {"x": rs.Array("int64", (2,))})
    assert "it is None" not in str(caught.value) and type(caught.value.__cause__) is Empty


def test_payloads_and_mappings_do_not_mix(tmp_path):
    with pytest.raises(rs.RecordError, match="takes bytes-like payloads"):
        write(tmp_path / "t", [b"a", {"x": 1}])


def test_a_sequence_of_optional_described_images(tmp_path):
    schema = {"frames/data": rs.Optional(rs.Sequence(rs.Image("png", describe=True))), "id": int}
    records = [{"frames/data": [photo(0, 4, 5), photo(1, 6, 7)], "id": 0}, {"id": 1}]
    write(tmp_path / "t", records, schema)
    first, second = map(oracle.SequenceExample.FromString, oracle.payloads(tmp_path / "t"))
    lists = first.feature_lists.feature_list
    assert [oracle.values(step) for step in lists["frames/width"].feature] == [[5], [7]]
    assert [oracle.values(step)[0][:4] for step in lists["frames/data"].feature] == [b"\x89PNG"] * 2
    assert not second.feature_lists.feature_list
