"""Converts real COCO annotations, parses them with TensorFlow, and compares with pycocotools."""

import importlib
import re
import sys
from pathlib import Path
from types import ModuleType

import numpy as np
import pytest
import tensorflow as tf
from pycocotools.coco import COCO

from recstream import convert
from support.folders import encoded
from support.samples import photo, real

LISTS = {
    **dict.fromkeys(["bbox/xmin", "bbox/ymin", "bbox/xmax", "bbox/ymax", "area"], tf.float32),
    **dict.fromkeys(["class/label", "is_crowd"], tf.int64),
    "class/text": tf.string,
}
FEATURES = {
    **{f"image/object/{key}": tf.io.RaggedFeature(dtype) for key, dtype in LISTS.items()},
    **{f"image/{key}": tf.io.FixedLenFeature([], tf.int64) for key in ("height", "width")},
    **{
        f"image/{key}": tf.io.FixedLenFeature([], tf.string)
        for key in ("encoded", "filename", "source_id")
    },
}


def test_every_box_matches_pycocotools(tmp_path):
    file = real("coco") / "instances_train2017.json"
    coco = COCO(str(file))
    for id_, image in coco.imgs.items():
        pixels = photo(id_, image["height"], image["width"])
        (tmp_path / image["file_name"]).write_bytes(encoded(pixels))
    report = convert.coco(file, tmp_path / "out" / "train", images=tmp_path, shards=3)
    assert {c.id: c.name for c in report.classes} == {i: c["name"] for i, c in coco.cats.items()}
    assert any(re.match("the masks of .* are not written", note) for note in report.notes)

    ids = []
    for payload in tf.data.TFRecordDataset(tf.io.gfile.glob(report.pattern)):
        parsed = tf.io.parse_single_example(payload, FEATURES)
        record = {key.rpartition("/")[2]: value.numpy() for key, value in parsed.items()}
        ids.append(int(record["source_id"]))
        image, boxes = coco.imgs[ids[-1]], coco.loadAnns(coco.getAnnIds(imgIds=ids[-1]))
        size = image["height"], image["width"]
        assert record["filename"].decode() == image["file_name"]
        assert (record["height"], record["width"]) == size
        assert tf.io.decode_jpeg(record["encoded"]).shape[:2] == size

        categories = [box["category_id"] for box in boxes]
        assert list(record["label"]) == categories
        assert list(record["text"]) == [c["name"].encode() for c in coco.loadCats(categories)]
        assert list(record["is_crowd"]) == [box["iscrowd"] for box in boxes]
        np.testing.assert_allclose(record["area"], [box["area"] for box in boxes], rtol=1e-6)
        sides = np.stack([record[side] for side in ("xmin", "ymin", "xmax", "ymax")], 1)
        sides = sides * np.tile(size[::-1], 2)
        sides[:, 2:] -= sides[:, :2]
        expected = np.reshape([box["bbox"] for box in boxes], (-1, 4))
        np.testing.assert_allclose(sides, expected, atol=1e-3)
    assert sorted(ids) == sorted(coco.imgs)
    assert sum(entry.count for entry in report.classes) == len(coco.anns)


@pytest.fixture
def model_garden(monkeypatch):
    """Imports only the Model Garden's decoder. Its packages would import all models and Keras 2."""
    folder = Path(importlib.import_module("official").__file__).parent
    monkeypatch.setitem(sys.modules, "tf_keras", ModuleType("tf_keras"))
    for name in ("official.vision", "official.vision.dataloaders"):
        package = ModuleType(name)
        package.__path__ = [str(folder.joinpath(*name.split(".")[1:]))]
        monkeypatch.setitem(sys.modules, name, package)
    return importlib.import_module("official.vision.dataloaders.tf_example_decoder")


@pytest.mark.parametrize("options", [{}, {"max_side": 200, "keep_classes": ["person"]}])
def test_the_model_garden_gets_a_mask_for_each_box(tmp_path, model_garden, options):
    file = real("coco") / "instances_train2017.json"
    coco = COCO(str(file))
    for image in coco.imgs.values():
        pixels = np.zeros((image["height"], image["width"], 3), np.uint8)
        (tmp_path / image["file_name"]).write_bytes(encoded(pixels))
    report = convert.coco(file, tmp_path / "out" / "train", images=tmp_path, masks=True, **options)
    decoder, count = model_garden.TfExampleDecoder(include_mask=True), 0
    for record in tf.data.TFRecordDataset(report.files).map(decoder.decode).as_numpy_iterator():
        masks = record["groundtruth_instance_masks"]
        assert masks.shape == (len(record["groundtruth_boxes"]), *record["image"].shape[:2])
        count += len(masks)
        if not options:
            annotations = coco.imgToAnns[int(record["source_id"])]
            assert all(map(np.array_equal, masks, map(coco.annToMask, annotations)))
    people = len(coco.getAnnIds(catIds=coco.getCatIds("person")))
    assert (report.stats.records, count) == (len(coco.imgs), people if options else len(coco.anns))
