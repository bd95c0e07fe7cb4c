"""How the contents of a COCO file become records."""

import itertools
import json
import re
from pathlib import Path

import h5py
import pytest

import recstream as rs
from recstream import convert
from support import oracle
from support.coco import box, image, instances, photos, save
from support.errors import raises
from support.running import contents
from support.systems import POSIX_ONLY

pytestmark = pytest.mark.usefixtures("quick_syncs")


@pytest.fixture
def run(src, out):
    """Returns the report and the records, by file name, with short keys."""
    photos(src, ["1.jpg", "2.jpg"])

    def run(content=None, **options):
        file = save(src.parent / "instances.json", instances() if content is None else content)
        report = convert.coco(file, out, **{"images": src, "if_exists": "overwrite", **options})
        records = [
            {key.rpartition("/")[2]: values for key, values in example.items()}
            for example in oracle.examples(report.files)
        ]
        return report, {record["filename"][0].decode(): record for record in records}

    return run


def categories(*pairs):
    return [{"id": id_, "name": name} for id_, name in pairs]


def test_boxes_crowds_and_areas_are_written_and_category_ids_keep_their_gaps(run, out):
    report, records = run()
    first, second = records["1.jpg"], records["2.jpg"]
    assert [first[side] for side in ("xmin", "ymin", "xmax", "ymax")] == [[0.25]] * 2 + [[0.75]] * 2
    keys = ("source_id", "label", "text", "is_crowd", "area")
    assert [first[key] for key in keys] == [[b"1"], [1], [b"cat"], [0], [150.5]]
    assert [second[key] for key in keys] == [[b"2"], [7], [b"dog"], [1], [200]]
    assert 'id: 7\n  name: "dog"' in (out.parent / "label_map.pbtxt").read_text()
    assert not report.findings and not report.notes


@pytest.mark.parametrize("order", list(itertools.permutations(instances())))
def test_sections_come_in_any_order(run, order):
    content = {"info": {"images": [1], "deep": [[{}]]}} | {key: instances()[key] for key in order}
    assert run(content)[1] == run()[1]


def test_a_byte_order_mark_and_loosely_typed_numbers_change_nothing(run):
    loose = instances()
    loose["annotations"][0] |= {"image_id": "1", "category_id": 1.0, "bbox": ["10", 5.0, 20, 10]}
    loose["annotations"][1] |= {"iscrowd": True, "id": 2**70}
    text = json.dumps(loose, indent=2).replace("\n", "\r\n")
    assert run(text.encode("utf-8-sig"))[1] == run()[1]


def test_unusable_boxes_are_reported_and_their_image_is_kept(run):
    bad = [[float("nan"), 1, 2, 3], [1, 2, -float("inf"), 3], [1, 2, 3], "wide", [], [1, 1, 0, 1]]
    report, records = run(instances(annotations=[box(1), *(box(2, bbox=bbox) for bbox in bad)]))
    assert records["2.jpg"]["label"] == []
    assert report.finding_counts == {
        "annotations with no bbox, dropped": 1,
        "boxes that are not numbers, dropped": 4,
        "boxes of zero area, dropped": 1,
    }


def test_other_image_ids_get_unique_numbers(run, src):
    ids = ["a1", 1, "2", "002", -5, 2**64]
    photos(src, [f"{id_}.jpg" for id_ in ids])
    boxes = [box(id_, area=area) for area, id_ in enumerate(ids)]
    report, records = run(instances(images=list(map(image, ids)), annotations=boxes))
    assert [int(records[f"{id_}.jpg"]["source_id"][0]) for id_ in ids] == [3, 1, 2, 4, 5, 6]
    assert [records[f"{id_}.jpg"]["area"] for id_ in ids] == [[area] for area in range(6)]
    assert "4 images" in report.notes[0]


