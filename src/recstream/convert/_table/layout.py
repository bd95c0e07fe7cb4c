"""Finds the role of each column, from the user's options or else from the usual column names."""

from __future__ import annotations

import math
import re
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from recstream._fields.box_forms import LAYOUTS
from recstream._fields.boxes import SIDES
from recstream._message import Option, spelled
from recstream._wording import suggestion
from recstream.convert._report import some
from recstream.convert._table.cells import is_image_name
from recstream.convert._table.stated import (
    STATE_BOXES,
    STATE_CLASS,
    STATE_FILE,
    STATE_PIXELS,
    Stated,
)
from recstream.errors import SourceError, UsageError

_NO_CLASS = Option("column", '"class="')
# Column names in lower case, with only letters and digits. Earlier spellings take priority.
_SPELLINGS = {
    "file": "filename file filepath path imagepath imgpath imagefile imagefilename imagename "
    "imgname image img fname imageid frame",
    "class": "class label classname labelname category categoryname classid labelid categoryid "
    "labels target name",
    "xmin": "xmin minx x1 left xtl",
    "ymin": "ymin miny y1 top ytl",
    "xmax": "xmax maxx x2 right xbr",
    "ymax": "ymax maxy y2 bottom ybr",
    "width": "imagewidth imgwidth width",
    "height": "imageheight imgheight height",
    "annotations": "annotations annotation",
}
_FROM_0 = ("x0", "y0", "x1", "y1")
# These names are recognised only if the user gives `box_layout`.
_SIZES = ("w boxwidth bboxwidth bboxw width", "h boxheight bboxheight bboxh height")
_OF_A_LAYOUT = {
    "xywh": (f"x bboxx x0 {_SPELLINGS['xmin']}", f"y bboxy y0 {_SPELLINGS['ymin']}", *_SIZES),
    "cxcywh": ("cx xc xcenter centerx x", "cy yc ycenter centery y", *_SIZES),
}
_ONE_CELL = "bbox box boundingbox"
_LEAST_PIXELS = 64  # fewer numbered columns do not suggest an image


