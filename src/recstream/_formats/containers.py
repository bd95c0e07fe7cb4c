"""Recognises kinds of file that recstream cannot read, so that they are not called damaged."""

from __future__ import annotations

import re

from recstream._formats import FORMATS, sniff
from recstream._formats.base import HEAD_SIZE
from recstream._formats.reading import content_of
from recstream._formats.resolving import titles
from recstream._io.source import OpenFile
from recstream._problem import Problem, Unsupported

_UNPACK = "unpack it first"
_TABLE = "convert it with `recstream convert table`"
_ARRAYS = "convert it with `recstream convert arrays`"
_IMAGES = "convert a folder of images with `recstream convert images`"
_ITS_OWN = "read it with its own library"

# Each kind's description, signature and advice. Every signature is long enough that damage is
# unlikely to produce it.
_KINDS = [
    ("compressed with zstd", rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18", _UNPACK),
    ("compressed with bzip2", rb"BZh[1-9](1AY&SY|\x17rE8P\x90)", _UNPACK),
    ("compressed with xz", rb"\xfd7zXZ\0", _UNPACK),
    ("compressed with LZMA", rb"\x5d\0\0..\xff{8}", _UNPACK),
    ("compressed with LZ4", rb"\x04\x22\x4d\x18|\x02\x21\x4c\x18", _UNPACK),
    ("compressed with Snappy", rb"\xff\x06\0\0sNaPpY", _UNPACK),
    ("compressed with Unix compress", rb"\x1f\x9d\x90", _UNPACK),
    ("NumPy's .npz", rb"PK\x03\x04.{26}[^\0]{1,255}\.npy", _ARRAYS),
    (
        "an Office file",
        rb"PK\x03\x04.{26}(\[Content_Types|_rels/|docProps/|xl/)|\xd0\xcf\x11\xe0",
        _ITS_OWN,
    ),
    ("a zip archive", rb"PK(\x03\x04|\x05\x06)", _UNPACK),
    ("a tar archive", rb".{257}ustar", _UNPACK),
    ("a 7z archive", rb"7z\xbc\xaf\x27\x1c", _UNPACK),
    ("a RAR archive", rb"Rar!\x1a\x07", _UNPACK),
    ("encrypted Parquet", rb"PARE", "decrypt it first"),
    ("Arrow", rb"ARROW1|\xff{4}...\0\x10\0\0\0", _TABLE),
    ("NumPy's .npy", rb"\x93NUMPY", _ARRAYS),
    ("an image", rb"\xff\xd8\xff[\xc0-\xfe]|\x89PNG|GIF8[79]a|RIFF....WEBP|II\*\0|MM\0\*", _IMAGES),
    ("Avro", rb"Obj\x01", _ITS_OWN),
    ("ORC", rb"ORC[\0-\x1f]", _ITS_OWN),
    ("MXNet's RecordIO", rb"\x0a\x23\xd7\xce", _ITS_OWN),
    ("LMDB", rb".{16}\xde\xc0\xef\xbe", _ITS_OWN),
    ("SQLite", rb"SQLite format 3\0", _ITS_OWN),
    ("HDF4", rb"\x0e\x03\x13\x01", _ITS_OWN),
    ("classic netCDF", rb"CDF[\x01\x02\x05]", _ITS_OWN),
    ("a MATLAB file from before version 7.3", rb"MATLAB 5\.0 MAT-file", _ITS_OWN),
    ("safetensors", rb'.{4}\0{4}\{"(__metadata__|[^"]+":\{"dtype)"', _ITS_OWN),
    ("a pickle", rb"\x80[\x04\x05]\x95", _ITS_OWN),
]
_TEXT = ("text", rb"[^\0-\x08\x0e-\x1f]+\Z", "if it is CSV or JSON, " + _TABLE)


def kind_of(start: bytes) -> str | None:
    """Describes the file that begins with `start`, if it is one of the known kinds."""
    return next((what for what, sign, _ in _KINDS if re.match(sign, start, re.DOTALL)), None)


def unsupported(file: OpenFile, may_be_text: bool = False) -> Problem | None:
    """Returns a problem that names the kind of a file in an unsupported format, if it is known.

    Text counts only with `may_be_text`. Under the name of a dataset's file, text is usually a
    failed download, which is damage.
    """
    if any(format.has_damaged_start(file) for format in FORMATS.values()):
        return None
    compression = sniff.wrapping(head := file.read_at(0, HEAD_SIZE))
    for inside in dict.fromkeys([compression, None]):
        start = content_of(file, inside).read_at(0, HEAD_SIZE) if inside else head
        for what, signature, cure in [*_KINDS, *[_TEXT] * may_be_text]:
            if re.match(signature, start, re.DOTALL):
                within = f" inside {inside}" if inside else ""
                reason = f"it is {what}{within}, which is not supported: only {titles()} is read"
                return Problem(Unsupported(f"{reason}; {cure}"), file.path)
    return None
