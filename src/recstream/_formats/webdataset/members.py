"""Decides which member of a sample stores each column.

The choice depends on the column alone, so a reader of only some columns finds the same members.
"""

from __future__ import annotations

import re
import zlib
from typing import Literal, NamedTuple

import numpy as np

from recstream._fields.base import Column
from recstream._message import Misfit
from recstream.errors import SchemaError

# How a column is stored: as raw bytes or text, as an integer in ASCII, as NumPy's .npy, or as an
# entry in the shared JSON member.
Form = Literal["blob", "number", "array", "entry"]

GATHERED = "json"
# Used if a field has taken the name `json`; no field's member starts with an underscore.
GATHERED_ASIDE = "_fields.json"
IMAGES = frozenset({"jpg", "jpeg", "png", "webp", "gif", "bmp", "tif", "tiff", "ppm", "pgm"})

# A bytes field whose name ends in one of these suffixes uses its name as the member's.
_OF_BYTES = IMAGES | {
    *("wav", "flac", "mp3", "m4a", "ogg", "opus", "mp4", "mkv", "mov", "avi", "webm"),
    *("txt", "cls", "json", "npy", "npz", "pth", "pkl", "pyd", "bin", "pdf", "xml"),
}
_SAFE = re.compile(r"[a-z0-9][a-z0-9_+-]*(\.[a-z0-9_+-]+)*")
_LONGEST = 68  # leaves 31 of a tar name's 100 bytes for the key
_LONGEST_STEM = 40
_LONGEST_DIGITS = 20
_NPY_MAGIC = b"\x93NUMPY\x01\x00"


class Member(NamedTuple):
    form: Form
    name: str  # the name after the key and its dot; for an entry, its key in the JSON
    is_chosen: bool = False  # whether the field's name selected this member


def member_of(column: Column) -> Member:
    form, suffix = _stored_as(column)
    is_safe = len(column.key) <= _LONGEST and _SAFE.fullmatch(column.key)
    if is_safe and (chosen := _chosen_by_name(column, form, suffix)):
        return chosen
    is_scalar = not (column.shape or column.sequence or column.is_blob)
    # Every field of a dict named `json` goes in that member.
    entry = column.key.removeprefix(f"{GATHERED}/")
    # Hugging Face needs the same members in every sample, so optional fields go in the JSON.
    if form == "entry" or is_scalar or column.optional or entry != column.key:
        return Member("entry", entry)
    stem = _stem(column.key)
    return Member(form, f"{stem}.{suffix[len(stem) + 1 - _LONGEST :].lstrip('.')}")


def members_of(columns: list[Column]) -> list[Member]:
    """Returns each column's member. Raises `SchemaError` if two columns would share one."""
    members = list(map(member_of, columns))
    owners: dict[tuple[bool, str], str] = {}
    for column, (form, name, _) in zip(columns, members, strict=True):
        if (other := owners.setdefault((form == "entry", name), column.key)) != column.key:
            what = f"it would be stored as {name!r}, and so would {other!r}"
            raise SchemaError(f"field {column.key!r}: " + Misfit(what, "rename one"))
    return members


def gathering_member(columns: list[Column], members: list[Member]) -> str | None:
    """Returns the name of the shared JSON member, or None if there is no need for one.

    The member is also written if a sample could otherwise have no members at all.
    """
    own = [member.name for member in members if member.form != "entry"]
    if len(own) == len(members) and not all(column.optional for column in columns):
        return None
    return GATHERED_ASIDE if GATHERED in own else GATHERED


def array_shape(column: Column) -> tuple[int | None, ...]:
    """Returns the shape of the column's .npy member. Only the first dimension may vary."""
    if column.image:
        assert column.image.size and column.image.channels
        return column.image.size + (column.image.channels,) * (column.image.channels > 1)
    return (None,) * column.sequence + column.shape


def npy_header(column: Column) -> tuple[bytes, bytes, int]:
    """Returns the header's bytes before and after a varying length, and its padded size."""
    dtype = np.dtype("uint8" if column.image else column.dtype).str
    text = f"{{'descr': '{dtype}', 'fortran_order': False, 'shape': {array_shape(column)}, }}"
    before, varies, after = text.encode().partition(b"None")
    least = len(_NPY_MAGIC) + 2 + len(before + after) + _LONGEST_DIGITS * bool(varies) + 1
    size = -(-least // 64) * 64
    return _NPY_MAGIC + (size - len(_NPY_MAGIC) - 2).to_bytes(2, "little") + before, after, size


def _stored_as(column: Column) -> tuple[Form, str]:
    """Returns the form and suffix that the column would have as a separate member."""
    if not column.is_blob:
        return ("entry", "") if column.sequence and None in column.shape else ("array", "npy")
    if column.dtype == "str" or column.shape or column.sequence:
        return "entry", ""
    if column.image and column.image.raw:
        return ("array", "npy") if column.image.has_one_shape else ("blob", "bin")
    # Loaders detect an image's format from its content, so one suffix works for mixed formats.
    return "blob", (column.image.suffix or "jpg") if column.image else (column.suffix or "bin")


def _chosen_by_name(column: Column, form: Form, suffix: str) -> Member | None:
    """Returns the member that the key names, if it ends in a suffix that suits its values."""
    key, last = column.key, column.key.rpartition(".")[2]
    if not (column.shape or column.sequence):
        if last == "cls" and "int" in column.dtype:
            return Member("number", key, True)
        if last in ("txt", "json") and column.dtype == "str":
            return Member("blob", key, True)
    if form == "blob" and column.image and not column.image.raw and last in ("jpg", "jpeg", "png"):
        is_true = column.image.suffix in (None, last.replace("jpeg", "jpg"))
        return Member(form, key if is_true else key.removesuffix(last) + suffix, True)
    is_plain = form == "blob" and not (column.image or column.suffix)
    if (is_plain and last in _OF_BYTES) or (suffix and f".{key}".endswith(f".{suffix}")):
        return Member(form, key, True)
    return None


def _stem(key: str) -> str:
    """Returns a safe stem. If more than case and slashes change, a checksum keeps it unique."""
    stem = key.lower().replace("/", ".")
    if len(stem) <= _LONGEST_STEM and _SAFE.fullmatch(stem):
        return stem
    words = "_".join(re.findall("[a-z0-9]+", stem))[: _LONGEST_STEM - 9] or "field"
    return f"{words}-{zlib.crc32(key.encode()):08x}"
