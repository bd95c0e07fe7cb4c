"""`recstream convert coco`."""

import functools
from pathlib import Path

import pytest

from support.coco import box, instances, photos, save


@pytest.fixture
def run(cli):
    photos(Path("photos"), ["1.jpg", "2.jpg", "3.jpg"])
    save(Path("a.json"), instances())
    return functools.partial(cli, "convert", "coco", "a.json", "out/train")


def test_the_summary_accounts_for_everything(run):
    save(Path("a.json"), instances(annotations=[box(1, segmentation=[[1, 2]]), box(9)]))
    summary = run("--images", "photos").out
    for expected in (
        "2 records in 1 file",
        "1  cat: 1 box",
        "7  dog: 0 boxes",
        "images that nothing mentions",
        "3.jpg",
        "annotations of unknown images, dropped",
        "the masks of 1 annotation are not written",
    ):
        assert expected in summary


def test_id_0_says_how_to_go_on(run):
    save(Path("a.json"), instances(annotations=[box(1, 0)], categories=[{"id": 0, "name": "cat"}]))
    assert "--labels FILE" in run("--images", "photos", status=1).err
    Path("classes.txt").write_text("cat\n")
    done = run("--images", "photos", "--labels", "classes.txt", "--json")
    assert done.json["classes"] == [{"name": "cat", "id": 1, "count": 1}]


def test_a_dry_run_with_a_missing_image_exits_1(run):
    Path("photos/2.jpg").unlink()
    assert "2.jpg" in run("--images", "photos", "--dry-run", status=1).out
    assert not Path("out").exists()


@pytest.mark.parametrize(
    "args", ["", "--images a.json", "--images photos --format idx", "--images . --label-start 1"]
)
def test_bad_usage_exits_2(run, args):
    assert run(*args.split(), status=2).err
