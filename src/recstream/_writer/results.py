"""The kinds of result that wait in the line for the I/O thread."""

from __future__ import annotations

import enum
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

from recstream._core.block import Block

if TYPE_CHECKING:
    from recstream._writer.jobs import Encoded


class Packed(NamedTuple):
    """A block of cheap records. An earlier run has stored the records before `start`."""

    block: Block
    start: int


class Mark(enum.Enum):
    FILTERED = enum.auto()


class End(NamedTuple):
    inputs: int  # the number that the writer accepted


# The conversions that were applied to a record, and the record's source file.
Note: TypeAlias = tuple[tuple[str, ...], str | None]
# A `BadValue` is a bad input; other errors end the run.
Result: TypeAlias = "Packed | Encoded | Mark | End | BaseException"
