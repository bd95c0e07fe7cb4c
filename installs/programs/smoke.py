"""Usage: smoke.py [PHOTOS]

Converts a flat folder of JPEGs to each format with the installed `recstream` command, and checks
the results. Without a folder it draws some. It needs nothing that the wheel does not bring.
"""

import json
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

import recstream as rs

COMMAND = shutil.which("recstream", path=sysconfig.get_path("scripts"))
HEIGHT, WIDTH = 48, 64


def recstream(*arguments, code=0):
    done = subprocess.run([COMMAND, *arguments, "--json"], capture_output=True, encoding="utf-8")
    assert done.returncode == code, done.stdout + done.stderr
    return json.loads(done.stdout)


def draw(folder):
    folder.mkdir()
    for seed in range(12):
        colours = np.random.default_rng(seed).integers(0, 256, (3, 4, 3), np.uint8)
        Image.fromarray(colours).resize((320, 240)).save(folder / f"{seed:02}.jpg")
    return folder


def convert(photos, out, *options):
    """Returns the records, in the order of the photos' names."""
    recstream("convert", "images", photos, out, "--no-shuffle", "--shard-records", "5", *options)
    report = recstream("verify", out, "--deep")
    records = list(rs.open(out))
    assert report["ok"] and report["records"] == len(records) == len(list(photos.iterdir()))
    return records


def check_pixels(records, files, mode):
    for record, file in zip(records, files, strict=True):
        with Image.open(file) as image:
            expected = np.asarray(image.convert(mode).resize((WIDTH, HEIGHT)), float)
        assert record["images"].shape == expected.shape
        assert np.abs(record["images"] - expected).mean() < 4, file  # filters differ a little


def main(folder, photos=None):
    assert Path(rs.__file__).resolve().is_relative_to(Path(sys.prefix).resolve()), rs.__file__
    photos = Path(photos) if photos else draw(folder / "photos")
    files = sorted(photos.iterdir())
    size = ("--size", f"{HEIGHT}x{WIDTH}")

    records = convert(photos, folder / "a.tfrecord")
    assert [record["image/encoded"] for record in records] == [f.read_bytes() for f in files]
    check_pixels(convert(photos, folder / "b", "--format", "idx", *size), files, "L")
    check_pixels(convert(photos, folder / "c.h5", "--compression", "gzip", *size), files, "RGB")

    shard = Path(rs.open(folder / "a.tfrecord").files[0])
    damaged = bytearray(shard.read_bytes())
    damaged[len(damaged) // 2] ^= 1
    shard.write_bytes(damaged)
    assert recstream("verify", folder / "a.tfrecord", code=1)["problems"]
    print(f"{len(files)} photos are sound in TFRecord, IDX and HDF5")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), *sys.argv[1:])
