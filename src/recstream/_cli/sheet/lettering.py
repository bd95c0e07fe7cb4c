"""Measures, wraps and draws text in any script that one of the available fonts covers."""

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

# Common fonts on Linux, macOS and Windows. Pillow's own font has no accented letters.
_SYSTEM_FONTS = ("DejaVuSans.ttf", "Arial Unicode.ttf", "arial.ttf")
_IN_NO_FONT = "\U0010ffff"
_JOINERS = "\u200c\u200d"  # invisible, but part of the spelling in Persian and in Indic scripts
_MORE = "..."


class Lettering:
    """Draws text at one size. Fonts are tried in order: the user's, the system's, then Pillow's."""

    def __init__(self, size: int, file: Path | None = None) -> None:
        self.size = size
        self._fonts = _fonts(size, file)
        self._has = cache(_has)
        self.lacks_some = False  # whether a printable character was escaped for lack of a font

    def drawable(self, text: str) -> str:
        """Returns `text` with escapes for control characters and characters that no font has."""
        return "".join(map(self._spelled, unicodedata.normalize("NFC", text)))

    def width(self, text: str) -> float:
        """Returns the width in pixels. Like the methods below, it expects text from `drawable`."""
        return sum(font.getlength(run) for font, run in self._runs(text))

    def draw(self, on: ImageDraw.ImageDraw, x: float, y: float, text: str, ink: Colour) -> None:
        """Draws text with its top left corner at (x, y). All fonts share one baseline."""
        for font, run in self._runs(text):
            if isinstance(font, ImageFont.FreeTypeFont):
                on.text((x, y + self.size), run, ink, font, anchor="ls")
            else:
                on.text((x, y), run, ink, font)
            x += font.getlength(run)

    def start(self, text: str, width: int) -> str:
        """Returns the start of `text` that fits in `width`, with "..." if it was truncated."""
        return text if self.width(text) <= width else self._with_more(text, width)

    def end(self, text: str, width: int) -> str:
        while self.width(text) > width and len(text) > len(_MORE):
            text = _MORE + text[len(_MORE) + 1 :]
        return text

    def wrapped(self, text: str, width: int, most: int) -> list[str]:
        """Wraps text into at most `most` lines.

        A word is split only if it is longer than a line.
        """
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
        """Splits text into runs that use one font. Each run is shaped as a unit.

        A space never starts a new run, because that would reorder Arabic words.
        """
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
    """Whether the font has a glyph for `char`.

    Pillow has no API for this, but a font draws all missing characters with the same glyph.
    """
    if not isinstance(font, ImageFont.FreeTypeFont):
        return char.isascii()
    return char == " " or _glyph(font, char) != _glyph(font, _IN_NO_FONT)


def _glyph(font: ImageFont.FreeTypeFont, char: str) -> tuple[object, ...]:
    return font.getbbox(char), bytes(font.getmask(char))


def _fonts(size: int, file: Path | None) -> list[_Font]:
    if not features.check_module("freetype2"):  # a build from source may not have it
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
