"""`convert.imagenet`."""

import functools
import io
import os
import random
from pathlib import Path

import h5py
import pytest
from PIL import Image

import recstream as rs
from recstream import convert
from recstream.convert._files import listing as _listing
from recstream.convert._files import pairing as _pairing
from recstream.convert._files.names import Names
from recstream.convert._imagenet import converter as _imagenet
from support import oracle
from support.errors import raises
from support.folders import encoded
from support.voc import CAT, CAT_FRACTIONS, JPEG, converted, files, found, xml

pytestmark = pytest.mark.usefixtures("quick_syncs")

FISH, FOX = "n01440764", "n02119022"
WORDS = f"n00000001\tunused\n{FISH}\ttench, Tinca tinca\n{FOX}\trenard roux, é\n"
BOX = (FISH, *CAT[1:])


@pytest.fixture
def imagenet(src, out, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return functools.partial(converted, "imagenet", src, out)


@pytest.fixture
def train(src):
    return files(src, {f"{FISH}/{FISH}_1.JPEG": JPEG, f"{FOX}/{FOX}_1.JPEG": JPEG})


def test_a_record_has_the_reference_keys(train, tmp_path, imagenet):
    shown_larger = xml((FISH, 16, 6, 32, 36), size=(48, 64), filename="%s")
    files(tmp_path, {"words.txt": WORDS, f"boxes/{FISH}/{FISH}_1.xml": shown_larger})
    report, records = imagenet(words="words.txt", boxes="boxes")
    assert records[f"{FISH}_1.JPEG"] == {
        "encoded": [JPEG],
        "format": [b"JPEG"],
        "colorspace": [b"RGB"],
        "filename": [f"{FISH}_1.JPEG".encode()],
        "height": [16],
        "width": [32],
        "channels": [3],
        "class/label": [1],
        "class/synset": [FISH.encode()],
        "class/text": [b"tench, Tinca tinca"],
        "object/bbox/xmin": [0.25],
        "object/bbox/ymin": [0.125],
        "object/bbox/xmax": [0.5],
        "object/bbox/ymax": [0.75],
        "object/bbox/label": [1],
        "boxes": [CAT_FRACTIONS],
    }
    assert records[f"{FOX}_1.JPEG"]["class/label"] == [2]
    assert not report.findings and report.notes == ["1 of the 2 images have a box file"]


def test_without_boxes_the_lists_are_empty_and_typed(train, imagenet):
    report, records = imagenet()
    features = oracle.Example.FromString(oracle.payloads(report.files[0])[0]).features.feature
    kinds = {key: value.WhichOneof("kind") for key, value in features.items() if "bbox" in key}
    assert kinds.pop("image/object/bbox/label") == "int64_list"
    assert list(kinds.values()) == ["float_list"] * 4
    assert records[f"{FOX}_1.JPEG"]["class/text"] == [FOX.encode()] and "words" in report.notes[0]


def test_all_is_jpeg_and_exif_is_ignored(src, imagenet):
    exif = Image.Exif()
    exif[0x0112] = 6
    red = Image.new("RGB", (32, 16), "red")
    turned = encoded(red, exif=exif)
    images = {"cmyk": encoded(red.convert("CMYK")), "png": encoded(red.convert("RGBA"), "PNG")}
    files(src, {f"{FOX}/{name}.JPEG": data for name, data in {**images, "exif": turned}.items()})
    report, records = imagenet()
    for record in records.values():
        stored = Image.open(io.BytesIO(record["encoded"][0]))
        assert (stored.format, stored.mode, stored.size) == ("JPEG", "RGB", (32, 16))
        assert stored.getpixel((4, 4)) == pytest.approx((255, 0, 0), abs=3)
    assert records["exif.JPEG"]["encoded"] == [turned]
    for change, name in (("CMYK to RGB", "cmyk.JPEG"), ("PNG to JPEG", "png.JPEG")):
        assert [Path(path).name for path in report.stats.conversions[change].examples] == [name]


def test_a_flat_validation_set_keeps_the_training_ids(src, tmp_path, imagenet):
    files(src, {"val_2.JPEG": JPEG, "val_1.JPEG": JPEG})
    files(
        tmp_path,
        {"truth.txt": f"{FOX}\r\nn09999999\r\n", "synsets.txt": f"{FISH}\n{FOX}\nn09999999\n"},
    )
    files(tmp_path, {"boxes/val/val_2.xml": xml(("n09999999", *CAT[1:]))})
    _, records = imagenet(ground_truth="truth.txt", labels="synsets.txt", boxes="boxes")
    assert records["val_1.JPEG"]["class/label"] == [2]
    assert records["val_2.JPEG"]["object/bbox/label"] == [3]
    assert imagenet(ground_truth="truth.txt")[1]["val_1.JPEG"]["class/label"] == [1]
    with raises(rs.UsageError, cure="ground_truth=FILE"):
        imagenet()


@pytest.mark.parametrize("labels", [None, [FISH, FOX]])
def test_the_devkits_numbers_are_not_taken_for_ids(src, tmp_path, imagenet, labels):
    files(src, {"val_1.JPEG": JPEG, "val_2.JPEG": JPEG})
    files(tmp_path, {"truth.txt": "2\n1\n"})
    with pytest.raises(rs.SourceError, match="has numbers, but needs a synset"):
        imagenet(ground_truth="truth.txt", labels=labels)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("words.txt", "\ufeff" + WORDS.replace("\n", "\r\n")),
        ("words.txt", WORDS.replace("\t", " ")),
        ("words.txt", "synset\twords\n" + WORDS.replace("\t", '\t"').replace("\n", '"\n')),
        ("words.csv", WORDS.replace("\t", ',"').replace("\n", '"\n')),
        ("words.csv", WORDS.replace("\t", ",")),
        ("words.csv", WORDS.replace("\t", ";")),
    ],
)
def test_words_as_they_are_saved(train, tmp_path, imagenet, name, text):
    files(tmp_path, {name: text})
    _, records = imagenet(words=name, shuffle=False)
    texts = [record["class/text"][0].decode() for record in records.values()]
    assert texts == ["tench, Tinca tinca", "renard roux, é"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"{FISH}\ttench\n", f"no line for 1 class: {FOX}"),
        (f"{FISH}\n{FOX}\n", "line 1: expected words"),
        (f"{FISH}\ttench\t1300\n", "line 1: .* more columns"),
        (f"{WORDS}{FOX}\tdog\n", "line 4: .* other words on line 3"),
    ],
)
def test_words_that_will_not_do(train, tmp_path, imagenet, text, message):
    files(tmp_path, {"words.txt": text})
    with pytest.raises(rs.SourceError, match=message):
        imagenet(words="words.txt")


