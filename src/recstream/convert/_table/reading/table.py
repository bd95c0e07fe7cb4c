"""A table made of one or more files, whose rows can be read in order any number of times."""

from __future__ import annotations

import codecs
import re
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from datetime import date
from functools import cached_property, partial
from typing import Any

import numpy as np

from recstream import RecordError
from recstream._formats.containers import kind_of
from recstream.convert._engine import Origin
from recstream.convert._files.digests import fingerprint
from recstream.convert._report import some
from recstream.convert._table.cells import LINES
from recstream.convert._table.reading.arrow_table import ArrowFile, ArrowStream, Parquet
from recstream.convert._table.reading.csv_table import CsvTable
from recstream.convert._table.reading.files import Files, TableFile
from recstream.convert._table.reading.json_table import JsonArray, JsonLines
from recstream.convert._table.reading.rows import Batch, Reader, Row, listed
from recstream.errors import SourceError

IN_GIT_LFS = b"version https://git-lfs"

_TYPED: dict[bytes, Callable[[TableFile], Reader]] = {
    rb"PAR1\x15": Parquet,
    rb"ARROW1\0\0": ArrowFile,
    rb"\xff\xff\xff\xff": ArrowStream,
}


class Table:
    """Joins the files of a table. Line numbers in file `n` are offset by `n * LINES`."""

    def __init__(self, readers: Sequence[Reader]) -> None:
        self.readers, first = readers, readers[0]
        self.is_text = first.is_text
        more = f" and {len(readers) - 1:,} more" * (len(readers) > 1)
        self.path, self.name = first.file.path + more, first.file.name + more
        self._counts: list[int] = []  # the number of rows in each file, known after a full pass
        for other in readers[1:]:
            _require_alike(first, other)

    @classmethod
    def of(cls, files: Iterable[TableFile], keeper: Files) -> Table:
        return cls([reader_of(file, keeper) for file in files])

    @cached_property
    def names(self) -> list[str]:
        """The column names, in order. Finding them may need a full pass."""
        every = (name for batch in self.batches() for name in batch.columns)
        return self.readers[0].names or list(dict.fromkeys(every))

    def batches(self, exact: bool = False, first: int = 0) -> Generator[Batch, None, None]:
        """Yields non-empty batches, starting at file number `first`.

        Checks that the file has not changed before it yields each batch.
        """
        counts = []
        for number, reader in enumerate(self.readers[first:], first):
            counts.append(0)
            with reader.file.stamps.blamed():
                for batch in filter(len, reader.batches(exact)):
                    reader.file.stamps.confirm()
                    batch.lines += number * LINES
                    counts[-1] += len(batch)
                    yield batch
            reader.file.stamps.confirm()
        self._counts = self._counts or counts

    def file_with(self, row: int) -> tuple[int, int]:
        """Returns the number of the file that contains `row`, and of that file's first row.

        Requires an earlier full pass.
        """
        starts = np.cumsum([0, *self._counts])
        number = int(starts.searchsorted(row, side="right")) - 1
        return number, int(starts[number])

    def first_row(self) -> Row:
        with closing(self.batches(exact=True)) as batches:
            for batch in batches:
                first = batch.take(np.zeros(1, np.int64))
                return next(first.rows(list(first.columns)))
        raise SourceError(f"{self.path} has no rows, so nothing was written")

    def rows(self, names: Iterable[str]) -> Iterator[Row]:
        """Yields each row with the cells of the named columns."""
        wanted = list(names)
        for batch in self.batches(exact=True):
            yield from batch.rows(wanted)

    def sound_rows(self, names: Iterable[str]) -> Iterator[Row]:
        for row in self.rows(names):
            if row.problem:
                raise self.error(row.line, row.problem)
            yield row

    def columns(
        self, names: Iterable[str], rows: Sequence[int] | None = None
    ) -> dict[str, Callable[[], Iterator[Any]]]:
        """Returns the value for `Source.columns`.

        The inputs are all rows, or only `rows`, which must be ascending.
        """
        return {name: partial(self._column, name, rows) for name in names}

    def origins(self) -> list[Origin]:
        """Describes each file as an `Origin`. Requires an earlier full pass."""
        files = (reader.file for reader in self.readers)
        return [
            Origin(f.name, f.size, f.digest, n) for f, n in zip(files, self._counts, strict=True)
        ]

    def fingerprint(self) -> str:
        digests = [reader.file.digest for reader in self.readers]
        return fingerprint(*digests) if digests[1:] else digests[0]

    def notes(self) -> list[str]:
        """Returns notes on what was skipped. They are complete after one full pass."""
        notes = [note for reader in self.readers for note in reader.notes()]
        in_path = re.findall(r"[/\\](\w+)=[^/\\]*(?=[/\\])", self.readers[0].file.path)
        if self.readers[1:] and (lost := [name for name in in_path if name not in self.names]):
            notes.append(
                f"{some(lost)} is only in the folders' names, and is not written; to keep it, "
                "save the table without partitioning by it"
            )
        return list(dict.fromkeys(notes))

    def file_of(self, line: int) -> TableFile:
        return self.readers[line // LINES].file

    def place(self, line: int, alone: bool = True) -> str:
        """Formats a position, such as "line 5".

        With `alone`, adds the file if there are several.
        """
        place = f"{self.readers[line // LINES].unit} {line % LINES}"
        return f"{place} of {self.file_of(line).name}" if alone and self.readers[1:] else place

    def error(self, line: int, problem: str) -> SourceError:
        return self.readers[line // LINES].error(line % LINES, problem)

    def bad_input(self, line: int, problem: str) -> RecordError:
        reason = f"{self.place(line, alone=False)}: " + problem
        return RecordError(reason, source=self.file_of(line).path)

    def _column(self, name: str, rows: Sequence[int] | None) -> Iterator[Any]:
        wanted, start = None if rows is None else np.asarray(rows), 0
        for batch in self.batches(exact=True):
            stop = start + len(batch)
            if wanted is not None:
                batch = batch.take(wanted[slice(*wanted.searchsorted([start, stop]))] - start)
            for index, cell in enumerate(listed(batch.cells(name))):
                if index not in batch.problems and cell in (None, ""):
                    problem = f"column {name!r} is empty, and decides the split; fill it in"
                    raise self.error(int(batch.lines[index]), problem)
                yield "" if cell is None else str(cell) if isinstance(cell, date) else cell
            start = stop


def is_typed(start: bytes) -> bool:
    """Returns whether a file that starts with these bytes is Parquet or Arrow."""
    return any(re.match(sign, start) for sign in _TYPED)


def reader_of(file: TableFile, keeper: Files) -> Reader:
    with file.open() as stream:
        start = stream.read(4096)
    for sign, kind in _TYPED.items():
        if re.match(sign, start):
            if kind is not ArrowStream:
                keeper.let_seek(file)
            return kind(file)
    if b"\0" in start and (what := kind_of(start)):
        raise SourceError(
            f"{file.path} is {what}, which is not supported; save or unpack the table as CSV, JSON "
            "or Parquet, which gzip, zstd or bz2 may compress"
        )
    if start.startswith(IN_GIT_LFS):
        raise SourceError(f"{file.path} only points to a file in Git LFS; run `git lfs pull`")
    if re.match(rb"\s*<(!doctype html|html[ >])", start.removeprefix(codecs.BOM_UTF8), re.I):
        raise SourceError(
            f"{file.path} is a web page; give the address of the raw file, or fetch it"
        )
    if start and file.suffix == Parquet.suffix and b"\0" in start:
        return Parquet(file)  # raises an error that describes the damage
    if file.suffix not in (".csv", ".tsv"):
        text = start.removeprefix(codecs.BOM_UTF8).lstrip()
        is_named = file.suffix in (".json", ".jsonl", ".ndjson")
        if re.match(rb"\[" if is_named else rb"\[\s*[{\]]", text) and b"\0" not in text[:4]:
            return JsonArray(file)
        if is_named or text.startswith(b"{"):
            return JsonLines(file)
    return CsvTable(file)


def _require_alike(first: Reader, other: Reader) -> None:
    one, two = first.file.path, other.file.path
    if first.title != other.title:
        raise SourceError(f"{one} is {first.title}, but {two} is {other.title}; give one kind")
    if differing := sorted(set(first.names or ()) ^ set(other.names or ())):
        raise SourceError(
            f"only one of {one} and {two} has {some(list(map(repr, differing)))}; give files "
            "that have the same columns"
        )
