"""Reads tables of JSON objects, either one per line or all in one array.

Python's parser defines the behaviour. Once a batch has shown the column types, pyarrow reads later
batches that have exactly those types.
"""

from __future__ import annotations

import abc
import codecs
import json
import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json

from recstream.convert._files.text import not_utf8
from recstream.convert._table.cells import MAX_COLUMNS, MAX_ROW, ROW_TOO_LONG
from recstream.convert._table.json_text import MAX_DEPTH, parsed
from recstream.convert._table.reading.rows import (
    MOST_CELLS,
    Batch,
    Numbers,
    Pieces,
    Reader,
    as_mask,
)

ONE_A_LINE = "JSON Lines has one whole object on each line"
_ONE_A_ROW = "a table in JSON is an array with an object for each row"
_SURROGATE = re.compile(rb"\\u[dD][89a-fA-F]")
_SPACES = re.compile(r"[ \t\r\n]*")
_ANY_VALUE = json.JSONDecoder(parse_int=str, parse_float=str, strict=False)
_VALUE = "a value"
# What may come next in an array.
_AFTER = {None: ["["], "[": [_VALUE, "]"], _VALUE: [",", "]"], ",": [_VALUE], "]": []}
_PLAIN = (pa.bool_(), pa.int64(), pa.float64(), pa.string())


class _JsonTable(Reader):
    title = "JSON"
    _form: str  # describes the expected form, for error messages

    @abc.abstractmethod
    def _texts(self, pieces: Pieces) -> Iterator[tuple[bytes, Numbers]]:
        """Yields rows joined by line feeds, and each row's line number. Rows may be blank."""

    def batches(self, exact: bool) -> Iterator[Batch]:
        names: set[str] = set()
        schema, is_first = None, True
        with self.file.open() as stream:
            for data, lines in self._texts(Pieces(stream)):
                if schema and (batch := _typed(data, lines, schema)):
                    yield batch
                    continue
                for batch in self._parsed(data, lines, names):
                    if is_first and 0 in batch.problems:  # probably not a JSON table at all
                        raise self.error(batch.lines[0], batch.problems[0])
                    schema, is_first = None if exact else _schema(batch), False
                    yield batch

    def _parsed(self, data: bytes, lines: Numbers, names: set[str]) -> Iterator[Batch]:
        rows: list[tuple[int, dict[str, Any]]] = []
        problems: dict[int, str] = {}
        size = 0
        for text, line in zip(data.split(b"\n"), lines.tolist(), strict=False):
            if not (text := text.removeprefix(codecs.BOM_UTF8)).strip():
                continue
            try:
                cells = self._cells(text)
            except ValueError as error:
                if isinstance(error, UnicodeDecodeError) or b"\0" in text[:4]:
                    raise not_utf8(self.file.path) from error
                cells, problems[len(rows)] = {}, str(error)
            rows.append((line, cells))
            size += len(text)
            names.update(cells)
            if len(names) > MAX_COLUMNS:
                raise self.error(line, f"there are over {MAX_COLUMNS:,} different keys")
            if len(rows) * len(names) >= MOST_CELLS:
                yield _batch(rows, problems, size)
                rows, problems, size = [], {}, 0
        if rows:
            yield _batch(rows, problems, size)

    def _cells(self, text: bytes) -> dict[str, Any]:
        value = parsed(text.decode(), self._form)
        if not isinstance(value, dict):
            raise ValueError(f"it is not an object; {self._form}")
        if _SURROGATE.search(text):
            try:
                json.dumps(value, ensure_ascii=False).encode()
            except UnicodeEncodeError as error:
                half = ascii(error.object[error.start])
                raise ValueError(f"it has {half}, which is half a character; remove it") from None
        return value


class JsonLines(_JsonTable):
    _form = ONE_A_LINE

    def _texts(self, pieces: Pieces) -> Iterator[tuple[bytes, Numbers]]:
        line = 1
        while pieces.read_on():
            if (pieces.data.find(b"\n") + 1 or len(pieces.data)) > MAX_ROW:
                raise self.error(line, f"it is over {MAX_ROW >> 20} MiB; {ONE_A_LINE}")
            size = len(pieces.data) if pieces.is_last else pieces.data.rfind(b"\n") + 1
            if data := pieces.take(size):
                count = data.count(b"\n") + pieces.is_last
                yield data, np.arange(line, line := line + count, dtype=np.int64)