def test_a_category_with_id_0_needs_labels(run, out):
    content = instances(categories=categories((0, "cat"), (1, "dog")))
    content["annotations"] = [box(1, 0), box(2, 1)]
    with raises(rs.SourceError, r"instances.json.*'cat' has the id 0", cure="labels=FILE"):
        run(content)
    assert not out.parent.exists()
    with pytest.raises(rs.RecordError, match=r"1.jpg.*did you mean 'cta'"):
        run(content, labels=["cta", "dog"])
    records = run(content, labels=["cat", "dog"])[1]
    assert (records["1.jpg"]["label"], records["2.jpg"]["label"]) == ([1], [2])


def test_roboflows_unused_category_0_is_left_out(run):
    report, _ = run(instances(categories=categories((0, "cat"), (1, "cat"), (7, "dog"))))
    assert [(entry.id, entry.name) for entry in report.classes] == [(1, "cat"), (7, "dog")]
    assert "id 0" in report.notes[0]


def test_what_does_not_pair_up_is_reported(run, src):
    photos(src, ["extra.jpg"])
    boxes = [box(1, id=5), box(1, id=5), box(9, id=6), box(1, 3, id=7)]
    report, records = run(instances(images=[image(1), image(2), image(1)], annotations=boxes))
    assert records["1.jpg"]["label"] == [1, 1]
    assert {found.kind: found.detail for found in report.findings} == {
        "images with no boxes, kept": "2.jpg",
        "images listed twice, written once": "1.jpg, id 1",
        "annotations that repeat an id, kept": "annotation 5",
        "annotations of unknown images, dropped": "annotation 6, image id 9, category id 1",
        "annotations of unknown categories, dropped": "annotation 7, image id 1, category id 3",
    }
    assert report.ignored["images that nothing mentions"].examples == ["extra.jpg"]


def test_two_files_with_one_id_are_both_bad(run, src):
    photos(src, ["b.jpg"])
    content = instances(images=[image(1), image(2), image(1, "b.jpg")])
    with pytest.raises(rs.RecordError, match=r"1.jpg and b.jpg both have the id 1"):
        run(content)
    assert list(run(content, on_error="skip")[1]) == ["2.jpg"]


def test_one_file_under_two_ids_is_reported(run):
    report, _ = run(instances(images=[image(1), image(2, "1.jpg")]))
    assert report.finding_counts == {"images that repeat a file under another id, kept": 1}


def test_masks_and_keypoints_are_said_to_be_left_out(run):
    polygons = [[[1, 2.5, 3, 4]], [[1, 2], [3, 4]], [[1, 2], [-3, 1e-9]], []]
    masks = polygons + [{"counts": counts, "size": [20, 40]} for counts in ("a\\b", [1, 2])]
    boxes = [box(1, segmentation=mask) for mask in masks] + [box(2, keypoints=[1, 2, 2])]
    assert run(instances(annotations=boxes))[0].notes == [
        "the masks of 5 annotations are not written; pass masks=True",
        "the keypoints of 1 annotation are not written; pass keypoints=True",
    ]


@pytest.mark.parametrize(
    ("written", "file"),
    [
        ("猫 a/b c.jpg", "猫 a/b c.jpg"),
        ("sub\\a.jpg", "sub/a.jpg"),
        pytest.param("odd\\a.jpg", "odd\\a.jpg", marks=POSIX_ONLY),
        ("C:\\Users\\me\\sub\\a.jpg", "sub/a.jpg"),
        ("/elsewhere/a.jpg", "a.jpg"),
        ("../a.jpg", "a.jpg"),
        ("./A.JPG", "a.jpg"),
        ("caf\u00e9.jpg", "cafe\u0301.jpg"),
        ("no suffix", "no suffix"),
    ],
)
def test_names_from_other_machines_find_their_file(run, src, written, file):
    photos(src, [file])
    assert set(run(instances(images=[image(1, written), image(2)]))[1]) == {file, "2.jpg"}


def test_folders_that_are_left_off_are_named(run):
    report, _ = run(instances(images=[image(1, "val/1.jpg"), image(2, "val/2.jpg")]))
    assert report.notes[0].startswith("folders left off") and report.notes[0].endswith(": val/")


