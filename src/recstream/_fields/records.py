"""Reads records as dicts, and decides whether a failure is the record's or the machine's."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator
from typing import Any

import numpy as np

from recstream._failures import BadValue, machine_failure
from recstream._wording import preview


def attributes_of(kind: type) -> tuple[str, ...] | None:
    """Returns the field names of a dataclass or named tuple. A type with `keys` is a mapping."""
    if callable(getattr(kind, "keys", None)):
        return None
    if dataclasses.is_dataclass(kind):
        return tuple(field.name for field in dataclasses.fields(kind))
    return getattr(kind, "_fields", None) if issubclass(kind, tuple) else None


def has_members(value: Any) -> bool:
    return attributes_of(type(value)) is not None or hasattr(value, "keys")


def as_dict(record: Any) -> dict[Any, Any]:
    """Converts a dataclass, a named tuple or anything with `keys` to a dict. Raises `BadValue`."""
    if type(record) is dict:
        return record
    if not has_members(record):
        cure = 'name each value, as in {"x": ...}'
        if isinstance(record, (list, Iterator)):
            cure += ", or pass several records as the items of write_many"
        elif isinstance(record, str):  # iterating over a data frame yields its columns' names
            cure += ", or pass a data frame to write_batch"
        raise BadValue(
            f"expected a mapping of field names to values, got {preview(record)}; {cure}"
        )
    try:
        names = attributes_of(type(record))
        return dict(record) if names is None else {name: getattr(record, name) for name in names}
    except Exception as error:
        problem = blame(error)
        raise problem from problem.__cause__


def is_null(value: Any) -> bool:
    """Whether `value` is None, NaN, NaT or `pd.NA`."""
    if isinstance(value, (float, np.floating, np.datetime64, np.timedelta64)):
        return bool(value != value)
    return value is None or type(value).__name__ in ("NAType", "NaTType")


def unsupported(value: Any, error: Exception) -> BadValue:
    """Returns the error for a tensor that NumPy cannot read.

    A machine failure is raised instead.
    """
    return BadValue(
        f"NumPy cannot read {preview(value)} ({blame(error).reason}); convert it to a type that "
        "NumPy has, on the CPU, as with .detach().float().cpu()"
    )


def blame(error: Exception, field: str | None = None) -> BadValue:
    """Returns `error` as a `BadValue` for the record. A machine failure is raised instead."""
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
