"""Encodes the few HDF5 structures that a dataset needs.

Each uses the oldest adequate version in the HDF5 File Format Specification, so any HDF5 library
from 1.8 on can read it. Addresses and lengths are 8 bytes, and nothing has a time stamp.
"""

from __future__ import annotations

import struct
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

SIGNATURE = b"\x89HDF\r\n\x1a\n"
SUPERBLOCK_SIZE = 96
UNDEFINED = 2**64 - 1
NODE_ENTRIES = 64  # in a node of a chunk index; fixed by this version of the superblock
NODE_RIGHT_SIBLING = 16  # the offset of that address within a node
HEAP_HEAD = 16
SMALLEST_COLLECTION = 4096
# How a dataset or an attribute refers to an item in a global heap collection.
REFERENCE = np.dtype([("length", "<u4"), ("collection", "<u8"), ("number", "<u4")])

_DATASPACE, _LINK_INFO, _DATATYPE, _FILL_VALUE, _LINK = 1, 2, 3, 5, 6
_LAYOUT, _GROUP_INFO, _FILTERS, _ATTRIBUTE = 8, 10, 11, 12
_DEFLATE, _SHUFFLE = 1, 2

HeaderMessage = tuple[int, bytes]
Chunk = tuple[int, int, int]  # its first row, its stored size, its address


def superblock(root: int, file_size: int) -> bytes:
    """Version 0, with the library's default B-tree sizes. `root` is the root group's address."""
    versions_and_sizes = struct.pack("<8BHHI", 0, 0, 0, 0, 0, 8, 8, 0, 4, 16, 0)
    addresses = struct.pack("<4Q", 0, UNDEFINED, file_size, UNDEFINED)
    return SIGNATURE + versions_and_sizes + addresses + struct.pack("<QQ24x", 0, root)


def number_type(dtype: np.dtype[Any]) -> bytes:
    """A little-endian datatype message.

    Its first byte is version 1 and a class: 0x10 integer, 0x11 float, 0x18 enumeration, and 0x19
    variable length. Three bytes of flags and the size follow, then the class's own properties.
    """
    size, bits = dtype.itemsize, 8 * dtype.itemsize
    if dtype.kind == "b":  # the enumeration that h5py reads as NumPy's bool
        members = _padded(b"FALSE\0") + _padded(b"TRUE\0") + b"\0\1"
        return struct.pack("<BHxI", 0x18, 2, 1) + number_type(np.dtype("int8")) + members
    if dtype.kind != "f":
        return struct.pack("<BB2xIHH", 0x10, 8 * (dtype.kind == "i"), size, 0, bits)
    mantissa, exponent = np.finfo(dtype).nmant, np.finfo(dtype).nexp
    fields = (0, bits, mantissa, exponent, 0, mantissa, 2 ** (exponent - 1) - 1)
    return struct.pack("<BBBxIHH4BI", 0x11, 0x20, bits - 1, size, *fields)


def ragged_type(dtype: np.dtype[Any]) -> bytes:
    """A datatype message for a variable-length list of `dtype`."""
    return struct.pack("<B3xI", 0x19, REFERENCE.itemsize) + number_type(dtype)


def text_type() -> bytes:
    """A datatype message for UTF-8 text of any length."""
    return struct.pack("<BBBxI", 0x19, 1, 1, REFERENCE.itemsize) + number_type(np.dtype("uint8"))


def seal_collection(collection: bytearray) -> None:
    """Completes a global heap collection: `HEAP_HEAD` spare bytes, then its objects."""
    if len(collection) < SMALLEST_COLLECTION:
        free = max(SMALLEST_COLLECTION - len(collection), 16)
        collection += struct.pack("<8xQ", free).ljust(free, b"\0")
    collection[:HEAP_HEAD] = struct.pack("<4sB3xQ", b"GCOL", 1, len(collection))


def lone_item(data: bytes) -> bytearray:
    """A collection of one item."""
    collection = bytearray(HEAP_HEAD) + struct.pack("<H6xQ", 1, len(data)) + _padded(data)
    seal_collection(collection)
    return collection


