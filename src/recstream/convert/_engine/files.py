"""Inputs that are files, and the order in which they are read."""

from __future__ import annotations

from array import array
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from recstream import RecordWriter
from recstream.convert._engine.order import Indexes
from recstream.convert._files.explorer import File, Tree
from recstream.convert._files.names import Names


@dataclass(frozen=True)
class Files:
    """Inputs that are files: those in the run `taken` of `names`, which are relative to `tree`."""

    tree: Tree
    names: Names
    taken: range
    ids: array[int] | None = None  # each one's `source_id`, which an addition may change
    labels: Callable[[int], int] | None = None  # a number that changes with an input's annotation

    def __len__(self) -> int:
        return len(self.taken)

    def __getitem__(self, index: int) -> bytes:
        return self.names[self.taken.start + index]

    def __iter__(self) -> Iterator[bytes]:
        return map(self.names.__getitem__, self.taken)

    def size(self, index: int) -> int | None:
        """None if there is no such file."""
        return self.tree.size(self[index])

    def in_order(self, inputs: Indexes) -> Indexes:
        """As they are quickest to read. Only in a compressed tar does that matter."""
        if not self.tree.is_one_pass:
            return inputs
        places = np.fromiter((self.tree.place(self[n]) for n in inputs.data), np.int64)
        return inputs[np.argsort(places, kind="stable")]

    def file(self, index: int) -> File:
        """One thread must ask for those of a compressed tar, `in_order`: they are read at once."""
        file = self.tree.file(self.names[self.taken.start + index])
        if self.tree.is_one_pass and not isinstance(file, str):
            file.load_if_streamed()
        return file

    def feed(
        self, writer: RecordWriter, inputs: Iterable[int], record: Callable[[int, File], Any]
    ) -> None:
        """Writes what `record` makes of each input and its file, in the pool."""
        if not self.tree.is_one_pass:
            writer.write_many(inputs, lambda index: record(index, self.file(index)))
            return
        # The writer weighs an item by the bytes that it can see.
        loaded = ((n, file := self.file(n), getattr(file, "held", b"")) for n in inputs)
        writer.write_many(loaded, lambda item: record(item[0], item[1]))
