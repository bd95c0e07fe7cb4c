"""Rewrites the library's messages for the command line: `on_error="skip"` is `--on-error skip`."""

from __future__ import annotations

import dataclasses
import re

from recstream._cli.options import ImageOptions, ListingOptions, RunOptions, WriterOptions

_CONVERTERS_OWN = frozenset({"as_bytes", "drop", "images", "keys", "split"})
_OPTIONS = _CONVERTERS_OWN | frozenset(
    field.name
    for group in (ListingOptions, RunOptions, ImageOptions, WriterOptions)
    for field in dataclasses.fields(group)
)
# A word that stands alone, so is no part of a path or of a quoted name, and perhaps its value.
_MENTION = re.compile(
    r"""(?<![^\s(])(?P<name>[a-z_]+)(?:=(?P<value>"[^"]*"|'[^']*'|\w+)|(?=[,;:.]?(?:\s|$)))"""
)
_RULE_VERBS = (" must ", " cannot ", " needs ", " fixes ", " is ", ", which ")
_DETERMINERS = ("this ", "its ", "the ")


def respell(message: str) -> str:
    """`message` with Python's options in the command line's spelling.

    A name that is also a plain word counts only with a value, or as the subject of a rule:
    "index needs TFRecord" is about --index, but "this index is missing" is not.
    """

    def option(match: re.Match[str]) -> str:
        name, value = match["name"], match["value"]
        is_noun = message.endswith(_DETERMINERS, 0, match.start())
        is_subject = message.startswith(_RULE_VERBS, match.end()) and not is_noun
        if name not in _OPTIONS or not (value or "_" in name or is_subject):
            return match[0]
        flag = "--" + name.replace("_", "-")
        return flag if value in (None, "True") else flag + " " + value.strip("\"'")

    return _MENTION.sub(option, message)


def respell_resume(problem: object) -> str:
    """For a problem of a dataset whose writer may have been a program or a command."""
    return str(problem).replace('if_exists="resume"', 'if_exists="resume" (--if-exists resume)')
