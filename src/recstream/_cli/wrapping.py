"""Wraps a line between words, without splitting anything that people copy or read as a unit.

Neither `textwrap` nor rich supports marking spaces at which a line must not break.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from itertools import pairwise

from rich.cells import cell_len

_LEAST_ROOM = 24  # the minimum width for wrapping values inside their column
_HANG = 2
_LONGEST_SEARCHED = 10_000  # characters; the patterns take quadratic time at worst

# A false match only moves a line break, so these patterns can be approximate.
_TOGETHER = re.compile(
    r"""
    `[^`]+`                                              # a command
    | --[a-z][a-z-]*\ (?:'[^']*'|[^\s,;.|-]+)            # a flag and its value
    | \d\ (?:[kMGT]i?B|bytes?|characters|s)\b            # a number and its unit
    | \(\d+(?:,\ \d+){1,3}\)                             # a shape
    | ,\ \.\.\.|;\ \.\.\.                                # the end of a truncated list
    | (?<!\w)'[^']{1,24}'(?!\w)                          # a name in quotes
    | '[^\s'/\\]*(?:\ [^\s'/\\]+){0,3}[/\\][^']*'        # a path in quotes
    | [/\\][^\s/\\,;:]+(?:\ [^\s/\\,;:]+){1,4}?(?=[/\\]|\.[A-Za-z]\w{1,7}\b)  # a name in a path
    """,
    re.VERBOSE,
)
_COLUMN = re.compile(r" *\S+(?: \S+)*  +(?=\S)")
_PATH = re.compile(r"[/\\]|\.[A-Za-z]")


def wrapped(text: str, start: int, width: int, whole: Iterable[str] = ()) -> list[str]:
    """Wraps `text`, which begins at column `start`. Every line but the first includes its indent.

    No line breaks inside any of the strings in `whole`. A piece that cannot fit overflows, and the
    terminal wraps it.
    """
    if start + cell_len(text) <= width:
        return [text]
    column = _COLUMN.match(text)
    hang = start + cell_len(column[0]) if column else width
    if width - hang < _LEAST_ROOM:
        hang = _indent(text, start)
    lines, used = [""], start
    for piece in _pieces(text, whole, width - hang):
        size = cell_len(piece.rstrip())
        if used + size > width and lines[-1].strip():
            indent = hang if hang + size <= width else min(hang, _indent(text, start))
            if size <= width:  # reduce the indent if that keeps a path on one line
                indent = min(indent, width - size)
            lines.append(" " * indent)
            used = indent
        lines[-1] += piece
        used += cell_len(piece)
    return [line.rstrip() for line in lines[:-1]] + lines[-1:]


def _indent(text: str, start: int) -> int:
    """Returns an indent deeper than the first line's, to mark a line as a continuation."""
    lead = len(text) - len(text.lstrip(" "))
    return start + lead + _HANG


def _pieces(text: str, whole: Iterable[str], room: int) -> Iterator[str]:
    """Yields the pieces between possible line breaks, each with its trailing spaces."""
    spans = [match.span() for match in _TOGETHER.finditer(text[:_LONGEST_SEARCHED])]
    spans += (match.span() for each in whole for match in re.finditer(re.escape(each), text))
    inside = {place for first, end in spans for place in range(first + 1, end)}
    ends = (match.end() for match in re.finditer(r"(?<=\S) +(?=\S)", text))
    for first, end in pairwise([0, *(end for end in ends if end not in inside), len(text)]):
        cuts: Iterable[int] = ()
        if cell_len(piece := text[first:end].rstrip()) > room and not _PATH.search(piece):
            places = range(first + 1, end)
            cuts = (at for at in places if at not in inside and _may_part(text[at - 1], text[at]))
        yield from (text[a:b] for a, b in pairwise([first, *cuts, end]))


def _may_part(before: str, after: str) -> bool:
    """Whether an overlong word may break here.

    It may break between choices, or between Chinese or Japanese characters unless the second is
    punctuation.
    """
    return before == "|" or (cell_len(before) == cell_len(after) == 2 and after.isalpha())
