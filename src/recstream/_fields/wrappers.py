"""Fields that are made of other fields."""

from __future__ import annotations

import collections.abc
import contextlib
import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any, NoReturn

import numpy as np
from numpy.typing import DTypeLike, NDArray

from recstream._core.columnar import Columnar, Lists, Sparse
from recstream._core.containers import DEEPEST_LIST, array_of, items_of
from recstream._failures import BadValue
from recstream._fields.array import OR_AS_JSON, as_field
from recstream._fields.base import Column, Field, Traits
from recstream._fields.image import Image
from recstream._fields.records import is_null
from recstream._fields.steps import keep, weigh
from recstream._images.geometry import Size
from recstream._images.job import Job
from recstream._message import Misfit, message_of
from recstream._wording import preview
from recstream.errors import SchemaError

# Steps with more values than this are checked one by one, not copied into one array first.
_SMALL_STEP = 4096
TOO_DEEP = f"its dicts are nested over {DEEPEST_LIST} deep; flatten some"


class Group(Field):
    """A dict of fields. It exists only in declarations: a `Schema` replaces it with its members."""

    def __init__(self, entries: Mapping[Any, Any], room: int = DEEPEST_LIST) -> None:
        if not room:
            raise SchemaError(TOO_DEEP)
        if not entries:
            raise SchemaError('a dict needs one field or more, as in {"x": "int64"}' + OR_AS_JSON)
        self.members: dict[str, Field] = {}
        for name, entry in named(entries):
            with in_field(name):
                is_dict = isinstance(entry, Mapping)
                self.members[name] = Group(entry, room - 1) if is_dict else as_field(entry)
        self._depth = 1 + max(member._depth for member in self.members.values())
        if self._depth > DEEPEST_LIST:
            raise SchemaError(TOO_DEEP)

    def __repr__(self) -> str:
        return repr(self.members)

    def _spec(self) -> dict[str, Any]:
        members = {name: member._spec() for name, member in self.members.items()}
        return {"type": "Group", "members": members}

    def _columns(self, name: str) -> NoReturn:
        raise NotImplementedError

    def _check(self, value: Any) -> NoReturn:
        raise NotImplementedError


class _Wrapper(Field):
    def __init__(self, field: Field | DTypeLike | Mapping[str, Any]) -> None:
        self._field = Group(field) if isinstance(field, Mapping) else as_field(field)
        self._pooled = self._field._pooled
        self._takes_plain = not self._pooled
        self._follows = self._field._follows
        self._stored_as_given = self._field._stored_as_given
        self._version = self._field._version
        self._depth = self._field._depth

    @property
    def field(self) -> Any:
        """The wrapped field, or the wrapped dict of fields."""
        return _declared(self._field)

    def __repr__(self) -> str:
        return f"rs.{type(self).__name__}({self._field!r})"

    def _spec(self) -> dict[str, Any]:
        return {"type": type(self).__name__, "field": self._field._spec()}

    def _fit(self, traits: Traits) -> Field:
        return type(self)(self._field._fit(traits))

    def _with_classes(self, ids: Mapping[str, int]) -> Field:
        return type(self)(self._field._with_classes(ids))


class Optional(_Wrapper):
    """A field whose value may be missing.

    A record may give `None` for the field, or leave its key out. TFRecord then omits the key.
    `pd.NA` and `NaT` count as `None`. So does NaN, unless the field holds a single float.

    Args:
        field: The field to wrap: a type such as `"str"`, a field object, or a dict of fields.
            Wrapping a dict makes each of its fields optional.

    Raises:
        SchemaError: `field` is not a valid field.

    Example:
        Only the first record has a note:

            schema = {"id": "int64", "note": rs.Optional("str")}
            records = [{"id": 1, "note": "blurred"}, {"id": 2, "note": None}, {"id": 3}]
    """

    def __init__(self, field: Field | DTypeLike | Mapping[str, Any]) -> None:
        super().__init__(field._field if isinstance(field, Optional) else field)

    def _columns(self, name: str) -> list[Column]:
        return [replace(column, optional=True) for column in self._field._columns(name)]

    def _check(self, value: Any) -> Any:
        return None if self._is_absent(value) else self._field._check(value)

    def _is_absent(self, value: Any) -> bool:
        """Whether `value` means "missing". For a scalar float field, NaN is a number instead."""
        if not is_null(value):
            return False
        column = self._field._columns("")[0]
        is_number = column.dtype.startswith("float") and not (column.shape or column.sequence)
        return not (is_number and isinstance(value, (float, np.floating)))

    def _check_rows(self, rows: Columnar) -> Columnar | None:
        if type(rows) is np.ndarray and rows.ndim == 1 and rows.dtype.kind in "Mm":
            rows = Sparse(present := ~np.isnat(rows), rows[present])
        if not isinstance(rows, Sparse):
            return self._field._check_rows(rows)
        plain = self._field._check_rows(rows.values) if rows.present.any() else ()
        return None if plain is None else Sparse(rows.present, plain)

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

    def _following(self, image: str) -> Field:
        return Optional(self._field._following(image))


