"""Lists a COCO instances file in one pass. Its sections may come in any order."""

from __future__ import annotations

import math
import re
import struct
from array import array
from collections import deque
from contextlib import suppress
from decimal import Decimal
from itertools import count, filterfalse
from typing import Any

import numpy as np

from recstream._fields.box_forms import ROTATED
from recstream._message import Option
from recstream._wording import counted, preview
from recstream.convert._boxes.annotations import Annotations
from recstream.convert._classes.names import clean
from recstream.convert._coco.json_stream import NotAnObjectError, entries
from recstream.convert._coco.shapes import Captions, CocoShapes
from recstream.convert._files.archive import Scratch
from recstream.convert._files.explorer import Document
from recstream.convert._files.finder import Finder
from recstream.convert._files.listing import repeats
from recstream.convert._report import MOST_LISTED, Finding
from recstream.errors import SourceError

_UNKNOWN_IMAGE = "annotations of unknown images, dropped"
_UNKNOWN_CATEGORY = "annotations of unknown categories, dropped"
_NO_BOX = "annotations with no bbox, dropped"
_FIVE_NUMBERS = "boxes of five numbers, dropped; " + ROTATED
_NO_CAPTION = "images with no caption, kept"
_STRAY_CAPTION = "captions of unknown images, or with no text, dropped"
_REPEATED_ANNOTATION = "annotations that repeat an id, kept"
_REPEATED_IMAGE = "images listed twice, written once"
_REPEATED_FILE = "images that repeat a file under another id, kept"

Id = int | str

_DECIMAL = re.compile(r"0|[1-9][0-9]{0,17}")
# An annotation waiting to be matched to its image: image number, category number, id, bbox, area,
# crowd flag, rotation, and the offset of its mask and keypoints.
_PENDING = struct.Struct("=iiq5d?fq")
_BLOCK = 1 << 20
_NO_ID = -1
_OTHER_FILES = {"caption": "captions", "segments_info": "panoptic segments"}


class _BadEntryError(Exception):
    pass


