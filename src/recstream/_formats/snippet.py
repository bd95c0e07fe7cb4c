"""Helpers for generating a program that reads a dataset, and the facts that it needs.

Any text from a file or its name must enter a program through `literal`.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from recstream._fields.base import Column
from recstream._formats.base import Format

_LONGEST_INLINE = 70


@dataclass(frozen=True)
class Subject:
    format: Format
    codecs: frozenset[str | None]  # of whole files
    files: list[str]
    pattern: str | None
    path: str | None  # a path with which `rs.open` opens exactly `files`, if there is one
    columns: list[Column]  # empty for payloads
    guessed: bool  # whether the columns were guessed from the first records
    deep_images: frozenset[str]  # the keys of 16-bit PNGs
    # The keys of masks and other images that must not be converted to RGB.
    own_channels: frozenset[str]
    instance_masks: Mapping[str, str | None]  # maps the key of each mask list to its image's key
    is_empty: bool
    is_indexable: bool
    fields: list[str] | None = None  # `fields` and `group` are as given to `rs.open`
    group: str | None = None

    @property
    def source(self) -> str:
        """Code for the arguments of `rs.open`."""
        code = list_of(self.files) if self.path is None else literal(self.path)
        code += "" if self.group is None else f", group={literal(self.group)}"
        return code + ("" if self.fields is None else f", fields={list_of(self.fields)}")


def literal(text: str | bytes) -> str:
    """Returns a Python literal for `text` that contains no terminal control characters."""
    code = repr(text)
    quotes_inside = '"' in code or "\\'" in code
    return code if quotes_inside else code.replace("'", '"')


def list_of(texts: Sequence[str | bytes]) -> str:
    items = list(map(literal, texts))
    inline = ", ".join(items)
    if len(inline) <= _LONGEST_INLINE or len(items) == 1:
        return f"[{inline}]"
    return block("[", [f"{item}," for item in items], "]")


def block(first: str, body: Iterable[str], *last: str) -> str:
    """Indents `body` under `first`. An entry of `body` may have several lines."""
    lines = [f"    {line}" if line else "" for entry in body for line in entry.split("\n")]
    return "\n".join([first, *lines, *last])


def program(*parts: str) -> str:
    """Joins the parts that are not empty, with two blank lines around a definition."""
    text, after_definition = "", False
    for part in filter(None, parts):
        is_definition = part.startswith(("def ", "class "))
        gap = "\n\n" if is_definition or after_definition else "\n"
        text += (gap if text else "") + part + "\n"
        after_definition = is_definition
    return text
