"""A schema fitted to a format: checks whole records, and encodes their pooled fields."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, NoReturn

from numpy.typing import NDArray

from recstream._core.values import reaches_float32_exact
from recstream._failures import BadValue, NeedsPool, machine_failure
from recstream._fields.array import Array, as_field
from recstream._fields.base import Column, Field, Traits, declarers_cure
from recstream._fields.image import Image
from recstream._fields.infer import infer, widen
from recstream._fields.numbers import EXACT_BITS, beyond_exact
from recstream._fields.steps import Entry, Steps
from recstream._fields.wrappers import Optional
from recstream._message import message_of
from recstream._wording import preview, suggestion
from recstream.errors import SchemaError

_MOST_FIELDS_SHOWN = 8
_GIVE_A_VALUE = declarers_cure("; give a value, or declare the field rs.Optional")
_REMOVE_THE_KEY = declarers_cure("; remove or declare it")


class Schema(Steps):
    """Without pooled fields, the core does all of a record's steps at once.

    It calls `conform` and `make_plain` for whatever is not plain.
    """

    def __init__(self, declared: Mapping[str, Any], traits: Traits, inferred: bool = False) -> None:
        self._traits = traits
        self._inferred = inferred
        fields = _fields(declared, lambda entry: as_field(entry)._fit(traits))
        # The fields that nobody chose to be narrow floats, until `note_coarse` has heard of them.
        self.watched = {
            name: field
            for name, field in fields.items()
            if inferred and isinstance(field, Array) and field.dtype in EXACT_BITS
        }
        self.warn: Callable[[str, str], None] = lambda name, text: None  # about a field
        self._arrange(fields)

    def _arrange(self, fields: dict[str, Field]) -> None:
        self.fields = fields
        columns = {name: field._columns(name) for name, field in fields.items()}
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
        # Whether a record whose values are all plain can do without the pool.
        self.inline = all(field._takes_plain for field in self.fields.values())
        self._set_entries(
            [
                Entry(name, field, columns[name], self.pooled, name in self.watched)
                for name, field in fields.items()
            ]
        )

    @classmethod
    def infer(cls, record: Any, traits: Traits) -> Schema:
        """The schema of `record`, in the order of its keys' names: a dict's own may vary."""
        try:
            fields = _fields(as_dict(record), lambda value: infer(value, traits))
        except SchemaError as error:
            raise SchemaError(f"cannot infer a schema from the first record: {error}") from None
        return cls(dict(sorted(fields.items())), traits, inferred=True)

    def settle(self, record: Any) -> Schema:
        """This schema, with what it leaves open taken from the first record."""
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
        return [{"name": name, **field._spec()} for name, field in self.fields.items()]

    def conform(self, record: Any) -> dict[str, Any]:
        """`record` as a dict with the schema's keys in the schema's order."""
        given = as_dict(record)
        if given.keys() != self.fields.keys():
            self._check_keys(given)
        return {name: given.get(name) for name in self.fields}

    def make_plain(self, name: str, value: Any) -> Any:
        """For the core. Raises `NeedsPool` if the whole record must take the slow way."""
        if self.fields[name]._pooled:
            raise NeedsPool
        return self.check_value(name, value)

    def check_rows(self, name: str, rows: NDArray[Any]) -> NDArray[Any] | None:
        plain = self.fields[name]._check_rows(rows)
        if plain is not None and name in self.watched:
            self._watch(name, rows, plain)
        return plain

    def note_coarse(self, name: str, number: Any) -> None:
        """Warns, once, that an inferred float was given a number too large to keep its units."""
        if field := self.watched.pop(name, None):
            self.warn(
                name,
                f"field {name!r} is {field.dtype}, which beyond 2^{EXACT_BITS[field.dtype]} cannot "
                f"tell neighbouring integers apart, and it was given {preview(number)}"
                + self._advice(name, Array("float64", field.shape)),
            )

    def _as_dict(self, record: Any) -> dict[Any, Any]:
        return as_dict(record)

    def _refuse(self, name: str, value: Any, error: Exception | None) -> NoReturn:
        """For a value whose check has raised `error`, or that is None and must not be."""
        problem = blame(BadValue("it is None" + _GIVE_A_VALUE) if error is None else error, name)
        if self._inferred:
            problem.reason += self._advice(name, widen(self.fields[name], value, self._traits))
        raise problem from problem.__cause__

    def _watch(self, name: str, given: Any, plain: NDArray[Any]) -> None:
        is_single = plain.itemsize == 4  # the usual case, which the core rules out quickly
        if plain is given or (is_single and not reaches_float32_exact(plain)):
            return
        if number := beyond_exact(given, "float32" if is_single else "float16"):
            self.note_coarse(name, number)

    def _located(self, error: Exception, name: str, checked: dict[str, Any]) -> BadValue:
        problem = blame(error, name)
        problem.source = problem.source or self.source(checked, name)
        return problem

    def _check_keys(self, given: dict[Any, Any]) -> None:
        absent = [name for name in self.fields if name not in given]
        if extra := given.keys() - self.fields.keys():
            unknown = min(extra, key=preview)  # the same one in every run
            name = unknown if isinstance(unknown, str) else preview(unknown)
            reason = f"the schema has no such field{suggestion(name, absent)}" + _REMOVE_THE_KEY
            raise BadValue(reason + self._advice_on_new(name, given[unknown]), name)
        for name in absent:
            if not isinstance(self.fields[name], Optional):
                reason = "it is missing" + _GIVE_A_VALUE
                raise BadValue(reason + self._advice(name, Optional(self.fields[name])), name)

    def _advice_on_new(self, name: str, value: Any) -> str:
        try:
            return self._advice(name, Optional(infer(value, self._traits)))
        except SchemaError:
            return self._advice(name, None)

    def _advice(self, name: str, better: Field | None) -> str:
        """For an inferred schema, a sentence that shows it, with `better` as the field `name`."""
        if not self._inferred:
            return ""
        fields = {**self.fields, name: better} if better else self.fields
        if len(fields) <= _MOST_FIELDS_SHOWN:
            entries = [f"{key!r}: {field!r}" for key, field in fields.items()]
        else:
            entries = [f"{name!r}: {fields[name]!r}", "..."] if name in fields else ["..."]
        lead = "; pass" if better else ", as"
        return (
            f". The schema was inferred from the first record{lead} schema={{{', '.join(entries)}}}"
        )


def as_dict(record: Any) -> dict[Any, Any]:
    """Anything with `keys`, as a dict. Raises `BadValue`."""
    if type(record) is dict:
        return record
    if not hasattr(record, "keys"):
        cure = 'name each value, as in {"x": ...}'
        if isinstance(record, (list, Iterator)):
            cure += ", or give many records to write_many"
        raise BadValue(
            f"expected a mapping of field names to values, got {preview(record)}; {cure}"
        )
    try:
        return dict(record)
    except Exception as error:
        problem = blame(error)
        raise problem from problem.__cause__


def blame(error: Exception, field: str | None = None) -> BadValue:
    """`error` as the record's fault. Raises instead if it is the machine's."""
    origin = error.__cause__ if isinstance(error, BadValue) else error
    if origin is not None and (failure := machine_failure(origin)):
        raise failure
    if isinstance(error, BadValue):
        error.field = error.field or field
        return error
    if isinstance(error, OSError) and error.strerror and field is not None:
        problem = BadValue(f"cannot be read ({error.strerror}); check the path", field)
    else:
        problem = BadValue(f"{type(error).__name__}: {str(error)[:500]}", field)
    problem.__cause__ = error
    return problem


def _is_image(fields: dict[str, Field], name: str) -> bool:
    return isinstance(fields.get(name), Image)


def _fields(entries: Mapping[Any, Any], make: Callable[[Any], Field]) -> dict[str, Field]:
    if not isinstance(entries, Mapping) or not entries:
        raise SchemaError(
            f'a schema is a dict of one field or more, such as {{"id": "int64"}}, '
            f"not {preview(entries)}"
        )
    _check_names(entries)
    fields = {}
    for name, entry in entries.items():
        try:
            fields[str.__str__(name)] = make(entry)
        except SchemaError as error:
            raise SchemaError(f"field {name!r}: " + message_of(error)) from None
    return fields


def _check_names(names: Iterable[Any]) -> None:
    for name in names:
        if not isinstance(name, str) or not name or name.encode(errors="ignore").decode() != name:
            raise SchemaError(f"a field's name is non-empty Unicode text, not {preview(name)}")
