"""`tfds=True`, read by TensorFlow Datasets."""

import numpy as np
import pytest
import tensorflow_datasets as tfds
from tensorflow_datasets.core.utils import gcs_utils

import recstream as rs
from recstream import convert
from support.folders import encoded, tree
from support.running import write
from support.samples import photo


@pytest.fixture(autouse=True)
def no_gcs(monkeypatch):
    monkeypatch.setattr(gcs_utils, "_is_gcs_disabled", True)


def read(folder, split):
    builder = tfds.builder_from_directory(folder)
    return builder.info, list(tfds.as_numpy(builder.as_dataset(split=split)))


@pytest.mark.parametrize("start", [0, 1])
def test_images_and_labels_of_two_splits(tmp_path, start):
    files = {
        "cat/a.png": encoded(photo(1), "PNG"),
        "cat/grey.jpg": encoded(photo(2)[..., 0]),
        "chien é/b.png": encoded(photo(3, 20, 30), "PNG"),
    }
    src, out = tree(tmp_path / "src", files), tmp_path / "out"
    convert.images(src, out / "train", label_start=start, shards=2, tfds=True)
    convert.images(src, out / "validation", label_start=start, tfds=True)
    for split in ("train", "validation"):
        info, records = read(out, split)
        assert info.splits[split].num_examples == len(records) == 3
        by_name = {record["image/filename"]: record for record in records}
        assert np.array_equal(by_name[b"a.png"]["image/encoded"], photo(1))
        assert by_name[b"grey.jpg"]["image/encoded"].shape == (48, 64, 3)
        label = by_name[b"b.png"]["image/class/label"]
        assert label == start + 1
        assert info.features["image/class/label"].int2str(label) == "chien é"
    assert len(read(out, "train[1:]+validation[:1]")[1]) == 3


def test_detection(tmp_path):
    extra = {"difficult": "int64", "view": "bytes"}
    schema = {
        "image/encoded": rs.Image(describe=True),
        "image/object": rs.Boxes({"cat": 1, "dog": 18}, image="image/encoded", extra=extra),
        "mask": rs.Mask(image="image/encoded"),
    }
    boxes = [("dog", 16, 12, 32, 48, 1, b"left"), ("cat", 0, 0, 8, 6, 0, b"")]
    mask = np.ones((48, 64), int)
    records = [{"image/encoded": photo(), "image/object": b, "mask": mask} for b in (boxes, [])]
    write(tmp_path / "old", records, schema)
    convert.dataset(tmp_path / "old", tmp_path / "out/train", tfds=True)
    info, (full, empty) = read(tmp_path / "out", "train")
    assert np.array_equal(full["image/encoded"], photo()) and full["image/width"] == 64
    assert full["image/object/bbox/xmin"].tolist() == [0.25, 0]
    assert full["image/object/view"].tolist() == [b"left", b""]
    names = info.features["image/object/class/label"].names
    assert [names[label] for label in full["image/object/class/label"]] == ["dog", "cat"]
    assert full["mask"].startswith(b"\x89PNG")
    assert empty["image/object/class/label"].shape == empty["image/object/bbox/ymax"].shape == (0,)


@pytest.mark.parametrize("as_bytes", [False, True])
def test_arrays_of_every_type(tmp_path, as_bytes):
    dtypes = ["?", "i1", "u1", "i2", "u2", "i4", "i8", "u8", "f2", "f4", "f8", "S3"]
    arrays = {np.dtype(d).name: np.arange(12).reshape(2, 3, 2).astype(d) for d in dtypes}
    arrays |= {"scalar": np.array([0.1, 0.2]), "huge": np.array([1, 2**63], np.uint64)}
    np.savez(tmp_path / "a", **arrays)
    out = tmp_path / "out/test"
    convert.arrays(tmp_path / "a.npz", out, as_bytes=as_bytes, shuffle=False, tfds=True)
    records = read(out.parent, "test")[1]
    for key, array in arrays.items():
        assert np.array([record[key] for record in records]).tolist() == array.tolist(), key


@pytest.mark.parametrize(
    ("name", "options"),
    [("a-1.tfrecord", {}), ("a-1.tfrecord", {"shards": 2}), ("a-1.record", {"shard_records": 9})],
)
def test_every_kind_of_name_and_raw_pixels(tmp_path, name, options):
    src = tree(tmp_path / "src", ["a.jpg", "b.jpg"])
    image = {"image_format": "raw", "size": (4, 5), "mode": "L"}
    convert.images(src, tmp_path / "out" / name, tfds=True, **image, **options)
    records = read(tmp_path / "out", "a-1")[1]
    assert [record["image/encoded"].shape for record in records] == [(4, 5, 1)] * 2
