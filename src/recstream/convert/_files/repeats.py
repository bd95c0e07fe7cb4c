"""Finds repeated ids among millions, without a set of them."""

from __future__ import annotations

from array import array
from collections.abc import Iterator

import numpy as np


def repeats(numbers: array[int]) -> Iterator[int]:
    """The positions of those that equal an earlier one."""
    values = np.asarray(numbers)
    order = np.argsort(values, kind="stable")
    ordered = values[order]
    return map(int, np.sort(order[1:][ordered[1:] == ordered[:-1]]))
