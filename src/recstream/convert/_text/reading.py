"""Reads one file's documents in order, in batches. A `RecordError` stands for a bad document."""

from __future__ import annotations

import codecs
import json
from collections.abc import Callable, Collection, Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.json

from recstream import RecordError
from recstream._message import Option
from recstream._wording import preview, suggestion
from recstream.convert._report import some
from recstream.convert._table.json_text import parsed
from recstream.convert._table.reading.files import TableFile
from recstream.convert._table.reading.json_table import ONE_A_LINE
from recstream.convert._table.reading.rows import Reader, listed

Document = str | RecordError
Documents = Iterator[list[Document]]

LONGEST = 128 << 20  # the maximum bytes in a document, or in the line that holds it

_BLOCK = 1 << 19
_TOO_LONG = f"it is over {LONGEST >> 20} MiB; split it into shorter documents"


def lines(file: TableFile) -> Documents:
    for first, block in _text_blocks(file):
        if block is None:
            yield [_bad(file, first, _TOO_LONG)]
            continue
        try:
            yield [line for line in block.decode().split("\n") if line.strip()]
        except UnicodeDecodeError:
            each = (_decoded(file, *line) for line in enumerate(block.split(b"\n"), first))
            yield [line for line in each if not isinstance(line, str) or line.strip()]


def paragraphs(file: TableFile) -> Documents:
    held = _Held(file)
    for first, block in _text_blocks(file):
        if block is None:
            held.add(first, None)
            continue
        found: list[Document] = []
        for number, line in enumerate(block.splitlines(keepends=True), first):
            if line.strip():
                held.add(number, line)
            else:
                found += held.take(end=b"\n")
        yield found
    yield held.take(end=b"\n")


def whole(file: TableFile) -> Documents:
    held = _Held(file)
    for first, block in _text_blocks(file):
        held.add(first, block)
        if held.size > LONGEST:
            break
    yield held.take()


PLAIN: dict[str, Callable[[TableFile], Documents]] = {
    "line": lines,
    "paragraph": paragraphs,
    "file": whole,
}


def json_lines(file: TableFile, field: str) -> Documents:
    """Yields the text in `field` of each line. The other fields may have any type."""
    first = 1
    for block in _blocks(file):
        if block is None:
            yield [_bad(file, first, _TOO_LONG)]
            first += 1
        elif texts := _plain_rows(block, field):
            yield texts
            first += len(texts)
        else:
            each = enumerate(block.split(b"\n"), first)
            rows = ((n, line.removeprefix(codecs.BOM_UTF8)) for n, line in each)
            yield [_json_row(file, n, line, field) for n, line in rows if line.strip()]
            first += block.count(b"\n")


def column(reader: Reader, field: str) -> Documents:
    reader.only_as_bytes(named(field, reader.names or ()))
    for batch in reader.batches(exact=False):
        found: list[Document] = []
        name = named(field, batch.columns)
        for row, cell in enumerate(listed(batch.cells(name))):
            try:
                if row in batch.problems:
                    raise ValueError(batch.problems[row])
                found.append(_text_of(cell, name, batch.columns))
            except ValueError as error:
                found.append(_bad(reader.file, batch.lines[row], error.args[0], reader.unit))
        yield found


def named(field: str, names: Collection[str]) -> str:
    """Returns `field`, or the only one of `names` that differs from it just in letter case."""
    alike = [] if field in names else [n for n in names if n.casefold() == field.casefold()]
    return alike[0] if len(alike) == 1 else field


def lacking(field: str, names: Collection[str]) -> str:
    has = suggestion(field, names) or (f" (it has {some(list(map(preview, names)))})" * bool(names))
    return f"it has no field {field!r}{has}; name the one with the text in " + Option("field")


class _Held:
    """Collects the lines of an unfinished document. Past `LONGEST`, it only counts their size."""

    def __init__(self, file: TableFile) -> None:
        self._file, self._pieces = file, list[bytes]()
        self._first = self.size = 0

    def add(self, line: int, data: bytes | None) -> None:
        self._first = self._first or line
        self.size += LONGEST + 1 if data is None else len(data)
        if data and self.size <= LONGEST:
            self._pieces.append(data)

    def take(self, end: bytes = b"") -> list[Document]:
        """Returns the document without the suffix `end`, or nothing if it is blank, and resets."""
        first, size, pieces = self._first, self.size, self._pieces
        self._first, self.size, self._pieces = 0, 0, []
        if size > LONGEST:
            return [_bad(self._file, first, _TOO_LONG)]
        text = _decoded(self._file, first, b"".join(pieces).removesuffix(end))
        return [] if isinstance(text, str) and (not text or text.isspace()) else [text]


