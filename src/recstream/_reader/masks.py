"""Finds a record's masks, from the schema or the usual keys, and checks them against the image."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from recstream._fields.base import Column
from recstream._images.geometry import Size
from recstream._reader import guesses
from recstream._wording import counted


class Masks(NamedTuple):
    """The keys that belong to one class mask, or to a list with a mask for each box."""

    key: str
    image: str | None  # None if the record has no such image
    are_instances: bool = False
    boxes: str | None = None  # the key of one side of the boxes


def masks_in(keys: Collection[str], columns: Mapping[str, Column]) -> Iterator[Masks]:
    """Finds the masks among `keys`. `columns` need not have an entry for every key."""
    for key in keys:
        column = columns.get(key)
        declared = column.lies_on if column else None
        if column and column.image and declared and not column.shape:
            yield Masks(key, declared if declared in keys else None)
        elif guesses.is_instance_key(key, keys):
            boxes = guesses.boxes_key(key)
            image = declared or (columns[boxes].lies_on if boxes in columns else None)
            image = image or guesses.image_key(key, keys)
            yield Masks(
                key, image if image in keys else None, True, boxes if boxes in keys else None
            )
        elif guesses.CLASS_MASK_KEY.fullmatch(key):
            yield Masks(key, guesses.image_key(key, keys))


def misfit(masks: Masks, record: Mapping[str, Any], sizes: Mapping[str, list[Size | None]]) -> str:
    """Returns what is wrong with the masks, or an empty string.

    `sizes` has the sizes of each key's pictures, with None for an empty value or flat pixels.
    """
    if (found := sizes.get(masks.key)) is None:
        return ""
    is_a_list = isinstance(record[masks.key], list)
    if masks.boxes and is_a_list and len(found) != (boxes := np.size(record[masks.boxes])):
        has = f"it has {counted(len(found), 'mask')} for {counted(boxes, 'box')}"
        return f"{has}; write one for each box"
    frames = sizes.get(masks.image or "", [])
    if len(frames) == 1:
        frames = frames * len(found)
    for number, (size, frame) in enumerate(zip(found, frames, strict=False)):
        if size and frame and size != frame:
            which = f"mask {number}" if is_a_list else "the mask"
            return (
                f"{which} is {size[0]}x{size[1]}, and its image {masks.image!r} is "
                f"{frame[0]}x{frame[1]}; write it at the image's size"
            )
    return ""
