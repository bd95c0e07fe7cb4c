"""Draws scenes as tiles, and tiles as a sheet."""

from __future__ import annotations

import colorsys
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

from recstream._cli.sheet.scene import Scene

_SIDE = 256
_GAP = 6
_CAPTION = 20
_PAPER, _INK = (32, 32, 36), (235, 235, 235)
_MASK_OPACITY = 0.5
_GOLDEN_TURN = 0.618034

Colour = tuple[int, int, int]


def tile(number: int, scene: Scene) -> Image.Image:
    height, width = scene.pixels.shape[:2]
    scale = _SIDE / max(height, width)
    size = max(1, round(width * scale)), max(1, round(height * scale))
    resampling = Image.Resampling.NEAREST if scale >= 2 else Image.Resampling.BICUBIC
    picture = Image.fromarray(_as_rgb(scene.pixels)).resize(size, resampling)
    for mask in scene.masks:
        picture = _tinted(picture, mask)

    draw, font = ImageDraw.Draw(picture), ImageFont.load_default(11)
    for box in scene.boxes:
        left, top, right, bottom = np.multiply(box.corners, np.tile(np.subtract(size, 1), 2))
        (left, right), (top, bottom) = sorted((left, right)), sorted((top, bottom))
        draw.rectangle((left, top, right, bottom), outline=_colour(box.id), width=2)
        text, place = _drawable(box.name, 20), (left + 2, top)
        draw.rectangle(draw.textbbox(place, text, font), fill=_colour(box.id))
        draw.text(place, text, (0, 0, 0), font)

    whole = Image.new("RGB", (_SIDE, _SIDE + _CAPTION), _PAPER)
    whole.paste(picture, ((_SIDE - size[0]) // 2, _SIDE - size[1]))
    caption = _drawable("   ".join([f"#{number}", f"{height}x{width}", *scene.labels]), 60)
    ImageDraw.Draw(whole).text((2, _SIDE + 3), caption, _INK, ImageFont.load_default(13))
    return whole


def sheet(tiles: list[Image.Image]) -> Image.Image:
    columns = min(len(tiles), max(4, math.ceil(math.sqrt(len(tiles)))))
    across, down = _SIDE + _GAP, _SIDE + _CAPTION + _GAP
    size = columns * across + _GAP, math.ceil(len(tiles) / columns) * down + _GAP
    whole = Image.new("RGB", size, _PAPER)
    for place, each in enumerate(tiles):
        whole.paste(each, (_GAP + place % columns * across, _GAP + place // columns * down))
    return whole


def _as_rgb(pixels: NDArray[Any]) -> NDArray[np.uint8]:
    """Alpha is left out, as a trainer would. Numbers other than bytes are stretched to fit."""
    pixels = pixels[..., :3] if pixels.shape[2] >= 3 else pixels[..., :1]
    if pixels.dtype != np.uint8:
        values = np.nan_to_num(pixels.astype(np.float64), posinf=0, neginf=0) / 2
        values -= values.min()
        pixels = (values / (values.max() or 1) * 255).astype(np.uint8)
    return np.ascontiguousarray(np.broadcast_to(pixels, (*pixels.shape[:2], 3)))


def _tinted(picture: Image.Image, mask: NDArray[Any]) -> Image.Image:
    """Index 0 is the background, and stays as it is."""
    small = Image.fromarray(mask.astype(np.int32)).resize(picture.size, Image.Resampling.NEAREST)
    indexes, pixels = np.asarray(small), np.array(picture)
    ids, places = np.unique(indexes, return_inverse=True)
    tints = np.array([_colour(id_) for id_ in ids.tolist()])[places.reshape(indexes.shape)]
    blend = pixels * (1 - _MASK_OPACITY) + tints * _MASK_OPACITY
    return Image.fromarray(np.where(indexes[..., None] > 0, blend, pixels).astype(np.uint8))


def _colour(id_: int) -> Colour:
    red, green, blue = colorsys.hsv_to_rgb(id_ * _GOLDEN_TURN % 1, 0.7, 1)
    return round(255 * red), round(255 * green), round(255 * blue)


def _drawable(text: str, longest: int) -> str:
    """Pillow's own font has little but ASCII."""
    return text[:longest].encode("unicode_escape").decode()
