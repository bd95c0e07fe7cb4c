"""COCO's polygons and run lengths, against pycocotools.

An input is a recipe for a mask's size, and for polygons, a list of runs or their compressed text.
pycocotools trusts its input, so it receives only what recstream has accepted.
"""

import struct
import warnings

import numpy as np
from pycocotools import mask as coco

from recstream._failures import BadValue
from recstream._fields.outline import Outline
from recstream._images.outlines import paint_runs, runs_in
from targets import recipes
from targets.recipes import Recipe

_STEPS = [1, 0.5, 0.1, 0.01, 1 / 256]


def seeds():
    yield from recipes.random_inputs(40, 60)
    for side in (1, 5, 40):
        mask = np.asfortranarray(np.tri(side, side + 1, dtype=np.uint8))
        yield bytes([2, side - 1, side]) + coco.encode(mask)["counts"]


def check(data):
    recipe = Recipe(data)
    how = recipe.one_of([_check_polygons, _check_runs, _check_text])
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "__array__ implementation")  # from pycocotools
        how(recipe, (1 + recipe.below(64), 1 + recipe.below(64)))


def _drawn(value, size):
    try:
        return Outline.parse(value).pixels(size)[..., 0]
    except BadValue:
        return None


def _check_polygons(recipe, size):
    step = recipe.one_of([*_STEPS, None])

    def number():
        if step is None:
            return struct.unpack("<d", recipe.take(8))[0]
        return (recipe.below(2**16) % int(200 / step) - int(70 / step)) * step

    polygons = [
        [number() for _ in range(2 * (3 + recipe.below(8)))] for _ in range(1 + recipe.below(3))
    ]
    points = np.concatenate(polygons).reshape(-1, 2)
    is_valid = (np.abs(points) <= 16 * np.array(size[::-1])).all()
    found = _drawn(polygons, size)
    assert (found is not None) == is_valid
    if is_valid:
        assert np.array_equal(found, coco.decode(coco.merge(coco.frPyObjects(polygons, *size))))


def _check_runs(recipe, size):
    form, is_completed = recipe.one_of("BHq"), recipe.one_in(2)
    rest = recipe.rest()
    runs = np.frombuffer(rest, form, len(rest) // struct.calcsize(form)).tolist()
    if is_completed:
        runs.append(max(0, min(size[0] * size[1] - sum(runs), 2**62)))
    _compare(runs, runs, size)


def _check_text(recipe, size):
    text = recipe.rest()
    runs, found = _decompressed(text), runs_in(text)
    assert runs == (None if found is None else found.tolist())
    if runs and 0 < sum(runs) <= 4096:  # few texts add up to the chosen size, so take theirs
        height = max(side for side in range(1, size[0] + 1) if sum(runs) % side == 0)
        size = height, sum(runs) // height
    if (mask := _compare(text, runs, size)) is not None:
        assert np.array_equal(mask, coco.decode({"size": list(size), "counts": text}))


def _compare(counts, runs, size):
    is_valid = bool(runs) and min(runs) >= 0 and sum(runs) == size[0] * size[1]
    found = _drawn({"size": size, "counts": counts}, size)
    assert (found is not None) == is_valid
    if is_valid:
        assert np.array_equal(found.ravel("F"), np.repeat(np.arange(len(runs)) % 2, runs))
    elif runs:  # the compiled code must be safe without Python's checks too
        try:
            paint_runs(np.zeros(size, np.uint8), np.array(runs, np.int64))
        except ValueError:
            return None
        assert min(runs) >= 0 and sum(runs) < size[0] * size[1]
    return found


def _decompressed(text):
    """Decodes the runs without any of recstream's code. Returns None for invalid text."""
    runs, digits = [], []
    for digit in (letter - ord("0") for letter in text):
        digits.append(digit)
        if not 0 <= digit < 64 or len(digits) > 7:
            return None
        if digit < 32:
            number = sum(each % 32 * 32**place for place, each in enumerate(digits))
            number -= 32 ** len(digits) if digit >= 16 else 0
            runs.append(number + (runs[-2] if len(runs) > 2 else 0))
            digits = []
    return None if digits or not all(0 <= run < 2**35 for run in runs) else runs
