"""Repairs the boxes that a user's `load` returns, as the other converters repair theirs."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np

from recstream import Boxes, Image
from recstream._failures import BadValue
from recstream._fields.box_forms import LAYOUTS, parts_of
from recstream._fields.boxes import values_of_a_box
from recstream.convert._boxes.placing import described, in_pixels, reading, repaired
from recstream.convert._boxes.shapes import Fault, View, usable_mask, usable_points
from recstream.convert._engine.loading import finding


def as_tuples(record: dict[str, Any], name: str, field: Boxes) -> bool:
    """Rewrites each box in the record as a tuple: (label, numbers, values...).

    If any box is malformed, it returns False and leaves the boxes for the writer to reject.
    """
    boxes, values = record.get(name), values_of_a_box(field)
    if not isinstance(boxes, (Sequence, np.ndarray)) or isinstance(boxes, (str, bytes)):
        return False
    tuples = []
    for box in boxes:
        try:
            label, given, layout, rest = parts_of(box, field.layout, values)
            if not all(number is None or isinstance(number, Real) for number in given):
                return False
            numbers = [math.nan if number is None else float(number) for number in given]
        except (BadValue, OverflowError):
            return False
        if layout != field.layout:
            numbers = [*LAYOUTS[field.layout].from_corners(*LAYOUTS[layout].to_corners(*numbers))]
        tuples.append((label, numbers, *rest))
    record[name] = tuples
    return True


def repair(
    boxes: list[tuple[Any, ...]], field: Boxes, image: Any, picture: Any, ids: Mapping[str, int]
) -> list[tuple[Any, ...]]:
    """Repairs or drops boxes that `as_tuples` made, and records a finding for each problem.

    `image` is the schema's field for `picture`. `ids` maps class names to ids, for the findings.
    """
    if not boxes or picture is None or not isinstance(image, Image):
        return boxes
    with reading(picture):
        facts = image.inspect(picture)
    size = facts.size[::-1] if facts.orientation >= 5 and image.exif == "apply" else facts.size
    view, spelling = View(size, field.normalized, 1, size), LAYOUTS[field.layout]
    usable = []
    for label, numbers, *values in boxes:
        corners = spelling.to_corners(*numbers)
        fractions, kinds = repaired(in_pixels(corners, size) if field.normalized else corners, size)
        faults: list[Fault] = [(kind, "") for kind in kinds]
        if fractions is not None:
            if kinds or min(corners) < 0:
                mended = fractions if field.normalized else in_pixels(fractions, size)
                numbers = spelling.from_corners(*mended)
            mask = len(field.extra)
            if field.masks and isinstance(values[mask], (Mapping, list, tuple, type(None))):
                values[mask] = usable_mask(values[mask], fractions, view, faults)
            if named := field.keypoints:
                count = named if isinstance(named, int) else len(named)
                values[-1] = usable_points(values[-1], count, faults)
            usable.append((label, numbers, *values))
        for kind, why in faults:
            name = next((name for name, id_ in ids.items() if id_ == label), str(label))
            finding(kind, described(name, corners, size) + (f": {why}" if why else ""))
    return usable
