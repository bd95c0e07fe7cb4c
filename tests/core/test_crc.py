import random

import crc32c
import pytest
from hypothesis import given
from hypothesis import strategies as st

from recstream._core import crc

NOISE = memoryview(random.Random(0).randbytes(1 << 20))
every_path = pytest.mark.parametrize("path", crc.PATHS)


def test_the_instruction_is_used_where_the_cpu_has_it():
    assert "hardware" in crc.PATHS or not crc32c.hardware_based


@every_path
def test_every_length_at_every_alignment(path):
    # Past one round of the longest lanes, so every mixture of lanes, words and bytes occurs.
    for start in range(16):
        for length in range(3 * 4096 + 2 * 3 * 256):
            data = NOISE[start : start + length]
            assert crc.crc32c(data, 0, path) == crc32c.crc32c(data), (start, length)


@every_path
@given(start=st.integers(0, 63), length=st.integers(0, len(NOISE)))
def test_long_inputs(path, start, length):
    data = NOISE[start : start + length]
    assert crc.crc32c(data, 0, path) == crc32c.crc32c(data)


@every_path
@given(data=st.binary(), repeats=st.integers(1, 2000))
def test_arbitrary_content(path, data, repeats):
    assert crc.crc32c(data * repeats, 0, path) == crc32c.crc32c(data * repeats)


@every_path
@given(first=st.integers(0, 2000), second=st.integers(0, 300_000))
def test_extending_and_combining(path, first, second):
    head, tail = NOISE[:first], NOISE[first : first + second]
    whole = crc32c.crc32c(NOISE[: first + second])
    assert crc.crc32c(tail, crc32c.crc32c(head), path) == whole
    assert crc.combine(crc32c.crc32c(head), crc32c.crc32c(tail), second) == whole
