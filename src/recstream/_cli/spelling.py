"""The library's messages in the command line's terms: `on_error="skip"` is `--on-error skip`."""

from __future__ import annotations

from collections.abc import Iterable

from recstream import _platform
from recstream._message import Attribute, Option, reworded, worded
from recstream._problem import Problem, told
from recstream.convert._engine.explaining import for_its_user


def respell(message: str) -> str:
    """Like a converter's, a command's user declares no schema."""
    return reworded(for_its_user(message, resizes=True), _say)


def respell_all(owner: object, texts: Iterable[str]) -> list[str]:
    """Those of an error or a report."""
    return [respell(worded(owner, text)) for text in texts]


def respell_problem(problem: Problem) -> str:
    """With both spellings, since the dataset's writer may have been a program or a command."""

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
