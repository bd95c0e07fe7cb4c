"""Corrects a file's CRC-32C for a change in its middle, without reading it again."""

from __future__ import annotations

from functools import cache

import crc32c

_POLYNOMIAL = 0x82F63B78
_X_TO_THE_8 = 0x00800000  # the bits are reflected: the highest is the constant term


def patched_crc(crc: int, old: bytes, new: bytes, following: int) -> int:
    """The CRC once `new` replaces `old`, after which come `following` more bytes.

    A CRC is linear, so the change is that of those bytes alone, moved past as many zeros.
    """
    change = crc32c.crc32c(old) ^ crc32c.crc32c(new)
    for bit in range(following.bit_length()):
        if following >> bit & 1:
            change = _multiply(change, _zeros(bit))
    return crc ^ change


@cache
def _zeros(bit: int) -> int:
    """The factor that stands for `2**bit` zero bytes."""
    return _multiply(_zeros(bit - 1), _zeros(bit - 1)) if bit else _X_TO_THE_8


def _multiply(a: int, b: int) -> int:
    product = 0
    for bit in reversed(range(32)):
        if a >> bit & 1:
            product ^= b
        b = b >> 1 ^ (_POLYNOMIAL if b & 1 else 0)
    return product
