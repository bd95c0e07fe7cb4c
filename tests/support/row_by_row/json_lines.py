"""A table with a JSON object on each line."""

from __future__ import annotations

import codecs
import json
from collections import Counter
from collections.abc import Iterator
from functools import partial
from typing import Any

from recstream._writer.options import is_nested_over
from recstream.convert._files.text import not_utf8
from support.row_by_row.rows import MAX_COLUMNS, MAX_ROW, Row, Table

MAX_DEPTH = 32

_ONE_A_LINE = "JSON Lines has one whole object on each line"


class JsonLines(Table):
    is_text = False

    def rows(self) -> Iterator[Row]:
        names: set[str] = set()
        start, is_first = 0, True
        with self.path.open("rb") as file:
            for line, data in enumerate(iter(partial(file.readline, MAX_ROW + 1), b""), 1):
                if len(data) > MAX_ROW:
                    raise self.error(line, f"it is over {MAX_ROW >> 20} MiB; {_ONE_A_LINE}")
                if data.removeprefix(codecs.BOM_UTF8).strip():
                    row = self._row(line, start, data)
                    if row.problem and is_first:  # so it is another kind of file
                        raise self.error(line, row.problem)
                    names.update(row.cells)
                    if len(names) > MAX_COLUMNS:
                        raise self.error(line, f"there are over {MAX_COLUMNS:,} different keys")
                    yield row
                    is_first = False
                start += len(data)

    def cells(self, data: bytes) -> dict[str, Any]:
        value = parsed(data.removeprefix(codecs.BOM_UTF8).decode())
        if not isinstance(value, dict):
            raise ValueError(f"it is not an object; {_ONE_A_LINE}")
        return value

    def _row(self, line: int, start: int, data: bytes) -> Row:
        try:
            return Row(line, start, len(data), self.cells(data))
        except ValueError as error:
            if isinstance(error, UnicodeDecodeError) or b"\0" in data[:4]:
                raise not_utf8(self.path) from error
            return Row(line, start, len(data), {}, str(error))


def parsed(text: str) -> Any:
    """Raises a `ValueError` that says what is wrong."""
    try:
        value = _DECODER.decode(text)
        if text.count("[") + text.count("{") <= MAX_DEPTH or not is_nested_over(value, MAX_DEPTH):
            return value
    except json.JSONDecodeError as error:
        near = text[max(0, error.pos - 20) : error.pos + 20].strip()
        raise ValueError(f"it is not JSON ({error.msg}, near {near!r}); {_ONE_A_LINE}") from None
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
