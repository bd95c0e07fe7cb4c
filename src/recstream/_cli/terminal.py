"""The one way that text reaches the terminal."""

from __future__ import annotations

from rich.console import Console
from rich.text import Text

from recstream.errors import _printable


def say(heading: str, text: str, *, style: str = "bold", stderr: bool = False) -> None:
    """Prints one line, never wrapped, so that a path in it can be copied.

    `text` may hold any file's name: nothing in it is taken as markup or as an escape sequence.
    """
    line = Text.assemble((heading, style), _printable(text))
    Console(stderr=stderr).print(line, soft_wrap=True)
