"""The structure of a JPEG file, read the way libjpeg reads it."""

from __future__ import annotations

import re
import struct
from collections.abc import Iterator
from typing import NamedTuple

from recstream._failures import BadValue
from recstream._images import exif
from recstream._images.picture import check_size, damaged

MAX_SIDE = 65_500

_SOI, _EOI, _SOS, _APP0, _APP1, _APP14 = 0xD8, 0xD9, 0xDA, 0xE0, 0xE1, 0xEE
_FRAMES = frozenset(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
_SEQUENTIAL = (0xC0, 0xC1, 0xC9)
_PROGRESSIVE = (0xC2, 0xCA)
_LOSSLESS = 0xC3
_DECODABLE = frozenset((*_SEQUENTIAL, *_PROGRESSIVE, _LOSSLESS))

# Passes over junk, padding, coded data, and the markers that have no segment.
_NEXT_MARKER = re.compile(rb"\xff[^\x00\x01\xd0-\xd7\xff]")


class Frame(NamedTuple):
    """What the segments before the first scan say."""

    height: int
    width: int
    components: int
    lossless: bool
    multiscan: bool  # if so, a decoder holds every coefficient of the image at once
    adobe: bool  # if so, CMYK is stored inverted
    orientation: int


def read_frame(data: bytes) -> Frame:
    """Reads up to the first scan. Raises `BadValue`."""
    kind, frame, adobe, orientation = 0, b"", False, 0
    for marker, start, end in _segments(data):
        if marker in _FRAMES:
            if kind:
                raise damaged("JPEG", "it has two frame headers")
            kind, frame = marker, data[start:end]
        elif marker == _APP1 and not orientation and data.startswith(exif.PREFIX, start):
            orientation = exif.orientation(data[start:end])
        elif marker == _APP14 and data.startswith(b"Adobe", start):
            adobe = True
        elif marker == _SOS and len(frame) >= 6 and end > start:
            break
    else:
        raise damaged("JPEG", "it holds no image")

    precision, height, width, components = struct.unpack_from(">BHHB", frame)
    if kind not in _DECODABLE:
        raise _unsupported(f"uses the rare coding process SOF{kind - 0xC0}")
    if precision != 8:
        raise _unsupported(f"has {precision}-bit samples")
    if components not in (1, 3, 4):
        raise _unsupported(f"has {components} colour components")
    if max(height, width) > MAX_SIDE:
        raise _unsupported(f"is {height}x{width}, over {MAX_SIDE:,} pixels a side")
    check_size(height, width)
    multiscan = kind in _PROGRESSIVE or data[start] < components
    return Frame(height, width, components, kind == _LOSSLESS, multiscan, adobe, orientation or 1)


def tidy(data: bytes) -> bytes:
    """The same image without metadata, and without the header quirks that libjpeg warns about.

    libjpeg reports only its first warning, so a harmless one would hide real damage behind it.
    Raises `BadValue` if the end marker is missing.
    """
    view = memoryview(data)
    parts: list[bytes | memoryview] = [view[:2]]
    sequential = False
    scan_start = 0
    for marker, start, end in _segments(data):
        if scan_start:
            parts.append(view[scan_start : start - 4])
            scan_start = 0
        segment = data[start - 4 : end]
        if marker in _FRAMES:
            sequential = marker in _SEQUENTIAL
        elif marker == _SOS:
            scan_start = end
            if sequential:  # these three bytes mean nothing there, and some cameras zero them
                segment = segment[:-3] + b"\x00\x3f\x00"
        elif marker == _APP0 and segment.startswith(b"JFIF\0", 4) and len(segment) > 9:
            segment = segment[:9] + b"\x01" + segment[10:]  # the major version
        elif _APP0 <= marker <= 0xEF and marker != _APP14:
            continue
        elif marker == _EOI:
            segment = b"\xff\xd9"
        parts.append(segment)
    return b"".join(parts)


def _segments(data: bytes) -> Iterator[tuple[int, int, int]]:
    """Each marker through the end marker, with its payload's bounds, four bytes after it."""
    end = 2
    search, size = _NEXT_MARKER.search, len(data)
    while found := search(data, end):
        start = found.end() + 2
        marker = data[start - 3]
        if marker == _EOI:
            yield marker, start, start
            return
        if marker == _SOI:
            raise damaged("JPEG", "another image starts inside it")
        if start > size:
            break
        length = data[start - 2] << 8 | data[start - 1]
        end = start + length - 2 if length > 2 else start
        if end > size:
            break
        yield marker, start, end
    raise damaged("JPEG", "it is cut short")


def _unsupported(trait: str) -> BadValue:
    return BadValue(f"the JPEG {trait}, which common decoders refuse; convert it to PNG first")
