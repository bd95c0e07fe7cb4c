"""The structure of a PNG file, with the faults that libpng refuses and no others."""

cimport cython

from recstream._images.picture cimport check_size

import struct
import zlib

from recstream._core.png import measure_idat
from recstream._images import exif
from recstream._images.picture import damaged

SIGNATURE = b"\x89PNG\r\n\x1a\n"
MAX_SIDE = 1_000_000  # libpng's default limit
IHDR = struct.Struct(">IIBBBBB")
SAMPLES = {GREY: 1, RGB: 3, PALETTE: 1, GREY_ALPHA: 2, RGBA: 4}

cdef dict BITS = {GREY: (1, 2, 4, 8, 16), PALETTE: (1, 2, 4, 8)}
cdef Py_ssize_t FRAME_SIZE = 12  # length, type and CRC
cdef Py_ssize_t AFTER_IHDR = len(SIGNATURE) + FRAME_SIZE + IHDR.size


@cython.final
cdef class PngInfo:
    """What the chunks say."""


cdef PngInfo read_png_info(bytes data):
    """Walks over every chunk, since EXIF may follow the pixels. Raises `BadValue`."""
    info = read_ihdr(data)
    info.fault = read_chunks(data, info)
    if not info.idat_start:
        raise damaged("PNG", info.fault or "it holds no image")
    if info.colour == PALETTE and not info.palette:
        raise damaged("PNG", "its palette is missing")
    return info


cdef PngInfo read_ihdr(bytes data):
    if len(data) < AFTER_IHDR:
        raise damaged("PNG", "it is cut short")
    if data[12:16] == b"CgBI":
        raise damaged("PNG", "it is in Apple's private CgBI variant")
    width, height, bits, colour, compression, filtering, interlace = IHDR.unpack_from(data, 16)
    if (
        data[8:16] != b"\0\0\0\x0dIHDR"
        or not crc_is_right(data, len(SIGNATURE), AFTER_IHDR)
        or colour not in SAMPLES
        or bits not in BITS.get(colour, (8, 16))
        or compression
        or filtering
        or interlace > 1
    ):
        raise damaged("PNG", "its header is invalid")
    check_size(height, width)
    cdef PngInfo info = PngInfo.__new__(PngInfo)
    info.width, info.height, info.bits, info.colour = width, height, bits, colour
    info.samples, info.interlaced, info.orientation = SAMPLES[colour], interlace, 1
    info.palette = info.transparency = b""
    return info


cdef str read_chunks(bytes data, PngInfo info):
    """Fills in `info` up to the end chunk, or up to a fault, which it returns."""
    cdef Py_ssize_t size, end, at = AFTER_IHDR
    while at + 8 <= len(data):
        size, kind = struct.unpack_from(">I4s", data, at)
        end = at + size + FRAME_SIZE
        if kind == b"IDAT" and not info.idat_start:
            info.idat_start = at
            at, info.idat_size = measure_idat(data, at)
            continue
        if not kind.isalpha():
            return "a chunk's name is invalid"
        if end > len(data):
            break
        if kind[:1].isupper():
            if kind not in (b"PLTE", b"IDAT", b"IEND"):
                return f"it has an unexpected {kind.decode()} chunk"
            if not crc_is_right(data, at, end):
                return f"its {kind.decode()} chunk fails its checksum"
            if kind == b"IEND":
                return None
            if kind == b"PLTE" and info.colour == PALETTE:
                if info.palette or size % 3 or not 0 < size <= 768:
                    return "its palette is invalid"
                info.palette = data[at + 8:end - 4][:3 << info.bits]
        elif kind in (b"tRNS", b"eXIf", b"acTL") and crc_is_right(data, at, end):
            read_optional(kind, data[at + 8:end - 4], info)
        at = end
    return "it is cut short"


cdef read_optional(bytes kind, bytes payload, PngInfo info):
    """Takes in an optional chunk. Decoders ignore one that is invalid or out of place."""
    if kind == b"eXIf":
        info.orientation = exif.orientation(payload)
    elif kind == b"acTL":
        info.animated = int.from_bytes(payload[:4], "big") > 1
    elif not info.idat_start and not info.transparency:
        if info.colour == PALETTE:
            fits = len(payload) <= len(info.palette) // 3
        else:
            fits = info.colour in (GREY, RGB) and len(payload) == 2 * info.samples
        if fits:
            info.transparency = payload


cdef bint crc_is_right(bytes data, Py_ssize_t start, Py_ssize_t end) except -1:
    stored = int.from_bytes(data[end - 4:end], "big")
    return zlib.crc32(memoryview(data)[start + 4:end - 4]) == stored
