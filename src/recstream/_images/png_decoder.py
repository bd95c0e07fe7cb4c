"""Checking and decoding PNG.

Pillow would not do: it skips the checksums of the pixel data, accepts files that libpng refuses,
and drops half of each 16-bit colour sample.
"""

from __future__ import annotations

import zlib
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from recstream._core.png import join_idat, unfilter_rows
from recstream._failures import BadValue
from recstream._images.picture import Header, Pixels, Storable, damaged
from recstream._images.png_chunks import PALETTE, SAMPLES, read_png_info

_BAND_SIZE = 1 << 20
_INFLATER_COST = 128 << 10
_LAST_FILTER = 4
_FULL_WINDOW = 32 << 10
_LIBPNG_READ_SIZE = 8 << 10
# Each pass's first row and column, and its steps between rows and between columns.
_ADAM7 = (
    (0, 0, 8, 8),
    (0, 4, 8, 8),
    (4, 0, 8, 4),
    (0, 2, 4, 4),
    (2, 0, 4, 2),
    (0, 1, 2, 2),
    (1, 0, 2, 1),
)


class _Band(NamedTuple):
    """Consecutive lines of one pass, still filtered."""

    lines: Pixels
    rows: range  # where their pixels belong in the image
    columns: range
    starts_pass: bool


