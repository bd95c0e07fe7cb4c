"""Declaring an image field, and the columns that it becomes."""

import json
import pickle
import subprocess
import sys

import numpy as np
import pytest

import recstream as rs
from recstream._fields.image import Image
from support.errors import raises
from support.images import columns, encoded
from support.samples import photo


@pytest.mark.parametrize(
    ("field", "text"),
    [
        (Image(), "rs.Image()"),
        (Image("JPG", quality=90), 'rs.Image("jpeg", quality=90)'),
        (
            Image("Raw", mode="Gray", size=[28, np.int64(32)]),
            'rs.Image("raw", mode="L", size=(28, 32))',
        ),
        (
            Image(mode="rgba", max_side=9, exif="IGNORE", check="Header", describe=True),
            'rs.Image(mode="RGBA", max_side=9, exif="ignore", check="header", describe=True)',
        ),
    ],
)
def test_repr_spec_and_pickle_give_the_field_back(field, text):
    assert repr(field) == text
    spec = json.loads(json.dumps(field._spec()))
    assert spec == field._spec()
    assert spec.pop("type") == "Image"
    assert Image(**spec) == field == pickle.loads(pickle.dumps(field))


def test_options_are_read_only_attributes():
    field = Image("png", quality=7, mode="grey", size=(2, 3))
    expected = {"format": "png", "quality": 7, "mode": "L", "size": (2, 3), "max_side": None}
    for name, value in {**expected, "exif": "apply", "check": "decode", "describe": False}.items():
        assert getattr(field, name) == value
        with pytest.raises(AttributeError):
            setattr(field, name, value)


@pytest.mark.parametrize(
    ("options", "cure"),
    [
        ({"format": "jepg"}, "did you mean 'jpeg'"),
        ({"format": None}, "one of 'auto', 'jpeg', 'png', 'raw'"),
        ({"mode": "CMYK"}, "one of 'L', 'RGB', 'RGBA'"),
        ({"exif": True}, "'apply', 'ignore'"),
        ({"check": "none"}, "'decode', 'header'"),
        ({"quality": 0}, "1 to 100"),
        ({"quality": 0.9}, "1 to 100"),
        ({"quality": True}, "1 to 100"),
        ({"size": 224}, r"size=\(224, 224\)"),
        ({"size": (8, 8, 3)}, r"\(height, width\)"),
        ({"size": (8, 0)}, "the width in size"),
        ({"size": (20_000, 20_000)}, "pixels in all"),
        ({"format": "jpeg", "size": (1, 65_501)}, "65,500"),
        ({"max_side": -1}, "max_side must be"),
        ({"size": (8, 8), "max_side": 8}, "not both"),
        ({"format": "jpeg", "mode": "RGBA"}, "no alpha"),
        ({"describe": "yes"}, "True or False"),
    ],
)
def test_bad_declarations_name_the_cure(options, cure):
    with raises(rs.SchemaError, cure, cure=options.keys() - {"format", "describe"}):
        Image(**options)


@pytest.mark.parametrize(
    ("name", "stem"), [("image", ""), ("image/encoded", "image/"), ("a/b/data", "a/b/")]
)
def test_describing_keys(name, stem):
    assert [(column.key, column.dtype) for column in Image(describe=True)._columns(name)] == [
        (name, "bytes"),
        (f"{stem}height", "int64"),
        (f"{stem}width", "int64"),
        (f"{stem}channels", "int64"),
        (f"{stem}format", "str"),
    ]
    assert [column.key for column in Image()._columns(name)] == [name]


@pytest.mark.parametrize(
    ("options", "description"),
    [
        ({}, (48, 64, 3, "JPEG")),
        ({"format": "png", "max_side": 32}, (24, 32, 3, "PNG")),
        ({"mode": "RGBA"}, (48, 64, 4, "PNG")),
        ({"format": "raw", "mode": "L", "size": (5, 6)}, (5, 6, 1, "RAW")),
    ],
)
def test_the_description_is_of_what_is_stored(options, description):
    assert columns(Image(describe=True, **options), encoded("JPEG", photo()))[1:] == description


def test_declaring_a_field_loads_no_codec():
    program = (
        "import sys; from recstream._fields.image import Image; Image()._check(b'x');"
        "print(sorted({'PIL', 'simplejpeg', 'isal'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "[]"
