"""A user's items, and what the engine needs to know about each without loading it."""

from __future__ import annotations

import os
from array import array
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from recstream._failures import annotate
from recstream._message import spelled
from recstream._wording import preview
from recstream._writer.options import in_order
from recstream.convert._engine import Files
from recstream.convert._files.explorer import File, Tree
from recstream.convert._files.listing import repeats
from recstream.convert._files.names import Names
from recstream.convert._report import Finding
from recstream.errors import UsageError

Function = Callable[[Any], object]

GROUP = "group"
_REPEATED = "items that repeat a name, kept"


class Items:
    """The items and their names. `label_numbers` has each item's index in the distinct `labels`."""

    def __init__(
        self, items: Any, name: Function | None, label: Function | None, group: Function | None
    ) -> None:
        self.all, self.names = _indexable(items), Names()
        self.label_numbers = array("i")
        self._group = group
        labels: dict[str | int, int] = {}
        for index in range(len(self.all)):
            item = self.all[index]
            try:
                self.names.add(_name(item if name is None else name(item), name is None))
                if label is not None:
                    self.label_numbers.append(labels.setdefault(_label(label(item)), len(labels)))
            except Exception as error:
                annotate(error, f"That was for item {index:,}")
                raise
        self.labels = list(labels)

    def files(self, labels: Callable[[int], int] | None) -> Files:
        return _Inputs(Tree(Path()), self.names, range(len(self.names)), None, labels, self.all)

    def groups(self) -> Iterator[Any]:
        for index in range(len(self.names)) if self._group else ():
            assert self._group
            group = self._group(self.all[index])
            group = os.fspath(group) if isinstance(group, os.PathLike) else group
            yield group.item() if isinstance(group, np.generic) else group

    def findings(self) -> Iterator[Finding]:
        for index in repeats(array("q", map(hash, self.names))):
            yield Finding(_REPEATED, self.names.text(index))


@dataclass(frozen=True)
class _Inputs(Files):
    """Items as input files. Only a `Path` has a size, which lets an append notice a change."""

    items: Any = field(default=(), repr=False)

    def size(self, index: int) -> int | None:
        try:
            item = self.items[index]
            return os.stat(item).st_size if isinstance(item, Path) else 0
        except (OSError, ValueError):
            return 0

    def file(self, index: int) -> File:
        return ""


def _indexable(items: Any) -> Any:
    """Returns `items` as a sequence. An indexable object is not copied, since it may be lazy."""
    if isinstance(items, (str, bytes, os.PathLike)):
        raise UsageError(f"items must be a sequence, such as a list of paths, not {preview(items)}")
    has_keys = isinstance(items, Mapping) or hasattr(items, "iloc")
    if hasattr(items, "__len__") and hasattr(items, "__getitem__") and not has_keys:
        return items
    return in_order("items", items)


def _name(value: object, is_the_item: bool) -> bytes:
    if isinstance(value, os.PathLike):
        return os.fsencode(value).replace(os.fsencode(os.sep), b"/")
    if isinstance(value, (str, int, np.integer)):
        return str(value).encode("utf-8", "backslashreplace")
    if is_the_item:
        raise UsageError(
            f"an item is {preview(value)}, which has no name of its own; "
            + spelled("give a function that returns one as {name}")
        )
    raise UsageError(f"name must return text, a path or an integer, not {preview(value)}")


def _label(value: object) -> str | int:
    if isinstance(value, (int, np.integer, np.bool_)):
        return int(value)
    if isinstance(value, str):
        return str(value)
    raise UsageError(f"label must return a class's name or its number, not {preview(value)}")
