"""Infers the type of a CSV column. pyarrow's own inference would turn 007 into 7."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from recstream._wording import preview
from recstream.convert._table.cells import ABSENT, MAYBE_THOUSANDS, NUMBER, SPACES
from recstream.convert._table.reading.rows import Mask, Numbers, as_mask
from recstream.convert._table.storing.column_types import ARROW_TYPES, ColumnType

_INTEGER = r"-?(?:0|[1-9][0-9]{0,18})"
_MOST_DIGITS = 15  # the decimal digits that a float64 preserves
# Codes that look like numbers: leading zeros, a telephone number's plus sign, or too many digits.
_CODE = r"[+-]?(?:0[0-9]|[0-9]{16}).*|\+[0-9]+"
# A number with a currency or unit sign, brackets, or thousands separators.
_SIGNS = r"[^\pL\pN_]{0,3}"
_FORMATTED = rf"{_SIGNS}\p{{Nd}}[\p{{Nd}}.,'{SPACES}]{{0,30}}{_SIGNS}"
_PADDED = rf"(?s:{_SIGNS}0\p{{Nd}}.*)"
_PLUS, _MINUS, _ZERO = b"+-0"


class TextColumnType(ColumnType):
    """The type of a CSV column. In a text column, an empty cell is an empty string."""

    def __init__(self) -> None:
        super().__init__()
        self._texts = 0  # the number of cells that do not resemble a quantity
        self._first_text: tuple[int, str] | None = None
        self._is_plain = True  # every cell is empty, or a number that pyarrow can cast directly

    def see(self, cells: pa.Array, lines: Numbers) -> None:
        if 2 * self._texts > self.filled:  # the column is mostly text, so its type is decided
            return
        if not (is_filled := np.diff(_offsets(cells)) > 0).all():
            cells, lines = cells.filter(pa.array(is_filled)), lines[is_filled]
        if not len(cells):
            return
        if (values := _plain_numbers(cells)) is None:
            self._is_plain = False
            self._see_any(pc.utf8_trim(cells, SPACES), lines)
            return
        self.filled += len(cells)
        self.see_numbers(values)
        if values.type == pa.float64():
            self._see_marks(cells, lines, ".")

    def has_gaps(self, rows: int) -> bool:
        return self.kind is not str and super().has_gaps(rows)

    def values(self, cells: pa.Array) -> pa.Array:
        if self.kind is str:
            return cells
        if self._is_plain:
            is_absent = pc.equal(cells, "")
        else:
            cells = pc.ascii_lower(pc.utf8_trim(cells, SPACES))
            is_absent = pc.is_in(cells, pa.array(ABSENT))
        if is_absent.true_count:
            cells = pc.if_else(is_absent, pa.scalar(None, pa.string()), cells)
        if self.kind is float and not self._is_plain:
            return _floats(cells)
        return cells.cast(ARROW_TYPES[self.kind])

    def note(self, place: Callable[[int], str]) -> str | None:
        if self._first_text and 2 * self._texts <= self.filled:
            line, text = self._first_text
            return f"{place(line)} has {preview(text)}; for numbers, write them in plain digits"
        return None

    def _see_any(self, texts: pa.Array, lines: Numbers) -> None:
        """Classifies arbitrary cells. Each rule sees only the cells that earlier rules left."""
        words = pc.ascii_lower(texts)
        is_absent = as_mask(pc.is_in(words, pa.array(ABSENT)))
        self.filled += len(texts) - int(is_absent.sum())
        if (is_truth := as_mask(pc.is_in(words, pa.array(["true", "false"])))).any():
            self.kinds.add(bool)
        left = np.flatnonzero(~is_absent & ~is_truth)

        is_integer = _match(some := words.take(left), _INTEGER)
        if is_integer.any():
            bounds = pc.min_max(some.filter(pa.array(is_integer)).cast(pa.decimal128(19)))
            self.see_integers([int(bound.as_py()) for bound in bounds.values()])
        left = left[~is_integer]

        is_number = _match(some := words.take(left), NUMBER)
        is_float = is_number & ~_match(some, _CODE)
        values = _floats(some := some.filter(pa.array(is_float)))
        fits = ~as_mask(pc.is_inf(values)) | as_mask(pc.match_substring(some, "n"))
        is_float[is_float] = fits
        self.see_numbers(values.filter(pa.array(fits)))
        self._see_marks(texts.take(left[is_float]), lines[left[is_float]], ".,")
        left, is_number = left[~is_float], is_number[~is_float]

        if len(left):
            some = texts.take(left)
            self.kinds.add(str)
            self._texts += int(
                (is_number | ~_match(some, _FORMATTED) | _match(some, _PADDED)).sum()
            )
            self._first_text = self._first_text or (int(lines[left[0]]), some[0].as_py())

    def _see_marks(self, numbers: pa.Array, lines: Numbers, marks: str) -> None:
        """Records the first certain and the first ambiguous use of each decimal mark."""
        for mark in marks:
            if not len(lines) or self.marks.is_sure(mark, int(lines[0])):
                continue
            rows = np.flatnonzero(as_mask(pc.match_substring(numbers, mark)))
            is_doubtful = _match(numbers.take(rows), MAYBE_THOUSANDS)
            for row in sorted([*rows[is_doubtful][:1], *rows[~is_doubtful][:1]]):
                self.marks.see(numbers[int(row)].as_py(), int(lines[row]))


def _plain_numbers(cells: pa.Array) -> pa.Array | None:
    """Fast path: parses non-empty cells if their bytes show that all are plain numbers.

    Returns None if any cell might not be a plain number.
    """
    offsets = _offsets(cells)
    text = bytes(memoryview(cells.buffers()[2])[offsets[0] : offsets[-1]])
    if (others := text.translate(None, b"0123456789-")).translate(None, b".eE+"):
        return None
    data, offsets = np.frombuffer(text + b"  ", np.uint8), offsets - offsets[0]
    starts, ends = offsets[:-1], offsets[1:]
    if _MINUS in text or _PLUS in others:
        if ((firsts := data.take(starts)) == _PLUS).any():
            return None
        starts = starts + (firsts == _MINUS)
    zeros = np.flatnonzero(data.take(starts) == _ZERO)
    if _have_digit(data, starts.take(zeros) + 1, ends.take(zeros)).any():
        return None
    long = np.flatnonzero(ends - starts > _MOST_DIGITS) if others else zeros[:0]
    for digit in range(_MOST_DIGITS + 1):
        if len(long):
            long = long[_have_digit(data, starts.take(long) + digit, ends.take(long))]
    try:
        values = cells.cast(pa.float64() if others else pa.int64())
    except pa.ArrowInvalid:
        return None
    return None if len(long) or (others and np.isinf(values.to_numpy()).any()) else values


def _have_digit(data: np.ndarray, places: Numbers, ends: Numbers) -> Mask:
    return np.asarray((data.take(places) - np.uint8(_ZERO) < 10) & (places < ends))


def _offsets(cells: pa.Array) -> Numbers:
    return np.frombuffer(cells.buffers()[1], np.int32, len(cells) + 1, 4 * cells.offset)


def _floats(numbers: pa.Array) -> pa.Array:
    return pc.replace_substring(pc.ascii_ltrim(numbers, "+"), ",", ".").cast(pa.float64())


def _match(texts: pa.Array, pattern: str) -> Mask:
    return as_mask(pc.match_substring_regex(texts, rf"^(?:{pattern})$"))
