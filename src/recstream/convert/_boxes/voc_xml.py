"""Reads one Pascal VOC XML file. ImageNet's box files use the same format."""

from __future__ import annotations

import json
import math
import re
from pathlib import Path
from typing import NamedTuple
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from recstream._failures import machine_failure
from recstream._fields.box_forms import LAYOUTS
from recstream._fields.boxes import SIDES
from recstream._wording import preview
from recstream.convert._boxes.placing import Corners, Size
from recstream.convert._classes.names import clean
from recstream.convert._files.explorer import Document

LARGEST = 8_000_000  # bytes; enough for about 30,000 objects

_DECLARED = re.compile(rb"""\s*<\?xml[^>]{0,80}?encoding\s*=\s*["']([\w.-]{1,40})["']""")
_WIDE = re.compile(r"utf-?(16|32).*|unicode|ucs-?2", re.IGNORECASE)
# A comma before exactly three digits could be a thousands separator, so it does not match.
_DECIMAL_COMMA = re.compile(r"-?[0-9]+,(?![0-9]{3}\Z)[0-9]+")
_WHOLE = re.compile(r"(-?[0-9]{1,9})(?:\.0*)?")
_FLAGS = {"": 0, "unspecified": 0, "false": 0, "no": 0, "true": 1, "yes": 1}


class Malformed(Exception):
    """The file cannot be used. The message gives the reason, and the caller adds the file name."""


class Object(NamedTuple):
    name: str  # empty if the object has no name
    corners: Corners | None  # a missing or non-numeric side is NaN
    difficult: int
    truncated: int
    pose: str
    angle: float = 0  # rotation about the box's centre, in degrees


class Annotation(NamedTuple):
    filename: str  # without its folders
    size: Size | None
    objects: list[Object]


def read_annotation(path: Document) -> Annotation:
    """Parses the file. Raises `Malformed` for a bad file, or `OSError` for a system failure."""
    root = _parsed(_decoded(_content(path)))
    if root.tag != "annotation":
        raise Malformed(f"not Pascal VOC XML: it starts with <{root.tag[:40]}>, not <annotation>")
    filename = re.split(r"[/\\]", _text(root, "filename") or _text(root, "path"))[-1]
    height, width = (_number(_text(root.find("size"), side)) for side in ("height", "width"))
    size = (height, width) if 0 < height < math.inf and 0 < width < math.inf else None
    return Annotation(filename, size, [o for node in root.iter("object") for o in _objects(node)])


def _content(path: Document) -> bytes:
    try:
        if (size := path.stat().st_size if isinstance(path, Path) else path.size) > LARGEST:
            raise Malformed(f"it has {size:,} bytes, and an annotation may have {LARGEST:,}")
        return path.read_bytes()
    except OSError as error:
        if machine_failure(error):
            raise
        raise Malformed(f"cannot be read ({error.strerror})") from None


def _decoded(data: bytes) -> str:
    """Decodes the file, because Expat cannot decode every file itself.

    Expat knows no East Asian encodings, and rejects a declaration that contradicts the byte order
    mark. Undecodable bytes are replaced, because they are usually in a <path> that is not needed.
    """
    encoding: str = json.detect_encoding(data)  # from the byte order mark or the zero bytes
    if (declared := _DECLARED.match(data)) and not _WIDE.fullmatch(declared[1].decode()):
        encoding = declared[1].decode()
    try:
        return data.decode(encoding, "replace").strip("\0\t\n\r ")
    except (LookupError, ValueError):
        raise Malformed(f"it declares the unknown encoding {encoding!r}; use UTF-8") from None


def _parsed(text: str) -> Element:
    """Parses the XML into elements whose tags are in lower case and have no namespace prefix."""
    if not text:
        raise Malformed("the file is empty; restore or remove it")
    builder, parser = TreeBuilder(), expat.ParserCreate()
    parser.buffer_text = True
    parser.StartElementHandler = builder.start
    parser.EndElementHandler = builder.end
    parser.CharacterDataHandler = builder.data
    parser.StartDoctypeDeclHandler = _refuse_definitions
    try:
        parser.Parse(text, True)
    except (expat.ExpatError, UnicodeError) as error:
        raise Malformed(f"not well-formed XML: {error}; repair or remove it") from None
    root = builder.close()
    for element in root.iter():
        element.tag = element.tag.rpartition(":")[2].lower()
    return root


def _refuse_definitions(name: str, system: str | None, public: str | None, inline: int) -> None:
    if system or inline:
        raise Malformed("its <!DOCTYPE> may define entities, which are not expanded; remove it")


def _objects(node: Element) -> list[Object]:
    """Returns an `Object` for each of the node's own boxes, ignoring those inside a <part>."""
    name, pose = clean(_text(node, "name")), _text(node, "pose") or "Unspecified"
    if "\ufffd" in name + pose:
        raise Malformed(
            f"the object {preview(name)} is not in the encoding that the file declares, or in "
            "UTF-8 if it declares none; save it as UTF-8"
        )
    rest = _flag(node, "difficult"), _flag(node, "truncated"), pose
    boxes = [Object(name, _corners(box), *rest, _angle(node)) for box in node.findall("bndbox")]
    for box in () if boxes else node.findall("robndbox"):  # roLabelImg's rotated box
        *sides, radians = (_number(_text(box, tag)) for tag in ("cx", "cy", "w", "h", "angle"))
        corners = LAYOUTS["cxcywh"].to_corners(*sides)
        boxes.append(Object(name, corners, *rest, math.degrees(radians)))
    return boxes or [Object(name, None, *rest)]


def _angle(node: Element) -> float:
    """Returns the object's rotation, which CVAT stores as an attribute."""
    for attribute in node.findall("attributes/attribute"):
        if _text(attribute, "name").lower() == "rotation":
            return _number(_text(attribute, "value") or "0")
    return 0


def _corners(box: Element) -> Corners:
    left, top, right, bottom = (_number(_text(box, side)) for side in SIDES)
    return left, top, right, bottom


def _text(parent: Element | None, tag: str) -> str:
    return "" if parent is None else parent.findtext(tag, "").strip()


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return float(text.replace(",", ".")) if _DECIMAL_COMMA.fullmatch(text) else math.nan


def _flag(node: Element, tag: str) -> int:
    text = _text(node, tag)
    if whole := _WHOLE.fullmatch(text):
        return int(whole[1])
    if text.lower() not in _FLAGS:
        raise Malformed(f"<{tag}> must be 0 or 1, not {preview(text)}")
    return _FLAGS[text.lower()]
