"""Finds what there is to draw in a decoded record: by the schema, and else by the usual keys."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from recstream._fields.base import Column
from recstream._reader import guesses


class Box(NamedTuple):
    corners: list[float]  # fractions
    id: int
    name: str


@dataclass(frozen=True)
class Scene:
    pixels: NDArray[Any]  # (height, width, channels)
    labels: list[str]
    boxes: list[Box]
    masks: list[NDArray[Any]]
    file: str  # the name of the image's file, if the record has it


def scene_of(record: Any, declared: Mapping[str, Column]) -> Scene | None:
    """None if the record has no image. Of several, it is the first."""
    if not isinstance(record, dict):
        return None
    columns = {key: declared.get(key, Column(key, "bytes")) for key in record}
    pictures = {k: pixels for k in record if (pixels := guesses.as_picture(record[k])) is not None}
    masks = [key for key, pixels in pictures.items() if _is_mask(columns[key], pixels)]
    images = sorted((k for k in pictures if k not in masks), key=lambda k: not columns[k].image)
    if not (shown := next(iter(images or masks), None)):
        return None
    size = pictures[shown].shape[:2]
    return Scene(
        pictures[shown],
        list(_labels(record, columns)),
        list(_boxes(record, columns, shown)),
        [
            pictures[key][..., 0]
            for key in masks
            if pictures[key].shape[:2] == size and columns[key].lies_on in (None, shown)
        ],
        next((_text(record[key]) for key in record if guesses.FILE_NAME_KEY.fullmatch(key)), ""),
    )


def _is_mask(column: Column, pixels: NDArray[Any]) -> bool:
    return bool(column.image and column.lies_on) or guesses.is_mask(column.key, pixels)


def _labels(record: dict[str, Any], columns: Mapping[str, Column]) -> Iterator[str]:
    for key, value in record.items():
        if isinstance(value, int) and (columns[key].labels or guesses.LABEL_KEY.fullmatch(key)):
            shown = _name(columns[key], value, record.get(guesses.text_key(key)))
            yield f"{value} ({shown})" if shown else str(value)


def _boxes(record: dict[str, Any], columns: Mapping[str, Column], image: str) -> Iterator[Box]:
    for side_keys, label, text in guesses.box_keys(record):
        if columns[side_keys[0]].lies_on not in (None, image):
            continue
        *sides, ids, texts = (np.ravel(record.get(key, ())) for key in (*side_keys, label, text))
        if any(side.dtype.kind != "f" for side in sides) or (len(ids) and ids.dtype.kind != "i"):
            continue
        for number, corners in enumerate(zip(*sides, strict=False)):
            id_ = int(ids[number]) if number < len(ids) else 0
            name = _name(columns.get(label), id_, texts[number] if number < len(texts) else None)
            if np.isfinite(corners).all():
                yield Box(np.clip(corners, 0, 1).tolist(), id_, name or str(id_))


def _name(column: Column | None, id_: int, text: Any) -> str:
    """A class's name: the `text` stored beside its id, or else the schema's, or else nothing."""
    return _text(text) or (column.class_name(id_) if column else None) or ""


def _text(value: Any) -> str:
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    return value if isinstance(value, str) else ""
