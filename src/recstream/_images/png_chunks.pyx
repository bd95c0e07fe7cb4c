"""The structure of a PNG file. It reports the problems that libpng rejects, and no others."""

cimport cython
from libc.string cimport memcmp, memcpy

from recstream._images.picture cimport check_size
from recstream._images.png_bytes cimport CHUNK_FRAME, big_endian, is_sealed

from recstream._images import exif
from recstream._images.picture import damaged

SIGNATURE = b"\x89PNG\r\n\x1a\n"
MAX_SIDE = 1_000_000  # libpng's default limit


@cython.final
cdef class PngInfo:
    """The properties that a PNG's chunks declare."""


cdef PngInfo read_png_info(bytes data):
    """Reads every chunk, since EXIF may follow the pixels. Raises `BadValue`."""
    info = read_ihdr(data)
    info.fault = read_chunks(data, info)
    if not info.idat_start:
        raise damaged("PNG", info.fault or "it holds no image")
    if info.colour == PALETTE and not info.palette:
        raise damaged("PNG", "its palette is missing")
    return info


cdef PngInfo read_ihdr(bytes data):
    cdef const uint8_t* start = data
    if len(data) < AFTER_IHDR:
        raise damaged("PNG", "it is cut short")
    if is_named(start + 8, b"CgBI"):
        raise damaged("PNG", "it is in Apple's private CgBI variant")
    cdef PngInfo info = PngInfo.__new__(PngInfo)
    info.width, info.height = big_endian(start + 16), big_endian(start + 20)
    info.bits, info.colour, info.interlaced = start[24], start[25], start[28]
    info.samples, info.orientation = samples_of(info.colour, info.bits), 1
    info.palette = info.transparency = b""
    if (
        memcmp(start + 8, b"\0\0\0\x0dIHDR", 8)
        or not is_sealed(start + 8)
        or not info.samples
        or start[26]  # the compression
        or start[27]  # the filtering
        or start[28] > 1
    ):
        raise damaged("PNG", "its header is invalid")
    check_size(info.height, info.width)
    return info


cdef int samples_of(int colour, int bits) noexcept:
    """Returns the samples per pixel, or 0 if the colour type does not allow that depth."""
    if colour in (GREY, PALETTE):
        return bits in (1, 2, 4, 8) or (bits == 16 and colour == GREY)
    if bits not in (8, 16):
        return 0
    return 2 if colour == GREY_ALPHA else 3 if colour == RGB else 4 if colour == RGBA else 0


cdef str read_chunks(bytes data, PngInfo info):
    """Fills in `info` up to the end chunk. If it finds damage first, it returns a description."""
    cdef const uint8_t* start = data
    cdef const uint8_t* chunk
    cdef Py_ssize_t size, end, at = AFTER_IHDR
    cdef bint in_pixels = False  # the first run of IDAT chunks, whose CRCs are checked later
    while at + 8 <= len(data):
        chunk, size = start + at, big_endian(start + at)
        end = at + size + CHUNK_FRAME
        if not has_a_name(chunk):
            return "a chunk's name is invalid"
        in_pixels = is_named(chunk, b"IDAT") and (in_pixels or not info.idat_start)
        if in_pixels:
            info.idat_start = info.idat_start or at
        if end > len(data):
            break
        if in_pixels:
            info.idat_size += size
        elif chunk[4] <= c"Z":  # a capital first letter marks a critical chunk
            kind = (<const char*>chunk)[4:8]
            if kind not in (b"IEND", b"PLTE", b"IDAT"):
                return f"it has an unexpected {kind.decode()} chunk"
            if not is_sealed(chunk):
                return f"its {kind.decode()} chunk fails its checksum"
            if kind == b"IEND":
                return None
            if kind == b"PLTE" and info.colour == PALETTE:
                if info.palette or size % 3 or not 0 < size <= 768:
                    return "its palette is invalid"
                info.palette = data[at + 8:end - 4][:3 << info.bits]
        elif is_named(chunk, b"tRNS") or is_named(chunk, b"eXIf") or is_named(chunk, b"acTL"):
            if is_sealed(chunk):
                read_optional(data[at + 4:at + 8], data[at + 8:end - 4], info)
        at = end
    return "it is cut short"


cdef read_optional(bytes kind, bytes payload, PngInfo info):
    """Reads an optional chunk. As decoders do, it ignores one that is invalid or out of place."""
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


cdef bint join_idat(const uint8_t* chunk, Py_ssize_t size, uint8_t* out) noexcept nogil:
    """Joins the `size` data bytes of the IDAT run at `chunk`. Returns whether the CRCs are right.

    The file must have no `fault`, which guarantees that another complete chunk follows the run.
    """
    while is_named(chunk, b"IDAT") and big_endian(chunk) <= size:
        if not is_sealed(chunk):
            return False
        memcpy(out, chunk + 8, big_endian(chunk))
        out += big_endian(chunk)
        size -= big_endian(chunk)
        chunk += CHUNK_FRAME + <size_t>big_endian(chunk)
    return size == 0


cdef inline bint is_named(const uint8_t* chunk, const char* name) noexcept nogil:
    return memcmp(chunk + 4, name, 4) == 0


cdef inline bint has_a_name(const uint8_t* chunk) noexcept:
    """Whether the chunk's name is four letters."""
    cdef int i
    for i in range(4, 8):
        if not c"a" <= (chunk[i] | 0x20) <= c"z":
            return False
    return True
