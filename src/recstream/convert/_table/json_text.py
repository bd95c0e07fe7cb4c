"""Parses the JSON of one row, or of one cell."""

from __future__ import annotations

import json
from collections import Counter
from typing import Any

from recstream._writer.options import is_nested_over

MAX_DEPTH = 32


def parsed(text: str, form: str) -> Any:
    """Parses JSON. Raises `ValueError` with the reason, which may end with the expected `form`."""
    try:
        value = _DECODER.decode(text)
        if text.count("[") + text.count("{") <= MAX_DEPTH or not is_nested_over(value, MAX_DEPTH):
            return value
    except json.JSONDecodeError as error:
        near = text[max(0, error.pos - 20) : error.pos + 20].strip()
        raise ValueError(f"it is not JSON ({error.msg}, near {near!r}); {form}") from None
    except RecursionError:
        pass
    raise ValueError(f"it is nested more than {MAX_DEPTH} deep")


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members = dict(pairs)
    if len(members) < len(pairs):
        ((key, _),) = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f"it has the key {key!r} more than once")
    return members


_DECODER = json.JSONDecoder(object_pairs_hook=_object)
