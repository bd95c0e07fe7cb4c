"""The workloads that the write benchmark measures."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

import recstream as rs
from recstream import _formats
from recstream._cli.bench import samples
from recstream._formats.base import Format

_TOKENS = 1024


def _ways(format: Format) -> Iterator[tuple[str, str, Format, str]]:
    """Yields the name, title, format and variant of each of a format's workloads.

    Gzip is measured only for formats in which it is commonly used.
    """
    gzip_is_usual = format.gz_suffix or not format.compresses_files
    holds_rows = format.most_columns != 1
    variants = {
        "": ("", holds_rows),
        "_tokens": (f", {_TOKENS:,} tokens", not holds_rows),
        "_batch": (", write_batch", format.takes_payloads),
        "_gzip": (", gzip", gzip_is_usual and "gzip" in format.compressions),
        "_payloads": (", 110 kB", format.takes_payloads),
    }
    for variant, (words, applies) in variants.items():
        if applies:
            yield format.name + variant, format.title + words, format, variant


_WAYS = [way for format in _formats.FORMATS.values() for way in _ways(format)]
PLAIN = _formats.DEFAULT.name
FORMATS = {name: title for name, title, _, _ in _WAYS}
# The workloads in which the I/O thread also waits for the workers to compress its data.
COMPRESSED = {name for name, _, f, variant in _WAYS if variant == "_gzip" or f.default_compression}
IMAGES = {
    "jpeg": "Pixels to JPEG",
    "png": "Pixels to PNG",
    "jpeg_kept": "JPEGs, checked and kept",
    "jpeg_header": "JPEGs, headers checked",
    "raw": "Raw pixels",
}
TITLES = FORMATS | IMAGES
# The workload for measuring scaling. It stores the fewest bytes per unit of CPU work, so the disk
# is least likely to hide the gain from more workers.
SCALED = "jpeg"

_ROWS = 1024
_PHOTOS = 4
_PAYLOADS = 8


@dataclass(frozen=True)
class Workload:
    """Records that are written repeatedly. One pass, called a round, is at most about 2 MB."""

    schema: Mapping[str, Any] | None
    records: Sequence[Any]
    options: Mapping[str, Any] = field(default_factory=dict)
    columns: Mapping[str, Any] | None = None  # the same records, for `write_batch`

    def open(self, folder: str, **options: Any) -> rs.RecordWriter:
        format = _formats.FORMATS[self.options.get("format", PLAIN)]
        path = os.path.join(folder, "data" + (format.suffixes[0] if format.needs_suffix else ""))
        return rs.RecordWriter(path, self.schema, **self.options, **options)

    def write_round(self, writer: rs.RecordWriter) -> None:
        if self.columns is not None:
            writer.write_batch(self.columns)
            return
        write = writer.write
        for record in self.records:
            write(record)


def generate() -> dict[str, Workload]:
    """Returns a workload for each key of `TITLES`."""
    images = samples.rows(_ROWS)
    row = {"image": rs.Array("uint8", images.shape[1:], as_bytes=True), "label": "uint8"}
    rows = [{"image": image, "label": number % 10} for number, image in enumerate(images)]
    columns = {"image": images, "label": np.array([each["label"] for each in rows], np.uint8)}
    photos = [samples.photo(seed) for seed in range(_PHOTOS)]
    pixels = [{"image": photo} for photo in photos]
    jpegs = [{"image": samples.jpeg(photo)} for photo in photos]
    payloads = [samples.payload(seed, 110_000) for seed in range(_PAYLOADS)]
    tokens = np.random.default_rng(0).integers(0, 50_000, (_ROWS // 2, _TOKENS), np.uint16)
    ways = {
        "": Workload(row, rows),
        "_tokens": Workload({"ids": rs.Array("uint16", (None,))}, [{"ids": t} for t in tokens]),
        "_batch": Workload(row, rows, columns=columns),
        "_gzip": Workload(row, rows, {"compression": "gzip"}),
        "_payloads": Workload(None, payloads),
    }
    return {
        name: replace(ways[variant], options={**ways[variant].options, "format": format.name})
        for name, _, format, variant in _WAYS
    } | {
        "jpeg": Workload({"image": rs.Image("jpeg", quality=samples.QUALITY)}, pixels),
        "png": Workload({"image": rs.Image("png")}, pixels),
        "jpeg_kept": Workload({"image": rs.Image("jpeg")}, jpegs),
        "jpeg_header": Workload({"image": rs.Image("jpeg", check="header")}, jpegs),
        "raw": Workload({"image": rs.Image("raw", size=photos[0].shape[:2], mode="RGB")}, pixels),
    }
