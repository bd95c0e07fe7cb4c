"""`convert segmentation`, and the warnings of `convert images` about other layouts."""

import os
import warnings

import numpy as np
import pytest
from PIL import Image

import recstream as rs
from recstream import convert
from support.archives import SUFFIXES, packed
from support.conversions import plain
from support.folders import encoded
from support.images import decoded
from support.masks import marked, png, white
from support.voc import HEIGHT, JPEG, WIDTH, files, found

pytestmark = pytest.mark.usefixtures("quick_syncs")

INDEXES = np.resize(np.array([0, 1, 2, 255], np.uint8), (HEIGHT, WIDTH))
PNG = png(INDEXES)


def masks(out):
    key = "image/segmentation/class/encoded"
    return {r["image/filename"].decode(): decoded(r[key]).tolist() for r in plain(out)}


def palette():
    image = Image.fromarray(INDEXES).convert("P")
    image.putpalette(bytes(range(256))[::-1] * 3)
    return image


@pytest.mark.parametrize(
    ("mask", "content", "folder", "options"),
    [
        ("m/a.png", PNG, "m", {}),
        ("m/A.PNG", encoded(palette(), "PNG"), "m", {}),
        ("m/a.jpg.png", PNG, "m", {"mask_suffix": ".jpg"}),
        ("m/a.tif", encoded(INDEXES, "TIFF"), "m", {}),
        ("m/a_mask.gif", encoded(palette(), "GIF", optimize=False), "m", {}),
        ("m/a-gt.png", PNG, "m", {"mask_suffix": "-gt"}),
        ("i/a_mask.png", PNG, "i", {}),
        ("i/a.png", PNG, "i", {}),
        ("i/masks/a.png", PNG, "i/masks", {}),
    ],
    ids=range(9),
)
def test_layouts(src, out, mask, content, folder, options):
    files(src, {"i/a.jpg": JPEG, "i/b.jpg": JPEG, mask: content})
    report = convert.segmentation(src / "i", out, mask_dir=src / folder, **options)
    assert masks(out) == {"a.jpg": INDEXES.tolist()} and plain(out)[0]["image/encoded"] == JPEG
    assert found(report) == [("images with no mask, not written", "b.jpg")]


@pytest.mark.parametrize("suffix", ["", *SUFFIXES])
def test_voc_with_a_split(src, out, suffix):
    files(src, {f"JPEGImages/{n}.jpg": JPEG for n in range(5)})
    files(src, {f"SegmentationClass/{n}.png": png(INDEXES * 0 + n) for n in range(4)})
    files(src, {"ImageSets/Segmentation/val.txt": "3\r\n1\r\n"})
    root = packed(src, suffix) if suffix else src
    convert.segmentation(root / "JPEGImages", out, mask_dir=root / "SegmentationClass", split="val")
    assert {name: mask[0][0] for name, mask in masks(out).items()} == {"1.jpg": 1, "3.jpg": 3}


@pytest.mark.parametrize(
    "table",
    [
        "Pixel Value, Class\n0, background\n1, cat\n2, dog\n",
        '\ufeffPixel Value;Class\r\n0;background\r\n;\r\n1;"cat"\r\n2;dog',
    ],
)
def test_roboflows_classes_are_counted_and_edited(src, out, table):
    files(src, {"_classes.csv": table, "a.jpg": JPEG, "a_mask.png": PNG, "b.jpg": JPEG})
    files(src, {"b_mask.png": png(INDEXES * 0 + 9)})
    report = convert.segmentation(src, out, mask_dir=src, dry_run=True)
    assert [(c.name, c.count) for c in report.classes] == [
        ("background", 1),
        ("cat", 1),
        ("dog", 1),
    ]
    assert [(f.file, f.detail) for f in report.findings] == [("b.jpg", "9")]
    convert.segmentation(src, out, mask_dir=src, drop_classes="cat")
    assert masks(out)["a.jpg"][0][:4] == [0, 0, 2, 255]
    convert.segmentation(src, out, mask_dir=src, rename_class="dog=cat", if_exists="overwrite")
    assert masks(out)["a.jpg"][0][:4] == [0, 1, 1, 255]


@pytest.mark.parametrize("row", ["n/a, background", "0, background, checked", "1, dog", "2, cat"])
def test_a_doubtful_row_of_classes_is_refused(src, out, row):
    files(
        src,
        {"_classes.csv": f"Pixel Value, Class\n{row}\n1, cat", "a.jpg": JPEG, "a_mask.png": PNG},
    )
    with pytest.raises(rs.SourceError, match="expected a new index and a new name"):
        convert.segmentation(src, out, mask_dir=src)


