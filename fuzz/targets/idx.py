"""IDX files, plain and compressed, through their reader and through the public API.

An input is four bytes of settings, and one file's content or two with a separator between them.
"""

import math
import struct

import numpy as np

import recstream as rs
from recstream._formats.batches import rows_of
from recstream._formats.idx.header import TYPE_CODES, pack_header
from recstream._formats.idx.reader import IDXReader
from recstream._formats.reading import Stored
from recstream._problem import Problem
from targets import files

_SETTINGS = struct.Struct("<BHB")
_DTYPES = {code: np.dtype(name).newbyteorder(">") for name, code in TYPE_CODES.items()}


def seeds():
    labels = pack_header("uint8", [2]) + b"\1\2"
    for flags, dtype in enumerate([*TYPE_CODES] * 2):
        for shape in [(), (2,), (2, 3), (2, 0), (2, 1, 2)]:
            images = pack_header(dtype, shape) + np.ones(shape, dtype).tobytes()
            yield _SETTINGS.pack(flags, 0, 0) + images + (files.SEPARATOR + labels) * (flags % 2)
    yield _SETTINGS.pack(0, 0, 0) + struct.pack("<4I", 2051, 1, 2, 2) + bytes(4)


def check(data):
    flags, place, change = _SETTINGS.unpack_from(data.ljust(_SETTINGS.size))
    parts = data[_SETTINGS.size :].split(files.SEPARATOR, 1)
    contents = dict(zip(["images", "labels"], parts, strict=False))
    with files.scratch() as folder:
        paths = {key: folder / f"t-{key}-idx3-ubyte" for key in contents}
        for number, (key, content) in enumerate(contents.items()):
            stored = files.wrapped(content, files.CODECS[(flags >> 2 * number) % 4 % 3])
            paths[key].write_bytes(files.harmed(stored, place, 0 if number else change))
        records = _read(IDXReader(Stored({key: str(path) for key, path in paths.items()}, None)))
        if not change and all(content.startswith(b"\0\0") for content in parts):
            _compare(records, {key: _rows(content) for key, content in contents.items()})
        if files.is_chosen(data, 8) and rs.info(folder / "t")[0].format == "idx":
            assert (files.read_every_way(folder / "t") is None) == (records is None)
            report = files.salvaged(folder / "t", folder / "out" / "t")
            assert records is None or report is None or report.records == len(records)


def _read(reader):
    """Returns the records, or None if reading fails. Checking and salvaging must agree."""
    records, whole = files.until_refused(reader.read())
    count, problems = reader.check()
    items = list(reader.salvage(None))
    assert sum(not isinstance(item, Problem) for item in items) == count
    assert whole == (not problems) == (len(items) == count)
    batches, batched = files.until_refused(reader.batches(0, None, None, 4096))
    assert batched == whole
    if not whole:
        return None
    assert sum(map(rows_of, batches)) == count
    if reader.seekable and records:
        assert repr(reader.take([count - 1, 0])) == repr([records[-1], records[0]])
    assert reader.count() == count == len(records)
    assert len(list(reader.read(1, 3))) == len(records[1:3])
    return records


def _rows(content):
    """An independent reader. Returns the rows as one array, or None for a malformed file."""
    try:
        shape = struct.unpack_from(f">{content[3]}I", content, 4)
        values = np.frombuffer(content, _DTYPES[content[2]], offset=4 + 4 * len(shape))
        return values.reshape(shape or 1) if values.size == math.prod(shape) else None
    except (IndexError, KeyError, ValueError, struct.error):
        return None


def _compare(records, arrays):
    if any(rows is None for rows in arrays.values()) or len(set(map(len, arrays.values()))) > 1:
        assert records is None, "a malformed file was read"
    elif records is None:
        assert not all(rows.size for rows in arrays.values()), "a sound file was refused"
    else:
        for key, rows in arrays.items():
            assert len(records) == len(rows)
            for record, row in zip(records[:8], rows, strict=False):
                assert np.array_equal(record[key], row, equal_nan=True)
