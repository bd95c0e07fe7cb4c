"""Builds the kind of source that the table's layout and the options require."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import replace

from recstream._fields.boxes import SIDES
from recstream._message import Option, spelled
from recstream._wording import suggestion
from recstream._writer.caller import warner
from recstream.convert._boxes.detection import Detection
from recstream.convert._classes.ids import Labels
from recstream.convert._engine import Request, Source, use_a_format
from recstream.convert._files.finder import Finder
from recstream.convert._files.paths import PathLike
from recstream.convert._files.scan import Scan
from recstream.convert._report import some
from recstream.convert._table.boxes import BoxTable
from recstream.convert._table.cells import is_image_name
from recstream.convert._table.classes import TableClasses
from recstream.convert._table.labels import LabelTable
from recstream.convert._table.layout import Layout
from recstream.convert._table.reading.table import Table
from recstream.convert._table.stated import STATE_BOXES, STATE_CLASS, Stated
from recstream.convert._table.storing.columns import ColumnTable
from recstream.convert._table.storing.parts import Column, Part
from recstream.convert._table.storing.pictures import NamedClasses, NamedImages, Pixels
from recstream.convert._table.storing.typed import Typed
from recstream.errors import SourceError, UsageError

_GIVE_IMAGES = spelled("give their folder with {images=DIR}")
_STATE_A_TASK = "for classes pass " + STATE_CLASS + ", and for boxes " + STATE_BOXES
_NO_TASK = (
    "the table has no xmin, ymin, xmax and ymax, and is not just files and labels, "
    "so each column is a key; " + _STATE_A_TASK
)
_ANGLE = re.compile(r"rotation|angle|theta", re.IGNORECASE)
_ONLY_CLASS = "object"
_SAMPLE_OF_IMAGES = 16


class Listing:
    def __init__(
        self,
        table: Table,
        stated: Stated,
        request: Request,
        labels: Labels | None,
        start: int | None,
        drop: list[str],
    ) -> None:
        for name in drop:
            if name not in table.names:
                hint = suggestion(name, table.names) or f" (it has {some(table.names)})"
                raise UsageError(f"{table.path} has no column {name!r} to drop{hint}")
            if any(name in names for names in stated.names.values()):
                raise UsageError(
                    f"column {name!r} cannot be dropped, as " + Option("column") + " names it"
                )
        if drop and set(drop) >= set(table.names):
            raise UsageError("every column is dropped, which leaves nothing to write")
        self._drop = drop
        self._table, self._stated, self._request = table, stated, request
        self._labels, self._start = labels, start
        self._format = request.format
        self._first = table.first_row().cells
        is_typed = table.readers[0].schema is not None
        self._typed = Typed(table, request, stated.names.get("class"), drop) if is_typed else None

    def without_files(self) -> Source:
        """Builds the source when the `images` option is not needed or not given.

        Raises `UsageError` for a table of boxes or labels that names image files. Otherwise the
        output would look like a valid dataset but contain no images.
        """
        if self._stated.pixels:
            return self._of_pixels(self._layout(self._table.names))
        names = self._kept(self._table.names if self._stated.names else self._first)
        layout, has_images = self._layout(names), bool(self._typed and self._typed.has_images)
        name = self._first.get(layout.file or "")
        if is_image_name(name) and (layout.has_boxes or layout.is_labels) and not has_images:
            raise UsageError(f"the table names images, such as {name}; " + _GIVE_IMAGES)
        has_own_classes = bool(self._typed and self._typed.label)
        label = layout.label if "class" in self._stated.names and not has_own_classes else None
        roles = set(self._stated.names) - ({"class"} if has_own_classes or label else set())
        given: dict[str, object] = {"column": roles or None, "box_layout": self._stated.box_layout}
        given["normalized"] = self._stated.normalized or None
        if not label and (self._labels is not None or self._start is not None):
            why: str = "need a class column; name it with " + STATE_CLASS
            why = "do not apply, since the table has class ids" if has_own_classes else why
            raise UsageError(spelled("{labels=FILE} and {label_start} ") + why)
        for option, value in (given | ({} if has_images else self._request.image.given())).items():
            if value is not None:
                raise UsageError(Option(option) + " is for a table of image files; " + _GIVE_IMAGES)
        hint, most = layout.hint(), self._format.most_columns
        if hint and most and len(names) > most:
            cure = use_a_format(lambda other: not other.most_columns)
            problem = f"{self._format.title} takes at most {most:,} fields; "
            raise UsageError(problem + hint + ", and else " + cure)
        classes = [self._classes(label, label)] if label else []
        source = ColumnTable(self._table, lambda n: None if n == label else self._part(n), classes)
        if has_images:
            source.sample_size = _SAMPLE_OF_IMAGES
        elif is_image_name(name):
            names_only = f"column {layout.file!r} is stored as names; to store the images, "
            source.notes.append(names_only + _GIVE_IMAGES + ", and then " + _STATE_A_TASK)
        source.notes += [hint] if hint else []
        return source

    def with_files(self, images: PathLike) -> Source:
        if self._stated.pixels:
            raise UsageError(spelled("{pixels} is for a table with no files; drop {images=DIR}"))
        finder = Finder(Scan(self._request.tree(images)))
        if self._typed and self._typed.has_images and "file" not in self._stated.names:
            self._typed.finder = finder
            finder.set_aside()
            return self.without_files()
        layout = self._layout(self._table.names)
        layout.require_roles()
        if self._stated.normalized and not layout.has_boxes:
            raise UsageError(Option("normalized", True) + " is for boxes; pass " + STATE_BOXES)
        if layout.has_boxes:
            source = self._of_boxes(layout, finder)
        elif layout.is_labels:
            source = self._of_labels(layout, finder)
        else:
            source = self._of_columns_and_files(layout, finder)
        source.ignored = finder.ignored()
        return source

    def _layout(self, names: list[str]) -> Layout:
        return Layout(self._table.path, self._kept(names), self._first, self._stated)

    def _kept(self, names: Iterable[str]) -> list[str]:
        return [name for name in names if name not in self._drop]

    def _classes(self, key: str, column: str) -> Part:
        given = self._request.classes(self._labels, self._start)
        return NamedClasses(key, column, self._table, self._request, given, self._start or 0)

    def _part(self, name: str) -> Part | None:
        if name in self._drop:
            return None
        return self._typed.part(name) if self._typed else Column(name, self._table, self._format)

    def _left_out(self, used: list[str]) -> list[str]:
        others = [name for name in self._table.names if name not in used]
        return [f"columns that are not written: {some(others)}"] if others else []

    def _of_boxes(self, layout: Layout, finder: Finder) -> Source:
        table, given = self._table, self._request.classes(self._labels, self._start, usual=1)
        has_one_class = not layout.label and not layout.annotations
        if has_one_class and given and len(given.ids) > 1:
            raise UsageError(
                f"{given.origin} has {len(given.ids):,} classes, but there is no class column; "
                "name it with " + STATE_CLASS
            )
        only = next(iter(given.ids), _ONLY_CLASS) if given else _ONLY_CLASS
        boxes = BoxTable(table, layout, finder, only)
        notes = table.notes() + boxes.notes + self._left_out(boxes.columns)
        if has_one_class:
            notes.append(f"every box has the class {only!r}; for several, pass " + STATE_CLASS)
        if not boxes.annotations.class_names and given is None:
            problem = next(iter(boxes.annotations.errors.values()), "no row has a box")
            raise SourceError(f"{table.path} has no classes: {problem}")
        first_id = 1 if self._start is None else self._start
        classes = TableClasses(
            table.path, boxes.annotations.class_names, given, first_id, self._request.edit
        )
        boxes.annotations.normalized = self._stated.normalized
        if angle := next((name for name in table.names if _ANGLE.fullmatch(name)), None):
            warner()(
                f"column {angle!r} is not used. If it rotates the boxes, they are stored in the "
                "wrong place; give the upright boxes that enclose them"
            )
        source = Detection(boxes.annotations, classes, self._request, notes + classes.notes)
        source.columns = table.columns(table.names, boxes.rows)
        return source

    def _of_labels(self, layout: Layout, finder: Finder) -> Source:
        assert layout.file and layout.label
        format, given = self._format, self._request.classes(self._labels, self._start)
        image = self._request.image.field(format, format.conventions.described)
        source = LabelTable(
            self._table,
            layout.file,
            layout.label,
            finder,
            given,
            self._start or 0,
            self._request.edit,
            format,
            image,
        )
        left_out = self._left_out([layout.file, layout.label])
        names = self._table.names
        if len(names) >= 2 + len(SIDES) or any("box" in name.lower() for name in names):
            left_out = [note + "; if they hold boxes, pass " + STATE_BOXES for note in left_out]
        source.notes = [*source.notes, *left_out]
        return source

    def _of_columns_and_files(self, layout: Layout, finder: Finder) -> Source:
        assert layout.file
        self._refuse_labels()
        format, keys = self._format, self._format.conventions
        image = self._request.image.field(format, keys.described)
        finder.set_aside()
        source = ColumnTable(
            self._table,
            lambda name: self._part(name) if name != layout.file or format.holds("str") else None,
            [NamedImages(keys.image, layout.file, self._table, finder, image)],
        )
        source.file_column, source.sample_size = layout.file, _SAMPLE_OF_IMAGES
        source.notes.insert(0, _NO_TASK)
        return source

    def _of_pixels(self, layout: Layout) -> Source:
        format, options = self._format, self._request.image
        columns, shape = layout.pixels()
        if not options.mode and len(shape) == 2:
            options = replace(options, mode="L")
        is_raw, is_described = format.traits.stacks_pixels, format.conventions.described
        image = options.field(format, is_described, "raw" if is_raw else "auto")
        parts: list[Part] = [Pixels(format.conventions.image, columns, shape, image)]
        if layout.label:
            parts.append(self._classes(format.conventions.label, layout.label))
        else:
            self._refuse_labels()
        used = {*columns, layout.label}
        return ColumnTable(self._table, lambda n: None if n in used else self._part(n), parts)

    def _refuse_labels(self) -> None:
        if self._labels is not None or self._start is not None:
            raise UsageError(
                spelled("{labels=FILE} and {label_start} are for a table of boxes, or of only a ")
                + f"file and a label; this has {some(self._table.names)}, so "
                + _STATE_A_TASK
            )
