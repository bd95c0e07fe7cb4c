"""Lists the images of a YOLO dataset, with the objects in each image's label file."""

from __future__ import annotations

import json
import math
import os
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from recstream._fields.box_forms import LAYOUTS
from recstream._message import Option, message_of
from recstream._wording import preview
from recstream.convert._boxes.annotations import Annotations
from recstream.convert._boxes.placing import Corners
from recstream.convert._boxes.shapes import NOWHERE, Shapes, Shelf, unwritten
from recstream.convert._files.explorer import Explorer
from recstream.convert._files.finder import Finder
from recstream.convert._files.matching import file_key
from recstream.convert._files.names import Index
from recstream.convert._files.scan import Kind, Scan
from recstream.convert._files.stamps import Stamps
from recstream.convert._files.text import lines
from recstream.convert._report import Finding
from recstream.convert._yolo.description import Description
from recstream.errors import SourceError

_LABELS = Kind(re.compile(rb"\.txt\Z", re.IGNORECASE), "files of labels", "not named as labels")
_BESIDE = Kind(re.compile(rb"\.(?:txt|ya?ml|cache)\Z", re.IGNORECASE), "", "")
_IMAGES_STEP = re.compile(rb"(?is)\A(.*/)?images/")  # matches the last `images` folder in a path
_NO_IMAGE = "files of labels with no image"
_NO_FRACTION = 2
_FORMS = (
    "a line has a class and then x, y, width and height, or the points of a polygon, all from 0 "
    "to 1"
)


class _Object(NamedTuple):
    name: str
    corners: Corners
    polygon: list[float] | None
    keypoints: list[float] | None


