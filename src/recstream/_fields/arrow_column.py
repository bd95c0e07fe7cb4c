"""A batch's column that is backed by an Arrow array or chunked array."""

from __future__ import annotations

from bisect import bisect_right
from itertools import accumulate
from typing import Any

import pyarrow as pa
from numpy.typing import NDArray

from recstream._core.columnar import Columnar
from recstream._failures import BadValue
from recstream._fields import arrow
from recstream._fields.arrow_types import entry_of
from recstream._fields.base import Column, Field, Traits
from recstream._fields.given import Given, Sliced


class ArrowColumn(Given):
    """An Arrow column.

    `is_all` is false if the column comes from one batch of a stream, so more rows may follow.
    `loose` is the caller's original object, if the column was passed by itself and not in a table.
    """

    def __init__(
        self, array: Any, is_all: bool = True, nullable: bool = True, loose: Any = None
    ) -> None:
        arrow.require_shallow(array.type)
        self._type, self._is_all, self._nullable, self._loose = array.type, is_all, nullable, loose
        pieces = array.chunks if isinstance(array, pa.ChunkedArray) else [array]
        self._arrays = [_with_plain_dictionary(piece) for piece in pieces if len(piece)]
        self._starts = [0, *accumulate(map(len, self._arrays))]
        self._numbers = _as_numbers(self._arrays[0]) if len(self._arrays) == 1 else None

    def __len__(self) -> int:
        return self._starts[-1]

    def rows(self, start: int, stop: int) -> Columnar:
        if self._numbers is not None:
            return self._numbers[start:stop]
        try:
            pieces = [arrow.opened(piece) for piece in self._pieces(start, stop)]
            return arrow.columnar(pa.concat_arrays(pieces) if pieces[1:] else pieces[0])
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError, pa.ArrowTypeError) as error:
            reason = f"Arrow cannot convert its {self._type} ({error}); cast it to another type"
            raise BadValue(reason) from error

    def weigh(self, start: int, stop: int) -> int:
        if self._numbers is not None:
            return stop - start
        return sum(map(arrow.weigh, self._pieces(start, stop)))

    def entry(self, traits: Traits) -> Any:
        return entry_of(self._type, self._arrays, self._is_all, self._nullable, traits)

    def is_plain(self, field: Field) -> bool:
        """True only for numbers and lists of numbers, which would otherwise get tiny chunks."""
        numbers, kind, types = self._numbers, self._type, pa.types
        is_list = types.is_list(kind) or types.is_large_list(kind) or types.is_fixed_size_list(kind)
        if is_list and len(self._arrays) == 1 and not self._arrays[0].null_count:
            numbers = _as_numbers(self._arrays[0].flatten())
        return numbers is not None and field._rows_are_plain(numbers)

    def through_numpy(self, stored: Column) -> tuple[Given, bool] | None:
        if self._loose is None or stored.optional or stored.is_blob or stored.labels:
            return None
        is_float = stored.dtype.startswith("float")
        loses_nulls = is_float and any(arrow.has_nulls(each, deep=True) for each in self._arrays)
        is_tensor = isinstance(self._type, pa.FixedShapeTensorType) and len(self._type.shape) > 1
        is_flattened = len(stored.shape) == 1 and (is_tensor or pa.types.is_struct(self._type))
        is_flattened &= not stored.sequence
        return (Sliced(self._loose), loses_nulls) if loses_nulls or is_flattened else None

    def _pieces(self, start: int, stop: int) -> list[Any]:
        first, last = bisect_right(self._starts, start) - 1, bisect_right(self._starts, stop - 1)
        placed = zip(self._arrays[first:last], self._starts[first:last], strict=True)
        return [array[max(0, start - offset) : stop - offset] for array, offset in placed]


def _as_numbers(array: Any) -> NDArray[Any] | None:
    """Returns a zero-copy NumPy view, or None. NumPy slices are much cheaper than Arrow's."""
    is_number = pa.types.is_integer(array.type) or pa.types.is_floating(array.type)
    return array.to_numpy() if is_number and not array.null_count else None


def _with_plain_dictionary(array: Any) -> Any:
    """Decodes a dictionary's values once, so that they are not converted again for each chunk."""
    if not pa.types.is_dictionary(array.type):
        return array
    return pa.DictionaryArray.from_arrays(array.indices, arrow.opened(array.dictionary), safe=False)
