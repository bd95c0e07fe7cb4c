"""Reads the small text files that people keep beside their data."""

from __future__ import annotations

import csv
import io
from collections.abc import Iterable, Iterator
from functools import partial
from typing import TextIO

from recstream.convert._files.explorer import Document
from recstream.errors import SourceError

MAX_LINE = 16 << 20  # characters


def lines(path: Document) -> Iterator[tuple[int, str]]:
    """Yields each non-blank line, stripped, with its line number, counting from 1.

    For a .csv file, a line is the row's non-empty cells, joined with tabs.
    """
    try:
        with io.TextIOWrapper(path.open("rb"), "utf-8-sig") as file:
            bounded = _bounded(file, path)
            rows = _rows(bounded) if path.suffix.lower() == ".csv" else bounded
            for number, line in enumerate(rows, 1):
                if text := line.strip():
                    yield number, text
    except UnicodeDecodeError as error:
        raise not_utf8(path) from error
    except csv.Error as error:
        raise SourceError(f"{path} is not valid CSV: {error}") from error


def one_column(text: str, path: Document, number: int) -> str:
    """Returns `text`, which is from line `number`. Raises if it has several columns."""
    if "\t" in text or ";" in text:
        raise SourceError(
            f"{path}, line {number}: expected one class, but {text!r} has several columns"
        )
    return text


def _bounded(file: TextIO, path: Document) -> Iterator[str]:
    for number, line in enumerate(iter(partial(file.readline, MAX_LINE + 1), ""), 1):
        if len(line) > MAX_LINE:
            raise SourceError(
                f"{path}, line {number}: it is over {MAX_LINE >> 20} MiB; give a text file with "
                "an entry on each line"
            )
        if number == 1 and "\0" in line:  # UTF-16 without a byte order mark can be valid UTF-8
            raise not_utf8(path)
        yield line


def _rows(file: Iterable[str]) -> Iterator[str]:
    for row in csv.reader(file):
        yield "\t".join(filter(None, map(str.strip, row)))


def not_utf8(path: Document | str) -> SourceError:
    return SourceError(f"{path} is not UTF-8 text: save it as UTF-8")
