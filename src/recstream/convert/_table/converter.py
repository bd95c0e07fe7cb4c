"""A CSV or JSON Lines file, to a dataset for detection, for classification, or of its columns."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from recstream._fields.boxes import SIDES
from recstream._message import Option, spelled
from recstream.convert._boxes.detection import Detection
from recstream.convert._classes.ids import Labels
from recstream.convert._engine import Request, Source, run
from recstream.convert._files.finder import Finder
from recstream.convert._files.paths import PathLike, regular_file
from recstream.convert._files.stamps import unchanged
from recstream.convert._report import Reports, some
from recstream.convert._table.boxes import BoxTable
from recstream.convert._table.cells import is_image_name
from recstream.convert._table.classes import TableClasses
from recstream.convert._table.columns import ColumnTable, Pictures
from recstream.convert._table.csv_table import CsvTable
from recstream.convert._table.json_lines import JsonLines
from recstream.convert._table.labels import LabelTable
from recstream.convert._table.rows import Row, Table
from recstream.errors import SourceError, UsageError

_GIVE_IMAGES = spelled("give their folder with {images=DIR}")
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


def table(
    src: PathLike,
    out: PathLike,
    *,
    images: PathLike | None = None,
    labels: Labels | None = None,
    label_start: int | None = None,
    **options: Any,
) -> Reports:
    """Writes the CSV or JSON Lines file `src` as the dataset `out`. Its columns decide how:

    - `filename, class, xmin, ymin, xmax, ymax` and perhaps `width, height`, or a file and Turi
      Create `annotations`: a record for each image, with the Object Detection API's keys.
    - Only a file and a label: the keys that `images` writes.
    - Any others: a key for each column, of a type that holds all its cells.

    `images` is the folder that file names are relative to. The first two need it. With it, the
    last also stores the image that each row names.

    `labels` fixes the classes and their ids: a list, a `{name: id}` dict, or a file with a name
    on each line or a label map. Lists are numbered from `label_start`, or from 1 for detection
    and 0 for classification. So are the names found, in order, but numbers are their own ids.
    With `labels`, numbers are its ids, unless it names a class by a number.

    `options` are those that converters share; see `help(recstream.convert)`. A table that could
    be read in two ways raises a `ValueError` that names the line.
    """
    request, path = Request.parse("table", out, options), regular_file(src)
    with unchanged(path):
        file = JsonLines(path) if JsonLines.is_at(path) else CsvTable(path)
        first = next(file.rows(), None)
        if first is None:
            raise SourceError(f"{path} has no rows, so nothing was written")
        if images is None:
            given = {"labels": labels, "label_start": label_start, **request.image.given()}
            _refuse_need_of_images(first, given)
            source: Source = ColumnTable(file, request.format)
        else:
            finder = Finder(images)
            source = _with_images(file, first, finder, labels, label_start, request)
            source.ignored = finder.ignored()
            del finder  # with its listing
    return run(source, request)


def _refuse_need_of_images(first: Row, given: dict[str, Any]) -> None:
    """Names of files would pass for a dataset, and training would find no images in it."""
    columns = _roles(list(first.cells), first.cells)
    name = first.cells.get(columns.get("file", ""))
    if is_image_name(name) and (_has_boxes(columns) or _is_labels(columns, list(first.cells))):
        raise UsageError(f"the table names images, such as {name}; " + _GIVE_IMAGES)
    for option, value in given.items():
        if value is not None:
            raise UsageError(Option(option) + " is for a table of images; " + _GIVE_IMAGES)


def _with_images(
    file: Table,
    first: Row,
    finder: Finder,
    labels: Labels | None,
    start: int | None,
    request: Request,
) -> Source:
    names, format = file.names(), request.format
    columns = _roles(names, first.cells)
    has_boxes = _has_boxes(columns)
    classes = request.classes(labels, start, usual=int(has_boxes))
    first_id = int(has_boxes) if start is None else start
    is_by_sides = sum(side in columns for side in SIDES) > 1
    for role in ("file", *(("class", *SIDES) if is_by_sides else ())):
        if role not in columns:
            raise SourceError(
                f"{file.path} has no column {'filename' if role == 'file' else role!r}; rename "
                f"one. It has {', '.join(map(repr, names[:20]))}"
            )
    if has_boxes:
        unused = ("annotations",) if is_by_sides else ("class", "width", "height", *SIDES)
        columns = {role: name for role, name in columns.items() if role not in unused}
        boxes = BoxTable(file, columns, finder)
        notes = file.notes() + boxes.notes
        if others := [name for name in names if name not in columns.values()]:
            notes.append(f"columns that are not written: {some(others)}")
        if not boxes.annotations.class_names and classes is None:
            problem = next(iter(boxes.annotations.errors.values()), "no row has a box")
            raise SourceError(f"{file.path} has no classes: {problem}")
        classes = TableClasses(file.path, boxes.annotations.class_names, classes, first_id)
        notes += classes.notes
        source = Detection(boxes.annotations, classes, request, notes)
        source.columns = file.columns(names, boxes.lines)
        return source
    image = request.image.field(format, format.conventions.described)
    if _is_labels(columns, names):
        return LabelTable(file, columns, finder, classes, first_id, format, image)
    if labels is not None or start is not None:
        raise UsageError(
            spelled("{labels=FILE} and {label_start} are for a table of boxes, or of only a file")
            + f" and a label; this has {some(names)}"
        )
    return ColumnTable(file, format, Pictures(columns["file"], finder, image))


def _roles(names: list[str], first: Mapping[str, Any]) -> dict[str, str]:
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


def _has_boxes(columns: dict[str, str]) -> bool:
    return "annotations" in columns or all(side in columns for side in SIDES)


def _is_labels(columns: dict[str, str], names: list[str]) -> bool:
    return len(names) == 2 and "file" in columns and "class" in columns
