"""`convert.voc`: finding the files, pairing them, splits and classes."""

import functools
import hashlib
import shutil
import unicodedata

import pytest

import recstream as rs
from recstream import convert
from support.running import contents
from support.systems import POSIX_ONLY
from support.voc import CAT, CAT_FRACTIONS, JPEG, bndbox, converted, files, found, voc_root, xml

pytestmark = pytest.mark.usefixtures("quick_syncs")

DOG = ("dog", 1, 1, 5, 5)


@pytest.fixture
def voc(src, out):
    return functools.partial(converted, "voc", src, out)


def test_a_record_has_the_object_detection_keys(src, out, voc):
    flags = "<difficult>1</difficult><truncated>0</truncated><pose>Left</pose>"
    voc_root(src, {"a": xml(("dog", 4.5, 0, 32, 16, flags), CAT)})
    report, records = voc()
    del records["a.jpg"]["boxes"]
    assert records["a.jpg"] == {
        "encoded": [JPEG],
        "format": [b"jpeg"],
        "filename": [b"a.jpg"],
        "source_id": [b"0"],
        "key/sha256": [hashlib.sha256(JPEG).hexdigest().encode()],
        "height": [16],
        "width": [32],
        "object/bbox/xmin": [4.5 / 32, 0.25],
        "object/bbox/ymin": [0, 0.125],
        "object/bbox/xmax": [1, 0.5],
        "object/bbox/ymax": [1, 0.75],
        "object/class/text": [b"dog", b"cat"],
        "object/class/label": [2, 1],
        "object/difficult": [1, 0],
        "object/truncated": [0, 0],
        "object/view": [b"Left", b"Unspecified"],
    }
    label_map = (out.parent / "label_map.pbtxt").read_text()
    assert " ".join(label_map.split()) == 'item { id: 1 name: "cat" } item { id: 2 name: "dog" }'
    assert not report.findings and not report.ignored


@pytest.mark.parametrize(
    ("annotation", "image", "options"),
    [
        ("a.xml", "a.jpg", {}),
        ("a.jpg.xml", "a.jpg", {}),
        ("deep/a.XML", "deep/a.JPG", {}),
        ("annotations/a.xml", "images/a.png", {}),
        ("labels/a.xml", "photos/a.jpg", {}),
        ("a.xml", "../photos/day 1/a.jpg", {"images": "photos"}),
        (unicodedata.normalize("NFD", "é 猫.xml"), "é 猫.jpg", {}),
        pytest.param("a\\b.v2.xml", "a\\b.v2.jpg", {}, marks=POSIX_ONLY),
    ],
)
def test_an_image_is_found_by_the_stem(src, voc, monkeypatch, annotation, image, options):
    monkeypatch.chdir(src.parent)
    files(src, {annotation: xml(CAT, filename="stale.jpg"), image: JPEG})
    report, records = voc(**options)
    ((name, record),) = records.items()
    assert image.endswith(name) and record["boxes"] == [CAT_FRACTIONS]
    assert not report.findings and not report.ignored


def test_a_stale_filename_does_not_take_another_image(src, voc):
    voc_root(src, {"a": xml(CAT), "b": xml(DOG, filename="a.jpg")})
    files(src, {"Annotations/c.xml": xml(DOG, filename="a.jpg")})
    report, records = voc(on_error="skip")
    assert [records[name]["object/class/text"] for name in ("a.jpg", "b.jpg")] == [
        [b"cat"],
        [b"dog"],
    ]
    assert "c.xml: it has no image" in report.rejects[0]


def test_the_filename_serves_when_the_stem_does_not(src, voc):
    files(src, {"1.xml": xml(CAT, filename="C:\\My Photos\\B.jpg"), "b.jpg": JPEG})
    files(src, {"c.xml": xml(CAT, filename="c.png"), "c.jpg": JPEG, "c.png": JPEG})
    report, records = voc()
    assert set(records) == {"b.jpg", "c.png"}
    assert [finding.file for finding in report.findings] == ["1.xml", "c.xml", "c.jpg"]


