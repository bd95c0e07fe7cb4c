"""Class labels, given by name or by number and stored as numbers."""

from __future__ import annotations

import contextlib
import copy
import operator
from array import array
from bisect import bisect_left
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from itertools import pairwise
from types import MappingProxyType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from recstream._core.columnar import Blobs, Columnar, rows_of
from recstream._core.containers import is_frame, is_unordered, refuse_masked
from recstream._failures import BadValue
from recstream._fields import numbers
from recstream._fields.base import Column, Field, Traits, declarers_cure
from recstream._message import Misfit
from recstream._wording import preview, suggestion
from recstream.errors import SchemaError

_ADD_THE_CLASS = declarers_cure("; correct it, or add it to the rs.Label")
_CHECK_THE_CLASSES = declarers_cure(", so check the rs.Label's names and start")


class Label(Field):
    """A field that holds one class out of a fixed set.

    A value is a class's name or its number. The number is stored, and is what reads back. An
    unknown name or number makes a bad record. The names are saved in the dataset's manifest.

    Args:
        names: The classes, as a list of names or as a `{name: number}` mapping. Names are
            strings and numbers are integers, and both must be unique. A set is not accepted,
            because its order can change.
        start: The number of the first class, if `names` is a list. The default is 0.

    Raises:
        SchemaError: An argument is not valid.

    Example:
        Both records store the label 1:

            schema = {"label": rs.Label(["cat", "dog"])}
            records = [{"label": "dog"}, {"label": 1}]
    """

    def __init__(self, names: Iterable[str] | Mapping[str, int], *, start: int = 0) -> None:
        # There may be millions of classes, so specs, columns and the core all share this dict. It
        # must never be modified.
        self._ids = _numbered(names, start)
        self._numbers = array("q", self._ids.values())
        self._dtype = "int64"

    @property
    def names(self) -> Mapping[str, int]:
        """A read-only mapping from each class's name to its number."""
        return MappingProxyType(self._ids)

    def __repr__(self) -> str:
        first = self._numbers[0]
        if self._has_gaps():
            return f"rs.Label({self._ids})"
        return f"rs.Label({list(self._ids)}{f', start={first}' if first else ''})"

    def _spec(self) -> dict[str, Any]:
        return {"type": "Label", "names": self._ids}

    def _fit(self, traits: Traits) -> Label:
        fitted = copy.copy(self)
        fitted._dtype = traits.only_int or "int64"
        bounds = np.iinfo(fitted._dtype)
        low, high = bounds.min, bounds.max
        for name, number in self._ids.items():
            if not low <= number <= high:
                raise SchemaError(
                    Misfit(
                        f"this format's labels are {fitted._dtype}, and class {preview(name)} has "
                        f"the number {number}",
                        'declare "int32" and write numbers, or use HDF5',
                    )
                )
        return fitted

    def _with_classes(self, ids: Mapping[str, int]) -> Label:
        return Label(ids)

    def _columns(self, name: str) -> list[Column]:
        return [Column(name, self._dtype, labels=self._ids)]

    def _check(self, value: Any) -> int:
        if getattr(value, "ndim", None) == 0:
            refuse_masked(value)
            is_time = getattr(getattr(value, "dtype", None), "kind", "") in ("m", "M")
            value = value if is_time else value.item()  # nanoseconds would become an int
        if not isinstance(value, (str, int)):
            raise BadValue(f"expected a class's name or its number, got {preview(value)}")
        if isinstance(value, str):
            if value in self._ids:
                return self._ids[value]
            raise BadValue(
                f"{preview(value)} is not among the {len(self._ids)} classes"
                f"{suggestion(value, self._ids)}" + _ADD_THE_CLASS
            )
        if value <= self._numbers[-1] and self._numbers[self._rank(value)] == value:
            return int(value)
        raise BadValue(
            f"no class has the number {preview(value)}; theirs run from {self._numbers[0]} "
            f"to {self._numbers[-1]}" + _CHECK_THE_CLASSES
        )

    def _has_gaps(self) -> bool:
        return self._numbers[-1] - self._numbers[0] >= len(self._numbers)

    def _rank(self, number: int) -> int:
        """Returns the index in `names` of the class with this number."""
        return bisect_left(self._numbers, number)

    def _check_rows(self, rows: Columnar) -> Columnar | None:
        if isinstance(rows, Blobs) and rows.is_text:
            with contextlib.suppress(KeyError):
                return np.fromiter(map(self._ids.__getitem__, rows_of(rows)), self._dtype)
        elif type(rows) is np.ndarray and rows.ndim == 1 and np.can_cast(rows.dtype, np.int64):
            given, known = rows.astype(np.int64, copy=False), np.frombuffer(self._numbers, np.int64)
            if self._has_gaps():
                sound = (known.take(known.searchsorted(given), mode="clip") == given).all()
            else:
                sound = known[0] <= given.min() and given.max() <= known[-1]
            return np.require(rows, self._dtype, ["C", "A"]) if sound else None
        return None

    def _rows_are_plain(self, rows: NDArray[Any]) -> bool:
        return numbers.is_plain(rows, self._dtype)


def _numbered(names: Any, start: int) -> dict[str, int]:
    """Validates the classes, and returns `{name: number}` sorted by number."""
    if is_unordered(names):
        raise SchemaError(
            f"rs.Label cannot number {preview(names)}; sort it, since a set's order changes"
        )
    if is_frame(names):
        raise SchemaError("rs.Label cannot number a data frame; give its column of names")
    if isinstance(names, (str, bytes)) or not isinstance(names, Iterable):
        raise SchemaError(f"rs.Label cannot number {preview(names)}; give a list")
    if isinstance(names, Mapping) and start:
        raise SchemaError("start is for a list of names; a mapping has its own numbers")
    try:
        if isinstance(names, Mapping):
            listed = sorted(names, key=lambda name: operator.index(names[name]))
            ids: Collection[int] = [operator.index(names[name]) for name in listed]
        else:
            listed = list(names)
            ids = range(operator.index(start), operator.index(start) + len(listed))
    except TypeError:
        raise SchemaError("rs.Label's numbers must be integers, as in {name: number}") from None
    if not listed:
        raise SchemaError("rs.Label needs at least one name")
    numbered = {}
    for name, number in zip(listed, ids, strict=True):
        if not isinstance(name, str):
            raise SchemaError(f"class names must be text, not {preview(name)}; use str() on them")
        if not -(2**63) <= number < 2**63:
            raise SchemaError(f"the number of class {preview(name)} does not fit int64")
        numbered[str.__str__(name)] = number
    if len(numbered) < len(listed):
        raise _repeated("name", map(str.__str__, listed))
    if any(one == other for one, other in pairwise(ids)):
        raise _repeated("number", ids)
    return numbered


def _repeated(what: str, values: Iterable[object]) -> SchemaError:
    ((value, count),) = Counter(values).most_common(1)
    return SchemaError(f"{count} classes have the {what} {preview(value)}; keep one")
