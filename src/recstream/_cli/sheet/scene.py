"""Finds what to draw in a decoded record, from the schema or else from conventional key names."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from recstream._fields.base import Column
from recstream._reader import guesses
from recstream._reader.masks import masks_in

_VISIBLE = 2


class Keypoint(NamedTuple):
    x: float  # x and y are fractions of the image
    y: float
    is_visible: bool


class Box(NamedTuple):
    corners: list[float]  # fractions of the image
    id: int
    name: str
    instance: int | None = None  # the box's instance number, if its group has masks


@dataclass(frozen=True)
class Scene:
    pixels: NDArray[Any]  # (height, width, channels)
    labels: list[str]
    boxes: list[Box]
    masks: list[NDArray[Any]]
    file: str  # the name of the image's file, if the record has it
    instances: dict[int, NDArray[Any]] = field(default_factory=dict)  # masks by instance number
    keypoints: list[Keypoint] = field(default_factory=list)
    captions: list[str] = field(default_factory=list)


def scene_of(record: Any, declared: Mapping[str, Column]) -> Scene | None:
    """Returns the scene for the record's first image, or None if the record has no image."""
    if not isinstance(record, dict):
        return None
    columns = {key: declared.get(key, Column(key, "bytes")) for key in record}
    listed = [masks for masks in masks_in(record, columns) if masks.are_instances]
    others = [key for key in record if all(key != each.key for each in listed)]
    pictures = {k: pixels for k in others if (pixels := guesses.as_picture(record[k])) is not None}
    masks = [key for key, pixels in pictures.items() if _is_mask(columns[key], pixels)]
    images = sorted((k for k in pictures if k not in masks), key=lambda k: not columns[k].image)
    if not (shown := next(iter(images or masks), None)):
        return None
    size = pictures[shown].shape[:2]
    scene = Scene(
        pictures[shown],
        list(_labels(record, columns)),
        [],
        [
            pictures[key][..., 0]
            for key in masks
            if pictures[key].shape[:2] == size and columns[key].lies_on in (None, shown)
        ],
        next((_text(record[key]) for key in record if guesses.FILE_NAME_KEY.fullmatch(key)), ""),
        captions=list(_captions(record)),
    )
    _add_objects(scene, record, columns, shown, [each.key for each in listed])
    return scene


def _add_objects(
    scene: Scene,
    record: dict[str, Any],
    columns: Mapping[str, Column],
    image: str,
    masks: list[str],
) -> None:
    """Adds boxes, masks and keypoints. Instances are numbered across groups, so colours differ."""
    groups = {keys.prefix: keys for keys in guesses.box_keys(record)}
    first = 0
    for prefix in dict.fromkeys([*groups, *(key.removesuffix("mask") for key in masks)]):
        keys = groups.get(prefix)
        if keys and columns[keys.sides[0]].lies_on not in (None, image):
            continue
        count = np.size(record[keys.sides[0]]) if keys else 0
        instances = dict(_instances(record.get(f"{prefix}mask"), scene.pixels.shape[:2]))
        for number, box in _boxes(record, columns, keys) if keys else ():
            scene.boxes.append(box._replace(instance=first + number) if instances else box)
        scene.instances.update({first + number: mask for number, mask in instances.items()})
        scene.keypoints.extend(_keypoints(record, prefix))
        first += max(count, max(instances, default=-1) + 1)


def _is_mask(column: Column, pixels: NDArray[Any]) -> bool:
    return bool(column.image and column.lies_on) or guesses.is_mask(column.key, pixels)


def _labels(record: dict[str, Any], columns: Mapping[str, Column]) -> Iterator[str]:
    for key, value in record.items():
        if isinstance(value, int) and (columns[key].labels or guesses.LABEL_KEY.fullmatch(key)):
            shown = _name(columns[key], value, record.get(guesses.text_key(key)))
            yield f"{value} ({shown})" if shown else str(value)


def _captions(record: dict[str, Any]) -> Iterator[str]:
    for key in filter(guesses.CAPTION_KEY.fullmatch, record):
        values = record[key] if isinstance(record[key], list) else [record[key]]
        yield from filter(None, (_text(value).strip() for value in values))


def _boxes(
    record: dict[str, Any], columns: Mapping[str, Column], keys: guesses.BoxKeys
) -> Iterator[tuple[int, Box]]:
    *sides, ids, texts = (np.ravel(record.get(k, ())) for k in (*keys.sides, keys.label, keys.text))
    if any(side.dtype.kind != "f" for side in sides) or (len(ids) and ids.dtype.kind != "i"):
        return
    for number, corners in enumerate(zip(*sides, strict=False)):
        id_ = int(ids[number]) if number < len(ids) else 0
        name = _name(columns.get(keys.label), id_, texts[number] if number < len(texts) else None)
        if np.isfinite(corners).all():
            yield number, Box(np.clip(corners, 0, 1).tolist(), id_, name or str(id_))


def _instances(masks: Any, size: tuple[int, ...]) -> Iterator[tuple[int, NDArray[Any]]]:
    """Yields numbered masks from a list, from an array with a plane per mask, or from one mask."""
    is_stacked = isinstance(masks, np.ndarray) and masks.shape[1:] == size
    for number, mask in enumerate(masks if is_stacked or isinstance(masks, list) else [masks]):
        if (pixels := guesses.as_picture(mask)) is not None and pixels.shape[:2] == size:
            yield number, pixels[..., 0]


def _keypoints(record: dict[str, Any], prefix: str) -> Iterator[Keypoint]:
    """Yields the labelled keypoints. If there is no visibility column, NaN means unlabelled."""
    names = "x", "y", "visibility"
    xs, ys, states = (np.ravel(record.get(f"{prefix}keypoint/{name}", ())) for name in names)
    if xs.dtype.kind != "f" or ys.dtype.kind != "f":
        return
    if len(states) != len(xs) or states.dtype.kind not in "iu":
        states = np.full(len(xs), _VISIBLE)
    for x, y, state in zip(xs.tolist(), ys.tolist(), states.tolist(), strict=False):
        if state > 0 and 0 <= x <= 1 and 0 <= y <= 1:
            yield Keypoint(x, y, state >= _VISIBLE)


def _name(column: Column | None, id_: int, text: Any) -> str:
    """Returns a class's name: the `text` stored with its id, else the schema's name, else ""."""
    return _text(text) or (column.class_name(id_) if column else None) or ""


def _text(value: Any) -> str:
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    return value if isinstance(value, str) else ""
