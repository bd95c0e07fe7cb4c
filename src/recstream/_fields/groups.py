"""Converts between a nested schema and flat fields that each know their `Place`."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from recstream._fields.array import Array, as_field
from recstream._fields.base import Column, Field, Place
from recstream._fields.nesting import Nest
from recstream._fields.wrappers import Group, Optional, Sequence, in_field, named
from recstream.errors import SchemaError

_Wrap = Callable[[Field], Field]


def flattened(entries: Mapping[str, Any]) -> dict[str, Field]:
    """Returns the fields by flat key. A field that has a place, as from a manifest, keeps it."""
    fields: dict[str, Field] = {}
    for name, entry in named(entries):
        with in_field(name):
            leaves = list(_leaves(name, entry, Place((), 0), lambda field: field))
        for key, field in leaves:
            if key in fields:
                raise SchemaError(f"two fields would be stored under the key {key!r}; rename one")
            fields[key] = field
    paths: dict[str, tuple[str, ...]] = {}
    for groups in {field._place.groups for field in fields.values() if field._place}:
        for path in (groups[:depth] for depth in range(1, len(groups) + 1)):
            if (key := "/".join(path)) in fields or paths.setdefault(key, path) != path:
                raise SchemaError(
                    f"the key {key!r} would name two different entries of the schema; rename one"
                )
    return {key: _near_its_image(field, fields) for key, field in fields.items()}


def nest_of(fields: Mapping[str, Field]) -> Nest:
    """Returns the `Nest` that flattens records for fields that came from `flattened`."""
    return Nest({key: field._place for key, field in fields.items()})


def nested(
    fields: Mapping[str, Any], spell: Callable[[Field], Any] | None = None
) -> dict[str, Any]:
    """The inverse of `flattened`: returns the nested schema, with `spell` applied to each field."""
    places = {key: getattr(field, "_place", None) for key, field in fields.items()}
    spell = spell or short
    return _declared(Nest(places), {key: as_field(entry) for key, entry in fields.items()}, spell)


def unnested(entries: Mapping[str, Any]) -> dict[str, Any]:
    """Returns a flat schema with the same keys. It accepts any names, for other tools' files."""
    return {
        key: short(placed(field, None))
        for name, entry in entries.items()
        for key, field in _leaves(name, entry, Place((), 0), lambda field: field)
    }


def placed(field: Field, place: Place | None) -> Field:
    if field._place != place:
        field = copy.copy(field)
        field._place = place
    return field


def columns_under(key: str, field: Field) -> list[Column]:
    columns = field._columns(key)
    return [replace(each, place=field._place) for each in columns] if field._place else columns


def short(field: Field) -> Field | str:
    """Returns the type's name for a scalar field, and any other field unchanged."""
    if isinstance(field, Array) and not (field.shape or field.as_bytes or field._place):
        return field.dtype
    return field


def _leaves(name: str, entry: Any, place: Place, wrap: _Wrap) -> Iterator[tuple[str, Field]]:
    field = inner = Group(entry) if isinstance(entry, Mapping) else as_field(entry)
    wrappers: list[type[Optional | Sequence]] = []
    while isinstance(inner, (Optional, Sequence)):
        wrappers, inner = [type(inner), *wrappers], inner._field
    if not isinstance(inner, Group):
        key = "/".join((*place.groups, name))
        yield key, placed(wrap(field), place) if place.groups else _if_still_in_place(key, field)
        return

    def wrap_member(member: Field) -> Field:
        for wrapper in wrappers:
            member = wrapper(member)
        return wrap(member)

    groups = (*place.groups, name)
    within = Place(groups, len(groups) if Sequence in wrappers else place.steps)
    for member, declared in inner.members.items():
        with in_field(member):
            yield from list(_leaves(member, declared, within, wrap_member))


def _if_still_in_place(key: str, field: Field) -> Field:
    is_moved = field._place and not key.startswith("/".join((*field._place.groups, "")))
    return placed(field, None) if is_moved else field


def _near_its_image(field: Field, fields: Mapping[str, Field]) -> Field:
    """Resolves the `image` of boxes or a mask: first in its own dict, then as a flat key."""
    if field._follows is None or field._place is None:
        return field
    sibling = "/".join((*field._place.groups, field._follows))
    return placed(field._following(sibling), field._place) if sibling in fields else field


def _declared(
    nest: Nest, fields: Mapping[str, Field], spell: Callable[[Field], Any], in_steps: bool = False
) -> dict[str, Any]:
    entries: dict[str, Any] = {}
    for name, member in nest.members.items():
        if isinstance(member, str):
            field = fields[member]
            while in_steps and isinstance(field, (Optional, Sequence)):
                field = field._field
            entries[name] = spell(placed(field, None))
        elif member.has_steps:
            steps = Sequence(_declared(member, fields, spell, in_steps=True))
            is_optional = isinstance(fields[member.leaves[0]], Optional)
            entries[name] = Optional(steps) if is_optional else steps
        else:
            entries[name] = _declared(member, fields, spell, in_steps)
    return entries
