"""`recstream convert images`, read as a TensorFlow input pipeline reads it."""

import json
import subprocess
import sys

import numpy as np
import pytest
import tensorflow as tf
from PIL import Image, ImageOps

from support.folders import encoded, tree
from support.samples import photo, real

ORIENTATION = 0x0112
TEXTS = ("encoded", "format", "colorspace", "filename", "class/text")
NUMBERS = ("height", "width", "channels", "class/label")
FEATURES = {
    f"image/{key}": tf.io.FixedLenFeature([], tf.string if key in TEXTS else tf.int64)
    for key in TEXTS + NUMBERS
}


def real_photos(src):
    src.mkdir()
    for name, folder in {"bccd": "bccd/JPEGImages", "exif": "exif", "pngsuite": "pngsuite"}.items():
        (src / name).symlink_to(real(folder))
    return 364 + 9 + 161


def generated_photos(src):
    files = {f"plain/{n}.jpg": encoded(photo(n, 200, 300), quality=95) for n in range(40)}
    files["plain/progressive.jpg"] = encoded(photo(), progressive=True)
    files["plain/grey.jpg"] = encoded(photo()[..., 0])
    files["plain/trailer.jpg"] = encoded(photo()) + b"trailer"
    for orientation in range(9):
        exif = Image.Exif()
        exif[ORIENTATION] = orientation
        files[f"turned/{orientation}.jpg"] = encoded(photo(1, 96, 128), exif=exif)
    image = Image.fromarray(photo())
    for mode in ("1", "L", "LA", "P", "RGB", "RGBA"):
        files[f"various/{mode}.png"] = encoded(image.convert(mode), "PNG")
    files["various/clear.png"] = encoded(image.convert("P"), "PNG", transparency=3)
    files["various/deep.png"] = encoded(photo()[..., 0] * np.uint16(257), "PNG")
    files["various/cmyk.jpg"] = encoded(image.convert("CMYK"))
    for kind in ("PNG", "GIF", "WEBP", "BMP", "TIFF"):
        files[f"various/disguised-{kind}.jpg"] = encoded(image, kind)
    tree(src, files)
    return len(files)


@pytest.mark.parametrize("compression", ["", "GZIP", "ZLIB"])
@pytest.mark.parametrize("fill", [real_photos, generated_photos])
def test_every_image_reads_back(tmp_path, fill, compression):
    src = tmp_path / "src"
    count = fill(src)
    command = ["recstream", "convert", "images", src, tmp_path / "train", "--shards", "3", "--json"]
    command += ["--compression", compression] if compression else []
    report = json.loads(subprocess.check_output([sys.executable, "-m", *command]))

    files = tf.data.Dataset.list_files(report["pattern"], shuffle=False)
    dataset = tf.data.TFRecordDataset(files, compression)
    parsed = dataset.map(lambda record: tf.io.parse_single_example(record, FEATURES))
    classes = sorted(folder.name for folder in src.iterdir())
    sources = []
    for example in parsed.as_numpy_iterator():
        record = {key.removeprefix("image/"): value for key, value in example.items()}
        assert classes[record["class/label"]] == record["class/text"].decode()
        sources.append(src / record["class/text"].decode() / record["filename"].decode())
        check_image(record, sources[-1])
    assert len(sources) == len(set(sources)) == count


def check_image(record, source):
    decode = {b"JPEG": tf.io.decode_jpeg, b"PNG": tf.io.decode_png}[record["format"]]
    assert tf.io.is_jpeg(record["encoded"]) == (record["format"] == b"JPEG"), source
    described = (record["height"], record["width"], record["channels"])
    assert decode(record["encoded"]).shape == described, source
    pixels = decode(record["encoded"], channels=3).numpy()

    with Image.open(source) as image:
        upright = image.getexif().get(ORIENTATION, 1) not in range(2, 9)
        if image.format in ("JPEG", "PNG") and image.mode != "CMYK" and upright:
            assert record["encoded"] == source.read_bytes(), source
        if image.format == "PNG":
            # Decoders differ on 16 bits and on alpha, so TensorFlow decodes the reference too.
            expected = tf.io.decode_png(source.read_bytes(), channels=3).numpy()
        else:
            expected = np.asarray(ImageOps.exif_transpose(image).convert("RGB"))
        tolerance = 3 if image.format == "JPEG" else 0
    assert pixels.shape == expected.shape, source
    assert np.abs(pixels.astype(int) - expected).mean() <= tolerance, source
