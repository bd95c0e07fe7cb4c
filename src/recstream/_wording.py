"""Formats values, names and counts for messages, briefly and safely for a terminal."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterable, Iterator, Mapping, Sized
from itertools import islice
from typing import TypeVar, cast

from recstream._message import Message, ending, reworded

_Text = TypeVar("_Text")

_PREVIEW_LENGTH = 40
_LONGEST_TEXT = 4096  # so that no path that Linux can open is shortened
_MOST_COMPARED = 100
_MOST_SLIPS = 8
_LONGEST_MISTYPED = 64
_TYPED = "abcdefghijklmnopqrstuvwxyz0123456789 _-"


def printable(text: str) -> str:
    """Returns `text` with control characters and other unprintable characters escaped."""
    return text if text.isprintable() else reworded(text, _spelled_out)


def _spelled_out(part: str) -> str | None:
    if isinstance(part, Message):
        return None
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in part)


def shortened(text: _Text) -> _Text:
    """Removes the middle of very long text. The end is kept for its advice or file name."""
    if not isinstance(text, str) or len(text) <= _LONGEST_TEXT:
        return text
    kept = _LONGEST_TEXT // 8
    gap = f"...({len(text) - 2 * kept:,} more characters)..."
    return cast(_Text, text[:kept] + gap + ending(text, kept))


def preview(value: object) -> str:
    """Describes `value` briefly. It is fast for values of any size, and is deterministic."""
    if isinstance(value, os.PathLike):
        value = os.fspath(value)
    if isinstance(value, (str, bytes, bytearray)):
        text = repr(value[:_PREVIEW_LENGTH])
        return text + "..." if len(value) > _PREVIEW_LENGTH else text
    if isinstance(value, int) and value.bit_length() > 128:
        return f"an integer of {value.bit_length()} bits"
    if value is None or isinstance(value, (int, float, complex)):
        return str(value)
    if hasattr(value, "dtype") and hasattr(value, "shape"):
        if value.shape == ():
            return str(value)[:_PREVIEW_LENGTH]
        return f"an array of {value.dtype} with shape {tuple(value.shape)}"
    kind = type(value).__name__
    if isinstance(value, (list, tuple, set, Mapping)) and isinstance(value, Sized):
        return f"a {kind} of length {len(value)}"
    return f"an object of type {kind}"


def first_few(names: Collection[str | bytes], most: int = 8) -> str:
    """Joins the first `most` names with commas, and adds "..." if there are more."""
    shown = ", ".join(map(os.fsdecode, islice(names, most)))
    return shown + ", ..." if len(names) > most else shown


def counted(count: int, noun: str) -> str:
    """Returns a count with its noun, as in "1 image" and "1,200 images"."""
    plural = noun + ("es" if noun.endswith(("x", "s")) else "s")
    return f"{count:,} {noun if count == 1 else plural}"


def suggestion(word: str, known: Iterable[str]) -> str:
    """Returns a "did you mean" clause for the entry of `known` nearest to `word`, or "".

    If there are many entries, only simple typos are looked up, so that the cost does not depend on
    the size of a mapping.
    """
    import difflib

    names = known if isinstance(known, Mapping) else dict.fromkeys(known)
    if len(names) > _MOST_COMPARED:
        slips = _slips(word) if len(word) <= _LONGEST_MISTYPED else ()
        names = dict.fromkeys(islice(filter(names.__contains__, slips), _MOST_SLIPS))
    by_folded = {name[:200].casefold(): name for name in names}
    nearest = difflib.get_close_matches(word[:200].casefold(), by_folded, n=1)
    return f" (did you mean {by_folded[nearest[0]]!r}?)" if nearest else ""


def _slips(word: str) -> Iterator[str]:
    """Yields variants of `word` that differ in case, spacing or one key, likeliest first."""
    yield from (word.strip(), word.lower(), word.upper(), word.capitalize(), word.title())
    yield from (word.replace(" ", "_"), word.replace("_", " "))
    cuts = [(word[:at], word[at:]) for at in range(len(word), -1, -1)]
    for head, tail in cuts:
        yield from (head + tail[1:], head + tail[1:2] + tail[:1] + tail[2:])
    for head, tail in cuts:
        for key in _TYPED:
            yield from (head + key + tail, head + key + tail[1:])
