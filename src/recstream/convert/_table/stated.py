"""Parses the options `column`, `box_layout`, `pixels` and `normalized`."""

from __future__ import annotations

import operator
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from recstream._failures import choice
from recstream._fields.box_forms import LAYOUTS
from recstream._message import Option
from recstream._wording import preview
from recstream.errors import UsageError

Columns = str | Mapping[str, str | Sequence[str] | None]

ROLES = ("file", "class", "box")
STATE_FILE, STATE_CLASS, STATE_BOX = (Option("column", f'"{role}=NAME"') for role in ROLES)
STATE_BOXES = STATE_BOX + " and " + Option("box_layout", '"xywh"')
STATE_PIXELS = Option("pixels", "HxW")


@dataclass(frozen=True)
class Stated:
    """The layout that the user stated. An empty list in `names` means the role has no column."""

    names: dict[str, list[str]]
    box_layout: str | None
    pixels: tuple[int, int] | None
    normalized: bool

    @classmethod
    def parse(
        cls, column: Columns | None, box_layout: str | None, pixels: Any, normalized: bool
    ) -> Stated:
        layout = None if box_layout is None else choice("box_layout", box_layout, LAYOUTS)
        stated = cls(
            _by_role(column or {}), layout, None if pixels is None else _size(pixels), normalized
        )
        if stated.pixels and (stated.has_boxes or "file" in stated.names):
            raise UsageError(Option("pixels") + " is for a table with no files and no boxes")
        return stated

    @property
    def has_boxes(self) -> bool:
        return "box" in self.names or self.box_layout is not None


def _by_role(column: Columns) -> dict[str, list[str]]:
    pairs: list[tuple[Any, Any]]
    if isinstance(column, str):
        entries = [entry.partition("=") for entry in re.split(r",(?=\s*\w+\s*=)", column)]
        pairs = [(role.strip(), name if sign else 0) for role, sign, name in entries]
    else:
        pairs = list(column.items()) if isinstance(column, Mapping) else [(column, 0)]
    names: dict[str, list[str]] = {}
    for role, name in pairs:
        listed = (name.split(",") if name.strip() else []) if isinstance(name, str) else name
        listed = [] if listed is None else listed
        is_names = isinstance(listed, (list, tuple)) and all(isinstance(n, str) for n in listed)
        if not is_names or str(role).lower() not in ROLES:
            raise UsageError(
                Option("column") + f" must give a column's name to one of the roles "
                f"{', '.join(ROLES)}, as in class=breed; it has {preview(role)}"
            )
        if names.setdefault(role.lower(), own := list(listed)) is not own:
            raise UsageError(Option("column") + f" has the role {role} twice")
    return names


def _size(pixels: Any) -> tuple[int, int]:
    try:
        height, width = map(operator.index, pixels)
    except (TypeError, ValueError):
        height = width = 0
    if min(height, width) < 1:
        problem = f" must be a height and a width, such as (28, 28), not {preview(pixels)}"
        raise UsageError(Option("pixels") + problem)
    return height, width
