"""Draws scenes as tiles, and tiles as a sheet."""

from __future__ import annotations

import colorsys
import math
from collections.abc import Iterator
from itertools import accumulate
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from recstream._cli.sheet.lettering import Colour, Lettering
from recstream._cli.sheet.scene import Scene

_SIDE = 256
_GAP = 6
_LINE = 17
_TEXT_WIDTH = _SIDE - 4
_PAPER, _INK, _FAINT = (32, 32, 36), (235, 235, 235), (165, 165, 172)
_BLACK, _WHITE = (0, 0, 0), (255, 255, 255)
_MASK_OPACITY = 0.5
_IGNORED = 255  # the usual "ignore" index in an 8-bit class mask
_GOLDEN_TURN = 0.618034  # the hue step between classes, which keeps nearby ids distinct
_DOT = 2  # a keypoint's radius
_MOST_CAPTIONS = 3
_MOST_LINES = 4  # per caption
_MOST_CHARACTERS = 400  # per caption; more than its lines can hold


class Fonts(NamedTuple):
    small: Lettering
    large: Lettering

    @classmethod
    def load(cls, file: Path | None = None) -> Fonts:
        return cls(Lettering(11, file), Lettering(12, file))


class Tile(NamedTuple):
    picture: Image.Image
    legend: Image.Image


def tile(number: int, scene: Scene, fonts: Fonts) -> Tile:
    lines = list(_legend(number, scene, fonts))
    legend = Image.new("RGB", (_SIDE, 3 + _LINE * len(lines)), _PAPER)
    for row, (text, lettering, ink) in enumerate(lines):
        lettering.draw(ImageDraw.Draw(legend), 2, 3 + row * _LINE, text, ink)
    return Tile(_picture(scene, fonts.small), legend)


