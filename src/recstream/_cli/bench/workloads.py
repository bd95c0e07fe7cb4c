"""What the writer is given to write."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

import recstream as rs
from recstream._cli.bench import samples

FORMATS = {
    "tfrecord": "TFRecord",
    "tfrecord_batch": "TFRecord, write_batch",
    "tfrecord_gzip": "TFRecord, gzip",
    "tfrecord_payloads": "TFRecord, 110 kB payloads",
    "idx": "IDX",
    "hdf5": "HDF5",
    "hdf5_gzip": "HDF5, gzip",
}
IMAGES = {
    "jpeg": "Pixels to JPEG",
    "png": "Pixels to PNG",
    "jpeg_kept": "JPEGs, checked and kept",
    "jpeg_header": "JPEGs, headers checked",
    "raw": "Raw pixels",
}
TITLES = FORMATS | IMAGES
# It stores the least for its work, so the disk is the last to hide what workers add.
SCALED = "jpeg"

_ROWS = 1024
_PHOTOS = 4
_PAYLOADS = 8


@dataclass(frozen=True)
class Workload:
    """Records that are written over and over. A round of them is a megabyte or two at most."""

    schema: Mapping[str, Any] | None
    records: Sequence[Any]
    options: Mapping[str, Any] = field(default_factory=dict)
    columns: Mapping[str, Any] | None = None  # the same records, for `write_batch`

    def open(self, path: str, **options: Any) -> rs.RecordWriter:
        return rs.RecordWriter(path, self.schema, **self.options, **options)

    def write_round(self, writer: rs.RecordWriter) -> None:
        if self.columns is not None:
            writer.write_batch(self.columns)
            return
        write = writer.write
        for record in self.records:
            write(record)


def generate() -> dict[str, Workload]:
    """A workload for each of `TITLES`."""
    images = samples.rows(_ROWS)
    row = {"image": rs.Array("uint8", images.shape[1:], as_bytes=True), "label": "uint8"}
    rows = [{"image": image, "label": number % 10} for number, image in enumerate(images)]
    columns = {"image": images, "label": np.array([each["label"] for each in rows], np.uint8)}
    photos = [samples.photo(seed) for seed in range(_PHOTOS)]
    pixels = [{"image": photo} for photo in photos]
    jpegs = [{"image": samples.jpeg(photo)} for photo in photos]
    payloads = [samples.payload(seed, 110_000) for seed in range(_PAYLOADS)]
    return {
        "tfrecord": Workload(row, rows),
        "tfrecord_batch": Workload(row, rows, columns=columns),
        "tfrecord_gzip": Workload(row, rows, {"compression": "gzip"}),
        "tfrecord_payloads": Workload(None, payloads),
        "idx": Workload(row, rows, {"format": "idx"}),
        "hdf5": Workload(row, rows, {"format": "hdf5"}),
        "hdf5_gzip": Workload(row, rows, {"format": "hdf5", "compression": "gzip"}),
        "jpeg": Workload({"image": rs.Image("jpeg", quality=samples.QUALITY)}, pixels),
        "png": Workload({"image": rs.Image("png")}, pixels),
        "jpeg_kept": Workload({"image": rs.Image("jpeg")}, jpegs),
        "jpeg_header": Workload({"image": rs.Image("jpeg", check="header")}, jpegs),
        "raw": Workload({"image": rs.Image("raw", size=photos[0].shape[:2], mode="RGB")}, pixels),
    }
