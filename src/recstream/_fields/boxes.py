"""Bounding boxes, stored as the Object Detection API reads them."""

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
MASK, KEYPOINTS = "mask", "keypoints"  # the names of a box's values that are not among `extra`

_INPUTS = InputSteps()
_LIKE_FRACTIONS = (
    f"its first boxes end within {FEW_PIXELS} pixels of the image's corner; if they are fractions, "
    "declare rs.Boxes(..., normalized=True)"
)


class _Checked(NamedTuple):
    corners: NDArray[np.float64]  # (count, 4), as they were given
    labels: list[int]
    extra: list[Any]  # a plain value for each of those columns
    masks: list[ImageInput | Outline]
    keypoints: points.Points | None


class Boxes(Field):
    """The labelled boxes on an image, given in its upright pixels before any resizing.

    A box is `(label, a, b, c, d)` or `(label, [a, b, c, d])`, then its `extra` values, its
    "mask" and its "keypoints", in that order or in a dict. It may also be a Turi Create
    annotation, whose x and y are the centre.

    They are stored from 0 to 1, under the field's name: `bbox/xmin`, `bbox/ymin`, `bbox/xmax`,
    `bbox/ymax`, `class/label`, `class/text` (not in HDF5), and each extra. A box over the edge is
    clipped, which counts as a conversion. One with no area left makes a bad record.

    Args:
        names: The classes: a list, numbered from `start`, or a `{name: number}` mapping.
        image: The name of the `rs.Image` field that they lie on.
        layout: What the four numbers are: "xyxy", "yxyx", "xywh" or "cxcywh".
        start: The first class's number. 0 is the background to most detectors.
        extra: The type of each further value of a box, as in `{"difficult": "int64"}`.
        masks: Whether each box has a mask: an array or a PNG of the image's size, or COCO's
            polygons or runs. It is stored under `mask`, as a PNG of 0 and 1.
        keypoints: How many each box has, or their names. A point is (x, y) or COCO's
            (x, y, visibility). They are stored under `keypoint/`.
        normalized: Whether boxes, polygons and keypoints are given from 0 to 1, not in pixels.
    """

    _pooled = True
    _takes_plain = False
    _stored_as_given = False
    # For one that an earlier release has pickled.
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
            start = 0  # it was left at its default, and `Label` refuses another with a mapping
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
            raise SchemaError('rs.Boxes: extra is a dict of types, as in {"difficult": "int64"}')
        self._extra = {key: Array(dtype, (None,)) for key, dtype in extra.items()}
        for option, value in (("masks", masks), ("normalized", normalized)):
            if not isinstance(value, (bool, np.bool_)):
                raise SchemaError(f"rs.Boxes: {option} must be True or False, not {preview(value)}")
        self._masks, self._normalized = bool(masks), bool(normalized)
        self._keypoints = named = points.declared(keypoints)
        self._point_texts = named if isinstance(named, tuple) else ()
        self._point_count = len(named) if isinstance(named, tuple) else named or 0
        if len(set(values_of_a_box(self))) < len(values_of_a_box(self)):
            raise SchemaError(f"rs.Boxes: {MASK!r} and {KEYPOINTS!r} are taken; rename the extra")
        self._version = 2 if self._further() else 1
        self._has_doubts = not self._normalized

    @property
    def names(self) -> Mapping[str, int]:
        """Each class's number, by name."""
        return self._label.names

    @property
    def image(self) -> str:
        """The name of the image's field."""
        return str(self._follows)

    @property
    def layout(self) -> str:
        """What a box's four numbers are, as it is given."""
        return self._layout

    @property
    def extra(self) -> Mapping[str, str]:
        """The type of each further value of a box."""
        return {key: array.dtype for key, array in self._extra.items()}

    @property
    def masks(self) -> bool:
        """Whether each box has a mask."""
        return self._masks

    @property
    def keypoints(self) -> int | tuple[str, ...] | None:
        """How many keypoints each box has, or their names."""
        return self._keypoints

    @property
    def normalized(self) -> bool:
        """Whether coordinates are given from 0 to 1."""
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
        """The arguments that format version 1 lacks, if they are given."""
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
                Misfit("this format has no room for a varying number of boxes", "use TFRecord")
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

    def _doubt(self, checked: _Checked) -> str | None:
        if not checked.labels:
            return None
        return _LIKE_FRACTIONS if checked.corners.max() <= FEW_PIXELS else ""

    def _weigh(self, checked: _Checked) -> int:
        masks = (m.weight if isinstance(m, Outline) else _INPUTS._weigh(m) for m in checked.masks)
        return super()._weigh(checked) + sum(masks)

    def _keep(self, checked: _Checked) -> _Checked:
        """`_check` has copied all else."""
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
        """The width and the height of an image, in the units that are given."""
        return (1, 1) if self._normalized else (size[1], size[0])

    def _restore(self, stored: Sequence[Any], frame: Size | None) -> list[tuple[Any, ...]]:
        """As float64, pixels keep the stored float32 fractions exactly."""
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
    """The names of those that follow its four numbers."""
    return [*field._extra, *[MASK] * field._masks, *[KEYPOINTS] * bool(field._point_count)]


def instance_of(value: Any, is_normalized: bool) -> ImageInput | Outline:
    """A box's mask. Lists are polygons, and arrays are pixels. Raises `BadValue`."""
    if isinstance(value, Outline):
        return value
    if value is None or isinstance(value, (Mapping, list, tuple)):
        return Outline.parse(value, is_normalized)
    return mask_input(value)


def _stored_masks(masks: list[ImageInput | Outline], job: Job) -> list[bytes]:
    """Only one has pixels at a time."""
    stored = []
    for number, mask in enumerate(masks):
        try:
            stored.append(stored_mask(mask, job, is_binary=True))
        except BadValue as problem:
            raise BadValue(f"box {number}: " + problem.reason) from problem.__cause__
        job.hold(len(stored[-1]))
    job.release(sum(map(len, stored)))  # since the caller holds them anew, as a value
    return stored
