import numpy as np
import PIL.Image
import PIL.ImageFont
import pytest

import recstream as rs
from recstream._cli.sheet import drawing
from recstream._cli.sheet.scene import Box, Scene, scene_of
from recstream._reader.dataset import columns_in
from support.running import write
from support.samples import real

GREY = np.full((64, 128, 3), 100, np.uint8)
SCHEMA = {
    "mask": rs.Mask(image="photo"),
    "photo": rs.Image("png"),
    "things": rs.Boxes(["a", "猫\n"], image="photo"),
    "kind": rs.Label(["x", "y"]),
}


@pytest.mark.parametrize("name", ["t.tfrecord.gz", "t.h5"])
def test_boxes_and_masks_are_drawn_where_they_are(cli, name):
    mask = np.zeros((64, 128), np.uint8)
    mask[32:, :32] = 1
    record = {"mask": mask, "photo": GREY, "things": [(2, 64, 16, 112, 48)], "kind": "y"}
    write(name, [record] * 7, SCHEMA)
    assert cli("preview", name, "new/s.png", "--start", 2, "--json").json["records"] == 5
    sheet = np.asarray(PIL.Image.open("new/s.png"))
    assert sheet.shape == (314, 1054, 3)
    marked = (sheet[6:134, 6:262] != 100).any(axis=2)  # the first tile, at twice the size
    assert marked[64:, :64].all() and not marked[:64, :120].any()
    rows, columns = np.nonzero(marked[:, 64:])
    np.testing.assert_allclose([rows.min(), rows.max()], [32, 95], atol=1)
    np.testing.assert_allclose([columns.min() + 64, columns.max() + 64], [128, 223], atol=1)

    dataset = rs.open(name, decode=True)
    scene = scene_of(next(iter(dataset)), columns_in(dataset))
    assert (scene.labels, [box.name for box in scene.boxes]) == (["1 (y)"], ["猫\n"])


def test_a_tile_names_its_file_by_the_end(cli):
    def caption(name):
        schema = {"image/encoded": rs.Image(), "image/filename": "bytes"}
        write("t", [dict(zip(schema, (GREY, name), strict=True))], schema, if_exists="overwrite")
        cli("preview", "t", "s.png")
        with PIL.Image.open("s.png") as sheet:
            return sheet.tobytes()

    long = b"\xff" + b"folder/" * 30
    assert caption(long + b"1.jpg") == caption(b"x" + long + b"1.jpg") != caption(long + b"2.jpg")


@pytest.mark.parametrize("name", ["tf-shards/train", "notmnist"])
def test_other_tools_files(cli, name):
    assert "3 records" in cli("preview", real(name), "s.png", "-n", 3).out


@pytest.mark.parametrize(
    "pixels", [np.array([[np.nan, 1e308], [-1e308, np.inf]]), np.ones((3, 9, 9), bool), GREY[:1]]
)
def test_any_array_that_could_be_an_image(cli, pixels):
    write("t.h5", [{"x": pixels}])
    assert "1 record" in cli("preview", "t.h5", "s.png").out


def test_refusals(cli, tmp_path):
    shards = write("t", [{"id": 1}] * 2, shard_records=1).files
    assert "no image" in cli("preview", "t", "s.png", status=1).err
    assert "2 records; lower --start" in cli("preview", "t", "s.png", "--start", 2, status=1).err
    assert "is no .png" in cli("preview", *shards, status=2).err
    assert rs.verify("t").ok and not (tmp_path / "s.png").exists()


def test_no_outline_crosses_a_name():
    def name_of_the_first(*boxes):
        return drawing.tile(0, Scene(GREY, [], boxes, [], "")).crop((3, 5, 30, 10)).tobytes()

    first = Box([0, 0, 1, 1], 1, "a long name")
    assert name_of_the_first(first, Box([0, 0.05, 0.05, 1], 2, "")) == name_of_the_first(first)


def test_a_pillow_without_freetype_still_draws(monkeypatch):
    def truetype(*_, **__):
        raise ImportError("The _imagingft C module is not installed")

    monkeypatch.setattr(PIL.ImageFont, "core", None)
    monkeypatch.setattr(PIL.ImageFont, "truetype", truetype)
    monkeypatch.setattr(drawing.features, "check_module", lambda _: False)
    monkeypatch.setattr(drawing, "_font", drawing._font.__wrapped__)
    assert drawing.tile(0, Scene(GREY, ["cat"], [Box([0, 0, 1, 1], 1, "cat")], [], "a" * 99))
