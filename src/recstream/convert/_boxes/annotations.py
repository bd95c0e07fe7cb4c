"""Stores a source's images and boxes in packed arrays, so that millions use little memory."""

from __future__ import annotations

from array import array
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from itertools import repeat
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from recstream._core.crc import crc32c
from recstream.convert._boxes.placing import Corners
from recstream.convert._boxes.shapes import NOWHERE, Shapes
from recstream.convert._files.digests import fingerprint
from recstream.convert._files.explorer import Tree
from recstream.convert._files.names import Names
from recstream.convert._report import Finding

_CODES = {"int64": "q", "float32": "d", "bytes": "i"}  # bytes values repeat, so store an index


class Box(NamedTuple):
    name: str
    corners: Corners  # in the annotation's own coordinates
    extra: list[Any]
    angle: float  # rotation about the box's centre, in degrees
    shape: int  # the offset of its mask and keypoints in `Annotations.shapes`


class Annotations:
    """The images and boxes that a source lists.

    A converter adds images and boxes in any order. It must finish adding before it reads them.

    Args:
        tree: The folder of the images.
        origins: The folder that the names of annotation files are relative to.
        extra: The type of each additional per-box value: "int64", "float32" or "bytes".
    """

    def __init__(self, tree: Tree, origins: Path, extra: Mapping[str, str] | None = None) -> None:
        self.tree = tree
        self.origins = origins
        self.extra = dict(extra or {})
        self.names = Names()  # relative to `tree`
        self.source_ids = array("q")
        self.errors: dict[int, str] = {}  # the reason why an image is a bad input, by index
        self.findings: list[Finding] = []  # problems found while listing the source
        self.class_names: dict[str, int] = {}  # numbered in order of first appearance
        self.normalized = False  # whether coordinates are fractions, and not pixels
        self.is_always_normalized = False  # the format requires fractions; no option chose them
        self.shapes: Shapes | None = None
        self._origins = Names()
        # These two arrays end at the last box that has an angle or a shape, respectively.
        self._angles, self._shapes = array("d"), array("q")
        self._sizes = array("d")
        self._owners, self._classes, self._corners = array("i"), array("i"), array("d")
        self._values: list[array[Any]] = [array(_CODES[dtype]) for dtype in self.extra.values()]
        self._blobs: dict[bytes, int] = {}

    def __len__(self) -> int:
        return len(self.names)

    def add_image(
        self, name: str, origin: str, size: tuple[float, float] = (0, 0), id_: int | None = None
    ) -> int:
        """Adds an image and returns its index.

        `origin` is the image's annotation file. `size` is the declared (height, width), or zeros.
        `id_` must be unique, and defaults to the index.
        """
        self.source_ids.append(len(self) if id_ is None else id_)
        self.names.append(name)
        self._origins.append(origin)
        self._sizes.extend(size)
        return len(self) - 1

    def add_box(
        self,
        image: int,
        name: str,
        corners: Corners,
        *extra: Any,
        angle: float = 0,
        shape: int = NOWHERE,
    ) -> None:
        if angle:
            self._angles.extend([*repeat(0, len(self._owners) - len(self._angles)), angle])
        if shape != NOWHERE:
            self._shapes.extend([*repeat(NOWHERE, len(self._owners) - len(self._shapes)), shape])
        self._owners.append(image)
        self._classes.append(self.class_names.setdefault(name, len(self.class_names)))
        self._corners.extend(corners)
        for values, value in zip(self._values, extra, strict=True):
            is_blob = values.typecode == "i"
            values.append(self._blobs.setdefault(value, len(self._blobs)) if is_blob else value)

    def origin(self, image: int) -> str:
        return self._origins.text(image)

    def declared_size(self, image: int) -> tuple[float, float] | None:
        height, width = self._sizes[2 * image : 2 * image + 2]
        return (height, width) if 0 < height < np.inf and 0 < width < np.inf else None

    def boxes(self, image: int) -> list[Box]:
        order, bounds = self._by_image
        names, blobs = self._lists
        return [
            Box(
                names[self._classes[number]],
                tuple(self._corners[4 * number : 4 * number + 4]),  # type: ignore[arg-type]
                [blobs[v[number]] if v.typecode == "i" else v[number] for v in self._values],
                self._angles[number] if number < len(self._angles) else 0,
                self._shapes[number] if number < len(self._shapes) else NOWHERE,
            )
            for number in order[bounds[image] : bounds[image + 1]].tolist()
        ]

    def digest(self, image: int) -> int:
        """Returns a checksum of the classes and corners of the image's boxes."""
        return crc32c(ascii([box[:2] for box in self.boxes(image)]).encode())

    def images_with(self, names: Iterable[str]) -> Iterator[tuple[int, str]]:
        """Yields (image, class name) for each box of the given classes, in `class_names` order."""
        classes, by_number = np.asarray(self._classes), list(self.class_names)
        boxes = np.flatnonzero(np.isin(classes, [self.class_names[name] for name in names]))
        for box in boxes[np.argsort(classes[boxes], kind="stable")]:
            yield self._owners[box], by_number[self._classes[box]]

    def class_counts(self, images: NDArray[np.bool_]) -> Counter[str]:
        """Counts the boxes of each class in the images that the mask selects."""
        classes = np.asarray(self._classes)[images[np.asarray(self._owners)]]
        counts = np.bincount(classes, minlength=len(self.class_names)).tolist()
        return Counter(dict(zip(self.class_names, counts, strict=True)))

    def class_bounds(self, numbers: list[int]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """Returns the lowest and the highest class number in each image, or -1 if it has no box.

        `numbers` has a number for each of `class_names`. Classes numbered -1 are ignored.
        """
        classes = np.array(numbers, np.int64)[np.asarray(self._classes)]
        owners, classes = np.asarray(self._owners)[classes >= 0], classes[classes >= 0]
        most = np.full(len(self), -1, np.int64)
        np.maximum.at(most, owners, classes)
        np.minimum.at(least := most.copy(), owners, classes)
        return least, most

    def reach(self) -> tuple[float, float] | None:
        """Returns the minimum and maximum, over all boxes, of a box's largest coordinate.

        Returns None if no box has a largest coordinate that is finite and positive.
        """
        corners = np.asarray(self._corners).reshape(-1, 4)
        largest = corners.max(axis=1, initial=0)
        largest = largest[np.isfinite(largest) & (largest > 0)]
        return (float(largest.min()), float(largest.max())) if len(largest) else None

    def fingerprint(self) -> str:
        numbers = self.source_ids, self._sizes, self._owners, self._classes, self._corners
        lists = repr((*self._lists, sorted(self.errors))) + "normalized" * self.normalized
        lists += f"{self.shapes.shelf.crc32c} {self.shapes.places}" if self.shapes else ""
        return fingerprint(lists, self.names, *numbers, *self._values, self._angles, self._shapes)

    @cached_property
    def _by_image(self) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        owners = np.asarray(self._owners)
        bounds = np.concatenate([[0], np.bincount(owners, minlength=len(self)).cumsum()])
        return np.argsort(owners, kind="stable"), bounds

    @cached_property
    def _lists(self) -> tuple[list[str], list[bytes]]:
        return list(self.class_names), list(self._blobs)
