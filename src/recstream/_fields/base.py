"""What every field type provides, and the columns that formats see in its place."""

from __future__ import annotations

import abc
import copy
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from numpy.typing import NDArray

from recstream._core.columnar import Columnar
from recstream._fields.steps import keep, weigh
from recstream._images.geometry import Size
from recstream._images.job import Job
from recstream._images.options import ImageFormat
from recstream._message import Advice
from recstream._wording import preview
from recstream.errors import SchemaError


class ImageForm(NamedTuple):
    """What is declared of the images in a column."""

    raw: bool = False
    size: Size | None = None
    channels: int | None = None
    size_keys: tuple[str, ...] = ()  # of the columns that have each one's height and width
    suffix: str | None = None  # "jpg" or "png", if all are of one format

    @property
    def has_one_shape(self) -> bool:
        return bool(self.size and self.channels)


class Place(NamedTuple):
    """Where a field was declared: in these dicts, the outermost first."""

    groups: tuple[str, ...]
    steps: int  # how many of them lead down to the one that is a sequence; 0 if none is


@dataclass(frozen=True)
class Column:
    """One stored key. A field becomes one column or several, and formats see only columns.

    The core takes a column's value in its *plain* form:

    - numbers: a Python number, or a C-contiguous native array of exactly `dtype` and `shape`;
    - "bytes": `bytes`, or a contiguous view or array of single bytes; "str": `str`;
      with a shape, a C-contiguous object array of those;
    - with `sequence`, a list of such values, or one array of steps that have a fixed shape;
    - with `optional`, also None.
    """

    key: str
    dtype: str  # "bytes", "str", or the name of a NumPy dtype
    shape: tuple[int | None, ...] = ()
    as_bytes: bool = False
    optional: bool = False
    sequence: bool = False
    largest: int | None = None  # a ceiling below the dtype's own, set by the format
    labels: dict[str, int] | None = None  # each class's number, by name; the numbers ascend
    nul_free: bool = False  # text that must not hold NUL
    image: ImageForm | None = None
    lies_on: str | None = None  # the key of its image, if it is a mask or a part of boxes
    place: Place | None = None
    suffix: str | None = None  # of the files, if it is an `rs.File`
    time: str | None = None  # such as "datetime64[us]", if its numbers count units of time

    @property
    def is_blob(self) -> bool:
        return self.dtype in ("bytes", "str")

    @property
    def varies(self) -> bool:
        """Whether its values differ in size."""
        return self.sequence or None in self.shape or self.is_blob

    @property
    def is_many_blobs(self) -> bool:
        """Whether the number of its blobs varies."""
        return self.is_blob and (self.sequence or None in self.shape)

    @property
    def fixed_shape(self) -> tuple[int, ...]:
        """`shape` without a length that varies."""
        return tuple(length for length in self.shape if length is not None)

    def class_name(self, number: int) -> str | None:
        return next((name for name, id_ in (self.labels or {}).items() if id_ == number), None)


@dataclass(frozen=True)
class Traits:
    """What fields and inference need to know about the format that will store them."""

    largest_record: int  # in bytes
    inferred_float: str
    wider: tuple[str, ...]  # the types to suggest, in order, for an integer that does not fit
    largest_listed_int: int = 2**64 - 1  # the ceiling for integers that are not stored as bytes
    only_int: str | None = None  # the type of every label and every inferred integer
    widest_inferred_int: str | None = None  # for Python's, and for arrays that it cannot hold
    inferred_image: ImageFormat = "auto"
    ragged_arrays: bool = False  # whether an inferred array's first dimension may vary
    ragged_lists: bool = True  # the same for a list
    stacks_pixels: bool = False  # whether raw images are numbers of one shape, rather than bytes
    text_has_nul: bool = True
    ragged_blobs: bool = False  # whether a varying number of texts needs no layout of ours
    omits: bool = False  # whether a record can lack a key


