"""Warns of IDX files that MXNet's `MNISTIter` would misread, since it validates nothing."""

from __future__ import annotations

import math

from recstream._fields.base import Column

_LARGEST_SPLIT_FILE = 2**31


def mxnet_caveats(compression: str | None, columns: list[Column], most_records: int) -> list[str]:
    caveats = ["MXNet's MNISTIter reads no gzip; unzip the files for it"] if compression else []
    for column in columns:
        name, dtype, shape = column.key, column.dtype, (most_records, *column.fixed_shape)
        if dtype != "uint8" or len(shape) not in (1, 3):
            caveats.append(
                f"MXNet's MNISTIter would misread {name!r}, which is {dtype} of shape "
                f"{tuple(shape[1:])}, with no error; it takes uint8 labels and grey uint8 images"
            )
        elif math.prod(shape) >= _LARGEST_SPLIT_FILE:
            caveats.append(
                f"MXNet's MNISTIter would misread {name!r} with num_parts, since a file has "
                "2 GiB or more; use smaller shards"
            )
    return caveats