class Png(Storable):
    """A PNG of any depth, colour type and interlacing."""

    def __init__(self, data: bytes) -> None:
        self.data = data
        self._info = info = read_png_info(data)
        self._samples = SAMPLES[info.colour]
        indexed, transparent = info.colour == PALETTE, bool(info.transparency)
        self.header = Header(
            "PNG",
            info.height,
            info.width,
            3 + transparent if indexed else self._samples,
            depth=max(info.bits, 8),
            orientation=info.orientation,
            keyed=transparent and not indexed,
            losses=("first frame kept",) if info.animated else (),
        )

    def verify(self) -> None:
        for _ in self._bands():
            pass

    def verify_cost(self) -> int:
        # The joined data and the inflater's copy of it; a band in use and the next.
        return 2 * self._info.idat_size + 3 * self._band_cost() + _INFLATER_COST

    def decode(self, shrink: int = 1, grey: bool = False) -> Pixels:
        info = self._info
        samples = self._read_samples()
        if info.colour == PALETTE:
            return self._look_up(samples[..., 0])
        largest = (1 << info.bits) - 1
        if self.header.keyed:
            key = np.frombuffer(info.transparency, ">u2") & largest
            alpha = (samples != key).any(axis=2, keepdims=True).astype(samples.dtype)
            alpha *= largest
            samples = np.concatenate([samples, alpha], axis=2)
        if info.bits < 8:
            samples *= 255 // largest
        return samples

    def indexes(self) -> Pixels:
        """The numbers of a grey or palette PNG as they are, neither scaled nor looked up."""
        if self._samples > 1:
            raise BadValue(
                "the PNG has colours or alpha, not class indexes; save it as grey or with a palette"
            )
        return self._read_samples()

    def decode_cost(self, shrink: int = 1) -> int:
        header = self.header
        per_pixel = self._samples * header.depth // 8
        if self._info.colour == PALETTE:
            per_pixel += 8 + header.channels  # NumPy widens the indexes
        elif header.keyed:
            per_pixel += per_pixel + 8
        unpacking = self._band_cost() * (2 + 16 // self._info.bits)
        return self.verify_cost() + unpacking + header.height * header.width * per_pixel

    def _read_samples(self) -> Pixels:
        """The file's own numbers, such as palette indexes, one to an element."""
        info = self._info
        dtype = np.uint16 if info.bits == 16 else np.uint8
        out = np.empty((info.height, info.width, self._samples), dtype)
        step = max(1, self._samples * info.bits // 8)
        for band in self._bands():
            rows = np.empty((len(band.rows), band.lines.shape[1] - 1), np.uint8)
            if band.starts_pass:
                above = np.zeros(rows.shape[1], np.uint8)
            unfilter_rows(band.lines, above, step, rows)
            above = rows[-1]
            place = out[_as_slice(band.rows), _as_slice(band.columns)]
            place[...] = _unpack(rows, info.bits, len(band.columns)).reshape(place.shape)
        return out

    def _look_up(self, indexes: Pixels) -> Pixels:
        palette, alpha = self._info.palette, self._info.transparency
        table = np.empty((256, self.header.channels), np.uint8)
        # As in libpng, an index past the palette's end is opaque black.
        table[:, :3] = np.frombuffer(palette.ljust(768, b"\0"), np.uint8).reshape(256, 3)
        if alpha:
            table[:, 3] = np.frombuffer(alpha.ljust(256, b"\xff"), np.uint8)
        return table.take(indexes, axis=0)

    def _bands(self) -> Iterator[_Band]:
        """Inflates the pixel data a band at a time, and checks all that can be wrong with it."""
        from isal import igzip_lib

        info = self._info
        if info.fault:
            raise damaged("PNG", info.fault)
        stream = np.empty(info.idat_size, np.uint8)
        if not join_idat(self.data, info.idat_start, stream):
            raise damaged("PNG", "its pixel data fails its checksum")
        self._check_window(stream.data)
        inflater = igzip_lib.IgzipDecompressor(igzip_lib.DECOMP_ZLIB)
        unread = stream.data

        def inflate(size: int) -> bytes:
            nonlocal unread
            given, unread = unread, memoryview(b"")
            try:
                return b"" if inflater.eof else inflater.decompress(given, size)
            except igzip_lib.IsalError as error:  # type: ignore[misc]
                raise damaged("PNG", "its pixel data does not inflate") from error

        for top, left, down, across in _ADAM7 if info.interlaced else ((0, 0, 1, 1),):
            rows, columns = range(top, info.height, down), range(left, info.width, across)
            line_size = self._line_size(len(columns))
            count = max(1, _BAND_SIZE // line_size)
            for first in range(0, len(rows) if columns else 0, count):
                some = rows[first : first + count]
                inflated = inflate(len(some) * line_size)
                if len(inflated) < len(some) * line_size:
                    raise damaged("PNG", "its pixel data ends early")
                if max(inflated[::line_size]) > _LAST_FILTER:
                    raise damaged("PNG", "a row has an unknown filter")
                lines = np.frombuffer(inflated, np.uint8).reshape(-1, line_size)
                yield _Band(lines, some, columns, first == 0)

        # Surplus data is harmless, but the stream's own checksum comes after it.
        while inflate(self._band_cost()):
            pass
        if not inflater.eof:
            raise damaged("PNG", "its pixel data ends early")

    def _check_window(self, stream: memoryview) -> None:
        """Holds the stream to the window that it declares, as libpng does and ISA-L does not."""
        window = 256 << (stream[0] >> 4) if stream else _FULL_WINDOW
        line_size = self._line_size(self._info.width)
        if window == _FULL_WINDOW or line_size * self._info.height <= window < _FULL_WINDOW:
            return
        inflater = zlib.decompressobj(0)
        try:
            for start in range(0, len(stream), _LIBPNG_READ_SIZE):
                unread = bytes(stream[start : start + _LIBPNG_READ_SIZE])
                while unread and not inflater.eof:
                    # A line at a time, since zlib lets a match reach all of one call's output.
                    inflater.decompress(unread, line_size)
                    unread = inflater.unconsumed_tail
        except zlib.error as error:
            raise damaged("PNG", "its pixel data does not inflate") from error

    def _line_size(self, width: int) -> int:
        return 1 + (width * self._samples * self._info.bits + 7) // 8

    def _band_cost(self) -> int:
        line_size = self._line_size(self._info.width)
        return min(max(_BAND_SIZE, line_size), line_size * self._info.height)


def _as_slice(steps: range) -> slice:
    return slice(steps.start, steps.stop, steps.step)


def _unpack(rows: Pixels, bits: int, width: int) -> Pixels:
    if bits >= 8:
        return rows.view(">u2") if bits == 16 else rows
    per_byte = 8 // bits
    samples = np.empty((len(rows), rows.shape[1] * per_byte), np.uint8)
    for place in range(per_byte):
        np.right_shift(rows, 8 - bits * (place + 1), out=samples[:, place::per_byte])
    samples &= (1 << bits) - 1
    return samples[:, :width]
