"""The library's messages in the command line's terms: `on_error="skip"` is `--on-error skip`."""

from __future__ import annotations

from recstream._message import Advice, Option, reworded
from recstream._problem import Problem


def respell(message: str) -> str:
    return str(reworded(message, _say))


def respell_problem(problem: Problem) -> str:
    """With both spellings, since the dataset's writer may have been a program or a command."""

    def both(part: str) -> str | None:
        return f"{part} ({_flag(part)})" if isinstance(part, Option) else None

    return str(reworded(str(problem), both))


def _say(part: str) -> str | None:
    if isinstance(part, Option):
        return _flag(part)
    if isinstance(part, Advice):
        return respell(part.for_converter)
    return None


def _flag(option: Option) -> str:
    name = option.name.replace("_", "-")
    if option.value in ("", "True", "False"):
        return f"--no-{name}" if option.value == "False" else f"--{name}"
    return f"--{name} " + option.value.strip('"')
