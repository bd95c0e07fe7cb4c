"""Shortens long values for `info` and `head`, at item or word boundaries."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from itertools import accumulate

from rich.cells import cell_len

_ROOM_FOR_ITEMS = 30  # terminal cells; with this, most lines fit in 80 columns
_LONGEST_LINE = 160

_TEXT = "|".join(rf"{quote}(?:[^{quote}\\]|\\.)*{quote}" for quote in "'\"")
_ITEM = re.compile(rf"(?:{_TEXT})(?:: -?\d+)?")
_TEXT_OR_NAMES = re.compile(rf"{_TEXT}|([\[{{])((?:{_ITEM.pattern}|, )+)([\]}}])")
_DIGEST = re.compile(r'"([0-9a-f]{8})[0-9a-f]{24,}"')


def first_items(items: Sequence[str], count: int, separator: str = ", ") -> str:
    """Joins as many of `items` as fit, and at least one. `count` is the full list's length."""
    ends = accumulate(cell_len(item + separator) for item in items)
    fitting = max(1, sum(end <= _ROOM_FOR_ITEMS + len(separator) for end in ends))
    return separator.join([*items[:fitting], *["..."] * (count > fitting)])


def first_words(text: str, longest: int) -> str:
    """Truncates text at a word boundary, or mid-word if there is no space near the limit."""
    if len(text) <= longest:
        return text
    end = text.rfind(" ", longest // 2, longest + 1)
    return text[: longest if end < 0 else end]


def brief_declaration(code: str) -> str:
    """Shortens a field's `repr` by abbreviating its class names and other such lists."""

    def shortened(match: re.Match[str]) -> str:
        if not match[1]:
            return match[0]
        items = _ITEM.findall(match[2])
        return match[1] + first_items(items, len(items)) + match[3]

    return _cut(_TEXT_OR_NAMES.sub(shortened, code))


def brief_json(value: object) -> str:
    return _cut(_DIGEST.sub(r'"\1..."', json.dumps(value, ensure_ascii=False)))


def _cut(text: str) -> str:
    start = first_words(text, _LONGEST_LINE)
    return text if start == text else start + " ..."
