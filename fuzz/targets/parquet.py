"""Parquet's footers and page headers, through our Thrift parser, the reader and the public API.

An input is a byte of settings, the pages, a separator and the footer, which get their magic and
their length here. The footer is also parsed by a plain reader of Thrift, written from its grammar.
"""

import io
import os
from contextlib import suppress

os.environ["ARROW_DEFAULT_MEMORY_POOL"] = "system"  # so that libFuzzer sees what pyarrow allocates

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import recstream as rs
from recstream._commit.manifest import DATA
from recstream._formats import FORMATS
from recstream._formats.parquet import stitching, thrift
from recstream._formats.reading import Stored
from targets import files

_FORMAT = FORMATS["parquet"]
_MOST_VALUES = 20_000  # a sound file of a few bytes can hold billions, in runs
_INTEGERS, _BINARY, _LISTS, _STRUCT = (4, 5, 6), 8, (9, 10), 12
_FIXED = {1: 1, 2: 1, 3: 1, 7: 8, 13: 16}  # the bytes in an item of each other kind
_TABLES = [
    {"n": [1, 2, 2], "s": ["a", None, "é"]},
    {"l": [[1.5], [], None], "b": [True, False, None]},
    {"d": [{"a": b"x", "t": [{"u": 1}]}, None]},
    {"t": pa.array([1, 2], pa.timestamp("ms")), "m": pa.array([1, 2], pa.decimal128(20, 1))},
]
_OPTIONS = [
    {"compression": "none"},
    {"compression": "snappy", "data_page_version": "2.0", "use_dictionary": False},
]


def seeds():
    for table in _TABLES:
        for options in _OPTIONS:
            yield _seed(table, store_schema=False, row_group_size=2, **options)
    yield _seed({"s": ["ab", "ac"]}, use_dictionary=False, column_encoding="DELTA_BYTE_ARRAY")
    yield _seed({"s": pa.array(["a", "b"]).dictionary_encode()}, compression="gzip")
    for field, value in [(rs.Label(["a", "b"]), "b"), (rs.Array("int8", 2), np.int8([1, 2]))]:
        with files.scratch() as folder:
            with rs.RecordWriter(path := folder / "t.parquet", {"x": field}) as writer:
                writer.write({"x": value})
            yield _opened(path.read_bytes())


def _seed(table, **options):
    pq.write_table(pa.table(table), file := io.BytesIO(), **options)
    return _opened(file.getvalue())


def _opened(file):
    pages, footer = stitching.taken_apart(memoryview(file))
    return b"\0" + bytes(pages) + files.SEPARATOR + footer


def check(data):
    pages, _, footer = data[1:].rpartition(files.SEPARATOR)
    _check_thrift(footer)
    size = len(footer) ^ (data[0] if data[:1] > b"\xf0" else 0)
    with files.scratch() as folder:
        path = folder / "t.parquet"
        path.write_bytes(b"PAR1" + pages + footer + size.to_bytes(4, "little") + b"PAR1")
        reader = _FORMAT.reader(Stored({DATA: str(path)}, None))
        if _is_long(reader):
            return
        _check_reader(reader, path)
        if files.is_chosen(data, 8):
            files.read_every_way(path)


def _is_long(reader):
    with suppress(rs.RecstreamError):
        footer = reader.footer
        for group in range(len(footer.starts) - 1):
            with suppress(rs.RecstreamError):
                if any(chunk.values > _MOST_VALUES for chunk in footer.chunks(group)):
                    return True
    return False


def _check_reader(reader, path):
    """What is read must be what pyarrow counts, in order, by index and in batches alike."""
    count, problems = reader.check()
    try:
        records = list(reader.read())
    except rs.RecstreamError:
        return
    if not problems:
        assert count == len(records) == pq.ParquetFile(path).metadata.num_rows
    if records:
        assert repr(reader.take([len(records) - 1, 0])) == repr([records[-1], records[0]])
        batches = reader.batches(0, None, None, 2)
        assert sum(len(next(iter(batch.values()))) for batch in batches) == len(records)


def _check_thrift(data):
    """The plain reader must find the same members in any struct that we accept, and in a copy."""
    try:
        members, end = thrift.struct_at(data, 0)
    except (EOFError, ValueError):
        return
    assert (members, end) == _struct(data, 0)
    copy = thrift.packed_struct(data, members, {})
    assert _contents(copy, _struct(copy, 0)[0]) == _contents(data, members)


def _contents(data, members):
    return {field: (kind, data[start:stop]) for field, (kind, start, stop, _) in members.items()}


def _varint(data, at):
    number = shift = 0
    while data[at] & 0x80:
        number, shift, at = number | (data[at] & 0x7F) << shift, shift + 7, at + 1
    return (number | data[at] << shift) % 2**64, at + 1


def _zigzag(data, at):
    number, at = _varint(data, at)
    return (number >> 1) ^ -(number & 1), at


def _struct(data, at):
    members, field = {}, 0
    while head := data[at]:
        kind = head & 15
        field, start = (field + (head >> 4), at + 1) if head >> 4 else _zigzag(data, at + 1)
        at = start if kind in (1, 2) else _end(data, start, kind)
        members[field] = kind, start, at, _zigzag(data, start)[0] if kind in _INTEGERS else 0
    return members, at + 1


def _end(data, at, kind):
    if kind == _STRUCT:
        return _struct(data, at)[1]
    if kind in _LISTS:
        head = data[at]
        count, at = _varint(data, at + 1) if head >> 4 == 15 else (head >> 4, at + 1)
        for _ in range(count):
            at = _end(data, at, head & 15)
        return at
    if kind in _FIXED:
        return at + _FIXED[kind]
    assert kind == _BINARY or kind in _INTEGERS
    number, at = _varint(data, at)
    return at + number if kind == _BINARY else at
