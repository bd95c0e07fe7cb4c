"""Builds Megatron's two files without recstream's code. A document is a list of sequences."""

import struct
from itertools import accumulate
from pathlib import Path

import numpy as np

CODES = {"uint8": 1, "int8": 2, "int16": 3, "int32": 4, "int64": 5, "float64": 6, "float32": 7}
CODES["uint16"] = 8


def pair_of(documents, dtype="uint16", modes=b"", **wrong):
    """The content of the .bin and of the .idx file. `wrong` replaces sections of the index."""
    sequences = [sequence for document in documents for sequence in document]
    lengths, size = list(map(len, sequences)), np.dtype(dtype).itemsize
    sections = {
        "lengths": lengths,
        "offsets": [size * start for start in accumulate(lengths, initial=0)][:-1],
        "firsts": list(accumulate(map(len, documents), initial=0)),
    } | wrong
    counts = len(sections["lengths"]), len(sections["firsts"])
    index = b"MMIDIDX\0\0" + struct.pack("<QBQQ", 1, CODES[dtype], *counts)
    for code, numbers in zip("iqq", sections.values(), strict=True):
        index += struct.pack(f"<{len(numbers)}{code}", *numbers)
    tokens = np.array([token for sequence in sequences for token in sequence], dtype)
    return tokens.tobytes(), index + modes


def pair_at(prefix):
    return tuple(Path(f"{prefix}.{suffix}").read_bytes() for suffix in ("bin", "idx"))


def save(prefix, pair):
    for suffix, content in zip(("bin", "idx"), pair, strict=True):
        Path(f"{prefix}.{suffix}").write_bytes(content)
    return prefix