class Layout:
    """The columns that have a role. `first` is the table's first row.

    Attributes:
        box: One column with four numbers, four columns in `box_layout` order, or empty.
        size: The columns for the image's width and height, or empty.
    """

    def __init__(self, path: str, names: list[str], first: Mapping[str, Any], by: Stated) -> None:
        self._path, self._names, self._stated = path, names, by
        self._bare = {_bare(name): name for name in reversed(names) if _bare(name)}
        given = {role: self._found(role, wanted) for role, wanted in by.names.items()}
        taken = {name for columns in given.values() for name in columns}
        self._usual = usual = _usual_roles([name for name in names if name not in taken], first)
        self.file = next(iter(given["file"]), None) if "file" in given else usual.get("file")
        self.label = next(iter(given["class"]), None) if "class" in given else usual.get("class")
        self.box, self.box_layout = self._box(given.get("box"))
        is_by_sides = bool(self.box) or sum(side in usual for side in SIDES) > 1
        self.annotations = None if is_by_sides else usual.get("annotations")
        sizes = [usual.get("width"), usual.get("height")]
        self.size = [name for name in sizes if name and name not in self.box and self.box]
        self.has_boxes = bool(self.box or usual.get("annotations"))
        self._lacks_a_side = is_by_sides and not self.box and "class" not in given

    @property
    def is_labels(self) -> bool:
        is_all = len(self._names) == 2 or "class" in self._stated.names
        return bool(is_all and self.file and self.label)

    def require_roles(self) -> None:
        """Raises `SourceError` if a table of image files is missing a required column."""
        if not self.file:
            raise self._lack("filename", "name the column of the images with " + STATE_FILE)
        if self._lacks_a_side or (self.has_boxes and not self.box and not self.annotations):
            side = next(side for side in SIDES if side not in self._usual)
            raise self._lack(side, "say where the boxes are, and in what form, with " + STATE_BOXES)
        is_stated = "class" in self._stated.names or self._stated.has_boxes
        if self.box and not self.label and not is_stated:
            cure = "name it with " + STATE_CLASS + ", or pass " + _NO_CLASS + " if there is none"
            raise self._lack("class", cure)

    def pixels(self) -> tuple[list[str], tuple[int, ...]]:
        """Returns the pixel columns and the image's shape. Colour needs three columns per pixel."""
        assert self._stated.pixels
        height, width = size = self._stated.pixels
        others = [name for name in self._names if name != self.label]
        for columns in (*_numbered(others), others):
            if len(columns) in (height * width, 3 * height * width):
                return columns, size if len(columns) == height * width else (*size, 3)
        most = max(_numbered(others), key=len, default=others)
        raise SourceError(
            Option("pixels", f"{height}x{width}") + f" needs {height * width:,} columns, or three "
            f"times as many for colour, but {self._path} has {len(most):,}: {some(most)}"
        )

    def hint(self) -> str | None:
        """Suggests the `pixels` option if a table of plain columns looks like a table of images."""
        most = len(max(_numbered(self._names), key=len, default=()))
        side = max(math.isqrt(n) * (math.isqrt(n) ** 2 == n) for n in (most, most // 3))
        if most < _LEAST_PIXELS:
            return None
        size = Option("pixels", f"{side}x{side}") if side else STATE_PIXELS
        return f"if the {most:,} numbered columns are an image, pass " + size

    def _found(self, role: str, wanted: list[str]) -> list[str]:
        """Finds the columns that the user named.

        A name may contain a comma, and may differ from the column's in case and punctuation.
        """
        if ",".join(wanted) in self._names:
            return [",".join(wanted)]
        found = []
        for name in map(str.strip, wanted):
            found.append(name if name in self._names else self._bare.get(_bare(name), ""))
            if not found[-1]:
                hint = suggestion(name, self._names) or f" (it has {some(self._names)})"
                problem = f"{self._path} has no column {name!r}{hint}; pass an existing name to "
                raise UsageError(problem + Option("column"))
        if len(found) not in ((1, 4) if role == "box" else (0, 1)):
            count = "one column, or four" if role == "box" else "one column"
            raise UsageError(Option("column") + f" must give {role} {count}, not {len(found)}")
        return found

    def _box(self, given: list[str] | None) -> tuple[list[str], str]:
        layout = self._stated.box_layout
        usual = _usual_roles(given, {}) if given else self._usual
        corners = [usual[side] for side in SIDES if side in usual]
        if given and layout:
            return given, layout
        if len(corners) == len(SIDES) and layout not in _OF_A_LAYOUT:
            return corners, "xyxy"
        if given:
            raise UsageError(
                f"the names in {some(given)} do not tell what a box's four numbers are; pass "
                + Option("box_layout")
                + f", which is one of {', '.join(LAYOUTS)}"
            )
        if not layout:
            return [], "xyxy"
        for spellings in (_OF_A_LAYOUT.get(layout, ()), [_ONE_CELL]):
            fitting = [_spelled(words, self._bare) for words in spellings]
            if fitting and all(fitting):
                return [columns[0] for columns in fitting], layout
        cure = spelled('name its one column or its four, as in {column="box=x,y,w,h"}')
        raise self._lack("bbox", cure)

    def _lack(self, column: str, cure: str) -> SourceError:
        names = ", ".join(map(repr, self._names[:20]))
        return SourceError(f"{self._path} has no column {column!r}; " + cure + f". It has {names}")


def _usual_roles(names: list[str], first: Mapping[str, Any]) -> dict[str, str]:
    """Returns the column for each role that can be recognised."""
    bare = {_bare(name): name for name in reversed(names)}
    fitting = {role: _spelled(words, bare) for role, words in _SPELLINGS.items()}
    # A cell that holds an image name is better evidence than the column's name.
    with_images = [name for name in names if is_image_name(first.get(name))]
    files = fitting["file"]
    fitting["file"] = [name for name in files if name in with_images] or with_images or files
    fitting["class"] = [name for name in fitting["class"] if name not in fitting["file"][:1]]
    if all(word in bare for word in _FROM_0):
        fitting |= {side: [bare[word]] for side, word in zip(SIDES, _FROM_0, strict=True)}
    return {role: columns[0] for role, columns in fitting.items() if columns}


def _spelled(words: str, bare: Mapping[str, str]) -> list[str]:
    return [bare[word] for word in words.split() if word in bare]


def _bare(name: str) -> str:
    return re.sub(r"[\W_]", "", name).lower()


def _numbered(names: list[str]) -> list[list[str]]:
    """Groups the names that differ only in their digits."""
    groups = defaultdict(list)
    for name in names:
        groups[re.sub("[0-9]+", "0", name)].append(name)
    return [group for form, group in groups.items() if "0" in form]
