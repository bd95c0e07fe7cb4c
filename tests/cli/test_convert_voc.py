"""`recstream convert voc`."""

import functools
from pathlib import Path

import pytest

from support.voc import CAT, JPEG, files, voc_root, xml


@pytest.fixture
def run(cli, tmp_path):
    voc_root(tmp_path / "src", {"a": xml(CAT, ("dog", 1, 1, 40, 5)), "猫 1": xml(CAT)})
    files(tmp_path / "src", {"ImageSets/Main/val.txt": "猫 1\n", "JPEGImages/lone.jpg": JPEG})
    return functools.partial(cli, "convert", "voc")


def test_the_summary_counts_boxes_and_names_files(run):
    summary = run("src", "out/train").out
    for expected in ("1  cat: 2 boxes", "2  dog: 1 box", "a.xml: a.jpg: dog (1, 1, 40", "lone.jpg"):
        assert expected in summary


def test_a_folder_of_xml_with_its_images_a_split_and_labels(run):
    Path("labels.txt").write_text("dog\ncat\n")
    options = "--images", "src/JPEGImages", "--split", "val", "--labels", "labels.txt", "--json"
    report = run("src/Annotations", "out/val", *options).json
    assert [(entry["id"], entry["count"]) for entry in report["classes"]] == [(1, 0), (2, 1)]
    assert Path("out/label_map.pbtxt").exists()


def test_a_dry_run_lists_every_bad_file(run):
    voc_root(Path("src"), {"b": "<annotation>", "c": b""})
    done = run("src", "out/train", "--dry-run", status=1)
    assert "b.xml: not well-formed" in done.out and "c.xml: the file is empty" in done.out
    assert not Path("out").exists()


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["src/Annotations", "out/train"], 1, "--images DIR"),
        (["src", "out/train", "--split", "test"], 1, "which has val"),
        (["src", "out/train", "--format", "idx"], 2, "--format tfrecord"),
        (["src", "out/train", "--ground-truth", "x"], 2, "No such option"),
    ],
)
def test_a_mistake_gets_advice(run, arguments, status, message):
    assert message in run(*arguments, status=status).err


def test_splits_with_other_classes_are_told_to_share_labels(cli, tmp_path):
    voc_root(tmp_path / "one", {"a": xml(CAT)})
    voc_root(tmp_path / "two", {"a": xml(("dog", 1, 1, 5, 5))})
    cli("convert", "voc", "one", "both/train")
    assert "the same --labels FILE" in cli("convert", "voc", "two", "both/val", status=1).err
