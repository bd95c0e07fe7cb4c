"""Finds the frame in which boxes were drawn, repairs them to fit it, and reports the repairs."""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from recstream import RecordError
from recstream._images.sources import name_of
from recstream._message import Advice, spelled, worded

Corners = tuple[float, float, float, float]  # xmin, ymin, xmax, ymax
Size = tuple[float, float]  # height, width

CLIPPED, REVERSED = "boxes clipped", "boxes with reversed corners, repaired"
NOT_NUMBERS, NO_AREA = "boxes that are not numbers, dropped", "boxes of zero area, dropped"
_OUTSIDE = "boxes outside their image, dropped"
_ROTATED = "rotated boxes, stored as the upright box that encloses them"
NO_BOX = "objects with no box, dropped"
_TINY = "boxes within the first pixel, kept; are they fractions, not pixels?"

# A box that reaches the edge may overshoot it by this much, because its width was rounded.
_ROUNDING = 1e-6
# Sides closer than this could round to the same float32, either as they are or after mirroring.
_NARROWEST = 2.0**-22
_SAY_WHICH = Advice(
    spelled(
        'pass {exif="apply"} if the annotation tool showed it upright, and else {exif="ignore"}'
    )
)
_SAME_ASPECT = 0.02


class Frame(NamedTuple):
    size: Size  # divide the coordinates by this size to get fractions
    upright: bool  # False if the boxes were drawn on the pixels in file order, ignoring EXIF
    scaled: bool  # True if the boxes were drawn on a larger or smaller copy


def frame_of(
    size: Size, orientation: int, declared: Size | None, exif: str | None, what: str = "boxes"
) -> Frame:
    """Decides whether an annotation was drawn on the upright image or on the pixels in the file.

    `size` is the size of the pixels in the file. Raises `RecordError` if neither frame matches the
    declared size, or if both do and `exif` does not choose one.
    """
    sizes = {False: size, True: size[::-1] if orientation >= 5 else size}
    fitting = [way for way in sizes if declared == sizes[way]] or [
        way for way in sizes if declared is None or same_aspect(declared, sizes[way])
    ]
    if declared is not None and not fitting:
        raise RecordError(
            f"its annotation is for an image {declared[1]:g} wide and {declared[0]:g} high, but "
            f"it is {size[1]} wide and {size[0]} high, so its {what} cannot be placed; "
            "correct the annotation, or restore the image"
        )
    if len(fitting) > 1 and orientation != 1 and exif is None:
        raise RecordError(
            f"it has EXIF orientation {orientation}, and nothing tells whether its {what} "
            f"{'were' if what.endswith('s') else 'was'} drawn on it upright or as it is stored; "
            + _SAY_WHICH
        )
    upright = fitting[0] if len(fitting) == 1 else exif != "ignore"
    return Frame(declared or sizes[upright], upright, declared not in (None, sizes[upright]))


@contextmanager
def reading(image: object) -> Iterator[None]:
    """Re-raises a failure to read the file or place its boxes as a `RecordError` that names it."""
    try:
        yield
    except RecordError as error:
        raise RecordError(worded(error, error.reason), source=name_of(image)) from error
    except OSError as error:
        reason = f"cannot be read ({error.strerror}); check the folder of the images"
        raise RecordError(reason, source=name_of(image)) from error


def same_aspect(one: Size, other: Size) -> bool:
    return math.isclose(one[0] * other[1], one[1] * other[0], rel_tol=_SAME_ASPECT)


def repaired(corners: Corners, size: Size, angle: float = 0) -> tuple[Corners | None, list[str]]:
    """Returns the box as fractions of `size` (None if unusable), and the kinds of its findings.

    `angle` is the box's rotation about its centre, in degrees.
    """
    if not all(map(math.isfinite, (*corners, angle))):
        return None, [NOT_NUMBERS]
    if angle % 180 and corners[0] != corners[2] and corners[1] != corners[3]:
        box, kinds = repaired(_enclosing(corners, angle), size)
        return box, [_ROTATED, *kinds] if box else kinds
    height, width = size
    left, right = sorted(x / width for x in corners[::2])
    top, bottom = sorted(y / height for y in corners[1::2])
    if left == right or top == bottom:
        return None, [NO_AREA]
    fractions = left, top, right, bottom
    left, top, right, bottom = (min(max(side, 0.0), 1.0) for side in fractions)
    clipped = min(fractions) < -_ROUNDING or max(fractions) > 1 + _ROUNDING
    if min(right - left, bottom - top) <= _NARROWEST:
        return None, [_OUTSIDE if clipped else NO_AREA]
    kinds = [REVERSED] if corners[0] > corners[2] or corners[1] > corners[3] else []
    kinds += [CLIPPED] if clipped else []
    kinds += [_TINY] if max(corners) <= 1 < min(size) / 4 else []
    return (left, top, right, bottom), kinds


def _enclosing(corners: Corners, angle: float) -> Corners:
    left, top, right, bottom = corners
    cos, sin = (abs(ratio(math.radians(angle))) for ratio in (math.cos, math.sin))
    width, height = abs(right - left), abs(bottom - top)
    x, y = (left + right) / 2, (top + bottom) / 2
    across, down = (width * cos + height * sin) / 2, (width * sin + height * cos) / 2
    return x - across, y - down, x + across, y + down


def in_pixels(fractions: Corners, size: Size) -> Corners:
    left, top, right, bottom = fractions
    return left * size[1], top * size[0], right * size[1], bottom * size[0]


def turn_between(drawn_upright: bool, stored_upright: bool, orientation: int) -> int:
    """Returns the EXIF orientation that maps the annotation's frame to the stored image's frame."""
    if drawn_upright == stored_upright:
        return 1
    return {6: 8, 8: 6}.get(orientation, orientation) if drawn_upright else orientation


def turned(box: Corners, orientation: int) -> Corners:
    """Applies an EXIF orientation to a box in fractions, to place it on the upright image."""
    left, top, right, bottom = box
    if orientation >= 5:
        left, top, right, bottom = top, left, bottom, right
    if orientation in (3, 4, 7, 8):
        top, bottom = 1 - bottom, 1 - top
    if orientation in (2, 3, 6, 7):
        left, right = 1 - right, 1 - left
    return left, top, right, bottom


def described(name: str, corners: Corners, size: Size) -> str:
    """Describes a box for the detail of a finding."""
    sides = ", ".join(f"{side:g}" for side in corners)
    return f"{name} ({sides}), on an image {size[1]:g} wide and {size[0]:g} high"