class CocoFile:
    """The listing of one COCO instances file.

    Attributes:
        categories: The name of each category, by id.
        used: The ids of the categories that have at least one listed box.
        groups: Each image's value for the key `group_by`.
        image_keys: The keys of the first image entry.
    """

    def __init__(
        self, path: Document, finder: Finder, shapes: CocoShapes, group_by: str | None = None
    ) -> None:
        self.groups: list[Any] = []
        self.image_keys: list[str] = []
        self._group_by = group_by
        self.annotations = Annotations(
            finder.tree, path.parent, {"is_crowd": "int64", "area": "float32"}
        )
        self.categories: dict[Id, str] = {}
        self.used: set[Id] = set()
        self.notes: list[str] = []
        self._path = path
        self._finder = finder
        # Ids are numbered on first sight, because an annotation may precede its image or category.
        self._image_numbers: dict[Id, int] = {}
        self._category_numbers: dict[Id, int] = {}
        # Maps an image number to its index in `annotations`; -1 until the image is listed.
        self._indexes = array("i")
        self._file_hashes = array("q")
        self._pending = deque([bytearray()])  # split into blocks that can be freed one by one
        self._shapes = shapes
        self._brief: dict[str, Finding] = {}

        listed = self._read()
        self._number_images()
        self._place_boxes()
        if listed and not self.used:
            dropped = (_NO_BOX, _FIVE_NUMBERS, _UNKNOWN_IMAGE, _UNKNOWN_CATEGORY)
            first = next(found for found in self.annotations.findings if found.kind in dropped)
            raise SourceError(
                f"{path} has no usable box, only {first.kind.partition(',')[0]} ({first.detail})"
                + "".join(first.kind.partition("; ")[1:])
            )
        self.annotations.shapes = shapes.settle(path)
        self.notes += shapes.notes()

    def captions_in(self, path: Document, scratch: Scratch) -> Captions:
        """Reads the captions from another file that uses the same image ids."""
        captions, annotations, taken = Captions(scratch, self.annotations), self.annotations, 0
        with suppress(NotAnObjectError):
            for _, entry in entries(path, ["annotations"], bytes):
                get = entry.get if type(entry) is dict else {}.get
                number, text = self._image_numbers.get(_id(get("image_id"))), get("caption")
                if number is not None and self._indexes[number] >= 0 and isinstance(text, str):
                    captions.add(self._indexes[number], text)
                    taken += 1
                else:
                    self._find(_STRAY_CAPTION, f"image id {preview(get('image_id'))}", path)
        if not taken:
            raise SourceError(
                f"{path} has no caption for an image of {self._path.name}; give the captions file "
                "of the same split, such as captions_train2017.json"
            )
        for index in filterfalse(captions.has, range(len(annotations))):
            self._find(_NO_CAPTION, annotations.names.text(index), path)
        return captions

    def _read(self) -> int:
        """Reads the file and returns the number of annotations."""
        readers = {
            "images": self._add_image,
            "annotations": self._add_annotation,
            "categories": self._add_category,
        }
        seen = dict.fromkeys(readers, 0)
        try:
            for section, entry in entries(self._path, readers, self._shapes.thin):
                seen[section] += 1
                try:
                    if type(entry) is not dict:
                        raise _BadEntryError("is not an object")
                    readers[section](entry)
                except _BadEntryError as error:
                    place = f'{self._path}: entry {seen[section]:,} of "{section}"'
                    raise SourceError(f"{place} {error}") from None
        except NotAnObjectError:
            raise SourceError(
                f"{self._path} is not a JSON object. A list is most likely a detector's results; "
                'give an instances file, which has "images", "annotations" and "categories"'
            ) from None
        for section in ("images", "categories"):
            if not seen[section]:
                raise SourceError(
                    f'{self._path} has no "{section}", so it is not a COCO instances file'
                )
        errors = self.annotations.errors
        for index, problem in self._finder.settle(self._path, self.annotations.names).items():
            errors.setdefault(index, problem)
        self.notes += self._finder.notes()
        return seen["annotations"]

    def _add_image(self, entry: dict[str, Any]) -> None:
        annotations, id_ = self.annotations, _id(_required(entry, "id"))
        # LVIS has only the URL, which ends with the folder and the file name.
        key = "coco_url" if "coco_url" in entry and "file_name" not in entry else "file_name"
        name, problem = self._finder.find(str(_required(entry, key)))
        number = self._image_number(id_)
        earlier = self._indexes[number]
        if earlier >= 0 and annotations.names.text(earlier) == name:
            self._find(_REPEATED_IMAGE, f"{name}, id {preview(id_)}")
            return
        size = _number(entry.get("height")), _number(entry.get("width"))
        is_kept = earlier < 0 and isinstance(id_, int) and 0 <= id_ < 2**63
        index = annotations.add_image(name, self._path.name, size, int(id_) if is_kept else _NO_ID)
        self._file_hashes.append(hash(name))
        self.image_keys = self.image_keys or list(entry)
        if self._group_by is not None:
            self.groups.append(entry.get(self._group_by))
        if earlier < 0:
            self._indexes[number] = index
        else:
            problem = annotations.errors[earlier] = (
                f"{annotations.names.text(earlier)} and {name} both have the id {preview(id_)}, "
                "so their boxes cannot be told apart; give each an id of its own"
            )
        if problem:
            annotations.errors[index] = problem

    def _add_category(self, entry: dict[str, Any]) -> None:
        id_, name = _id(_required(entry, "id")), clean(str(_required(entry, "name")))
        self._shapes.add_category(name, entry)
        if self.categories.setdefault(id_, name) != name:
            raise SourceError(
                f"{self._path}: the categories {self.categories[id_]!r} and {name!r} both have "
                f"the id {preview(id_)}; give each an id of its own"
            )

    def _add_annotation(self, entry: dict[str, Any]) -> None:
        get = entry.get
        bbox, id_, shape = get("bbox"), get("id"), self._shapes.put(entry)
        if not bbox or (type(bbox) is list and len(bbox) == 5):
            self._refuse_other_file(entry)
            kind = _FIVE_NUMBERS if bbox else _NO_BOX
            self._find(kind, f"annotation {id_}, of image id {get('image_id')}")
            return
        is_box = type(bbox) is list and len(bbox) == 4
        x, y, width, height = map(_number, bbox) if is_box else [math.nan] * 4
        area = _number(get("area"))
        categories = self._category_numbers
        if len(self._pending[-1]) >= _BLOCK:
            self._pending.append(bytearray())
        self._pending[-1] += _PENDING.pack(
            self._image_number(_id(get("image_id"))),
            categories.setdefault(_id(get("category_id")), len(categories)),
            id_ if type(id_) is int and 0 <= id_ < 2**63 else _NO_ID,
            *(x, y, x + width, y + height),
            area if math.isfinite(area) else abs(width * height),
            _number(get("iscrowd", get("is_crowd", 0))) > 0,
            _angle(get("attributes")),
            shape,
        )

    def _refuse_other_file(self, entry: dict[str, Any]) -> None:
        for key, what in _OTHER_FILES.items():
            if key in entry:
                raise SourceError(
                    f"{self._path} has {what}, not boxes; give an instances file, such as "
                    "instances_train2017.json"
                    + (
                        ", and this one as " + Option("captions", "FILE")
                        if key == "caption"
                        else ""
                    )
                )

    def _image_number(self, id_: Id) -> int:
        number = self._image_numbers.setdefault(id_, len(self._indexes))
        if number == len(self._indexes):
            self._indexes.append(-1)
        return number

    def _number_images(self) -> None:
        """Gives each image without a usable id the smallest free number.

        Detectors parse `source_id` as a number.
        """
        names, ids = self.annotations.names, self.annotations.source_ids
        for index in repeats(self._file_hashes):
            self._find(_REPEATED_FILE, names.text(index))
        if others := np.flatnonzero(np.asarray(ids) == _NO_ID).tolist():
            taken = set(ids)
            for index, id_ in zip(others, (n for n in count(1) if n not in taken), strict=False):
                ids[index] = id_
            self.notes.append(
                f"source_id is a new number for {counted(len(others), 'image')} whose id is not "
                f"a unique number, such as {ids[others[0]]} for {names.text(others[0])}"
            )

    def _place_boxes(self) -> None:
        image_ids, category_ids = list(self._image_numbers), list(self._category_numbers)
        names = [self.categories.get(id_) for id_ in category_ids]
        ids, add_box = array("q"), self.annotations.add_box
        while self._pending:
            for row in _PENDING.iter_unpack(self._pending.popleft()):
                image, category, id_ = row[:3]
                index, name = self._indexes[image], names[category]
                if index >= 0 and name is not None:
                    add_box(index, name, row[3:7], row[8], row[7], angle=row[9], shape=row[10])
                    self.used.add(category_ids[category])
                    if id_ != _NO_ID:
                        ids.append(id_)
                    continue
                self._find(
                    _UNKNOWN_IMAGE if index < 0 else _UNKNOWN_CATEGORY,
                    ("" if id_ == _NO_ID else f"annotation {id_}, ")
                    + f"image id {preview(image_ids[image])}, "
                    f"category id {preview(category_ids[category])}",
                )
        for position in repeats(ids):
            self._find(_REPEATED_ANNOTATION, f"annotation {ids[position]}")

    def _find(self, kind: str, detail: str, path: Document | None = None) -> None:
        findings, file = self.annotations.findings, (path or self._path).name
        if len(findings) < MOST_LISTED:
            findings.append(Finding(kind, file, detail))
        else:
            findings.append(self._brief.setdefault(kind, Finding(kind, file)))


def _required(entry: dict[str, Any], key: str) -> Any:
    if entry.get(key) in (None, ""):
        raise _BadEntryError(f'has no "{key}"')
    return entry[key]


def _id(value: Any) -> Id:
    """Normalises an id. 7, 7.0 and "7" are the same id, because tools mix these forms."""
    if type(value) is int:
        return value
    text = str(value).removesuffix(".0") if isinstance(value, Decimal) else str(value)
    return int(text) if _DECIMAL.fullmatch(text) else text


def _angle(attributes: Any) -> float:
    """Returns the box's rotation, which CVAT stores as an attribute."""
    rotation = attributes.get("rotation") if type(attributes) is dict else None
    return 0 if not rotation else math.fmod(a, 360) if math.isfinite(a := _number(rotation)) else a


def _number(value: Any) -> float:
    try:
        return float(value)
    except (TypeError, ValueError, OverflowError):
        return math.nan
