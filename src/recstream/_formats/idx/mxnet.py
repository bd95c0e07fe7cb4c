"""What MXNet's `MNISTIter` would make of IDX files. It checks nothing, so we must."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence

_LARGEST_SPLIT_FILE = 2**31


def mxnet_caveats(arrays: Mapping[str, tuple[str, Sequence[int]]], compressed: bool) -> list[str]:
    """`arrays` has each field's dtype, and its shape in the largest shard, records first."""
    caveats = ["MXNet's MNISTIter reads no gzip; unzip the files for it"] if compressed else []
    for name, (dtype, shape) in arrays.items():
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
