"""Finds a file's schema: the one that recstream stored in it, or one that fits its types."""

from __future__ import annotations

import json
import math
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa

from recstream._failures import BadValue
from recstream._fields.arrow import is_list, opened_type, require_shallow
from recstream._fields.arrow_types import entry_of
from recstream._fields.base import Traits
from recstream._fields.file import File
from recstream._fields.hugging_face import Feature
from recstream._fields.image import Image
from recstream._fields.label import Label
from recstream._fields.schema import Schema
from recstream._fields.specs import Spec, stored_columns
from recstream._fields.wrappers import Optional, Sequence
from recstream._formats.parquet.arrays import Shape
from recstream._formats.parquet.encoding import METADATA_KEY, SCHEMA_KEY
from recstream._formats.parquet.footer import Footer
from recstream._formats.parquet.format import Parquet
from recstream._wording import preview
from recstream.errors import SchemaError

_BAD_JSON = (LookupError, TypeError, ValueError, AttributeError, RecursionError, OverflowError)
_EXACT_DIGITS = 15  # of float64
_PANDAS_INDEX = "__index_level_"  # the prefix that pandas gives an unnamed index


@dataclass
class Survey:
    """What the statistics show about some files' columns.

    Each set holds paths and their parents.
    """

    with_nulls: set[str] = field(default_factory=set)
    with_negatives: set[str] = field(default_factory=set)

    def see(self, footer: Footer) -> Survey:
        for group in range(len(footer.starts) - 1):
            for chunk in footer.chunks(group):
                if chunk.nulls != 0 and chunk.values:
                    self.with_nulls.update(_with_parents(chunk.path))
                if chunk.has_negatives:
                    self.with_negatives.update(_with_parents(chunk.path))
        return self


def own_spec(footer: Footer) -> Spec | None:
    """Returns the stored schema, unless another tool has since changed the columns."""
    with suppress(*_BAD_JSON, pa.ArrowException, SchemaError):
        spec: Spec = json.loads(footer.keys[SCHEMA_KEY.encode()])
        columns = stored_columns(spec, Parquet.traits)
        Parquet().check(columns)
        if Shape(columns).schema().equals(footer.schema):
            return spec
    return None


def own_metadata(footer: Footer) -> dict[str, Any] | None:
    with suppress(*_BAD_JSON):
        if isinstance(metadata := json.loads(footer.keys[METADATA_KEY.encode()]), dict):
            return metadata
    return None


def fitted_spec(footer: Footer, survey: Survey, traits: Traits) -> tuple[Spec, list[str]]:
    """Returns a schema for another tool's file, and notes on what it leaves out or changes."""
    spec, notes, keys = [], [], set[str]()
    features, times = Feature.of(footer.schema), Counter(footer.names)
    for column in footer.schema:
        fitting = _Fitting(survey, traits)
        try:
            if times[name := column.name] > 1:
                raise SchemaError("another column has its name")
            if name.startswith(_PANDAS_INDEX):
                raise SchemaError("it is the index of pandas")
            require_shallow(column.type)
            entry = fitting.member(column, features.member(name), name, False)
            schema = Schema({name: entry}, traits)
            own = {*(each.key for each in schema.columns), name}
            own.update(parent for key in list(own) for parent in _with_parents(key, "/", name))
            if not keys.isdisjoint(own):
                raise SchemaError("another column has its key")
        except (SchemaError, BadValue) as why:
            notes.append(_left_out(column.name, why))
        else:
            spec += schema.spec()
            keys |= own
            notes += fitting.notes
    return spec, notes


def notes_on_what_is_elsewhere(footer: Footer) -> list[str]:
    """Notes data outside the file: Spark's partition values, and Hugging Face's file paths."""
    notes = []
    for folder in reversed(re.split(r"[/\\]", footer.path)[:-1]):
        if not (partition := re.match(r"(\w+)=", folder)):
            break
        if partition[1] not in footer.names:
            notes.append(
                f"records leave out the column {preview(partition[1])}, which is only in the "
                "folders' names; to keep it, save the table without partitioning by it"
            )
    for group in range(len(footer.starts) - 1):
        nulls = {chunk.path: chunk.nulls or 0 for chunk in footer.chunks(group)}
        for name in (path.removesuffix(".bytes") for path in nulls if path.endswith(".bytes")):
            if nulls[f"{name}.bytes"] > nulls.get(f"{name}.path", math.inf):
                notes.append(
                    f"records lack {preview(name)} where the file has only its path; "
                    "`recstream convert table` stores the files that such paths name"
                )
    return list(dict.fromkeys(notes))


class _Fitting:
    def __init__(self, survey: Survey, traits: Traits) -> None:
        self._survey, self._traits = survey, traits
        self.notes: list[str] = []  # about columns that were left out or changed

    def member(self, column: Any, feature: Feature, path: str, may_lack: bool | None) -> Any:
        """`may_lack` says whether the enclosing dict may be null. It is None inside a list."""
        kind = column.type
        may_lack = None if may_lack is None else may_lack or column.nullable
        if _is_dict(kind) and not feature.file(kind):
            members = opened_type(kind)
            if len({each.name for each in members}) < members.num_fields:
                raise SchemaError("two of its members have the same name")
            return self._dict(members, feature, path, may_lack)
        entry = self._entry(column.type, feature, path)
        values = f"{path}.bytes" if feature.file(kind) else path
        return Optional(entry) if may_lack and values in self._survey.with_nulls else entry

    def _dict(self, members: Any, feature: Feature, path: str, may_lack: bool | None) -> Any:
        entries = {}
        for each in members:
            own = f"{path}.{each.name}"
            try:
                entries[each.name] = self.member(each, feature.member(each.name), own, may_lack)
            except SchemaError as why:
                self.notes.append(_left_out(own, why))
        if not entries:
            raise SchemaError("none of its members has a supported type")
        return entries

    def _entry(self, kind: Any, feature: Feature, path: str) -> Any:
        if pa.types.is_null(kind):
            raise SchemaError("it has only nulls")
        if pa.types.is_decimal(kind) and kind.scale > 0 and kind.precision > _EXACT_DIGITS:
            self.notes.append(f"the decimals of {preview(path)} are rounded to float64")
        if file := feature.file(kind):
            return Image(exif="ignore") if file == "image" else File(file)
        # Hugging Face uses the label -1 for a record whose class is unknown.
        if (classes := feature.classes(kind)) and path not in self._survey.with_negatives:
            return Label(classes)
        if classes:
            self.notes.append(f"{preview(path)} has no class names, since some labels are negative")
        if is_list(kind) and _is_dict((item := kind.field(0)).type):
            return Sequence(self.member(item, feature.item(), f"{path}.list.{item.name}", None))
        return entry_of(kind, [], is_all=False, nullable=False, traits=self._traits)


def _left_out(path: str, why: Exception) -> str:
    return f"records leave out the column {preview(path)}: {why}"


def _is_dict(kind: Any) -> bool:
    return bool(pa.types.is_struct(opened_type(kind)))


def _with_parents(path: str, separator: str = ".", top: str = "") -> Iterator[str]:
    yield path
    yield from (path[:n] for n in range(len(top), len(path)) if path[n] == separator)
