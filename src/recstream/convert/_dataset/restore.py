"""Turns records as they are read back into records as their schema takes them.

A stored image already meets its declaration, so writing it again leaves its bytes alone, and the
boxes and masks that follow it come out as they went in.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

import recstream as rs
from recstream.convert._running.keys import CHANNELS, Key, keys_of
from recstream.errors import UsageError

_LAYOUTS = {
    "xyxy": lambda left, top, right, bottom: (left, top, right, bottom),
    "yxyx": lambda left, top, right, bottom: (top, left, bottom, right),
    "xywh": lambda left, top, right, bottom: (left, top, right - left, bottom - top),
    "cxcywh": lambda left, top, right, bottom: (
        (left + right) / 2,
        (top + bottom) / 2,
        right - left,
        bottom - top,
    ),
}


def innermost(field: Any) -> Any:
    while isinstance(field, (rs.Optional, rs.Sequence)):
        field = field.field
    return field


class Restore:
    """For records of `format`, to be written with `schema`. It leaves out the keys `dropped`."""

    def __init__(self, schema: Mapping[str, Any], format: str, dropped: set[str]) -> None:
        keys = keys_of(schema, "tfrecord")
        self._not_given = dropped | {key.name for key in keys if key.name not in schema}
        fields = {name: innermost(field) for name, field in schema.items()}
        self._boxes = {name: f for name, f in fields.items() if isinstance(f, rs.Boxes)}
        self._images = {name: f for name, f in fields.items() if isinstance(f, rs.Image)}
        raw = [key for key in keys if key.image and key.image.format == "raw"]
        self._flat = raw if format == "tfrecord" else []
        for key in self._flat:
            if key.image and not (key.image.size or key.image.describe):
                raise UsageError(
                    f"field {key.name!r} is raw pixels whose size is not stored, so it can only "
                    "be copied as it is; write it again with size or describe declared"
                )
        self.needed = bool(self._not_given or self._flat)

    def __call__(self, stored: dict[str, Any]) -> dict[str, Any]:
        record = {key: value for key, value in stored.items() if key not in self._not_given}
        for key in self._flat:
            if key.name in stored:
                record[key.name] = _pixels(key, stored)
        for name, boxes in self._boxes.items():
            if f"{name}/class/label" in stored:
                size = self._images[boxes.image].inspect(record[boxes.image]).stored_size
                record[name] = _boxes(name, boxes, stored, size)
        return record


def _pixels(key: Key, stored: Mapping[str, Any]) -> Any:
    image = key.image
    assert image is not None
    steps = stored[key.name] if key.sequence else [stored[key.name]]
    if image.size:
        sizes = [image.size] * len(steps)
    else:
        sides = (np.ravel(stored[key.sibling(side)]) for side in ("height", "width"))
        sizes = list(zip(*sides, strict=True))
    arrays = [
        np.frombuffer(data, np.uint8).reshape(*size, CHANNELS[image.mode] if image.mode else -1)
        for data, size in zip(steps, sizes, strict=True)
    ]
    return arrays if key.sequence else arrays[0]


def _boxes(
    name: str, field: rs.Boxes, stored: Mapping[str, Any], size: tuple[int, int]
) -> list[tuple[Any, ...]]:
    """In pixels. As float64 those keep the stored float32 fractions exactly."""
    height, width = size
    scales = {"xmin": width, "ymin": height, "xmax": width, "ymax": height}
    sides = [stored[f"{name}/bbox/{side}"].astype(np.float64) * by for side, by in scales.items()]
    numbers = np.stack(_LAYOUTS[field.layout](*sides), axis=1).tolist()
    extra = [stored[f"{name}/{key}"] for key in field.extra]
    return list(zip(stored[f"{name}/class/label"].tolist(), numbers, *extra, strict=True))