class JsonArray(_JsonTable):
    _form = _ONE_A_ROW

    def _texts(self, pieces: Pieces) -> Iterator[tuple[bytes, Numbers]]:
        line, expected = 1, _AFTER[None]
        while pieces.read_on():
            text = pieces.data.decode("latin-1")  # so that a character is a byte
            rows, lines, done = [], [], 0
            while True:
                at = _after_spaces(text, done)
                line, done = line + text.count("\n", done, at), at
                if at == len(text):
                    break
                if text[at] in expected:
                    done, expected = at + 1, _AFTER[text[at]]
                    continue
                if _VALUE not in expected:
                    wanted = " or ".join(map(repr, expected)) or "the end"
                    raise self.error(line, f"it is not JSON (expected {wanted}); {_ONE_A_ROW}")
                if (done := self._end_of_value(text, at, line, pieces)) == at:
                    break
                rows.append(pieces.data[at:done].replace(b"\n", b"\r"))
                lines.append(line)
                line, expected = line + text.count("\n", at, done), _AFTER[_VALUE]
            pieces.take(done)
            if rows:
                yield b"\n".join(rows), np.array(lines, np.int64)
        if expected:
            raise self.error(line, "the array is never closed, so the file may be cut short")

    def _end_of_value(self, text: str, start: int, line: int, pieces: Pieces) -> int:
        """Returns the end of the value at `start`, or `start` if more data must be read first."""
        try:
            end = _ANY_VALUE.raw_decode(text, start)[1]
            if end < len(text) or pieces.is_last:
                return end
        except RecursionError:
            raise self.error(line, f"it is nested more than {MAX_DEPTH} deep") from None
        except json.JSONDecodeError as error:
            is_cut = error.pos > len(text) - len("-Infinity") or "Unterminated" in error.msg
            if pieces.is_last or not is_cut:
                line += text.count("\n", start, error.pos)
                near = pieces.data[max(0, error.pos - 20) : error.pos + 20].decode(errors="ignore")
                problem = f"it is not JSON ({error.msg}, near {near.strip()!r}); {_ONE_A_ROW}"
                raise self.error(line, problem) from None
        if len(text) - start > MAX_ROW:
            raise self.error(line, ROW_TOO_LONG)
        return start


def _after_spaces(text: str, start: int) -> int:
    spaces = _SPACES.match(text, start)
    return spaces.end() if spaces else start


def _batch(rows: list[tuple[int, dict[str, Any]]], problems: dict[int, str], size: int) -> Batch:
    names = dict.fromkeys(name for _, cells in rows for name in cells)
    columns = {name: [cells.get(name) for _, cells in rows] for name in names}
    return Batch(columns, np.array([line for line, _ in rows], np.int64), problems, 2 * size)


def _schema(batch: Batch) -> pa.Schema | None:
    """Infers the batch's schema. Returns None unless all columns hold scalars or lists of them."""
    fields = []
    for name, cells in batch.columns.items():
        try:
            inner = whole = pa.array(cells).type
        except (pa.ArrowException, OverflowError):
            return None
        while pa.types.is_list(inner):
            inner = inner.value_type
        if inner not in _PLAIN and whole != pa.null():
            return None
        fields.append((name, whole))
    return pa.schema(fields)


def _typed(data: bytes, lines: Numbers, schema: pa.Schema) -> Batch | None:
    """Parses the rows with pyarrow. Returns None if Python's parser might read them differently."""
    texts = pc.split_pattern(pa.array([data], pa.binary()), b"\n").values[: len(lines)]
    try:
        texts = pc.ascii_trim(texts.cast(pa.string()), " \t\r")
        lines = lines[as_mask(pc.not_equal(texts, ""))]
        # If each line has both braces, no object continues on the next line. The row count then
        # proves that no line has two objects.
        are_whole = pc.and_(pc.starts_with(texts, "{"), pc.ends_with(texts, "}"))
        if are_whole.true_count != len(lines) or len(lines) * len(schema) > MOST_CELLS:
            return None
        table = pyarrow.json.read_json(
            pa.BufferReader(data),
            pyarrow.json.ReadOptions(use_threads=False, block_size=len(data) + 1),
            pyarrow.json.ParseOptions(explicit_schema=schema, unexpected_field_behavior="error"),
        )
        table.validate(full=True)
    except pa.ArrowException:
        return None
    columns = {name: table[name].combine_chunks() for name in schema.names}
    if table.num_rows != len(lines) or not all(map(_is_exact, columns.values())):
        return None
    return Batch(columns, lines)


def _is_exact(cells: pa.Array) -> bool:
    """Returns whether pyarrow's floats certainly match what Python would parse.

    A large float may have been an integer, and pyarrow accepts more spellings of NaN and infinity.
    """
    while pa.types.is_list(cells.type):
        cells = cells.flatten()
    return cells.type != pa.float64() or not pc.less(pc.abs(cells), 2.0**53).false_count
