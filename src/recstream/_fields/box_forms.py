"""Parses the forms in which a caller may give one box."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from recstream._core.containers import array_of
from recstream._failures import BadValue
from recstream._wording import preview

Corners = tuple[float, float, float, float]  # xmin, ymin, xmax, ymax


class Spelling(NamedTuple):
    """Converts a layout's four numbers to corners and back. Both functions accept arrays too."""

    to_corners: Callable[..., Corners]
    from_corners: Callable[..., Corners]


LAYOUTS = {
    "xyxy": Spelling(lambda *corners: corners, lambda *corners: corners),
    "yxyx": Spelling(
        lambda top, left, bottom, right: (left, top, right, bottom),
        lambda left, top, right, bottom: (top, left, bottom, right),
    ),
    "xywh": Spelling(
        lambda x, y, w, h: (x, y, x + w, y + h),
        lambda left, top, right, bottom: (left, top, right - left, bottom - top),
    ),
    "cxcywh": Spelling(
        lambda x, y, w, h: (x - w / 2, y - h / 2, x + w / 2, y + h / 2),
        lambda x0, y0, x1, y1: ((x0 + x1) / 2, (y0 + y1) / 2, x1 - x0, y1 - y0),
    ),
}
_TURI_KEYS = ("x", "y", "width", "height")
# If every box ends within this many pixels of the origin, the numbers are probably fractions.
FEW_PIXELS = 2
ROTATED = "the fifth may be a rotation, so give the upright box that encloses it"

Parts = tuple[Any, Sequence[Any], str, list[Any]]


def parts_of(box: Any, layout: str, extra: list[str]) -> Parts:
    """Returns a box's label, its four numbers, their layout, and its values for `extra`.

    Raises `BadValue`.
    """
    if isinstance(box, Mapping):
        place = box.get("coordinates")
        if "label" not in box or not isinstance(place, Mapping) or not {*_TURI_KEYS} <= {*place}:
            raise BadValue(
                'a dict must be {"label": ..., "coordinates": {"x", "y", "width", "height"}}'
            )
        numbers = [place[key] for key in _TURI_KEYS]
        return box["label"], numbers, "cxcywh", _named(box, extra)
    if is_list(box) and len(box) >= 2:
        label, *rest = box
        if getattr(rest[0], "ndim", None) == 1 and not is_list(rest[0]):  # a tensor
            rest[0] = list(array_of(rest[0]))
        numbers, rest = (rest[0], rest[1:]) if is_list(rest[0]) else (rest[:4], rest[4:])
        if len(rest) == 1 and isinstance(rest[0], Mapping) and not _are_runs(rest[0], extra):
            if unknown := rest[0].keys() - set(extra):
                raise BadValue(f"{min(map(preview, unknown))} is not declared; add it to extra")
            rest = _named(rest[0], extra)
        if isinstance(box, np.ndarray) and isinstance(label, np.floating) and label.is_integer():
            label = int(label)  # an array row has one dtype, so the label arrives as a float
        if len(numbers) == 4 and len(rest) == len(extra):
            return label, numbers, layout, rest
        if len(numbers) == 5:
            raise BadValue(f"it has five numbers; {ROTATED}")
    expected = ", ".join(["label", "four numbers", *extra])
    raise BadValue(f"expected ({expected}), got {preview(box)}")


def is_list(value: Any) -> bool:
    if isinstance(value, np.ndarray):
        return value.ndim == 1
    return isinstance(value, Sequence) and not isinstance(value, (str, bytes))


def _are_runs(value: Mapping[Any, Any], extra: list[str]) -> bool:
    return extra == ["mask"] and "counts" in value


def _named(values: Mapping[str, Any], extra: list[str]) -> list[Any]:
    for key in extra:
        if key not in values:
            raise BadValue(f"it has no {key!r}; give a value, or remove it from extra")
    return [values[key] for key in extra]


def corners_of(numbers: Sequence[Any], layout: str) -> Corners:
    """Converts four numbers to corners. Raises `BadValue` unless they form a box with an area."""
    for number in numbers:
        if not isinstance(number, Real) or not math.isfinite(number):
            raise BadValue(f"{preview(number)} is not a finite number; correct or drop the box")
    corners = left, top, right, bottom = LAYOUTS[layout].to_corners(*map(float, numbers))
    if not (left < right and top < bottom):
        sides = ", ".join(f"{float(number):g}" for number in numbers)
        raise BadValue(f"({sides}) has no area as {layout}; drop it, or check the layout")
    return corners
