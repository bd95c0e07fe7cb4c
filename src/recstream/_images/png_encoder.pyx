"""Encoding PNG: the Paeth filter in the core, then ISA-L's deflate."""

from recstream._images.png_chunks cimport GREY, GREY_ALPHA, RGB, RGBA

import struct

import numpy as np

from recstream._core.png import filter_rows
from recstream._images.png_chunks import IHDR, SIGNATURE

_COLOUR_BY_CHANNELS = {1: GREY, 2: GREY_ALPHA, 3: RGB, 4: RGBA}
_BAND_SIZE = 1 << 20
_DEFLATER_COST = 512 << 10
# ISA-L takes every match it finds. In a filtered photograph the distant ones are chance, and
# cost more bits than the bytes they replace, so the smallest window gives the smallest files.
_WINDOW_BITS = 9
_ZLIB_HEADER = b"\x78\x01"
_STORE_ONE_BYTE = b"\x00\x01\x00\xfe\xff"  # the header of an uncompressed deflate block


def encode(pixels):
    """A PNG of C-contiguous pixels, at their own depth."""
    height, width, channels = pixels.shape
    header = IHDR.pack(width, height, 8 * pixels.itemsize, _COLOUR_BY_CHANNELS[channels], 0, 0, 0)
    stream = _deflate(_filter(pixels))
    return b"".join(
        [SIGNATURE, *_chunk(b"IHDR", [header]), *_chunk(b"IDAT", stream), *_chunk(b"IEND", [])]
    )


def encode_cost(height, row_size):
    """Incompressible pieces and the whole made of them, and the buffers for one band."""
    size = height * (row_size + 1)
    return 2 * (size + size // 64) + 4 * min(size, max(_BAND_SIZE, row_size)) + _DEFLATER_COST


def _filter(pixels):
    """The filtered lines, a band at a time. Each band overwrites the one before."""
    row_size = pixels[0].nbytes
    count = min(len(pixels), max(1, _BAND_SIZE // row_size))
    buffer = np.empty((count, 1 + row_size), np.uint8)
    above = np.zeros(row_size, np.uint8)
    for top in range(0, len(pixels), count):
        band = pixels[top:top + count].astype(pixels.dtype.newbyteorder(">"), copy=False)
        rows = band.reshape(len(band), -1).view(np.uint8)
        lines = buffer[: len(rows)]
        filter_rows(rows, above, pixels[0, 0].nbytes, lines)
        above = rows[len(rows) - 1]
        yield lines.reshape(-1).data


def _deflate(bands):
    """The pieces of one zlib stream.

    When ISA-L starts a stream without history on x86, it hashes the address of its own state,
    and now and then that changes its output. So the first byte is stored by hand, and is the
    history with which ISA-L starts.
    """
    import isal.isal_zlib as isal_zlib

    band = next(bands)
    first = bytes(band[:1])
    deflater = isal_zlib.compressobj(1, wbits=-_WINDOW_BITS, zdict=first)
    pieces = [_ZLIB_HEADER + _STORE_ONE_BYTE + first, deflater.compress(band[1:])]
    checksum = isal_zlib.adler32(band)
    for band in bands:
        pieces.append(deflater.compress(band))
        checksum = isal_zlib.adler32(band, checksum)
    return [*pieces, deflater.flush(), struct.pack(">I", checksum)]


def _chunk(kind, pieces):
    import isal.isal_zlib as isal_zlib

    crc = isal_zlib.crc32(kind)
    for piece in pieces:
        crc = isal_zlib.crc32(piece, crc)
    return [struct.pack(">I4s", sum(map(len, pieces)), kind), *pieces, struct.pack(">I", crc)]
