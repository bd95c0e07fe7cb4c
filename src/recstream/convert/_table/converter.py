"""A CSV or JSON Lines file, to a dataset for detection, for classification, or of its columns."""

from __future__ import annotations

import os
from typing import Any

from recstream._message import Option, spelled
from recstream.convert._boxes.detection import Detection
from recstream.convert._classes.ids import Classes, Labels
from recstream.convert._files.finder import Finder
from recstream.convert._files.image_options import IMAGE_OPTIONS, take_image_field
from recstream.convert._files.paths import regular_file
from recstream.convert._files.stamps import unchanged
from recstream.convert._running.conversion import run
from recstream.convert._running.errors import some
from recstream.convert._running.keys import SIDES
from recstream.convert._running.options import format_of
from recstream.convert._running.output import Out
from recstream.convert._running.report import Report
from recstream.convert._running.source import Source
from recstream.convert._table.boxes import BoxTable
from recstream.convert._table.classes import TableClasses
from recstream.convert._table.columns import ColumnTable, Pictures
from recstream.convert._table.csv_header import is_image_name
from recstream.convert._table.csv_table import CsvTable
from recstream.convert._table.json_lines import JsonLines
from recstream.convert._table.labels import LabelTable
from recstream.convert._table.roles import roles
from recstream.convert._table.rows import Row, Table
from recstream.errors import SourceError, UsageError

_GIVE_IMAGES = spelled("give their folder with {images=DIR}")


def table(
    src: str | os.PathLike[str],
    out: Out,
    *,
    images: str | os.PathLike[str] | None = None,
    labels: Labels | None = None,
    label_start: int | None = None,
    **options: Any,
) -> Report:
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
    path, format = regular_file(src), format_of(out, options)
    with unchanged(path):
        file = JsonLines(path) if JsonLines.is_at(path) else CsvTable(path)
        first = next(file.rows(), None)
        if first is None:
            raise SourceError(f"{path} has no rows, so nothing was written")
        if images is None:
            _refuse_need_of_images(first, {"labels": labels, "label_start": label_start}, options)
            source: Source = ColumnTable(file, format)
        else:
            finder = Finder(images)
            source = _with_images(file, first, finder, labels, label_start, format, options)
            source.ignored = finder.ignored()
            del finder  # with its listing
    return run(source, out, **options)


def _refuse_need_of_images(first: Row, given: dict[str, Any], options: dict[str, Any]) -> None:
    """Names of files would pass for a dataset, and training would find no images in it."""
    columns = roles(list(first.cells), first.cells)
    name = first.cells.get(columns.get("file", ""))
    if is_image_name(name) and (_has_boxes(columns) or _is_labels(columns, list(first.cells))):
        raise UsageError(f"the table names images, such as {name}; " + _GIVE_IMAGES)
    given |= {option: options.pop(option, None) for option in IMAGE_OPTIONS}
    for option, value in given.items():
        if value is not None:
            raise UsageError(Option(option) + " is for a table of images; " + _GIVE_IMAGES)


def _with_images(
    file: Table,
    first: Row,
    finder: Finder,
    labels: Labels | None,
    start: int | None,
    format: str,
    options: dict[str, Any],
) -> Source:
    names, exif = file.names(), options.get("exif")
    columns = roles(names, first.cells)
    has_boxes = _has_boxes(columns)
    classes = Classes.chosen(labels, start, usual=int(has_boxes))
    first_id = int(has_boxes) if start is None else start
    image = take_image_field(format, options, describe=format == "tfrecord" and not has_boxes)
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
        return Detection("table", boxes.annotations, classes, format, image, exif, notes)
    if _is_labels(columns, names):
        return LabelTable(file, columns, finder, classes, first_id, format, image)
    if labels is not None or start is not None:
        raise UsageError(
            spelled("{labels=FILE} and {label_start} are for a table of boxes, or of only a file")
            + f" and a label; this has {some(names)}"
        )
    return ColumnTable(file, format, Pictures(columns["file"], finder, image))


def _has_boxes(columns: dict[str, str]) -> bool:
    return "annotations" in columns or all(side in columns for side in SIDES)


def _is_labels(columns: dict[str, str], names: list[str]) -> bool:
    return len(names) == 2 and "file" in columns and "class" in columns
