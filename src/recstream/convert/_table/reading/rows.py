"""The interface of a table file's reader, which yields rows in column-oriented batches."""

from __future__ import annotations

import abc
import codecs
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import IO, Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from recstream.convert._table.cells import MAX_ROW
from recstream.convert._table.reading.files import TableFile
from recstream.errors import SourceError

Numbers = NDArray[np.int64]
Mask = NDArray[np.bool_]
# An Arrow array, or a list of values that may have mixed types.
Cells = Any

PIECE = 1 << 20  # bytes of text that make a batch
MOST_CELLS = 1 << 21  # per batch; a few bytes of input can stand for many empty cells

_FIRST_PIECE, _GROWTH = 1 << 16, 4


class Row(NamedTuple):
    line: int
    cells: dict[str, Any]
    problem: str | None  # the reason why the row has no cells


@dataclass
class Batch:
    """Rows stored by column. A row with a problem has only nulls. Null columns may be absent."""

    columns: dict[str, Cells]
    lines: Numbers  # the line on which each row starts, counted from 1
    problems: dict[int, str] = field(default_factory=dict)  # by the row's index
    known_size: int = 0  # set if `size` cannot be computed from the columns

    def __len__(self) -> int:
        return len(self.lines)

    @property
    def size(self) -> int:
        """The approximate size in bytes."""
        return self.known_size or sum(cells.nbytes for cells in self.columns.values())

    def cells(self, name: str) -> Cells:
        return self.columns[name] if name in self.columns else pa.nulls(len(self))

    def take(self, rows: Numbers) -> Batch:
        """Returns a batch of the given rows, whose indexes must be ascending."""
        if len(rows) == len(self):
            return self
        columns = {name: _taken(cells, rows) for name, cells in self.columns.items()}
        bad = np.flatnonzero(np.isin(rows, list(self.problems))).tolist() if self.problems else []
        return Batch(columns, self.lines[rows], {n: self.problems[int(rows[n])] for n in bad})

    @cached_property
    def sound(self) -> Batch:
        if not self.problems:
            return Batch(self.columns, self.lines)
        return self.take(np.delete(np.arange(len(self)), list(self.problems)))

    def rows(self, names: list[str]) -> Iterator[Row]:
        """Yields each row with the cells of the named columns."""
        columns = [listed(self.cells(name)) for name in names]
        for index, (line, *cells) in enumerate(zip(self.lines.tolist(), *columns, strict=True)):
            yield Row(line, dict(zip(names, cells, strict=True)), self.problems.get(index))


class Reader(abc.ABC):
    title: str  # the kind of file. All files of a table must be of the same kind.
    unit = "line"  # what a batch's `lines` count
    is_text = False  # True if every cell is a string whose type must be inferred
    separator = ""  # between cells
    names: list[str] | None = None  # the columns, if the file declares them all at its start
    schema: pa.Schema | None = None  # set if the file also declares the column types

    def __init__(self, file: TableFile) -> None:
        self.file = file

    @abc.abstractmethod
    def batches(self, exact: bool) -> Iterator[Batch]:
        """Yields all non-empty rows. Unless `exact`, an integer among floats may become a float."""

    def only_as_bytes(self, name: str) -> None:  # noqa: B027
        """Allows `batches` to omit all other columns, and to return this column's text as bytes."""

    def notes(self) -> list[str]:
        """Returns notes on what was skipped. They are complete after one full pass."""
        return []

    def error(self, line: int, problem: str) -> SourceError:
        return SourceError(f"{self.file.path}, {self.unit} {line}: " + problem)


class Pieces:
    """Buffers a text file's bytes, without the byte order mark.

    `data` holds the bytes not yet taken. It can grow to just over `MAX_ROW`, and the caller must
    then take some bytes or fail.
    """

    def __init__(self, stream: IO[bytes], size: int = PIECE) -> None:
        self.data = stream.read(len(codecs.BOM_UTF8)).removeprefix(codecs.BOM_UTF8)
        self.is_last = False
        self._stream = stream
        self._size, self._most = min(size, _FIRST_PIECE), size  # a sample needs only the start

    def read_on(self) -> bool:
        """Reads more into `data`. Returns False if `is_last` was already set."""
        if self.is_last:
            return False
        more = self._stream.read(min(max(self._size, len(self.data)), MAX_ROW + 2 - len(self.data)))
        self._size = min(_GROWTH * self._size, self._most)
        self.data, self.is_last = self.data + more, not more
        return True

    def take(self, size: int) -> bytes:
        taken, self.data = self.data[:size], self.data[size:]
        return taken


def listed(cells: Cells) -> list[Any]:
    return cells if isinstance(cells, list) else list(cells.to_pylist())


def as_mask(flags: pa.Array) -> Mask:
    """Converts Arrow booleans to a NumPy mask, with False for null."""
    filled = flags.fill_null(False) if flags.null_count else flags
    return np.asarray(filled.to_numpy(zero_copy_only=False))


def _taken(cells: Cells, rows: Numbers) -> Cells:
    if isinstance(cells, list):
        return [cells[row] for row in rows.tolist()]
    is_a_run = len(rows) and rows[-1] - rows[0] + 1 == len(rows)
    return cells.slice(rows[0], len(rows)) if is_a_run else cells.take(rows)
