"""Images to IDX and HDF5."""

import struct
from pathlib import Path

import h5py
import numpy as np
import pytest

import recstream as rs
from recstream import convert
from support.folders import encoded, tree
from support.samples import photo

GREY = photo(1)[..., 0]


@pytest.fixture(autouse=True)
def images(src):
    tree(src, {"cat/a.png": encoded(GREY, "PNG"), "dog/b.png": encoded(photo(), "PNG")})


def test_idx_is_one_grey_pair(src, out):
    report = convert.images(src, out, format="IDX", shuffle=False, label_start=254)
    pixels, labels = (Path(file) for file in report.files)
    assert (pixels.name, labels.name) == ("train-images-idx3-ubyte", "train-labels-idx1-ubyte")
    assert labels.read_bytes() == struct.pack(">2I2B", 0x801, 2, 254, 255)
    assert (
        pixels.read_bytes()[: -GREY.size] == struct.pack(">4I", 0x803, 2, 48, 64) + GREY.tobytes()
    )


def test_a_flat_folder_has_no_labels_file(src, out):
    (file,) = convert.images(src / "cat", out, format="idx").files
    assert file.endswith("train-images-idx3-ubyte")


@pytest.mark.parametrize(
    ("options", "shape"),
    [
        ({}, (2,)),
        ({"size": (8, 12), "image_format": "auto"}, (2,)),
        ({"size": (8, 12)}, (2, 8, 12, 3)),
        ({"size": (8, 12), "mode": "L"}, (2, 8, 12)),
        ({"image_format": "raw"}, (2, 48, 64, 3)),
    ],
)
def test_hdf5_is_raw_if_asked_or_sized(src, tmp_path, options, shape):
    convert.images(src, tmp_path / "a.H5", shuffle=False, **options)
    with h5py.File(tmp_path / "a.H5") as file:
        assert {key: file[key].shape for key in file} == {"images": shape, "labels": (2,)}
        if not options:
            assert file["images"][0].tobytes() == (src / "cat/a.png").read_bytes()
        elif "size" not in options:
            np.testing.assert_array_equal(file["images"], [np.dstack([GREY] * 3), photo()])


def test_an_hdf5_prefix_is_not_sharded(src, out):
    (file,) = convert.images(src, out, format="hdf5").files
    assert "-of-" not in Path(file).name


@pytest.mark.parametrize("format", ["idx", "hdf5"])
def test_a_second_size_names_the_option(src, out, format):
    tree(src, ["dog/small.jpg"])
    options = {"format": format, "image_format": "raw", "shuffle": False}
    with pytest.raises(rs.RecordError, match=r"small\.jpg.*\(16, 24.*\(48, 64.* size=HxW$"):
        convert.images(src, out, **options)
    tree(src, {"dog/empty.jpg": b""})
    with pytest.warns(RuntimeWarning, match="skipped 1 valid image .* size=HxW"):
        assert convert.images(src, out, on_error="skip", **options).stats.rejected == 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"labels": ["cat", "dog", *map(str, range(255))]}, "257 classes .* 0 to 256; use format"),
        ({"labels": {"cat": -1, "dog": 0}}, "ids -1 to 0"),
        ({"image_format": "png"}, "only raw pixels"),
    ],
)
def test_what_idx_cannot_hold(src, out, options, message):
    with pytest.raises(rs.UsageError, match=message):
        convert.images(src, out, format="idx", **options)
    assert not out.parent.exists()