def test_two_images_with_one_stem_are_not_guessed_between(src, voc):
    files(src, {"c.xml": xml(CAT, filename=""), "c.jpg": JPEG, "c.png": JPEG})
    voc_root(src / "more", {"a": xml(CAT)})
    with pytest.raises(rs.RecordError, match=r"c\.xml: its image could be any of c\.jpg, c\.png"):
        voc()


def test_frames_of_one_name_stay_in_their_folders(src, voc):
    voc_root(src, {"one/0": xml(CAT), "two/0": xml(DOG), "three/0": xml(CAT, CAT)})
    (src / "JPEGImages/three/0.jpg").unlink()
    report, records = voc(on_error="skip")
    labels = {name: record["object/class/label"] for name, record in records.items()}
    assert labels == {"one/0.jpg": [1], "two/0.jpg": [2]} and report.stats.rejected == 1


@pytest.mark.parametrize("filename", ["", "2.jpg"])
def test_a_missing_image_is_not_taken_from_another_folder(src, voc, filename):
    files(src, {"train/1.xml": xml(CAT), "train/1.jpg": JPEG})
    files(src, {"train/2.xml": xml(CAT, filename=filename), "test/2.jpg": JPEG})
    report, records = voc(on_error="skip")
    assert list(records) == ["train/1.jpg"] and "2.xml: it has no image" in report.rejects[0]
    assert not report.notes


def test_folders_that_are_left_off_are_named(src, voc):
    for stem in ("1", "day/2"):
        files(src, {f"labels/{stem}.xml": xml(CAT), f"photos/{stem}.jpg": JPEG})
    report, records = voc()
    assert len(records) == 2
    assert report.notes == ["folders left off to pair XML files and images: labels/ and photos/"]


def test_files_without_a_partner_are_reported(src, out, voc):
    voc_root(src, {"a": xml(CAT)})
    files(src, {"JPEGImages/lone.jpg": JPEG, "Annotations/orphan.xml": xml(CAT, filename="")})
    with pytest.raises(rs.RecordError, match=r"orphan\.xml: it has no image"):
        voc()
    assert not out.parent.exists()
    report, records = voc(on_error="skip")
    assert list(records) == ["a.jpg"] and "orphan.xml" in report.rejects[0]
    assert found(report) == [("images with no annotation, not written", "JPEGImages/lone.jpg")]


def test_a_malformed_file_is_one_bad_input(src, voc):
    voc_root(src, {"a": xml(CAT), "b": xml(CAT)[:-9]})
    with pytest.raises(rs.RecordError, match=r"b\.xml: not well-formed XML: .* line 5"):
        voc()
    report, records = voc(on_error="skip")
    assert list(records) == ["a.jpg"] and len(report.rejects) == 1 and not report.findings


def test_an_object_with_no_box_or_no_class_is_dropped(src, voc):
    voc_root(src, {"a": xml("<name>dog</name><polygon/>", bndbox(1, 1, 2, 2), CAT)})
    report, records = voc()
    assert records["a.jpg"]["boxes"] == [CAT_FRACTIONS]
    assert [(finding.kind, finding.detail) for finding in report.findings] == [
        ("objects with no box, dropped", "object 1 dog"),
        ("boxes with no class, dropped", "object 2"),
    ]


@pytest.mark.parametrize(
    ("layout", "message"),
    [
        ({}, "no XML files in .* It is empty"),
        ({"a.jpg": JPEG, "a.txt": ""}, r"no XML files .*a\.txt.*1 image"),
        ({"a.xml": xml(CAT)}, "no images .* 1 XML file.* images=DIR"),
        ({"x.xml": xml(CAT), "b.jpg": JPEG}, r"such as x\.xml.*such as b\.jpg"),
        ({"VOC2007/Annotations/a.xml": xml(CAT)}, "Did you mean .*VOC2007"),
        ({"a.xml": xml(), "a.jpg": JPEG}, "has no boxes, so there are no classes"),
        ({"a.xml": "<annotations/>", "a.jpg": JPEG}, r"a\.xml: not Pascal VOC"),
    ],
)
def test_a_source_with_nothing_to_write_says_what_it_saw(src, voc, layout, message):
    files(src, layout)
    with pytest.raises(rs.SourceError, match=message):
        voc(on_error="skip")


