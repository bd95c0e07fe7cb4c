"""Generated inputs that resemble real data in encoding cost and compression ratio."""

from __future__ import annotations

import io

import numpy as np
from numpy.typing import NDArray
from PIL import Image

HEIGHT, WIDTH = 375, 500
QUALITY = 90
ROW_SIDE = 28

Pixels = NDArray[np.uint8]

# The noise strength at each scale in pixels. In a photo, coarse detail is the strongest.
_BRIGHTNESS = {128: 36.0, 32: 18.0, 8: 10.0, 3: 10.0, 1: 2.8}
_COLOUR = {128: 18.0, 16: 5.0, 2: 1.0}


def photo(seed: int) -> Pixels:
    """Returns a synthetic photo of about 50 kB as a JPEG at `QUALITY`, or 300 kB as a PNG."""
    random = np.random.default_rng(seed)
    brightness = 120 + _clouds(random, _BRIGHTNESS)
    channels = [(brightness + _clouds(random, _COLOUR)).clip(0, 255) for _ in range(3)]
    return np.stack([channel.astype(np.uint8) for channel in channels], axis=-1)


def jpeg(pixels: Pixels) -> bytes:
    encoded = io.BytesIO()
    Image.fromarray(pixels).save(encoded, "JPEG", quality=QUALITY)
    return encoded.getvalue()


def rows(count: int) -> Pixels:
    """Returns small grey images of noise inside a black border. Gzip about halves their size."""
    images = np.zeros((count, ROW_SIDE, ROW_SIDE), np.uint8)
    inside = images[:, 5:-5, 5:-5]
    inside[:] = np.random.default_rng(0).integers(0, 256, inside.shape, np.uint8)
    return images


def payload(seed: int, size: int) -> bytes:
    return np.random.default_rng(seed).bytes(size)


def _clouds(random: np.random.Generator, strengths: dict[int, float]) -> NDArray[np.float32]:
    total = np.zeros((HEIGHT, WIDTH), np.float32)
    for scale, strength in strengths.items():
        noise = random.standard_normal((-(-HEIGHT // scale), -(-WIDTH // scale)), np.float32)
        smooth = Image.fromarray(noise).resize((WIDTH, HEIGHT), Image.Resampling.BICUBIC)
        total += strength * np.asarray(smooth)
    return total
