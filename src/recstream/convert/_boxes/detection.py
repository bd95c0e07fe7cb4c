"""Annotated images, to records in the Object Detection API's layout."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from recstream import Boxes, RecordError, RecordWriter
from recstream._formats.base import Format
from recstream._message import Option
from recstream._wording import printable
from recstream.convert._boxes.annotations import Annotations
from recstream.convert._boxes.placing import described, frame_of, reading, repaired, turned
from recstream.convert._boxes.review import Review
from recstream.convert._classes.ids import Classes
from recstream.convert._classes.label_map import FILE_NAME, label_map
from recstream.convert._engine import (
    Files,
    Indexes,
    Request,
    Source,
    Strata,
    each,
    mask_of,
    use_a_format,
)
from recstream.convert._files.digests import whole_digest
from recstream.convert._files.paths import below
from recstream.convert._files.stamps import Stamps
from recstream.convert._report import Finding
from recstream.errors import SourceError, UsageError

_NO_BOXES = "images with no boxes, kept"
_SCALED = "images annotated at another size, with their boxes scaled"
_BACKGROUND = "a class has the id 0, which most detectors take for the background"


def require_format_for_boxes(format: Format) -> None:
    if not format.traits.ragged_lists:
        cure = use_a_format(lambda other: other.traits.ragged_lists)
        raise UsageError(f"{format.title} cannot hold boxes; " + cure)


class _Placed(NamedTuple):
    boxes: list[tuple[Any, ...]]  # in the pixels of the image as it is stored, but for resizing
    findings: list[Finding]
    dropped: list[str]  # their classes


class Detection(Source):
    count: int
    counted = "box"
    _review: Review
    _stamps: Stamps  # of the images, which must stay those that the boxes were listed for

    def __init__(
        self, annotations: Annotations, classes: Classes, request: Request, notes: Iterable[str]
    ) -> None:
        require_format_for_boxes(format := request.format)
        if not classes.ids:
            raise SourceError(f"no box is in {annotations.origins}, so there are no classes")
        self.count, self.fingerprint = len(annotations), annotations.fingerprint()
        self.classes = classes
        names, ids = annotations.names, annotations.source_ids
        self.files = Files(str(annotations.root), names, range(self.count), ids, annotations.digest)
        self.attachments = {FILE_NAME: classes.label_map or label_map(classes.ids)}
        self.listing_findings = annotations.findings
        self._annotations = annotations
        self._image = request.image.field(format)
        self._exif = request.image.exif and self._image.exif  # None unless the user chose it
        self._ids = {name: classes.find(name) for name in annotations.class_names}
        why = {name: classes.why_unknown(name) for name, id_ in self._ids.items() if id_ is None}
        unknown = {image: why[name] for image, name in annotations.images_with(why)}
        self._errors = unknown | annotations.errors
        # The height, width and EXIF orientation of each image that was opened. Its findings are
        # worked out again from these, since every box of a large source may have one.
        self._headers = np.zeros((self.count, 3), np.int32)

        # Like the classes' names, texts are left out where they would need a layout of ours.
        self._kept = [
            format.traits.ragged_blobs
            if dtype in ("str", "bytes")
            else format.holds(dtype, (None,))
            for dtype in annotations.extra.values()
        ]
        extra = dict(compress(annotations.extra.items(), self._kept))
        lost = (key for key in annotations.extra if key not in extra)
        self.notes = [
            *notes,
            *(f"each box's {key!r} is text, and is not written to {format.title}" for key in lost),
            *([_BACKGROUND] if 0 in classes.ids.values() else []),
        ]
        self.schema = {
            "image/encoded": self._image,
            "image/format": "bytes",
            "image/filename": "bytes",
            "image/source_id": "bytes",
            "image/key/sha256": "bytes",
            "image/height": "int64",
            "image/width": "int64",
            "image/object": Boxes(classes.ids, image="image/encoded", extra=extra),
        }

    def write(self, writer: RecordWriter, chunks: Iterable[Indexes]) -> None:
        def watched(index: int) -> dict[str, Any]:
            with self._stamps.blamed([index]):
                record = self._record(index)
            record["image/encoded"] = self._stamps.watched(record["image/encoded"], index)
            return record

        writer.write_many(each(chunks), watched)

    def watch(self, chunks: Iterable[Indexes]) -> None:
        root, names = str(self._annotations.root), self._annotations.names
        own = mask_of(self.count, chunks)
        self._review = Review(own)
        self._stamps = Stamps(self.count, lambda n: below(root, names.text(n)) if own[n] else None)

    def known_errors(self) -> Iterator[RecordError]:
        return map(self._error, sorted(self._errors))

    def findings(self) -> Iterator[Finding]:
        for index in self._review.flagged(self._record):
            yield from self._place(index).findings

    def strata(self) -> Strata:
        least, most = self._annotations.class_bounds()
        names = dict(enumerate(self._annotations.class_names))
        if len(mixed := np.flatnonzero(least != most)):
            image = self._annotations.names.text(first := int(mixed[0]))
            both = f"{names[least[first]]!r} and {names[most[first]]!r}"
            problem = f" needs one class in each input, and {image} has {both}; leave it out"
            raise UsageError(Option("stratify") + printable(problem))
        return Strata(most, {-1: "", **names})

    def class_counts(self, inputs: NDArray[np.bool_]) -> Counter[int]:
        names = self._annotations.class_counts(inputs)
        for index in self._review.flagged(self._record):
            if inputs[index]:
                names.subtract(self._place(index).dropped)
        counts: Counter[int] = Counter()
        for name, id_ in self._ids.items():
            if id_ is not None:
                counts[id_] += names[name]
        return counts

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
