"""Parses cells as names, or as numbers with a decimal point or comma. Ambiguity is an error."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from recstream.convert._classes.names import clean
from recstream.convert._files.matching import IMAGE_SUFFIX

if TYPE_CHECKING:
    from recstream.convert._table.reading.table import Table

MAX_ROW = 16 << 20  # bytes
MAX_COLUMNS = 16_384
ROW_TOO_LONG = f"the row is over {MAX_ROW >> 20} MiB; is a quote never closed?"

SPACES = "".join(filter(str.isspace, map(chr, range(0x3001))))  # what `str.strip` removes
LINES = 1 << 40  # a table's line number is file number * LINES + the line in that file
# How spreadsheets, R and databases write a missing number.
ABSENT = frozenset({"", "na", "n/a", "#n/a", "<na>", "null", "none"})

# These patterns must work in both Python and pyarrow.
NUMBER = r"[+-]?(?:(?:[0-9]+(?:[.,][0-9]*)?|[.,][0-9]+)(?:e[+-]?[0-9]+)?|nan|inf|infinity)"
MAYBE_THOUSANDS = r"[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}"

_NUMBER = re.compile(NUMBER, re.IGNORECASE | re.ASCII)
_MAYBE_THOUSANDS = re.compile(MAYBE_THOUSANDS)
_IMAGE = re.compile(IMAGE_SUFFIX + r"\s*\Z", re.IGNORECASE)


def cell_text(cell: Any) -> str:
    """Returns a cell as a file name or class name, or "" if it cannot be a name."""
    return str(cell).strip() if isinstance(cell, (str, int, float)) else ""


def class_text(cell: Any) -> str:
    """Returns a cell as a class name. Unlike in file names, accents and spaces are normalised."""
    return clean(cell_text(cell))


def is_image_name(cell: object) -> bool:
    return isinstance(cell, str) and _IMAGE.search(cell[-16:]) is not None


def is_number(text: str) -> bool:
    return _NUMBER.fullmatch(text.strip()) is not None


def number(text: str) -> float:
    return float(text.replace(",", "."))


class _Seen:
    """The decimal marks seen so far, each with the line and text of its first occurrence."""

    def __init__(self) -> None:
        self.sure: dict[str, tuple[int, str]] = {}
        self.doubtful: dict[str, tuple[int, str]] = {}  # these could be thousands separators


class Marks:
    """The decimal marks seen in one column, by file number."""

    def __init__(self) -> None:
        self.by_file: defaultdict[int, _Seen] = defaultdict(_Seen)

    def is_sure(self, mark: str, line: int) -> bool:
        return mark in self.by_file[line // LINES].sure

    def see(self, text: str, line: int) -> None:
        mark = "." if "." in text else "," if "," in text else ""
        if mark and not self.is_sure(mark, line):
            seen = self.by_file[line // LINES]
            kind = seen.doubtful if _MAYBE_THOUSANDS.fullmatch(text) else seen.sure
            kind.setdefault(mark, (line, text))


def check_marks(table: Table, columns: Mapping[str, Marks]) -> list[str]:
    """Raises `SourceError` unless `number` parses all these columns correctly. Returns notes.

    Files are assumed to use the same decimal mark only if they use the same separator.
    """
    alike: defaultdict[str, defaultdict[str, _Seen]] = defaultdict(lambda: defaultdict(_Seen))
    for name, marks in columns.items():
        for number, seen in marks.by_file.items():
            pooled = alike[table.readers[number].separator][name]
            pooled.sure, pooled.doubtful = seen.sure | pooled.sure, seen.doubtful | pooled.doubtful
    return [note for item in alike.items() for note in _check_alike(table, *item)][:1]


def _check_alike(table: Table, separator: str, columns: Mapping[str, _Seen]) -> list[str]:
    with_commas = [name for name, marks in columns.items() if "," in marks.sure]
    has_points = any("." in marks.sure for marks in columns.values())
    usual = {
        ",": with_commas and not has_points,
        ".": not with_commas and (has_points or separator != ";"),
    }
    for name, marks in columns.items():
        seen = marks.doubtful | marks.sure
        if len(seen) > 1:
            (first, one), (line, other) = sorted(seen.values())
            raise table.error(
                line,
                f"column {name!r} has {other!r}, and {one!r} on {table.place(first)}; use one "
                "decimal mark throughout, and no thousands separator",
            )
        for mark, (line, text) in seen.items():
            if mark not in marks.sure and not usual[mark]:
                whole, fraction = text.split(mark)
                raise table.error(
                    line,
                    f"{text!r} in column {name!r} could be a whole number or a fraction; write "
                    f"{whole}{fraction} or {whole}{mark}{fraction}0",
                )
    if not with_commas:
        return []
    return [f"read commas as decimal marks, as in {columns[with_commas[0]].sure[','][1]!r}"]
