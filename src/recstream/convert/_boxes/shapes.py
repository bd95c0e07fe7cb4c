"""The masks and keypoints of a source's boxes, kept as JSON in a temporary file until needed."""

from __future__ import annotations

import json
import os
import threading
import weakref
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import IO, Any

import numpy as np

from recstream._core.crc import crc32c
from recstream._failures import BadValue
from recstream._fields.keypoints import Points, points_of
from recstream._fields.outline import Outline
from recstream._images.picture import check_size
from recstream._message import Option
from recstream._wording import counted
from recstream.convert._boxes.placing import Corners, Size, same_aspect, turned

NOWHERE = -1  # the offset used when nothing is stored

_NO_MASK = "boxes with no mask, which got their box as one"
_BAD_MASK = "masks that cannot be drawn, replaced by their box"
_ASTRAY = "masks that lie away from their box, kept"
_BAD_POINTS = "keypoints that cannot be read, stored as not labelled"
_HEAD = 8

Fault = tuple[str, str]  # the kind of a finding, and its reason


class Shelf:
    """A temporary file of byte strings. One thread stores them, then any thread may read them."""

    def __init__(self, file: IO[bytes]) -> None:
        self.crc32c = 0
        self._file, self._size = file, 0
        self._lock = threading.Lock()
        weakref.finalize(self, file.close)

    def put(self, data: bytes) -> int:
        """Appends the data and returns its offset."""
        offset, data = self._size, len(data).to_bytes(_HEAD, "little") + data
        self._size += self._file.write(data)
        self.crc32c = crc32c(data, self.crc32c)
        return offset

    def get(self, offset: int) -> bytes:
        with self._lock:
            self._file.seek(offset, os.SEEK_SET)
            return self._file.read(int.from_bytes(self._file.read(_HEAD), "little"))


@dataclass
class Shapes:
    """Stores the masks and keypoints of boxes. `masks` and `keypoints` say which to write.

    If a class has only some of the keypoints, `places` has their positions in the full list.
    """

    shelf: Shelf
    masks: bool
    keypoints: int | list[str] | None = None
    places: Mapping[str, Sequence[int]] = field(default_factory=dict)

    def put(self, mask: str | None, keypoints: str | None) -> int:
        """Stores one box's mask and keypoints, each given as JSON. Returns their offset."""
        if mask is None and keypoints is None:
            return NOWHERE
        return self.shelf.put(f"{mask or 'null'}\n{keypoints or 'null'}".encode())

    def placed(
        self, offset: int, name: str, box: Corners, view: View, faults: list[Fault]
    ) -> list[Any]:
        """Returns a box's mask and keypoints for `rs.Boxes`.

        `box` is in fractions of the stored image.
        """
        texts = [b"null"] * 2 if offset == NOWHERE else self.shelf.get(offset).rsplit(b"\n", 1)
        values: list[Any] = (
            [usable_mask(_parsed(texts[0]), box, view, faults)] if self.masks else []
        )
        if self.keypoints:
            values.append(self._points(texts[1], name, view, faults))
        return values

    def _points(self, text: bytes, name: str, view: View, faults: list[Fault]) -> Points:
        count = len(self.keypoints) if isinstance(self.keypoints, list) else self.keypoints or 0
        points, places = np.zeros((count, 3)), list(self.places.get(name, range(count)))
        own = usable_points(_parsed(text), len(places), faults)
        x, y = own[:, :2].T / np.reshape((1, 1) if view.is_normalized else view.drawn[::-1], (2, 1))
        x, y, _, _ = turned((x, y, x, y), view.orientation)
        points[places] = np.stack([x * view.stored[1], y * view.stored[0], own[:, 2]], axis=1)
        return points


@dataclass(frozen=True)
class View:
    """Maps the frame in which an image was annotated to the frame in which it is stored."""

    drawn: Size
    is_normalized: bool
    orientation: int  # the transform, as an EXIF orientation number
    stored: Size  # before any resizing


def usable_mask(value: Any, box: Corners, view: View, faults: list[Fault]) -> Outline:
    """Parses a mask from polygons or run lengths. Falls back to the box if it cannot be drawn."""
    try:
        outline = Outline.parse(value or [[]], view.is_normalized)
        if outline.runs is not None or any(map(len, outline.polygons)):
            size = outline.size or (round(view.drawn[0]), round(view.drawn[1]))
            check_size(*(min(side, 2**31) for side in size))
            if not same_aspect(size, view.drawn):
                raise BadValue(f"its runs are for an image {size[1]} wide and {size[0]} high")
            if outline.runs is None and not _meet(outline.on(size), size, view.orientation, box):
                faults.append((_ASTRAY, ""))
            return replace(outline, size=size, is_placed=True, orientation=view.orientation)
        faults.append((_NO_MASK, ""))
    except BadValue as problem:
        faults.append((_BAD_MASK, problem.reason))
    left, top, right, bottom = box
    return Outline.parse([[left, top, right, top, right, bottom, left, bottom]], True)


def usable_points(value: Any, count: int, faults: list[Fault]) -> Points:
    try:
        return points_of(value, count)
    except BadValue as problem:
        faults.append((_BAD_POINTS, problem.reason))
        return points_of(None, count)


def unwritten(counts: Mapping[str, int], wanted: Mapping[str, bool], noun: str) -> Iterator[str]:
    """Yields notes on masks and keypoints that the source has but the user did not ask for."""
    for what, is_wanted in wanted.items():
        if counts[what] and not is_wanted:
            are_in = f"the {what} of {counted(counts[what], noun)} are not written; pass "
            yield are_in + Option(what, True)


def _meet(polygons: list[Points], size: Size, orientation: int, box: Corners) -> bool:
    """Returns whether the polygons' bounding box touches `box`.

    Raises `BadValue` if no polygon has at least three points.
    """
    if not (polygons := [points for points in polygons if len(points) > 2]):
        raise BadValue("a polygon needs three points")
    points = np.concatenate(polygons) / size[::-1]
    (left, top), (right, bottom) = points.min(axis=0).tolist(), points.max(axis=0).tolist()
    left, top, right, bottom = turned((left, top, right, bottom), orientation)
    return left <= box[2] and box[0] <= right and top <= box[3] and box[1] <= bottom


def _parsed(text: bytes) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text
