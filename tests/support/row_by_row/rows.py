"""A table file, whose rows are read in order."""

from __future__ import annotations

import abc
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from recstream.errors import SourceError

MAX_ROW = 16 << 20  # bytes
MAX_COLUMNS = 16_384


class Row(NamedTuple):
    line: int  # where it starts, from 1
    start: int  # its bytes in the file
    size: int
    cells: dict[str, Any]
    problem: str | None = None  # why it has no cells


class Table(abc.ABC):
    is_text: bool  # every cell is a string, whose type is yet to be found
    suggests_commas = False  # it is saved as where the comma is the decimal mark

    def __init__(self, path: Path) -> None:
        self.path = path

    @abc.abstractmethod
    def rows(self) -> Iterator[Row]:
        """All but the empty ones."""

    def notes(self) -> list[str]:
        """What was passed over. Complete after one pass of `rows`."""
        return []

    def error(self, line: int, problem: str) -> SourceError:
        return SourceError(f"{self.path}, line {line}: {problem}")

    def place(self, line: int) -> str:
        return f"line {line}"