class Sequence(_Wrapper):
    """A field that holds a list of steps, such as video frames or the steps of an episode.

    The number of steps may vary between records. In TFRecord, the steps are stored as a feature
    list, which makes the record a `SequenceExample`.

    If each step is a dict of fields, a value is either a list of dicts or a dict of equally long
    lists or arrays. Both forms read back as a list of dicts.

    Args:
        field: The field of one step: a type such as `"float32"`, a field object, or a dict of
            fields. It cannot be or contain an `Optional`, a `Sequence`, `Boxes` or a `Mask`.

    Raises:
        SchemaError: `field` is not a valid field, or cannot be a step.

    Example:
        The two records are equivalent:

            schema = {"steps": rs.Sequence({"action": "int64", "reward": "float32"})}
            by_step = {"steps": [{"action": 2, "reward": 0.0}, {"action": 1, "reward": 1.0}]}
            by_key = {"steps": {"action": [2, 1], "reward": [0.0, 1.0]}}
    """

    # The checked value is a list of steps. It may be one array if the steps are numbers of one
    # shape.

    def __init__(self, field: Field | DTypeLike | Mapping[str, Any]) -> None:
        super().__init__(field)
        if self._follows is not None:
            raise SchemaError("boxes and masks cannot be steps; write a record for each frame")
        if isinstance(self._field, _Wrapper):
            raise SchemaError(
                f"the steps of an rs.Sequence cannot be {self._field!r}; "
                "for steps that vary in length or are empty, use rs.Array(dtype, (None,))"
            )
        self._has_doubts = isinstance(self._field, Image)

    def _doubt(self, given: Any, checked: Any) -> str | None:
        """Notices one colour image given as the steps, which makes each of its rows a step."""
        shape: tuple[int, ...] = getattr(given, "shape", ())
        if len(shape) != 3 or shape[2] not in (3, 4) or shape[1] <= 4:
            return ""
        return (
            f"an array of shape {tuple(shape)} is stored as {shape[0]} grey images that are "
            f"{shape[2]} pixels wide; if it is one colour image, wrap it in a list"
        )

    @cached_property
    def _step(self) -> Column:
        return self._field._columns("")[0]

    def _fit(self, traits: Traits) -> Field:
        fitted = Sequence(self._field._fit(traits))
        if not fitted._field._settled:
            raise SchemaError(
                Misfit("raw images in an rs.Sequence need a size and a mode", "declare both")
            )
        return fitted

    def _columns(self, name: str) -> list[Column]:
        return [replace(column, sequence=True) for column in self._field._columns(name)]

    def _check(self, value: Any) -> Any:
        is_list = isinstance(value, collections.abc.Sequence) or getattr(value, "ndim", 0) > 0
        if not is_list or isinstance(value, (str, bytes, bytearray)):
            raise BadValue(f"expected a list of steps, got {preview(value)}; wrap it in a list")
        if (numbers := self._check_at_once(value)) is not None:
            return numbers
        steps: list[Any] = []
        given = items_of(value)
        try:
            for step in given:
                steps.append(self._field._check(step))
        except BadValue as problem:
            raise _in_step(problem, len(steps)) from problem.__cause__
        return steps

    def _check_at_once(self, value: Any) -> Any:
        """Checks all steps in bulk.

        Returns None to fall back to the check that names a bad step.
        """
        step = self._step
        if self._pooled or step.is_blob or not len(value):
            return None
        is_large = math.prod(step.fixed_shape) > _SMALL_STEP or None in step.shape
        if is_large and not hasattr(value, "ndim"):
            return None
        with contextlib.suppress(BadValue, ValueError, TypeError, RuntimeError):
            rows = array_of(value)
            if rows.dtype.kind in "Mm" and not hasattr(value, "ndim"):
                return None  # NumPy has cast them all to one unit without checking
            plain = self._field._check_rows(rows)
            if isinstance(plain, np.ndarray) and step.labels is not None:
                return plain.tolist()  # the core looks these labels up again
            if isinstance(plain, np.ndarray):
                return list(plain) if None in step.shape else plain
        return None

    def _check_rows(self, rows: Columnar) -> Columnar | None:
        if type(rows) is np.ndarray and rows.ndim > 1:
            rows = Lists.of(rows)
        if self._pooled or not isinstance(rows, Lists) or not rows.offsets[-1]:
            return None
        plain = self._field._check_rows(rows.values)
        return None if plain is None else Lists(rows.offsets, plain)

    def _weigh(self, checked: Any) -> int:
        return sum(map(self._field._weigh, checked)) if self._pooled else weigh(checked)

    def _keep(self, checked: Any) -> Any:
        return [self._field._keep(step) for step in checked] if self._pooled else keep(checked)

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


def named(entries: Mapping[Any, Any]) -> Iterator[tuple[str, Any]]:
    """Returns the items of `entries`. Raises `SchemaError` if a key is not a valid field name."""
    for name in entries:
        if not isinstance(name, str) or not name or name.encode(errors="ignore").decode() != name:
            raise SchemaError(f"a field's name must be non-empty Unicode text, not {preview(name)}")
    return ((str.__str__(name), entry) for name, entry in entries.items())


@contextlib.contextmanager
def in_field(name: str) -> Iterator[None]:
    """Adds the field's name to any `SchemaError` or `BadValue` raised in the block."""
    try:
        yield
    except SchemaError as error:
        raise SchemaError(f"field {name!r}: " + message_of(error)) from None
    except BadValue as problem:
        problem.field = f"{name}/{problem.field}" if problem.field else name
        raise


def _declared(field: Field) -> Any:
    if not isinstance(field, Group):
        return field
    return {name: _declared(member) for name, member in field.members.items()}


def _in_step(problem: BadValue, index: int) -> BadValue:
    located = BadValue(f"step {index}: " + problem.reason)
    located.source = problem.source
    return located
