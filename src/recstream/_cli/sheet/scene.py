"""Finds what there is to draw in a decoded record: by the schema, and else by the usual keys."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from recstream.convert._running.keys import SIDES, Key

_LABEL = re.compile(r"(.*/)?(labels?|class|target|y)(/label)?")
_FILE = re.compile(r"(.*/)?file_?name")
_MASK = re.compile(r".*(mask|segmentation).*")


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


def scene_of(record: Any, keys: Mapping[str, Key]) -> Scene | None:
    """None if the record has no image. Of several, it is the first."""
    if not isinstance(record, dict):
        return None
    found = {name: keys.get(name, Key(name)) for name in record}
    pictures = {name: pixels for name in record if (pixels := _picture(record[name])) is not None}
    masks = [name for name, pixels in pictures.items() if _is_mask(found[name], pixels)]
    images = sorted((n for n in pictures if n not in masks), key=lambda n: not found[n].image)
    if not (shown := next(iter(images or masks), None)):
        return None
    size = pictures[shown].shape[:2]
    return Scene(
        pictures[shown],
        list(_labels(record, found)),
        list(_boxes(record, found, shown)),
        [
            pictures[name][..., 0]
            for name in masks
            if pictures[name].shape[:2] == size and found[name].mask_of in (None, shown)
        ],
        next((_text(record[name]) for name in record if _FILE.fullmatch(name)), ""),
    )


def _picture(value: Any) -> NDArray[Any] | None:
    if isinstance(value, list) and value:  # a sequence, by its first step
        value = value[0]
    if not isinstance(value, np.ndarray) or value.dtype.kind not in "biuf" or not value.size:
        return None
    if value.ndim == 2:
        return value[..., None]
    if value.ndim == 3 and value.shape[2] <= 4:
        return value
    return np.moveaxis(value, 0, 2) if value.ndim == 3 and len(value) in (1, 3) else None


def _is_mask(key: Key, pixels: NDArray[Any]) -> bool:
    named = _MASK.fullmatch(key.name) and pixels.shape[2] == 1 and pixels.dtype.kind != "f"
    return bool(key.mask_of or named)


def _labels(record: dict[str, Any], keys: Mapping[str, Key]) -> Iterator[str]:
    for name, value in record.items():
        if isinstance(value, int) and (keys[name].classes or _LABEL.fullmatch(name)):
            text = record.get(name.removesuffix("label") + "text")
            shown = _name(keys[name], value, text)
            yield f"{value} ({shown})" if shown else str(value)


def _boxes(record: dict[str, Any], keys: Mapping[str, Key], image: str) -> Iterator[Box]:
    for first in record:
        if not first.endswith("bbox/xmin") or keys[first].box_on not in (None, image):
            continue
        prefix = first.removesuffix("bbox/xmin")
        sides = [np.ravel(record.get(f"{prefix}bbox/{side}", ())) for side in SIDES]
        label = next((k for k in (f"{prefix}class/label", f"{prefix}bbox/label") if k in keys), "")
        ids, texts = (
            np.ravel(record.get(label, ())),
            np.ravel(record.get(f"{prefix}class/text", ())),
        )
        if any(side.dtype.kind != "f" for side in sides) or (len(ids) and ids.dtype.kind != "i"):
            continue
        for number, corners in enumerate(zip(*sides, strict=False)):
            id_ = int(ids[number]) if number < len(ids) else 0
            name = _name(keys.get(label), id_, texts[number] if number < len(texts) else None)
            if np.isfinite(corners).all():
                yield Box(np.clip(corners, 0, 1).tolist(), id_, name or str(id_))


def _name(key: Key | None, id_: int, text: Any) -> str:
    """A class's name: the `text` stored beside its id, or else the schema's, or else nothing."""
    if stored := _text(text):
        return stored
    classes = key.classes or {} if key else {}
    return next((name for name, number in classes.items() if number == id_), "")


def _text(value: Any) -> str:
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    return value if isinstance(value, str) else ""
