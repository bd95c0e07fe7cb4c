"""The parts of a record for a table that declares its column types (Parquet or Arrow)."""

from __future__ import annotations

import os
from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from recstream import Array, Optional
from recstream._failures import BadValue
from recstream._fields.array import as_field
from recstream._fields.arrow import opened, require_shallow
from recstream._fields.hugging_face import Feature
from recstream._fields.schema import Schema
from recstream._message import Option, message_of, spelled
from recstream.convert._classes.ids import NO_EDIT, Classes
from recstream.convert._engine import Request
from recstream.convert._files.finder import Finder
from recstream.convert._images.classification import label_field
from recstream.convert._report import some
from recstream.convert._table.reading.rows import Batch, as_mask
from recstream.convert._table.reading.table import Table
from recstream.convert._table.storing.arrow_types import ArrowType, plain_type
from recstream.convert._table.storing.json_types import as_json
from recstream.convert._table.storing.parts import ABSENT, Part, Problems, misfit, why_no_gaps
from recstream.convert._table.storing.pictures import ClassPart
from recstream.errors import SchemaError, SourceError

_GIVE_IMAGES = spelled("give the folder of the images with {images=DIR}")
_EMBED = "save the dataset with the files' bytes in it"


class Typed:
    """The column types across all files of a table.

    `label` is the class label column that is used for class counts and stratifying.
    """

    def __init__(
        self, table: Table, request: Request, label: list[str] | None, drop: Collection[str]
    ) -> None:
        self.finder: Finder | None = None  # finds images for which the table has only paths
        self._table, self._request = table, request
        schemas = [reader.schema for reader in table.readers]
        self._types = {
            name: self._common_type(name, schemas) for name in table.names if name not in drop
        }
        self.has_images = any(t.file == "image" for c in self._types.values() for t in c.within())
        labels = [name for name, column in self._types.items() if column.classes]
        wanted = label if label is not None else ["label", *labels]
        self.label = next((name for name in wanted if name in labels), None)

    def part(self, name: str) -> Part:
        own = self._types[name]
        kind = Files if own.file else Labels if own.classes else TypedColumn
        part = kind(name, own, self._table, self._request)
        if isinstance(part, Files) and own.file == "image":
            part.finder = self.finder
        if isinstance(part, Labels):
            part.is_counted = name == self.label
        return part

    def _common_type(self, name: str, schemas: list[pa.Schema]) -> ArrowType:
        kinds = list(dict.fromkeys(schema.field(name).type for schema in schemas))
        try:
            for kind in kinds:
                require_shallow(kind)
            own = [pa.schema([(name, plain_type(kind))]) for kind in kinds]
            kind = pa.unify_schemas(own, promote_options="permissive").field(0).type
        except BadValue as problem:
            raise SourceError(f"{self._table.path}, column {name!r}: " + problem.reason) from None
        except pa.ArrowException:
            files = zip(schemas[::-1], self._table.readers[::-1], strict=True)
            firsts = {schema.field(name).type: reader.file.name for schema, reader in files}
            listed = some([f"{kind} in {firsts[kind]}" for kind in kinds])
            raise SourceError(f"column {name!r} is {listed}; give it one type") from None
        distinct = {(s.metadata or {}).get(b"huggingface"): s for s in schemas}.values()
        first, *others = (ArrowType(kind, Feature.of(schema).member(name)) for schema in distinct)
        for other in others:
            if [(t.file, t.classes) for t in first.within()] != [
                (t.file, t.classes) for t in other.within()
            ]:
                raise SourceError(
                    f"the files of {self._table.path} differ in the classes or the feature of "
                    f"column {name!r}; convert each dataset by itself"
                )
        return first


class TypedColumn(Part):
    """A Parquet or Arrow column. A type that fits no field is stored as JSON text."""

    def __init__(self, name: str, own: ArrowType, table: Table, request: Request) -> None:
        super().__init__(name)
        self.type = own
        self._table, self._format, self._images = table, request.format, request.image
        self._edit = request.edit
        self._is_json = False

    def see(self, batch: Batch) -> None:
        self.type.see(self._cells(batch))

    def settle(self, rows: int) -> list[str]:
        own, format = self.type, self._format
        if not own.filled and (pa.types.is_null(own.kind) or not format.traits.omits):
            self.entry = None
            return [f"column {self.key!r} has no values, and is not written"]
        if any(each.unstored for each in own.within() if each is not own):
            raise SourceError(f"column {self.key!r} has files that are only paths; " + _EMBED)
        notes = self._settle_entry()
        self.described = _described(self.entry)
        if not own.nulls:
            pass
        elif format.traits.omits:
            self.entry = Optional(self.entry)
            self.described += ABSENT
        else:
            self._fill_or_refuse_gaps(pa.types.is_floating(own.kind), why_no_gaps())
        return notes

    def values(self, batch: Batch, problems: Problems) -> pa.Array:
        cells = self._without_gaps(self._cells(batch), problems)
        return as_json(cells) if self._is_json else cells

    def adapt(self, entry: Any) -> None:
        """The new files may infer a narrower type: no nulls, one list length, smaller numbers."""
        stored, own = _inside(entry), _inside(self.entry)
        if isinstance(stored, Array) and isinstance(own, Array):
            *_, items = self.type.within()
            is_same = stored.dtype == own.dtype or items.range.fits(stored.dtype)
            fits = is_same and stored.shape in (own.shape, (None, *own.shape[1:]))
            fits = fits and len(stored.shape) == len(own.shape)
        else:
            fits = repr(stored) == repr(own)
        if fits:
            self._adopt(entry)

    def _cells(self, batch: Batch) -> pa.Array:
        cells = batch.columns[self.key]
        try:
            return cells if cells.type == self.type.kind else opened(cells).cast(self.type.kind)
        except pa.ArrowException as error:
            path = self._table.file_of(int(batch.lines[0])).path
            raise SourceError(
                f"column {self.key!r} of {path} cannot be read as {self.type.kind} ({error}); "
                "save it with that type"
            ) from None

    def _settle_entry(self) -> list[str]:
        """Chooses the schema entry, and returns notes for the report."""
        own, format = self.type, self._format
        try:
            self.entry = own.entry(format, self._images)
            if isinstance(self.entry, Array) and not format.holds(self.entry.dtype):
                raise misfit(format, self.key, self.entry.dtype)
            if not any(each.file for each in own.within()):  # an image's shape may not be known yet
                format.check(Schema({"x": self.entry}, format.traits).columns)
        except SchemaError as error:
            if "binary" in str(own.kind) or not format.holds("str"):
                problem = f"{format.title} cannot hold column {self.key!r}, of {own.kind}: "
                raise SchemaError(problem + message_of(error)) from None
            self.entry, self._is_json = Array("str", ()), True
            return [f"column {self.key!r} is text: no type fits it, so values are stored as JSON"]
        if self._images.given() or not format.holds("bytes"):
            return []
        return [
            f"column {self.key!r} has {suffix} images, so it is stored as files; for JPEG and PNG "
            "alone, pass " + Option("image_format", '"auto"')
            for suffix in {each.other_images for each in own.within()} - {None}
        ]


