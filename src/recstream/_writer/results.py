"""What waits in the line for the I/O thread."""

from __future__ import annotations

import enum
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

from recstream._core.block import Block

if TYPE_CHECKING:
    from recstream._writer.jobs import Encoded


class Packed(NamedTuple):
    """Cheap records. Those before `start` were done by an earlier run."""

    block: Block
    start: int


class Mark(enum.Enum):
    FILTERED = enum.auto()


class End(NamedTuple):
    inputs: int  # that the writer accepted


# The ways in which a record was converted, and its file.
Note: TypeAlias = tuple[tuple[str, ...], str | None]
# A `BadValue` is a bad input; other errors end the run.
Result: TypeAlias = "Packed | Encoded | Mark | End | BaseException"
