"""`recstream convert imagenet`, read with the glob, keys and ops of `tf_cnn_benchmarks`."""

import subprocess
import sys

import numpy as np
import pytest
import simplejpeg
import tensorflow as tf
from PIL import Image

from support.folders import encoded
from support.voc import files, xml

SIDES = ("ymin", "xmin", "ymax", "xmax")
FEATURES = {
    "image/encoded": tf.io.FixedLenFeature([], tf.string, ""),
    "image/class/label": tf.io.FixedLenFeature([1], tf.int64, -1),
    "image/class/text": tf.io.FixedLenFeature([], tf.string, ""),
    **{f"image/object/bbox/{side}": tf.io.VarLenFeature(tf.float32) for side in SIDES},
}
COLOURS = {"n01": (255, 0, 0), "n02": (0, 0, 255), "n03": (128, 128, 128)}


def kinds(colour):
    """Returns an image of one colour in each encoding that has been found in a .JPEG file."""
    image = Image.new("RGB", (96, 64), colour)
    ink = np.asarray(image.convert("CMYK"))
    return {
        "plain": encoded(image),
        "progressive": encoded(image, progressive=True),
        "cmyk": encoded(image.convert("CMYK")),
        "ycck": simplejpeg.encode_jpeg(255 - ink, 95, colorspace="CMYK"),
        "png": encoded(image, "PNG"),
        "alpha": encoded(image.convert("RGBA"), "PNG"),
        "gif": encoded(image, "GIF"),
    } | ({"grey": encoded(image.convert("L"))} if len(set(colour)) == 1 else {})


def train_input(payload):
    example = tf.io.parse_single_example(payload, FEATURES)
    data = example["image/encoded"]
    boxes = tf.stack([example[f"image/object/bbox/{side}"].values for side in SIDES], axis=1)
    begin, size, _ = tf.image.sample_distorted_bounding_box(
        tf.image.extract_jpeg_shape(data),
        boxes[None],
        min_object_covered=0.1,
        aspect_ratio_range=[0.75, 1.33],
        area_range=[0.05, 1.0],
        use_image_if_no_bounding_boxes=True,
    )
    crop = tf.image.decode_and_crop_jpeg(data, tf.concat([begin[:2], size[:2]], 0), channels=3)
    pixels = tf.image.resize(crop, [24, 24])
    return pixels, example["image/class/label"][0], example["image/class/text"], boxes


def read(folder, subset):
    shards = tf.data.Dataset.list_files(tf.io.gfile.glob(f"{folder}/{subset}-*-of-*"))
    return list(shards.interleave(tf.data.TFRecordDataset).map(train_input).as_numpy_iterator())


def test_the_training_pipeline_reads_every_image(tmp_path):
    for synset, colour in COLOURS.items():
        for kind, data in kinds(colour).items():
            files(tmp_path, {f"train/{synset}/{synset}_{kind}.JPEG": data})
    boxes = xml(("n01", 12, 4, 49, 16), ("n01", 5, 5, 5, 9), size=(32, 48))
    files(tmp_path, {f"boxes/n01/n01_{kind}.xml": boxes for kind in ("cmyk", "png")})
    files(tmp_path, {f"val/val_{kind}.JPEG": data for kind, data in kinds(COLOURS["n02"]).items()})
    files(tmp_path, {"truth.txt": "n02\n" * 7, "synsets.txt": "\n".join(COLOURS)})
    files(tmp_path, {"words.txt": "n01\tred\nn02\tblue\nn03\tgrey\n"})

    command = [sys.executable, "-m", "recstream", "convert", "imagenet"]
    shared = ["--labels", "synsets.txt", "--words", "words.txt", "--shards", "4", "--index"]
    for arguments in (
        ["train", "out/train", "--boxes", "boxes"],
        ["val", "out/validation", "--ground-truth", "truth.txt"],
    ):
        subprocess.run([*command, *arguments, *shared], check=True, cwd=tmp_path)

    train, validation = read(tmp_path / "out", "train"), read(tmp_path / "out", "validation")
    assert np.bincount([label for _, label, _, _ in train]).tolist() == [0, 7, 7, 8]
    assert [label for _, label, _, _ in validation] == [2] * 7
    for pixels, label, text, _ in train + validation:
        assert pixels.mean(axis=(0, 1)) == pytest.approx(COLOURS[f"n0{label}"], abs=4)
        assert text == [b"red", b"blue", b"grey"][label - 1]
    assert [boxes.tolist() for *_, boxes in train if len(boxes)] == [[[0.125, 0.25, 0.5, 1]]] * 2