class Files(TypedColumn):
    """A column of images, audio or video. Paths are looked up only in the folder of `finder`."""

    finder: Finder | None = None

    def see(self, batch: Batch) -> None:
        super().see(batch)
        if self.type.unstored:
            self.values(batch, problems := Problems())
            self.is_flawed |= bool(problems)

    def settle(self, rows: int) -> list[str]:
        if not self.finder:
            return super().settle(rows)
        self.finder.settle(Path(self._table.name))
        self.is_flawed |= self.finder.has_doubts
        return super().settle(rows) + self.finder.notes()

    def values(self, batch: Batch, problems: Problems) -> pa.Array:
        cells = super().values(batch, problems)
        if not self.type.unstored:
            return cells
        data, paths = cells.field("bytes"), cells.field("path").to_pylist()
        for row in np.flatnonzero(as_mask(cells.is_valid()) & as_mask(data.is_null())).tolist():
            cure = _GIVE_IMAGES if self.type.file == "image" else _EMBED
            problem: str | None = f"column {self.key!r} has only the path {paths[row]!r}; " + cure
            if self.finder and paths[row]:
                file, problem = self.finder.find(paths[row])
                paths[row] = file
            if problem:
                problems.setdefault(row, problem)
        members = [data, pa.array(paths, pa.string())]
        return pa.StructArray.from_arrays(members, ["bytes", "path"], mask=cells.is_null())

    def for_writer(self, values: pa.Array) -> Any:
        if not (self.type.unstored and self.finder):
            return super().for_writer(values)
        file = self.finder.tree.file
        return [
            cell and (file(os.fsencode(cell["path"])) if cell["bytes"] is None else cell["bytes"])
            for cell in values.to_pylist()
        ]


class Labels(TypedColumn, ClassPart):
    """A column of Hugging Face class labels, in which -1 is a missing value."""

    # Maps the table's ids to new ids, if the user edits the classes.
    _new_ids: NDArray[np.int64] | None = None

    def see(self, batch: Batch) -> None:
        super().see(batch)
        if self.is_counted:
            ids = self._cells(batch).cast(pa.int64()).fill_null(-1).to_numpy()
            self._ids.frombytes(
                np.where(ids < len(self.type.classes), ids, -1).astype("i").tobytes()
            )

    def values(self, batch: Batch, problems: Problems) -> pa.Array:
        cells = super().values(batch, problems)
        if self._new_ids is None:
            return cells
        old, count = cells.cast(pa.int64()).fill_null(-1).to_numpy(), len(self._new_ids) - 1
        # 2**62 is not a class id.
        new = np.where(old < count, self._new_ids[np.minimum(old, count)], 2**62)
        return pa.array(new, mask=old < 0)

    def _cells(self, batch: Batch) -> pa.Array:
        cells = super()._cells(batch)
        return pc.if_else(pc.less(cells, 0), pa.scalar(None, cells.type), cells)

    def _settle_entry(self) -> list[str]:
        edit = self._edit if self.is_counted else NO_EDIT
        self.classes = Classes(self.type.classes, "the table", edit)
        if edit:
            self._new_ids = np.array([*map(self.classes.find, self.type.classes), -1], np.int64)
            self._ids = self._new_ids[np.asarray(self._ids)]
        self.entry = label_field(self.classes.ids, self._format)
        return []


def _inside(entry: Any) -> Any:
    entry = entry.field if isinstance(entry, Optional) else entry
    return entry if isinstance(entry, dict) else as_field(entry)


def _described(entry: Any) -> str:
    if isinstance(entry, Array):
        return f"{entry.dtype} {list(entry.shape)}" if entry.shape else entry.dtype
    words = {"dict": "dicts", "Label": "classes"}
    return words.get(name := type(entry).__name__, f"{name.lower()}s")