def test_no_box_file_costs_its_image(train, tmp_path, imagenet):
    texts = {
        "broken": "<annotation>",
        "mixed": xml(BOX, (FOX, 1, 1, 5, 5), ("Scottish_deerhound", *CAT[1:]), "<name>x</name>"),
        "sizeless": xml(BOX, size=(0, 0)),
    }
    files(train, {f"{FISH}/{name}.JPEG": JPEG for name in texts})
    files(tmp_path, {f"boxes/{name}.xml": text for name, text in {**texts, "z": xml()}.items()})
    report, records = imagenet(boxes="boxes")
    assert [records[f"{name}.JPEG"]["boxes"] for name in texts] == [
        [CAT_FRACTIONS] * count for count in (0, 2, 1)
    ]
    assert found(report) == [
        ("box files that cannot be read, with their images kept", "broken.xml"),
        ("boxes of another class than their image, dropped", "mixed.xml"),
        ("objects with no box, dropped", "mixed.xml"),
        ("box files with no size, for which the image's was used", "sizeless.xml"),
        ("box files with no image", "z.xml"),
    ]


def test_images_of_one_name_get_their_own_boxes(src, tmp_path, out):
    files(src, {f"{name}/é 1.jpg": JPEG for name in "abc"})
    files(tmp_path, {f"boxes/train/{n}/é 1.xml": xml(*[CAT] * k) for n, k in (("a", 1), ("c", 2))})
    report = convert.imagenet(src, out, boxes=tmp_path / "boxes", shuffle=False)
    labels = [example["image/object/bbox/label"] for example in oracle.examples(report.files)]
    assert labels == [[1], [], [3, 3]]


@pytest.mark.parametrize(
    ("name", "message"), [("n01.tar.gz", r"no XML files .*n01\.tar\.gz"), ("z.xml", "such as z")]
)
def test_a_folder_with_none_of_the_boxes_is_refused(train, tmp_path, imagenet, name, message):
    files(tmp_path, {f"boxes/{name}": xml()})
    with pytest.raises(rs.SourceError, match=message):
        imagenet(boxes="boxes")


def test_other_words_or_boxes_are_another_source(train, tmp_path, imagenet):
    files(tmp_path, {"words.txt": WORDS, f"boxes/{FISH}_1.xml": xml(BOX)})
    imagenet()
    for options in ({"words": "words.txt"}, {"boxes": "boxes"}):
        with pytest.raises(rs.ExistsError, match="have changed"):
            imagenet(if_exists="resume", **options)


@pytest.mark.parametrize(
    ("name", "options", "last"),
    [
        ("validation", {}, "validation-00127-of-00128"),
        ("validation", {"shard_records": 100}, "validation-00001-of-00002"),
        ("train", {}, "train-00000-of-00001"),
        ("val", {}, "val-00000-of-00001"),
    ],
)
def test_the_usual_names_get_the_usual_shards(train, tmp_path, name, options, last):
    for number in range(126):
        os.link(train / FISH / f"{FISH}_1.JPEG", train / FOX / f"{number}.JPEG")
    assert Path(convert.imagenet(train, tmp_path / name, **options).files[-1]).name == last
    assert _imagenet._USUAL_SHARDS["train"] == 1024


def test_hdf5_has_images_labels_and_boxes(train, tmp_path):
    files(tmp_path, {f"boxes/{FISH}_1.xml": xml(BOX)})
    convert.imagenet(train, tmp_path / "a.h5", boxes=tmp_path / "boxes", shuffle=False)
    with h5py.File(tmp_path / "a.h5") as file:
        assert bytes(file["images"][0]) == JPEG and file["labels"][:].tolist() == [1, 2]
        assert [row.tolist() for row in file["bbox/xmin"]] == [[0.25], []]


def test_long_listings_are_sorted_and_paired_in_pieces(monkeypatch):
    monkeypatch.setattr(_listing, "_RUN", 7)
    monkeypatch.setattr(_pairing, "_CHUNK", 7)
    sorter, images, boxes = _listing.Sorter(), Names(), Names()
    for number in random.Random(0).sample(range(50), 50):
        sorter.add(b"%02d.jpg" % number)
    images.extend(b"", sorter)
    boxes.extend(b"val/", (b"%02d.xml" % number for number in range(0, 50, 2)))
    expected = [_pairing.UNPAIRED if number % 2 else number // 2 for number in range(50)]
    assert _pairing.paired(images, boxes).tolist() == expected
