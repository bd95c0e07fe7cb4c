"""Finds a glob that matches a dataset's files, and nothing else in their folder."""

from __future__ import annotations

import glob
import re
from bisect import bisect_left
from collections.abc import Iterator
from fnmatch import fnmatchcase
from itertools import takewhile


def exact_glob(usual: str, files: list[str], names: list[str]) -> str | None:
    """Returns a glob that matches only `files` among a folder's sorted `names`, or None.

    The glob `usual` is preferred if it is exact.
    """
    present = {file for file in files if is_among(names, file)}
    for pattern in _candidates(usual, files) if present else ():
        near = starting_with(names, re.split(r"[*?[]", pattern)[0])
        if {name for name in near if fnmatchcase(name, pattern)} == present:
            return pattern
    return None if present else usual


def starting_with(names: list[str], start: str) -> list[str]:
    """Returns the names with the prefix `start`, by a binary search of the sorted `names`."""
    return names[bisect_left(names, start) : bisect_left(names, start + "\U0010ffff")]


def is_among(names: list[str], name: str) -> bool:
    """Whether `name` is in `names`, which must be sorted."""
    index = bisect_left(names, name)
    return names[index : index + 1] == [name]


def _candidates(usual: str, files: list[str]) -> Iterator[str]:
    """Yields candidate globs, the most readable first."""
    yield usual
    shortest, head = min(map(len, files)), _common_start(files)
    tail = _common_start([file[len(head) :][::-1] for file in files])[::-1]
    yield f"{glob.escape(head)}*{glob.escape(tail)}"
    if shortest == max(map(len, files)):
        yield letter_by_letter(files)
    for split in range(len(head) + 1, shortest + 1):
        ends = [file[len(file) - shortest + split :] for file in files]
        yield f"{letter_by_letter([file[:split] for file in files])}*{letter_by_letter(ends)}"


def _common_start(texts: list[str]) -> str:
    choices = map(set, zip(*texts, strict=False))
    return "".join(choice.pop() for choice in takewhile(lambda each: len(each) == 1, choices))


def letter_by_letter(texts: list[str]) -> str:
    choices = ("".join(sorted(set(letters))) for letters in zip(*texts, strict=True))
    return "".join(
        glob.escape(choice) if len(choice) == 1 else f"[{choice}]" if choice.isalnum() else "?"
        for choice in choices
    )
