"""The base class of field types, and the columns that formats see instead of fields."""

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
    """What the schema declares about the images in a column."""

    raw: bool = False
    size: Size | None = None
    channels: int | None = None
    size_keys: tuple[str, ...] = ()  # keys of the columns with each image's height and width
    suffix: str | None = None  # "jpg" or "png", if all the images have that format

    @property
    def has_one_shape(self) -> bool:
        return bool(self.size and self.channels)


class Place(NamedTuple):
    """A field's position in a nested schema. `groups` names its dicts, outermost first."""

    groups: tuple[str, ...]
    steps: int  # the depth in `groups` of the dict that is a sequence, or 0 if none is


@dataclass(frozen=True)
class Column:
    """One stored key. A field becomes one column or several, and formats see only columns.

    The core accepts a column's value in its *plain* form:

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
    largest: int | None = None  # the format's maximum, if that is lower than the dtype's
    labels: dict[str, int] | None = None  # each class's number by name, in ascending order
    nul_free: bool = False  # whether text must not contain NUL
    image: ImageForm | None = None
    lies_on: str | None = None  # the key of the image, for a mask or a column of boxes
    place: Place | None = None
    suffix: str | None = None  # the file extension, for an `rs.File`
    time: str | None = None  # the time type, such as "datetime64[us]", for a column of times

    @property
    def is_blob(self) -> bool:
        return self.dtype in ("bytes", "str")

    @property
    def varies(self) -> bool:
        """Whether the column's values can differ in size between records."""
        return self.sequence or None in self.shape or self.is_blob

    @property
    def is_many_blobs(self) -> bool:
        """Whether a record holds a variable number of bytes or text values in this column."""
        return self.is_blob and (self.sequence or None in self.shape)

    @property
    def fixed_shape(self) -> tuple[int, ...]:
        """`shape` without its variable dimension."""
        return tuple(length for length in self.shape if length is not None)

    def class_name(self, number: int) -> str | None:
        return next((name for name, id_ in (self.labels or {}).items() if id_ == number), None)


@dataclass(frozen=True)
class Traits:
    """What fields and inference need to know about the format that will store them."""

    largest_record: int  # in bytes
    inferred_float: str
    wider: tuple[str, ...]  # the types to suggest, in order, for an integer that does not fit
    largest_listed_int: int = 2**64 - 1  # the maximum for integers that are not stored as bytes
    only_int: str | None = None  # the type of every label and every inferred integer
    widest_inferred_int: str | None = None  # for Python ints, and arrays that do not fit in it
    inferred_image: ImageFormat = "auto"
    ragged_arrays: bool = False  # whether an inferred array's first dimension may vary
    ragged_lists: bool = True  # whether an inferred list's length may vary
    stacks_pixels: bool = False  # whether raw images are stored as fixed-shape arrays, not bytes
    text_has_nul: bool = True
    ragged_blobs: bool = False  # whether the format natively stores variable lists of strings
    omits: bool = False  # whether a record can omit a key


class Field(abc.ABC):
    """A field type. Fields are immutable, so threads and writers may share one."""

    # The underscored members are the protocol between a field and the rest of `_fields`.
    # `steps.Steps` shows the order in which writing calls them, and `read_back` does the same for
    # reading.

    # Whether `_encode` does work that belongs in the thread pool. If not, the field has one column,
    # and `_check` returns that column's plain value.
    _pooled = False
    # Whether `_encode` can be skipped for a value that is already in its column's plain form.
    _takes_plain = True
    _settled = True  # if false, the columns are not final until `_settle` sees the first record
    _follows: str | None = None  # the image field that a mask or boxes belong to
    _stored_as_given = True  # if false, a value read back needs `_restore` before it is rewritten
    _version = 1  # the first format version whose readers know this field
    _has_doubts = False  # whether the first values should be passed to `_doubt`
    _place: Place | None = None  # set by `groups`, on a copy of the field
    _depth = 0  # how deeply dicts are nested in this field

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
        """Returns this field adapted to a format's limits."""
        return self

    def _settle(self, checked: Any) -> Field:
        """Returns this field with its open details fixed by the first record. May read a file."""
        return self

    def _doubt(self, given: Any, checked: Any) -> str | None:
        """Returns a warning if the value suggests a wrong declaration, or "" if it does not.

        Returns None if this value is inconclusive, so that a later value is examined.
        """
        return ""

    def _check_rows(self, rows: Columnar) -> Columnar | None:
        """Checks many rows at once, and returns their plain form.

        If it returns None or raises `BadValue`, the rows are checked one by one instead.
        """
        return None

    def _rows_are_plain(self, rows: NDArray[Any]) -> bool:
        """Whether `_check_rows` would accept any slice of `rows` without copying it."""
        return False

    def _weigh(self, checked: Any) -> int:
        """The bytes that `_keep(checked)` will occupy."""
        return weigh(checked)

    def _keep(self, checked: Any) -> Any:
        """Returns `checked`, copying any part of it that the caller could still change."""
        return keep(checked)

    def _source(self, value: Any) -> str | None:
        """Returns the file that `value` names, if any. `value` may be checked or unchecked."""
        return None

    def _encode(self, checked: Any, job: Job) -> Sequence[Any]:
        """Returns a plain value for each column. Runs in a worker thread. Raises `BadValue`."""
        return (checked,)

    def _decode(self, stored: Sequence[Any]) -> Any:
        """Decodes the columns' stored values to pixels. Raises `BadValue`.

        Only called if the field's first column has an `image`.
        """
        return stored[0]

    def _restore(self, stored: Sequence[Any], frame: Size | None) -> Any:
        """Returns a value that, when written, reproduces the columns' stored values.

        `frame` is the stored size of the image that this field belongs to, if any.
        """
        return stored[0]

    def _extras(self, name: str) -> list[str]:
        """Returns the keys that can be dropped without dropping the whole field."""
        return []

    def _without(self, name: str, keys: Collection[str]) -> Field:
        """Returns this field without those of its `_extras` that are in `keys`."""
        return self

    def _with_classes(self, ids: Mapping[str, int]) -> Field:
        """Returns this field with its classes replaced, if it has classes."""
        return self

    def _following(self, image: str) -> Field:
        """Returns a copy of this field that belongs to another image."""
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
    """Advice to change the schema. Converter users declare none, so they get other advice."""
    return Advice(text, for_converter="; correct it in the source")


NO_NULLS_INSIDE = declarers_cure("; a list cannot keep a null, so fill it in or leave it out")


def image_name(given: object) -> str:
    """Validates the `image` argument of `Boxes` or `Mask`."""
    if not isinstance(given, str):
        raise SchemaError(f"image must be the name of the rs.Image's field, not {preview(given)}")
    return given
