"""Reads recstream's IDX files with MXNet's `MNISTIter`."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import recstream as rs
from support.folders import encoded, tree

HERE = Path(__file__).parent
ENVIRONMENT = Path(os.environ.get("RECSTREAM_MXNET_ENV", HERE.parent / ".venv-mxnet"))

pytestmark = [
    pytest.mark.skipif(
        not (ENVIRONMENT / "installed").exists() and not os.environ.get("RECSTREAM_REQUIRE_MXNET"),
        reason="MXNet 1.9.1 is not installed: `make conformance` tries, and shows why it cannot",
    ),
    # recstream must not warn about files that MXNet reads correctly.
    pytest.mark.filterwarnings("error::RuntimeWarning"),
]


def write(path, images, labels, schema=None, **options):
    with rs.RecordWriter(path, schema, format="idx", **options) as writer:
        writer.write_batch({"images": images, "labels": labels})
    return sorted(writer.files)


@pytest.fixture
def mxnet(tmp_path):
    def read(pair, num_parts=1, indexes=None):
        out = tmp_path / "read.npz"
        command = [ENVIRONMENT / "bin/python", HERE / "programs/mnist_iter.py", out, *pair]
        command += map(str, [num_parts, *(indexes or range(num_parts))])
        subprocess.run(command, check=True, stderr=subprocess.PIPE, text=True)
        with np.load(out) as found:
            return found["images"], found["labels"], found["parts"]

    return read


@pytest.mark.parametrize("num_parts", [1, 7])
def test_digits_come_back_pixel_for_pixel(tmp_path, digits, mxnet, num_parts):
    with rs.RecordWriter(tmp_path / "train", format="idx") as writer:
        for image, label in zip(*digits, strict=True):
            writer.write({"images": image, "labels": int(label)})
    pair = [tmp_path / "train-images-idx3-ubyte", tmp_path / "train-labels-idx1-ubyte"]
    images, labels, parts = mxnet(pair, num_parts)
    np.testing.assert_array_equal(images, digits[0])
    np.testing.assert_array_equal(labels, digits[1])
    assert np.bincount(parts).tolist() == pytest.approx([5000 / num_parts] * num_parts, abs=1)


def test_each_shard_is_a_pair_of_its_own(tmp_path, digits, mxnet):
    pixels, classes = digits[0][:500, :, 3:23], digits[1][:500]
    schema = {"images": rs.Image("raw"), "labels": rs.Label(list("0123456789"))}
    files = write(tmp_path / "train", pixels, classes, schema, shard_records=300)
    images, labels, _ = map(np.concatenate, zip(mxnet(files[:2]), mxnet(files[2:]), strict=True))
    np.testing.assert_array_equal(images, pixels)
    np.testing.assert_array_equal(labels, classes)


def test_a_converted_folder(tmp_path, digits, mxnet):
    """Every third digit is in colour, and every other one is twice as large."""
    pixels, classes = digits[0][:300], digits[1][:300]
    files = {}
    for number, (digit, label) in enumerate(zip(pixels, classes, strict=True)):
        image = Image.fromarray(digit).convert("L" if number % 3 else "RGB")
        image = image.resize((56, 56), Image.Resampling.NEAREST) if number % 2 else image
        files[f"{label}/{number:03}.png"] = encoded(image, "PNG")
    command = ["convert", "images", tree(tmp_path / "src", files), tmp_path / "train"]
    command += ["--format", "idx", "--size", "28x28", "--no-shuffle"]
    subprocess.run([sys.executable, "-m", "recstream", *command], check=True)

    images, labels, _ = mxnet(sorted(tmp_path.glob("train-*")))
    order = np.argsort(classes, kind="stable")
    np.testing.assert_array_equal(labels, classes[order])
    errors = np.abs(images - pixels[order]).mean(axis=(1, 2))
    assert errors[order % 2 == 0].max() == 0
    assert errors[order % 2 == 1].max() < 5


@pytest.mark.parametrize(
    ("field", "change"),
    [
        ("labels", lambda labels: labels.astype("int32")),
        ("labels", lambda labels: np.eye(10, dtype="uint8")[labels]),
        ("images", lambda images: images.astype("float32")),
        ("images", lambda images: np.stack([images] * 3, axis=-1)),
    ],
    ids=["int32 labels", "one-hot labels", "float images", "colour images"],
)
def test_what_we_warn_of_is_misread_with_no_error(tmp_path, digits, mxnet, field, change):
    true = {"images": digits[0][:100], "labels": digits[1][:100]}
    given = true | {field: change(true[field])}
    schema = {key: rs.Array(value.dtype, value.shape[1:]) for key, value in given.items()}
    with pytest.warns(RuntimeWarning, match=f"misread '{field}'"):
        pair = write(tmp_path / "train", **given, schema=schema)
    for key, found in zip(true, mxnet(pair), strict=False):
        assert found.shape == true[key].shape
        assert np.array_equal(found, true[key]) == (key != field)


def test_gzip_is_not_read(tmp_path, digits, mxnet):
    with pytest.warns(RuntimeWarning, match="no gzip"):
        pair = write(tmp_path / "train", *digits, compression="gzip")
    assert mxnet(pair)[0].size == 0


def test_a_part_that_starts_at_2_gib_cannot_be_read(tmp_path, mxnet):
    count = 2049
    labels = (np.arange(count) % 251).astype("uint8")
    images = np.broadcast_to(labels[:, None, None], (count, 1024, 1024))
    with pytest.warns(RuntimeWarning, match="num_parts"):
        pair = write(tmp_path / "train", images, labels)
    try:
        before, label, _ = mxnet(pair, count, [2047])
        assert (before == label).all() and label == labels[2047]
        with pytest.raises(subprocess.CalledProcessError) as failure:
            mxnet(pair, count, [2048])
        assert "fseek" in failure.value.stderr
    finally:
        os.remove(pair[0])
