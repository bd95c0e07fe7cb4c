"""Fields that are made of another field."""

from __future__ import annotations

import collections.abc
from dataclasses import replace
from typing import Any

from numpy.typing import DTypeLike, NDArray

from recstream._core.containers import items_of
from recstream._failures import BadValue
from recstream._fields.array import as_field
from recstream._fields.base import Column, Field, Traits
from recstream._fields.steps import weigh
from recstream._images.geometry import Size
from recstream._images.job import Job
from recstream._message import Misfit
from recstream._wording import preview
from recstream.errors import SchemaError


class _Wrapper(Field):
    def __init__(self, field: Field | DTypeLike) -> None:
        self._field = as_field(field)
        self._pooled = self._field._pooled
        self._takes_plain = not self._pooled
        self._follows = self._field._follows
        self._stored_as_given = self._field._stored_as_given

    @property
    def field(self) -> Field:
        """The field inside."""
        return self._field

    def __repr__(self) -> str:
        return f"rs.{type(self).__name__}({self._field!r})"

    def _spec(self) -> dict[str, Any]:
        return {"type": type(self).__name__, "field": self._field._spec()}

    def _fit(self, traits: Traits) -> Field:
        return type(self)(self._field._fit(traits))


class Optional(_Wrapper):
    """`field`, or None, or no key at all. TFRecord then omits the key."""

    def __init__(self, field: Field | DTypeLike) -> None:
        super().__init__(field.field if isinstance(field, Optional) else field)

    def _columns(self, name: str) -> list[Column]:
        return [replace(column, optional=True) for column in self._field._columns(name)]

    def _check(self, value: Any) -> Any:
        return None if value is None else self._field._check(value)

    def _check_rows(self, rows: NDArray[Any]) -> NDArray[Any] | None:
        return self._field._check_rows(rows)

    def _rows_are_plain(self, rows: NDArray[Any]) -> bool:
        return self._field._rows_are_plain(rows)

    def _weigh(self, checked: Any) -> int:
        return 0 if checked is None else self._field._weigh(checked)

    def _keep(self, checked: Any) -> Any:
        return None if checked is None else self._field._keep(checked)

    def _source(self, value: Any) -> str | None:
        return None if value is None else self._field._source(value)

    def _encode(self, checked: Any, job: Job) -> collections.abc.Sequence[Any]:
        if checked is None:
            return [None] * len(self._columns(""))
        return self._field._encode(checked, job)

    def _decode(self, stored: collections.abc.Sequence[Any]) -> Any:
        return self._field._decode(stored)

    def _restore(self, stored: collections.abc.Sequence[Any], frame: Size | None) -> Any:
        return self._field._restore(stored, frame)

    def _extras(self, name: str) -> list[str]:
        return self._field._extras(name)

    def _without(self, name: str, keys: collections.abc.Collection[str]) -> Field:
        return Optional(self._field._without(name, keys))


class Sequence(_Wrapper):
    """A list of steps, each a `field`. In TFRecord it makes the record a SequenceExample."""

    def __init__(self, field: Field | DTypeLike) -> None:
        super().__init__(field)
        if self._follows is not None:
            raise SchemaError("boxes and masks cannot be steps; write a record for each frame")
        if isinstance(self._field, _Wrapper):
            raise SchemaError(
                f"the steps of an rs.Sequence cannot be {self._field!r}; "
                "for steps of any length, none too, use rs.Array(dtype, (None,))"
            )

    def _fit(self, traits: Traits) -> Field:
        fitted = self._field._fit(traits)
        if not fitted._settled:
            raise SchemaError(
                Misfit("raw images in an rs.Sequence need a size and a mode", "declare both")
            )
        return Sequence(fitted)

    def _columns(self, name: str) -> list[Column]:
        return [replace(column, sequence=True) for column in self._field._columns(name)]

    def _check(self, value: Any) -> list[Any]:
        is_list = isinstance(value, collections.abc.Sequence) or getattr(value, "ndim", 0) > 0
        if not is_list or isinstance(value, (str, bytes, bytearray)):
            raise BadValue(f"expected a list of steps, got {preview(value)}; wrap it in a list")
        steps: list[Any] = []
        given = items_of(value)
        try:
            for step in given:
                steps.append(self._field._check(step))
        except BadValue as problem:
            raise _in_step(problem, len(steps)) from problem.__cause__
        return steps

    def _weigh(self, checked: list[Any]) -> int:
        return sum(map(self._field._weigh, checked))

    def _keep(self, checked: list[Any]) -> list[Any]:
        return [self._field._keep(step) for step in checked]

    def _encode(self, checked: list[Any], job: Job) -> list[list[Any]]:
        columns: list[list[Any]] = [[] for _ in self._columns("")]
        for index, step in enumerate(checked):
            try:
                values = self._field._encode(step, job)
            except BadValue as problem:
                problem.source = self._field._source(step)
                raise _in_step(problem, index) from problem.__cause__
            job.hold(weigh(values))
            for column, value in zip(columns, values, strict=True):
                column.append(value)
        return columns

    def _decode(self, stored: collections.abc.Sequence[Any]) -> list[Any]:
        return [self._field._decode(step) for step in zip(*stored, strict=True)]

    def _restore(self, stored: collections.abc.Sequence[Any], frame: Size | None) -> list[Any]:
        return [self._field._restore(step, frame) for step in zip(*stored, strict=True)]


def _in_step(problem: BadValue, index: int) -> BadValue:
    located = BadValue(f"step {index}: " + problem.reason)
    located.source = problem.source
    return located
