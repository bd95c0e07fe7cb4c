"""Checks the sizes that a column's pages claim, before pyarrow allocates memory for them."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

from recstream._formats.parquet import numbers
from recstream._formats.parquet.footer import Chunk
from recstream._formats.parquet.thrift import struct_at

if TYPE_CHECKING:
    from recstream._formats.parquet.thrift import Members

_USUAL_HEADER = 256
_LARGEST_HEADER = 16 * 2**20  # the same as pyarrow's limit
# The maximum expansion of each codec, by its number: none, Snappy, gzip, two kinds of LZ4, and
# zstd. Brotli has no useful limit.
_MOST_GROWTH = {0: 1, 1: 22, 2: 1032, 5: 255, 7: 255, 6: 2**15}

ReadAt = Callable[[int, int], bytes]


class Extent(NamedTuple):
    """The totals for a column's pages."""

    size: int  # decompressed
    dictionary: int  # the dictionary's size
    widest: int  # the maximum size of a value that shares a prefix with the previous one
    most_values: int  # in one page


def measure(chunk: Chunk, read_at: ReadAt) -> Extent:
    """Raises `ValueError`, or any error from `thrift`, if a page header is invalid."""
    at, end = chunk.start, chunk.start + chunk.size
    size = dictionary = values = widest = most_values = 0
    while values < chunk.values:
        data, header, length = _header(read_at, at, end)
        plain, stored = header[numbers.PAGE_PLAIN_SIZE][3], header[numbers.PAGE_STORED_SIZE][3]
        if not 0 <= plain <= stored * _MOST_GROWTH.get(chunk.codec, 2**31):
            raise ValueError(f"the page at offset {at} claims more than its bytes can hold")
        for kind in header.keys() & numbers.PAGE_ENCODING.keys():
            own, _ = struct_at(data, header[kind][1])
            count, is_dictionary = own[numbers.PAGE_VALUES][3], kind == numbers.DICTIONARY_PAGE
            if not 0 <= count <= (plain if is_dictionary else chunk.values - values):
                raise ValueError(f"the page at offset {at} claims more values than there are")
            dictionary += plain if is_dictionary else 0
            values += 0 if is_dictionary else count
            most_values = max(most_values, count)
            if own[numbers.PAGE_ENCODING[kind]][3] == numbers.DELTA_BYTE_ARRAY:
                widest = max(widest, plain)
        if not 0 <= stored <= end - at - length:
            raise ValueError(f"the page at offset {at} reaches past its column")
        at, size = at + length + stored, size + plain
    return Extent(size, dictionary, widest, most_values)


def _header(read_at: ReadAt, start: int, end: int) -> tuple[bytes, Members, int]:
    size = _USUAL_HEADER
    while True:
        data = read_at(start, min(size, end - start))
        try:
            return data, *struct_at(data, 0)
        except EOFError:
            if len(data) < size or size >= _LARGEST_HEADER:
                raise
        size *= 16
