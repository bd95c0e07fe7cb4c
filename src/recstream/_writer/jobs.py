"""What the pool does for one input, and the results that wait in the line."""

from __future__ import annotations

import contextlib
import enum
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from recstream._core.block import Block
from recstream._fields.imaging.geometry import Geometry
from recstream._fields.schema import blame
from recstream._pipeline.line import Halted, Line, Place
from recstream._writer.binding import Binding
from recstream._writer.heaps import Heaps
from recstream.errors import RecordError, _BadValue, _preview

# The Python objects behind a place in the line.
PLACE_COST = 2048
# An item's larger arrays are taken to be shared data, rather than a buffer that is refilled.
_LARGEST_COPIED_ARRAY = 16 * 1024 * 1024


@dataclass(frozen=True)
class Encoded:
    """One record from the pool."""

    block: Block
    changes: tuple[str, ...]
    source: str | None


@dataclass(frozen=True)
class Packed:
    """Cheap records. Those before `start` were done by an earlier run."""

    block: Block
    start: int


class Mark(enum.Enum):
    FILTERED = enum.auto()


@dataclass(frozen=True)
class End:
    inputs: int  # that the writer accepted


# A `_BadValue` is a bad input; other errors end the run.
Result: TypeAlias = Packed | Encoded | Mark | End | BaseException


class Job:
    """Turns one input into its place's result, and is that input's account with the budget."""

    geometry: Geometry

    def __init__(
        self, line: Line[Result], place: Place[Result], heaps: Heaps, binding: Binding, skip: bool
    ) -> None:
        self._line = line
        self._place = place
        self._heaps = heaps
        # Paid for and not in use. It is kept until the job ends, since the result of one step
        # would otherwise be outside the budget while the job waited to pay for it.
        self._credit = 0
        self._binding = binding
        self._skip = skip
        self._changes: dict[str, None] = {}  # an ordered set

    def hold(self, nbytes: int) -> None:
        if nbytes > self._credit:
            self._line.grow(self._place, nbytes - self._credit)
        self._credit = max(0, self._credit - nbytes)

    @contextlib.contextmanager
    def working(self, nbytes: int) -> Iterator[None]:
        self.hold(nbytes)
        yield
        self._credit += nbytes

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
            if self._skip and isinstance(error, _BadValue):
                result = error.detached()
            else:
                result, cost = error, None  # its traceback holds what the job held
        arguments.clear()
        self._heaps.after_job(self._place.cost)
        if isinstance(result, Encoded):
            cost = PLACE_COST + result.block.capacity
        self._line.fill(self._place, result, cost)

    def encode(self, checked: dict[str, Any]) -> Encoded:
        """The step for a record with pooled fields that `Schema.check` has passed."""
        schema, encoder = self._binding.schema, self._binding.encoder
        assert schema is not None and encoder is not None
        block = encoder.pack(schema.encode(checked, self), self.hold)
        changes = tuple(self._changes)
        return Encoded(block, changes, schema.source(checked) if changes else None)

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
        except _BadValue as problem:
            if problem.source is None and isinstance(item, os.PathLike):
                problem.source = os.fsdecode(item)
            raise


def _call(fn: Callable[[Any], Any], item: Any) -> Any:
    try:
        return fn(item)
    except Exception as error:
        problem = blame(error)
        if isinstance(error, RecordError):  # it says all that there is to say
            problem.reason, problem.field, problem.source = error.reason, error.field, error.source
            raise problem from error
        problem.reason = f"fn failed on {_preview(item)} with {problem.reason}"
        if isinstance(error, OSError) and isinstance(error.filename, (str, os.PathLike)):
            problem.source = os.fsdecode(error.filename)
        raise problem from error


def weigh_item(item: Any) -> int:
    """The bytes that an item of `write_many` holds while it waits, as far as they can be seen."""
    parts = item.values() if type(item) is dict else item if type(item) in (list, tuple) else [item]
    return sum(
        part.nbytes if isinstance(part, (np.ndarray, memoryview)) else len(part)
        for part in parts
        if isinstance(part, (str, bytes, bytearray, memoryview, np.ndarray))
    )


def keep_item(item: Any) -> Any:
    """`item`, safe from a generator that refills it or an array directly in it."""
    if type(item) is dict:
        return {key: _keep_buffer(part) for key, part in item.items()}
    if type(item) in (list, tuple):
        return type(item)(map(_keep_buffer, item))
    return _keep_buffer(item)


def _keep_buffer(part: Any) -> Any:
    if not isinstance(part, (np.ndarray, bytearray, memoryview)):
        return part
    mapped = isinstance(part, np.memmap) and part.mode == "r"  # reading it is `fn`'s work
    if mapped or weigh_item(part) > _LARGEST_COPIED_ARRAY:
        return part
    return np.array(part).data if isinstance(part, memoryview) else part.copy()
