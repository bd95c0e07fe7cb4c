"""Options that mean the same give the same dataset."""

from pathlib import Path

import pytest
from PIL import Image

from recstream import convert


@pytest.mark.parametrize(
    ("given", "usual"),
    [
        ({"image_format": "JPG"}, {"image_format": "jpeg"}),
        ({"image_format": "Png"}, {"image_format": "png"}),
        ({"seed": None}, {}),
    ],
)
def test_they_give_the_same_bytes(tmp_path, given, usual):
    (tmp_path / "photos").mkdir()
    for shade in range(6):
        Image.new("L", (4, 4), shade * 40).save(tmp_path / f"photos/{shade}.bmp")
    (one,) = convert.images(tmp_path / "photos", tmp_path / "one", **given).files
    (other,) = convert.images(tmp_path / "photos", tmp_path / "other", **usual).files
    assert Path(one).read_bytes() == Path(other).read_bytes()
