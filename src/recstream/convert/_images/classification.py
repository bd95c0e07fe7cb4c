"""Turns image files, with or without classes, into records in each format's usual layout."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from recstream import Image, Label, RecordError, RecordWriter
from recstream._formats.base import Format
from recstream.convert._classes.ids import DROPPED, Classes
from recstream.convert._engine import Files, Indexes, Source, Strata, each, use_a_format
from recstream.convert._files.digests import fingerprint
from recstream.convert._files.explorer import File, Tree
from recstream.convert._files.names import Names
from recstream.errors import UsageError

# `build_image_data.py` always writes this value: the colour space that a trainer decodes into.
# `image/channels` describes the stored image.
_COLORSPACE = b"RGB"


@dataclass(frozen=True)
class Labelled:
    """The images to write, and their classes unless the source has none."""

    tree: Tree
    names: Names
    images: range  # the indexes in `names` that are written
    classes: Classes | None = None
    labels: NDArray[np.int64] | None = None  # has the same indexes as `names`


class Classification(Source):
    """A source of images with optional labels.

    Input 0 is the first image in `listed.images`. If the format's conventions are `described`, the
    `image` field must have `describe=True`.
    """

    count: int
    files: Files
    schema: dict[str, Any]

    def __init__(self, listed: Labelled, format: Format, image: Image) -> None:
        self.count, self.classes = len(listed.images), listed.classes
        labels = [] if listed.labels is None else [listed.labels.astype("<i8", copy=False).data]
        self.fingerprint = fingerprint(listed.names, *labels)
        self._listed, self._keys = listed, format.conventions
        label_of = None if listed.labels is None else self._labels().item
        self.files = Files(listed.tree, listed.names, listed.images, labels=label_of)
        if listed.labels is not None and (self._labels() == DROPPED).any():
            self.wanted = self._labels() != DROPPED
        self._lacking = (listed.classes and listed.classes.lacking) or {}
        ids = listed.classes.ids if listed.classes else {}
        self._texts = {id_: name.encode("utf-8", "surrogateescape") for name, id_ in ids.items()}
        self.schema = {self._keys.image: image}
        if self._keys.described:
            self.schema |= {"image/colorspace": "bytes", "image/filename": "bytes"}
        if self._keys.file_name:
            self.schema[self._keys.file_name] = "str"
        if ids:
            self.schema[self._keys.label] = label_field(ids, format)
            if self._keys.described:
                self.schema["image/class/text"] = "bytes"
            if self._keys.class_name:
                self.schema[self._keys.class_name] = "str"

    def write(self, writer: RecordWriter, chunks: Iterable[Indexes]) -> None:
        if self._lacking:  # an input can only be rejected from inside `write_many`'s `fn`
            self.files.feed(writer, each(chunks), self.record)
        else:
            file = self.files.file
            writer.write_many(self.record(index, file(index)) for index in each(chunks))

    def record(self, index: int, file: File) -> dict[str, Any]:
        index += self._listed.images.start
        name, labels, keys = self._listed.names[index], self._listed.labels, self._keys
        record: dict[str, Any] = {keys.image: file}
        if keys.described:
            record["image/colorspace"] = _COLORSPACE
            record["image/filename"] = name.rpartition(b"/")[2]
        if keys.file_name:
            record[keys.file_name] = name.rpartition(b"/")[2].decode(errors="backslashreplace")
        if labels is not None:
            record[keys.label] = label = int(labels[index])
            if label in self._lacking and self.classes:
                reason = self.classes.why_unknown(self._lacking[label])
                raise RecordError(reason, source=str(file))
            if keys.described:
                record["image/class/text"] = self._texts[label]
            if keys.class_name:
                record[keys.class_name] = self._texts[label].decode(errors="backslashreplace")
        return record

    def strata(self) -> Strata | None:
        if self.classes is None:
            return None
        names = {id_: name for name, id_ in self.classes.ids.items()}
        # A bad row of a table may have the label 0, which need not be a class id.
        return Strata(self._labels(), {0: "", DROPPED: "", **names, **self._lacking})

    def class_counts(self, inputs: NDArray[np.bool_]) -> Mapping[int, int]:
        ids, counts = np.unique(self._labels()[inputs], return_counts=True)
        return dict(zip(ids.tolist(), counts.tolist(), strict=True))

    def _labels(self) -> NDArray[np.int64]:
        images, labels = self._listed.images, self._listed.labels
        assert labels is not None
        return labels[images.start : images.stop]


def label_field(ids: Mapping[str, int], format: Format) -> Label:
    label = Label(ids)
    if dtype := format.traits.only_int:
        first, last, bounds = min(ids.values()), max(ids.values()), np.iinfo(dtype)
        if first < bounds.min or last > bounds.max:
            raise UsageError(
                f"a label in {format.title} is from {bounds.min} to {bounds.max}, but the "
                f"{len(ids):,} classes have the ids {first} to {last}; "
                + use_a_format(lambda other: not other.traits.only_int)
            )
    return label
