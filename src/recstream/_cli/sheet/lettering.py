"""Measures, wraps and draws text in any script that one of its fonts has."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

from PIL import ImageDraw, ImageFont, features

from recstream.errors import UsageError

Colour = tuple[int, int, int]
_Font = ImageFont.FreeTypeFont | ImageFont.ImageFont

# Of Linux, macOS and Windows. Pillow's own font lacks even accented letters.
_SYSTEM_FONTS = ("DejaVuSans.ttf", "Arial Unicode.ttf", "arial.ttf")
_IN_NO_FONT = "\U0010ffff"
_JOINERS = "\u200c\u200d"  # invisible, but part of the spelling in Persian and in Indic scripts
_MORE = "..."


class Lettering:
    """Text of one size. A character comes from the user's font, or the system's, or Pillow's."""

    def __init__(self, size: int, file: Path | None = None) -> None:
        self.size = size
        self._fonts = _fonts(size, file)
        self._has = cache(_has)
        self.lacks_some = False  # whether it has escaped a character that another font could draw

    def drawable(self, text: str) -> str:
        """With an escape for each control character, and for each that no font has."""
        return "".join(map(self._spelled, unicodedata.normalize("NFC", text)))

    def width(self, text: str) -> float:
        """It takes `drawable` text, as the other methods do."""
        return sum(font.getlength(run) for font, run in self._runs(text))

    def draw(self, on: ImageDraw.ImageDraw, x: float, y: float, text: str, ink: Colour) -> None:
        """From the top left corner. The fonts share a baseline."""
        for font, run in self._runs(text):
            if isinstance(font, ImageFont.FreeTypeFont):
                on.text((x, y + self.size), run, ink, font, anchor="ls")
            else:
                on.text((x, y), run, ink, font)
            x += font.getlength(run)

    def start(self, text: str, width: int) -> str:
        """As much of it as fits."""
        return text if self.width(text) <= width else self._with_more(text, width)

    def end(self, text: str, width: int) -> str:
        while self.width(text) > width and len(text) > len(_MORE):
            text = _MORE + text[len(_MORE) + 1 :]
        return text

    def wrapped(self, text: str, width: int, most: int) -> list[str]:
        """Between words, and inside one only if it is longer than a line."""
        lines = [""]
        for word in re.findall(r"[^ ]+ *", text):
            fits = self.width(word.rstrip()) <= width
            for piece in [word] if fits else re.findall(r"\\[xuU][0-9a-f]{2,8}|.", word):
                if self.width((lines[-1] + piece).rstrip()) > width:
                    if len(lines) == most:
                        return [*lines[:-1], self._with_more(lines[-1].rstrip(), width)]
                    lines.append("")
                lines[-1] += piece
        return lines

    def _with_more(self, text: str, width: int) -> str:
        while text and self.width(text + _MORE) > width:
            text = text[:-1]
        return text + _MORE

    def _spelled(self, char: str) -> str:
        if unicodedata.category(char) == "Zs":
            return " "
        if (char.isprintable() or char in _JOINERS) and self._font_of(char):
            return char
        self.lacks_some |= char.isprintable()
        return char.encode("unicode_escape").decode()

    def _runs(self, text: str) -> Iterator[tuple[_Font, str]]:
        """Each is shaped as a whole. A space starts none, or Arabic's words would be reordered."""
        font, run = self._fonts[0], ""
        for char in text:
            if not run or char.isalpha() or not self._has(font, char):
                wanted = self._font_of(char) or self._fonts[-1]
                if run and wanted is not font:
                    yield font, run
                    run = ""
                font = wanted
            run += char
        yield font, run

    def _font_of(self, char: str) -> _Font | None:
        return next((font for font in self._fonts if self._has(font, char)), None)


def _has(font: _Font, char: str) -> bool:
    """Pillow does not tell, but a font draws all the characters that it lacks alike."""
    if not isinstance(font, ImageFont.FreeTypeFont):
        return char.isascii()
    return char == " " or _glyph(font, char) != _glyph(font, _IN_NO_FONT)


def _glyph(font: ImageFont.FreeTypeFont, char: str) -> tuple[object, ...]:
    return font.getbbox(char), bytes(font.getmask(char))


def _fonts(size: int, file: Path | None) -> list[_Font]:
    if not features.check_module("freetype2"):  # which a build from source may lack
        if file:
            raise UsageError("this Pillow was built without FreeType, so it cannot use --font")
        return [ImageFont.load_default()]
    fonts: list[_Font] = []
    if file:
        try:
            fonts.append(ImageFont.FreeTypeFont(file, size))
        except OSError as error:
            cure = "give a scalable .ttf, .otf or .ttc file"
            raise UsageError(f"{file} cannot be used as a font ({error}); {cure}") from None
    for name in _SYSTEM_FONTS:
        with suppress(OSError):
            fonts.append(ImageFont.truetype(name, size))
            break
    return [*fonts, ImageFont.load_default(size)]
