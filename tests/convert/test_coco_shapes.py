"""COCO's masks, keypoints and captions."""

import json

import numpy as np
import pytest
from PIL import Image, ImageOps
from pycocotools.coco import COCO

import recstream as rs
from recstream import convert
from support.coco import box, image, instances, photos, save
from support.folders import encoded, tree
from support.images import decoded
from support.masks import marked, white
from support.samples import real
from support.voc import converted

pytestmark = [
    pytest.mark.usefixtures("quick_syncs"),
    pytest.mark.filterwarnings("ignore:__array__ implementation"),
]

TRIANGLE = [[10, 5, 30, 5, 30, 15]]


@pytest.fixture
def run(src, tmp_path, out):
    photos(src, ["1.jpg", "2.jpg"])

    def run(content, **options):
        return converted("coco", save(tmp_path / "a.json", content), out, images=src, **options)

    return run


def test_real_masks_are_pycocotools_pixel_for_pixel(src, out):
    coco = COCO(str(file := real("coco") / "instances_train2017.json"))
    blank = {each["file_name"]: (each["height"], each["width"]) for each in coco.imgs.values()}
    tree(src, {name: encoded(np.zeros(size, np.uint8)) for name, size in blank.items()})
    report, records = converted("coco", file, out, images=src, masks=True)
    assert any(each["iscrowd"] for each in coco.anns.values())
    for id_, entry in coco.imgs.items():
        masks = records[entry["file_name"]]["object/mask"]
        for mask, annotation in zip(masks, coco.imgToAnns[id_], strict=True):
            assert np.array_equal(decoded(mask), coco.annToMask(annotation))
    assert not any("mask" in kind for kind in report.finding_counts)


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("exif", ["apply", "ignore"])
@pytest.mark.parametrize("is_upright", [False, True])
@pytest.mark.sweep
def test_a_mask_and_a_keypoint_stay_on_their_mark(src, run, orientation, exif, is_upright):
    """Shapes are annotated at twice the size. If that size fits both frames, `exif` decides."""
    tree(src, {"1.png": marked(orientation)})
    is_upright = is_upright if orientation >= 5 else exif == "apply"
    with Image.open(src / "1.png") as picture:
        shown = np.asarray(ImageOps.exif_transpose(picture) if is_upright else picture)[..., 0]
    points = 2 * np.argwhere(shown)
    (top, left), (bottom, right) = points.min(axis=0).tolist(), (points.max(axis=0) + 2).tolist()
    polygon = [left, top, right, top, right, bottom, left, bottom]
    content = instances(
        images=[{**image(1, "1.png"), "height": 2 * len(shown), "width": 2 * shown.shape[1]}],
        annotations=[box(1, segmentation=[polygon], keypoints=[left + 3, top + 3, 2])],
    )
    record = run(content, masks=True, keypoints=True, exif=exif)[1]["1.png"]
    mark = white(record["encoded"][0])
    assert np.array_equal(decoded(record["object/mask"][0]), mark)
    (x,), (y,) = record["object/keypoint/x"], record["object/keypoint/y"]
    assert mark[int(y * len(mark)), int(x * mark.shape[1])]


def test_every_box_gets_a_mask_of_the_stored_size(run):
    faulty = [None, [], [[]], [[1, 2, 3]], [[1, "x"]], "text", 7, {"size": [20, 40], "counts": [3]}]
    faulty += [{"size": [40, 20], "counts": [800]}, [[0, 0, 1e30, 0, 5, 5]], [[[[1]]], {}]]
    boxes = [box(1, segmentation=mask) for mask in [TRIANGLE, *faulty]]
    boxes.insert(0, box(1, bbox=[5, 5, 0, 0], segmentation=[[0, 0, 40, 0, 40, 20]]))
    report, records = run(instances(annotations=boxes), masks=True, max_side=20)
    masks = [decoded(mask) for mask in records["1.jpg"]["object/mask"]]
    assert [(mask.shape, mask.sum()) for mask in masks[1:]] == [((10, 20), 50)] * len(faulty)
    assert 20 <= masks[0].sum() <= 30 and records["2.jpg"]["object/mask"] == []
    assert [n for kind, n in report.finding_counts.items() if "mask" in kind] == [3, 8]


def test_polygons_that_draw_nothing_on_their_box_are_findings(run):
    masks = [[[10, 5, 20, 10]], [[0.2, 0.2, 0.7, 0.2, 0.7, 0.7]], [[50, 5, 60, 5, 60, 9]], TRIANGLE]
    report, _ = run(instances(annotations=[box(1, segmentation=m) for m in masks]), masks=True)
    assert report.finding_counts["masks that lie away from their box, kept"] == 2
    assert report.finding_counts["masks that cannot be drawn, replaced by their box"] == 1


def test_keypoints_of_several_categories(run):
    categories = [
        {"id": 1, "name": "cat", "keypoints": ["nose", "tail"]},
        {"id": 7, "name": "dog", "keypoints": ["paw", "nose"]},
    ]
    points = [(1, [4, 2, 2, 0, 0, 0]), (7, [8, 4, 1, 20, 10, 2]), (7, None), (7, [1, 2])]
    boxes = [box(1, id_, keypoints=each) for id_, each in points]
    report, records = run(instances(annotations=boxes, categories=categories), keypoints=True)
    record = records["1.jpg"]
    assert record["object/keypoint/text"] == [b"nose", b"tail", b"paw"] * 4
    assert record["object/keypoint/x"] == pytest.approx([0.1, 0, 0, 0.5, 0, 0.2] + [0] * 6)
    assert record["object/keypoint/num"] == [1, 2, 0, 0]
    assert report.finding_counts["keypoints that cannot be read, stored as not labelled"] == 1


def test_captions(run, tmp_path):
    texts = [(1, "A cat."), (9, "Nobody's."), ("1", "Un chat\nnoir, 猫")]
    content = {"annotations": [{"image_id": id_, "caption": text} for id_, text in texts]}
    report, records = run(instances(), captions=save(tmp_path / "captions.json", content))
    assert records["1.jpg"]["caption"] == [b"A cat.", texts[2][1].encode()]
    assert records["2.jpg"]["caption"] == []
    assert [(f.file, f.detail) for f in report.findings] == [
        ("captions.json", "image id 9"),
        ("captions.json", "2.jpg"),
    ]


def test_what_is_asked_for_must_be_there(run, tmp_path):
    for option in ("masks", "keypoints"):
        with pytest.raises(rs.SourceError, match=f"has no {option}.*leave out {option}=True"):
            run(instances(), **{option: True})
    with pytest.raises(rs.SourceError, match="has no caption for an image"):
        run(instances(), captions=tmp_path / "a.json")


def test_a_changed_polygon_is_another_source(run):
    content = instances(annotations=[box(1, segmentation=TRIANGLE)])
    run(content, masks=True)
    with pytest.raises(rs.ExistsError, match="have changed"):
        run(
            json.dumps(content).replace("30, 15", "30, 14").encode(), masks=True, if_exists="resume"
        )


def test_a_reject_names_its_image(src, tmp_path, out):
    content = instances(images=[image(1), image(2), image(3)])
    file, folder = save(tmp_path / "a.json", content), photos(src, ["1.jpg", "2.jpg"])
    with pytest.warns(RuntimeWarning, match="1 of the 3 images will be skipped.*keep_classes"):
        report = convert.coco(file, out, images=folder, labels=["cat"], on_error="skip")
    with open(report.rejects_file) as lines:
        assert {json.loads(line)["source"] for line in lines} == {
            str(src / f"{n}.jpg") for n in (2, 3)
        }
