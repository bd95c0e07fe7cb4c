"""Chooses each dataset's inputs, for a source whose inputs are rows."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain

import numpy as np

from recstream._wording import printable
from recstream.convert._engine import inputs_file
from recstream.convert._engine.choosing import CHANGED, VANISHED, Choice
from recstream.convert._engine.dealing import NOWHERE
from recstream.convert._engine.inputs_file import Line
from recstream.convert._engine.order import Indexes
from recstream.convert._engine.request import Request
from recstream.convert._engine.source import Origin, Source
from recstream.convert._report import Finding

_RENAMED = "inputs that were written under another name, not added again"
_OF_A_FILE = "rows are added by whole files, so save only the new ones, under a new name"
_OF_SHARDS = "if it is another dataset, give both as sources, or copy it to a new name first"


class ChoiceOfRows(Choice):
    """A file of rows is appended completely or not at all."""

    def __init__(self, source: Source, request: Request) -> None:
        super().__init__(source, request, request.converter)
        splits = range(len(request.outs))
        ends = np.cumsum([file.rows for file in source.origins]).tolist()
        self._rows = [range(end - f.rows, end) for f, end in zip(source.origins, ends, strict=True)]
        # The files that each split is missing.
        self._lacked = [list(range(len(source.origins))) for _ in splits]
        if not request.splitting and not request.extends:
            return
        begun = self._read_the_listed() if request.extends else []
        pending = list(dict.fromkeys([*begun, *sorted(chain(*self._lacked))]))
        self._lacked = [list(filter(set(own).__contains__, pending)) for own in self._lacked]
        self._dealt = dealt = np.full(self._count, NOWHERE, np.int8)
        # Deal file by file, so that a run after a kill between two splits deals in the same way.
        for rows in map(self._rows.__getitem__, pending):
            dealt[rows.start : rows.stop] = self._deal(np.arange(rows.start, rows.stop))
            for split in splits:
                self._had[split].update(self._classes(split, rows))
        for split in splits:
            for file in set(pending).difference(self._lacked[split]):
                own = dealt[self._rows[file].start : self._rows[file].stop]
                own[own == split] = NOWHERE

    def is_news(self, split: int) -> bool:
        return bool(self._lacked[split])

    def _read_the_listed(self) -> list[int]:
        """Reads the datasets' input lists.

        Returns the files that some splits have and others are missing, in the order in which they
        were dealt.
        """
        stored = list(self._stored())
        files, left_out = self._matched([entry for _, entry in stored])
        held = [set(left_out) for _ in self._lacked]
        for (split, _), own in zip(stored, files, strict=True):
            held[split].update(own)
        self._lacked = [[n for n in range(len(self._rows)) if n not in has] for has in held]
        begun = dict.fromkeys(filter(set(chain(*self._lacked)).__contains__, chain(*files)))
        for (split, entry), own in zip(stored, files, strict=True):
            if begun.keys().isdisjoint(own):
                self._had[split].update(entry.get("classes", {}))
        return list(begun)

    def _matched(self, entries: list[Line]) -> tuple[list[list[int]], list[int]]:
        """Returns the source's files that each entry lists, and other files to leave out."""
        source, numbers = self._source, dict[tuple[object, ...], list[int]]()
        for number, file in enumerate(source.origins):
            numbers.setdefault(file[:3], []).append(number)
        files = [numbers.get((e["name"], e["size"], e["digest"]), []) for e in entries]
        gone = [entry for entry, own in zip(entries, files, strict=True) if not own]
        names, contents = {e["name"]: e for e in gone}, {e["digest"]: e["name"] for e in gone}
        known = set(chain(*files))
        new = {n: file for n, file in enumerate(source.origins) if n not in known}
        renamed = [n for n, file in new.items() if file.digest in contents]
        changed = [n for n, f in new.items() if f.name in names and f.digest not in contents]
        cure = _OF_SHARDS if source.has_shards else _OF_A_FILE
        self.findings += [Finding(_RENAMED, new[n].name, contents[new[n].digest]) for n in renamed]
        self.findings += [Finding(CHANGED, new[n].name, cure) for n in changed]
        if changed:
            self.doubt = printable(
                f"nothing was added, since {new[changed[0]].name} differs from the file of that "
                f"name that was converted before; {cure}"
            )
            return files, list(new)  # appending only part of another dataset is useless
        if source.has_shards:
            lost = names.keys() - {contents[new[n].digest] for n in renamed}
            self.findings += [Finding(VANISHED, name) for name in sorted(lost)]
        return files, renamed

    def _classes(self, split: int, rows: range) -> Counter[str]:
        if self._dealt is None or not self.dealer or not (strata := self.dealer.strata):
            return Counter()
        own = slice(rows.start, rows.stop)
        return strata.counts(strata.numbers[own][self._dealt[own] == split])

    def _lines(
        self, split: int, chunks: Iterable[Indexes], is_first_part: bool, rejected: Iterator[int]
    ) -> Iterator[bytes]:
        for number in self._lacked[split] if is_first_part else ():
            file: Origin = self._source.origins[number]
            classes = dict(sorted(self._classes(split, self._rows[number]).items()))
            yield inputs_file.line(file._asdict() | ({"classes": classes} if classes else {}))
