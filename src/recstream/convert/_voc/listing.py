"""Reads the XML files of a VOC source and pairs each with its image."""

from __future__ import annotations

import os
from functools import cached_property
from pathlib import Path

import numpy as np

from recstream.convert._boxes.annotations import Annotations
from recstream.convert._boxes.placing import NO_BOX
from recstream.convert._boxes.voc_xml import Annotation, Malformed, read_annotation
from recstream.convert._files.matching import file_key
from recstream.convert._files.pairing import UNPAIRED, none_paired, paired_by_folder
from recstream.convert._files.scan import Scan
from recstream.convert._files.split import Split
from recstream.convert._files.stamps import Stamps
from recstream.convert._report import Finding, some
from recstream.errors import SourceError

_EXTRA = {"difficult": "int64", "truncated": "int64", "view": "bytes"}

_NO_ANNOTATION = "images with no annotation, not written"
_BY_FILENAME = "annotations paired with an image by their <filename>"
_NO_CLASS = "boxes with no class, dropped"
_UNREAD = "annotations outside the split that cannot be read"


class VocListing:
    """The listing of a VOC source.

    `class_names` covers every split, unless `all_classes` is False. An image's `source_id` is the
    position of its XML file among all the XML files, so no two splits share an id.
    """

    def __init__(
        self, src: Path, xml: Scan, images: Scan, split: Split | None, all_classes: bool
    ) -> None:
        self.annotations = Annotations(images.tree, src, _EXTRA)
        self.class_names: set[str] = set()
        self._xml, self._images = xml, images
        self._folder = xml.root.relative_to(src)
        pairs, self._folders = paired_by_folder(images.names, xml.names)
        self.notes = self._folders.notes("XML files")
        self._unused = pairs == UNPAIRED
        self._image_of = np.full(len(xml.names), UNPAIRED, np.int32)
        self._image_of[pairs[~self._unused]] = np.flatnonzero(~self._unused)

        wanted = range(len(xml.names)) if split is None else split.members
        needed = range(len(xml.names)) if all_classes else wanted
        with Stamps(len(xml.names), lambda n: xml.path(n) if n in needed else None).unchanged():
            for index in range(len(xml.names)):
                if index in needed:
                    self._read(index, index in wanted)
        if self._unused.all() and self.class_names:
            raise SourceError(none_paired(xml, images) + ", or names one in <filename>")
        findings = self.annotations.findings
        if split is None:
            unused = map(int, np.flatnonzero(self._unused))
            findings += (Finding(_NO_ANNOTATION, self._shown(image)) for image in unused)
        else:
            findings += split.findings
            for reason in split.errors:
                self._reject(str(split.path), reason)

    def _read(self, index: int, wanted: bool) -> None:
        name, findings = self._xml.names.text(index), self.annotations.findings
        file = (self._folder / name).as_posix()
        try:
            annotation = read_annotation(self._xml.tree.document(self._xml.names[index]))
        except Malformed as problem:
            if wanted:
                self._reject(file, str(problem))
            else:
                findings.append(Finding(_UNREAD, file, str(problem)))
            return
        self.class_names.update(o.name for o in annotation.objects if o.name and o.corners)
        if not wanted:
            return
        image = int(self._image_of[index])
        if image == UNPAIRED and (image := self._named(annotation.filename, name)) != UNPAIRED:
            self._unused[image] = False
            findings.append(Finding(_BY_FILENAME, file, self._images.names.text(image)))
        if image != UNPAIRED:
            self._add(index, file, annotation, image)
        else:
            self._reject(file, self._why_no_image(name, annotation))

    def _add(self, index: int, file: str, annotation: Annotation, image: int) -> None:
        annotations = self.annotations
        name = self._images.names.text(image)
        added = annotations.add_image(name, file, annotation.size or (0, 0), index)
        for number, box in enumerate(annotation.objects, 1):
            if box.corners and box.name:
                extra = box.difficult, box.truncated, box.pose.encode()
                annotations.add_box(added, box.name, box.corners, *extra, angle=box.angle)
            else:
                kind = _NO_CLASS if box.corners else NO_BOX
                annotations.findings.append(
                    Finding(kind, file, f"object {number} {box.name}".strip())
                )

    def _reject(self, file: str, reason: str) -> None:
        self.annotations.errors[self.annotations.add_image("", file)] = reason

    def _named(self, filename: str, xml: str) -> int:
        """Returns the only unpaired image with that name. Otherwise returns `UNPAIRED`."""
        found = self._spare(filename, xml)
        if len(found) > 1:
            found = [i for i in found if Path(self._images.names.text(i)).name == filename]
        return found[0] if len(found) == 1 else UNPAIRED

    def _why_no_image(self, name: str, annotation: Annotation) -> str:
        if len(rivals := self._spare(name, name)) > 1:
            names = some([self._images.names[image] for image in rivals])
            return f"its image could be any of {names}; name one in <filename>, or move the others"
        reason = f"it has no image: none is named {file_key(name, suffix=False, case=True)}.*"
        if annotation.filename and _key(annotation.filename) != _key(name):
            reason += (
                f", and its <filename> {annotation.filename[:200]} is missing or belongs to "
                "another XML file"
            )
        return reason

    def _spare(self, name: str, xml: str) -> list[int]:
        """Returns the unpaired images with that name, in folders that match the folder of `xml`."""
        return [
            image
            for image in self._unpaired.get(_key(name), ())
            if self._unused[image]
            and self._folders.agree(os.fsencode(xml), self._images.names[image])
        ]

    @cached_property
    def _unpaired(self) -> dict[str, list[int]]:
        by_key: dict[str, list[int]] = {}
        for image in np.flatnonzero(self._unused).tolist():
            by_key.setdefault(_key(self._images.names.text(image)), []).append(image)
        return by_key

    def _shown(self, image: int) -> str:
        """Returns the image's path relative to the source, or else to the image folder."""
        name, src = self._images.names.text(image), self.annotations.origins
        path = self._images.root / name
        return path.relative_to(src).as_posix() if path.is_relative_to(src) else name


def _key(name: str) -> str:
    return file_key(name.rpartition("/")[2], suffix=False)
