"""Annotated images, to records in the Object Detection API's layout."""

from __future__ import annotations

import hashlib
import os
from collections import Counter
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import compress
from typing import Any

import numpy as np

from recstream import Boxes, Image, RecordError, RecordWriter
from recstream.convert._annotations import Annotations
from recstream.convert._classes import Classes
from recstream.convert._errors import SourceError
from recstream.convert._frames import frame_of
from recstream.convert._label_map import label_map
from recstream.convert._order import Indexes
from recstream.convert._repair import described, repaired, turned
from recstream.convert._source import Finding, Source, each
from recstream.errors import _machine_failure, _UsageError

_NO_BOXES = "images with no boxes, kept"
_SCALED = "images annotated at another size, with their boxes scaled"
_AT_ONCE = 1024


class Detection(Source):
    """`exif` is None unless the user chose it. `image` applies it, or else turns images upright."""

    counted = "box"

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
        if format == "idx":
            raise _UsageError('IDX cannot hold boxes; use format="tfrecord" or format="hdf5"')
        if not classes.ids:
            raise SourceError(f"no box is in {annotations.origins}, so there are no classes")
        self.converter = converter
        self.count = len(annotations)
        self.fingerprint = annotations.fingerprint()
        self.classes = classes
        self.attachments = {"label_map.pbtxt": classes.label_map or label_map(classes.ids)}
        self._annotations = annotations
        self._image = image
        self._exif = exif and exif.lower()
        self._notes = list(notes)
        self._ids = {name: classes.find(name) for name in annotations.class_names}
        self._errors = self._unknown_classes(classes) | annotations.errors
        # What `_place` has found, for the images that it has seen.
        self._seen = np.zeros(self.count, bool)
        self._found: dict[int, list[Finding]] = {}
        self._dropped: dict[int, list[str]] = {}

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
        writer.write_many(each(chunks), self._record)

    def known_errors(self) -> Iterator[RecordError]:
        return map(self._error, sorted(self._errors))

    def findings(self) -> Iterator[Finding]:
        unseen = np.flatnonzero(~self._seen)  # since an earlier run wrote them
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            for start in range(0, len(unseen), _AT_ONCE):
                list(pool.map(self._review, unseen[start : start + _AT_ONCE].tolist()))
        yield from self._annotations.findings
        for index in sorted(self._found):
            yield from self._found[index]

    def class_counts(self, rejected: Indexes) -> Counter[int]:
        names: Counter[str] = Counter()
        for index in np.delete(np.arange(self.count), rejected).tolist():
            names.update(box.name for box in self._annotations.boxes(index))
            names.subtract(self._dropped.get(index, ()))
        counts: Counter[int] = Counter()
        for name, count in names.items():
            counts[self._ids[name] or 0] += count
        return counts

    def notes(self) -> list[str]:
        assert self.classes is not None
        if 0 not in self.classes.ids.values():
            return self._notes
        return [*self._notes, "a class has the id 0, which most detectors take for the background"]

    def _unknown_classes(self, classes: Classes) -> dict[int, str]:
        unknown = (name for name, id_ in self._ids.items() if id_ is None)
        return {
            image: reason
            for name in unknown
            for reason in [classes.why_unknown(name)]
            for image in self._annotations.images_with(name)
        }

    def _error(self, index: int) -> RecordError:
        source = self._annotations.origins / self._annotations.origin(index)
        return RecordError(self._errors[index], source=str(source))

    def _record(self, index: int) -> dict[str, Any]:
        if index in self._errors:
            raise self._error(index)
        name = self._annotations.names[index]
        path = self._annotations.root / os.fsdecode(name)
        try:
            data = path.read_bytes()
            facts = self._image.inspect(data)
            boxes = self._place(index, facts.size, facts.orientation)
        except RecordError as error:
            raise RecordError(error.reason, source=str(path)) from error.__cause__
        except OSError as error:
            reason = f"cannot be read ({error.strerror}); check the folder of the images"
            raise RecordError(reason, source=str(path)) from error
        finally:
            self._seen[index] = True
        return {
            "image/encoded": path,  # read again, so that an error names the file
            "image/format": facts.stored_format.lower().encode(),
            "image/filename": name,
            "image/source_id": b"%d" % self._annotations.source_ids[index],
            "image/key/sha256": hashlib.sha256(data).hexdigest().encode(),
            "image/height": facts.stored_size[0],
            "image/width": facts.stored_size[1],
            "image/object": boxes,
        }

    def _review(self, index: int) -> None:
        try:
            self._record(index)
        except RecordError as error:  # the writer has it among the rejects
            if failure := _machine_failure(error):
                raise failure from None

    def _place(self, index: int, size: tuple[int, int], orientation: int) -> list[tuple[Any, ...]]:
        """The usable boxes, in the pixels of the image as it will be stored, but for resizing."""
        annotations = self._annotations
        boxes, file = annotations.boxes(index), annotations.origin(index)
        image = annotations.names.text(index)
        if not boxes:
            self._found[index] = [Finding(_NO_BOXES, file, image)]
            return []
        frame = frame_of(size, orientation, annotations.declared_size(index), self._exif)
        upright = self._image.exif == "apply"
        height, width = size[::-1] if upright and orientation >= 5 else size
        found = [Finding(_SCALED, file, image)] if frame.scaled else []
        placed, dropped = [], []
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
        if found:
            self._found[index], self._dropped[index] = found, dropped
        return placed
