"""Converts dataclasses to and from the JSON of manifests and journals. Keys are in field order."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import is_dataclass
from functools import cache, partial
from types import NoneType, UnionType
from typing import Any, TypeVar, get_args, get_origin, get_type_hints

T = TypeVar("T")

_KEYS = {"prefix_crcs": "marks"}  # fields that are stored under a different key
_OCCASIONAL = frozenset({"bookmark"})  # fields that are stored only if they are not None
_HEX = re.compile("[0-9a-f]*")
_SCALARS = frozenset((str, int, bool, NoneType))


def dump(value: Any, sparse: bool = False) -> dict[str, Any]:
    """Plain dicts and lists are shared, not copied. `sparse` omits default values."""
    defaults = vars(type(value)) if sparse else {}
    return {
        _KEYS.get(name, name): member if type(member) in _SCALARS else _dumped(member)
        for name, member in vars(value).items()
        if (name not in defaults or member != defaults[name])
        and (member is not None or name not in _OCCASIONAL)
    }


def load(kind: type[T], data: Any) -> T:
    """Raises `TypeError` or `KeyError` if `data` does not fit `kind`. Unknown keys are ignored.

    A key may be absent if it is in `_OCCASIONAL`, or if the class has `optional_keys`. The field
    then gets its default. A class whose fields must be consistent checks them in `is_sound`.
    """
    _require(dict, data)
    members, is_strict = {}, not hasattr(kind, "optional_keys")
    for name, key, hint, read, limit in _readers(kind):  # type: ignore[arg-type]
        if key in data or (is_strict and name not in _OCCASIONAL):
            members[name] = value = value if type(value := data[key]) is hint else read(value)
            if type(value) is int and not 0 <= value < limit:
                raise TypeError(key)
    if not _HEX.fullmatch(members.get("prefix_crcs", "")):
        raise TypeError(kind)
    if not getattr(loaded := kind(**members), "is_sound", True):
        raise TypeError(kind)
    return loaded


def _dumped(value: Any) -> Any:
    if isinstance(value, list) and value and is_dataclass(value[0]):
        return list(map(dump, value))
    if isinstance(value, dict) and value and all(map(is_dataclass, value.values())):
        return {key: dump(member) for key, member in value.items()}
    return dump(value) if is_dataclass(value) else value


@cache
def _readers(kind: type) -> list[tuple[str, str, Any, Callable[[Any], Any], int]]:
    """Returns each field's name, key, type, reader and exclusive upper limit for integers."""
    return [
        (name, _KEYS.get(name, name), hint, _reader(hint), 2**32 if "crc" in name else 2**62)
        for name, hint in get_type_hints(kind).items()
    ]


def _reader(hint: Any) -> Callable[[Any], Any]:
    origin, inner = get_origin(hint), [each for each in get_args(hint) if each is not NoneType]
    if origin is None or inner[-1] is Any:
        return partial(load if is_dataclass(hint) else _require, origin or hint)
    read = _reader(inner[-1])
    if origin is UnionType:
        return lambda value: None if value is None else read(value)
    if origin is list:
        return lambda value: list(map(read, _require(list, value)))
    return lambda value: {key: read(member) for key, member in _require(dict, value).items()}


def _require(kind: Any, value: Any) -> Any:
    if not isinstance(value, kind):
        raise TypeError(kind)
    return value
