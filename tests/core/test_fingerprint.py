"""Journals store fingerprints, so each kind of value must keep its own."""

import dataclasses
import struct
from pathlib import Path

import numpy as np
import pytest
from crc32c import crc32c
from PIL import Image

from recstream._core.fingerprint import fingerprint, fold
from recstream._writer.items import view_for_fingerprint

LONG = np.random.default_rng(0).integers(0, 2**16, (100, 50), np.uint16)
MIDDLE = crc32c(LONG.ravel()[1476:3524].tobytes(), 5000)
Pair = dataclasses.make_dataclass("Pair", ["left", "right"])


def joined(numbers):
    return crc32c(struct.pack(f"<{len(numbers)}Q", *numbers))


@pytest.mark.parametrize(
    ("value", "numbers"),
    [
        (-1, [2**64 - 1]),
        (np.int8(7), [7]),
        (0.5, [crc32c(b"0x1.0000000000000p-1")]),
        ("/mnt/a/cats/1.jpg", [crc32c(b"cats/1.jpg")]),
        (Path("/b/cats/1.jpg"), [crc32c(b"cats/1.jpg")]),
        (bytearray(b"abc"), [crc32c(b"abc", 3)]),
        pytest.param(LONG.tobytes(), [crc32c(LONG.tobytes()[2952:7048], 10_000)], id="bytes"),
        (LONG, [MIDDLE]),
        (np.asfortranarray(LONG), [MIDDLE]),
        (np.empty(0), [0]),
        ({"b": 1, "a": [2, None]}, [2, 2, 2, 0, 1]),
        (Pair(3, 4), [2, 3, 4]),
        (Image.new("L", (5, 6)), [3, 5, 6, 0]),
        (list(range(40)), [32, *range(32)]),
        ([[[[[1]]]]], [1, 1, 1, 1, 0]),
        ([[9] * 32] * 32, ([32] + [32, *[9] * 32] * 4)[:128]),
    ],
)
def test_values(value, numbers):
    assert fingerprint(value, view_for_fingerprint) == joined(numbers)


def test_folding():
    assert fold(1, 2**40, 3) == joined([1, 2**40, 3])
