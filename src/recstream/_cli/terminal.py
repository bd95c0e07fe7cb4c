"""Prints text, tables, JSON and code to the terminal."""

from __future__ import annotations

import io
import json
import math
import os
import re
import sys
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from recstream._cli.wrapping import wrapped
from recstream._layout import Line, Sections, headed
from recstream._message import Whole, parts_of
from recstream._wording import printable


def say(heading: str, text: str, *, style: str = "bold", stderr: bool = False) -> None:
    """Prints one item. It is wrapped on a terminal, and is a single line anywhere else.

    `heading` and `text` may come from a file, so neither is interpreted as markup or as an escape
    sequence.
    """
    console, heading, text = Console(stderr=stderr), printable(heading), printable(text)
    if console.file.isatty():  # `is_terminal` is also true for a pipe with forced colour
        whole = [*parts_of(text, Whole), *map(printable, _names_given())]
        text = "\n".join(wrapped(text, cell_len(heading), _width(console), whole))
    console.print(Text.assemble((heading, style), text), soft_wrap=True)


def say_lines(lines: Iterable[Line]) -> None:
    for line in lines:
        say(*line)


def say_sections(sections: Sections) -> None:
    say_lines(headed(sections))


def say_table(rows: Sequence[Sequence[str]], alignments: str, widths: Sequence[int]) -> None:
    """Prints a blank line and a table whose first row is its heading. Cells must be our own text.

    `widths` keeps several tables aligned. If the terminal is too narrow for those widths, the
    columns shrink to their content. If that is still too wide, each row's title gets its own line.
    """
    room = terminal_width()
    needed = [max(map(len, column)) for column in zip(*rows, strict=True)]
    choices = list(map(max, widths, needed)), needed
    fitting = (each for each in choices if sum(each) + 2 * (len(each) - 1) <= room)
    chosen = next(fitting, [2, *needed[1:]])
    say("", "")
    for number, (title, *figures) in enumerate(rows):
        lines = [title] if len(title) > chosen[0] else []
        cells = zip(["" if lines else title, *figures], alignments, chosen, strict=True)
        lines.append("  ".join(f"{cell:{side}{width}}" for cell, side, width in cells).rstrip())
        say_lines(Line("", line) if number else Line(line) for line in lines)


def say_json(ok: bool, /, **members: Any) -> None:
    """Prints a command's JSON object, in ASCII and with control characters escaped."""
    print(json.dumps({"ok": ok, **members}), flush=True)


def say_code(code: str) -> None:
    """Prints a program. Redirected output is UTF-8 in every locale, so that Python can run it."""
    if isinstance(sys.stdout, io.TextIOWrapper) and not sys.stdout.isatty():
        sys.stdout.reconfigure(encoding="utf-8")
    print(code, end="", flush=True)


def terminal_width() -> float:
    """Returns the width of stdout, which is infinite unless it is a terminal."""
    console = Console()
    return _width(console) if console.file.isatty() else math.inf


def _width(console: Console) -> int:
    """Returns this stream's width.

    Rich would ask stdin first, and assume 80 for a dumb terminal.
    """
    with suppress(OSError):
        return os.get_terminal_size(console.file.fileno()).columns or console.width
    return console.width


def _names_given() -> list[str]:
    """Returns the path components with spaces that a message is likely to contain."""
    paths = sys.argv[1:]
    with suppress(OSError):
        paths.append(os.getcwd())
    return [name for path in paths for name in re.split(r"[/\\]", path) if " " in name]