@pytest.mark.parametrize("stray", ["1.jpg", "no suffix"])
def test_a_stray_file_does_not_stand_for_a_missing_one(run, src, stray):
    photos(src, ["cat/2.jpg", stray])
    content = instances(images=[image(1, f"dog/{stray}"), image(2, "cat/2.jpg")])
    report, records = run(content, on_error="skip")
    assert list(records) == ["cat/2.jpg"] and f"'dog/{stray}' is not in" in report.rejects[0]


def test_lvis_names_its_files_by_address(run):
    images = [{"id": n, "coco_url": f"http://host.invalid/val/{n}.jpg"} for n in (1, 2)]
    assert run(instances(images=images))[1] == run()[1]


@pytest.mark.parametrize("name", ["gone.jpg", "../outside.jpg", "val/1.jpg", "1.jpg", "nul\0.jpg"])
def test_a_missing_image_fails_at_the_start_or_is_skipped(run, src, out, name):
    photos(src.parent, ["outside.jpg"])
    content = instances(images=[image(1, "train/1.jpg"), image(2, name)])
    with pytest.raises(rs.RecordError, match=r"is not in|could be"):
        run(content)
    assert not out.parent.exists()
    assert run(content, on_error="skip")[0].stats.rejected == 1


def test_a_folder_too_high_gets_the_right_one(run, src):
    with pytest.raises(rs.SourceError, match=re.escape(f"Did you mean the folder {src}")):
        run(images=src.parent)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ([box(1, score=0.5)], "a detector's results"),
        (instances(annotations=[{"image_id": 1, "caption": "A cat."}]), "has captions"),
        (instances(annotations=[{"image_id": 1, "segments_info": []}]), "panoptic"),
        (instances(annotations=[box(9)]), "only annotations of unknown images"),
        (instances(annotations={}), '"annotations" should be a list'),
        ({"shapes": []}, 'no "images"'),
        (instances(categories=[]), 'no "categories"'),
        (instances(images=[image(1), {"id": 2}]), 'entry 2 of "images" has no "file_name"'),
        (instances(images=["1.jpg"]), 'entry 1 of "images" is not an object'),
        (instances(categories=categories((1, "a"), (1, "b"))), "'a' and 'b' both have the id 1"),
        (instances(categories=categories((1, "a"), (7, "a"))), "1 and 7 are both named 'a'"),
        (instances(categories=categories((1, "a"), ("x", "b"))), "not a positive integer"),
    ],
)
def test_another_kind_of_file_gets_its_cause(run, content, message):
    with pytest.raises(rs.SourceError, match=message):
        run(content)


def test_hdf5_holds_the_boxes(src, tmp_path):
    file = save(tmp_path / "a.json", instances())
    convert.coco(file, tmp_path / "a.h5", images=photos(src, ["1.jpg", "2.jpg"]), shuffle=False)
    with h5py.File(tmp_path / "a.h5") as h5:
        assert [list(row) for row in h5["image/object/class/label"]] == [[1], [7]]
        assert [list(row) for row in h5["image/object/is_crowd"]] == [[0], [1]]


def test_a_dry_run_finds_every_problem_and_writes_nothing(run, src, out):
    (src / "2.jpg").write_bytes(b"text")
    report, _ = run(instances(images=[image(1), image(2), image(3)]), dry_run=True)
    assert (report.stats.records, len(report.rejects)) == (1, 2)
    assert not out.parent.exists()


def test_a_resumed_run_ends_as_a_clean_one(run, src, out, tmp_path):
    photos(src, [f"{number}.jpg" for number in range(6)])
    boxes = [box(number, bbox=[30, 5, 20, 5]) for number in range(6)]
    content = instances(images=list(map(image, range(6))), annotations=boxes)
    clean, records = run(content, shard_records=2)
    expected = contents(Path(clean.folder).rename(tmp_path / "clean"))
    last = src / list(records)[-1]
    data = last.read_bytes()
    last.write_bytes(b"")
    with pytest.raises(rs.RecordError):
        run(content, shard_records=2)
    last.write_bytes(data)
    with pytest.raises(rs.ExistsError):
        run(content | {"annotations": boxes[1:]}, shard_records=2, if_exists="resume")
    assert run(content, shard_records=2, if_exists="resume")[0].stats.resumed
    assert contents(out.parent) == expected
