"""The keypoints of boxes, stored in the layout that the TensorFlow Object Detection API reads."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from recstream._core.containers import is_unordered
from recstream._failures import BadValue
from recstream._wording import preview
from recstream.errors import SchemaError

Points = NDArray[np.float64]  # x, y and visibility, along the last axis

MOST_POINTS = 10_000
KEYS = {"x": "float32", "y": "float32", "visibility": "int64", "num": "int64"}
_VISIBLE = 2


def declared(keypoints: object) -> int | tuple[str, ...] | None:
    """Validates the `keypoints` argument of `rs.Boxes`."""
    if keypoints is None:
        return None
    if isinstance(keypoints, (int, np.integer)) and not isinstance(keypoints, bool):
        if 1 <= keypoints <= MOST_POINTS:
            return int(keypoints)
    elif isinstance(keypoints, Iterable) and not isinstance(keypoints, str):
        names = () if is_unordered(keypoints) else tuple(keypoints)
        if 1 <= len(names) <= MOST_POINTS and all(isinstance(name, str) for name in names):
            return tuple(map(str, names))
    raise SchemaError(
        f"rs.Boxes: keypoints must be a number from 1 to {MOST_POINTS:,}, or a list of "
        f"names, not {preview(keypoints)}"
    )


def points_of(value: Any, count: int) -> Points:
    """Parses one box's keypoints. An unlabelled point becomes all zeros. Raises `BadValue`."""
    try:
        given = np.array([] if value is None else value, np.float64)
    except (TypeError, ValueError, OverflowError):
        given = np.zeros(1)
    if not given.size:
        return np.zeros((count, 3))
    if given.shape not in ((count, 2), (count, 3), (2 * count,), (3 * count,)):
        raise BadValue(
            f"expected {count} keypoints of (x, y) or (x, y, visibility), got {preview(value)}"
        )
    points = np.full((count, 3), _VISIBLE, np.float64)
    points[:, : given.size // count] = given.reshape(count, -1)
    if not np.isin(points[:, 2], range(_VISIBLE + 1)).all():
        raise BadValue(
            "a keypoint's visibility must be 0 (not labelled), 1 (hidden) or 2 (visible)"
        )
    points[(points[:, 2] == 0) | ~np.isfinite(points).all(axis=1)] = 0
    return points


def stored(points: Points, sides: Sequence[float]) -> list[NDArray[Any]]:
    """Returns the columns named in `KEYS`, for all boxes.

    `sides` is the image's (width, height).
    """
    x, y = ((points[..., n] / sides[n]).astype(np.float32).ravel() for n in (0, 1))
    visibility = points[..., 2].astype(np.int64)
    return [x, y, visibility.ravel(), np.count_nonzero(visibility, axis=1).astype(np.int64)]


def restored(values: Sequence[Any], sides: Sequence[float], count: int) -> Points:
    points = np.stack(values[:3], axis=-1).astype(np.float64) * (*sides, 1)
    return points.reshape(-1, count, 3)
