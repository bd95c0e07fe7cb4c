"""Lays out report text: under headings, in aligned columns, and with long lists capped."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from rich.cells import cell_len

from recstream._wording import printable

Sections = Mapping[str, Sequence[str]]

_HEADING_WIDTH = 11
_MOST_LINES = 20
_WIDEST_COLUMN = 40


class Line(NamedTuple):
    heading: str = ""
    text: str = ""


def headed(sections: Sections) -> Iterator[Line]:
    """Yields each section's lines, with the heading beside the section's first line."""
    for heading, texts in sections.items():
        for number, text in enumerate(texts):
            yield Line(("" if number else heading).ljust(_HEADING_WIDTH), text)


def capped(texts: Sequence[str], most: int = _MOST_LINES, lister: str = "--json") -> list[str]:
    """Returns the first `most` texts, plus a line that counts the omitted ones."""
    rest = [left_out(len(texts) - most, lister)] if len(texts) > most else []
    return [*texts[:most], *rest]


def left_out(count: int, lister: str) -> str:
    return f"and {count:,} more, which " + lister + " lists"


def aligned(names: Sequence[str]) -> list[str]:
    """Returns `names` in printable form, padded to a common width unless they are very long."""
    shown = list(map(printable, names))
    width = min(max(map(cell_len, shown), default=0), _WIDEST_COLUMN)
    return [name + " " * (width - cell_len(name)) for name in shown]
