"""The masks and keypoints of `rs.Boxes`, and boxes that are given as fractions."""

import json
import warnings

import numpy as np
import pytest
from pycocotools import mask as coco

import recstream as rs
from recstream import convert
from recstream._failures import BadValue
from recstream._fields.outline import Outline
from support import oracle
from support.conversions import plain
from support.images import decoded
from support.masks import png
from support.memory import LINUX_ONLY, check_bounded

pytestmark = [
    pytest.mark.usefixtures("quick_syncs"),
    pytest.mark.filterwarnings("ignore:__array__ implementation"),
]

PIXELS = np.zeros((20, 40, 3), np.uint8)
BOX = ("cat", [10, 5, 30, 15])
SQUARE = [10, 5, 30, 5, 30, 15, 10, 15]
FILLED = np.zeros((20, 40), np.uint8)
FILLED[5:15, 10:30] = 1
RUNS = coco.encode(np.asfortranarray(FILLED))


def stored(path, boxes, image=None, **declared):
    schema = {"i": image or rs.Image(), "o": rs.Boxes(["cat"], image="i", **declared)}
    with rs.RecordWriter(path / "a.tfrecord", schema, if_exists="overwrite") as writer:
        writer.write({"i": PIXELS, "o": boxes})
    (example,) = oracle.examples(writer.files)
    return {key.removeprefix("o/"): values for key, values in example.items()}


def test_polygons_are_pycocotools_pixel_for_pixel():
    rng = np.random.default_rng(0)
    for _ in range(3000):
        size = tuple(rng.integers(1, 60, 2).tolist())
        step = rng.choice([1, 0.5, 0.1, 0.01, 1e-9])  # coarse steps cause ties and repeats
        polygons = [
            (np.round(rng.uniform(-0.4, 1.4, (n, 2)) * size[::-1] / step) * step).ravel().tolist()
            for n in rng.integers(3, 12, rng.integers(1, 4))
        ]
        expected = coco.decode(coco.merge(coco.frPyObjects(polygons, *size)))
        assert np.array_equal(Outline.parse(polygons).pixels(size)[..., 0], expected), polygons


def test_runs_are_pycocotools_pixel_for_pixel():
    rng = np.random.default_rng(0)
    for _ in range(300):
        size = tuple(rng.integers(1, 300, 2).tolist())
        flips = rng.random(size[0] * size[1]) < rng.choice([0.5, 0.01, 0.0001])
        mask = (flips.cumsum() % 2).astype(np.uint8).reshape(size, order="F")
        counts = np.diff([0, *np.flatnonzero(flips), flips.size]).tolist()
        for runs in (coco.encode(mask), {"size": size, "counts": counts}):
            assert np.array_equal(Outline.parse(runs).pixels(size)[..., 0], mask)


def test_any_text_for_runs_is_drawn_or_refused():
    rng, refused = np.random.default_rng(0), 0
    for _ in range(2000):
        text = bytes(rng.integers(40, 120, rng.integers(0, 12)).tolist())
        try:
            assert Outline.parse({"size": [2, 3], "counts": text}).pixels((2, 3)).max() <= 1
        except BadValue:
            refused += 1
    assert 1000 < refused < 2000


@pytest.mark.parametrize(
    "mask",
    [
        FILLED,
        FILLED.astype(bool),
        FILLED * 255,
        png(FILLED * 7),
        SQUARE,
        [SQUARE],
        np.reshape(SQUARE, (4, 2)).tolist(),
        [np.reshape(SQUARE, (4, 2))],
        RUNS,
        {**RUNS, "counts": RUNS["counts"].decode()},
    ],
    ids=range(10),
)
def test_every_form_of_a_mask(tmp_path, mask):
    record = stored(tmp_path, [(*BOX, mask), (*BOX, {"mask": mask})], masks=True)
    assert [decoded(each).tolist() for each in record["mask"]] == [FILLED.tolist()] * 2


def test_a_mask_is_resized_with_its_image(tmp_path):
    record = stored(tmp_path, [(*BOX, SQUARE)], rs.Image(size=(10, 10)), masks=True)
    assert np.array_equal(decoded(record["mask"][0]), FILLED[1::2, 2::4])


def test_a_masks_array_may_be_refilled(tmp_path):
    schema, mask = {"i": rs.Image(), "o": rs.Boxes(["cat"], image="i", masks=True)}, FILLED.copy()
    with rs.RecordWriter(tmp_path / "a.tfrecord", schema) as writer:
        for row in range(20):
            mask[:], mask[row] = 0, 1
            writer.write({"i": PIXELS, "o": [(*BOX, mask)]})
    masks = [decoded(record["o/mask"][0]) for record in rs.open(writer.files)]
    assert [mask.sum(axis=1).argmax() for mask in masks] == list(range(20))


