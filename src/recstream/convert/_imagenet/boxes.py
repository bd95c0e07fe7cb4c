"""ImageNet's boxes. Some images have an XML file, which is read when the image is written."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

import numpy as np

from recstream import Image, RecordError
from recstream.convert._boxes.placing import (
    NO_BOX,
    Corners,
    Size,
    described,
    frame_of,
    reading,
    repaired,
    turn_between,
    turned,
)
from recstream.convert._boxes.review import Review, passing_over_a_bad_input
from recstream.convert._boxes.voc_xml import Malformed, read_annotation
from recstream.convert._engine import Indexes, mask_of
from recstream.convert._files.digests import fingerprint
from recstream.convert._files.explorer import File
from recstream.convert._files.pairing import UNPAIRED, none_paired, paired
from recstream.convert._files.paths import PathLike
from recstream.convert._files.scan import Scan
from recstream.convert._files.stamps import Stamps
from recstream.convert._images.classification import Labelled
from recstream.convert._report import Finding
from recstream.errors import SourceError

_UNREAD = "box files that cannot be read, with their images kept"
_NO_SIZE = "box files with no size, for which the image's was used"
_OTHER_CLASS = "boxes of another class than their image, dropped"
_NO_IMAGE = "box files with no image"


class ImagenetBoxes:
    """Reads the box files.

    An image is identified by its index in `images.names`. Findings name files relative to
    `xml.root`.
    """

    def __init__(self, xml: Scan, images: Scan, listed: Labelled, field: Image) -> None:
        if not xml.names:
            raise xml.nothing_found()
        assert listed.classes is not None and listed.labels is not None
        self._xml, self._images, self._field = xml, images, field
        self._classes, self._labels = listed.classes, listed.labels
        xml.tree.set_aside(xml.names)
        self._sizes: dict[int, Size] = {}  # image sizes, for box files that declare no size
        self._pairs = paired(images.names, xml.names)
        self._pairs[: listed.images.start] = UNPAIRED
        self.count = int(np.count_nonzero(self._pairs != UNPAIRED))  # images that have a box file
        if not self.count:
            raise SourceError(none_paired(xml, images, listed.images.start))
        self.fingerprint = fingerprint(self._pairs.astype("<i4", copy=False).data, xml.names)

    def watch(self, images: Iterable[Indexes]) -> None:
        """Starts watching for changes to those images that have a box file, and to their files."""
        pairs, xml, scan = self._pairs.data, self._xml, self._images
        own = mask_of(len(pairs), images) & (self._pairs != UNPAIRED)
        self._review = Review(own)
        self._xml_stamps = Stamps(len(own), lambda n: xml.path(pairs[n]) if own[n] else None)
        self._image_stamps = Stamps(
            len(own), lambda n: scan.tree.on_disk(scan.names[n]) if own[n] else None
        )

    def with_boxes(self, image: int, file: File) -> tuple[PathLike, list[Corners]]:
        """Returns the image and its boxes for a record. Runs on a worker thread.

        Raises an `Exception` only if the image is a bad input.
        """
        with self._xml_stamps.unchanged([image]), self._image_stamps.blamed([image]):
            return self._image_stamps.watched(file, image), self._boxes(image, file)

    def findings(self) -> Iterator[Finding]:
        for image in self._review.flagged(self._look, None):
            with passing_over_a_bad_input():  # the image may have gone bad since it was written
                yield from self._read(image, None)[2]

    def listing_findings(self) -> Iterator[Finding]:
        unused = np.ones(len(self._xml.names), bool)
        unused[self._pairs[self._pairs != UNPAIRED]] = False
        for index in np.flatnonzero(unused):
            yield Finding(_NO_IMAGE, self._xml.names.text(int(index)))

    def _boxes(self, image: int, file: File) -> list[Corners]:
        """Returns the boxes as fractions of the stored image."""
        boxes, declared = self._look(image, file)
        if not boxes:
            return boxes
        size, orientation = self._header(image, file)
        if orientation == 1:
            return boxes
        stored_upright = self._field.exif == "apply"
        try:
            upright = frame_of(size, orientation, declared, self._field.exif).upright
        except RecordError:  # the size matches neither frame, which is normal in ImageNet
            return boxes
        return [turned(box, turn_between(upright, stored_upright, orientation)) for box in boxes]

    def _look(self, image: int, file: File | None) -> tuple[list[Corners], Size | None]:
        boxes, declared, findings = self._read(image, file)
        self._review.mark(image, bool(findings))
        return boxes, declared

    def _read(
        self, image: int, picture: File | None
    ) -> tuple[list[Corners], Size | None, list[Finding]]:
        """Returns the usable boxes as fractions, the size that the file declares, and findings."""
        if (index := int(self._pairs[image])) == UNPAIRED:
            return [], None, []
        file = self._xml.names.text(index)
        try:
            annotation = read_annotation(self._xml.tree.document(self._xml.names[index]))
        except Malformed as problem:
            return [], None, [Finding(_UNREAD, file, str(problem))]
        boxes, findings, size = [], [], annotation.size
        if size is None:
            if picture is not None or image not in self._sizes:
                header = self._header(image, picture)
                self._sizes[image] = frame_of(*header, None, self._field.exif).size
            size = self._sizes[image]
            findings.append(Finding(_NO_SIZE, file))
        for number, (name, corners, *_, angle) in enumerate(annotation.objects, 1):
            if corners is None:
                findings.append(Finding(NO_BOX, file, f"object {number} {name}".strip()))
                continue
            # Keep a box whose name is not a class: some ImageNet files use words, not synsets.
            other = self._classes.find(name) not in (None, self._labels[image])
            box, kinds = (None, [_OTHER_CLASS]) if other else repaired(corners, size, angle)
            findings += (Finding(kind, file, described(name, corners, size)) for kind in kinds)
            boxes += [box] if box else []
        return boxes, annotation.size, findings

    def _header(self, image: int, file: File | None) -> tuple[Size, int]:
        path = file or self._images.tree.file(self._images.names[image])
        with reading(path):
            facts = self._field.inspect(path)
        return facts.size, facts.orientation
