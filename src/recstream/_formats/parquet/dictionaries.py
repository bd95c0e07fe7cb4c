"""Estimates how much a row group grows when its dictionaries are decoded.

The sizes in the file do not show this.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from recstream._fields.arrow import is_blob, is_list

_BUFFER = 64 * 1024


def widest_row(source: Any, metadata: Any, group: int, counts: Mapping[str, int], step: int) -> int:
    """Returns the maximum number of bytes that one row can take from dictionaries.

    `counts` maps the path of each dictionary-encoded blob column to its number of values in a row.
    This reads `step` rows at a time, which must be safe even if they do not use the dictionary.
    """
    size = 0
    for path, count in counts.items():
        file = pq.ParquetFile(
            source, metadata=metadata, read_dictionary=[path], buffer_size=_BUFFER, pre_buffer=False
        )
        for batch in file.iter_batches(step, [group], [path], use_threads=False):
            found = [each for column in batch.columns for each in _dictionaries(column)]
            if not found or any(map(len, found)):  # an empty list does not load its dictionary
                size += count * sum(pc.max(pc.binary_length(each)).as_py() or 0 for each in found)
                break
    return size


def _dictionaries(array: Any) -> Iterator[Any]:
    if isinstance(array, pa.ExtensionArray):
        yield from _dictionaries(array.storage)
    elif pa.types.is_dictionary(array.type) and is_blob(array.type.value_type):
        yield array.dictionary
    elif is_list(array.type):
        yield from _dictionaries(array.values)
    elif pa.types.is_struct(array.type):
        for index in range(array.type.num_fields):
            yield from _dictionaries(array.field(index))
