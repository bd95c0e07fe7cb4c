"""`convert yolo`."""

import pytest

import recstream as rs
from support.archives import SUFFIXES, packed
from support.images import decoded
from support.masks import marked, white
from support.voc import JPEG, converted, files, found

pytestmark = pytest.mark.usefixtures("quick_syncs")

LINE, BOX = "1 0.5 0.5 0.5 0.25\n", (0.25, 0.375, 0.75, 0.625)
YAML = "train: images/train\nval: images/val\nnames: [cat, dog]\n"


@pytest.fixture
def run(src, out):
    def run(labels=LINE, yaml=YAML, **options):
        files(src, {"data.yaml": yaml, "images/train/a.jpg": JPEG, "labels/train/a.txt": labels})
        files(src, {"images/val/b.jpg": JPEG, "labels/val/b.txt": "0 .5 .5 1 1"})
        report, records = converted("yolo", src / "data.yaml", out, **{"split": "train"} | options)
        return report, records["images/train/a.jpg"]

    return run


@pytest.mark.parametrize(
    "yaml",
    [
        YAML,
        "path: ../datasets/coco8\ntrain: images/train # 4\ntest:\nnames:\n  0: cat\n  1: dog\n",
        "\ufeffpath: .\r\nTrain: [images\\train]\r\nnc: 2\r\nnames: ['cat', ' dog']\r\n",
        "train: C:\\Users\\me\\set\\images\\train\nnames: {1: dog, 0: no}",
        "train: train.txt\nnames: [cat, dog]\ndownload: |\n  import os",
        YAML.encode("utf-16"),
    ],
    ids=range(6),
)
def test_the_description_as_people_write_it(src, run, yaml):
    files(src, {"train.txt": "./images/train/A.jpg\r\n\r\n"})
    _, record = run(yaml=yaml)
    assert (record["boxes"], record["object/class/label"]) == ([BOX], [2])
    assert record["object/class/text"] == [b"dog"]


@pytest.mark.parametrize(
    "labels",
    [
        "\ufeff1 0.5 0.5 0.5 0.25\r\n\r\n",
        "1.0\t.5\t5e-1\t0.50\t0.25 ",
        "1,0.5,0.5,0.5,0.25\n,,,,\n",
        "1;0,5;0,5;0,5;0,25\n;;;;",
        "1, 0.5, 0.5, 0.5, 0.25",
        "1 .25 .375 .75 .375 .5 .625",
    ],
)
def test_labels_as_people_save_them(run, labels):
    assert run(labels)[1]["boxes"] == [BOX]


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (
            "2 .5 .5 .1 .1",
            "line 2: no class has the number 2; the classes in data.yaml run from 0 to 1",
        ),
        ("dog .5 .5 .1 .1", "line 2: .* is not all numbers"),
        ("1 .5 .5 .1 .1 .9", "may be a rotation or a confidence"),
        ("1 .5 .5 .2 .2 .4 .4 2 .6 .6 2", "needs kpt_shape"),
        ("1 .5 .5", "it has 2 numbers"),
        ("\udcff", "not UTF-8"),
    ],
)
def test_a_bad_line_makes_a_bad_input(run, labels, message):
    with pytest.raises(rs.RecordError, match=f"a.txt.*{message}"):
        run((LINE + labels).encode(errors="surrogateescape"))


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"labels": "1 16 8 2 10"}, "If they are pixels, divide them"),
        ({"yaml": "train: images\nval: ../valid/images\nnames: [a]", "split": "val"}, "val is at"),
        ({"yaml": "names: [a, b]"}, "has no train, val or test"),
        ({"yaml": "train: images/train"}, "has no list of names"),
        ({"yaml": "train: other\nnames: [a]"}, "train is at 'other', which is not in"),
        ({"yaml": 'train: "C:\\set"\nnames: [a]'}, "line 1: not valid YAML"),
        ({"yaml": "names: " + "[" * 5000}, "nested more than 32"),
        ({"split": "test"}, "has no split 'test'; it has train, val"),
        ({"masks": True}, "has a polygon"),
        ({"keypoints": True}, "no kpt_shape"),
    ],
)
def test_a_source_that_cannot_be_understood(run, given, message):
    with pytest.raises(rs.SourceError, match=message):
        run(**given)


@pytest.mark.parametrize("suffix", ["", *SUFFIXES])
def test_roboflows_export(src, out, suffix):
    yaml = "train: ../train/images\nval: ../valid/images\ntest: ../test/images\nnames: [cat, dog]"
    files(src, {"data.yaml": yaml, "train/labels/gone.txt": LINE, "train/images/bare.jpg": JPEG})
    for name in ("train/images/a_jpg.rf.1.jpg", "valid/images/b_jpg.rf.2.jpg"):
        files(src, {name: JPEG, name.replace("images", "labels")[:-3] + "txt": LINE})
    source = packed(src, suffix) if suffix else src
    files(src.parent, {"train/images/other.jpg": JPEG, "train/labels/other.txt": LINE})
    report, train = converted("yolo", source, out, split="train")
    assert [len(train[name]["boxes"]) for name in sorted(train)] == [1, 0]
    assert ("files of labels with no image", "train/labels/gone.txt") in found(report)
    _, val = converted("yolo", source, out, split="valid")
    report, everything = converted("yolo", source, out)
    assert everything == train | val and len({r["source_id"][0] for r in everything.values()}) == 3
    assert report.notes[0] == "the split test is not there, and is left out"


def test_no_path_leads_out_of_an_archive(src, out):
    files(src.parent, {"other/images/a.jpg": JPEG, "other/labels/a.txt": LINE})
    for where in ("train: ../other/images", f"path: {src.parent}/other\ntrain: images"):
        files(src, {"data.yaml": where + "\nnames: [a, b]"})
        with pytest.raises(rs.SourceError, match="which is not in"):
            converted("yolo", packed(src, ".zip"), out)


def test_polygons_follow_the_upright_image(src, out):
    files(src, {"data.yaml": "train: .\nnames: [a]", "a.png": marked(6)})
    left, top, right, bottom = 16 / 24, 4 / 40, 22 / 24, 14 / 40
    files(src, {"a.txt": f"0 {left} {top} {right} {top} {right} {bottom} {left} {bottom}"})
    record = converted("yolo", src, out, masks=True)[1]["a.png"]
    assert (decoded(record["object/mask"][0]) == white(record["encoded"][0])).all()


@pytest.mark.parametrize(("shape", "points"), [(3, ".5 .25 2 .1 .1 0"), (2, ".5 .25 0 0")])
def test_poses(run, shape, points):
    given = LINE.replace("\n", f" {points}"), f"{YAML}kpt_shape: [2, {shape}]"
    report, record = run(*given)
    assert record["boxes"] == [BOX] and "pass keypoints=True" in report.notes[0]
    record = run(*given, keypoints=True)[1]
    assert (record["object/keypoint/y"], record["object/keypoint/visibility"]) == (
        [0.25, 0],
        [2, 0],
    )


def test_ids(run):
    assert run(label_start=0)[1]["object/class/label"] == [1]
    assert run(rename_class="dog=cat")[1]["object/class/label"] == [1]
    assert run(keep_classes="cat")[1]["boxes"] == []
