"""Decodes with libjpeg, which handles every kind of JPEG and reports why a file is invalid.

This uses simplejpeg in strict mode, because its lenient mode also hides fatal errors. The few valid
files that strict mode rejects are decoded by Pillow instead.
"""

from __future__ import annotations

from recstream._images import pillow
from recstream._images.geometry import Size, shrunk
from recstream._images.job import Job
from recstream._images.jpeg_markers import Frame, tidy
from recstream._images.picture import Pixels, damaged
from recstream._images.pixels import cmyk_to_rgb

# simplejpeg's errors can be told apart only by their text, which is libjpeg's or its own. These
# errors come from files whose pixels are intact, and which TensorFlow decodes.
_HARMLESS = (
    "extraneous bytes before marker",
    "Could not determine subsampling",
    "Inconsistent progression sequence",
    "Unknown Adobe color transform",
)
_OUT_OF_MEMORY = ("Insufficient memory", "Memory allocation failure", "could not create JPEG")
_TABLES_COST = 64 << 10
_CMYK_COST = 14  # bytes per pixel: as decoded, as inverted, and during conversion to RGB
_COLUMN_COST = 160  # bytes per pixel of width, for a few rows of blocks


def decode(data: bytes, frame: Frame, shrink: int, grey: bool, job: Job) -> Pixels:
    """Decodes a JPEG. The arguments and the result are as for `Picture.decode`."""
    is_cmyk = frame.components == 4
    space = "CMYK" if is_cmyk else "GRAY" if grey or frame.components == 1 else "RGB"
    try:
        pixels = _decode_strictly(data, frame, space, shrink)
    except ValueError:
        pixels = _decode_quirky(data, frame, space, shrink, job)
    return cmyk_to_rgb(pixels if frame.adobe else ~pixels) if is_cmyk else pixels


def decode_cost(frame: Frame, shrink: int) -> int:
    height, width = _shrunk(frame, shrink)
    cost = height * width * (_CMYK_COST if frame.components == 4 else frame.components)
    if frame.multiscan:
        cost += 2 * (frame.samples + 32 * (frame.height + frame.width + 32) * frame.components)
    return cost + frame.width * _COLUMN_COST + _TABLES_COST


def _shrunk(frame: Frame, shrink: int) -> Size:
    return shrunk(frame.height, shrink), shrunk(frame.width, shrink)


def _decode_strictly(data: bytes, frame: Frame, space: str, shrink: int) -> Pixels:
    import simplejpeg

    # Give no minimum size unless shrinking. With one, a tiny image could be decoded at a reduced
    # scale that rounds up to its own size.
    height, width = _shrunk(frame, shrink) if shrink > 1 else (0, 0)
    try:
        pixels: Pixels = simplejpeg.decode_jpeg(data, space, min_height=height, min_width=width)
    except (ValueError, RuntimeError) as error:
        if any(words in str(error) for words in _OUT_OF_MEMORY):
            raise MemoryError(str(error)) from error
        raise
    return pixels


def _decode_quirky(data: bytes, frame: Frame, space: str, shrink: int, job: Job) -> Pixels:
    height, width = _shrunk(frame, shrink)
    # The failed attempt's pixels still exist.
    job.hold(2 * len(data) + height * width * frame.components)
    data = tidy(data)
    try:
        return _decode_strictly(data, frame, space, shrink)
    except ValueError as error:
        complaint = str(error).rpartition("(): ")[2].removeprefix("Corrupt JPEG data: ")
        if not any(words in complaint for words in _HARMLESS):
            raise damaged("JPEG", complaint) from error
    job.hold(height * width * (1 + 2 * frame.components))  # Pillow's image, and its export
    return pillow.decode_jpeg(data, shrink)
