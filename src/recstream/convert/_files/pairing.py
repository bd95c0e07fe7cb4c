"""Pairs images with the annotation files named after them, using a few bytes per file."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import islice, product

import numpy as np
from numpy.typing import NDArray

from recstream._wording import printable
from recstream.convert._files.matching import file_key
from recstream.convert._files.names import Names
from recstream.convert._files.scan import Scan
from recstream.convert._report import some

UNPAIRED = -1

_DEPTHS = (0, 2, 1)  # how many trailing path components must match; 0 means all
_CHUNK = 65_536


def paired(images: Names, annotations: Names) -> NDArray[np.int32]:
    """Returns the index of each image's annotation, or `UNPAIRED`.

    It compares the paths without their suffixes: first in full, then from the last folder on, and
    then without folders. In each round, no other image or annotation may have the same stem. Letter
    case may differ only where no exact match remains.
    """
    pairs = np.full(len(images), UNPAIRED, np.int32)
    free = np.ones(len(annotations), bool)
    for depth, case in product(_DEPTHS, (True, False)):
        if not free.any() or (pairs != UNPAIRED).all():
            break
        candidates = _candidates(images, annotations, partial(_keys, depth, case))
        claims = np.bincount(candidates[candidates != UNPAIRED], minlength=len(annotations))
        available = np.append(free & (claims == 1), False)  # the last element is for UNPAIRED
        new = available[candidates] & (pairs == UNPAIRED)
        pairs[new] = candidates[new]
        free[pairs[new]] = False
    return pairs


def paired_by_folder(images: Names, annotations: Names) -> tuple[NDArray[np.int32], Folders]:
    """As `paired`, but drops pairs whose folders do not correspond, judging by the other pairs."""
    pairs = paired(images, annotations)
    found = np.flatnonzero(pairs != UNPAIRED).data
    folders = Folders((annotations[pairs[n]], images[n]) for n in found)
    for n in found:
        if not folders.agree(annotations[pairs[n]], images[n]):
            pairs[n] = UNPAIRED
    return pairs, folders


def none_paired(xml: Scan, images: Scan, example: int = 0) -> str:
    return (
        f"no XML file in {xml.root} (such as {xml.names.text(0)}) is named after an image "
        f"in {images.root} (such as {images.names.text(example)})"
    )


class Folders:
    """Works out which folders correspond, from `pairs` of annotation and image paths.

    If train/1.xml goes with train/1.jpg, then train/2.xml does not go with test/2.jpg.
    """

    def __init__(self, pairs: Iterable[tuple[bytes, bytes]]) -> None:
        # The maximum shared depth, by the prefixes left off.
        self._depths: dict[tuple[str, str], int] = {}
        for folders in dict.fromkeys((_folder(one), _folder(other)) for one, other in pairs):
            left_off, depth = _compared(*folders)
            self._depths[left_off] = max(self._depths.get(left_off, 0), depth)
        self._deepest = max(self._depths.values(), default=0)

    def agree(self, annotation: bytes, image: bytes) -> bool:
        folders = _folder(annotation), _folder(image)
        return not self._deepest or folders[0] == folders[1] or self._trusts(*_compared(*folders))

    def notes(self, what: str) -> list[str]:
        shown = [
            printable(" and ".join(f"{folder or '.'}/" for folder in left_off))
            for left_off in self._depths
            if any(left_off) and self._trusts(left_off, 0)
        ]
        return [f"folders left off to pair {what} and images: {some(shown)}"] if shown else []

    def _trusts(self, left_off: tuple[str, str], depth: int) -> bool:
        return not any(left_off) or max(self._depths.get(left_off, 0), depth) >= self._deepest


def _folder(path: bytes) -> bytes:
    return path.rpartition(b"/")[0]


def _compared(*folders: bytes) -> tuple[tuple[str, str], int]:
    """Returns two folders without their common trailing components, and the number of those."""
    one, other = (file_key(f, case=True).split("/") for f in folders)
    depth = 0
    while one and other and one[-1] == other[-1] != "":
        del one[-1], other[-1]
        depth += 1
    return ("/".join(one), "/".join(other)), depth


def _candidates(
    images: Names, annotations: Names, keys_of: Callable[[Names], Iterator[int]]
) -> NDArray[np.int32]:
    """Returns, for each image, the only annotation with the same key, or `UNPAIRED`."""
    keys = np.fromiter(keys_of(annotations), np.int64, len(annotations))
    order = np.argsort(keys).astype(np.int32)
    keys.sort()
    candidates, remaining = np.empty(len(images), np.int32), keys_of(images)
    for start in range(0, len(images), _CHUNK):
        wanted = np.fromiter(islice(remaining, _CHUNK), np.int64)
        first, after = keys.searchsorted(wanted), keys.searchsorted(wanted, "right")
        found = np.where(after - first == 1, order.take(first, mode="clip"), UNPAIRED)
        candidates[start : start + _CHUNK] = found
    return candidates


def _keys(depth: int, case: bool, names: Names) -> Iterator[int]:
    """Yields a 64-bit hash of each stem. For ImageNet, one run in 20 million has a collision."""
    for name in names:
        yield hash(file_key(b"/".join(name.split(b"/")[-depth:]), suffix=False, case=case))
