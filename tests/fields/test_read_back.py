"""Fields decode their own stored values, and give advice that converters can replace."""

import numpy as np
import pytest

import recstream as rs
from recstream._fields.base import Column, Field
from recstream._fields.read_back import Restorer
from recstream._fields.specs import columns_of
from recstream._formats import DEFAULT, FORMATS
from recstream._message import Advice, Misfit, parts_of
from recstream._reader.dataset import columns_in
from support.errors import raises
from support.running import write
from support.samples import photo

PIXELS = photo(0, 9, 14)


class Complex(Field):
    """A field type with two columns, which no other code knows about."""

    _pooled = True
    _takes_plain = _stored_as_given = False

    def _columns(self, name):
        return [Column(f"{name}/real", "float64"), Column(f"{name}/imag", "float64")]

    def _spec(self):
        return {"type": "Complex"}

    def _check(self, value):
        return complex(value)

    def _restore(self, stored, frame):
        return complex(*stored)


def test_a_new_field_type_is_restored_inside_any_wrapper():
    schema = {"a": Complex(), "b": rs.Optional(Complex()), "c": rs.Sequence(Complex())}
    stored = {"a/real": 1, "a/imag": 2, "c/real": [3, 4], "c/imag": [5, 6]}
    assert Restorer(schema, schema, DEFAULT.traits)(stored) == {"a": 1 + 2j, "c": [3 + 5j, 4 + 6j]}


@pytest.mark.parametrize("format", ["tfrecord", "hdf5"])
@pytest.mark.parametrize("layout", ["xyxy", "yxyx", "xywh", "cxcywh"])
def test_what_is_restored_is_stored_as_before(tmp_path, format, layout):
    schema = {
        "boxes": rs.Boxes(["a", "b"], image="i/raw", layout=layout, extra={"hard": "int64"}),
        "i/raw": rs.Image("raw", describe=True),
        "mask": rs.Mask(image="i/raw"),
    }
    record = {"boxes": [("b", 3.1, 2.7, 5.3, 4.9, 7)], "i/raw": PIXELS, "mask": PIXELS[..., 0]}
    write(tmp_path / "a", [record], schema, format=format)
    dataset = rs.open(tmp_path / "a")
    assert list(columns_in(dataset)) == list(dataset[0])
    restore = Restorer(schema, schema, FORMATS[format].traits)
    write(tmp_path / "b", map(restore, dataset), schema, format=format)
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()


def test_columns_may_have_names_that_no_schema_can():
    assert [column.key for column in columns_of({"": "int64"}, DEFAULT.traits)] == [""]


@pytest.mark.parametrize(
    ("field", "record"),
    [
        ("int64", {}),
        ("int64", {"x": None}),
        ("int64", {"x": 1, "y": 2}),
        ("int64", {"x": 0.5}),
        ("int64", {"x": 1j}),
        ("int64", {"x": [1]}),
        ("int8", {"x": 300}),
        ("uint64", {"x": 2**63}),
        ("float16", {"x": 1e9}),
        ("str", {"x": b"a"}),
        ("str", {"x": "\ud800"}),
        ("bytes", {"x": "a"}),
        (rs.Array("int64", (2, 1)), {"x": [[1], [2, 3]]}),
        (rs.Sequence(rs.Label(["a"])), {"x": ["b"]}),
        (rs.Label(["a"]), {"x": 5}),
        (rs.Image("raw"), {"x": np.zeros((2, 2), np.uint16)}),
    ],
)
def test_advice_for_those_who_declare_is_marked(tmp_path, field, record):
    with raises(rs.RecordError, position=0) as caught:
        write(tmp_path / "t", [record], {"x": field})
    plain = [advice.for_converter for advice in parts_of(caught.value, Advice)]
    plain += [misfit.what for misfit in parts_of(caught.value, Misfit)]
    assert plain and not any("declare" in text or "rs." in text for text in plain)
