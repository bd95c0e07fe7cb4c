import numpy as np
import PIL.Image
import PIL.ImageFont
import pytest

import recstream as rs
from recstream._cli.sheet import drawing, lettering
from recstream._cli.sheet.scene import Box, Scene, scene_of
from recstream._reader.dataset import columns_in
from support import instances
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


@pytest.mark.parametrize(("folder", "name"), [("tf-shards", "train"), ("notmnist", "")])
def test_other_tools_files(cli, folder, name):
    assert "3 records" in cli("preview", real(folder) / name, "s.png", "-n", 3).out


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
    assert "is not a .png file" in cli("preview", *shards, status=2).err
    assert rs.verify("t").ok and not (tmp_path / "s.png").exists()


def test_no_outline_crosses_a_name():
    def name_of_the_first(*boxes):
        tile = drawing.tile(0, Scene(GREY, [], boxes, [], ""), drawing.Fonts.load())
        return tile.picture.crop((3, 5, 30, 10)).tobytes()

    first = Box([0, 0, 1, 1], 1, "a long name")
    assert name_of_the_first(first, Box([0, 0.05, 0.05, 1], 2, "")) == name_of_the_first(first)


def test_a_pillow_without_freetype_still_draws(monkeypatch):
    def truetype(*_, **__):
        raise ImportError("The _imagingft C module is not installed")

    monkeypatch.setattr(PIL.ImageFont, "core", None)
    monkeypatch.setattr(PIL.ImageFont, "truetype", truetype)
    monkeypatch.setattr(lettering.features, "check_module", lambda _: False)
    fonts = drawing.Fonts.load()
    scene = Scene(GREY, ["cat"], [Box([0, 0, 1, 1], 1, "cat")], [], "a" * 99, captions=["猫 cat"])
    assert drawing.tile(0, scene, fonts) and fonts.large.drawable("猫") == r"\u732b"


def drawn(cli, name, *args):
    cli("preview", name, "s.png", *args)
    return np.asarray(PIL.Image.open("s.png"))[6:, 6:262]


@pytest.mark.parametrize("name", ["t", "t.h5", "theirs"])
def test_each_instance_has_its_colour_and_its_labelled_keypoints(cli, name):
    instances.write_to(name, [instances.record(0)] * 20 + [instances.record(3)])
    assert (drawn(cli, name, "-n", 1)[:128] == 100).all()
    tile = drawn(cli, name, "--start", 20)
    colours = {tuple(tile[110, 64 * n + 32]) for n in range(4)}
    assert len(colours) == 4 and (100, 100, 100) in colours
    for n in range(3):
        visible, hidden, unlabelled = (tuple(tile[y, 64 * n + 32]) for y in (32, 64, 95))
        assert (visible, hidden) == ((255, 255, 255), (0, 0, 0)) and unlabelled in colours


def test_pixels_to_ignore_have_no_classes_colour(cli):
    mask = np.repeat(np.array([[1, 255]], np.uint8), 64, 1).repeat(64, 0)
    write("t", [{"a": GREY, "b": mask}], {"a": rs.Image(), "b": rs.Mask(image="a")})
    is_grey = np.ptp(drawn(cli, "t")[:128], axis=2) == 0
    assert is_grey[:, 128:].all() and not is_grey[:, :128].any()


def test_the_first_captions_are_wrapped_under_the_tile(cli):
    def lines(key, field, value):
        schema = {"jpg": rs.Image("jpeg"), key: field}
        write("t.tar", [{"jpg": GREY, key: value}], schema, if_exists="overwrite")
        return (len(drawn(cli, "t.tar")) - 128 - 26) / 17

    assert [lines("txt", "str", "word " * count) for count in (0, 1, 10, 999)] == [0, 1, 2, 4]
    assert lines("image/caption", rs.Array("str", (None,)), ["a cat"] * 5) == 4


def test_only_what_no_font_has_is_escaped(cli, monkeypatch):
    monkeypatch.setattr(lettering, "_SYSTEM_FONTS", ())
    assert lettering.Lettering(12).drawable("«a» 猫\x1b\n") == r"«a» \u732b\x1b\n"
    write("t", [{"jpg": GREY, "txt": "Кот"}], {"jpg": rs.Image(), "txt": "str"})
    assert "--font" in cli("preview", "t", "s.png").out
    assert "cannot be used as a font" in cli("preview", "t", "s.png", "--font", "t", status=2).err
    try:
        font = PIL.ImageFont.truetype("DejaVuSans.ttf").path
    except OSError:
        pytest.skip("needs DejaVu Sans")
    assert lettering.Lettering(12, font).drawable("Кот 猫\u202e") == r"Кот \u732b\u202e"
    assert "--font" not in cli("preview", "t", "s.png", "--font", font).out
