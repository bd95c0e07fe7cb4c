"""A fault in stored data, and its place."""

from __future__ import annotations

from dataclasses import dataclass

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

    def __str__(self) -> str:  # a `Message`, if the reason is one
        place = [] if self.file is None else [self.file]
        if self.record is not None:
            place.append(f"record {self.record}")
        if self.offset is not None:
            place.append(f"offset {self.offset}")
        return printable(", ".join(place) + ": " + self.reason if place else self.reason)
