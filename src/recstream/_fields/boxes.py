"""Bounding boxes, stored in the layout that the TensorFlow Object Detection API reads."""

from __future__ import annotations

import copy
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from recstream._failures import BadValue
from recstream._fields import keypoints as points
from recstream._fields.array import Array
from recstream._fields.base import Column, Field, Traits, image_name
from recstream._fields.box_forms import FEW_PIXELS, LAYOUTS, corners_of, parts_of
from recstream._fields.image_steps import InputSteps
from recstream._fields.label import Label
from recstream._fields.mask import mask_input, stored_mask
from recstream._fields.outline import Outline
from recstream._images.geometry import Size
from recstream._images.job import Job
from recstream._images.sources import ImageInput
from recstream._message import Misfit
from recstream._wording import preview
from recstream.errors import SchemaError

SIDES = ("xmin", "ymin", "xmax", "ymax")
MASK, KEYPOINTS = "mask", "keypoints"  # per-box values that are not declared in `extra`

_INPUTS = InputSteps()
_LIKE_FRACTIONS = (
    f"its first boxes end within {FEW_PIXELS} pixels of the image's corner; if they are fractions, "
    "declare rs.Boxes(..., normalized=True)"
)


class _Checked(NamedTuple):
    corners: NDArray[np.float64]  # (count, 4), as they were given
    labels: list[int]
    extra: list[Any]  # a plain value for each `extra` column
    masks: list[ImageInput | Outline]
    keypoints: points.Points | None