def _blocks(file: TableFile) -> Iterator[bytes | None]:
    """Yields blocks of complete lines, without a byte-order mark. None is an overlong line."""
    with file.open() as stream:
        block = stream.read(_BLOCK).removeprefix(codecs.BOM_UTF8)
        while block:
            start = block.rfind(b"\n") + 1
            room = LONGEST + 1 - (len(block) - start)
            rest = stream.readline(room)
            if len(rest) < room or rest.endswith(b"\n"):
                block, rest = block + rest, b""
                yield block
            else:
                yield from filter(None, [block[:start]])
                yield None
                while rest and not rest.endswith(b"\n"):
                    rest = stream.readline(_BLOCK)
            block = stream.read(_BLOCK)


def _text_blocks(file: TableFile) -> Iterator[tuple[int, bytes | None]]:
    """Yields each block with its first line's number. All line ends become line feeds."""
    first = 1
    for block in _blocks(file):
        if block and b"\r" in block:
            block = block.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        yield first, block
        first += 1 if block is None else block.count(b"\n")


def _decoded(file: TableFile, first: int, data: bytes) -> Document:
    try:
        return data.decode()
    except UnicodeDecodeError as error:
        return _bad(file, first + data.count(b"\n", 0, error.start), _not_utf8(error))


def _plain_rows(block: bytes, field: str) -> list[Document] | None:
    """Parses a block quickly. Returns None unless each line is an object with text in `field`."""
    data = np.frombuffer(block, np.uint8)
    ends = np.flatnonzero(data == ord("\n"))
    if not block.endswith(b"\n"):
        ends = np.append(ends, len(block))
    # If every line starts and ends with a brace, no object continues on the next line. The row
    # count then shows that no line has two objects.
    firsts, lasts = data[np.append(0, ends[:-1] + 1)], data[ends - 1 - (data[ends - 1] == 13)]
    if (firsts != ord("{")).any() or (lasts != ord("}")).any():
        return None
    try:
        texts = pyarrow.json.read_json(
            pa.BufferReader(block),
            pyarrow.json.ReadOptions(use_threads=False, block_size=len(block) + 1),
            pyarrow.json.ParseOptions(pa.schema({field: pa.string()}), None, "ignore"),
        )[0]
        return None if texts.null_count or len(texts) != len(ends) else listed(texts)
    except (pa.ArrowException, UnicodeError):
        return None


def _json_row(file: TableFile, number: int, line: bytes, field: str) -> Document:
    try:
        text = line.decode(errors="surrogateescape")
        try:
            row = json.loads(text)
        except (ValueError, RecursionError):
            row = parsed(text, ONE_A_LINE)  # raises with a better message
        if not isinstance(row, dict):
            raise ValueError(f"it is not an object; {ONE_A_LINE}")
        found = _text_of(row.get(field := named(field, row)), field, row)
        try:
            found.encode()
        except UnicodeEncodeError as error:
            _text_of(line, field, row)  # raises for invalid UTF-8, which decodes to surrogates too
            half = ascii(found[error.start])
            raise ValueError(f"it has {half}, which is half a character; remove it") from None
    except ValueError as error:
        return _bad(file, number, error.args[0])
    return found


def _text_of(cell: Any, field: str, names: Collection[str]) -> str:
    if isinstance(cell, str):
        return cell
    if isinstance(cell, bytes):
        try:
            return cell.decode()
        except UnicodeDecodeError as error:
            raise ValueError(_not_utf8(error)) from None
    if field not in names:
        raise ValueError(lacking(field, names))
    what = "null" if cell is None else preview(cell)
    cure = "; put text there, or name another field in " + Option("field")
    raise ValueError(f"its {field!r} is {what}, which is not text" + cure)


def _not_utf8(error: UnicodeDecodeError) -> str:
    return f"it has the byte {error.object[error.start]:#x}, which is not UTF-8; save it as UTF-8"


def _bad(file: TableFile, line: int, problem: str, unit: str = "line") -> RecordError:
    return RecordError(f"{unit} {line}: " + problem, source=file.path)
