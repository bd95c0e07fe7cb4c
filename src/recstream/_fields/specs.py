"""Rebuilds fields from their description in a manifest or in another tool's file."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import Any

from recstream._fields.array import Array, as_field
from recstream._fields.base import Column, Field, Place, Traits
from recstream._fields.boxes import Boxes
from recstream._fields.file import File
from recstream._fields.groups import columns_under, placed, short
from recstream._fields.image import Image
from recstream._fields.label import Label
from recstream._fields.mask import Mask
from recstream._fields.schema import Schema
from recstream._fields.wrappers import Optional, Sequence

Spec = list[dict[str, Any]]

_NOT_ARGUMENTS = ("name", "type", "groups", "steps", "version")
_WRAPPERS = {"Optional": Optional, "Sequence": Sequence}
_TYPES: dict[str, type[Field]] = {
    kind.__name__: kind for kind in (Array, Boxes, File, Image, Label, Mask)
}


def stored_fields(spec: Spec) -> dict[str, Field]:
    """Returns the fields as they were written, including details fixed by the first record."""
    return {entry["name"]: _placed(entry, settled=True) for entry in spec}


def stored_columns(spec: Spec, traits: Traits) -> list[Column]:
    return Schema(stored_fields(spec), traits).columns


def declaration(spec: Spec) -> dict[str, Any]:
    """Returns the schema as a caller would declare it, but flat. Each field has its `Place`."""
    return {entry["name"]: short(_placed(entry, settled=False)) for entry in spec}


def declaration_of(columns: list[Column]) -> dict[str, Any]:
    """Returns a schema that can store the given columns."""
    schema = {}
    for column in columns:
        field: Field = File(column.suffix) if column.suffix else Array(column.dtype, column.shape)
        field = Sequence(field) if column.sequence else field
        field = Optional(field) if column.optional else field
        schema[column.key] = short(placed(field, column.place))
    return schema


def columns_of(schema: Mapping[str, Any] | None, traits: Traits | None = None) -> list[Column]:
    """Returns a schema's columns, adapted to the format with `traits` if that is given.

    Unlike `Schema`, this accepts any names, because other tools' files may have any.
    """
    fields = {name: as_field(entry) for name, entry in (schema or {}).items()}
    if traits:
        fields = {name: placed(field._fit(traits), field._place) for name, field in fields.items()}
    return [column for name, field in fields.items() for column in columns_under(name, field)]


def followed(entry: Any) -> str | None:
    """Returns the name of the image that a schema entry belongs to, if it has one."""
    return as_field(entry)._follows


def extras(name: str, entry: Any) -> list[str]:
    """Returns the keys that can be dropped from a schema entry without dropping all of it."""
    return as_field(entry)._extras(name)


def without_extras(name: str, entry: Any, keys: Collection[str]) -> Field:
    return in_place_of(entry, as_field(entry)._without(name, keys))


def with_classes(entry: Any, ids: Mapping[str, int]) -> Field:
    return in_place_of(entry, as_field(entry)._with_classes(ids))


def in_place_of(entry: Any, field: Field) -> Field:
    """Returns `field` with the same `Place` as `entry`, which is an entry of a flat schema."""
    return placed(field, as_field(entry)._place)


def _placed(entry: dict[str, Any], settled: bool) -> Field:
    place = Place(tuple(entry["groups"]), entry["steps"]) if "groups" in entry else None
    return placed(_field(entry, settled), place)


def _field(entry: dict[str, Any], settled: bool) -> Field:
    if entry["type"] in _WRAPPERS:
        return _WRAPPERS[entry["type"]](_field(entry["field"], settled))
    arguments = {key: value for key, value in entry.items() if key not in _NOT_ARGUMENTS}
    shape = arguments.pop("stacked_shape", None)
    field = _TYPES[entry["type"]](**arguments)
    if shape and settled and isinstance(field, Image):
        height, width, *channels = Array("uint8", shape)._columns("")[0].fixed_shape
        return field._stacked((height, width), channels[0] if channels else 1)
    return field
