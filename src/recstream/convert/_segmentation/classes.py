"""Names the indexes in a source's masks, and maps them to the indexes that are stored."""

from __future__ import annotations

import re
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from recstream._io.paths import folder_at
from recstream._message import LABELS
from recstream.convert._classes.ids import DROPPED, Classes, Labels
from recstream.convert._classes.label_map import FILE_NAME, read_label_map
from recstream.convert._classes.names import clean
from recstream.convert._engine import Request
from recstream.convert._files.explorer import Document, Tree
from recstream.convert._files.stamps import unchanged
from recstream.convert._files.text import lines
from recstream.errors import SourceError, UsageError

INDEXES = 1 << 16
IGNORED = 255

_ROBOFLOWS = "_classes.csv"
_CELLS = re.compile(r'"?[\t;]"?|\A"|"\Z')
_INDEX = re.compile(r"([0-9]{1,5})(?:[.,]0*)?")
_HEADING = re.compile(r"class|name|label", re.IGNORECASE)
_BACKGROUND = re.compile(r"_*(back ?ground|bg|void|unlabell?ed|none|other)_*", re.IGNORECASE)


class MaskClasses:
    """Maps the source's mask indexes to the dataset's.

    `named` gives the source's index for each class name, and `classes` gives the dataset's.
    `is_known` and `new` have an entry for each source index. `new` is None if no index changes.
    """

    def __init__(self, named: Mapping[str, int], classes: Classes) -> None:
        self.classes, self.notes = classes, list[str]()
        self.is_known, new = np.zeros(INDEXES, bool), np.arange(INDEXES, dtype=np.uint16)
        for name, index in (*named.items(), *classes.ids.items()):
            if not 0 <= index < INDEXES:
                raise UsageError(f"the class {name!r} has the id {index}, which no mask can hold")
        first = next((name for name, id_ in classes.ids.items() if id_ == 0), "background")
        nothing = 0 if _BACKGROUND.fullmatch(first) else IGNORED
        for name, index in named.items():
            if (id_ := classes.find(name)) is None:
                raise SourceError(classes.why_unknown(name))
            self.is_known[index], new[index] = True, nothing if id_ == DROPPED else id_
            if id_ == DROPPED:
                self.notes = [f"the pixels of a class that is left out have the index {nothing}"]
        self.new = new if (new != np.arange(INDEXES)).any() else None

    @classmethod
    def of(
        cls, masks: Tree, labels: Labels | None, start: int | None, request: Request
    ) -> MaskClasses | None:
        """Returns the classes of the masks, or None if the indexes have no names.

        `labels` names the indexes. If the source names them itself, `labels` gives each name a new
        index instead.
        """
        given, table = request.classes(labels, start), masks.document(_ROBOFLOWS.encode())
        if table.is_file():
            named = _classes_in(table)
            given = given or Classes(named, table.name, request.edit)
        elif given:
            named = given.unedited
        elif request.edit or start is not None:
            raise UsageError("a mask's indexes have no names; give them with " + LABELS)
        else:
            return None
        return cls(named, _stored(request) or given)


def _stored(request: Request) -> Classes | None:
    """Returns the classes of the dataset being appended to. Only its label map records them."""
    for out, adding in zip(request.outs, request.bases, strict=False):
        if adding.base and any(file.name == FILE_NAME for file in adding.base.files):
            data = folder_at(out.real_folder()).read(FILE_NAME) or b""
            text = enumerate(data.decode("utf-8-sig", "surrogateescape").splitlines(), 1)
            ids = {name: id_ for _, name, id_ in read_label_map(Path(FILE_NAME), text)}
            classes = Classes(ids, "the dataset's classes", request.edit)
            classes.is_given, classes.lacking, classes.label_map = True, {}, data
            return classes
    return None


def _classes_in(table: Document) -> dict[str, int]:
    """Reads Roboflow's class table, which has a header and then an index and a name per row."""
    ids: dict[str, int] = {}
    has_begun = False
    with unchanged(table):
        for number, line in lines(table):
            if not (cells := [cell for cell in map(clean, _CELLS.split(line)) if cell]):
                continue
            index = _INDEX.fullmatch(cells[0])
            if not (has_begun or index):
                has_begun = _HEADING.fullmatch(cells[-1]) is not None
            elif (
                index
                and len(cells) == 2
                and cells[1] not in ids
                and int(index[1]) not in ids.values()
            ):
                has_begun, ids[cells[1]] = True, int(index[1])
            else:
                problem = "expected a new index and a new name; correct it, or pass " + LABELS
                raise SourceError(f"{table}, line {number}: " + problem)
    if not ids:
        raise SourceError(
            f"{table} has no row of an index and a name; correct it, or pass " + LABELS
        )
    return ids
