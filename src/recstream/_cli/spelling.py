"""Rewrites library messages for the command line: `on_error="skip"` becomes `--on-error skip`."""

from __future__ import annotations

from collections.abc import Iterable

from recstream import _platform
from recstream._message import Attribute, Option, reworded, worded
from recstream._problem import Problem, told
from recstream.convert._engine.explaining import for_its_user


def respell(message: str) -> str:
    """Rewrites a message for a command-line user, who, like a converter's user, has no schema."""
    return reworded(for_its_user(message, resizes=True), _say)


def respell_all(owner: object, texts: Iterable[str]) -> list[str]:
    """Rewrites the messages that belong to `owner`, which is an error or a report."""
    return [respell(worded(owner, text)) for text in texts]


def respell_problem(problem: Problem) -> str:
    """Shows options in both spellings, because a program or a command may have written the data."""

    def both(part: str) -> str | None:
        return f"{part} ({_flag(part)})" if isinstance(part, Option) else None

    return reworded(told(problem), both)


def _say(part: str) -> str | None:
    if isinstance(part, Attribute):
        return "--json"
    return _flag(part) if isinstance(part, Option) else None


def _flag(option: Option) -> str:
    name = option.name.removesuffix("_readers").replace("_", "-")
    if option.value in ("", "True", "False"):
        return f"--no-{name}" if option.value == "False" else f"--{name}"
    if option.texts is not None:
        return f"--{name} {_platform.shell_quoted(','.join(option.texts) or 'none')}"
    return f"--{name} " + option.value.strip('"')
