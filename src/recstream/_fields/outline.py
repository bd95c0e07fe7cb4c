"""An object's mask in one of COCO's forms: polygons, or run lengths."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from recstream._failures import BadValue
from recstream._fields.box_forms import is_list
from recstream._images.geometry import Size
from recstream._images.outlines import paint_polygon, paint_runs, runs_in
from recstream._images.picture import Pixels, check_size
from recstream._images.pixels import turn_upright
from recstream._wording import preview

# Drawing an edge takes time proportional to its length, so points must be near the image.
_MOST_SIZES_AWAY = 16
_FARTHEST = 1e8
_OVERHEAD = 256  # bytes of Python objects for each array
_FORMS = 'polygons as [[x, y, x, y, ...], ...], or runs as {"size": [height, width], "counts": ...}'


@dataclass(frozen=True)
class Outline:
    """A mask given as either `polygons` or `runs`.

    `is_placed` means that a converter has already checked that the mask matches its image once it
    is rotated by `orientation`, so `size` is not compared with the image's.
    """

    polygons: tuple[NDArray[np.float64], ...] = ()
    runs: NDArray[np.int64] | None = None
    size: Size | None = None  # the size to draw at; polygons default to their image's size
    is_normalized: bool = False
    is_placed: bool = False
    orientation: int = 1

    @classmethod
    def parse(cls, value: Any, is_normalized: bool = False) -> Outline:
        """Parses polygons or COCO run lengths. Raises `BadValue`."""
        if isinstance(value, Mapping):
            return cls(*_runs(value))
        if not is_list(value) or not len(value):
            raise BadValue(f"expected {_FORMS}, got {preview(value)}")
        is_one = not is_list(value[0]) and not isinstance(value[0], np.ndarray)
        is_one |= is_list(value[0]) and len(value[0]) == 2 and not np.ndim(value[0][0])
        return cls(tuple(map(_points, [value] if is_one else value)), is_normalized=is_normalized)

    @property
    def weight(self) -> int:
        arrays = self.polygons if self.runs is None else [self.runs]
        return sum(array.nbytes + _OVERHEAD for array in arrays)

    def on(self, size: Size) -> list[NDArray[np.float64]]:
        """Returns the polygons in pixels, for an image of this size. Raises `BadValue`."""
        sides = np.array(size[::-1], np.float64)
        polygons = [points * sides if self.is_normalized else points for points in self.polygons]
        reach = np.minimum(_MOST_SIZES_AWAY * sides, _FARTHEST)
        if not all((np.abs(points) <= reach).all() for points in polygons):
            raise BadValue("a point of its polygon lies far outside the image; correct or drop it")
        return polygons

    def pixels(self, size: Size) -> Pixels:
        mask = np.zeros(size, np.uint8)
        if self.runs is not None:
            paint_runs(mask, self.runs)
        for points in self.on(size):
            paint_polygon(mask, points)
        return turn_upright(mask[..., None], self.orientation)


def _points(polygon: Any) -> NDArray[np.float64]:
    try:
        points = np.array(polygon, np.float64, order="C").reshape(-1, 2)
    except (TypeError, ValueError, OverflowError):
        raise BadValue(f"a polygon must be pairs of x and y, not {preview(polygon)}") from None
    if not np.isfinite(points).all():
        raise BadValue("a point of its polygon is not a finite number; correct or drop it")
    return points


def _runs(value: Mapping[Any, Any]) -> tuple[tuple[()], NDArray[np.int64], Size]:
    try:
        height, width = map(int, value["size"])
        check_size(height, width)
        counts = value["counts"]
        counts = counts.encode() if isinstance(counts, str) else counts
        runs = runs_in(counts) if isinstance(counts, bytes) else np.array(counts, np.int64)
    except (KeyError, TypeError, ValueError, OverflowError):
        raise BadValue(f"expected {_FORMS}") from None
    area = height * width
    if runs is None or runs.ndim != 1 or ((runs < 0) | (runs > area)).any() or runs.sum() != area:
        raise BadValue(f"its runs do not add up to {height}x{width} pixels; encode it again")
    return (), runs, (height, width)