def references(collection: int, lengths: NDArray[Any]) -> bytes:
    """Returns a reference to each item of the collection at that address.

    `lengths` are in elements, not bytes.
    """
    found = np.empty(len(lengths), REFERENCE)
    found["length"], found["collection"] = lengths, collection
    found["number"] = np.arange(1, len(lengths) + 1)
    return found.tobytes()


def index_node(level: int, left: int, chunks: Sequence[Chunk], end_row: int, rank: int) -> bytes:
    """A node of a chunk B-tree, with no right sibling yet. Above level 0, `chunks` are nodes."""
    key = struct.Struct(f"<I4xQ{8 * rank}x")
    pieces = [struct.pack("<4sBBHQQ", b"TREE", 1, level, len(chunks), left, UNDEFINED)]
    pieces += [key.pack(size, row) + struct.pack("<Q", address) for row, size, address in chunks]
    pieces.append(key.pack(0, end_row))
    return b"".join(pieces) + bytes((NODE_ENTRIES - len(chunks)) * (key.size + 8))


def dataset(datatype: bytes, shape: Sequence[int], more: Sequence[HeaderMessage]) -> bytes:
    """A dataset's object header. `more` holds its layout, and any filters and attributes."""
    # Space is allocated as chunks are written, and is filled with the default value.
    fill = struct.pack("<4BI", 2, 3, 0, 1, 0)
    return _object([_dataspace(shape), (_DATATYPE, datatype), (_FILL_VALUE, fill), *more])


def chunked(index: int, chunk_shape: Sequence[int], element_size: int) -> HeaderMessage:
    """The layout of a dataset whose B-tree of chunks has its root at `index`."""
    rank = len(chunk_shape) + 1
    return _LAYOUT, struct.pack(f"<3BQ{rank}I", 3, 2, rank, index, *chunk_shape, element_size)


def unallocated() -> HeaderMessage:
    """The layout of a dataset with no elements."""
    return _LAYOUT, struct.pack("<BBQQ", 3, 1, UNDEFINED, 0)


def deflated(element_size: int) -> HeaderMessage:
    """The filter message for deflate. Elements of several bytes are shuffled first."""
    filters = [(_SHUFFLE, b"shuffle\0", element_size)] if element_size > 1 else []
    filters.append((_DEFLATE, b"deflate\0", 1))
    described = (struct.pack("<4H8sI4x", id, 8, 1, 1, name, value) for id, name, value in filters)
    return _FILTERS, struct.pack("<BB6x", 1, len(filters)) + b"".join(described)


def group(members: Mapping[str, int], attributes: Sequence[HeaderMessage] = ()) -> bytes:
    """A group's object header. `members` maps each name to its object's address."""
    messages = [(_LINK_INFO, struct.pack("<2xQQ", UNDEFINED, UNDEFINED)), (_GROUP_INFO, bytes(2))]
    for name, address in members.items():
        text = name.encode()
        link = struct.pack("<3BH", 1, 0x11, 1, len(text)) + text + struct.pack("<Q", address)
        messages.append((_LINK, link))
    return _object([*messages, *attributes])


def text_attribute(name: str, reference: bytes) -> HeaderMessage:
    return _attribute(name, text_type(), (), reference)


def integers_attribute(name: str, values: Sequence[int]) -> HeaderMessage:
    array = np.array(values, "<i8")
    return _attribute(name, number_type(array.dtype), array.shape, array.tobytes())


def _attribute(name: str, datatype: bytes, shape: Sequence[int], value: bytes) -> HeaderMessage:
    pieces = (name.encode() + b"\0", datatype, _dataspace(shape)[1])
    head = struct.pack("<Bx3H", 1, *map(len, pieces))
    return _ATTRIBUTE, head + b"".join(map(_padded, pieces)) + value


def _dataspace(shape: Sequence[int]) -> HeaderMessage:
    return _DATASPACE, struct.pack(f"<BB6x{len(shape)}Q", 1, len(shape), *shape)


def _object(messages: Sequence[HeaderMessage]) -> bytes:
    """A version 1 object header, with one link to it."""
    padded = [(kind, _padded(data)) for kind, data in messages]
    body = b"".join(struct.pack("<HH4x", kind, len(data)) + data for kind, data in padded)
    return struct.pack("<BxHII4x", 1, len(messages), 1, len(body)) + body


def _padded(data: bytes) -> bytes:
    return data + bytes(-len(data) % 8)
