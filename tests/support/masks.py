"""Masks, as Pillow decodes them."""

import io

import numpy as np
from PIL import Image

from support.images import decoded


def png(indexes):
    buffer = io.BytesIO()
    Image.fromarray(np.asarray(indexes, np.uint8)).save(buffer, "PNG")
    return buffer.getvalue()


def marked(orientation, height=24, width=40):
    """A PNG with that EXIF orientation. Its stored pixels are white at x 4-14 and y 2-8."""
    pixels = np.zeros((height, width, 3), np.uint8)
    pixels[2:8, 4:14] = 255
    exif, buffer = Image.Exif(), io.BytesIO()
    exif[0x0112] = orientation
    Image.fromarray(pixels).save(buffer, "PNG", exif=exif)
    return buffer.getvalue()


def white(image):
    return decoded(image)[..., 0] > 127