def sheet(tiles: list[Tile]) -> Image.Image:
    """Lays out the tiles. In each row, the pictures are bottom-aligned above their legends."""
    columns = min(len(tiles), max(4, math.ceil(math.sqrt(len(tiles)))))
    rows = [tiles[first : first + columns] for first in range(0, len(tiles), columns)]
    above = [max(each.picture.height for each in row) for row in rows]
    below = [max(each.legend.height for each in row) for row in rows]
    bottoms = list(accumulate(_GAP + up + down for up, down in zip(above, below, strict=True)))
    whole = Image.new("RGB", (columns * (_SIDE + _GAP) + _GAP, bottoms[-1] + _GAP), _PAPER)
    for row, bottom, down in zip(rows, bottoms, below, strict=True):
        for column, (picture, legend) in enumerate(row):
            left, line = _GAP + column * (_SIDE + _GAP), bottom - down
            whole.paste(picture, (left + (_SIDE - picture.width) // 2, line - picture.height))
            whole.paste(legend, (left, line))
    return whole


def _legend(number: int, scene: Scene, fonts: Fonts) -> Iterator[tuple[str, Lettering, Colour]]:
    small, large = fonts
    title = "   ".join([f"#{number}", "{}x{}".format(*scene.pixels.shape), *scene.labels])
    yield large.start(large.drawable(title[:80]), _TEXT_WIDTH), large, _INK
    if scene.file:  # names differ most at their ends
        yield small.end(small.drawable(scene.file[-80:]), _TEXT_WIDTH), small, _FAINT
    bullet = "- " if len(scene.captions) > 1 else ""
    for caption in scene.captions[:_MOST_CAPTIONS]:
        text = large.drawable(bullet + caption[:_MOST_CHARACTERS])
        yield from ((line, large, _INK) for line in large.wrapped(text, _TEXT_WIDTH, _MOST_LINES))
    if (more := len(scene.captions) - _MOST_CAPTIONS) > 0:
        yield f"and {more:,} more", small, _FAINT


def _picture(scene: Scene, lettering: Lettering) -> Image.Image:
    height, width = scene.pixels.shape[:2]
    scale = _SIDE / max(height, width)
    size = max(1, round(width * scale)), max(1, round(height * scale))
    resampling = Image.Resampling.NEAREST if scale >= 2 else Image.Resampling.BICUBIC
    picture = Image.fromarray(_as_rgb(scene.pixels)).resize(size, resampling)
    for mask in scene.masks:
        picture = _tinted(picture, _fitted(mask, size), _IGNORED if mask.itemsize == 1 else None)
    if scene.instances:
        picture = _tinted(picture, _instance_map(scene.instances, size))

    draw, last = ImageDraw.Draw(picture), np.subtract(size, 1)
    tags = []
    for box in scene.boxes:
        left, top, right, bottom = np.multiply(box.corners, np.tile(last, 2))
        (left, right), (top, bottom) = sorted((left, right)), sorted((top, bottom))
        colour = _colour(box.id if box.instance is None else box.instance + 1)
        draw.rectangle((left, top, right, bottom), outline=colour, width=2)
        tags.append(
            (left, top, lettering.start(lettering.drawable(box.name[:40]), _SIDE // 2), colour)
        )
    for left, top, text, colour in tags:  # drawn last, so that no outline crosses a name
        if text:
            length, tall = lettering.width(text) + 3, lettering.size + 2
            left, top = max(0, min(left, last[0] - length)), max(0, min(top, last[1] - tall))
            draw.rectangle((left, top, left + length, top + tall), fill=colour)
            lettering.draw(draw, left + 2, top - 1, text, _BLACK)
    for point in scene.keypoints:
        x, y = np.multiply(point[:2], last).round()
        inner, outer = (_WHITE, _BLACK) if point.is_visible else (_BLACK, _WHITE)
        draw.ellipse((x - _DOT, y - _DOT, x + _DOT, y + _DOT), inner, outer)
    return picture


def _as_rgb(pixels: NDArray[Any]) -> NDArray[np.uint8]:
    """Converts pixels to RGB. Alpha is dropped, and other dtypes than uint8 are scaled to fit."""
    pixels = pixels[..., :3] if pixels.shape[2] >= 3 else pixels[..., :1]
    if pixels.dtype != np.uint8:
        # Halve the values, so that the difference of any two floats is finite.
        values = np.nan_to_num(pixels.astype(np.float64), posinf=0, neginf=0) / 2
        values -= values.min()
        pixels = (values / (values.max() or 1) * 255).astype(np.uint8)
    return np.ascontiguousarray(np.broadcast_to(pixels, (*pixels.shape[:2], 3)))


def _fitted(mask: NDArray[Any], size: tuple[int, int]) -> NDArray[np.int32]:
    return np.asarray(Image.fromarray(mask.astype(np.int32)).resize(size, Image.Resampling.NEAREST))


def _instance_map(masks: dict[int, NDArray[Any]], size: tuple[int, int]) -> NDArray[np.int32]:
    """Returns each pixel's instance number, from 1. Where masks overlap, the smallest mask wins."""
    numbers = np.zeros(size[::-1], np.int32)
    for number in sorted(masks, key=lambda number: -np.count_nonzero(masks[number])):
        numbers[_fitted(masks[number] > 0, size) > 0] = number + 1
    return numbers


def _tinted(picture: Image.Image, indexes: NDArray[Any], ignored: int | None = None) -> Image.Image:
    """Tints pixels by index. Index 0 is left untinted, and `ignored` is drawn with stripes."""
    pixels = np.array(picture)
    ids, places = np.unique(indexes, return_inverse=True)
    tints = np.array([_colour(id_) for id_ in ids.tolist()])[places.reshape(indexes.shape)]
    if ignored in ids:
        rows, columns = np.nonzero(indexes == ignored)
        tints[rows, columns] = ((rows + columns) // 3 % 2 * 255)[:, None]
    blend = pixels * (1 - _MASK_OPACITY) + tints * _MASK_OPACITY
    return Image.fromarray(np.where(indexes[..., None] > 0, blend, pixels).astype(np.uint8))


def _colour(id_: int) -> Colour:
    red, green, blue = colorsys.hsv_to_rgb(id_ * _GOLDEN_TURN % 1, 0.7, 1)
    return round(255 * red), round(255 * green), round(255 * blue)
