"""The Object Detection API's label map: `item { id: 1 name: "cat" }`, repeated."""

from __future__ import annotations

import codecs
import re
from collections.abc import Iterable, Iterator, Mapping

from recstream.convert._files.explorer import Document
from recstream.errors import SourceError

FILE_NAME = "label_map.pbtxt"

_OPENING = re.compile(r"item\s*:?\s*\{")
# An escaped quote cannot start a string. Otherwise an unclosed string would be scanned again from
# each of its escaped quotes.
_TOKEN = re.compile(
    r"""#.*|(?<!\\)(?:"[^"\\]*(?:\\.[^"\\]*)*"|'[^'\\]*(?:\\.[^'\\]*)*')|[\w.+-]+|[^\s:,;]"""
)
_ESCAPES = re.compile(r"""(?:\\(?:[0-3]?[0-7]{1,2}|x[0-9a-fA-F]{2}|[abfnrtv\\'"]))+""")

Line = tuple[int, str]


def label_map(ids: Mapping[str, int]) -> bytes:
    items = []
    for name, id_ in sorted(ids.items(), key=lambda item: item[1]):
        text = name.encode("utf-8", "surrogateescape")
        text = re.sub(rb'[\x00-\x1f"\\\x7f]', lambda match: b"\\%03o" % match[0][0], text)
        items.append(b'item {\n  id: %d\n  name: "%s"\n}\n' % (id_, text))
    return b"".join(items)


def is_label_map(lines: Iterable[Line]) -> bool:
    text = " ".join(line for _, line in lines if not line.startswith("#"))
    return _OPENING.match(text) is not None


def read_label_map(path: Document, lines: Iterable[Line]) -> Iterator[tuple[int, str, int]]:
    """Yields each item's line number, name and id. Other fields are ignored."""
    tokens = (
        (number, token)
        for number, line in lines
        for token in _TOKEN.findall(line)
        if not token.startswith("#")
    )
    for number, token in tokens:
        place = f"{path}, line {number}"
        if token != "item" or next(tokens, (0, ""))[1] != "{":
            raise SourceError(f"{place}: expected 'item {{' but found {token!r}")
        fields = _fields((token for _, token in tokens), place)
        name, id_ = fields.get("name", ""), fields.get("id", "")
        if len(name) < 3 or name[0] not in "\"'":
            raise SourceError(f'{place}: the item needs a name in straight quotes, as name: "cat"')
        if not re.fullmatch(r"[0-9]{1,18}", id_):
            raise SourceError(f"{place}: the item {name} needs an id of 0 or more, as id: 1")
        yield number, _ESCAPES.sub(_unescape, name[1:-1]), int(id_)


def _fields(tokens: Iterator[str], place: str) -> dict[str, str]:
    """Returns an item's top-level fields. Consumes `tokens` up to the item's closing brace."""
    fields: dict[str, str] = {}
    depth, key = 1, ""
    for token in tokens:
        if token in ("{", "[", "}", "]"):
            depth += 1 if token in "{[" else -1
            key = ""
            if depth == 0:
                return fields
        elif depth == 1 and not key:
            key = token
        elif depth == 1:
            if key in ("id", "name") and key in fields:
                raise SourceError(f"{place}: the item has more than one {key}")
            fields[key], key = token, ""
    raise SourceError(f"{place}: the item has no closing brace")


def _unescape(run: re.Match[str]) -> str:
    """Decodes a run of escapes. Protobuf escapes bytes, so several may form one UTF-8 character."""
    data = codecs.decode(run[0], "unicode_escape").encode("latin-1")
    return data.decode("utf-8", "surrogateescape")
