"""The structure of a JPEG file, read the way libjpeg reads it."""

cimport cython
from libc.string cimport memchr

from recstream._images.picture cimport check_size

from recstream._failures import BadValue
from recstream._images import exif
from recstream._images.picture import damaged
from recstream._problem import Unsupported

cdef enum:
    LOSSLESS = 0xC3
    LONGEST = 65_500

MAX_SIDE = LONGEST


@cython.final
cdef class Frame:
    """The properties that the segments before the first scan declare."""


cpdef Frame read_frame(bytes data):
    """Reads up to the first scan. Raises `BadValue`."""
    cdef const uint8_t* bytes_ = data
    cdef Segment segment = Segment(SOI, 2, 2), header = Segment(0, 0, 0)
    cdef Frame frame = Frame.__new__(Frame)
    while True:
        advance(data, &segment)
        if is_frame(segment.marker):
            if header.marker:
                raise damaged("JPEG", "it has two frame headers")
            header = segment
        elif segment.marker == APP1 and starts_with(bytes_, segment, b"Exif\0\0", 6):
            if not frame.orientation:
                frame.orientation = exif.orientation(data[segment.start:segment.end])
        elif segment.marker == APP14 and starts_with(bytes_, segment, b"Adobe", 5):
            frame.adobe = True
        elif segment.marker == SOS and size_of(header) >= 6 and size_of(segment):
            break
        elif segment.marker == EOI:
            raise damaged("JPEG", "it holds no image")
    frame.kind, frame.orientation = header.marker, frame.orientation or 1
    read_header(frame, bytes_ + header.start, size_of(header))
    frame.multiscan = is_progressive(frame.kind) or bytes_[segment.start] < frame.components
    return frame


cdef int read_header(Frame frame, const uint8_t* header, Py_ssize_t size) except -1:
    cdef int i, factors, blocks = 0
    frame.height, frame.width = header[1] << 8 | header[2], header[3] << 8 | header[4]
    frame.components, frame.lossless = header[5], frame.kind == LOSSLESS
    if not (is_sequential(frame.kind) or is_progressive(frame.kind) or frame.lossless):
        raise unsupported(f"uses the rare coding process SOF{frame.kind - BASELINE}")
    if header[0] != 8:
        raise unsupported(f"has {header[0]}-bit samples")
    if frame.components not in (1, 3, 4):
        raise unsupported(f"has {frame.components} colour components")
    if max(frame.height, frame.width) > LONGEST:
        raise unsupported(f"is {frame.height}x{frame.width}, over {MAX_SIDE:,} pixels a side")
    check_size(frame.height, frame.width)
    for i in range(frame.components):
        # A single component's sampling factors have no meaning. The decoders reject factors that
        # are missing or 0.
        factors = header[7 + 3 * i] if frame.components > 1 and size > 7 + 3 * i else 0
        frame.down[i], frame.across[i] = max(1, factors & 15), max(1, factors >> 4)
        frame.most_down = max(frame.most_down, frame.down[i])
        frame.most_across = max(frame.most_across, frame.across[i])
        blocks += frame.down[i] * frame.across[i]
    frame.samples = (
        <Py_ssize_t>frame.height * frame.width * blocks // (frame.most_down * frame.most_across)
    )
    return 0


def tidy(bytes data not None):
    """Returns the same image without metadata, and without the quirks that libjpeg warns about.

    libjpeg reports only its first warning, so a harmless warning would hide real damage. Raises
    `BadValue` if the end marker is missing.
    """
    cdef Segment segment = Segment(SOI, 2, 2)
    cdef bint sequential = False
    cdef Py_ssize_t scan_start = 0
    view = memoryview(data)
    parts = [view[:2]]
    while segment.marker != EOI:
        advance(data, &segment)
        if scan_start:
            parts.append(view[scan_start:segment.start - 4])
            scan_start = 0
        part = data[segment.start - 4:segment.end]
        if is_frame(segment.marker):
            sequential = is_sequential(segment.marker)
        elif segment.marker == SOS:
            scan_start = segment.end
            # A sequential scan ignores these three bytes, and some cameras zero them.
            if sequential:
                part = part[:len(part) - 3] + b"\x00\x3f\x00"
        elif segment.marker == APP0 and part.startswith(b"JFIF\0", 4) and len(part) > 9:
            part = part[:9] + b"\x01" + part[10:]  # the major version
        elif APP0 <= segment.marker <= APP15 and segment.marker != APP14:
            continue
        elif segment.marker == EOI:
            part = b"\xff\xd9"
        parts.append(part)
    return b"".join(parts)


cdef int advance(bytes data, Segment* segment) except -1:
    if not next_segment(data, len(data), segment):
        raise damaged("JPEG", "it is cut short")
    if segment.marker == SOI:
        raise damaged("JPEG", "another image starts inside it")
    return 0


cdef bint next_segment(const uint8_t* data, Py_ssize_t size, Segment* segment) noexcept nogil:
    """Moves to the next segment, and returns whether there is a complete one.

    It skips junk, padding, coded data, and the markers within coded data.
    """
    cdef const uint8_t* found
    cdef Py_ssize_t at = segment.end
    while True:
        found = <const uint8_t*>memchr(data + at, 0xFF, size - 1 - at) if at < size else NULL
        if found == NULL:
            return False
        at = found - data + 1
        if 1 < data[at] < 0xFF and not RST0 <= data[at] < SOI:
            break
    segment[0] = Segment(data[at], at + 3, at + 3)
    if segment.marker in (SOI, EOI):
        return True
    if segment.start > size:
        return False
    segment.end += max(0, (data[at + 1] << 8 | data[at + 2]) - 2)
    return segment.end <= size


cdef inline bint is_frame(int marker) noexcept:
    return BASELINE <= marker < RST0 and marker not in (DHT, 0xC8, 0xCC)


cdef inline bint is_sequential(int marker) noexcept:
    return marker in (BASELINE, EXTENDED, 0xC9)


cdef inline bint is_progressive(int marker) noexcept:
    return marker in (0xC2, 0xCA)


cdef unsupported(str trait):
    what = Unsupported(f"the JPEG {trait}, which common decoders refuse")
    return BadValue(what + "; convert it to PNG first")
