"""Which columns of a table name files, classes and boxes."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from recstream.convert._classes.ids import plain
from recstream.convert._running.keys import SIDES
from recstream.convert._table.csv_header import is_image_name

# In lower case, with only letters and digits. An earlier spelling wins over a later one.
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


def roles(names: list[str], first: Mapping[str, Any]) -> dict[str, str]:
    """The column for each role that has one. `first` is the first row."""
    bare = {re.sub(r"[\W_]", "", name).lower(): name for name in reversed(names)}
    fitting = {
        role: [bare[word] for word in words.split() if word in bare]
        for role, words in _SPELLINGS.items()
    }
    # What a cell holds is a better sign than its column's name.
    with_images = [name for name in names if is_image_name(first.get(name))]
    files = fitting["file"]
    fitting["file"] = [name for name in files if name in with_images] or with_images or files
    fitting["class"] = [name for name in fitting["class"] if name not in fitting["file"][:1]]
    if all(word in bare for word in _FROM_0):
        fitting |= {side: [bare[word]] for side, word in zip(SIDES, _FROM_0, strict=True)}
    return {role: columns[0] for role, columns in fitting.items() if columns}


def text(cell: Any) -> str:
    """A cell as a file's or a class's name, or "" if it cannot be one."""
    return str(cell).strip() if isinstance(cell, (str, int, float)) else ""


def class_text(cell: Any) -> str:
    """Unlike files, classes do not differ by how their accents and spaces are spelled."""
    return plain(text(cell))
