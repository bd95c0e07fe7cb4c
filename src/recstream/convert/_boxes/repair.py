"""Makes an annotation's box fit its image, and says what that took."""

from __future__ import annotations

import math

Corners = tuple[float, float, float, float]  # xmin, ymin, xmax, ymax
Size = tuple[float, float]  # height, width

CLIPPED, REVERSED = "boxes clipped", "boxes with reversed corners, repaired"
NOT_NUMBERS, NO_AREA = "boxes that are not numbers, dropped", "boxes of zero area, dropped"
_OUTSIDE = "boxes outside their image, dropped"
NO_BOX = "objects with no box, dropped"
_TINY = "boxes within the first pixel, kept; are they fractions, not pixels?"

# Boxes that reach the edge by adding a rounded width pass it by this much.
_ROUNDING = 1e-6
# Sides that are closer could be one float32 when stored, as they are or mirrored by a turn.
_NARROWEST = 2.0**-22


def repaired(corners: Corners, size: Size) -> tuple[Corners | None, list[str]]:
    """The box as fractions of `size`, or None if it is unusable, and the kinds of finding."""
    if not all(map(math.isfinite, corners)):
        return None, [NOT_NUMBERS]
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


def turned(box: Corners, orientation: int, back: bool = False) -> Corners:
    """Fractions of an image as it lies in its file, as fractions of it upright, or `back`."""
    orientation = {6: 8, 8: 6}.get(orientation, orientation) if back else orientation
    left, top, right, bottom = box
    if orientation >= 5:
        left, top, right, bottom = top, left, bottom, right
    if orientation in (3, 4, 7, 8):
        top, bottom = 1 - bottom, 1 - top
    if orientation in (2, 3, 6, 7):
        left, right = 1 - right, 1 - left
    return left, top, right, bottom


def described(name: str, corners: Corners, size: Size) -> str:
    """For a finding."""
    sides = ", ".join(f"{side:g}" for side in corners)
    return f"{name} ({sides}), on an image {size[1]:g} wide and {size[0]:g} high"
