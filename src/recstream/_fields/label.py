"""Class labels, given by name or by number and stored as numbers."""

from __future__ import annotations

import copy
import operator
from collections import Counter
from collections.abc import Iterable, Mapping, Set
from types import MappingProxyType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from recstream._fields import numbers
from recstream._fields.base import Column, Field, Traits
from recstream.errors import SchemaError, _BadValue, _preview, _suggestion


class Label(Field):
    """One of a fixed set of classes. It accepts a class's name or its number.

    `names` is a list, numbered from `start`, or a `{name: number}` mapping.
    """

    def __init__(self, names: Iterable[str] | Mapping[str, int], *, start: int = 0) -> None:
        self._ids = _numbered(names, start)
        self._accepted: dict[str | int, int] = {number: number for number in self._ids.values()}
        self._accepted.update(self._ids.items())
        self._numbers = np.array(list(self._ids.values()), np.int64)
        self._dtype = "int64"

    @property
    def names(self) -> Mapping[str, int]:
        """Each class's number, by name."""
        return MappingProxyType(self._ids)

    def __repr__(self) -> str:
        first = min(self._ids.values())
        if list(self._ids.values()) != list(range(first, first + len(self._ids))):
            return f"rs.Label({self._ids})"
        return f"rs.Label({list(self._ids)}{f', start={first}' if first else ''})"

    def _spec(self) -> dict[str, Any]:
        return {"type": "Label", "names": dict(self._ids)}

    def _fit(self, traits: Traits) -> Label:
        fitted = copy.copy(self)
        fitted._dtype = traits.only_int or "int64"
        bounds = np.iinfo(fitted._dtype)
        for name, number in self._ids.items():
            if not bounds.min <= number <= bounds.max:
                raise SchemaError(
                    f"this format's labels are {fitted._dtype}, and class {_preview(name)} has "
                    f'the number {number}; declare "int32" and write numbers, or use HDF5'
                )
        return fitted

    def _columns(self, name: str) -> list[Column]:
        return [Column(name, self._dtype, labels=self._accepted)]

    def _check(self, value: Any) -> int:
        if getattr(value, "ndim", None) == 0:
            value = value.item()
        if not isinstance(value, (str, int)):
            raise _BadValue(f"expected a class's name or its number, got {_preview(value)}")
        if value in self._accepted:
            return self._accepted[value]
        if isinstance(value, str):
            raise _BadValue(
                f"{_preview(value)} is not among the {len(self._ids)} classes"
                f"{_suggestion(value, self._ids)}; correct it, or add it to the rs.Label"
            )
        raise _BadValue(
            f"no class has the number {_preview(value)}; theirs run from {self._numbers.min()} "
            f"to {self._numbers.max()}, so check the rs.Label's names and start"
        )

    def _check_rows(self, rows: NDArray[Any]) -> NDArray[Any] | None:
        if type(rows) is np.ndarray and rows.ndim == 1 and np.can_cast(rows.dtype, np.int64):
            known = np.isin(rows.astype(np.int64, copy=False), self._numbers).all()
            return np.require(rows, self._dtype, ["C", "A"]) if known else None
        return None

    def _rows_are_plain(self, rows: NDArray[Any]) -> bool:
        return numbers.is_plain(rows, self._dtype)


def _numbered(names: Any, start: int) -> dict[str, int]:
    """The classes in the order of their numbers."""
    if isinstance(names, (str, bytes, set, frozenset)) or not isinstance(names, Iterable):
        cure = "sort it, since a set's order changes" if isinstance(names, Set) else "give a list"
        raise SchemaError(f"rs.Label cannot number {_preview(names)}; {cure}")
    if isinstance(names, Mapping) and start:
        raise SchemaError("start is for a list of names; a mapping has its own numbers")
    try:
        if isinstance(names, Mapping):
            pairs = [(name, operator.index(number)) for name, number in names.items()]
        else:
            pairs = [(name, number) for number, name in enumerate(names, start)]
    except TypeError:
        raise SchemaError("rs.Label's numbers must be integers, as in {name: number}") from None
    if not pairs:
        raise SchemaError("rs.Label needs at least one name")
    for name, number in pairs:
        if not isinstance(name, str):
            raise SchemaError(f"class names are text, not {_preview(name)}; use str() on them")
        if not -(2**63) <= number < 2**63:
            raise SchemaError(f"the number of class {_preview(name)} does not fit int64")
    for what, column in zip(("name", "number"), zip(*pairs, strict=True), strict=True):
        ((repeated, count),) = Counter(column).most_common(1)
        if count > 1:
            raise SchemaError(f"{count} classes have the {what} {_preview(repeated)}; keep one")
    return {str.__str__(name): number for name, number in sorted(pairs, key=lambda pair: pair[1])}
