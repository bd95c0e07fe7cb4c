import io

import numpy as np
import PIL.Image
import pytest

import recstream as rs
from support import oracle
from support.errors import raises
from support.folders import encoded
from support.images import exif_block
from support.running import write

INDEXES = np.random.default_rng(0).integers(0, 4, (30, 40), np.uint8)


def palette_image():
    image = PIL.Image.fromarray(INDEXES).convert("P")
    image.putpalette([200, 0, 0, 0, 200, 0, 0, 0, 200, 9, 9, 9])
    return image


def stored(tmp_path, mask, image=INDEXES, **options):
    schema = {"m": rs.Optional(rs.Mask(image="i")), "i": rs.Image(**options)}
    (example,) = oracle.examples(write(tmp_path / "t", [{"m": mask, "i": image}], schema).files)
    found = np.asarray(PIL.Image.open(io.BytesIO(example["m"][0])))
    np.testing.assert_array_equal(rs.open(tmp_path / "t", decode=True)[0]["m"], found)
    return found


@pytest.mark.parametrize(
    "mask",
    [
        INDEXES,
        INDEXES.astype(np.int64)[..., None],
        INDEXES.tolist(),
        palette_image(),
        encoded(palette_image(), "PNG"),
        encoded(palette_image(), "PNG", bits=2, transparency=0),
        encoded(INDEXES, "PNG"),
    ],
    ids=["uint8", "int64", "list", "PIL", "palette PNG", "2-bit palette PNG", "grey PNG"],
)
def test_indexes_survive(tmp_path, mask):
    found = stored(tmp_path, mask)
    assert found.dtype == np.uint8
    np.testing.assert_array_equal(found, INDEXES)


@pytest.mark.parametrize("form", [lambda a: a.astype(">u2"), np.int32, lambda a: encoded(a, "PNG")])
def test_16_bits_survive(tmp_path, form):
    deep = INDEXES.astype(np.uint16) * 20_000
    np.testing.assert_array_equal(stored(tmp_path, form(deep)), deep)


@pytest.mark.parametrize("size", [(10, 20), (45, 7)])
def test_it_follows_its_image_by_nearest_neighbour(tmp_path, size):
    sideways = encoded(np.rot90(INDEXES).copy(), exif=exif_block(6))
    expected = PIL.Image.fromarray(INDEXES).resize(size[::-1], PIL.Image.Resampling.NEAREST)
    found = stored(tmp_path, INDEXES, sideways, size=size)
    assert found.shape == size and (found == expected).mean() > 0.8  # ties may round either way
    assert set(found.ravel()) == {0, 1, 2, 3}


@pytest.mark.parametrize(
    ("mask", "message"),
    [
        (INDEXES.T, "the mask is 40x30, but its image is 30x40"),
        (INDEXES / 2, "turn colours or scores into class indexes"),
        (INDEXES.astype(int) - 1, "from -1 to 2"),
        (encoded(INDEXES), "a JPEG may not preserve class indexes"),
        (PIL.Image.open(io.BytesIO(encoded(INDEXES))), "a JPEG may not preserve class indexes"),
        (encoded(np.dstack([INDEXES] * 3), "PNG"), "has colours or alpha"),
        ("absent.png", "absent.png.*cannot be read"),
    ],
    ids=range(7),
)
def test_refusals(tmp_path, mask, message):
    with raises(rs.RecordError, message, field="m"):
        stored(tmp_path, mask)
