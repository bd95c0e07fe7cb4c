"""Reads the list of a split's images, as in VOC's ImageSets folder."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from recstream._wording import first_few, preview
from recstream.convert._files.explorer import Document, Explorer
from recstream.convert._files.matching import file_key
from recstream.convert._files.names import Index, Names
from recstream.convert._files.paths import PathLike, absolute
from recstream.convert._files.text import lines
from recstream.convert._report import EXAMPLES, Finding, some
from recstream.errors import SourceError

_MOST_NAMED = 6  # VOC has four splits, and then a list for each class and split
_REPEATED = "repeated lines of the split, passed over"
# In a class's own list, such as cat_train.txt, each line also says whether the image has one.
_MARKED = re.compile(r"(.*\S)\s+(?:-1|0|1)")


@dataclass
class Split:
    path: Document
    members: set[int] = field(default_factory=set)  # indexes of annotation files
    # One for each line that matches no annotation, or several.
    errors: list[str] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    marked: bool = False


def find_split(name: PathLike, explorer: Explorer, src: Path, task: str) -> Document:
    """Finds a split's list by name, in a VOC root at or just above `src`, or else as a path."""
    folders = [root / "ImageSets" / task for root in (src, src.parent)]
    places = [folder / f"{os.fspath(name)}{end}" for folder in folders for end in (".txt", "")]
    for place in map(explorer.document, (*places, absolute(name))):
        if (place.exists() and not place.is_dir()) if isinstance(place, Path) else place.is_file():
            return place
    files = (
        file for each in filter(explorer.is_folder, folders) for file in explorer.children(each)
    )
    known = [file.stem for file in files if file.suffix == ".txt"]
    known.sort(key=lambda split: ("_" in split, split))
    raise SourceError(
        f"there is no split {os.fspath(name)!r}: it is neither a file nor a list in {folders[0]}"
        + (f", which has {first_few(known, _MOST_NAMED)}" if known else "")
    )


def read_split(path: Document, annotations: Names, what: str) -> Split:
    """Reads a list in which each line is an annotation's stem, or its image's name or path.

    `what` names the kind of annotation, for messages.
    """
    stem = partial(file_key, suffix=False)
    whole = Index(annotations, stem)
    last = Index(annotations, lambda name: stem(name.rpartition(b"/")[2]))
    deepest = max((name.count(b"/") + 1 for name in annotations), default=1)

    def meant(line: str) -> list[int]:
        steps = stem(line.strip('"')).split("/")[-deepest:]
        endings = (stem(line), *("/".join(steps[start:]) for start in range(len(steps))))
        found = next(filter(None, map(whole.find, endings)), None) or last.find(steps[-1])
        exact = stem(line.strip('"'), case=True).rpartition("/")[2]
        same = [n for n in found if stem(annotations[n], case=True).rpartition("/")[2] == exact]
        return same or found

    split = Split(path)
    for number, line in lines(path):
        found = meant(line)
        if not found and (marked := _MARKED.fullmatch(line)) and (found := meant(marked[1])):
            split.marked = True
        if not found:
            split.errors.append(f"line {number}: there is no {what} for {preview(line)}")
        elif len(found) > 1:
            files = some([annotations[index] for index in found[: EXAMPLES + 1]])
            split.errors.append(f"line {number}: {preview(line)} could be any of {files}")
        elif found[0] in split.members:
            split.findings.append(Finding(_REPEATED, path.name, f"line {number}: {line}"))
        else:
            split.members.add(found[0])
    if not split.members:
        raise SourceError(
            f"{path}, {split.errors[0]}. No line is the stem of any {what}, as "
            f"{stem(annotations[0], case=True)!r} is"
            if split.errors
            else f"{path} is empty: it should have an image's name on each line"
        )
    return split