@pytest.mark.parametrize(
    ("mask", "message"),
    [
        (FILLED[1:], "the mask is 19x40, but its image is 20x40"),
        ({"size": [20, 40], "counts": [5, 5]}, "runs do not add up to 20x40"),
        ({"size": [40, 20], "counts": [800]}, "the mask is 40x20"),
        ({"size": [10**6, 10**6], "counts": [10**12]}, "over the limit"),
        ([[1, 2, 3]], "pairs of x and y"),
        ([[0, 0, 5, np.nan, 5, 5]], "not a finite number"),
        ([[0, 0, 5, 1e12, 5, 5]], "far outside"),
        (None, "expected polygons"),
    ],
)
def test_a_bad_mask_names_its_box(tmp_path, mask, message):
    with pytest.raises(rs.RecordError, match=f"field 'o'.*box 1: .*{message}"):
        stored(tmp_path, [(*BOX, SQUARE), (*BOX, {"mask": mask})], masks=True)


def test_keypoints(tmp_path):
    given = [[20, 5, 2, 9, 9, 0], [(10, 10), (np.nan, 3)], None]
    record = stored(tmp_path, [(*BOX, each) for each in given], keypoints=["nose", "tail"])
    assert record["keypoint/x"] == [0.5, 0, 0.25, 0, 0, 0]
    assert record["keypoint/y"] == [0.25, 0, 0.5, 0, 0, 0]
    assert record["keypoint/visibility"] == [2, 0, 2, 0, 0, 0]
    assert (record["keypoint/num"], record["keypoint/text"]) == ([1, 1, 0], [b"nose", b"tail"] * 3)
    with pytest.raises(rs.RecordError, match="box 0: expected 2 keypoints"):
        stored(tmp_path, [(*BOX, [1, 2, 2])], keypoints=2)


def test_fractions_are_stored_as_their_pixels_would_be(tmp_path):
    more = {"masks": True, "keypoints": 1}
    polygon = (np.reshape(SQUARE, (4, 2)) / (40, 20)).ravel().tolist()
    fractions = ("cat", [0.25, 0.25, 0.75, 0.75], polygon, [0.5, 0.25])
    expected = stored(tmp_path, [(*BOX, SQUARE, [20, 5])], **more)
    assert stored(tmp_path, [fractions], normalized=True, **more) == expected


def test_fractions_that_are_taken_for_pixels_get_a_warning(tmp_path):
    with pytest.warns(RuntimeWarning, match="field 'o'.*normalized=True"):
        stored(tmp_path, [("cat", 0.1, 0.2, 0.5, 0.9)])
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        stored(tmp_path, [("cat", 0.1, 0.2, 0.5, 0.9), BOX])


@pytest.mark.parametrize("declared", [{}, {"masks": True}, {"keypoints": 1}, {"normalized": True}])
def test_the_first_release_is_told_to_upgrade_only_for_these(tmp_path, declared):
    stored(tmp_path, [], **declared)
    manifest = json.loads((tmp_path / "_a.tfrecord.manifest.json").read_text())
    assert manifest["format_version"] == (2 if declared else 1)


def test_five_numbers_may_be_a_rotation(tmp_path):
    with pytest.raises(rs.RecordError, match=r"five numbers.*rotation"):
        stored(tmp_path, [("cat", [1, 2, 8, 9, 45])])


@pytest.mark.parametrize(
    "declared",
    [
        {"masks": 1},
        {"keypoints": 0},
        {"keypoints": "nose"},
        {"masks": True, "extra": {"mask": "str"}},
    ],
)
def test_a_bad_declaration(declared):
    with pytest.raises(rs.SchemaError, match=r"rs\.Boxes"):
        rs.Boxes(["cat"], image="i", **declared)


@pytest.mark.parametrize("suffix", ["h5", "tar", "parquet", "array_record"])
def test_they_pass_through_every_format_that_holds_boxes(tmp_path, suffix):
    boxes = rs.Boxes(["cat"], image="i", masks=True, keypoints=["a"], extra={"n": "int64"})
    with rs.RecordWriter(first := tmp_path / "a.tfrecord", {"i": rs.Image(), "o": boxes}) as writer:
        for count in (0, 2, 1):
            writer.write({"i": PIXELS, "o": [(*BOX, 7, SQUARE, [13, 7, 1])] * count})
    convert.dataset(first, tmp_path / f"b/b.{suffix}")
    assert rs.verify(tmp_path / f"b/b.{suffix}", deep=True).ok
    convert.dataset(tmp_path / f"b/b.{suffix}", tmp_path / "c.tfrecord")
    assert plain(tmp_path / "c.tfrecord") == plain(first)
    assert rs.open(tmp_path / "c.tfrecord").schema["o"] == boxes
    convert.dataset(first, tmp_path / "d.tfrecord", drop="o/mask")
    assert set(plain(first)[1]) - set(plain(tmp_path / "d.tfrecord")[1]) == {"o/mask"}


@LINUX_ONLY
@pytest.mark.slow
def test_many_large_masks_stay_in_the_budget(tmp_path):
    schema = '{"i": rs.Image(), "o": rs.Boxes(["a"], image="i", masks=True)}, workers=4'
    body = """
    box = ("a", [0, 0, 900, 900], [0, 0, 1900, 0, 1900, 1900])
    for _ in range(4):
        writer.write({"i": noise * 0, "o": [box] * 40})
    """
    check_bounded(tmp_path / "a.tfrecord", schema, body, 4)
