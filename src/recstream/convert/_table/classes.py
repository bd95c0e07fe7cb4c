"""Assigns ids to the classes of a table, whose cells may be names or numbers."""

from __future__ import annotations

import re
from collections.abc import Collection

from recstream._message import LABELS
from recstream.convert._classes.ids import Classes, are_ids
from recstream.convert._classes.names import Edit
from recstream.convert._table.cells import ABSENT, is_number, number

_MISSING = ABSENT | {"nan"}
_WHOLE = re.compile(r"^(-?[0-9]+)\.0+$")  # pandas writes 3.0 in a column with gaps
_OWN_ID = re.compile(r"0|[1-9][0-9]{0,8}")


class TableClasses(Classes):
    """The classes of a table.

    `cells` holds the distinct cells of the class column, and `find` accepts any of them. Without
    `given` classes, no id is below `start`.
    """

    def __init__(
        self, path: str, cells: Collection[str], given: Classes | None, start: int, edit: Edit
    ) -> None:
        filled = [cell for cell in cells if cell.lower() not in _MISSING]
        self._is_numeric = bool(filled) and all(map(is_number, filled))
        if self._is_numeric:
            self._names = {cell: _WHOLE.sub(r"\1", cell) for cell in filled}
        else:
            self._names = {cell: cell for cell in cells if cell}
        classes = given or _numbered(set(self._names.values()), start, edit)
        vars(self).update(vars(classes))
        self.notes = self._read_as_ids(path) if given else self._moved()

    def find(self, name: str) -> int | None:
        return super().find(name if name in self.unedited else self._names.get(name, name))

    def why_unknown(self, name: str) -> str:
        if self._is_numeric and name.lower() in _MISSING:
            return f"the class is {name!r}, a missing value among numbers; fill it in"
        return super().why_unknown(name)

    def _read_as_ids(self, path: str) -> list[str]:
        names, known = (
            self._names,
            (_WHOLE.sub(r"\1", name) for name in [*self.unedited, *self.ids]),
        )
        if not names or not are_ids(names.values(), known):
            return []
        by_id = {id_: name for name, id_ in self.unedited.items()}
        ids = {cell: int(name) for cell, name in names.items()}
        if unknown := set(ids.values()) - set(by_id):
            # Fail the whole run: if the ids are off by one, all other rows are wrong too.
            raise self.unknown_id(min(unknown), path)
        self._names = {cell: by_id[id_] for cell, id_ in ids.items()}
        least = min(ids.values())
        return [f"the classes are read as ids of {self.origin}, so {least} is {by_id[least]!r}"]

    def _moved(self) -> list[str]:
        for name, id_ in self.ids.items():
            if name.lower() not in _MISSING and is_number(name) and number(name) != id_:
                return [
                    f"the class {name!r} has the id {id_}, and may get another in a table with "
                    "other classes; pass " + LABELS + " to give every split the same ids"
                ]
        return []


def _numbered(names: set[str], start: int, edit: Edit) -> Classes:
    """Numbers the classes.

    Whole numbers are their own ids, so that the ids stay the same in a split that is missing a
    class. If the lowest is below `start`, all are shifted up.
    """
    if not names or not all(map(_OWN_ID.fullmatch, names)):
        return Classes.found(names, start, edit)
    ids = sorted(map(int, names))
    shift = max(0, start - ids[0])
    return Classes({str(id_): id_ + shift for id_ in ids}, "the table", edit)
