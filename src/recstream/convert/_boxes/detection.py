"""Turns annotated images into records in the Object Detection API's layout."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from recstream import Array, Boxes, RecordError, RecordWriter
from recstream._fields.box_forms import FEW_PIXELS
from recstream._formats.base import Format
from recstream._message import Option
from recstream._wording import counted, printable
from recstream.convert._boxes.annotations import Annotations
from recstream.convert._boxes.placing import (
    described,
    frame_of,
    in_pixels,
    reading,
    repaired,
    turn_between,
    turned,
)
from recstream.convert._boxes.review import Review
from recstream.convert._boxes.shapes import Fault, View
from recstream.convert._classes.ids import DROPPED, Classes
from recstream.convert._classes.label_map import FILE_NAME
from recstream.convert._classes.names import DROP, KEEP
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
from recstream.convert._files.digests import fingerprint, whole_digest
from recstream.convert._files.explorer import File
from recstream.convert._files.stamps import Stamps
from recstream.convert._report import Finding, some
from recstream.errors import SourceError, UsageError

_NO_BOXES = "images with no boxes, kept"
_SCALED = "images annotated at another size, with their boxes scaled"
_BACKGROUND = "a class has the id 0, which most detectors take for the background"
_NORMALIZED = Option("normalized", True)


def require_format_for_boxes(format: Format) -> None:
    if not format.traits.ragged_lists:
        cure = use_a_format(lambda other: other.traits.ragged_lists)
        raise UsageError(f"{format.title} cannot hold boxes; " + cure)


class _Placed(NamedTuple):
    boxes: list[tuple[Any, ...]]  # in pixels of the stored image, before any resizing
    findings: list[Finding]
    dropped: list[str]  # the class of each dropped box


class Detection(Source):
    """The source that all detection converters use.

    If `blames_images` is set, an annotation error names the image instead of the annotation file.
    """

    count: int
    files: Files
    schema: dict[str, Any]
    notes: list[str]
    blames_images = False
    counted = "box"
    _review: Review
    _stamps: Stamps  # detects images that change after their boxes were listed

    def __init__(
        self, annotations: Annotations, classes: Classes, request: Request, notes: Iterable[str]
    ) -> None:
        require_format_for_boxes(format := request.format)
        if not classes.ids:
            raise SourceError(f"{annotations.origins} has no boxes, so there are no classes")
        _require_their_unit(annotations)
        self.count, self.fingerprint = len(annotations), annotations.fingerprint()
        self.classes = classes
        names, ids = annotations.names, annotations.source_ids
        self.files = Files(annotations.tree, names, range(self.count), ids, annotations.digest)
        self.attachments = {FILE_NAME: classes.as_label_map()}
        self.listing_findings = annotations.findings
        self._annotations = annotations
        self._image = request.image.field(format)
        self._exif = request.image.exif and self._image.exif  # None unless the user chose it
        self._ids = {name: classes.find(name) for name in annotations.class_names}
        why = {name: classes.why_unknown(name) for name, id_ in self._ids.items() if id_ is None}
        unknown = {image: why[name] for image, name in annotations.images_with(why)}
        self._errors = unknown | annotations.errors
        self._unknown = list(why) if request.writer.skip and classes.lacking is None else []
        self._captions: Callable[[int], list[str]] | None = None
        # The height, width and EXIF orientation of each image that was opened. Findings are
        # recomputed from these instead of stored, because every box of a large source may have a
        # finding.
        self._headers = np.zeros((self.count, 3), np.int32)

        # Per-box text, like class names, is omitted if the format has no standard layout for it.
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
        if left_out := self._count_left_out():
            self.notes.append(f"left out by class: {counted(left_out, 'box')}; every image is kept")
        shapes = annotations.shapes
        self.schema = {
            "image/encoded": self._image,
            "image/format": "bytes",
            "image/filename": "bytes",
            "image/source_id": "bytes",
            "image/key/sha256": "bytes",
            "image/height": "int64",
            "image/width": "int64",
            "image/object": Boxes(
                classes.ids,
                image="image/encoded",
                extra=extra,
                masks=bool(shapes and shapes.masks),
                keypoints=shapes.keypoints if shapes else None,
            ),
        }

    def add_captions(self, captions: Callable[[int], list[str]], digest: str) -> None:
        self._captions, self.fingerprint = captions, fingerprint(self.fingerprint, digest)
        self.schema["image/caption"] = Array("str", (None,))

    def write(self, writer: RecordWriter, chunks: Iterable[Indexes]) -> None:
        def watched(index: int, file: File) -> dict[str, Any]:
            with self._stamps.blamed([index]):
                record = self._record(index, file)
            record["image/encoded"] = self._stamps.watched(file, index)
            return record

        self.files.feed(writer, each(chunks), watched)

    def doubts(self) -> Iterator[str]:
        if self._unknown and self.classes:
            images = {image for image, _ in self._annotations.images_with(self._unknown)}
            yield printable(
                f"{len(images):,} of the {counted(self.count, 'image')} will be skipped, with all "
                f"their boxes, for classes that are not in {self.classes.origin} "
                f"({some(self._unknown)}). To leave out only those boxes, pass "
                + Option(KEEP, "NAMES")
                + " or "
                + Option(DROP, "NAMES")
            )

    def watch(self, chunks: Iterable[Indexes]) -> None:
        files, own = self.files, mask_of(self.count, chunks)
        self._review = Review(own)
        self._stamps = Stamps(
            self.count, lambda n: files.tree.on_disk(files[n]) if own[n] else None
        )

    def known_errors(self) -> Iterator[RecordError]:
        return map(self._error, sorted(self._errors))

    def findings(self) -> Iterator[Finding]:
        for index in self._review.flagged(self._record, self.files):
            yield from self._place(index).findings

    def strata(self) -> Strata:
        assert self.classes
        edited = list(map(self.classes.edit, self._annotations.class_names))
        numbers = {name: n for n, name in enumerate(filter(None, dict.fromkeys(edited)))}
        least, most = self._annotations.class_bounds([numbers.get(n or "", -1) for n in edited])
        names = dict(enumerate(numbers))
        if len(mixed := np.flatnonzero(least != most)):
            image = self._annotations.names.text(first := int(mixed[0]))
            both = f"{names[least[first]]!r} and {names[most[first]]!r}"
            problem = f" needs one class in each input, and {image} has {both}; drop that option"
            raise UsageError(Option("stratify") + printable(problem))
        return Strata(most, {-1: "", **names})

    def class_counts(self, inputs: NDArray[np.bool_]) -> Counter[int]:
        names = self._annotations.class_counts(inputs)
        for index in self._review.flagged(self._record, self.files):
            if inputs[index]:
                names.subtract(self._place(index).dropped)
        counts: Counter[int] = Counter()
        for name, id_ in self._ids.items():
            if id_ is not None:
                counts[id_] += names[name]
        return counts

    def _count_left_out(self) -> int:
        """Counts the boxes of the classes that the user drops."""
        if not (names := [name for name, id_ in self._ids.items() if id_ == DROPPED]):
            return 0
        boxes = self._annotations.class_counts(np.ones(self.count, bool))
        return sum(boxes[name] for name in names)

    def _error(self, index: int) -> RecordError:
        annotations = self._annotations
        source = annotations.origins / annotations.origin(index)
        neighbour = (index + 1) % self.count
        is_shared = neighbour != index and annotations.origin(neighbour) == annotations.origin(
            index
        )
        if self.blames_images or (is_shared and index not in annotations.errors):
            source = annotations.tree.path / annotations.names.text(index)
        return RecordError(self._errors[index], source=str(source))

    def _record(self, index: int, path: File) -> dict[str, Any]:
        if index in self._errors:
            raise self._error(index)
        with reading(path):
            facts = self._image.inspect(path)  # first, because it rejects pipes and huge files
            self._headers[index] = *facts.size, facts.orientation
            placed = self._place(index)
            digest = whole_digest(path).encode()
        self._review.mark(index, bool(placed.findings))
        return {
            "image/encoded": path,  # pass the path so that an error can name the file
            "image/format": facts.stored_format.lower().encode(),
            "image/filename": self.files[index],
            "image/source_id": b"%d" % self._annotations.source_ids[index],
            "image/key/sha256": digest,
            "image/height": facts.stored_size[0],
            "image/width": facts.stored_size[1],
            "image/object": placed.boxes,
            **({"image/caption": self._captions(index)} if self._captions else {}),
        }

    def _place(self, index: int) -> _Placed:
        annotations = self._annotations
        boxes, file = annotations.boxes(index), annotations.origin(index)
        image = annotations.names.text(index)
        if not boxes:
            return _Placed([], [Finding(_NO_BOXES, file, image)], [])
        placed = _Placed([], [], [])
        if not (boxes := [box for box in boxes if self._ids[box.name] != DROPPED]):
            return placed
        view = self._view(index, placed.findings)
        for box in boxes:
            corners = in_pixels(box.corners, view.drawn) if view.is_normalized else box.corners
            fractions, kinds = repaired(corners, view.drawn, box.angle)
            faults: list[Fault] = [(kind, "") for kind in kinds]
            if fractions is None:
                placed.dropped.append(box.name)
            else:
                fractions = turned(fractions, view.orientation)
                values = list(compress(box.extra, self._kept))
                if shapes := annotations.shapes:
                    values += shapes.placed(box.shape, box.name, fractions, view, faults)
                sides = in_pixels(fractions, view.stored)
                placed.boxes.append((self._ids[box.name], sides, *values))
            for kind, why in faults:
                detail = f"{image}: {described(box.name, box.corners, view.drawn)}"
                placed.findings.append(Finding(kind, file, f"{detail}: {why}" if why else detail))
        return placed

    def _view(self, index: int, findings: list[Finding]) -> View:
        annotations = self._annotations
        height, width, orientation = self._headers[index].tolist()
        size = height, width
        frame = frame_of(size, orientation, annotations.declared_size(index), self._exif)
        if frame.scaled:
            sizes = f"annotated {frame.size[1]:g} wide and {frame.size[0]:g} high"
            own = size[0] if frame.upright and orientation >= 5 else size[1]
            detail = f"{annotations.names.text(index)}: {sizes}, but it is {own} wide"
            findings.append(Finding(_SCALED, annotations.origin(index), detail))
        upright = self._image.exif == "apply"
        turn = turn_between(frame.upright, upright, orientation)
        stored = (width, height) if upright and orientation >= 5 else size
        return View(frame.size, annotations.normalized, turn, stored)


def _require_their_unit(annotations: Annotations) -> None:
    """Raises `SourceError` if all boxes seem to be in the wrong unit (pixels or fractions).

    A few such boxes are only findings.
    """
    if (reach := annotations.reach()) is None:
        return
    least, most = reach
    where = f"every box in {annotations.origins / annotations.origin(0)}"
    if annotations.origin(0) != annotations.origin(len(annotations) - 1):
        where = f"every box in {annotations.origins}"
    if not annotations.normalized and most <= FEW_PIXELS:
        raise SourceError(
            f"{where} ends within {FEW_PIXELS} pixels of its image's corner. If its numbers are "
            "fractions of the image, pass " + _NORMALIZED
        )
    if annotations.normalized and least > FEW_PIXELS:
        is_fixed = annotations.is_always_normalized
        raise SourceError(
            f"{where} has a number above {FEW_PIXELS}, and fractions run from 0 to 1. If they are "
            "pixels, " + ("divide them by the size" if is_fixed else "leave out " + _NORMALIZED)
        )
