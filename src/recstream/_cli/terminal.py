"""The ways that text reaches the terminal."""

from __future__ import annotations

import io
import json
import sys
from collections.abc import Mapping, Sequence
from typing import Any

from rich.console import Console
from rich.text import Text

from recstream._wording import printable

_MOST_LINES = 20


def say(heading: str, text: str, *, style: str = "bold", stderr: bool = False) -> None:
    """Prints one line, never wrapped, so that a path in it can be copied.

    Both parts may come from a file: nothing in them is taken as markup or as an escape sequence.
    """
    line = Text.assemble((printable(heading), style), printable(text))
    Console(stderr=stderr).print(line, soft_wrap=True)


def say_sections(sections: Mapping[str, Sequence[str]]) -> None:
    """Prints each section's lines, with its heading beside the first."""
    for heading, lines in sections.items():
        for number, line in enumerate(lines):
            say(f"{'' if number else heading:<11}", line)


def say_json(ok: bool, /, **members: Any) -> None:
    """Prints a command's one object. It is ASCII, with control characters escaped."""
    print(json.dumps({"ok": ok, **members}), flush=True)


def say_code(code: str) -> None:
    """Prints a program. Saved with `>`, it must be UTF-8 whatever the locale, for Python to run."""
    if isinstance(sys.stdout, io.TextIOWrapper) and not sys.stdout.isatty():
        sys.stdout.reconfigure(encoding="utf-8")
    print(code, end="", flush=True)


def capped(items: Sequence[object], most: int = _MOST_LINES) -> list[str]:
    """A line for each of the first items, and one for all the others."""
    lines = list(map(str, items[:most]))
    if len(items) > most:
        lines.append(f"and {len(items) - most:,} more, which --json lists")
    return lines


def aligned(names: Sequence[str]) -> list[str]:
    """`names` as they will be shown, padded to one width unless they are very long."""
    shown = list(map(printable, names))
    width = min(max(map(len, shown), default=0), 40)
    return [name.ljust(width) for name in shown]
