"""A schema adapted to a format. It checks records, and encodes the fields that need workers."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any, NoReturn

import numpy as np

from recstream._core.columnar import Columnar, innermost
from recstream._core.containers import items_of
from recstream._core.values import reaches_float32_exact
from recstream._failures import BadValue, NeedsPool
from recstream._fields.array import Array, as_field
from recstream._fields.base import Column, Field, Traits, declarers_cure
from recstream._fields.groups import columns_under, flattened, nest_of, nested, placed
from recstream._fields.image import Image
from recstream._fields.infer import NoField, as_float64, infer, widen
from recstream._fields.numbers import EXACT_BITS, beyond_exact
from recstream._fields.records import blame
from recstream._fields.steps import Entry, Steps
from recstream._fields.wrappers import Optional, in_field
from recstream._wording import preview, suggestion
from recstream.errors import RecordError, SchemaError

_MOST_FIELDS_SHOWN = 8
_GIVE_A_VALUE = declarers_cure("; give a value, or declare the field rs.Optional")
_FILL_IT_IN = declarers_cure("; this format needs a value in every record, so fill it in")
_REMOVE_THE_KEY = declarers_cure("; remove or declare it")


class _UnfitFirstRecord(RecordError, SchemaError):
    """A first record from which no schema can be inferred. `on_error="skip"` never skips it."""


class Schema(Steps):
    """A writer's fields and columns, with the checks that run on each record.

    If no field needs the thread pool, the core checks and encodes a record in one pass. It calls
    `conform` and `make_plain` for anything that is not already in plain form.
    """

    def __init__(self, declared: Mapping[str, Any], traits: Traits, inferred: bool = False) -> None:
        self._traits = traits
        self._inferred = inferred
        fields = {}
        for name, field in _flat(declared).items():
            with in_field(name):
                fields[name] = placed(field._fit(traits), field._place)
        # The fields that may still cause a warning. An inferred float16 or float32 field stays here
        # until `note_coarse` warns about it. A field with `_has_doubts` stays until `_doubt`
        # decides.
        self.watched = {
            name: column.dtype
            for name, field in (fields.items() if inferred else ())
            if (column := field._columns(name)[0]).dtype in EXACT_BITS
        }
        self.watched |= {name: "" for name, field in fields.items() if field._has_doubts}
        self.warn: Callable[[str, str], None] = lambda name, text: None  # takes a field's name
        self._arrange(fields)

    def _arrange(self, fields: dict[str, Field]) -> None:
        self.fields = fields
        columns = {name: columns_under(name, field) for name, field in fields.items()}
        self.columns: list[Column] = [column for own in columns.values() for column in own]
        ((key, count),) = Counter(column.key for column in self.columns).most_common(1)
        if count > 1:
            owners = " and ".join(
                repr(name) for name, own in columns.items() if any(c.key == key for c in own)
            )
            raise SchemaError(f"the fields {owners} both store the key {key!r}; rename one")
        for name, field in fields.items():
            if field._follows is not None and not _is_image(fields, field._follows):
                images = [other for other in fields if _is_image(fields, other)]
                raise SchemaError(
                    f"field {name!r}: image={preview(field._follows)} names no rs.Image of the "
                    f"schema; {f'try {images[0]!r}' if images else 'declare one, not optional'}"
                )
        self.pooled = any(field._pooled for field in self.fields.values())
        self.settled = all(field._settled for field in self.fields.values())
        # Whether a record whose values are all plain can bypass the thread pool.
        self.inline = all(field._takes_plain for field in self.fields.values())
        self._set_entries(
            [
                Entry(name, field, columns[name], self.pooled, name in self.watched)
                for name, field in fields.items()
            ],
            nest_of(fields),
        )

    @classmethod
    def infer(cls, entries: Callable[[Traits], Mapping[str, Any]], traits: Traits) -> Schema:
        """Infers a schema. Fields are sorted by key, because a dict's own order may vary."""
        try:
            fields = _flat(entries(traits))
        except SchemaError as error:
            raise SchemaError(f"cannot infer a schema from the first record: {error}") from None
        except NoField as problem:
            reason = "cannot infer a schema from it, since " + problem.reason
            raise _UnfitFirstRecord(reason, field=problem.field) from None
        return cls(dict(sorted(fields.items())), traits, inferred=True)

    def settle(self, record: Any) -> Schema:
        """Returns this schema with its open details, such as image shapes, fixed by `record`."""
        checked = self.check(record)
        fields = {}
        for name, field in self.fields.items():
            try:
                fields[name] = field._settle(checked[name])
            except Exception as error:
                problem = self._located(error, name, checked)
                problem.late = True
                raise problem from problem.__cause__
        settled = Schema.__new__(Schema)
        vars(settled).update(vars(self))
        settled._arrange(fields)
        return settled

    def spec(self) -> list[dict[str, Any]]:
        """The declaration, as the manifest stores it. `specs` reads it back."""
        return [self._entry(name, field) for name, field in self.fields.items()]

    def _entry(self, name: str, field: Field) -> dict[str, Any]:
        entry = {"name": name, **field._spec()}
        if field._place:
            entry |= {"groups": list(field._place.groups), "steps": field._place.steps}
        is_joined = not self._traits.ragged_blobs and field._columns(name)[0].is_many_blobs
        version = max(field._version, 2 if field._place or is_joined else 1)
        return entry | {"version": version} if version > 1 else entry

    def make_plain(self, name: str, value: Any) -> Any:
        """Converts a value for the core. Raises `NeedsPool` if the record needs the thread pool."""
        if self.fields[name]._pooled:
            raise NeedsPool
        return self.check_value(name, value)

    def check_rows(self, name: str, rows: Columnar) -> Columnar | None:
        plain = self.fields[name]._check_rows(rows)
        if plain is not None and name in self.watched:
            self._watch(name, innermost(rows), innermost(plain))
        return plain

    def note_coarse(self, name: str, number: Any) -> None:
        """Warns once that an inferred float field got a number too large to store to the unit."""
        if dtype := self.watched.pop(name, None):
            self.warn(
                name,
                f"field {name!r} is {dtype}, which beyond 2^{EXACT_BITS[dtype]} cannot "
                f"tell neighbouring integers apart, and it was given {preview(number)}"
                + self._advice(name, as_float64(self.fields[name])),
            )

    def _refuse(self, name: str, value: Any, error: Exception | None) -> NoReturn:
        """Raises `BadValue` for a value that failed its check with `error`, or that was None."""
        if error is None:
            raise BadValue("it is None" + self._cure_for_absence(name), name)
        problem = blame(error, name)
        if self._inferred:
            problem.reason += self._advice(name, widen(self.fields[name], value, self._traits))
        raise problem from problem.__cause__

    def _watch(self, name: str, given: Any, plain: Any) -> None:
        if (field := self.fields[name])._has_doubts:
            if (doubt := field._doubt(given, plain)) is not None:
                self.watched.pop(name, None)
            if doubt:
                self.warn(name, f"field {name!r}: {doubt}")
        elif isinstance(plain, list):  # a sequence's steps
            for step in zip(items_of(given), plain, strict=True):
                self._watch(name, *step)
        if not isinstance(plain, np.ndarray):
            return
        is_single = plain.itemsize == 4  # float32, the usual case, has a fast check in the core
        if plain is given or (is_single and not reaches_float32_exact(plain)):
            return
        if number := beyond_exact(given, "float32" if is_single else "float16"):
            self.note_coarse(name, number)

    def _located(self, error: Exception, name: str, checked: dict[str, Any]) -> BadValue:
        problem = blame(error, name)
        problem.source = problem.source or self.source(checked, name)
        return problem

    def check_keys(self, given: dict[Any, Any]) -> None:
        absent = [name for name in self.fields if name not in given]
        if extra := given.keys() - self.fields.keys():
            unknown = min(extra, key=preview)  # the same one in every run
            name = unknown if isinstance(unknown, str) else preview(unknown)
            reason = f"the schema has no such field{suggestion(name, absent)}" + _REMOVE_THE_KEY
            raise BadValue(reason + self._advice_on_new(name, given[unknown]), name)
        for name in absent:
            if not isinstance(self.fields[name], Optional):
                raise BadValue("it is missing" + self._cure_for_absence(name), name)

    def _cure_for_absence(self, name: str) -> str:
        if not self._traits.omits:
            return _FILL_IT_IN
        return _GIVE_A_VALUE + self._advice(name, Optional(self.fields[name]))

    def _advice_on_new(self, name: str, value: Any) -> str:
        try:
            return self._advice(name, Optional(infer(value, self._traits)))
        except (SchemaError, BadValue):
            return self._advice(name, None)

    def _varying_with(self, name: str, better: Field) -> dict[str, Field]:
        """If `better` lets a length vary, returns the arrays that had the same length, likewise.

        They are usually the other columns of an episode, and would be the next to fail.
        """
        old = self.fields.get(name)
        if not (isinstance(old, Array) and isinstance(better, Array)) or old.shape == better.shape:
            return {}
        return {
            key: placed(Array(field.dtype, (None, *field.shape[1:])), field._place)
            for key, field in self.fields.items()
            if isinstance(field, Array) and field.shape and field.shape[:1] == old.shape[:1]
        }

    def _advice(self, name: str, better: Field | None) -> str:
        """Returns a sentence that shows the inferred schema, with `better` as the field `name`.

        Returns "" if the schema was declared.
        """
        if not self._inferred:
            return ""
        place = self.fields[name]._place if name in self.fields else None
        fields = self.fields
        if better:
            fields = fields | self._varying_with(name, better) | {name: placed(better, place)}
        is_short = len(fields) <= _MOST_FIELDS_SHOWN
        shown = fields if is_short else {name: fields[name]} if name in fields else {}
        entries = [f"{key!r}: {entry!r}" for key, entry in nested(shown, as_field).items()]
        entries += [] if is_short else ["..."]
        lead = "; pass" if better else ", as"
        return (
            f". The schema was inferred from the first record{lead} schema={{{', '.join(entries)}}}"
        )


def _is_image(fields: dict[str, Field], name: str) -> bool:
    return isinstance(fields.get(name), Image)


def _flat(entries: Mapping[Any, Any]) -> dict[str, Field]:
    if not isinstance(entries, Mapping) or not entries:
        raise SchemaError(
            f'a schema must be a dict of one or more fields, such as {{"id": "int64"}}, '
            f"not {preview(entries)}"
        )
    return flattened(entries)
