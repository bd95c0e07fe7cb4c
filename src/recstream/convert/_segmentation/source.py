"""Turns images and their class masks into records in DeepLab's layout."""

from __future__ import annotations

import os
from collections.abc import Iterator
from typing import Any

import numpy as np

from recstream import Image, Mask, RecordError
from recstream._failures import BadValue
from recstream._fields.mask import indexes_in
from recstream._images.picture import Pixels
from recstream._images.pixels import turn_upright
from recstream._wording import first_few
from recstream.convert._boxes.placing import frame_of, reading, turn_between
from recstream.convert._classes.label_map import FILE_NAME
from recstream.convert._engine import Files, Request
from recstream.convert._engine.loading import Loaded, finding
from recstream.convert._files.digests import fingerprint
from recstream.convert._files.explorer import File, Tree
from recstream.convert._segmentation.classes import IGNORED, INDEXES, MaskClasses
from recstream.convert._segmentation.listing import Pairs

_IMAGE, _MASK = "image/encoded", "image/segmentation/class/encoded"
_NO_CLASS = "masks with an index that is no class, kept"
_ANY = Image()


class Segmentation(Loaded):
    """A source of images and masks. The report counts the records that contain each class."""

    def __init__(
        self, pairs: Pairs, images: Tree, masks: Tree, named: MaskClasses | None, request: Request
    ) -> None:
        self.count = len(pairs.images)
        self.fingerprint = fingerprint(pairs.images, pairs.masks, repr(sorted(pairs.errors)))
        self.files = Files(images, pairs.images, range(self.count), labels=self._mask_size)
        self.notes, self.listing_findings = pairs.notes, pairs.findings()
        self._pairs, self._masks = pairs, masks
        masks.set_aside(pairs.masks)
        self._image = request.image.field(request.format, describe=True)
        self._exif = request.image.exif and self._image.exif  # None unless the user chose it
        self.schema = {
            _IMAGE: self._image,
            "image/filename": "bytes",
            _MASK: Mask(image=_IMAGE),
            "image/segmentation/class/format": "bytes",
        }
        self._named = named
        if named:
            self.classes, self.notes = named.classes, [*self.notes, *named.notes]
            self.attachments = {FILE_NAME: named.classes.as_label_map()}
            if named.new is not None:
                self.fingerprint = fingerprint(self.fingerprint, named.new.astype("<u2").data)

    def known_errors(self) -> Iterator[RecordError]:
        return map(self._error, sorted(self._pairs.errors))

    def load(self, index: int, file: File) -> tuple[Any, list[int]]:
        if index in self._pairs.errors:
            raise self._error(index)
        path = self._masks.file(self._pairs.masks[index])
        mask: Any = path
        turn, counted = self._turn(file, path), list[int]()
        if turn != 1 or self.classes or not os.fspath(path).lower().endswith(".png"):
            try:
                with reading(path):
                    mask = turn_upright(indexes_in(path), turn)
            except BadValue as problem:
                raise RecordError(problem.reason, source=os.fspath(path)) from problem.__cause__
        if self._named:
            mask, counted = _classified(mask, self._named)
        record = {_IMAGE: file, "image/filename": self.files[index], _MASK: mask}
        return record | {"image/segmentation/class/format": b"png"}, counted

    def _turn(self, image: File, mask: File) -> int:
        """Returns the EXIF orientation that maps the mask's frame to the stored image's frame."""
        with reading(image):
            facts = self._image.inspect(image)
        if facts.orientation == 1:
            return 1
        with reading(mask):
            size = _ANY.inspect(mask).size
        with reading(image):
            frame = frame_of(facts.size, facts.orientation, size, self._exif, "mask")
        return turn_between(frame.upright, self._image.exif == "apply", facts.orientation)

    def _mask_size(self, index: int) -> int:
        return self._masks.size(self._pairs.masks[index]) or 0

    def _error(self, index: int) -> RecordError:
        source, reason = self._pairs.errors[index]
        return RecordError(reason, source=source)


def _classified(mask: Pixels, named: MaskClasses) -> tuple[Pixels, list[int]]:
    """Returns the mask with the dataset's indexes, and the ids of the classes that it contains."""
    is_there = np.zeros(INDEXES if mask.itemsize > 1 else 256, bool)
    for row in range(0, len(mask), 64):  # in slices, because NumPy widens indexes to eight bytes
        is_there[mask[row : row + 64]] = True
    there = np.flatnonzero(is_there)
    if strange := [str(n) for n in there[~named.is_known[there]].tolist() if n != IGNORED]:
        finding(_NO_CLASS, first_few(strange))
    there = there[named.is_known[there]]
    if (new := named.new) is None:
        return mask, there.tolist()
    fits = new[there].max(initial=0) <= 255
    return (new.astype(mask.dtype) if fits else new)[mask], np.unique(new[there]).tolist()
