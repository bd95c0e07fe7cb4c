"""The parts of HDF5 that recstream parses itself: heap collections, LZF, checksums and chunks.

An input's first byte chooses one of those. The library, which finds the chunks, takes no part.
"""

import itertools
import math
import os
import struct
import zlib

import numpy as np

from recstream._core.chunks import Extents, Tiles
from recstream._core.filters import fletcher32, lzf_decompressed
from recstream._core.global_heap import Items
from recstream._core.opened import Declined
from recstream._core.selection import Output, Selection
from recstream._formats.hdf5 import structures
from recstream._formats.hdf5.filters import Chunks
from recstream._io.source import PinnedFile
from targets import files

_SHUFFLE, _DEFLATE, _FLETCHER = 2, 1, 3
_PIPELINES = [
    (),
    (_DEFLATE,),
    (_FLETCHER,),
    (_SHUFFLE, _DEFLATE),
    (_SHUFFLE, _DEFLATE, _FLETCHER),
    (_FLETCHER, _SHUFFLE, _DEFLATE),
]
_TILES = struct.Struct("<11BHB")
_LONG_HOLE = 70_000  # zeros, so that a short input can reach past the reader's window


def seeds():
    for sizes in ([1], [3, 0, 8, 20], [_LONG_HOLE + 8, 5], [9] * 20):
        objects = b"".join(
            struct.pack("<H6xQ", number, size)
            + (files.SEPARATOR + b"8 bytes." if size > _LONG_HOLE else b"a" * (size + -size % 8))
            for number, size in enumerate(sizes, 1)
        )
        head = struct.pack("<4sB3xQ", b"GCOL", 1, 16 + len(_widened(objects)))
        references = structures.references(16 * len(sizes), np.array(sizes))
        yield bytes([0, len(sizes) - 1]) + references + head + objects
    yield b"\1\x19\0" + b"\2abc" + b"\x20\2" + b"\xe0\x0a\0"
    for pipeline in range(len(_PIPELINES)):
        yield b"\2" + _TILES.pack(pipeline, pipeline, 2, 6, 4, 3, 2, 2, 1, 1, 4, 0, 0)


def check(data):
    data = data.ljust(3 + _TILES.size, b"\0") if data[:1] != b"\1" else data
    [_check_heap, _check_filters, _check_tiles][data[0] % 3](data[1:])


def _check_heap(data):
    """The number of references, and a file that starts with them."""
    count, content = data[0] % 32 + 1, _widened(data[1:])
    dataset = Extents(structures.REFERENCE, (), count, np.zeros((1, 2), np.int64))
    items = _read(content, dataset, Items(0, 1), range(count))
    expected = [_item(content, 16 * row) for row in range(count)]
    assert items == (None if None in expected else expected)


def _widened(data):
    return data.replace(files.SEPARATOR, bytes(_LONG_HOLE), 2)


def _item(content, at):
    """An independent reader. Returns the item for the reference at `at`, or None if invalid."""
    try:
        length, address, wanted = struct.unpack_from("<IQI", content, at)
        if not length:
            return b"" if address <= len(content) else None
        magic, size = struct.unpack_from("<5s3xQ", content, address)
        if not address or magic != b"GCOL\1" or address + size > len(content):
            return None
        rest, previous = content[address : address + size][16:], 0
        while True:
            number, size = struct.unpack_from("<H6xQ", rest)
            if number <= previous or size > len(rest) - 16:
                return None
            if number == wanted:
                return rest[16 : 16 + size] if size == length else None
            rest, previous = rest[16 + size + -size % 8 :], number
    except (struct.error, OverflowError):
        return None


def _check_filters(data):
    size, stored = int.from_bytes(data[:2], "little"), data[2:]
    expected = _unlzf(stored)
    for each in (size, len(expected or b"")):
        fits = expected is not None and len(expected) == each
        assert lzf_decompressed(stored, each) == (expected if fits else None)
    assert fletcher32(data, len(data)) == _fletcher(data)


def _unlzf(stored):
    out, source = bytearray(), iter(stored)
    try:
        for control in source:
            if control < 32:
                out += bytes([next(source) for _ in range(control + 1)])
                continue
            length = (control >> 5) + 2 + (next(source) if control >> 5 == 7 else 0)
            distance = (control & 31) * 256 + next(source) + 1
            for _ in range(length):
                out.append(out[-distance])
    except (StopIteration, IndexError):
        return None
    return bytes(out)


def _fletcher(data):
    words = struct.unpack(f">{-(-len(data) // 2)}H", data + bytes(len(data) % 2))
    sums = sum(itertools.accumulate(words)), sum(words)
    high, low = (total and (total % 65535 or 65535) for total in sums)
    return high << 16 | low


def _check_tiles(data):
    """A recipe for an array, its chunks and their filters, the rows to read, and any damage."""
    pipeline, size, rank, *sides, first, count, place, change = _TILES.unpack_from(data)
    size, rank = [1, 2, 4, 8, 3][size % 5], rank % 3 + 1
    shape, chunk = ([side % 7 + 1 for side in part[:rank]] for part in (sides[:3], sides[3:]))
    numbers = _PIPELINES[pipeline % len(_PIPELINES)]
    values = np.frombuffer(np.random.default_rng(0).bytes(size * math.prod(shape)), f"V{size}")
    values, content, places = values.reshape(shape), b"", []
    for corner in itertools.product(*map(range, [0] * rank, shape, chunk)):
        part = values[tuple(slice(at, at + side) for at, side in zip(corner, chunk, strict=True))]
        padded = np.zeros(chunk, values.dtype)
        padded[tuple(map(slice, part.shape))] = part
        stored = _filtered(padded.tobytes(), numbers, size)
        places.append((len(content), len(stored)))
        content += stored
    filters = tuple((number, (size,)) for number in numbers)
    chunks = Chunks(filters, size * math.prod(chunk), size) if numbers else None
    tiles = Tiles(values.dtype, tuple(shape[1:]), shape[0], np.array(places), tuple(chunk), chunks)
    content = files.harmed(content, place, change)
    for rows in (range(shape[0])[first % 7 :][: count % 8], [first % shape[0], count % shape[0]]):
        found = _read(content, tiles, None, rows)
        assert found is not None or change, "sound chunks were declined"
        if found is not None and (numbers or not change):
            assert found.tobytes() == values[list(rows)].tobytes()


def _filtered(data, numbers, size):
    for number in numbers:
        if number == _SHUFFLE:
            whole = len(data) - len(data) % size
            data = b"".join(data[plane:whole:size] for plane in range(size)) + data[whole:]
        elif number == _DEFLATE:
            data = zlib.compress(data, 1)
        else:
            data += struct.pack("<I", _fletcher(data))
    return data


def _read(content, dataset, items, rows):
    """Returns the column, or None if declined. Reads with and without a descriptor must agree."""
    with files.scratch() as folder:
        (path := folder / "t.h5").write_bytes(content)
        (source := PinnedFile(str(path))).open().close()
        found = []
        for name in (os.fsencode(path), None):
            selection = Selection(source, name, [dataset], [Output("x", 0, items, None)])
            try:
                found.append(selection.block(rows, 2**40)["x"])
            except Declined:
                found.append(None)
    assert repr(found[0]) == repr(found[1])
    return found[0]
