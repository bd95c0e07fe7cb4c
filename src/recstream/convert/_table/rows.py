"""A table file, whose rows can be read in order and then again by their offsets."""

from __future__ import annotations

import abc
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from recstream.convert._files.stamps import Stamps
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
    def names(self) -> list[str]:
        """The columns, in order. It may take a pass over the file."""

    @abc.abstractmethod
    def rows(self) -> Iterator[Row]:
        """All but the empty ones."""

    @abc.abstractmethod
    def cells(self, data: bytes) -> dict[str, Any]:
        """Of one row's bytes. Raises `ValueError` with the row's problem."""

    def notes(self) -> list[str]:
        """What was passed over. Complete after one pass of `rows`."""
        return []

    def sound_rows(self) -> Iterator[Row]:
        for row in self.rows():
            if row.problem:
                raise self.error(row.line, row.problem)
            yield row

    def columns(
        self, names: Iterable[str], lines: Sequence[int]
    ) -> dict[str, Callable[[], Iterator[Any]]]:
        """As a `Source` has them, for inputs that start on those ascending lines."""
        stamps = Stamps.of(self.path)

        def cells(name: str) -> Iterator[Any]:
            wanted = iter(lines)
            line = next(wanted, None)
            with stamps.unchanged():
                for row in self.rows():
                    if row.line != line:
                        continue
                    if not row.problem and (cell := row.cells.get(name)) in (None, ""):
                        raise self.error(
                            line, f"column {name!r} is empty, and decides the split; fill it in"
                        )
                    yield "" if row.problem else cell
                    line = next(wanted, None)

        return {name: partial(cells, name) for name in names}

    def error(self, line: int, problem: str) -> SourceError:
        return SourceError(f"{self.path}, line {line}: {problem}")
