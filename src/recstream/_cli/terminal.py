"""The ways that text reaches the terminal."""

from __future__ import annotations

import io
import json
import sys
from collections.abc import Iterable
from typing import Any

from rich.console import Console
from rich.text import Text

from recstream._layout import Line, Sections, headed
from recstream._wording import printable


def say(heading: str, text: str, *, style: str = "bold", stderr: bool = False) -> None:
    """Prints one line, never wrapped, so that a path in it can be copied.

    Both parts may come from a file: nothing in them is taken as markup or as an escape sequence.
    """
    line = Text.assemble((printable(heading), style), printable(text))
    Console(stderr=stderr).print(line, soft_wrap=True)


def say_lines(lines: Iterable[Line]) -> None:
    for line in lines:
        say(*line)


def say_sections(sections: Sections) -> None:
    say_lines(headed(sections))


def say_json(ok: bool, /, **members: Any) -> None:
    """Prints a command's one object. It is ASCII, with control characters escaped."""
    print(json.dumps({"ok": ok, **members}), flush=True)


def say_code(code: str) -> None:
    """Prints a program. Saved with `>`, it must be UTF-8 whatever the locale, for Python to run."""
    if isinstance(sys.stdout, io.TextIOWrapper) and not sys.stdout.isatty():
        sys.stdout.reconfigure(encoding="utf-8")
    print(code, end="", flush=True)
