"""Assigns each input to a split. The engine calls this dealing."""

from __future__ import annotations

import hashlib
import math
import os
import re
from array import array
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal
from typing import Any

import numpy as np
from numpy.typing import NDArray

from recstream._io.sorter import Keys, scattered, seeded
from recstream._message import Option, spelled
from recstream._wording import suggestion
from recstream.convert._engine.order import Indexes
from recstream.convert._engine.source import Source, Strata
from recstream.convert._engine.splits import Splitting
from recstream.convert._report import some
from recstream.errors import SourceError, UsageError

# The index of each input's split, in the order in which the user listed the splits.
Dealt = NDArray[np.int8]
NOWHERE = -1

_OF_CLASSES = re.compile(r"(.*/)?(labels?|class(es)?|targets?|y)(_[a-z]+)?", re.IGNORECASE)
_FRACTION = re.compile(r"[+-]?[0-9]*\.0*[1-9][0-9]*(e[+-]?[0-9]+)?")
_AT_ONCE = 1 << 16


class Dealer:
    """Deals inputs by a pseudo-random key, derived from the seed and the input's name or group."""

    def __init__(self, source: Source, splitting: Splitting) -> None:
        self._splitting = splitting
        self.strata = (source.strata() or _strata_by_column(source)) if splitting.stratify else None
        self._keys = np.empty(source.count or 0, np.uint64)
        self._secrets, done = seeded(splitting.seed, 2), 0
        for words in _words(source, splitting):
            self._keys[done : done + len(words)] = scattered(words, self._secrets)
            done += len(words)
        # Sort the splits by name, so that the order in which the user lists them has no effect.
        names = list(splitting.shares)
        self._splits = np.array(sorted(range(len(names)), key=names.__getitem__), np.int8)
        self._shares = [splitting.shares[names[split]] for split in self._splits]

    def deal(self, inputs: Indexes, had: Sequence[Counter[str]]) -> Dealt:
        """Returns each input's split. `had` has the class counts that each split already has."""
        if self.strata is None:
            return self._by_share(self._keys[inputs])
        numbers, dealt = self.strata.numbers[inputs], np.empty(len(inputs), np.int8)
        order = np.lexsort((self._keys[inputs], numbers))
        for run in (
            np.split(order, np.flatnonzero(np.diff(numbers[order])) + 1) if len(order) else ()
        ):
            name = self.strata.names[int(numbers[run[0]])]
            counts = _filled(self._shares, [had[split][name] for split in self._splits], len(run))
            dealt[run] = np.repeat(self._splits, counts)
        # A file that is listed twice goes to one split.
        _, firsts, same = np.unique(self._keys[inputs], return_index=True, return_inverse=True)
        return dealt[firsts[same]]

    def deal_rows(self, file: str, rows: range) -> Dealt:
        """Returns the split of each of `rows` in the named file. The total need not be known."""
        return self._by_share(scattered(_of_rows(self._splitting, file, rows), self._secrets))

    def _by_share(self, keys: Keys) -> Dealt:
        bounds = [int(min(bound, 1) * (2**53 - 1)) << 11 for bound in np.cumsum(self._shares)[:-1]]
        return self._splits[np.searchsorted(np.array(bounds, np.uint64), keys)]


def _filled(shares: list[float], had: list[int], new: int) -> list[int]:
    """Returns how many of `new` inputs each split gets.

    Each input goes to the split that is furthest below its share. The other splits therefore get
    the same numbers if one split has already received its inputs, as happens after a kill.
    """
    whole = sum(had) + new
    lacks = [round(share * whole - count, 6) for share, count in zip(shares, had, strict=True)]

    def down_to(level: int) -> list[int]:
        return [max(0, math.ceil(lack - level)) for lack in lacks]

    low, level = -1, whole + 1  # search for the lowest level that `new` inputs can reach
    while level - low > 1:
        middle = (low + level) // 2
        low, level = (low, middle) if sum(down_to(middle)) <= new else (middle, level)
    counts = down_to(level)
    for _ in range(new - sum(counts)):
        counts[max(range(len(lacks)), key=lambda n: round(lacks[n] - counts[n], 6))] += 1
    return counts


def _words(source: Source, splitting: Splitting) -> Iterator[Keys]:
    """Yields a 64-bit number for each input. The inputs of a group get the same number."""
    by_pattern = splitting.group_pattern is not None
    if column := splitting.group_by or (by_pattern and source.file_column):
        texts: Iterable[str] = _texts(source, column, Option("group_by"))
    elif source.files:
        texts = map(os.fsdecode, source.files)
    else:
        for file in source.origins:
            for start in range(0, file.rows, _AT_ONCE):
                yield _of_rows(splitting, file.name, range(file.rows)[start : start + _AT_ONCE])
        return
    if by_pattern:
        texts = (text and splitting.group_in(text) for text in texts)
    yield _hashed(texts)


def _of_rows(splitting: Splitting, file: str, rows: range) -> Keys:
    by_pattern = splitting.group_pattern is not None
    word = _hashed([splitting.group_in(file) if by_pattern else file])
    return word + np.arange(rows.start, rows.stop, dtype=np.uint64) * np.uint64(not by_pattern)


def _hashed(texts: Iterable[str]) -> Keys:
    words = bytearray()
    for text in texts:
        words += hashlib.blake2b(text.encode("utf-8", "surrogatepass"), digest_size=8).digest()
    return np.frombuffer(words, "<u8")


def _texts(source: Source, column: str, option: Option) -> Iterator[str]:
    if column not in source.columns:
        if not source.columns:
            cure = spelled("; to group files by their names, use {group_pattern=REGEX}")
            raise UsageError("this source has no column " + repr(column) + " for " + option + cure)
        hint = suggestion(column, source.columns) or f" (it has {some(source.columns)})"
        raise UsageError(f"the source has no column {column!r}{hint}; give one to " + option)
    for index, value in enumerate(source.columns[column]()):
        if (text := _text(value)) is None:
            raise SourceError(
                f"input {index:,} of the source has no single value in {column!r}, which "
                + option
                + " needs; fill it in"
            )
        yield text


def _text(value: Any) -> str | None:
    """Returns a value as text that is the same in every format, or None if it is not a scalar.

    The text is empty for a row that is a bad input anyway.
    """
    if isinstance(value, np.ndarray) and value.size == 1:
        value = value.item()
    if isinstance(value, bytes):
        value = value.decode("utf-8", "surrogateescape")
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return str(value).strip() if isinstance(value, (str, int, float, Decimal)) else None


def _strata_by_column(source: Source) -> Strata:
    named = [name for name in source.columns if _OF_CLASSES.fullmatch(name)]
    if len(named) != 1:
        has = f"there are several: {some(named)}" if named else "this source has none"
        raise UsageError(
            Option("stratify") + " needs the inputs' classes, such as one column that is named "
            f"label, class, target or y, and {has}; rename a column, or leave the option out"
        )
    met: dict[str, int] = {}
    texts = _texts(source, named[0], Option("stratify"))
    numbers = array("q", (met.setdefault(text, len(met)) for text in texts))
    if fraction := next(filter(_FRACTION.fullmatch, met), None):
        problem = (
            f" needs classes, and {named[0]!r} has fractions, such as {fraction}; drop that option"
        )
        raise UsageError(Option("stratify") + problem)
    return Strata(np.asarray(numbers), dict(enumerate(met)))
