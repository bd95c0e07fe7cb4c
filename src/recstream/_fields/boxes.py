"""Bounding boxes, stored as the Object Detection API reads them."""

from __future__ import annotations

import copy
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from recstream._failures import BadValue
from recstream._fields.array import Array
from recstream._fields.base import Column, Field, Traits, image_name
from recstream._fields.box_forms import LAYOUTS, parts_of
from recstream._fields.label import Label
from recstream._images.geometry import Size
from recstream._images.job import Job
from recstream._message import Misfit
from recstream._wording import preview
from recstream.errors import SchemaError

SIDES = ("xmin", "ymin", "xmax", "ymax")


class _Checked(NamedTuple):
    corners: NDArray[np.float64]  # (count, 4), in pixels
    labels: list[int]
    extra: list[Any]  # a plain value for each of those columns


class Boxes(Field):
    """The labelled boxes on an image, given in its upright pixels before any resizing.

    A box is `(label, a, b, c, d)` or `(label, [a, b, c, d])`, then its `extra` values in order or
    in a dict. It may also be a Turi Create annotation, whose x and y are the centre.

    They are stored from 0 to 1, under the field's name: `bbox/xmin`, `bbox/ymin`, `bbox/xmax`,
    `bbox/ymax`, `class/label`, `class/text` (not in HDF5), and each extra. A box over the edge is
    clipped, which counts as a conversion. One with no area left makes a bad record.

    Args:
        names: The classes: a list, numbered from `start`, or a `{name: number}` mapping.
        image: The name of the `rs.Image` field that they lie on.
        layout: What the four numbers are: "xyxy", "yxyx", "xywh" or "cxcywh".
        start: The first class's number. 0 is the background to most detectors.
        extra: The type of each further value of a box, as in `{"difficult": "int64"}`.
    """

    _pooled = True
    _takes_plain = False
    _stored_as_given = False

    def __init__(
        self,
        names: Iterable[str] | Mapping[str, int],
        *,
        image: str,
        layout: Literal["xyxy", "yxyx", "xywh", "cxcywh"] = "xyxy",
        start: int = 1,
        extra: Mapping[str, DTypeLike] | None = None,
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

    def __repr__(self) -> str:
        listed = list(self.names.values()) == list(range(1, len(self.names) + 1))
        arguments = [
            repr(list(self.names) if listed else dict(self.names)),
            f"image={self.image!r}",
        ]
        arguments += [f"layout={self.layout!r}"] if self.layout != "xyxy" else []
        arguments += [f"extra={self.extra}"] if self.extra else []
        return f"rs.Boxes({', '.join(arguments)})"

    def _spec(self) -> dict[str, Any]:
        return {
            "type": "Boxes",
            "names": self._label._ids,
            "image": self._follows,
            "layout": self.layout,
            "extra": self.extra,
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
        return fitted

    def _columns(self, name: str) -> list[Column]:
        (label,) = self._label._columns(f"{name}/class/label")
        columns = [
            *(Column(f"{name}/bbox/{side}", "float32", (None,)) for side in SIDES),
            replace(label, shape=(None,)),
            *([Column(f"{name}/class/text", "str", (None,))] if self._texts else []),
            *(array._columns(f"{name}/{key}")[0] for key, array in self._extra.items()),
        ]
        return [replace(column, lies_on=self._follows) for column in columns]

    def _check(self, value: Any) -> _Checked:
        if not isinstance(value, (Sequence, np.ndarray)) or isinstance(value, (str, bytes)):
            raise BadValue(f"expected a list of boxes, got {preview(value)}; [] means none")
        corners, labels, rows = [], [], []
        for number, box in enumerate(value):
            try:
                label, sides, extra = parts_of(box, self._layout, list(self._extra))
                labels.append(self._label._check(label))
            except BadValue as problem:
                raise BadValue(f"box {number}: " + problem.reason) from None
            corners.append(sides)
            rows.append(extra)
        columns = []
        for index, (key, array) in enumerate(self._extra.items()):
            try:
                columns.append(array._keep(array._check([row[index] for row in rows])))
            except BadValue as problem:
                raise BadValue(f"the boxes' {key!r}: " + problem.reason) from None
        return _Checked(np.array(corners, np.float64).reshape(-1, 4), labels, columns)

    def _keep(self, checked: _Checked) -> _Checked:
        return checked  # `_check` has copied it all

    def _encode(self, checked: _Checked, job: Job) -> list[Any]:
        height, width = job.geometry.upright
        fractions = checked.corners / (width, height, width, height)
        stored = fractions.clip(0, 1).astype(np.float32)
        for number in np.flatnonzero((stored[:, 2:] <= stored[:, :2]).any(axis=1)):
            sides = ", ".join(f"{side:g}" for side in checked.corners[number])
            raise BadValue(
                f"box {number}: ({sides}) has no area within the image, which is {width} wide and "
                f"{height} high; drop it, or check the layout"
            )
        if ((fractions < 0) | (fractions > 1)).any():
            job.converted("boxes clipped")
        places = map(self._label._rank, checked.labels)
        texts = [[self._texts[place] for place in places]] if self._texts else []
        return [*np.ascontiguousarray(stored.T), checked.labels, *texts, *checked.extra]

    def _restore(self, stored: Sequence[Any], frame: Size | None) -> list[tuple[Any, ...]]:
        """In pixels. As float64 those keep the stored float32 fractions exactly."""
        assert frame is not None
        height, width = frame
        corners = np.array(stored[:4], np.float64) * [[width], [height], [width], [height]]
        numbers = np.stack(LAYOUTS[self._layout].from_corners(*corners), axis=1).tolist()
        extra = stored[len(stored) - len(self._extra) :]
        return list(zip(stored[4].tolist(), numbers, *extra, strict=True))

    def _extras(self, name: str) -> list[str]:
        return [f"{name}/{key}" for key in self._extra]

    def _without(self, name: str, keys: Collection[str]) -> Boxes:
        less = copy.copy(self)
        less._extra = {k: array for k, array in self._extra.items() if f"{name}/{k}" not in keys}
        return less
