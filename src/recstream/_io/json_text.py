"""Encodes JSON in pieces, to save memory.

`json.dumps` of a million classes needs several times as much memory as the resulting text.
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice
from json import JSONEncoder
from typing import Any

_CONTAINERS = frozenset((dict, list))
_KEYS_AT_ONCE = 4096
_DEEPEST = 7  # the depth of the classes of an optional sequence of labels, in a journal entry


def pieces(value: Any, encoder: JSONEncoder, depth: int = 0) -> Iterator[bytes]:
    """Yields `encoder.encode(value)` in pieces. All dict keys must be strings."""
    step = " " * int(encoder.indent or 0)
    line = "\n" + step * depth if step else ""
    if not _has_many_keys(value, _DEEPEST - depth):
        yield encoder.encode(value).replace("\n", line).encode()
        return
    is_dict = isinstance(value, dict)
    entries = iter(sorted(value) if is_dict and encoder.sort_keys else value)
    before = "{" if is_dict else "["
    if is_dict and len(value) > _KEYS_AT_ONCE:
        while some := {key: value[key] for key in islice(entries, _KEYS_AT_ONCE)}:
            yield (before + encoder.encode(some)[1:-1].rstrip("\n").replace("\n", line)).encode()
            before = encoder.item_separator
    else:
        for entry in entries:
            key = encoder.encode(entry) + encoder.key_separator if is_dict else ""
            yield (before + line + step + key).encode()
            yield from pieces(value[entry] if is_dict else entry, encoder, depth + 1)
            before = encoder.item_separator
    yield (line + ("}" if is_dict else "]")).encode()


def _has_many_keys(value: Any, depth: int) -> bool:
    if not depth or not isinstance(value, (dict, list)):
        return False
    if isinstance(value, dict) and len(value) > _KEYS_AT_ONCE:
        return True
    parts = value.values() if isinstance(value, dict) else value
    if _CONTAINERS.isdisjoint(map(type, parts)):
        return False
    return any(_has_many_keys(part, depth - 1) for part in parts if type(part) in _CONTAINERS)
