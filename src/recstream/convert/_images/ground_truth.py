"""Labels the images of a flat folder from a file with a line for each."""

from __future__ import annotations

import os
import re
from array import array
from bisect import bisect_left
from collections.abc import Iterator
from itertools import chain, pairwise
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from recstream._wording import counted
from recstream.convert._classes.ids import Classes, are_ids
from recstream.convert._files.listing import natural
from recstream.convert._files.scan import IMAGE_SUFFIX, Scan
from recstream.convert._files.text import class_name, lines
from recstream.errors import SourceError

_NAMED_LINE = re.compile(rf"(.+?{IMAGE_SUFFIX})\s*[\s,;]\s*(.+)", re.IGNORECASE)
_FILE_NAME = re.compile(rf"{IMAGE_SUFFIX}\b", re.IGNORECASE)
_NUMBER = re.compile(r"[0-9]{1,18}")


def read_ground_truth(
    path: Path, scan: Scan, classes: Classes | None, start: int, synsets: bool = False
) -> tuple[Classes, NDArray[np.int64]]:
    """The classes, and the id of each image in `scan.names`.

    Either every line is a class, and they follow the sorted file names, or every line is a file
    name and then its class.
    """
    content = lines(path)
    first = next(content, None)
    if first is None:
        raise _miscount(path, 0, scan)
    named = _NAMED_LINE.fullmatch(first[1]) is not None
    pairs = (_by_name if named else _by_position)(path, chain([first], content), scan)

    # The file may be a pipe, so it is read once. Until the classes are known, each image holds
    # the number of the first line with its class.
    first_lines: dict[str, int] = {}
    marks = array("q", [0]) * len(scan.names)
    for number, image, name in pairs:
        marks[image] = first_lines.setdefault(name.replace("\xa0", " "), number)

    for name, number in first_lines.items():
        if _FILE_NAME.search(name):
            raise SourceError(
                f"{path}, line {number}: expected a class, but found {name!r}. "
                "A file's name goes first, without quotes, and its class after it"
            )
        class_name(name, path, number)
    if synsets and are_ids(first_lines, classes.ids if classes else ()):
        raise SourceError(
            f"{path} has numbers, but needs a synset such as n01440764 on each line. Tools number "
            "ImageNet's classes in different orders, and the devkit's is not the sorted one"
        )
    classes = classes or Classes.found(first_lines, start)
    ids = np.array(_ids(path, first_lines, classes), np.int64)
    return classes, ids[np.searchsorted(list(first_lines.values()), marks)]


def _by_position(
    path: Path, content: Iterator[tuple[int, str]], scan: Scan
) -> Iterator[tuple[int, int, str]]:
    count = 0
    for count, (number, line) in enumerate(content, 1):
        if _NAMED_LINE.fullmatch(line):
            raise SourceError(
                f"{path}, line {number}: this line starts with a file name, but the first does "
                "not. Remove any heading"
            )
        if count <= len(scan.names):
            yield number, count - 1, line
    if count != len(scan.names):
        raise _miscount(path, count, scan)
    for before, after in pairwise(map(os.fsdecode, scan.names)):
        if len(before) != len(after) and _out_of_numeric_order(before, after):
            raise SourceError(
                f"{path} could follow either of two orders: {before} comes before {after} by "
                "name, but after it by number. Start each line with its file's name"
            )


def _out_of_numeric_order(before: str, after: str) -> bool:
    same_but_for_numbers = _NUMBER.sub("0", before) == _NUMBER.sub("0", after)
    return same_but_for_numbers and natural(before) > natural(after)


def _by_name(
    path: Path, content: Iterator[tuple[int, str]], scan: Scan
) -> Iterator[tuple[int, int, str]]:
    seen = bytearray(len(scan.names))
    for number, line in content:
        place = f"{path}, line {number}"
        match = _NAMED_LINE.fullmatch(line)
        if match is None:
            raise SourceError(f"{place}: expected a file name and a class, but found {line!r}")
        file = match[1].encode()
        image = bisect_left(scan.names, file)
        if image == len(scan.names) or scan.names[image] != file:
            raise SourceError(f"{place}: there is no image {match[1]!r} in {scan.root}")
        if seen[image]:
            raise SourceError(f"{place}: {match[1]} already has a class")
        seen[image] = True
        yield number, image, match[2]
    if not all(seen):
        missing = scan.names.text(seen.index(False))
        raise _miscount(path, sum(seen), scan, f"There is no line for {missing}")


def _ids(path: Path, first_lines: dict[str, int], classes: Classes) -> list[int]:
    """The id of each distinct class in the file. They are all names, or else all ids."""
    as_ids, known = are_ids(first_lines, classes.ids), set(classes.ids.values())
    ids = []
    for name, number in first_lines.items():
        place = f"{path}, line {number}"
        id_ = int(name) if as_ids else classes.require(name, place)
        if as_ids and id_ not in known:
            raise classes.unknown_id(id_, place)
        ids.append(id_)
    return ids


def _miscount(
    path: Path, count: int, scan: Scan, advice: str = "It needs one for each image, and no heading"
) -> SourceError:
    return SourceError(
        f"{scan.root} has {counted(len(scan.names), 'image')}, but {path} has "
        f"{counted(count, 'line')}. {advice}"
    )