@pytest.mark.parametrize("name", ["Cat", "cta"])
def test_an_unknown_class_names_its_file_and_the_nearest(src, voc, name):
    voc_root(src, {"a": xml(CAT), "b": xml((name, 1, 1, 5, 5))})
    with pytest.raises(rs.RecordError, match=rf"b\.xml: the class '{name}' .*did you mean 'cat'"):
        voc(labels=["dog", "cat"])
    report, records = voc(labels=["dog", "cat"], on_error="skip")
    assert records["a.jpg"]["object/class/label"] == [2]
    assert [entry.count for entry in report.classes] == [0, 1]


def test_splits_share_their_ids_and_their_folder(src, out):
    voc_root(src, {"a": xml(CAT), "b": xml(DOG), "c": "broken"})
    files(src, {"ImageSets/Main/train.txt": "a\n", "ImageSets/Main/val.txt": "b\n"})
    _, train = converted("voc", src, out, split="train")
    report, val = converted("voc", src, out.with_name("val"), split="val")
    assert list(train) == ["a.jpg"] and list(val) == ["b.jpg"]
    assert val["b.jpg"]["object/class/label"] == [2]
    assert val["b.jpg"]["source_id"] != train["a.jpg"]["source_id"]
    assert found(report) == [
        ("annotations outside the split that cannot be read", "Annotations/c.xml")
    ]


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffa\r\n\r\nphoto 1 \r\n",
        "a -1\nphoto 1  1\n",
        'C:\\data\\JPEGImages\\a.jpg\n"./JPEGImages/photo 1.jpg"',
        "a\nphoto 1\na\n",
    ],
)
def test_a_split_list_as_tools_write_it(src, voc, text):
    voc_root(src, {"a": xml(CAT), "photo": xml(CAT), "photo 1": xml(CAT)})
    files(src.parent, {"list.txt": text})
    assert set(voc(split=src.parent / "list.txt")[1]) == {"a.jpg", "photo 1.jpg"}


@pytest.mark.parametrize(
    ("text", "split", "message"),
    [
        ("one/a\nz\n", "val", r"val\.txt: line 2: there is no XML file for 'z'"),
        ("one/a\na\n", "val", r"line 2: 'a' could be any of one/a\.xml, two/a\.xml"),
        ("z\n", "val", "No line is the stem of any XML file"),
        ("\n", "val", "is empty"),
        ("a\n", "test", "no split 'test'.* which has val"),
    ],
)
def test_a_split_that_names_what_is_not_there(src, voc, text, split, message):
    voc_root(src, {"one/a": xml(CAT), "two/a": xml(CAT)})
    files(src, {"ImageSets/Main/val.txt": text})
    with pytest.raises((rs.RecordError, rs.SourceError), match=message):
        voc(split=split)


def test_a_copy_of_the_source_gives_the_same_files(src, tmp_path):
    voc_root(src, {str(n): xml(CAT, ("dog", 1, 1, 30 + n, 5)) for n in range(6)})
    files(src, {"JPEGImages/lone.jpg": JPEG})
    convert.voc(src, tmp_path / "one/train", workers=1)
    convert.voc(shutil.copytree(src, tmp_path / "copy"), tmp_path / "two/train", workers=4)
    assert contents(tmp_path / "one") == contents(tmp_path / "two")


@pytest.mark.parametrize("folder", ["Annotations", "JPEGImages"])
def test_a_folder_of_a_root_points_to_the_root(src, out, folder):
    voc_root(src, {"a": xml(CAT)})
    with pytest.raises(rs.SourceError) as refusal:
        convert.voc(src / folder, out)
    assert str(refusal.value).rstrip("?").endswith(str(src))


def test_an_unknown_split_names_all_the_usual_ones(src, voc):
    names = ("test", "train", "trainval", "val", "cat_train", "cat_val", "dog_val")
    files(voc_root(src, {"a": xml(CAT)}), {f"ImageSets/Main/{name}.txt": "a" for name in names})
    with pytest.raises(rs.SourceError, match=r"trainval, val, cat_train, cat_val, \.\.\.$"):
        voc(split="validation")


def test_a_root_given_to_images_gets_a_warning(src, out):
    with pytest.warns(RuntimeWarning, match="convert voc"):
        convert.images(voc_root(src, {"a": xml(CAT)}), out)
