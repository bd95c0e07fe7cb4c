"""PNG: the chunks, the IDAT run and the row filters, against Pillow where both decode.

An input is a header's fields, then the filtered lines, then any other chunks, with separators
between. The lines are deflated and every chunk is sealed here, so that the checksums hold.
"""

import io
import struct
import zlib

import numpy as np
import PIL.Image
import pytest

from recstream._failures import BadValue
from recstream._images.job import Job
from recstream._images.png_chunks import GREY, GREY_ALPHA, PALETTE, RGB, RGBA, SIGNATURE
from recstream._images.png_decoder import Png
from targets import files

_SETTINGS = struct.Struct("<BBBBBBHB")


def seeds():
    for colour in GREY, RGB, PALETTE, GREY_ALPHA, RGBA:
        for bits in (1, 8, 16):
            for kind in range(5):
                lines = bytes([kind, *range(5)] * 4)
                chunks = [lines, b"PLTE" + bytes(range(6)), b"tRNS\0\1"]
                settings = _SETTINGS.pack(3, 2, bits, colour, kind % 2, 7, 0, 0)
                yield settings + files.SEPARATOR.join(chunks)
                yield settings + files.SEPARATOR.join(chunks[: 1 + (colour == PALETTE)])


def check(data):
    settings = _SETTINGS.unpack_from(data.ljust(_SETTINGS.size))
    width, height, bits, colour, interlace, idat_size, place, change = settings
    lines, *others = data[_SETTINGS.size :].split(files.SEPARATOR)
    stream, idat_size = zlib.compress(lines + bytes(2048), 1), idat_size + 1
    chunks = [
        b"IHDR" + struct.pack(">IIBBBBB", width, height, bits, colour, 0, 0, interlace),
        *(other.ljust(4) for other in others),
        *(b"IDAT" + stream[at : at + idat_size] for at in range(0, len(stream), idat_size)),
        b"IEND",
    ]
    image = files.harmed(SIGNATURE + b"".join(map(_sealed, chunks)), place, change)
    try:
        png = Png(image)
    except BadValue:
        return
    try:
        png.verify(Job())
    except BadValue:
        with pytest.raises(BadValue):
            png.decode(Job(), 1, False)
        return
    pixels = png.decode(Job(), 1, False)
    assert pixels.shape[:2] == (png.header.height, png.header.width)
    if change or len(others) != (colour == PALETTE):
        return
    theirs = PIL.Image.open(io.BytesIO(image), formats=["PNG"])
    if colour == PALETTE:
        assert np.array_equal(png.indexes()[..., 0], theirs)
    elif bits == 16 and colour != GREY:  # Pillow keeps the high bytes, and has no 16-bit "LA"
        kept = np.asarray(theirs)[..., [0, 3]] if colour == GREY_ALPHA else theirs
        assert np.array_equal(pixels >> 8, kept)
    else:
        theirs = np.asarray(theirs.convert("L") if bits == 1 else theirs)
        assert np.array_equal(pixels.ravel(), theirs.ravel())


def _sealed(chunk):
    return struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