@pytest.mark.parametrize("orientation", [1, 6, 7])
@pytest.mark.parametrize("exif", [None, "ignore"])
def test_a_mask_is_turned_and_resized_with_its_image(src, out, orientation, exif):
    files(src, {"i/a.png": marked(orientation), "m/a.png": png(white(marked(1)))})
    convert.segmentation(src / "i", out, mask_dir=src / "m", exif=exif, max_side=20)
    assert masks(out)["a.png"] == white(plain(out)[0]["image/encoded"]).tolist()


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("b.png", png(INDEXES[1:]), "the mask is 15x32, but its image is 16x32"),
        ("b.jpg", JPEG, "a JPEG may not preserve class indexes"),
        ("b.png", encoded(np.zeros((HEIGHT, WIDTH, 3), np.uint8), "PNG"), "colours or alpha"),
        ("b.png", PNG[:60], "damaged"),
        ("c.png", PNG, "it has no image"),
    ],
    ids=range(5),
)
def test_a_bad_mask_is_a_bad_input(src, out, name, content, message):
    files(src, {"i/a.jpg": JPEG, "i/b.jpg": JPEG, "m/a.png": PNG, f"m/{name}": content})
    for labels in (None, ["a", "b", "c"]):
        report = convert.segmentation(
            src / "i", out, mask_dir=src / "m", labels=labels, dry_run=True
        )
        assert report.stats.records == 1 and message in report.rejects[0]
        assert f"{os.sep}{name[0]}." in report.rejects[0]


def test_cityscapes_and_a_stem_that_ends_like_a_mask(src, out):
    files(src, {"i/x/1_left.png": JPEG, "m/x/1_ids.png": PNG, "m/x/1_color.png": JPEG})
    report = convert.segmentation(
        src / "i", out, mask_dir=src / "m", image_suffix="_left", mask_suffix="_ids"
    )
    assert masks(out) == {"x/1_left.png": INDEXES.tolist()} and report.ignored["not named as masks"]
    files(
        src,
        {
            f"{n}.{s}": JPEG if s == "jpg" else PNG
            for n in ("a/1", "a/face_mask")
            for s in ("jpg", "png")
        },
    )
    assert (
        convert.segmentation(
            src / "a", out, mask_dir=src / "a", dry_run=True, if_exists="overwrite"
        ).stats.records
        == 2
    )


def test_an_index_means_one_class_in_the_whole_dataset(src, out):
    files(
        src / "a", {"_classes.csv": "0,background\n1,cat\n2,dog", "a.jpg": JPEG, "a_mask.png": PNG}
    )
    files(
        src / "b", {"_classes.csv": "0,background\n1,dog\n2,cat", "b.jpg": JPEG, "b_mask.png": PNG}
    )
    own = {"drop_classes": "cat", "if_exists": "append"}
    convert.segmentation(src / "a", out, mask_dir=src / "a", labels=["background", "dog"], **own)
    convert.segmentation(src / "b", out, mask_dir=src / "b", **own)
    rows = {name: mask[0][:4] for name, mask in masks(out).items()}
    assert rows == {"a.jpg": [0, 0, 1, 255], "b.jpg": [0, 1, 0, 255]}
    with pytest.raises(rs.SourceError, match="'cat' is not in the dataset's classes"):
        convert.segmentation(src / "b", out, mask_dir=src / "b", if_exists="append")


def test_a_class_that_is_left_out_never_becomes_another(src, out):
    files(src, {"a.jpg": JPEG, "a_mask.png": PNG})
    convert.segmentation(src, out, mask_dir=src, labels=["road", "car", "bus"], drop_classes="car")
    assert masks(out)["a.jpg"][0][:4] == [0, 255, 2, 255]


def test_names_that_do_not_match_are_refused(src, out):
    files(src, {"i/a.jpg": JPEG, "m/a_gt.png": PNG})
    with pytest.raises(rs.SourceError, match=r"a_gt.png.*a.jpg.*mask_suffix"):
        convert.segmentation(src / "i", out, mask_dir=src / "m")


@pytest.mark.parametrize(
    ("names", "converter"),
    [
        (["images/a.jpg", "masks/a.png"], "segmentation"),
        (["a.jpg", "a_mask.png"], "segmentation"),
        (["images/a.jpg", "labels/a.txt"], "yolo"),
        (["images/train/a.jpg", "labels/train/a.txt", "data.yaml"], "yolo"),
        (["train/images/a.jpg", "train/labels/a.txt", "data.yaml"], "yolo"),
        (["images/a.jpg", "annotations/instances.json"], "coco"),
        (["a.jpg", "a.xml"], "voc"),
        (["00000/0.jpg", "00000/0.txt", "00000/1.jpg", "00000/1.txt"], "pairs"),
        (["cat/a.jpg", "dog/b.jpg", "README.txt"], None),
    ],
)
def test_images_names_the_right_converter(src, out, names, converter):
    files(src, dict.fromkeys(names, JPEG))
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        if converter is None:
            assert convert.images(src, out).stats.records == 2
            return
        with pytest.raises((RuntimeWarning, rs.SourceError), match=f"use `convert {converter}`"):
            convert.images(src, out)
