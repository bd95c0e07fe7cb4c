"""Labels the images in a flat folder from a file that has one line per image."""

from __future__ import annotations

import os
import re
from array import array
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import chain, islice, pairwise

import numpy as np
from numpy.typing import NDArray

from recstream._wording import counted
from recstream.convert._classes.ids import Classes, are_ids
from recstream.convert._classes.names import Edit, clean
from recstream.convert._files.explorer import Document
from recstream.convert._files.finder import Finder
from recstream.convert._files.listing import natural
from recstream.convert._files.matching import IMAGE_SUFFIX
from recstream.convert._files.scan import Scan
from recstream.convert._files.text import lines, one_column
from recstream.errors import SourceError

_NAMED_LINE = re.compile(rf"(.+?{IMAGE_SUFFIX})\s*[\s,;]\s*(.+)", re.IGNORECASE)
_AFTER_CELL = re.compile(r"\s*[\t;,][\s;,]*")
# A space separates a stem from its class only if the class is a number or a synset. Otherwise a
# class name such as "2 wheels" would be split.
_STEM_AND_NUMBER = re.compile(r"(\S+)\s+(n?[0-9]+(?: .*)?)")
_FILE_NAME = re.compile(rf"{IMAGE_SUFFIX}\b", re.IGNORECASE)
_MOST_HEADINGS = 8  # lines
_NUMBER = re.compile(r"[0-9]{1,18}")
# The format of Kaggle's LOC_val_solution.csv, which repeats the synset before each box.
_WITH_BOXES = re.compile(r"(n[0-9]{8})(?: -?[0-9]+){4}(?: \1(?: -?[0-9]+){4})*")

_Line = tuple[int, str]


@dataclass
class GroundTruth:
    """A file that gives each image's class.

    With `needs_synsets`, the file may use class numbers only if `synsets` maps them to synsets.
    """

    path: Document
    needs_synsets: bool = False
    synsets: Mapping[str, str] | None = None
    has_boxes: bool = False  # set by `read`

    def read(
        self, scan: Scan, classes: Classes | None, start: int, edit: Edit
    ) -> tuple[Classes, NDArray[np.int64]]:
        """Returns the classes, and the class id of each image in `scan.names`.

        The file has one of two forms. In the first, each line is a class, in the order of the
        sorted file names. In the second, each line after an optional header is a file name and a
        class.
        """
        path, finder, content = self.path, Finder(scan), lines(self.path)
        if not (first := list(islice(content, _MOST_HEADINGS + 1))):
            raise _miscount(path, 0, scan)
        are_named = [_named(line, finder) is not None for _, line in first]
        if are_named[0] or are_named[-1]:
            pairs = _by_name(path, chain(first[are_named.index(True) :], content), scan, finder)
        else:
            pairs = _by_position(path, chain(first, content), scan)

        # The file may be a pipe, so it is read only once. Until the classes are known, each image
        # is marked with the number of the first line that has its class.
        first_lines: dict[str, int] = {}
        marks = array("q", [0]) * len(scan.names)
        for number, image, name in pairs:
            marks[image] = first_lines.setdefault(self._class_in(name, number), number)
        self._require_classes(first_lines, classes)
        classes = classes or Classes.found(first_lines, start, edit)
        ids = np.array(_ids(path, first_lines, classes), np.int64)
        return classes, ids[np.searchsorted(list(first_lines.values()), marks)]

    def _class_in(self, text: str, number: int) -> str:
        name = clean(text)
        if boxes := _WITH_BOXES.fullmatch(name):
            self.has_boxes = True
            return boxes[1]
        if self.synsets and name.isdecimal() and name not in self.synsets:
            raise SourceError(f"{self.path}, line {number}: the devkit has no class {name}")
        return self.synsets.get(name, name) if self.synsets else text.replace("\xa0", " ")

    def _require_classes(self, first_lines: dict[str, int], classes: Classes | None) -> None:
        for name, number in first_lines.items():
            if _FILE_NAME.search(name):
                raise SourceError(
                    f"{self.path}, line {number}: expected a class, but found {name!r}. "
                    "A file's name goes first, without quotes, and its class after it"
                )
            one_column(name, self.path, number)
        if self.needs_synsets and are_ids(first_lines, classes.unedited if classes else ()):
            raise SourceError(
                f"{self.path} has numbers, but needs a synset such as n01440764 on each line. "
                "Tools number ImageNet's classes in different orders, and the devkit's is not the "
                "sorted one. To use the devkit's list, give the whole devkit"
            )


def _named(line: str, finder: Finder) -> tuple[str, str] | None:
    """Returns the file name and class, if the line has both. The name may omit its suffix."""
    if match := _NAMED_LINE.fullmatch(line):
        return match[1], match[2]
    name, *rest = _AFTER_CELL.split(line.lstrip(";,"), maxsplit=1)
    if not rest and (match := _STEM_AND_NUMBER.fullmatch(line)):
        name, *rest = match.groups()
    return (name, rest[0]) if rest and finder.number_of(name) is not None else None


def _by_position(
    path: Document, content: Iterator[_Line], scan: Scan
) -> Iterator[tuple[int, int, str]]:
    count = 0
    for count, (number, line) in enumerate(content, 1):
        if _NAMED_LINE.fullmatch(line):
            raise SourceError(
                f"{path}, line {number}: this line starts with a file name, but the first does "
                "not. Start every line with a file name, or none of them"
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
    path: Document, content: Iterator[_Line], scan: Scan, finder: Finder
) -> Iterator[tuple[int, int, str]]:
    seen = bytearray(len(scan.names))
    for number, line in content:
        place = f"{path}, line {number}"
        if (named := _named(line, finder)) is None:
            raise SourceError(
                f"{place}: expected a file name and a class, but found {line!r}, which starts with "
                f"no image of {scan.root}"
            )
        if (image := finder.number_of(named[0])) is None:
            raise SourceError(f"{place}: there is no image {named[0]!r} in {scan.root}")
        if seen[image]:
            raise SourceError(f"{place}: {named[0]} already has a class")
        seen[image] = True
        yield number, image, named[1]
    if not all(seen):
        missing = scan.names.text(seen.index(False))
        raise _miscount(path, sum(seen), scan, f"There is no line for {missing}")


def _ids(path: Document, first_lines: dict[str, int], classes: Classes) -> list[int]:
    """Returns the id of each distinct class in the file, which has either all names or all ids."""
    as_ids = are_ids(first_lines, [*classes.unedited, *classes.ids])
    by_id = {id_: name for name, id_ in classes.unedited.items()}
    ids = []
    for name, number in first_lines.items():
        place = f"{path}, line {number}"
        if as_ids and int(name) not in by_id:
            raise classes.unknown_id(int(name), place)
        ids.append(classes.require(by_id[int(name)] if as_ids else name, place))
    return ids


def _miscount(
    path: Document,
    count: int,
    scan: Scan,
    advice: str = "It needs one for each image, and no heading",
) -> SourceError:
    return SourceError(
        f"{scan.root} has {counted(len(scan.names), 'image')}, but {path} has "
        f"{counted(count, 'line')}. {advice}"
    )
