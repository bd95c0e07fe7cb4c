"""Sample data: real files from the folder that RECSTREAM_TEST_DATA names, and generated images."""

import os
from pathlib import Path

import numpy as np
import pytest

_BESIDE_CHECKOUT = Path(__file__).resolve().parents[3] / "shared" / "data"
_NAMED = os.environ.get("RECSTREAM_TEST_DATA")
REAL_DATA = Path(_NAMED or _BESIDE_CHECKOUT).absolute()


def has_real(name: str) -> bool:
    """Whether that folder of real files exists and is not empty.

    If RECSTREAM_TEST_DATA is set, the files are required, and their absence fails the test.
    """
    found = any((REAL_DATA / name).glob("*"))
    if _NAMED and not found:
        pytest.fail(f"RECSTREAM_TEST_DATA is set, but {REAL_DATA / name} is missing or empty")
    return found


def real(name: str) -> Path:
    """Returns a folder of files that other tools wrote. Skips the test if there is none."""
    if not has_real(name):
        pytest.skip(f"needs {name}, in a folder named by RECSTREAM_TEST_DATA")
    return REAL_DATA / name


def photo(seed=0, height=48, width=64):
    """RGB pixels with smooth shapes and a little noise, which compress like a photograph."""
    rng = np.random.default_rng(seed)
    y, x = np.mgrid[:height, :width]
    waves = [np.sin(x / a + y / b + a) for a, b in rng.uniform(8, 40, (3, 2))]
    return (128 + 100 * np.dstack(waves) + rng.normal(0, 2, (height, width, 3))).astype(np.uint8)
