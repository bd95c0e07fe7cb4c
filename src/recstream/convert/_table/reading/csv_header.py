"""Finds a CSV file's separator and header from its first lines."""

from __future__ import annotations

import contextlib
import importlib.util
import re
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any, NamedTuple

from recstream.convert._table.cells import MAX_ROW, is_image_name, is_number

_SEPARATORS = ",;\t|"
_SEP_LINE = re.compile(r'"?sep=(.)"?[,;\t]*(?:[^\S\t]\s*)?', re.IGNORECASE)
_ROWS = 100
_MOST_TITLES = 20
# Stands in for NUL, which the csv module of Python 3.10 refuses. No UTF-8 decodes to it.
_FOR_NUL = "\ud800"


def _own_csv() -> Any:
    """Loads a private copy of the `_csv` module, because its field size limit is module-wide."""
    spec = importlib.util.find_spec("_csv")
    assert spec and spec.loader
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    module.field_size_limit(MAX_ROW)
    return module


csv = _own_csv()


def split_rows(
    lines: Iterable[str], separator: str, is_spaced: bool
) -> Iterator[tuple[list[str], int]]:
    """Yields each row's cells, and the number of lines read so far."""
    lines = (line.replace("\0", _FOR_NUL) for line in lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=is_spaced)
    for row in reader:
        yield [cell.replace(_FOR_NUL, "\0") for cell in row], reader.line_num


class Header(NamedTuple):
    separator: str
    skipped: int  # the number of lines above the header
    cells: list[str]
    rows: list[list[str]]  # the first few rows below the header
    titles: list[str]

    @property
    def fits(self) -> bool:
        """Whether the header has several cells, and at least half the rows have the same number."""
        fitting = sum(len(row) == len(self.cells) for row in self.rows)
        return len(self.cells) > 1 and 2 * fitting >= len(self.rows)

    @property
    def is_data(self) -> bool:
        """Whether the header looks like a data row.

        Years, and the numbers that pandas gives to unnamed columns, count as column names.
        """
        filled = _filled(self.cells)
        numbers = list(filter(is_number, filled))
        if len(filled) > 1 and filled == [str(number) for number in range(len(filled))]:
            return False
        fractions = (number for number in numbers if not number.isdigit())
        return numbers == filled or any(map(is_image_name, filled)) or any(fractions)


def find_header(lines: list[str]) -> Header | None:
    """Finds the separator and the header. Returns None if all lines are empty."""
    if lines and (match := _SEP_LINE.fullmatch(lines[0])) and match[1] not in '"\r':
        return _header(["\n", *lines[1:]], match[1])
    headers = [header for separator in _SEPARATORS if (header := _header(lines, separator))]
    # A file with semicolons and decimal commas also fits when split at commas, but only if its
    # first line is skipped. So prefer the header that skips the fewest lines.
    return min(
        headers,
        key=lambda header: (not header.fits, header.skipped, -len(header.cells)),
        default=None,
    )


def _header(lines: list[str], separator: str) -> Header | None:
    rows: list[tuple[int, list[str]]] = []  # (number of earlier lines, cells)
    gaps, before = set(), 0  # `gaps` has the rows that follow an empty row
    with contextlib.suppress(csv.Error):  # the error is reported later, when the rows are read
        for row, read in islice(split_rows(lines, separator, is_spaced=True), 10 * _ROWS):
            if _filled(row):
                rows.append((before, row))
            else:
                gaps.add(len(rows))
            before = read
    if not rows:
        return None

    def at(number: int) -> Header:
        below = [row for _, row in rows[number + 1 : number + _ROWS]]
        titles = [separator.join(_filled(row)) for _, row in rows[:number]]
        return Header(separator, *rows[number], below, titles)

    for number in range(1, min(len(rows), _MOST_TITLES + 1)):
        header, above = at(number), [row for _, row in rows[:number]]
        if header.fits and _are_titles(above, header, number in gaps):
            return header
    return at(0)


def _are_titles(above: list[list[str]], header: Header, is_set_off: bool) -> bool:
    """Returns whether the rows above `header` are titles.

    This needs positive evidence, because a wrong answer would turn a data row into the header.
    """
    names = _filled(header.cells)
    if len(names) < 2 or any(map(is_number, names)) or any(map(is_image_name, names)):
        return False
    if all(row[0].startswith("#") for row in above) and not header.cells[0].startswith("#"):
        return len(_filled(above[0])) < len(names)
    if is_set_off:
        return all(len(_filled(row)) < len(names) for row in above)
    cells = (cell for row in header.rows for cell in row)
    has_data = any(is_number(cell) or is_image_name(cell) for cell in cells)
    return all(not _filled(row[1:]) and (has_data or len(row) > 1) for row in above)


def _filled(row: list[str]) -> list[str]:
    return [cell.strip() for cell in row if cell.strip()]
