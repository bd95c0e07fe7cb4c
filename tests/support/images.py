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
ONE_CODE = bytes([1] + [0] * 15 + [0])  # the bit 0 means "no difference", or "end of block"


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
    """Returns the file that Pillow saves for an array of pixels or a PIL image."""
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
    """Returns the peak signal-to-noise ratio, in decibels."""
    assert np.shape(a) == np.shape(b)
    error = np.square(np.asarray(a, float) - np.asarray(b, float)).mean()
    return 10 * np.log10(255**2 / max(error, 1e-9))


def is_plain_jpeg(data):
    """Whether recstream's own decoder accepts the file without asking libjpeg."""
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


def flat_jpeg(
    sampling, *, frame=0xC0, precision=8, height=32, width=48, extra=b"", scan=None, codes=ONE_CODE
):
    """A JPEG of mid-grey samples, with a component for each byte of `sampling`."""
    count = len(sampling)
    components = b"".join(bytes([i + 1, factors, 0]) for i, factors in enumerate(sampling))
    selectors = b"".join(bytes([i + 1, 0]) for i in range(count))
    if scan is None:
        across, down = max(f >> 4 for f in sampling), max(f & 15 for f in sampling)
        units = -(-height // (8 * down)) * -(-width // (8 * across))
        scan = bytes(-(-units * sum((f >> 4) * (f & 15) for f in sampling) // 4))
    return b"".join(
        [
            b"\xff\xd8" + extra,
            segment(0xDB, bytes([0] + [1] * 64)),
            segment(frame, struct.pack(">BHHB", precision, height, width, count) + components),
            segment(0xC4, b"\x00" + codes + b"\x10" + codes),
            segment(0xDA, bytes([count]) + selectors + (b"\1\0\0" if frame == 0xC3 else b"\0?\0")),
            scan + b"\xff\xd9",
        ]
    )


def wavy_jpeg(factors, height=53, width=75):
    """Smooth waves with any sampling factors (across, down), which Pillow cannot write."""
    most_across, most_down = np.max(factors, axis=0)
    eight = np.arange(8)
    dct = (
        np.cos((2 * eight + 1) * eight[:, None] * np.pi / 16) / np.where(eight, 2, 8**0.5)[:, None]
    )
    zigzag = sorted(np.ndindex(8, 8), key=lambda at: (sum(at), at[0] if sum(at) % 2 else at[1]))
    bits, levels = "", [0] * len(factors)
    for row, column in np.ndindex(-(-height // (8 * most_down)), -(-width // (8 * most_across))):
        for i, (across, down) in enumerate(factors):
            for y, x in np.ndindex(down, across):
                ys = ((row * down + y) * 8 + eight + 0.5) * most_down / down
                xs = ((column * across + x) * 8 + eight + 0.5) * most_across / across
                block = 25 * np.sin(xs / (9 + 2 * i) + i) + 20 * np.cos(ys[:, None] / (13 - 2 * i))
                first, *rest = (round((dct @ block @ dct.T)[at]) for at in zigzag)
                # A number's code is its size, in 4 bits. Writing 0 as 1 spares us runs of zeros.
                for number in first - levels[i] or 1, *(number or 1 for number in rest[:14]):
                    size = abs(number).bit_length()
                    bits += f"{size:04b}{number if number > 0 else number + 2**size - 1:0{size}b}"
                bits, levels[i] = bits + "0000", levels[i] + (first - levels[i] or 1)
    bits += "1" * (-len(bits) % 8)
    scan = int(bits, 2).to_bytes(len(bits) // 8, "big").replace(b"\xff", b"\xff\0")
    sampling = bytes(across << 4 | down for across, down in factors)
    codes = bytes([0, 0, 0, 11, *[0] * 12, *range(11)])
    return flat_jpeg(sampling, height=height, width=width, scan=scan, codes=codes)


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