class Boxes(Field):
    """A field that holds the labelled bounding boxes of an image.

    A value is a list of boxes, which may be empty. Give coordinates in the pixels of the upright
    image, before any resizing. A box has one of these forms, in which `label` is a class's name
    or its number:

    - `(label, a, b, c, d)` or `(label, [a, b, c, d])`. The box's `extra` values, its `"mask"`
      and its `"keypoints"` come after the numbers, either in that order or in one dict.
    - A Turi Create annotation, whose `x` and `y` are the centre of the box.

    Coordinates are stored as fractions from 0 to 1. The stored keys, below the field's name, are
    `bbox/xmin`, `bbox/ymin`, `bbox/xmax`, `bbox/ymax`, `class/label`, `class/text` (except in
    HDF5) and each key of `extra`. A box that crosses the image's edge is clipped, which counts as
    a conversion. A box with no area inside the image makes a bad record.

    Args:
        names: The classes, as a list of names or as a `{name: number}` mapping.
        image: The name of the `rs.Image` field that the boxes belong to.
        layout: The meaning of a box's four numbers. `"xyxy"` (the default) is left, top, right,
            bottom. `"yxyx"` is top, left, bottom, right. `"xywh"` is left, top, width, height.
            `"cxcywh"` is the centre's x and y, then width and height.
        start: The number of the first class, if `names` is a list. The default is 1, because
            most detectors use 0 for the background.
        extra: The name and type of each additional value that a box has, such as
            `{"difficult": "int64"}`. By default there are none.
        masks: If true, each box has an instance mask: an array or a PNG of the image's size, or
            COCO's polygons or run lengths. The masks are stored under `mask`, as PNGs whose
            pixels are 0 or 1. The default is `False`.
        keypoints: The number of keypoints that each box has, from 1 to 10,000, or a list of
            their names. A point is `(x, y)` or COCO's `(x, y, visibility)`. The points are
            stored under `keypoint/`. By default there are none.
        normalized: If true, boxes, polygons and keypoints are given as fractions of the image,
            from 0 to 1. By default they are given in pixels.

    Raises:
        SchemaError: An argument is not valid.

    Example:
        A schema, and a record that has one box:

            schema = {"image": rs.Image(), "object": rs.Boxes(["cat", "dog"], image="image")}
            record = {"image": "cat.png", "object": [("cat", 256, 192, 512, 384)]}
    """

    _pooled = True
    _takes_plain = False
    _stored_as_given = False
    # Defaults for a `Boxes` that was pickled by an earlier release.
    _masks = _normalized = False
    _keypoints: int | tuple[str, ...] | None = None
    _point_texts: tuple[str, ...] = ()
    _point_count = 0

    def __init__(
        self,
        names: Iterable[str] | Mapping[str, int],
        *,
        image: str,
        layout: Literal["xyxy", "yxyx", "xywh", "cxcywh"] = "xyxy",
        start: int = 1,
        extra: Mapping[str, DTypeLike] | None = None,
        masks: bool = False,
        keypoints: int | Iterable[str] | None = None,
        normalized: bool = False,
    ) -> None:
        if isinstance(names, Mapping) and start == 1:
            start = 0  # `start` was left at its default, and `Label` requires 0 with a mapping
        self._label = Label(names, start=start)
        self._texts: tuple[str, ...] | None = tuple(self._label.names)
        self._follows = image_name(image)
        if not isinstance(layout, str) or layout.lower() not in LAYOUTS:
            raise SchemaError(
                f"rs.Boxes: layout must be one of {', '.join(LAYOUTS)}, not {preview(layout)}"
            )
        self._layout = layout.lower()
        extra = {} if extra is None else extra
        if not isinstance(extra, Mapping) or not all(key and type(key) is str for key in extra):
            raise SchemaError(
                'rs.Boxes: extra must be a dict of types, as in {"difficult": "int64"}'
            )
        self._extra = {key: Array(dtype, (None,)) for key, dtype in extra.items()}
        for option, value in (("masks", masks), ("normalized", normalized)):
            if not isinstance(value, (bool, np.bool_)):
                raise SchemaError(f"rs.Boxes: {option} must be True or False, not {preview(value)}")
        self._masks, self._normalized = bool(masks), bool(normalized)
        self._keypoints = named = points.declared(keypoints)
        self._point_texts = named if isinstance(named, tuple) else ()
        self._point_count = len(named) if isinstance(named, tuple) else named or 0
        if len(set(values_of_a_box(self))) < len(values_of_a_box(self)):
            raise SchemaError(
                f"rs.Boxes: {MASK!r} and {KEYPOINTS!r} are reserved; rename the key in extra"
            )
        self._version = 2 if self._further() else 1
        self._has_doubts = not self._normalized

    @property
    def names(self) -> Mapping[str, int]:
        """A read-only mapping from each class's name to its number."""
        return self._label.names

    @property
    def image(self) -> str:
        """The name of the `rs.Image` field that the boxes belong to."""
        return str(self._follows)

    @property
    def layout(self) -> str:
        """The layout in which boxes are given: `"xyxy"`, `"yxyx"`, `"xywh"` or `"cxcywh"`."""
        return self._layout

    @property
    def extra(self) -> Mapping[str, str]:
        """A mapping from the name of each additional value of a box to its type."""
        return {key: array.dtype for key, array in self._extra.items()}

    @property
    def masks(self) -> bool:
        """Whether each box has a mask."""
        return self._masks

    @property
    def keypoints(self) -> int | tuple[str, ...] | None:
        """The number of keypoints per box, or their names, or `None` if boxes have none."""
        return self._keypoints

    @property
    def normalized(self) -> bool:
        """Whether coordinates are given as fractions from 0 to 1 instead of in pixels."""
        return self._normalized

    def __repr__(self) -> str:
        listed = list(self.names.values()) == list(range(1, len(self.names) + 1))
        arguments = [
            repr(list(self.names) if listed else dict(self.names)),
            f"image={self.image!r}",
        ]
        arguments += [f"layout={self.layout!r}"] if self.layout != "xyxy" else []
        arguments += [f"extra={self.extra}"] if self.extra else []
        arguments += [f"{name}={value!r}" for name, value in self._further().items()]
        return f"rs.Boxes({', '.join(arguments)})"

    def _further(self) -> dict[str, Any]:
        """Returns the arguments that were given and that format version 1 does not have."""
        keypoints = list(named) if isinstance(named := self._keypoints, tuple) else named
        given = {"masks": self._masks, "keypoints": keypoints, "normalized": self._normalized}
        return {name: value for name, value in given.items() if value}

    def _spec(self) -> dict[str, Any]:
        return {
            "type": "Boxes",
            "names": self._label._ids,
            "image": self._follows,
            "layout": self.layout,
            "extra": self.extra,
            **self._further(),
        }

    def _fit(self, traits: Traits) -> Boxes:
        if not traits.ragged_lists:
            raise SchemaError(
                Misfit("this format cannot hold a varying number of boxes", "use TFRecord")
            )
        fitted = copy.copy(self)
        fitted._label = self._label._fit(traits)
        fitted._extra = {key: array._fit(traits) for key, array in self._extra.items()}
        fitted._texts = self._texts if traits.ragged_blobs else None
        fitted._point_texts = self._point_texts if traits.ragged_blobs else ()
        return fitted

    def _columns(self, name: str) -> list[Column]:
        (label,) = self._label._columns(f"{name}/class/label")
        lists = {MASK: "bytes"} if self._masks else {}
        if self._point_count:
            lists |= {f"keypoint/{key}": dtype for key, dtype in points.KEYS.items()}
            lists |= {"keypoint/text": "str"} if self._point_texts else {}
        columns = [
            *(Column(f"{name}/bbox/{side}", "float32", (None,)) for side in SIDES),
            replace(label, shape=(None,)),
            *([Column(f"{name}/class/text", "str", (None,))] if self._texts else []),
            *(array._columns(f"{name}/{key}")[0] for key, array in self._extra.items()),
            *(Column(f"{name}/{key}", dtype, (None,)) for key, dtype in lists.items()),
        ]
        return [replace(column, lies_on=self._follows) for column in columns]

    def _check(self, value: Any) -> _Checked:
        if not isinstance(value, (Sequence, np.ndarray)) or isinstance(value, (str, bytes)):
            raise BadValue(f"expected a list of boxes, got {preview(value)}; [] means none")
        corners, labels, rows, masks, keypoints = [], [], [], [], []
        names = values_of_a_box(self)
        for number, box in enumerate(value):
            try:
                label, numbers, layout, values = parts_of(box, self._layout, names)
                corners.append(corners_of(numbers, layout))
                labels.append(self._label._check(label))
                if self._masks:
                    masks.append(instance_of(values[len(self._extra)], self._normalized))
                if self._point_count:
                    keypoints.append(points.points_of(values[-1], self._point_count))
            except BadValue as problem:
                raise BadValue(f"box {number}: " + problem.reason) from None
            rows.append(values)
        columns = []
        for index, (key, array) in enumerate(self._extra.items()):
            try:
                columns.append(array._keep(array._check([row[index] for row in rows])))
            except BadValue as problem:
                raise BadValue(f"the boxes' {key!r}: " + problem.reason) from None
        stacked = np.reshape(keypoints, (-1, self._point_count, 3)) if self._point_count else None
        return _Checked(
            np.array(corners, np.float64).reshape(-1, 4), labels, columns, masks, stacked
        )

    def _doubt(self, given: Any, checked: _Checked) -> str | None:
        if not checked.labels:
            return None
        return _LIKE_FRACTIONS if checked.corners.max() <= FEW_PIXELS else ""

    def _weigh(self, checked: _Checked) -> int:
        masks = (m.weight if isinstance(m, Outline) else _INPUTS._weigh(m) for m in checked.masks)
        return super()._weigh(checked) + sum(masks)

    def _keep(self, checked: _Checked) -> _Checked:
        """Copies only the masks, because `_check` has already copied everything else."""
        checked.masks[:] = (
            m if isinstance(m, Outline) else _INPUTS._keep(m) for m in checked.masks
        )
        return checked

    def _encode(self, checked: _Checked, job: Job) -> list[Any]:
        height, width = job.geometry.upright
        sides = self._sides(job.geometry.upright)
        fractions = checked.corners / (sides * 2)
        stored = fractions.clip(0, 1).astype(np.float32)
        for number in np.flatnonzero((stored[:, 2:] <= stored[:, :2]).any(axis=1)):
            shown = ", ".join(f"{side:g}" for side in checked.corners[number])
            size = "runs from 0 to 1" if self._normalized else f"is {width} wide and {height} high"
            raise BadValue(
                f"box {number}: ({shown}) has no area within the image, which {size}; drop it, or "
                "check the layout"
            )
        if ((fractions < 0) | (fractions > 1)).any():
            job.converted("boxes clipped")
        places = map(self._label._rank, checked.labels)
        texts = [[self._texts[place] for place in places]] if self._texts else []
        values = [*np.ascontiguousarray(stored.T), checked.labels, *texts, *checked.extra]
        if self._masks:
            values.append(_stored_masks(checked.masks, job))
        if checked.keypoints is not None:
            values += points.stored(checked.keypoints, sides)
            values += [list(self._point_texts) * len(stored)] if self._point_texts else []
        return values

    def _sides(self, size: Size) -> tuple[int, int]:
        """Returns the image's width and height in the units of the given coordinates."""
        return (1, 1) if self._normalized else (size[1], size[0])

    def _restore(self, stored: Sequence[Any], frame: Size | None) -> list[tuple[Any, ...]]:
        """Restores pixel coordinates as float64, which round-trips the float32 fractions."""
        assert frame is not None
        sides = self._sides(frame)
        corners = np.array(stored[:4], np.float64) * np.reshape(sides * 2, (4, 1))
        numbers = np.stack(LAYOUTS[self._layout].from_corners(*corners), axis=1).tolist()
        first = len(SIDES) + 1 + bool(self._texts)
        values = list(stored[first : (end := first + len(self._extra) + self._masks)])
        if self._point_count:
            values.append(points.restored(stored[end:], sides, self._point_count))
        return list(zip(stored[4].tolist(), numbers, *values, strict=True))

    def _extras(self, name: str) -> list[str]:
        further = [MASK] * self._masks + ["keypoint"] * bool(self._point_count)
        return [f"{name}/{key}" for key in (*self._extra, *further)]

    def _without(self, name: str, keys: Collection[str]) -> Boxes:
        less = copy.copy(self)
        less._extra = {k: array for k, array in self._extra.items() if f"{name}/{k}" not in keys}
        less._masks &= f"{name}/{MASK}" not in keys
        if f"{name}/keypoint" in keys:
            less._keypoints, less._point_texts, less._point_count = None, (), 0
        return less

    def _with_classes(self, ids: Mapping[str, int]) -> Boxes:
        other = copy.copy(self)
        other._label, other._texts = (label := Label(ids)), tuple(label.names)
        return other


def values_of_a_box(field: Boxes) -> list[str]:
    """Returns the names of the values that follow a box's four numbers."""
    return [*field._extra, *[MASK] * field._masks, *[KEYPOINTS] * bool(field._point_count)]


def instance_of(value: Any, is_normalized: bool) -> ImageInput | Outline:
    """Parses a box's mask. A list is polygons, and an array is pixels. Raises `BadValue`."""
    if isinstance(value, Outline):
        return value
    if value is None or isinstance(value, (Mapping, list, tuple)):
        return Outline.parse(value, is_normalized)
    return mask_input(value)


def _stored_masks(masks: list[ImageInput | Outline], job: Job) -> list[bytes]:
    """Encodes the masks one by one, so that only one is in memory as pixels at a time."""
    stored = []
    for number, mask in enumerate(masks):
        try:
            stored.append(stored_mask(mask, job, is_binary=True))
        except BadValue as problem:
            raise BadValue(f"box {number}: " + problem.reason) from problem.__cause__
        job.hold(len(stored[-1]))
    job.release(sum(map(len, stored)))  # the caller charges these bytes again, as a value
    return stored
