"""Streams the entries of the top-level lists in a large JSON object."""

from __future__ import annotations

import codecs
import re
from collections.abc import Callable, Collection, Iterator
from typing import IO, Any

from recstream.convert._files.explorer import Document
from recstream.convert._files.text import not_utf8
from recstream.errors import SourceError

MAX_DEPTH = 32
MAX_TOKEN = 64 << 20  # maximum size of one string, in bytes

_PIECE = 1 << 16
# ijson can crash on an integer of 4,301 digits or more, which Python refuses to parse. Such an
# integer always fills an aligned block of this size in some piece, which is how it is detected.
_DIGITS = 1024
_NOT_FINITE = re.compile(rb"-?(?:NaN|Infinity)")
_UNFINISHED = frozenset(b"-NaNInfinity")
_WORD = re.compile(rb"[\w.+-]+")
_OPENING = frozenset({"start_map", "start_array"})

_Events = Iterator[tuple[str, Any]]


class NotAnObjectError(Exception):
    """The top level of the file is a list or a single value, not an object."""


class _TooDeepError(Exception):
    pass


def entries(
    path: Document, sections: Collection[str], thin: Callable[[bytes], bytes]
) -> Iterator[tuple[str, Any]]:
    """Yields (list name, entry) for each entry of the top-level lists named in `sections`.

    Non-integer numbers are `Decimal`s, because ijson's float mode limits the size of integers. NaN
    and Infinity, which Python writes but JSON does not allow, become None. `thin` may shorten each
    piece of text before it is parsed. A piece can end at any position in the text.
    """
    import ijson

    with path.open("rb") as file:
        # `ijson.items` would need one pass per section, and memory quadratic in the depth.
        events: _Events = ijson.basic_parse(_Text(path, file, thin), buf_size=_PIECE)
        try:
            if next(events)[0] != "start_map":
                raise NotAnObjectError
            for event, key in events:
                if event == "map_key":
                    yield from _section(events, key, key in sections, path)
        except UnicodeDecodeError as error:
            raise not_utf8(path) from error
        except ijson.JSONError as error:
            raise _unsound(path, error) from error
        except ArithmeticError as error:
            raise _too_long(path) from error
        except _TooDeepError:
            raise SourceError(f"{path} is nested more than {MAX_DEPTH} deep") from None


def _section(events: _Events, name: str, wanted: bool, path: Document) -> Iterator[tuple[str, Any]]:
    event, _ = next(events)
    if not wanted or event == "null":
        if event in _OPENING:
            _skip(events, 2)
        return
    if event != "start_array":
        raise SourceError(f'{path}: "{name}" should be a list')
    for event, value in events:
        if event == "end_array":
            return
        yield name, _built(events, event, 3) if event in _OPENING else value


def _built(events: _Events, opening: str, depth: int) -> Any:
    if depth > MAX_DEPTH:
        raise _TooDeepError
    if opening == "start_array":
        items = []
        for event, value in events:
            if event == "end_array":
                break
            items.append(_built(events, event, depth + 1) if event in _OPENING else value)
        return items
    members = {}
    for _, key in events:
        if key is None:
            break
        event, value = next(events)
        members[key] = _built(events, event, depth + 1) if event in _OPENING else value
    return members


def _skip(events: _Events, depth: int) -> None:
    if depth > MAX_DEPTH:
        raise _TooDeepError
    for event, _ in events:
        if event in _OPENING:
            _skip(events, depth + 1)
        elif event in ("end_map", "end_array"):
            return


def _too_long(path: Document) -> SourceError:
    return SourceError(f"{path} has a number that is too long to read")


def _unsound(path: Document, error: Exception) -> SourceError:
    """Converts an ijson error. Its compiled and pure-Python parsers use different wording."""
    message = error.args[0] if error.args else ""
    text = message.decode(errors="replace") if isinstance(message, bytes) else str(message)
    cause, _, rest = text.partition("\n")
    if "UTF8" in cause or isinstance(message, UnicodeDecodeError):
        return not_utf8(path)
    if "EOF" in cause or "Incomplete" in cause:
        return SourceError(f"{path} ends before its JSON does: it is empty, or was cut short")
    near = " ".join(rest.partition("(right here)")[0].split())
    where = f", near: {near}" if near else ""
    return SourceError(f"{path} is not valid JSON ({cause.rstrip('.')}){where}")


class _Text:
    """Presents the file as strict JSON: removes the byte order mark, and replaces NaN with null."""

    def __init__(self, path: Document, file: IO[bytes], thin: Callable[[bytes], bytes]) -> None:
        start = file.read(4)
        if b"\0" in start:
            raise not_utf8(path)
        file.seek(3 if start.startswith(codecs.BOM_UTF8) else 0)
        self._path = path
        self._file = file
        self._thin = thin
        self._quotes = 0  # an odd count means that the next piece starts inside a string

    def read(self, size: int) -> bytes:
        """Reads more text.

        Returns a long token in one call, since the parser rescans after each.
        """
        pieces, length = [self._piece(size)], 0
        while self._is_inside_a_token(pieces[-1]):
            if (length := length + len(pieces[-1])) > MAX_TOKEN:
                raise SourceError(
                    f"{self._path} has a string of over {MAX_TOKEN >> 20} MiB, at byte "
                    f"{self._file.tell():,}; remove it, or close its quote"
                )
            pieces.append(self._piece(size))
        return b"".join(pieces)

    def _is_inside_a_token(self, latest: bytes) -> bool:
        if self._quotes % 2:
            return bool(latest) and b'"' not in _without_escapes(latest)
        return _WORD.fullmatch(latest) is not None

    def _piece(self, size: int) -> bytes:
        """Reads a piece that does not end inside NaN, Infinity or an escape sequence."""
        piece = self._file.read(size)
        for _ in range(len("-Infinity")):
            if piece and piece[-1] in _UNFINISHED:
                piece += self._file.read(1)
        if (len(piece) - len(piece.rstrip(b"\\"))) % 2:
            piece += self._file.read(1)
        return self._finite(self._thin(piece))

    def _finite(self, piece: bytes) -> bytes:
        plain = _without_escapes(piece)
        for at in range(0, len(plain) - _DIGITS + 1, _DIGITS):
            is_digits = plain[at : at + _DIGITS].isdigit()
            if is_digits and not (self._quotes + plain.count(b'"', 0, at)) % 2:
                raise _too_long(self._path)
        counted = 0

        def outside_strings(match: re.Match[bytes]) -> bytes:
            nonlocal counted
            self._quotes += plain.count(b'"', counted, match.start())
            counted = match.start()
            return match[0] if self._quotes % 2 else b"null"

        if b"NaN" in piece or b"Infinity" in piece:
            piece = _NOT_FINITE.sub(outside_strings, piece)
        self._quotes += plain.count(b'"', counted)
        return piece


def _without_escapes(piece: bytes) -> bytes:
    """Blanks out escaped quotes and backslashes, keeping the length.

    Every remaining quote starts or ends a string.
    """
    return piece.replace(b"\\\\", b"__").replace(b'\\"', b"__") if b"\\" in piece else piece
