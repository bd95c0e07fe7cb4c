"""Class names as people type them, and the options that keep, drop and rename classes."""

from __future__ import annotations

import unicodedata
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from recstream._message import Option
from recstream._wording import preview, suggestion
from recstream._writer.options import in_order
from recstream.convert._report import some
from recstream.errors import UsageError

OPTIONS = KEEP, DROP, RENAME = "keep_classes", "drop_classes", "rename_class"

_UNSEEN = {0xA0: " ", 0x200B: None, 0xFEFF: None}


def clean(name: str) -> str:
    """Returns `name` without invisible differences in the encoding of accents and spaces."""
    return unicodedata.normalize("NFC", name.translate(_UNSEEN)).strip()


@dataclass(frozen=True)
class Edit:
    """The classes to keep, drop and rename, by their source names. `keep` may use new names too."""

    keep: frozenset[str] | None = None
    drop: frozenset[str] = frozenset()
    rename: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def parse(cls, options: Mapping[str, Any]) -> Edit:
        keep, drop = _names(KEEP, options.get(KEEP)), _names(DROP, options.get(DROP))
        if keep is not None and not keep:
            raise UsageError(Option(KEEP) + " needs the name of a class")
        edit = cls(keep, drop or frozenset(), _renames(options.get(RENAME)))
        if both := sorted(edit.drop & {*(keep or ()), *edit.rename}):
            other = Option(RENAME if both[0] in edit.rename else KEEP)
            raise UsageError(f"{both[0]!r} is in both " + Option(DROP) + " and " + other)
        return edit

    def __bool__(self) -> bool:
        return bool(self.keep or self.drop or self.rename)

    def __call__(self, name: str) -> str | None:
        """Returns the name under which a class is stored, or None if the class is left out."""
        old = clean(name)
        new = self.rename.get(old, old)
        if old in self.drop or (self.keep is not None and self.keep.isdisjoint((old, new))):
            return None
        return new if old in self.rename else name

    @property
    def option(self) -> Option:
        """The first of the three options that the user passed."""
        return Option(KEEP if self.keep else DROP if self.drop else RENAME)

    def stored(self) -> dict[str, Any]:
        given = sorted(self.keep or ()), sorted(self.drop), dict(sorted(self.rename.items()))
        return {name: value for name, value in zip(OPTIONS, given, strict=True) if value}

    def ids(self, ids: Mapping[str, int]) -> dict[str, int]:
        """Returns the classes and their ids after the edit.

        A class that already has one of the new names keeps its id. Any other new name gets the
        lowest free id of the classes that were renamed to it.
        """
        targets = {new for old, new in self.rename.items() if self(old)}
        edited = {n: id_ for n, id_ in ids.items() if clean(n) in targets or self(n) == n}
        names, taken = set(map(clean, edited)), set(edited.values())
        renamed = ((id_, self(name)) for name, id_ in ids.items() if clean(name) in self.rename)
        for id_, new in sorted(renamed, key=lambda pair: (pair[0] in taken, pair[0])):
            if new is not None and new not in names:
                edited[new] = max(*taken, *ids.values()) + 1 if id_ in taken else id_
                names.add(new)
                taken.add(edited[new])
        return edited

    def misspelt(self, known: Collection[str], final: Collection[str] = ()) -> Iterator[str]:
        """Yields a message for each name in this edit that is not in `known`.

        A name that is renamed to one in `final` is not reported.
        """
        names = dict.fromkeys(map(clean, known))
        kept = (self.keep or frozenset()).difference(self.rename.values())
        renamed = (old for old, new in self.rename.items() if new not in final)
        for option, named in ((KEEP, kept), (DROP, self.drop), (RENAME, renamed)):
            for name in sorted(name for name in named if name not in names):
                hint = suggestion(name, names) or f" (it has {some(names)})"
                yield Option(option) + f" has {name!r}, and the source has no such class{hint}"


def _names(option: str, given: str | Iterable[str] | None) -> frozenset[str] | None:
    if given is None:
        return None
    names = given.split(",") if isinstance(given, str) else in_order(option, given)
    if not all(isinstance(name, str) for name in names):
        raise UsageError(Option(option) + f" must be names of classes, not {preview(given)}")
    return frozenset(filter(None, map(clean, names)))


def _renames(given: str | Mapping[str, str] | None) -> dict[str, str]:
    """Parses `rename_class`. The string "car,truck=vehicle,man=person" renames three classes."""
    pairs: list[tuple[Any, Any]] = []
    if isinstance(given, str):
        waiting = []
        for entry in filter(str.strip, given.split(",")):
            old, sign, new = entry.partition("=")
            waiting.append(old)
            if sign:
                pairs += ((name, new) for name in waiting)
                waiting.clear()
        pairs += ((name, None) for name in waiting)
    elif given is not None:
        pairs += given.items() if isinstance(given, Mapping) else [(given, None)]
    renames: dict[str, str] = {}
    for old, new in pairs:
        if not all(isinstance(name, str) and clean(name) for name in (old, new)):
            problem = f" must give each class a new name, as in puppy=dog; it has {preview(old)}"
            raise UsageError(Option(RENAME) + problem)
        if renames.setdefault(clean(old), clean(new)) != clean(new):
            raise UsageError(Option(RENAME) + f" gives {old!r} two new names")
    return renames
