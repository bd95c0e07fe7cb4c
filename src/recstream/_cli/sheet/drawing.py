"""Draws scenes as tiles, and tiles as a sheet."""

from __future__ import annotations

import colorsys
import math
from functools import cache
from itertools import accumulate
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont, features

from recstream._cli.sheet.scene import Scene

_SIDE = 256
_GAP = 6
_CAPTION = 20
_PAPER, _INK = (32, 32, 36), (235, 235, 235)
_MASK_OPACITY = 0.5
_GOLDEN_TURN = 0.618034  # of the hue from one class to the next, which keeps any few apart

Colour = tuple[int, int, int]


def tile(number: int, scene: Scene) -> Image.Image:
    height, width = scene.pixels.shape[:2]
    scale = _SIDE / max(height, width)
    size = max(1, round(width * scale)), max(1, round(height * scale))
    resampling = Image.Resampling.NEAREST if scale >= 2 else Image.Resampling.BICUBIC
    picture = Image.fromarray(_as_rgb(scene.pixels)).resize(size, resampling)
    for mask in scene.masks:
        picture = _tinted(picture, mask)

    draw, font = ImageDraw.Draw(picture), _font(11)
    tags = []
    for box in scene.boxes:
        left, top, right, bottom = np.multiply(box.corners, np.tile(np.subtract(size, 1), 2))
        (left, right), (top, bottom) = sorted((left, right)), sorted((top, bottom))
        draw.rectangle((left, top, right, bottom), outline=_colour(box.id), width=2)
        tags.append(((left + 2, top), _drawable(box.name, 20), _colour(box.id)))
    for place, text, colour in tags:  # last, so that no outline strikes a name out
        draw.rectangle(draw.textbbox(place, text, font), fill=colour)
        draw.text(place, text, (0, 0, 0), font)

    captions = [_drawable("   ".join([f"#{number}", f"{height}x{width}", *scene.labels]), 60)]
    if scene.file:
        captions.append(_ending(scene.file))
    whole = Image.new("RGB", (_SIDE, size[1] + _CAPTION * len(captions)), _PAPER)
    whole.paste(picture, ((_SIDE - size[0]) // 2, 0))
    for line, caption in enumerate(captions):
        corner = 2, size[1] + 3 + line * (_CAPTION - 3)
        ImageDraw.Draw(whole).text(corner, caption, _INK, font if line else _font(13))
    return whole


def sheet(tiles: list[Image.Image]) -> Image.Image:
    """Each row is as high as its highest tile, and the tiles stand on one line."""
    columns = min(len(tiles), max(4, math.ceil(math.sqrt(len(tiles)))))
    rows = [tiles[first : first + columns] for first in range(0, len(tiles), columns)]
    bottoms = list(accumulate(_GAP + max(each.height for each in row) for row in rows))
    whole = Image.new("RGB", (columns * (_SIDE + _GAP) + _GAP, bottoms[-1] + _GAP), _PAPER)
    for row, bottom in zip(rows, bottoms, strict=True):
        for column, each in enumerate(row):
            whole.paste(each, (_GAP + column * (_SIDE + _GAP), bottom - each.height))
    return whole


def _as_rgb(pixels: NDArray[Any]) -> NDArray[np.uint8]:
    """Alpha is left out, as a trainer would. Numbers other than bytes are stretched to fit."""
    pixels = pixels[..., :3] if pixels.shape[2] >= 3 else pixels[..., :1]
    if pixels.dtype != np.uint8:
        # Halved, so that the span of any two floats is finite.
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


def _ending(name: str) -> str:
    """As much of a file's name as fits under a tile. Names differ most at their ends."""
    text = _drawable(name[-80:], 80)
    while _font(11).getlength(text) > _SIDE - 4:
        text = "..." + text[4:]
    return text


@cache
def _font(size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    """Given a size, Pillow insists on FreeType, which a build from source may lack."""
    return ImageFont.load_default(size if features.check_module("freetype2") else None)
