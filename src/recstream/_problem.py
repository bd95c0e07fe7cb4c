"""A fault in stored data, and its place."""

from __future__ import annotations

from dataclasses import dataclass

from recstream._message import Message, Whole, has, joined, plain, worded
from recstream._wording import printable


@dataclass(frozen=True)
class Problem:
    """Something wrong with a dataset. Whatever cannot be told of its place is None.

    Attributes:
        reason: What is wrong, and what to do.
        file: The path of the file at fault.
        record: The first record that it affects, counted from 0 in that file.
        offset: Where it is, in bytes. Within a compressed stream, once that is inflated.
    """

    reason: str
    file: str | None = None
    record: int | None = None
    offset: int | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "reason", plain(self, self.reason))

    def __str__(self) -> str:
        return str(told(self))


class Unsupported(Message):
    """The data may well be sound, but is of a codec, type or container that we cannot read."""


def is_unsupported(problem: Problem) -> bool:
    return has(worded(problem, problem.reason), Unsupported)


def told(problem: Problem) -> str:
    """Its place and its reason, as a message."""
    place: list[str] = [] if problem.file is None else [Whole(problem.file)]
    if problem.record is not None:
        place.append(f"record {problem.record}")
    if problem.offset is not None:
        place.append(f"offset {problem.offset}")
    reason = worded(problem, problem.reason)
    return printable(joined(", ", place) + ": " + reason if place else reason)
