"""Collects the masks, keypoints and captions of COCO annotations in temporary files."""

from __future__ import annotations

import json
import re
from array import array
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

from recstream._fields.keypoints import MOST_POINTS
from recstream._message import Option
from recstream.convert._boxes.annotations import Annotations
from recstream.convert._boxes.shapes import NOWHERE, Shapes, Shelf, unwritten
from recstream.convert._classes.names import clean
from recstream.convert._files.archive import Scratch
from recstream.convert._files.explorer import Document
from recstream.errors import SourceError

# Masks make up most of a file, so they are replaced before the JSON parser sees their numbers. The
# quote before the colon proves that a match is not inside a string.
_MASK = re.compile(
    rb"""
    "segmentation" \s*:\s* (?:
        ( \[\s*\[\s* \d [0-9.,\[\] \t\r\n]* \] )
        | \{\s* "counts" \s*:\s* \[[\d,\s]*\] \s*,\s* "size" \s*:\s* \[[\d,\s]*\] \s*\}
    ) (?=\s*(?:\}|,\s*"))
    """,
    re.VERBOSE,
)
_BREAKS = bytes.maketrans(b"\t\r\n", b"   ")


class CocoShapes:
    """Collects masks and keypoints. `masks` and `keypoints` say which the user asked for."""

    def __init__(self, scratch: Scratch, masks: bool, keypoints: bool) -> None:
        self._wanted = {"masks": masks, "keypoints": keypoints}
        self._shapes = Shapes(Shelf(scratch()), masks) if masks or keypoints else None
        self._counts: Counter[str] = Counter()
        self._names: dict[str, list[str]] = {}  # the keypoint names of each category
        self._most_points = 0

    def thin(self, piece: bytes) -> bytes:
        """Replaces the masks in a piece of JSON text, so that the piece parses faster.

        If masks are wanted, polygons become a string that is parsed when it is used.
        """
        return _MASK.sub(_quoted if self._wanted["masks"] else b'"segmentation":true', piece)

    def add_category(self, name: str, entry: Mapping[str, Any]) -> None:
        if isinstance(names := entry.get("keypoints"), list) and names:
            self._names[name] = [clean(str(each)) for each in names]

    def put(self, entry: Mapping[str, Any]) -> int:
        """Stores an annotation's mask and keypoints. Returns their offset."""
        mask, points = entry.get("segmentation"), entry.get("keypoints")
        self._counts["masks"] += bool(mask)
        self._counts["keypoints"] += bool(points)
        if self._shapes is None:
            return NOWHERE
        if isinstance(points, list):
            self._most_points = max(self._most_points, len(points) // 3)
        if mask and self._wanted["masks"] and not isinstance(mask, str):
            mask = json.dumps(mask, default=float)
        return self._shapes.put(
            mask if mask and self._wanted["masks"] else None,
            json.dumps(points, default=float) if points and self._wanted["keypoints"] else None,
        )

    def settle(self, path: Document) -> Shapes | None:
        for what, is_wanted in self._wanted.items():
            if is_wanted and not self._counts[what]:
                usual = "person_keypoints" if what == "keypoints" else "instances"
                raise SourceError(
                    f"{path} has no {what}; give a file that has them, such as "
                    f"{usual}_train2017.json, or leave out " + Option(what, True)
                )
        if self._shapes and self._wanted["keypoints"]:
            self._settle_keypoints(self._shapes, path)
        return self._shapes

    def notes(self) -> Iterator[str]:
        return unwritten(self._counts, self._wanted, "annotation")

    def _settle_keypoints(self, shapes: Shapes, path: Document) -> None:
        """Gives every box the keypoints of all categories, merging those with the same name."""
        numbers: dict[tuple[str, int], int] = {}
        places: dict[str, list[int]] = {}
        for category, names in self._names.items():
            seen: Counter[str] = Counter()
            places[category] = own = []
            for name in names:
                own.append(numbers.setdefault((name, seen[name]), len(numbers)))
                seen[name] += 1
        count = len(numbers) or self._most_points
        if not 0 < count <= MOST_POINTS:
            raise SourceError(
                f"{path} has {count:,} keypoints for a box, but a box must have 1 to "
                f"{MOST_POINTS:,}, each as x, y and visibility"
            )
        shapes.keypoints, shapes.places = [name for name, _ in numbers] or count, places


class Captions:
    """The captions of each image, in file order."""

    def __init__(self, scratch: Scratch, annotations: Annotations) -> None:
        self._shelf = Shelf(scratch())
        # The offset of each image's last caption. Each caption links to the previous one.
        self._latest = array("q", [NOWHERE]) * len(annotations)

    @property
    def crc32c(self) -> int:
        return self._shelf.crc32c

    def add(self, image: int, text: str) -> None:
        self._latest[image] = self._shelf.put(json.dumps([self._latest[image], text]).encode())

    def has(self, image: int) -> bool:
        return self._latest[image] != NOWHERE

    def __call__(self, image: int) -> list[str]:
        texts, offset = [], self._latest[image]
        while offset != NOWHERE:
            offset, text = json.loads(self._shelf.get(offset))
            texts.append(text)
        return texts[::-1]


def _quoted(mask: re.Match[bytes]) -> bytes:
    return b'"segmentation":"%s"' % mask[1].translate(_BREAKS) if mask[1] else mask[0]
