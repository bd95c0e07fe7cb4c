"""What the pool does for one input, and the results that wait in the line."""

from __future__ import annotations

import enum
import os
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

from recstream._core.block import Block
from recstream._failures import BadValue
from recstream._fields.schema import blame
from recstream._images.geometry import Geometry
from recstream._message import worded
from recstream._pipeline.line import Account, Halted, Line, Place
from recstream._wording import preview, shortened
from recstream._writer.binding import Binding
from recstream._writer.heaps import Heaps
from recstream.errors import RecordError

# The Python objects behind a place in the line.
PLACE_COST = 2048


class Encoded(NamedTuple):
    """One record from the pool."""

    block: Block
    changes: tuple[str, ...]
    source: str | None


class Packed(NamedTuple):
    """Cheap records. Those before `start` were done by an earlier run."""

    block: Block
    start: int


class Mark(enum.Enum):
    FILTERED = enum.auto()


class End(NamedTuple):
    inputs: int  # that the writer accepted


# A `BadValue` is a bad input; other errors end the run.
Result: TypeAlias = Packed | Encoded | Mark | End | BaseException


class Job(Account):
    """Turns one input into its place's result."""

    __slots__ = ("_binding", "_changes", "_heaps", "_skip", "geometry")

    geometry: Geometry

    def __init__(
        self, line: Line[Result], place: Place[Result], heaps: Heaps, binding: Binding, skip: bool
    ) -> None:
        self._heaps = heaps
        self._binding = binding
        self._skip = skip
        self._changes: dict[str, None] = {}  # an ordered set

    def converted(self, change: str) -> None:
        self._changes[change] = None

    def run(self, step: Callable[..., Result], arguments: list[Any]) -> None:
        """Fills the place with `step(*arguments)`. Empties `arguments`, to free them sooner."""
        cost: int | None = PLACE_COST
        try:
            result = step(*arguments)
        except Halted:
            return
        except BaseException as error:
            if self._skip and isinstance(error, BadValue):
                result = error.detached()
            else:
                result, cost = error, None  # its traceback holds what the job held
        arguments.clear()
        self._heaps.after_job(self.place.cost)
        if isinstance(result, Encoded):
            cost = PLACE_COST + result.block.capacity
        self.line.fill(self.place, result, cost)

    def encode(self, checked: dict[str, Any]) -> Encoded:
        """The step for a record with pooled fields that `Schema.check` has passed."""
        schema, encoder = self._binding.schema, self._binding.encoder
        assert schema is not None and encoder is not None
        block = encoder.pack(schema.encode(checked, self), self.hold)
        changes = tuple(self._changes)
        return Encoded(block, changes, shortened(schema.source(checked)) if changes else None)

    def call(self, fn: Callable[[Any], Any], item: Any) -> Result:
        """The step for an item of `write_many`."""
        try:
            record = _call(fn, item)
            if record is None:
                return Mark.FILTERED
            encoder = self._binding.bind(record)
            if schema := self._binding.pooled:
                return self.encode(schema.check(record))
            return Encoded(encoder.pack(record, self.hold), (), None)
        except BadValue as problem:
            if problem.source is None and isinstance(item, os.PathLike):
                problem.source = os.fsdecode(item)
            raise


def _call(fn: Callable[[Any], Any], item: Any) -> Any:
    try:
        return fn(item)
    except Exception as error:
        problem = blame(error)
        if isinstance(error, RecordError):  # it says all that there is to say
            problem.reason = worded(error, error.reason)
            problem.field, problem.source = _as_text(error.field), _as_text(error.source)
            raise problem from error
        problem.reason = f"fn failed on {preview(item)} with " + problem.reason
        if isinstance(error, OSError) and isinstance(error.filename, (str, os.PathLike)):
            problem.source = os.fsdecode(error.filename)
        raise problem from error


def _as_text(given: Any) -> Any:
    """For the rejects file. A row's number stays one."""
    if given is None or isinstance(given, int):
        return given
    return os.fsdecode(given) if isinstance(given, (bytes, os.PathLike)) else str(given)
