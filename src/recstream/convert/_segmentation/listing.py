"""Pairs each mask with its image."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from recstream._message import Option
from recstream.convert._files.explorer import Document
from recstream.convert._files.matching import IMAGE_SUFFIX, file_key
from recstream.convert._files.names import Index, Names
from recstream.convert._files.pairing import UNPAIRED, Folders, paired_by_folder
from recstream.convert._files.scan import Scan
from recstream.convert._files.split import read_split
from recstream.convert._files.stamps import unchanged
from recstream.convert._report import Finding
from recstream.errors import SourceError

_USUAL_SUFFIX = "_mask"
_SUFFIXES = Option("mask_suffix", "TEXT") + " and " + Option("image_suffix", "TEXT")
_PNG = re.compile(rb"(?i)\.png\Z")
_NO_MASK = "images with no mask, not written"


class Pairs:
    """Lists one input per mask.

    If a mask has no image, `images` holds the mask's own name, and `errors` has an entry for it.
    """

    def __init__(
        self,
        images: Scan,
        masks: Scan,
        endings: tuple[str | None, str | None],
        split: Document | None,
    ) -> None:
        """`endings` holds the stem suffixes that the user gave for the images and for the masks."""
        way = max(_ways(images, masks, *endings), key=lambda way: (way.pairs != UNPAIRED).sum())
        self._all_images, all_masks, stems, pairs, folders = way
        if (pairs == UNPAIRED).all():
            raise SourceError(
                f"no mask in {masks.root} (such as {all_masks.text(0)}) is named after an image in "
                f"{images.root} (such as {self._all_images.text(0)}). If their names end "
                "differently, say how with " + _SUFFIXES
            )
        if masks.root != images.root and len(all_masks) < len(masks.names):
            taken = Index(all_masks)
            masks.ignore("not named as masks", (n for n in masks.names if not taken.find(n)))
        self.notes = folders.notes("masks")
        self._unused = pairs == UNPAIRED if split is None else np.zeros(0, bool)
        image_of = np.full(len(all_masks), UNPAIRED, np.int32)
        image_of[pairs[pairs != UNPAIRED]] = np.flatnonzero(pairs != UNPAIRED)

        self.images, self.masks = Names(), Names()
        self.errors: dict[int, tuple[str, str]] = {}  # the bad file and the reason, by input
        self._findings: list[Finding] = []
        wanted: Iterable[int] = range(len(all_masks))
        if split is not None:
            wanted = self._members(split, stems)
        for mask in wanted:
            name, image = all_masks[mask], int(image_of[mask])
            if image == UNPAIRED:
                stem = file_key(stems[mask], suffix=False, case=True)
                reason = f"it has no image: none, or more than one, is named {stem}.*"
                self.errors[len(self.masks)] = str(masks.root / os.fsdecode(name)), reason
            self.images.add(name if image == UNPAIRED else self._all_images[image])
            self.masks.add(name)

    def findings(self) -> Iterator[Finding]:
        yield from self._findings
        for image in np.flatnonzero(self._unused).data:
            yield Finding(_NO_MASK, self._all_images.text(image))

    def _members(self, path: Document, masks: Names) -> list[int]:
        with unchanged(path):
            split = read_split(path, masks, "mask")
        self._findings = split.findings
        for reason in split.errors:
            self.errors[len(self.masks)] = str(path), reason
            self.images.add(b"")
            self.masks.add(b"")
        return sorted(split.members)


class _Way(NamedTuple):
    images: Names
    masks: Names
    stems: Names  # the masks' names without their ending
    pairs: NDArray[np.int32]
    folders: Folders


def _ways(images: Scan, masks: Scan, of_images: str | None, of_masks: str | None) -> list[_Way]:
    """Returns the candidate pairings of images and masks.

    If the user gave a mask suffix, only that suffix is tried. Otherwise both "_mask" and no suffix
    are tried. The images and masks may share a folder, or the mask folder may be inside the image
    folder.
    """
    for scan in (images, masks):
        if not scan.names:
            raise scan.nothing_found()
    is_shared = os.path.normpath(images.root) == os.path.normpath(masks.root)
    inside = b"\0"
    if masks.root.is_relative_to(images.root):
        inside = os.fsencode(masks.root.relative_to(images.root).as_posix() + "/")
    ways, image_ending = [], _ending(of_images or "")
    for ending in (of_masks,) if of_masks else (_USUAL_SUFFIX, ""):
        pattern = _ending(ending)
        is_mask = (pattern if ending or not is_shared else _PNG).search
        own = _listed(filter(is_mask, masks.names))
        others = _listed(
            name
            for name in images.names
            if not (is_mask(name) if is_shared else name.startswith(inside))
        )
        if own and others:
            stems = _listed(pattern.sub(b"", name) for name in own) if ending else own
            trimmed = _listed(image_ending.sub(b"", n) for n in others) if of_images else others
            ways.append(_Way(others, own, stems, *paired_by_folder(trimmed, stems)))
    if not ways:
        raise SourceError(
            f"the masks in {masks.root} cannot be told apart from the images; give them a folder "
            "of their own, or say how their names end with " + Option("mask_suffix", "TEXT")
        )
    return ways


def _ending(text: str) -> re.Pattern[bytes]:
    return re.compile(os.fsencode(rf"(?i){re.escape(text)}(?={IMAGE_SUFFIX}\Z)"))


def _listed(names: Iterable[bytes]) -> Names:
    listed = Names()
    listed.extend(b"", names)
    return listed
