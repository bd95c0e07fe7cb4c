"""The list of a split's images, as in VOC's ImageSets/Main."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass, field
from pathlib import Path

from recstream._wording import first_few, preview
from recstream.convert._files.listing import Names
from recstream.convert._files.pairing import stem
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
    path: Path
    members: set[int] = field(default_factory=set)  # indexes of annotation files
    errors: list[str] = field(default_factory=list)  # of lines that name no one annotation
    findings: list[Finding] = field(default_factory=list)
    marked: bool = False


def find_split(name: PathLike, src: Path) -> Path:
    """The list with that name in a VOC root at or just above `src`, or else at that path."""
    folders = [root / "ImageSets" / "Main" for root in (src, src.parent)]
    places = [folder / f"{os.fspath(name)}{end}" for folder in folders for end in (".txt", "")]
    for place in (*places, absolute(name)):
        if place.exists() and not place.is_dir():
            return place
    known = [file.stem for folder in folders for file in folder.glob("*.txt")]
    known.sort(key=lambda split: ("_" in split, split))
    raise SourceError(
        f"there is no split {os.fspath(name)!r}: it is neither a file nor a list in {folders[0]}"
        + (f", which has {first_few(known, _MOST_NAMED)}" if known else "")
    )


def read_split(path: Path, annotations: Names) -> Split:
    """A line is an annotation's stem, or the name or path of its image."""
    whole: dict[str, list[int]] = {}
    last: dict[str, list[int]] = {}
    for index, name in enumerate(annotations):
        key = stem(name.decode("utf-8", "surrogateescape"))  # as the list is, in any locale
        whole.setdefault(key, []).append(index)
        if "/" in key:
            last.setdefault(key.rpartition("/")[2], []).append(index)

    deepest = max((key.count("/") + 1 for key in whole), default=1)

    def meant(line: str) -> list[int]:
        steps = re.split(r"[/\\]", stem(line.strip('"')))[-deepest:]
        endings = (stem(line), *("/".join(steps[start:]) for start in range(len(steps))))
        return next((whole[key] for key in endings if key in whole), last.get(steps[-1], []))

    split = Split(path)
    for number, line in lines(path):
        found = meant(line)
        if not found and (marked := _MARKED.fullmatch(line)) and (found := meant(marked[1])):
            split.marked = True
        if not found:
            split.errors.append(f"line {number}: there is no XML file for {preview(line)}")
        elif len(found) > 1:
            files = some([annotations[index] for index in found[: EXAMPLES + 1]])
            split.errors.append(f"line {number}: {preview(line)} could be any of {files}")
        elif found[0] in split.members:
            split.findings.append(Finding(_REPEATED, path.name, f"line {number}: {line}"))
        else:
            split.members.add(found[0])
    if not split.members:
        raise SourceError(
            f"{path}, {split.errors[0]}. No line is an XML file's stem, as {min(whole)!r} is"
            if split.errors
            else f"{path} is empty: it should have an image's name on each line"
        )
    return split
