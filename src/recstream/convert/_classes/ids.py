"""Class names and their ids, either passed by the user or numbered from the names found."""

from __future__ import annotations

import operator
import os
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import islice, pairwise

from recstream._message import LABELS, Advice, Option, spelled
from recstream._wording import suggestion
from recstream._writer.options import in_order
from recstream.convert._classes.label_map import Line, is_label_map, label_map, read_label_map
from recstream.convert._classes.names import DROP, KEEP, Edit, clean
from recstream.convert._files.explorer import Document
from recstream.convert._files.listing import natural
from recstream.convert._files.paths import PathLike
from recstream.convert._files.stamps import unchanged
from recstream.convert._files.text import lines, one_column
from recstream.convert._report import EXAMPLES, some
from recstream.errors import SourceError, UsageError

Labels = PathLike | Sequence[str] | Mapping[str, int]

_OWN_IDS = spelled("{label_start} does not apply to a label map, which has its own ids")
_NO_NEW_CLASS = Advice(
    "; an append cannot add a class, so convert everything again with all classes in " + LABELS
)
_ID = re.compile(r"[0-9]{1,18}")
_HEADING = re.compile(r"(#.|```|sep=).*|(class|label|name|category)(es|s)?([ _]names?)?", re.I)
_LEAVE_IT_OUT = Advice(
    "; add it there, or leave it out with " + Option(DROP, "NAMES") + " or " + Option(KEEP, "NAMES")
)
DROPPED = -(2**61)  # stands for the id of a class that the user leaves out
NO_EDIT = Edit()


class Classes:
    """A conversion's classes. Its methods accept names as the source spells them.

    `ids` maps each name to its id, after `edit`. `origin` says where the classes came from, for
    messages.
    """

    def __init__(self, ids: Mapping[str, int], origin: str, edit: Edit = NO_EDIT) -> None:
        self.unedited, self.origin, self.edit = dict(ids), origin, edit
        # Whether the user or a dataset gave the classes, so the source may be missing some.
        self.is_given = False
        # The bytes of the label map that they came from, if any.
        self.label_map: bytes | None = None
        # In an append, the names that `require` did not find, each under an id that no class has.
        self.lacking: dict[int, str] | None = None
        self._met: set[str] = set()  # the names in `edit` that the source has used
        self._number(edit.ids(ids) if edit else self.unedited)

    def _number(self, ids: dict[str, int]) -> None:
        if self.unedited and not ids:
            leaves_none = self.edit.option + " leaves no class"
            raise UsageError(next(self.edit.misspelt(self.unedited), leaves_none))
        self.ids = ids
        self._by_clean_name = {clean(name): id_ for name, id_ in ids.items()}

    @classmethod
    def found(cls, names: Iterable[str], start: int, edit: Edit = NO_EDIT) -> Classes:
        """Numbers the names in sorted order, leaving no gap for a class that is left out."""

        def numbered(names: Iterable[str]) -> dict[str, int]:
            """Sorts the names before cleaning them, to keep the ids of earlier releases."""
            ordered = dict.fromkeys(map(clean, sorted(set(names), key=natural)))
            return {name: id_ for id_, name in enumerate(filter(None, ordered), start)}

        classes = cls(numbered(names := list(names)), "the source", edit)
        classes._number(numbered(filter(None, map(edit, names))))
        return classes

    @classmethod
    def chosen(
        cls,
        labels: Labels | None,
        start: int | None,
        usual: int,
        edit: Edit,
        document: Callable[[PathLike], Document],
    ) -> Classes | None:
        """Parses `labels` and `label_start`. Without a start, a list is numbered from `usual`."""
        if start is not None and not 0 <= operator.index(start) < 2**32:
            raise UsageError(
                Option("label_start") + f" must be from 0 to {2**32 - 1:,}, not {start}"
            )
        if labels is None:
            return None
        first = usual if start is None else start
        if isinstance(labels, (str, os.PathLike)):
            with unchanged(path := document(labels)):
                content = list(lines(path))  # read once, since it may be a pipe
                classes = cls(_ids_in(path, content, start, first), path.name, edit)
                if is_label_map(content) and path.is_file() and classes.ids == classes.unedited:
                    classes.label_map = path.read_bytes()
            return classes
        if isinstance(labels, Mapping):
            if start is not None:
                raise UsageError(_OWN_IDS)
            return cls(labels, "labels", edit)
        names = in_order("labels", labels)
        ids = {name: id_ for id_, name in enumerate(names, first)}
        if len(ids) < len(names):
            repeated = next(name for name, count in Counter(names).items() if count > 1)
            raise UsageError(Option("labels") + f" has {repeated!r} more than once")
        return cls(ids, "labels", edit)

    def find(self, name: str) -> int | None:
        """Returns the class's id, `DROPPED`, or None if the class is unknown."""
        if self.edit:
            if (edited := self.edit(name)) != name or self.edit.keep:
                self._met.add(name)
            if edited is None:
                return DROPPED
            name = edited
        return self.ids[name] if name in self.ids else self._by_clean_name.get(clean(name))

    def misspelt(self) -> Iterator[str]:
        """After the listing, yields a message for each name in `edit` that was never seen."""
        return self.edit.misspelt(
            [*self.unedited, *self._met], self.unedited if self.is_given else ()
        )

    def as_label_map(self) -> bytes:
        return self.label_map or label_map(self.ids)

    def case_notes(self) -> list[str]:
        """Returns a note on names that differ only in letter case, which are probably one class."""
        alike = defaultdict(list)
        for name in self.ids:
            alike[name.casefold()].append(repr(name))
        groups = [" and ".join(names) for names in alike.values() if len(names) > 1]
        note = f"these are separate classes, though only their letter case differs: {some(groups)}"
        return [note] if groups else []

    def require(self, name: str, place: str) -> int:
        """As `find`, but raises for an unknown class.

        In an append, adds it to `lacking` instead.
        """
        if (id_ := self.find(name)) is not None:
            return id_
        if self.lacking is None:
            raise SourceError(f"{place}: {self.why_unknown(name)}")
        self.lacking[id_ := -(2**62) - len(self.lacking)] = name
        return id_

    def unknown_id(self, id_: int, place: str) -> SourceError:
        ids = self.unedited.values()
        return SourceError(
            f"{place}: no class has the id {id_}; the ids in {self.origin} run from "
            f"{min(ids, default=0)} to {max(ids, default=0)}. A list of names is numbered from "
            + Option("label_start")
        )

    def why_unknown(self, name: str) -> str:
        name = self.edit(name) or name
        first = [repr(known) for known in islice(self.ids, EXAMPLES + 1)]  # one more shows "..."
        hint = suggestion(name, self.ids) or f" (it has {some(first)})"
        problem = f"the class {name!r} is not in {self.origin}{hint}"
        return problem + (_LEAVE_IT_OUT if self.lacking is None else _NO_NEW_CLASS)