class Field(abc.ABC):
    """A field type. Fields are immutable, so threads and writers may share one."""

    # The underscored members are the protocol between a field and the rest of `_fields`.
    # `steps.Steps` shows the order in which they are called, and `read_back` the way back.

    # Whether `_encode` does work that belongs in the pool. If not, the field is one column,
    # and `_check` returns that column's plain value.
    _pooled = False
    # Whether a value that is already its one column's plain value needs no `_encode`.
    _takes_plain = True
    _settled = True  # else its columns are not final until `_settle`
    _follows: str | None = None  # the image field in whose pixels its values are given
    _stored_as_given = True  # else what is read back needs `_restore` to be written again
    _version = 1  # the first format version whose readers know it
    _has_doubts = False  # whether its first values are to be shown to `_doubt`
    _place: Place | None = None  # which `groups` sets on a copy
    _depth = 0  # of the dicts in it

    @abc.abstractmethod
    def _columns(self, name: str) -> list[Column]:
        """The columns that store this field under `name`."""

    @abc.abstractmethod
    def _check(self, value: Any) -> Any:
        """Checks `value` in the caller's thread, reading no file. Raises `BadValue`.

        The result may still share memory with `value`.
        """

    @abc.abstractmethod
    def _spec(self) -> dict[str, Any]:
        """The declaration, as the manifest stores it: `type` and the constructor's arguments."""

    def _fit(self, traits: Traits) -> Field:
        """This field, with the limits of a format."""
        return self

    def _settle(self, checked: Any) -> Field:
        """This field, with whatever its declaration leaves to the first record. May read a file."""
        return self

    def _doubt(self, checked: Any) -> str | None:
        """A warning about the declaration, or "" for none. None leaves it to a later value."""
        return ""

    def _check_rows(self, rows: Columnar) -> Columnar | None:
        """Checks one row or more at once. None, or `BadValue`, has them checked one by one."""
        return None

    def _rows_are_plain(self, rows: NDArray[Any]) -> bool:
        """Whether `_check_rows` would take any stretch of `rows` without a copy."""
        return False

    def _weigh(self, checked: Any) -> int:
        """The bytes that `_keep(checked)` will occupy."""
        return weigh(checked)

    def _keep(self, checked: Any) -> Any:
        """`checked`, no longer sharing anything that the caller can change."""
        return keep(checked)

    def _source(self, value: Any) -> str | None:
        """The file that `value`, checked or not, names."""
        return None

    def _encode(self, checked: Any, job: Job) -> Sequence[Any]:
        """A plain value for each column. Runs in the pool. Raises `BadValue`."""
        return (checked,)

    def _decode(self, stored: Sequence[Any]) -> Any:
        """The pixels in its columns' values, if the first has an `image`. Raises `BadValue`."""
        return stored[0]

    def _restore(self, stored: Sequence[Any], frame: Size | None) -> Any:
        """What to write to get those columns' values. `frame` is the size of what it follows."""
        return stored[0]

    def _extras(self, name: str) -> list[str]:
        """The keys that it can do without."""
        return []

    def _without(self, name: str, keys: Collection[str]) -> Field:
        """This field, less those of its `_extras` that are among `keys`."""
        return self

    def _with_classes(self, ids: Mapping[str, int]) -> Field:
        """This field, with other classes if it has any."""
        return self

    def _following(self, image: str) -> Field:
        """This field, on another image."""
        moved = copy.copy(self)
        moved._follows = image
        return moved

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Field):
            return False
        return (self._spec(), self._place) == (other._spec(), other._place)

    def __hash__(self) -> int:
        return hash(type(self))


def declarers_cure(text: str) -> Advice:
    """For a bad value. A converter's user, who declares no schema, is told another."""
    return Advice(text, for_converter="; correct it in the source")


NO_NULLS_INSIDE = declarers_cure("; a list cannot keep a null, so fill it in or leave it out")


def image_name(given: object) -> str:
    """The `image` argument of a field that follows one."""
    if not isinstance(given, str):
        raise SchemaError(f"image is the name of the rs.Image's field, not {preview(given)}")
    return given
