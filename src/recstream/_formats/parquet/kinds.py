"""What a column's values represent in Parquet: media, times, classes or packed numbers."""

from __future__ import annotations

from typing import NamedTuple

from recstream._fields.base import Column
from recstream._fields.times import Time

_SECONDS = {"D": 86_400, "h": 3_600, "m": 60, "s": 1}
# The suffixes of each kind. "audio" and "video" stand in when a file's own suffix is unknown.
_MEDIA = {
    "Audio": {"audio", "aac", "aif", "aiff", "flac", "m4a", "mp3", "oga", "ogg", "opus", "wav"},
    "Video": {"video", "avi", "m4v", "mkv", "mov", "mp4", "mpeg", "mpg", "webm"},
    "Image": {"bmp", "gif", "jpeg", "jpg", "png", "tif", "tiff", "webp"},
}
_MOST_UNUSED_CLASSES = 10_000


class StoredTime(NamedTuple):
    """Parquet has no unit between a day and a millisecond, and Arrow no duration above a second."""

    time: Time
    scale: int = 1  # the number of stored units in one declared unit
    limit: int | None = None  # the largest magnitude, in declared units


def stored_time(column: Column) -> StoredTime | None:
    if is_packed(column) or not (time := Time.parse(column.time or "")):
        return None
    is_point = time.kind == "datetime64"
    if is_point and time.unit == "D":
        return StoredTime(time, limit=2**31 - 1)
    if time.unit not in _SECONDS or (time.unit == "s" and not is_point):
        return StoredTime(time)
    scale = _SECONDS[time.unit] * (1000 if is_point else 1)
    return StoredTime(time._replace(unit="ms" if is_point else "s"), scale, (2**63 - 1) // scale)


def is_packed(column: Column) -> bool:
    """Whether each of the column's arrays is stored as one binary value."""
    return column.as_bytes and bool(column.shape)


def media_kind(column: Column) -> str | None:
    """Returns Hugging Face's feature type, if each value is a struct of `bytes` and `path`."""
    if column.image:
        return None if column.image.raw else "Image"
    ending = (column.suffix or "").rpartition(".")[2]
    return next((kind for kind, suffixes in _MEDIA.items() if ending in suffixes), None)


def class_names(column: Column) -> list[str] | None:
    """Returns a name for each number from 0, as a `ClassLabel` needs, or None if impossible."""
    if not (ids := column.labels):
        return None
    first, last = next(iter(ids.values())), next(reversed(ids.values()))
    if first < 0 or last - len(ids) >= _MOST_UNUSED_CLASSES:
        return None
    names = {number: name for name, number in ids.items()}
    return [names[n] if n in names else _stand_in(n, ids) for n in range(last + 1)]


def _stand_in(number: int, taken: dict[str, int]) -> str:
    name = f"(unused {number})"
    while name in taken:
        name = f"({name})"
    return name
