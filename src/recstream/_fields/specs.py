"""Fields again, from what a manifest or another tool's file says of them."""

from __future__ import annotations

from typing import Any

from recstream._fields.array import Array
from recstream._fields.base import Column, Field, Traits
from recstream._fields.boxes import Boxes
from recstream._fields.image import Image
from recstream._fields.label import Label
from recstream._fields.mask import Mask
from recstream._fields.schema import Schema
from recstream._fields.wrappers import Optional, Sequence

Spec = list[dict[str, Any]]

_WRAPPERS = {"Optional": Optional, "Sequence": Sequence}
_TYPES: dict[str, type[Field]] = {
    kind.__name__: kind for kind in (Array, Boxes, Image, Label, Mask)
}


def stored_fields(spec: Spec) -> dict[str, Field]:
    """The fields as they were written, with what the first record settled."""
    return {entry["name"]: _field(entry, settled=True) for entry in spec}


def stored_columns(spec: Spec, traits: Traits) -> list[Column]:
    return Schema(stored_fields(spec), traits).columns


def declaration(spec: Spec) -> dict[str, Any]:
    """The schema as a caller would write it."""
    return {entry["name"]: _short(_field(entry, settled=False)) for entry in spec}


def declaration_of(columns: list[Column]) -> dict[str, Any]:
    """A schema that holds those columns."""
    schema = {}
    for column in columns:
        field: Field = Array(column.dtype, column.shape)
        field = Sequence(field) if column.sequence else field
        schema[column.key] = Optional(field) if column.optional else _short(field)
    return schema


def innermost(field: Any) -> Any:
    """What a field holds, past any `Optional` and `Sequence`."""
    while isinstance(field, (Optional, Sequence)):
        field = field.field
    return field


def _field(entry: dict[str, Any], settled: bool) -> Field:
    if entry["type"] in _WRAPPERS:
        return _WRAPPERS[entry["type"]](_field(entry["field"], settled))
    arguments = {key: value for key, value in entry.items() if key not in ("name", "type")}
    shape = arguments.pop("stacked_shape", None)
    field = _TYPES[entry["type"]](**arguments)
    if shape and settled and isinstance(field, Image):
        return field._stacked((shape[0], shape[1]), shape[2] if len(shape) > 2 else 1)
    return field


def _short(field: Field) -> Field | str:
    """A scalar is declared by its type's name."""
    if isinstance(field, Array) and not field.shape and not field.as_bytes:
        return field.dtype
    return field