def are_ids(labels: Iterable[str], class_names: Iterable[str]) -> bool:
    """Returns whether the labels are ids: all are whole numbers, and no class name is one."""
    return all(map(_ID.fullmatch, labels)) and not any(map(_ID.fullmatch, class_names))


def _ids_in(path: Document, content: list[Line], start: int | None, first: int) -> dict[str, int]:
    """Returns the ids from a label map, or from a list of names that is numbered from `first`."""
    if not content:
        raise SourceError(f"{path} is empty: it should have a class name on each line")
    if is_label_map(content):
        if start is not None:
            raise UsageError(_OWN_IDS)
        entries = list(read_label_map(path, content))
    else:
        _refuse_heading(path, content)
        entries = [
            (number, one_column(line, path, number), id_)
            for id_, (number, line) in enumerate(content, first)
        ]

    first_lines: dict[str, int] = {}
    for number, name, id_ in entries:
        for what in (f"the class {clean(name)!r}", f"the id {id_}"):
            if what in first_lines:
                raise SourceError(
                    f"{path}, line {number}: {what} is already on line {first_lines[what]}"
                )
            first_lines[what] = number
    return {name: id_ for _, name, id_ in entries}


def _refuse_heading(path: Document, content: list[Line]) -> None:
    """Raises for a heading, which would count as an empty class and shift every id by one."""
    number, first = content[0]
    gaps = [after[0] - before[0] for before, after in pairwise(content[:3])]
    if _HEADING.fullmatch(first) or (len(gaps) == 2 and gaps[0] > gaps[1]):
        raise SourceError(
            f"{path}, line {number}: {first!r} looks like a heading. Remove it or, if it is a "
            "class, give a label map"
        )
