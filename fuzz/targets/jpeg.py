"""JPEG: the markers, the tables, the decoder, the resizer and the encoder, against libjpeg.

An input is a size to resize to, and then a file.
"""

from recstream._failures import BadValue
from recstream._fields.image import Image
from recstream._images.jpeg_markers import read_frame
from support import images
from support.samples import photo

_MOST_PIXELS = 1 << 18


def seeds():
    for number, subsampling in enumerate([0, 1, 2] * 3):
        pixels = photo(number, 9 + number, 33)
        options = {"restart_marker_blocks": number // 3, "exif": images.exif_block(number)}
        data = images.encoded("JPEG", pixels, optimize=True, subsampling=subsampling, **options)
        yield bytes([number, 3 * number]) + data
    yield b"\5\5" + images.encoded("JPEG", photo(0, 16, 16)[..., 0], quality=100)
    yield b"\5\5" + images.flat_jpeg(b"\x42\x11\x11")


def check(data):
    size, file = tuple(1 + side % 64 for side in data[:2].ljust(2)), b"\xff\xd8\xff" + data[5:]
    try:
        frame = read_frame(file)
    except BadValue:
        return
    if frame.height * frame.width <= _MOST_PIXELS and images.is_plain_jpeg(file):
        images.decoded_by_libjpeg(file)
        resized, _ = images.store(Image(size=size, quality=100), file)
        assert images.decoded_by_libjpeg(resized).shape[:2] == size
