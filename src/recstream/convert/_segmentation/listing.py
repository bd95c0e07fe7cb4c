"""Pairs each mask with its image."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator

import numpy as np

from recstream._message import Option
from recstream.convert._files.explorer import Document
from recstream.convert._files.matching import IMAGE_SUFFIX, file_key
from recstream.convert._files.names import Names
from recstream.convert._files.pairing import UNPAIRED, paired_by_folder
from recstream.convert._files.scan import Scan
from recstream.convert._files.split import read_split
from recstream.convert._files.stamps import unchanged
from recstream.convert._report import Finding
from recstream.errors import SourceError

_USUAL_SUFFIX = "_mask"
_NO_MASK = "images with no mask, not written"


class Pairs:
    """An input for each mask. One with no image has its own name in `images`, and an error."""

    def __init__(self, images: Scan, masks: Scan, suffix: str | None, split: Document | None):
        ending = re.compile(
            os.fsencode(rf"(?i){re.escape(suffix or _USUAL_SUFFIX)}(?={IMAGE_SUFFIX}\Z)")
        )
        self._all_images, all_masks = _told_apart(images, masks, ending, suffix is not None)
        pairs, folders = paired_by_folder(self._all_images, all_masks, lambda n: ending.sub(b"", n))
        if (pairs == UNPAIRED).all():
            raise SourceError(
                f"no mask in {masks.root} (such as {all_masks.text(0)}) is named after an image in "
                f"{images.root} (such as {self._all_images.text(0)}). If their names end "
                "differently, pass " + Option("mask_suffix", "TEXT")
            )
        self.notes = folders.notes("masks")
        self._unused = pairs == UNPAIRED if split is None else np.zeros(0, bool)
        image_of = np.full(len(all_masks), UNPAIRED, np.int32)
        image_of[pairs[pairs != UNPAIRED]] = np.flatnonzero(pairs != UNPAIRED)

        self.images, self.masks = Names(), Names()
        self.errors: dict[int, tuple[str, str]] = {}  # the file at fault, and why
        self._findings: list[Finding] = []
        wanted: Iterable[int] = range(len(all_masks))
        if split is not None:
            wanted = self._members(split, _listed(ending.sub(b"", name) for name in all_masks))
        for mask in wanted:
            name, image = all_masks[mask], int(image_of[mask])
            if image == UNPAIRED:
                stem = file_key(ending.sub(b"", name), suffix=False, case=True)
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


def _told_apart(
    images: Scan, masks: Scan, ending: re.Pattern[bytes], is_stated: bool
) -> tuple[Names, Names]:
    """The two may share a folder, or the images' may hold that of the masks."""
    for scan in (images, masks):
        if not scan.names:
            raise scan.nothing_found()
    is_shared = os.path.normpath(images.root) == os.path.normpath(masks.root)
    is_marked = is_stated or any(map(ending.search, masks.names))

    def is_mask(name: bytes) -> bool:
        return bool(ending.search(name)) if is_marked else name.lower().endswith(b".png")

    own = _listed(filter(is_mask, masks.names)) if is_marked or is_shared else masks.names
    others = images.names
    if is_shared:
        others = _listed(name for name in images.names if not is_mask(name))
    elif masks.root.is_relative_to(images.root):
        inside = os.fsencode(masks.root.relative_to(images.root).as_posix() + "/")
        others = _listed(name for name in images.names if not name.startswith(inside))
    if not own or not others:
        raise SourceError(
            f"nothing tells the masks in {masks.root} from the images; give them a folder of their "
            "own, or say how their names end with " + Option("mask_suffix", "TEXT")
        )
    return others, own


def _listed(names: Iterable[bytes]) -> Names:
    listed = Names()
    listed.extend(b"", names)
    return listed
