"""Warnings that point at the user's own line of code, from any converter and any thread."""

from __future__ import annotations

import sys
import warnings
from collections.abc import Callable
from types import FrameType

from recstream._wording import printable, shortened


def warner(path: str = "") -> Callable[[str], None]:
    """Returns a function that warns at the current line of the nearest caller outside recstream.

    If a dataset's `path` is given, each warning starts with it.
    """
    frame = sys._getframe()
    while frame.f_back and _module_of(frame).partition(".")[0] == "recstream":
        frame = frame.f_back
    file, line, module = frame.f_code.co_filename, frame.f_lineno, _module_of(frame)
    shown = frame.f_globals.setdefault("__warningregistry__", {})

    def warn(text: str) -> None:
        message = f"{path}: " + printable(shortened(text)) if path else text
        warnings.warn_explicit(message, RuntimeWarning, file, line, module, shown)

    return warn


def _module_of(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__"))
