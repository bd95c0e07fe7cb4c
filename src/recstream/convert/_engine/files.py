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
    """Inputs that are files: the range `taken` of `names`, which are relative to `tree`."""

    tree: Tree
    names: Names
    taken: range
    ids: array[int] | None = None  # each input's `source_id`, which an append may change
    labels: Callable[[int], int] | None = None  # a number that changes with an input's annotation

    def __len__(self) -> int:
        return len(self.taken)

    def __getitem__(self, index: int) -> bytes:
        return self.names[self.taken.start + index]

    def __iter__(self) -> Iterator[bytes]:
        return map(self.names.__getitem__, self.taken)

    def size(self, index: int) -> int | None:
        """Returns the file's size, or None if it does not exist."""
        return self.tree.size(self[index])

    def in_order(self, inputs: Indexes) -> Indexes:
        """Sorts inputs into the quickest order to read, which matters only in a compressed tar."""
        if not self.tree.is_one_pass:
            return inputs
        places = np.fromiter((self.tree.place(self[n]) for n in inputs.data), np.int64)
        return inputs[np.argsort(places, kind="stable")]

    def file(self, index: int) -> File:
        """Returns an input's file.

        A member of a compressed tar is read immediately, so a single thread must request such
        members, in the order that `in_order` returns.
        """
        file = self.tree.file(self.names[self.taken.start + index])
        if self.tree.is_one_pass and not isinstance(file, str):
            file.load_if_streamed()
        return file

    def feed(
        self, writer: RecordWriter, inputs: Iterable[int], record: Callable[[int, File], Any]
    ) -> None:
        """Writes `record(index, file)` for each input. `record` runs in the worker threads."""
        if not self.tree.is_one_pass:
            writer.write_many(inputs, lambda index: record(index, self.file(index)))
            return
        # The writer charges an item to the memory budget by the bytes that it can see in it.
        loaded = ((n, file := self.file(n), getattr(file, "held", b"")) for n in inputs)
        writer.write_many(loaded, lambda item: record(item[0], item[1]))