class YoloListing:
    """The listing of a YOLO dataset.

    An image's `source_id` is its position among all images in the root folder, so no two splits
    share an id.
    """

    def __init__(
        self,
        description: Description,
        split: str | None,
        explorer: Explorer,
        masks: bool,
        keypoints: bool,
    ) -> None:
        root, places, self.notes = description.places(split)
        self._description, self._explorer = description, explorer
        tree = explorer.tree(root)
        self.images, self._labels = Scan(tree, beside=_BESIDE), Scan(tree, _LABELS)
        if not self.images.names:
            raise self.images.nothing_found()
        self.annotations = annotations = Annotations(tree, root)
        annotations.normalized = annotations.is_always_normalized = True
        if keypoints and not description.keypoints:
            cure = "leave out " + Option("keypoints", True)
            raise SourceError(f"{description.path} has no kpt_shape, so no keypoints; " + cure)
        if masks or keypoints:
            count = description.keypoints[0] if description.keypoints and keypoints else None
            annotations.shapes = Shapes(Shelf(explorer.scratch()), masks, count)
        self._seen: Counter[str] = Counter()
        self._chosen = np.zeros(len(self.images.names), bool)
        for place in places:
            self._choose(place)
        if not self._chosen.any():
            reason = next(iter(annotations.errors.values()), "it has no images")
            raise SourceError(f"{places[0]}: {reason}")
        self._read_all()
        if masks and not self._seen["masks"]:
            cure = "leave out " + Option("masks", True)
            raise SourceError(f"no object in {root} has a polygon; " + cure)
        self.notes += unwritten(self._seen, {"masks": masks, "keypoints": keypoints}, "object")

    def _choose(self, place: Path) -> None:
        """Selects the images in a folder, or the images that a list file names."""
        images, inside = self.images, place.relative_to(self.images.root).as_posix()
        if self._explorer.is_folder(place):
            start = os.fsencode(inside + "/").removeprefix(b"./")
            self._chosen |= np.fromiter((name.startswith(start) for name in images.names), bool)
            return
        finder, beside = Finder(images), inside.rpartition("/")[0]
        for number, line in lines(self._explorer.document(place)):
            if (image := finder.number_of(f"{beside}/" + (name := line.strip('"')))) is not None:
                self._chosen[image] = True
            else:
                index = self.annotations.add_image("", inside, id_=-1)
                self.annotations.errors[index] = f"line {number}: there is no image {name[:300]!r}"

    def _read_all(self) -> None:
        images, labels, annotations = self.images, self._labels, self.annotations
        index = Index(labels.names, lambda name: file_key(name, suffix=False))
        chosen, unused = np.flatnonzero(self._chosen), np.ones(len(labels.names), bool)
        pairs = np.fromiter(
            (self._labels_of(images.names[n], index) for n in chosen.data), np.int64
        )
        unused[pairs[pairs >= 0]] = False
        if unused.all():
            first = images.names[chosen[0]]
            expected = os.path.splitext(os.fsdecode(_in_labels(first)))[0] + ".txt"
            raise SourceError(
                f"no image in {images.root} has a label file; the labels of {os.fsdecode(first)} "
                f"should be in {expected}"
            )
        labels.tree.set_aside(labels.names[n] for n in pairs[pairs >= 0].data)
        with Stamps(len(unused), lambda n: None if unused[n] else labels.path(n)).unchanged():
            for image, file in zip(chosen.data, pairs.data, strict=True):
                name = images.names.text(image)
                added = annotations.add_image(
                    name, name if file < 0 else labels.names.text(file), id_=image
                )
                if file >= 0:
                    self._read(added, file)
        self._find_strays(unused)

    def _find_strays(self, unused: NDArray[np.bool_]) -> None:
        """Reports label files with no image, in the folders from which labels were read."""
        names = self._labels.names
        folders = {names[n].rpartition(b"/")[0] for n in np.flatnonzero(~unused).data}
        stems = Index(self.images.names, lambda name: file_key(_in_labels(name), suffix=False))
        for name in map(names.__getitem__, np.flatnonzero(unused).data):
            folder, _, base = name.rpartition(b"/")
            is_stray = not stems.find(file_key(name, suffix=False)) and base != b"classes.txt"
            if folder in folders and b"labels" in folder.lower().split(b"/") and is_stray:
                self.annotations.findings.append(Finding(_NO_IMAGE, os.fsdecode(name)))

    def _labels_of(self, image: bytes, index: Index) -> int:
        """Returns the index of the image's label file, under `labels` or beside it, or -1."""
        for name in (_in_labels(image), image):
            found = index.find(file_key(name, suffix=False))
            exact = file_key(name, suffix=False, case=True)
            for number in found:
                own = file_key(self._labels.names[number], suffix=False, case=True)
                if len(found) == 1 or own == exact:
                    return number
        return -1

    def _read(self, image: int, file: int) -> None:
        annotations, shapes = self.annotations, self.annotations.shapes
        try:
            objects = list(self._objects(file))
        except ValueError as error:
            annotations.errors[image] = message_of(error)
            return
        for name, corners, polygon, points in objects:
            self._seen.update(masks=bool(polygon), keypoints=bool(points))
            shape = NOWHERE
            if shapes:
                mask = json.dumps([polygon]) if polygon and shapes.masks else None
                shape = shapes.put(
                    mask, json.dumps(points) if points and shapes.keypoints else None
                )
            annotations.add_box(image, name, corners, shape=shape)

    def _objects(self, file: int) -> Iterator[_Object]:
        for number, line in lines(self._labels.tree.document(self._labels.names[file])):
            try:
                if any(cells := _cells(line)):
                    yield self._object(cells)
            except ValueError as error:
                raise ValueError(f"line {number}: {error}") from None

    def _object(self, cells: list[str]) -> _Object:
        try:
            label, *numbers = map(float, cells)
        except ValueError:
            raise ValueError(f"{preview(' '.join(cells))} is not all numbers; {_FORMS}") from None
        names, shape = self._description.names, self._description.keypoints
        if label not in names:
            raise ValueError(
                f"no class has the number {label:g}; the classes in {self._description.path.name} "
                f"run from {min(names)} to {max(names)}"
            )
        name, count = names[int(label)], len(numbers)
        if count == 4 or (shape and count == 4 + shape[0] * shape[1]):
            corners = LAYOUTS["cxcywh"].to_corners(*numbers[:4])
            return _Object(name, corners, None, _labelled(numbers[4:], shape))
        if shape:
            raise ValueError(
                f"it has {count} numbers, and kpt_shape asks for {4 + math.prod(shape)}"
            )
        if count == 5:
            raise ValueError(f"the fifth number may be a rotation or a confidence; {_FORMS}")
        if count < 6 or count % 2:
            raise ValueError(f"it has {count} numbers after the class; {_FORMS}")
        x, y = numbers[::2], numbers[1::2]
        if max(numbers) >= _NO_FRACTION:
            raise ValueError(
                f"a polygon cannot have {max(numbers):g}: {_FORMS}. For keypoints, the YAML file "
                "needs kpt_shape"
            )
        is_sound = all(map(math.isfinite, numbers))
        return _Object(
            name, (min(x) if is_sound else math.nan, min(y), max(x), max(y)), numbers, None
        )


def _in_labels(image: bytes) -> bytes:
    return _IMAGES_STEP.sub(lambda match: (match[1] or b"") + b"labels/", image, count=1)


def _cells(line: str) -> list[str]:
    """Splits a line into numbers. A comma is a decimal mark if the line has another separator."""
    cells = line.replace(", ", " ").replace(";", " ").split()
    if "," not in line:
        return cells
    if len(cells) > 1:
        return [cell.replace(",", ".") for cell in cells]
    return [cell for cell in line.strip(";").split(",") if cell]


def _labelled(numbers: list[float], shape: tuple[int, int] | None) -> list[float] | None:
    """Adds a visibility to keypoints that have only x and y.

    A point is not labelled if it is at (0, 0) or has a negative coordinate.
    """
    if not numbers or not shape or shape[1] == 3:
        return numbers or None
    points = zip(numbers[::2], numbers[1::2], strict=True)
    return [value for x, y in points for value in (x, y, 2 * (min(x, y) >= 0 and max(x, y) > 0))]
