"""Compares resizing a folder of JPEGs with OpenCV and libvips, each on a thread pool."""

import io
import random
import statistics
from pathlib import Path

import cv2
import numpy as np
import pytest
import pyvips
import tensorflow as tf
from PIL import Image

import recstream as rs
from recstream import convert
from recstream._images.job import Job
from results import Check
from samples import photo_files
from writing import write_each, write_on_a_pool

QUALITY = 90
REDUCED = {
    1: cv2.IMREAD_COLOR,
    2: cv2.IMREAD_REDUCED_COLOR_2,
    4: cv2.IMREAD_REDUCED_COLOR_4,
    8: cv2.IMREAD_REDUCED_COLOR_8,
}

# The thread pool already uses every core. No file is read twice, so a cache would not help.
cv2.setNumThreads(1)
pyvips.concurrency_set(1)
pyvips.cache_set_max(0)


def with_opencv(file, max_side):
    data = file.read_bytes()
    sides = Image.open(io.BytesIO(data)).size
    factor = max(factor for factor in REDUCED if max(sides) >= factor * max_side)
    pixels = cv2.imdecode(np.frombuffer(data, np.uint8), REDUCED[factor])
    size = [round(side * max_side / max(sides)) for side in sides]
    pixels = cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)
    return cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, QUALITY])[1].tobytes()


def with_vips(file, max_side):
    image = pyvips.Image.thumbnail(str(file), max_side)
    return image.jpegsave_buffer(Q=QUALITY, subsample_mode="on", keep="none")


def by_hand(resize, source, max_side):
    def serialise(file):
        example = tf.train.Example()
        feature = example.features.feature
        feature["image/encoded"].bytes_list.value.append(resize(file, max_side))
        feature["image/filename"].bytes_list.value.append(file.name.encode())
        feature["image/class/text"].bytes_list.value.append(file.parent.name.encode())
        return example.SerializeToString()

    def write(path):
        files = sorted(source.glob("*/*.jpg"))
        random.Random(0).shuffle(files)
        write_on_a_pool(path, serialise, files)

    return write


def stored_by_name(outcome):
    records = tf.data.TFRecordDataset(outcome.path).as_numpy_iterator()
    features = (tf.train.Example.FromString(record).features.feature for record in records)
    return {
        each["image/filename"].bytes_list.value[0].decode(): each["image/encoded"].bytes_list.value[
            0
        ]
        for each in features
    }


def decibels(jpeg, file):
    """Returns the PSNR of `jpeg` against `file`, fully decoded and resized by Pillow's bicubic."""
    found = Image.open(io.BytesIO(jpeg))
    with Image.open(file) as whole:
        expected = whole.resize(found.size, Image.Resampling.BICUBIC)
    return 10 * np.log10(255**2 / np.square(np.array(found, float) - expected).mean())


@pytest.mark.parametrize(
    ("width", "height", "max_side", "count"),
    [
        (500, 375, 256, 2000),
        (1920, 1080, 1024, 400),
        (4000, 3000, 1024, 200),
        (4000, 3000, 512, 250),
    ],
)
def test_resizing_a_folder(race, compare, note, scaled, folder, width, height, max_side, count):
    source = Path(folder, "photos")
    files = photo_files(source, width, height, scaled(count))
    outcomes = race(
        lambda path: convert.images(source, path, max_side=max_side, quality=QUALITY),
        OpenCV=by_hand(with_opencv, source, max_side),
        pyvips=by_hand(with_vips, source, max_side),
        disk=False,
    )
    work = f"Resize JPEGs from {width}x{height} to {max_side}"
    for peer in "OpenCV", "pyvips":
        compare(work, peer, (1.15, 1.5), len(files), outcomes, against=peer)

    ours, theirs = stored_by_name(outcomes["ours"]), stored_by_name(outcomes["OpenCV"])
    assert ours.keys() == theirs.keys()
    gain = min(decibels(ours[f.name], f) - decibels(theirs[f.name], f) for f in files[:5])
    size = sum(map(len, ours.values())) / sum(map(len, theirs.values()))
    what = f"{work}: quality (PSNR) and file size, relative to OpenCV"
    target = "at least -0.3 dB, at most 105%"
    note(Check(what, f"{gain:+.2f} dB, {size:.0%}", target, gain >= -0.3 and size <= 1.05))


def test_photos_in_flight(note, scaled, folder):
    """Counts the photos in progress at once, when memory and not the workers is the limit."""
    working, seen = set(), []

    class Watched(Job):
        """A JPEG calls `hold` twice: for its file, and then for all of its working memory."""

        def __init__(self, job):
            self.job, self.charges = job, 0

        def hold(self, nbytes):
            self.job.hold(nbytes)
            self.charges += 1
            if self.charges == 2:
                working.add(self)
                seen.append(len(working))

        def release(self, nbytes):
            working.remove(self)
            self.job.release(nbytes)

    class WatchedImage(rs.Image):
        def _encode(self, checked, job):
            return super()._encode(checked, Watched(job))

    files = photo_files(Path(folder, "photos"), 4000, 3000, scaled(400))
    records = [{"image": file} for file in files]
    write_each(Path(folder, "data"), {"image": WatchedImage(max_side=1024)}, records, workers=64)
    usual = statistics.median_low(seen)
    what = f"12-megapixel photos resized at once by 64 workers, median (peak: {max(seen)})"
    note(Check(what, str(usual), "at least 8", usual >= 8))
