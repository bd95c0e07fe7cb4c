"""Points in time and durations, which are stored as an int64 count of some unit."""

from __future__ import annotations

import datetime
import re
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from recstream._core.containers import array_of
from recstream._failures import BadValue
from recstream._fields.base import declarers_cure
from recstream._wording import preview
from recstream.errors import SchemaError

UNITS = ("D", "h", "m", "s", "ms", "us", "ns")

_KINDS = ("datetime64", "timedelta64")
_NAME = r"(datetime64|timedelta64)(?:\[(\w*)(?:, *([^\]]+))?\])?"
_GIVE_A_TIME = declarers_cure("; give a time, or declare the field rs.Optional")
_OTHER_UNIT = declarers_cure("; round it, or declare another unit")
_OBJECTS = (datetime.date, datetime.timedelta, np.datetime64, np.timedelta64)
_EPOCH = datetime.datetime(1970, 1, 1, tzinfo=datetime.timezone.utc)


class Time(NamedTuple):
    """A time type. Timestamps always count from 1970 in UTC. `zone` is only a note for readers."""

    kind: str  # "datetime64" or "timedelta64"
    unit: str
    zone: str | None = None

    @classmethod
    def parse(cls, name: str) -> Time | None:
        """Parses a type's name, or returns None if it does not name a time type."""
        if not name.startswith(_KINDS) or not (match := re.fullmatch(_NAME, name)):
            return None
        kind, unit, zone = match.groups()
        if unit not in UNITS:
            raise SchemaError(
                f'{preview(name)} needs one of the units {", ".join(UNITS)}, as in "{kind}[us]"'
            )
        if zone and kind == "timedelta64":
            raise SchemaError(f'a duration has no zone; declare "{kind}[{unit}]"')
        return cls(kind, unit, zone)

    @classmethod
    def of(cls, value: Any) -> Time | None:
        """Returns the type for a time or an array of times, or None for any other value."""
        time = _as_numpy(value) if isinstance(value, _OBJECTS) else value
        dtype = getattr(time, "dtype", None)
        if not isinstance(dtype, np.dtype) or dtype.kind not in "Mm":
            return None
        unit = np.datetime_data(dtype)[0]
        unit = unit if unit in UNITS else "D" if unit in ("Y", "M", "W") else "ns"
        zone = getattr(value, "tzinfo", None)
        return cls(dtype.type.__name__, unit, zone and getattr(zone, "key", "UTC"))

    def __str__(self) -> str:
        return f"{self.kind}[{self.unit}{f', {self.zone}' if self.zone else ''}]"

    def ticks_in(self, value: Any) -> NDArray[Any]:
        """Converts times to exact counts of the unit. An integer is treated as such a count."""
        array = array_of(value)
        if isinstance(value, (list, tuple)) and array.dtype.kind in "MmO":
            # Convert each item, because NumPy would cast them all to one unit without checking.
            return np.array([self.ticks_in(each).tolist() for each in value], object)
        return self._ticks(array)

    def _ticks(self, array: NDArray[Any]) -> NDArray[Any]:
        if array.dtype == object:
            each = [
                int(self._ticks(np.asarray(_as_numpy(item))))
                if isinstance(item, _OBJECTS)
                else self._count(item)
                for item in array.flat
            ]
            return np.array(each, object).reshape(array.shape)
        if array.dtype.kind in "iu" or not array.size:
            return array.astype(np.int64) if not array.size else array
        if array.dtype.type.__name__ != self.kind:
            raise self._wrong(array[()])
        if np.isnat(array).any():
            raise BadValue("it is NaT" + _GIVE_A_TIME)
        try:
            converted = array.astype(f"{self.kind}[{self.unit}]")
            changed = converted.astype(array.dtype) != array
        except OverflowError:
            changed = np.ones(array.shape, bool)
        if changed.any():
            culprit = array.flat[changed.argmax()]
            raise BadValue(f"{self} cannot hold {culprit} exactly" + _OTHER_UNIT)
        return converted.view(np.int64)

    def _count(self, value: Any) -> Any:
        if not isinstance(value, (int, np.integer)) or isinstance(value, bool):
            raise self._wrong(value)
        return value

    def _wrong(self, value: Any) -> BadValue:
        cure = "a datetime" if self.kind == "datetime64" else "a timedelta"
        return BadValue(f"expected {self}, got {preview(value)}; convert it to {cure}")


def _as_numpy(value: Any) -> Any:
    if hasattr(value, "to_numpy"):  # a pandas scalar, which may have nanoseconds
        return value.to_numpy()
    if isinstance(value, datetime.timedelta):
        microseconds = value // datetime.timedelta(microseconds=1)
        if abs(microseconds) >= 2**63:
            raise BadValue(f"{value} is too long a duration; give it as an np.timedelta64")
        return np.timedelta64(microseconds, "us")
    if isinstance(value, datetime.datetime) and value.utcoffset() is not None:
        return np.datetime64(0, "us") + _as_numpy(value - _EPOCH)
    return np.datetime64(value) if isinstance(value, datetime.date) else value
