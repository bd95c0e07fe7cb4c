"""Records with instance masks, keypoints and captions, in the Object Detection API's keys."""

from pathlib import Path

import numpy as np

import recstream as rs
from support.folders import encoded

IMAGE = encoded(np.full((64, 128, 3), 100, np.uint8), "PNG")
MASKS = "image/object/mask"
_FLOATS = ["bbox/xmin", "bbox/ymin", "bbox/xmax", "bbox/ymax", "keypoint/x", "keypoint/y"]
SCHEMA = {
    "image/encoded": rs.Image(),
    **{f"image/object/{name}": rs.Array("float32", (None,)) for name in _FLOATS},
    "image/object/keypoint/visibility": rs.Array("int64", (None,)),
    MASKS: rs.Array("bytes", (None,)),
    "image/caption": rs.Array("str", (None,)),
}


def mask(number):
    """Returns a mask of one quarter of the image. Quarters are numbered from the left."""
    return np.tile(np.arange(128) // 32 == number, (64, 1)).astype(np.uint8)


def record(count):
    """Each box has three keypoints down its middle: visible, hidden and unlabelled."""
    lefts = np.arange(count) / 4
    sides = lefts, np.zeros(count), lefts + 0.25, np.ones(count)
    keypoints = np.repeat(lefts + 0.125, 3), [0.25, 0.5, 0.75] * count, [2, 1, 0] * count
    masks = [encoded(mask(number), "PNG") for number in range(count)]
    return dict(zip(SCHEMA, [IMAGE, *sides, *keypoints, masks, ["a cat"] * count], strict=True))


def write_to(path, records, schema=SCHEMA):
    """A dataset named "theirs" loses its manifest, as if another tool had written it."""
    with rs.RecordWriter(path, schema) as writer:
        writer.write_many(records)
    if Path(path).name == "theirs":
        disown(Path(path))
    return path


def disown(path):
    (manifest,) = path.parent.glob(f"_{path.name}.*")
    manifest.unlink()
