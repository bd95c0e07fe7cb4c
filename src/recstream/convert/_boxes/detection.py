"""Annotated images, to records in the Object Detection API's layout."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from recstream import Boxes, Image, RecordError, RecordWriter
from recstream._message import spelled
from recstream.convert._boxes.annotations import Annotations
from recstream.convert._boxes.frames import frame_of, reading
from recstream.convert._boxes.repair import described, repaired, turned
from recstream.convert._classes.ids import Classes
from recstream.convert._classes.label_map import FILE_NAME, label_map
from recstream.convert._files.paths import below
from recstream.convert._files.stamps import Stamps, WatchedImage
from recstream.convert._running.fingerprints import whole_digest
from recstream.convert._running.order import Indexes
from recstream.convert._running.report import Finding
from recstream.convert._running.review import Review
from recstream.convert._running.source import Source, each, mask_of
from recstream.errors import SourceError, UsageError

_NO_BOXES = "images with no boxes, kept"
_SCALED = "images annotated at another size, with their boxes scaled"


def require_format_for_boxes(format: str) -> None:
    if format == "idx":
        raise UsageError(
            spelled('IDX cannot hold boxes; use {format="tfrecord"} or {format="hdf5"}')
        )


class _Placed(NamedTuple):
    boxes: list[tuple[Any, ...]]  # in the pixels of the image as it is stored, but for resizing
    findings: list[Finding]
    dropped: list[str]  # their classes


class Detection(Source):
    """`exif` is None unless the user chose it. `image` applies it, or else turns images upright."""

    counted = "box"
    resizable = True
    _stamps: Stamps  # of the images, which must stay those that the boxes were listed for

    def __init__(
        self,
        converter: str,
        annotations: Annotations,
        classes: Classes,
        format: str,
        image: Image,
        exif: str | None,
        notes: Iterable[str] = (),
    ) -> None:
        require_format_for_boxes(format)
        if not classes.ids:
            raise SourceError(f"no box is in {annotations.origins}, so there are no classes")
        self.converter = converter
        self.count = len(annotations)
        self.fingerprint = annotations.fingerprint()
        self.classes = classes
        self.attachments = {FILE_NAME: classes.label_map or label_map(classes.ids)}
        self._annotations = annotations
        self._image = image
        self._exif = exif and exif.lower()
        self._notes = list(notes)
        self._ids = {name: classes.find(name) for name in annotations.class_names}
        self._errors = self._unknown_classes(classes) | annotations.errors
        self._review = Review(self.count)
        # The height, width and EXIF orientation of each image that was opened. Its findings are
        # worked out again from these, since every box of a large source may have one.
        self._headers = np.zeros((self.count, 3), np.int32)

        # HDF5 has no ragged text.
        self._kept = [format == "tfrecord" or t != "bytes" for t in annotations.extra.values()]
        extra = {}
        for (key, dtype), kept in zip(annotations.extra.items(), self._kept, strict=True):
            if kept:
                extra[key] = dtype
            else:
                self._notes.append(f"each box's {key!r} is text, and is not written to HDF5")
        self.schema = {
            "image/encoded": image,
            **{
                f"image/{key}": "bytes" for key in ("format", "filename", "source_id", "key/sha256")
            },
            "image/height": "int64",
            "image/width": "int64",
            "image/object": Boxes(classes.ids, image="image/encoded", extra=extra),
        }

    def write(self, writer: RecordWriter, chunks: Iterable[Indexes]) -> None:
        def watched(index: int) -> dict[str, Any]:
            try:
                record = self._record(index)
            except Exception:
                self._stamps.confirm([index])
                raise
            record["image/encoded"] = WatchedImage(record["image/encoded"], self._stamps, index)
            return record

        writer.write_many(each(chunks), watched)

    def watch(self, chunks: Iterable[Indexes]) -> None:
        root, names = str(self._annotations.root), self._annotations.names
        own = mask_of(self.count, chunks)
        self._stamps = Stamps(self.count, lambda n: below(root, names.text(n)) if own[n] else None)

    def known_errors(self) -> Iterator[RecordError]:
        return map(self._error, sorted(self._errors))

    def findings(self) -> Iterator[Finding]:
        for index in self._review.flagged(self._record):
            yield from self._place(index).findings

    def listing_findings(self) -> Iterator[Finding]:
        return iter(self._annotations.findings)

    def leave_out(self, chunks: Iterable[Indexes]) -> None:
        for chunk in chunks:
            self._review.mark(chunk, False)

    def class_counts(self, rejected: Indexes) -> Counter[int]:
        written = np.ones(self.count, bool)
        written[rejected] = False
        names = self._annotations.class_counts(written)
        for index in self._review.flagged(self._record):
            if written[index]:
                names.subtract(self._place(index).dropped)
        counts: Counter[int] = Counter()
        for name, id_ in self._ids.items():
            if id_ is not None:
                counts[id_] += names[name]
        return counts

    def notes(self) -> list[str]:
        assert self.classes is not None
        if 0 not in self.classes.ids.values():
            return self._notes
        return [*self._notes, "a class has the id 0, which most detectors take for the background"]

    def _unknown_classes(self, classes: Classes) -> dict[int, str]:
        why = {name: classes.why_unknown(name) for name, id_ in self._ids.items() if id_ is None}
        return {image: why[name] for image, name in self._annotations.images_with(why)}

    def _error(self, index: int) -> RecordError:
        source = self._annotations.origins / self._annotations.origin(index)
        return RecordError(self._errors[index], source=str(source))

    def _record(self, index: int) -> dict[str, Any]:
        if index in self._errors:
            raise self._error(index)
        name = self._annotations.names[index]
        path = self._annotations.root / os.fsdecode(name)
        with reading(path):
            facts = self._image.inspect(path)  # first, since it refuses pipes and huge files
            self._headers[index] = *facts.size, facts.orientation
            placed = self._place(index)
            digest = whole_digest(path).encode()
        self._review.mark(index, bool(placed.findings))
        return {
            "image/encoded": path,  # not its bytes, so that an error names the file
            "image/format": facts.stored_format.lower().encode(),
            "image/filename": name,
            "image/source_id": b"%d" % self._annotations.source_ids[index],
            "image/key/sha256": digest,
            "image/height": facts.stored_size[0],
            "image/width": facts.stored_size[1],
            "image/object": placed.boxes,
        }

    def _place(self, index: int) -> _Placed:
        annotations = self._annotations
        boxes, file = annotations.boxes(index), annotations.origin(index)
        image = annotations.names.text(index)
        if not boxes:
            return _Placed([], [Finding(_NO_BOXES, file, image)], [])
        height, width, orientation = self._headers[index].tolist()
        size = height, width
        frame = frame_of(size, orientation, annotations.declared_size(index), self._exif)
        upright = self._image.exif == "apply"
        height, width = size[::-1] if upright and orientation >= 5 else size
        placed, found, dropped = [], [], []
        if frame.scaled:
            sizes = f"annotated {frame.size[1]:g} wide and {frame.size[0]:g} high"
            own = size[0] if frame.upright and orientation >= 5 else size[1]
            found.append(Finding(_SCALED, file, f"{image}: {sizes}, but it is {own} wide"))
        for box in boxes:
            fractions, kinds = repaired(box.corners, frame.size)
            for kind in kinds:
                detail = f"{image}: {described(box.name, box.corners, frame.size)}"
                found.append(Finding(kind, file, detail))
            if fractions is None:
                dropped.append(box.name)
                continue
            if frame.upright != upright:
                fractions = turned(fractions, orientation, back=frame.upright)
            sides = [
                side * scale for side, scale in zip(fractions, (width, height) * 2, strict=True)
            ]
            placed.append((self._ids[box.name], sides, *compress(box.extra, self._kept)))
        return _Placed(placed, found, dropped)
