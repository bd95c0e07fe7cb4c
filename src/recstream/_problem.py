"""A problem in stored data, and its location."""

from __future__ import annotations

from dataclasses import dataclass

from recstream._message import Message, Whole, has, joined, plain, worded
from recstream._wording import printable


@dataclass(frozen=True)
class Problem:
    """One problem found in a dataset, with its location.

    `rs.verify` and `rs.info` report problems, and a `CorruptDataError` carries one. Any part of
    the location that is unknown is None. Print the object to get a one-line description.

    Attributes:
        reason: What is wrong, and how to fix it.
        file: The path of the affected file.
        record: The index of the first affected record in that file, counting from 0.
        offset: The position of the problem, in bytes. In a compressed stream, this is the
            position after decompression.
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
    """Marks data that may be valid, but uses a codec, type or container that we cannot read."""


def is_unsupported(problem: Problem) -> bool:
    return has(worded(problem, problem.reason), Unsupported)


def told(problem: Problem) -> str:
    """Returns the problem's location and reason as a `Message`."""
    place: list[str] = [] if problem.file is None else [Whole(problem.file)]
    if problem.record is not None:
        place.append(f"record {problem.record}")
    if problem.offset is not None:
        place.append(f"offset {problem.offset}")
    reason = worded(problem, problem.reason)
    return printable(joined(", ", place) + ": " + reason if place else reason)
