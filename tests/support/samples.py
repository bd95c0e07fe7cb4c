"""Sample data: real files where a folder of them is at hand, generated ones otherwise."""

import os
from pathlib import Path

import numpy as np
import pytest

_BESIDE_CHECKOUT = Path(__file__).resolve().parents[3] / "shared" / "data"
REAL_DATA = Path(os.environ.get("RECSTREAM_TEST_DATA", _BESIDE_CHECKOUT))


def real(name):
    """A folder of files that others wrote. Skips the test when it is absent."""
    if not (REAL_DATA / name).exists():
        pytest.skip(f"RECSTREAM_TEST_DATA has no {name}")
    return REAL_DATA / name


def photo(seed=0, height=48, width=64):
    """RGB pixels with smooth shapes and a little noise, which compress like a photograph."""
    rng = np.random.default_rng(seed)
    y, x = np.mgrid[:height, :width]
    waves = [np.sin(x / a + y / b + a) for a, b in rng.uniform(8, 40, (3, 2))]
    return (128 + 100 * np.dstack(waves) + rng.normal(0, 2, (height, width, 3))).astype(np.uint8)
