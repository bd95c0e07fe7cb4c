"""Image files with a class each, or none, to records in each format's usual layout."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from recstream import Image, Label, RecordWriter
from recstream._message import spelled
from recstream.convert._files.listing import Names, fingerprint
from recstream.convert._files.paths import below
from recstream.convert._images.layout import Layout
from recstream.convert._running.order import Indexes
from recstream.convert._running.source import Source, each
from recstream.errors import UsageError

# The reference script's constant: what a trainer decodes into. `image/channels` has the truth
# about the stored image.
_COLORSPACE = b"RGB"
_LARGEST_IDX_LABEL = 255


class Classification(Source):
    """Input 0 is the first of `layout.images`. In TFRecord, `image` must describe itself."""

    resizable = True

    def __init__(
        self, converter: str, root: Path, names: Names, layout: Layout, format: str, image: Image
    ) -> None:
        self.converter = converter
        self.count = len(layout.images)
        self.fingerprint = fingerprint(names, layout.labels)
        self.classes = layout.classes
        ids = layout.classes.ids if layout.classes else {}
        self.schema = _schema(format, image, ids)
        self._root = str(root)
        self._names = names
        self._layout = layout
        self._format = format
        self._texts = {id_: name.encode("utf-8", "surrogateescape") for name, id_ in ids.items()}

    def write(self, writer: RecordWriter, chunks: Iterable[Indexes]) -> None:
        writer.write_many(map(self.record, each(chunks)))

    def record(self, index: int) -> dict[str, Any]:
        index += self._layout.images.start
        name, labels = self._names[index], self._layout.labels
        path = below(self._root, os.fsdecode(name))
        label = None if labels is None else int(labels[index])
        if self._format != "tfrecord":
            return {"images": path} if label is None else {"images": path, "labels": label}
        record: dict[str, Any] = {
            "image/encoded": path,
            "image/colorspace": _COLORSPACE,
            "image/filename": name.rpartition(b"/")[2],
        }
        if label is not None:
            record["image/class/label"] = label
            record["image/class/text"] = self._texts[label]
        return record

    def class_counts(self, rejected: Indexes) -> Mapping[int, int]:
        images, labels = self._layout.images, self._layout.labels
        if labels is None:
            return {}
        written = np.delete(labels[images.start : images.stop], rejected)
        ids, counts = np.unique(written, return_counts=True)
        return dict(zip(ids.tolist(), counts.tolist(), strict=True))


def _schema(format: str, image: Image, ids: Mapping[str, int]) -> dict[str, Any]:
    label = Label(ids) if ids else None
    if ids and format == "idx":
        first, last = min(ids.values()), max(ids.values())
        if first < 0 or last > _LARGEST_IDX_LABEL:
            raise UsageError(
                f"an IDX label is one byte, 0 to {_LARGEST_IDX_LABEL}, but the {len(ids):,} "
                f"classes have the ids {first} to {last}; "
                + spelled('use {format="hdf5"} or {format="tfrecord"}')
            )
    if format != "tfrecord":
        return {"images": image} | ({"labels": label} if label else {})
    fields = {"image/encoded": image, "image/colorspace": "bytes", "image/filename": "bytes"}
    return fields | ({"image/class/label": label, "image/class/text": "bytes"} if label else {})
