"""Chooses each dataset's inputs, for a source whose inputs are files."""

from __future__ import annotations

import os
from array import array
from collections.abc import Callable, Iterable, Iterator
from itertools import repeat, tee

import numpy as np
from numpy.typing import NDArray

from recstream._wording import counted
from recstream.convert._engine import inputs_file
from recstream.convert._engine.choosing import CHANGED, VANISHED, Choice
from recstream.convert._engine.dealing import NOWHERE
from recstream.convert._engine.files import Files
from recstream.convert._engine.order import Indexes, each
from recstream.convert._engine.request import Request
from recstream.convert._engine.source import Source
from recstream.convert._files.names import Index
from recstream.convert._report import Finding

# Given a split's number and some inputs, returns the inputs that can be written.
Probe = Callable[[int, Indexes], Indexes]


class ChoiceOfFiles(Choice):
    def __init__(self, source: Source, request: Request, files: Files, probe: Probe) -> None:
        super().__init__(source, request, "files")
        self._files = files
        self._is_whole = True  # whether the source still has every input of the datasets
        self._listed = np.full(self._count, NOWHERE, np.int8)  # the split that lists each input
        self._is_held = np.zeros(self._count, bool)
        if not request.splitting and not request.extends:
            return
        ids = self._read_the_listed() if request.extends else array("q")
        self._dealt = dealt = np.full(self._count, NOWHERE, np.int8)
        new = np.flatnonzero(self._listed == NOWHERE)
        dealt[new] = self._deal(new)
        if files.ids is not None and ids:
            self._renumber(files.ids, np.asarray(ids))
        for split in range(len(request.outs)):
            if len(bad := np.flatnonzero((self._listed == split) & ~self._is_held)):
                dealt[repaired := probe(split, bad)] = split
                if still := len(bad) - len(repaired):
                    self.notes.append(
                        f"{counted(still, 'input')} that an earlier run rejected would fail again"
                    )

    def held(self, split: int) -> NDArray[np.bool_] | None:
        return (self._listed == split) & self._is_held if self._is_whole else None

    def _read_the_listed(self) -> array[int]:
        """Matches the datasets' input lists to the source. Returns the records' `source_id`s."""
        files, ids, find = self._files, array("q"), Index(self._files).find
        for split, entry in self._stored():
            name, indexes = entry["name"], find(os.fsencode(entry["name"]))
            if "class" in entry:
                self._had[split][entry["class"]] += 1
            for index in indexes:
                self._listed[index] = split
            if "rejected" in entry:
                continue
            if "source_id" in entry:
                ids.append(entry["source_id"])
            for index in indexes:
                self._is_held[index] = True
            if (size := files.size(indexes[0]) if indexes else None) is None:
                self._is_whole = False
                self.findings.append(Finding(VANISHED, name))
            elif size != entry["size"]:
                detail = f"it had {entry['size'] or 0:,} bytes, and has {size:,}"
                self.findings.append(Finding(CHANGED, name, detail))
            elif (
                "labels" in entry
                and files.labels
                and entry["labels"] not in map(files.labels, indexes)
            ):
                self.findings.append(
                    Finding(CHANGED, name, "it has another class, or other annotations")
                )
        return ids

    def _renumber(self, ids: array[int], taken: Indexes) -> None:
        """Gives new ids to inputs whose ids are taken.

        It numbers split by split, so that the other splits get the same ids if one split is already
        published.
        """
        assert self._dealt is not None
        own, splits = np.asarray(ids), np.maximum(self._dealt, self._listed)
        clashing = np.flatnonzero(~self._is_held & np.isin(own, taken))
        clashing = clashing[np.argsort(splits[clashing], kind="stable")]
        if len(clashing):
            own[clashing] = max(own.max(), taken.max()) + 1 + np.arange(len(clashing))
            self.notes.append(
                f"source_id is a new number for {counted(len(clashing), 'image')}, such as "
                f"{own[clashing[0]]} for {os.fsdecode(self._files[clashing[0]])}"
            )

    def _lines(
        self, split: int, chunks: Iterable[Indexes], is_first_part: bool, rejected: Iterator[int]
    ) -> Iterator[bytes]:
        strata = self.dealer.strata if self.dealer else None
        classes: Iterable[str | None]
        for_lines, classes = each(chunks), repeat(None)
        if strata is not None:  # a retried input was already counted
            for_lines, again = tee(for_lines)
            classes = (strata.name_of(n) if self._listed[n] == NOWHERE else None for n in again)
        return inputs_file.lines_of_files(self._files, for_lines, rejected, classes)
