"""Reads the orientation from an EXIF block."""

from __future__ import annotations

import struct

PREFIX = b"Exif\0\0"
ORIENTATION_TAG = 0x0112

_BYTE_ORDERS = {b"II*\0": "<", b"MM\0*": ">"}
_INTEGER_TYPES = {1: "B", 3: "H", 4: "I", 8: "h", 9: "i"}
_ENTRY_SIZE = 12


def orientation(block: object) -> int:
    """Returns the orientation, 1 to 8. A missing, invalid or unreadable value is 1 (upright)."""
    if not isinstance(block, bytes):
        return 1
    while block.startswith(PREFIX):
        block = block[len(PREFIX) :]
    order = _BYTE_ORDERS.get(block[:4])
    if order is None:
        return 1
    try:
        (directory,) = struct.unpack_from(order + "I", block, 4)
        (entries,) = struct.unpack_from(order + "H", block, directory)
        for at in range(directory + 2, directory + 2 + entries * _ENTRY_SIZE, _ENTRY_SIZE):
            tag, kind, count = struct.unpack_from(order + "HHI", block, at)
            if tag == ORIENTATION_TAG and count == 1 and kind in _INTEGER_TYPES:
                return valid(struct.unpack_from(order + _INTEGER_TYPES[kind], block, at + 8)[0])
    except struct.error:
        pass
    return 1


def valid(value: object) -> int:
    """Returns `value` if it is a valid orientation, and otherwise 1."""
    return value if isinstance(value, int) and 1 <= value <= 8 else 1
