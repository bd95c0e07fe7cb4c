"""Matches the names in `fields` to keys."""

from __future__ import annotations

from collections.abc import Collection, Iterable

from recstream._message import Option
from recstream._wording import first_few, preview, suggestion
from recstream.errors import UsageError


def names_in(given: str | Iterable[str]) -> list[str]:
    """Returns a list of names. Commands and converters also accept comma-separated text."""
    return [name.strip() for name in given.split(",")] if isinstance(given, str) else list(given)


def chooses(name: str, key: str) -> bool:
    """Whether `name` selects `key`. A name selects itself and every key below it."""
    return key == name or key.startswith(name + "/")


def chosen(keys: Collection[str], fields: Iterable[str]) -> list[str]:
    """Returns the selected keys, in the order of `fields`. Raises if a name selects none."""
    found: dict[str, None] = {}
    for name in fields:
        if not (own := [key for key in keys if chooses(name, key)]):
            raise UsageError(unknown_field(name, keys))
        found |= dict.fromkeys(own)
    return list(found)


def unknown_field(name: str, keys: Collection[str]) -> str:
    lacks = Option("fields") + f": the dataset has no field {preview(name)}"
    parents = (key[:end] for key in keys for end, letter in enumerate(key) if letter == "/")
    near = suggestion(name, [*keys, *parents])
    return lacks + (near or f"; it has {first_few([*map(preview, keys)])}")
