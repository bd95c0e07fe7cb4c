"""Which files become records, and which folders become classes."""

import os
import sys

import pytest

import recstream as rs
from recstream import convert
from support.errors import raises
from support.folders import tree
from support.systems import POSIX_ONLY


def classes(report):
    return [(entry.id, entry.name, entry.count) for entry in report.classes]


def ignored(report):
    return {reason: tally.count for reason, tally in report.ignored.items()}


def test_clutter_makes_no_class_or_record_and_is_counted(src, run):
    clutter = [".DS_Store", "cat/._a.jpg", "cat/Thumbs.db", ".ipynb_checkpoints/x.jpg"]
    clutter += ["cat/.ipynb_checkpoints/y.jpg", "__MACOSX/cat/z.jpg", "cat/a.xml", "notes/README"]
    tree(src, ["cat/a.jpg", "cat/B.JPG", *clutter])
    report, records = run()
    assert sorted(records) == ["B.JPG", "a.jpg"]
    assert classes(report) == [(0, "cat", 2)]
    assert ignored(report) == {"hidden or system": 6, "not named as images": 2}


@pytest.mark.parametrize(
    ("files", "saw"), [([], "It is empty"), (["cat/a.npy", "b.zip"], r"1 folder \(cat\).*b\.zip")]
)
def test_a_source_without_images_fails_with_what_was_seen(src, out, run, files, saw):
    tree(src, files)
    with pytest.raises(rs.SourceError, match=saw) as caught:
        run()
    assert str(src) in str(caught.value)
    assert not out.parent.exists()


@pytest.mark.parametrize(
    ("files", "meant"),
    [
        (["pets/cat/a.jpg", "pets/dog/b.jpg"], "pets"),
        (["train/cat/a.jpg", "val/cat/b.jpg"], "train"),
        (["train/cat/a.jpg", "train/dog/b.jpg", "test/c.jpg"], "train"),
    ],
)
def test_images_one_level_too_deep_fail_with_the_folder_to_use(src, run, files, meant):
    tree(src, files)
    with pytest.raises(rs.SourceError, match=r"a\.jpg") as caught:
        run()
    assert f"Did you mean {src / meant}?" in str(caught.value)


def test_named_classes_may_all_keep_their_images_deeper(src, ids):
    tree(src, ["n01/images/a.jpg", "n02/images/b.jpg"])
    assert ids(labels=["n01", "n02"]) == {"a.jpg": 0, "b.jpg": 1}


def test_folders_inside_a_class_belong_to_it(src, run):
    tree(src, ["cat/a.jpg", "cat/2020/may/b.jpg", "dog/more/c.jpg"])
    report, _ = run()
    assert classes(report) == [(0, "cat", 2), (1, "dog", 1)]
    assert report.nested == 2


def test_images_beside_class_folders_fail_unless_the_classes_are_named(src, run):
    tree(src, ["cover.jpg", "cat/a.jpg", "dog/b.jpg"])
    with pytest.raises(rs.SourceError, match=r"cover\.jpg.*cat, dog"):
        run()
    report, records = run(labels=["cat", "dog"])
    assert {k: r["class/text"] for k, r in records.items()} == {"a.jpg": b"cat", "b.jpg": b"dog"}
    assert ignored(report) == {"images outside the class folders": 1}


@pytest.mark.parametrize("names", [["2", "10"], ["class2", "class10"], ["Zebra", "ant"]])
def test_classes_sort_by_code_point_with_numbers_in_order(src, run, names):
    tree(src, [f"{name}/{name}.jpg" for name in names])
    assert classes(run()[0]) == [(0, names[0], 1), (1, names[1], 1)]


def test_an_empty_class_folder_keeps_its_id(src, ids):
    tree(src, ["ant/a.jpg", "bee/.gitkeep", "cat/c.jpg"])
    assert ids(label_start=1) == {"a.jpg": 1, "c.jpg": 3}


def test_a_flat_folder_has_no_labels(src, run):
    tree(src, ["a.jpg", "annotations/a.xml"])
    report, records = run()
    assert report.classes == []
    assert not any(key.startswith("class/") for key in records["a.jpg"])
    with raises(rs.UsageError, cure="ground_truth"):
        run(labels=["cat"])


@POSIX_ONLY
def test_links_are_followed_but_not_round_in_circles(src, tmp_path, run):
    elsewhere = tree(tmp_path / "elsewhere", ["dogs/b.jpg", "c.jpg"])
    tree(src, ["cat/a.jpg"])
    (src / "dog").symlink_to(elsewhere / "dogs")
    (src / "cat/c.jpg").symlink_to(elsewhere / "c.jpg")
    (src / "cat/again").symlink_to(src / "cat")
    (src / "up").symlink_to(tmp_path)
    report, _ = run()
    assert classes(report) == [(0, "cat", 2), (1, "dog", 1)]
    assert ignored(report) == {"links to an enclosing folder": 2}


@POSIX_ONLY
def test_a_broken_link_is_a_bad_image_or_a_missing_class(src, run):
    tree(src, ["cat/a.jpg"])
    (src / "cat/gone.jpg").symlink_to("nowhere")
    assert run(on_error="skip")[0].stats.rejected == 1
    (src / "dog").symlink_to("unmounted")
    with pytest.raises(rs.SourceError, match="dog is a link to unmounted"):
        run(on_error="skip")


@POSIX_ONLY
def test_a_pipe_named_as_an_image_is_not_opened(src, run):
    tree(src, ["cat/a.jpg"])
    os.mkfifo(src / "cat/pipe.jpg")
    assert list(run()[1]) == ["a.jpg"]


@pytest.mark.parametrize("inside", ["train", "a-records/train", "cat/train"])
def test_output_inside_the_source_changes_no_later_run(src, inside):
    tree(src, ["cat/a.jpg", "dog/b.jpg"])
    (src / inside).parent.mkdir(exist_ok=True)
    for _ in range(2):
        report = convert.images(src, src / inside, if_exists="overwrite", index=True)
        assert classes(report) == [(0, "cat", 1), (1, "dog", 1)]


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_names_are_stored_as_the_file_system_has_them(src, run):
    tree(src, [b"caf\xe9/\xff a\\b.jpg", "猫/é.jpg"])
    assert {(record["class/text"], record["filename"]) for record in run()[1].values()} == {
        (b"caf\xe9", b"\xff a\\b.jpg"),
        ("猫".encode(), "é.jpg".encode()),
    }
