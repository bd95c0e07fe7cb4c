"""Wraps a line between words, and keeps together what people copy or read as one.

Neither `textwrap` nor rich can be told of spaces at which a line must not end.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from itertools import pairwise

from rich.cells import cell_len

_LEAST_ROOM = 24  # beside a column, for its values to be wrapped there
_HANG = 2
_LONGEST_SEARCHED = 10_000  # characters. The patterns take quadratic time at worst.

# A needless match only moves a line's end, so these may guess.
_TOGETHER = re.compile(
    r"""
    `[^`]+`                                              # a command
    | --[a-z][a-z-]*\ (?:'[^']*'|[^\s,;.|-]+)            # a flag and its value
    | \d\ (?:[kMGT]i?B|bytes?|characters|s)\b            # a number and its unit
    | \(\d+(?:,\ \d+){1,3}\)                             # a shape
    | ,\ \.\.\.|;\ \.\.\.                                # the end of a list that goes on
    | (?<!\w)'[^']{1,24}'(?!\w)                          # a name in quotes
    | '[^\s'/\\]*(?:\ [^\s'/\\]+){0,3}[/\\][^']*'        # a path in quotes
    | [/\\][^\s/\\,;:]+(?:\ [^\s/\\,;:]+){1,4}?(?=[/\\]|\.[A-Za-z]\w{1,7}\b)  # a name in a path
    """,
    re.VERBOSE,
)
_COLUMN = re.compile(r" *\S+(?: \S+)*  +(?=\S)")
_PATH = re.compile(r"[/\\]|\.[A-Za-z]")


def wrapped(text: str, start: int, width: int, whole: Iterable[str] = ()) -> list[str]:
    """The lines of `text`, which begins at the cell `start`. All but the first have their indent.

    No line ends inside any of `whole`. What cannot fit runs over, for the terminal to continue.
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
            if size <= width:  # an indent is not worth a path that runs over
                indent = min(indent, width - size)
            lines.append(" " * indent)
            used = indent
        lines[-1] += piece
        used += cell_len(piece)
    return [line.rstrip() for line in lines[:-1]] + lines[-1:]


def _indent(text: str, start: int) -> int:
    """Deeper than the first line, so that it is not taken for the next fact."""
    lead = len(text) - len(text.lstrip(" "))
    return start + lead + _HANG


def _pieces(text: str, whole: Iterable[str], room: int) -> Iterator[str]:
    """What lies between the places where a line may end, each with the spaces after it."""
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
    """In what is too long for a line: between choices, or in Chinese or Japanese but for a stop."""
    return before == "|" or (cell_len(before) == cell_len(after) == 2 and after.isalpha())
