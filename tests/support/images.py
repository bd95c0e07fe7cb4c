"""Image files made to order, and a way to run an image field without a writer."""

import io
import struct
import zlib
from unittest import mock

import numpy as np
from PIL import Image

from recstream._failures import BadValue
from recstream._images import libjpeg
from recstream._images.job import Job
from recstream._images.jpeg_markers import read_frame
from recstream._images.sources import open_encoded
from support.samples import photo

PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"


class FakeJob(Job):
    """Records what a field charges and reports."""

    def __init__(self):
        self.changes = []
        self.charged = 0
        self.peak = 0

    def hold(self, nbytes):
        self.charged += nbytes
        self.peak = max(self.peak, self.charged)

    def release(self, nbytes):
        self.charged -= nbytes

    def converted(self, change):
        self.changes.append(change)


def columns(field, value, job=None):
    """The values that `write` would store."""
    return tuple(field._encode(field._keep(field._check(value)), job or FakeJob()))


def store(field, value):
    """The stored image, and the conversions that were reported."""
    job = FakeJob()
    return columns(field, value, job)[0], job.changes


def encoded(format, image=None, **options):
    """Pixels or a PIL image, as Pillow saves them."""
    image = photo() if image is None else image
    file = io.BytesIO()
    (Image.fromarray(image) if isinstance(image, np.ndarray) else image).save(
        file, format, **options
    )
    return file.getvalue()


def opened(data):
    return Image.open(io.BytesIO(data))


def decoded(data, mode=None):
    image = opened(data)
    return np.asarray(image.convert(mode) if mode else image)


def distance(a, b):
    """The mean difference between two images of one shape."""
    assert np.shape(a) == np.shape(b)
    return np.abs(np.asarray(a, float) - np.asarray(b, float)).mean()


def psnr(a, b):
    """In decibels."""
    assert np.shape(a) == np.shape(b)
    error = np.square(np.asarray(a, float) - np.asarray(b, float)).mean()
    return 10 * np.log10(255**2 / max(error, 1e-9))


def is_plain_jpeg(data):
    """Whether our own decoder vouches for it."""
    with mock.patch.object(libjpeg, "decode", side_effect=BadValue("it was asked")):
        try:
            open_encoded(data).verify(FakeJob())
        except (BadValue, NotImplementedError):
            return False
    return True


def decoded_by_libjpeg(data):
    """Raises `BadValue` for a file that libjpeg finds damaged."""
    return libjpeg.decode(data, read_frame(data), 1, False, FakeJob())


def exif_block(orientation, order=">"):
    start = b"MM\0*" if order == ">" else b"II*\0"
    return b"Exif\0\0" + start + struct.pack(order + "IHHHIHHI", 8, 1, 274, 3, 1, orientation, 0, 0)


def segment(marker, payload):
    """A JPEG marker segment."""
    return struct.pack(">BBH", 0xFF, marker, len(payload) + 2) + payload


def flat_jpeg(sampling, *, frame=0xC0, precision=8, height=32, width=48, extra=b"", scan=None):
    """A JPEG of mid-grey samples, with a component for each byte of `sampling`."""
    count = len(sampling)
    components = b"".join(bytes([i + 1, factors, 0]) for i, factors in enumerate(sampling))
    selectors = b"".join(bytes([i + 1, 0]) for i in range(count))
    one_code = bytes([1] + [0] * 15 + [0])  # the bit 0 means "no difference", or "end of block"
    if scan is None:
        across, down = max(f >> 4 for f in sampling), max(f & 15 for f in sampling)
        units = -(-height // (8 * down)) * -(-width // (8 * across))
        scan = bytes(-(-units * sum((f >> 4) * (f & 15) for f in sampling) // 4))
    return b"".join(
        [
            b"\xff\xd8" + extra,
            segment(0xDB, bytes([0] + [1] * 64)),
            segment(frame, struct.pack(">BHHB", precision, height, width, count) + components),
            segment(0xC4, b"\x00" + one_code + b"\x10" + one_code),
            segment(0xDA, bytes([count]) + selectors + (b"\1\0\0" if frame == 0xC3 else b"\0?\0")),
            scan + b"\xff\xd9",
        ]
    )


def chunk(kind, payload=b""):
    """A PNG chunk."""
    crc = zlib.crc32(kind + payload)
    return struct.pack(">I", len(payload)) + kind + payload + struct.pack(">I", crc)


def png_start(height, width, bits=8, colour=0):
    return PNG_SIGNATURE + chunk(
        b"IHDR", struct.pack(">IIBBBBB", width, height, bits, colour, 0, 0, 0)
    )


def deep_png(pixels):
    """An unfiltered 16-bit PNG, which Pillow cannot write in colour."""
    height, width, channels = pixels.shape
    lines = b"".join(b"\0" + row.astype(">u2").tobytes() for row in pixels)
    start = png_start(height, width, 16, {1: 0, 2: 4, 3: 2, 4: 6}[channels])
    return start + chunk(b"IDAT", zlib.compress(lines)) + chunk(b"IEND")
