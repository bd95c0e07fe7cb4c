"""Which inputs each of a conversion's datasets gets: its split's, less those that it has."""

from __future__ import annotations

import abc
import os
from array import array
from bisect import bisect_left
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, repeat, tee

import numpy as np
from numpy.typing import NDArray

from recstream._commit.existing import Existing
from recstream._io import paths
from recstream._io.names import OwnNames
from recstream._message import Difference, Option
from recstream._wording import counted, printable
from recstream.convert._engine import inputs_file
from recstream.convert._engine.dealing import NOWHERE, Dealer, Dealt
from recstream.convert._engine.inputs_file import Line
from recstream.convert._engine.order import Indexes, each
from recstream.convert._engine.request import Request
from recstream.convert._engine.source import Files, Origin, Source
from recstream.convert._report import Finding
from recstream.errors import UsageError

_CHANGED = "inputs that have changed since they were written, not added again"
_VANISHED = "inputs that the source no longer has, kept"
_RENAMED = "inputs that were written under another name, not added again"
_COPIED = "copied"  # the kind of a heading that only says which list follows it
_OF_A_FILE = "rows are added by whole files, so save only the new ones, under a new name"
_OF_SHARDS = "if it is another dataset, give both as sources, or copy it to a new name first"

# Given a split's number and some inputs, those of them that can be written.
Probe = Callable[[int, Indexes], Indexes]


class Choice(abc.ABC):
    """Splits go by their number. Without `splits`, the one dataset is split 0."""

    def __init__(self, source: Source, request: Request, kind: str) -> None:
        self.findings: list[Finding] = []
        self.notes: list[str] = []
        self.doubt: str | None = None  # a warning
        self.dealer = Dealer(source, request.splitting) if request.splitting else None
        self._source, self._request, self._kind = source, request, kind
        self._count = source.count or 0
        self._had = [Counter[str]() for _ in request.outs]  # the classes of each, if stratified
        self._dealt: Dealt | None = None  # None if the one dataset gets all

    @staticmethod
    def of(source: Source, request: Request, probe: Probe) -> Choice | None:
        """None for a source whose inputs have no names."""
        if source.files:
            return _OfFiles(source, request, source.files, probe)
        if source.origins:
            return _OfRows(source, request)
        if request.splitting or request.writer.appends:
            option = Option("splits") if request.splitting else Option("if_exists", '"append"')
            raise UsageError("this source's inputs have no names, which " + option + " needs")
        return None

    def inputs(self, split: int) -> Indexes | None:
        """Ascending. None for all."""
        return None if self._dealt is None else np.flatnonzero(self._dealt == split)

    def held(self, split: int) -> NDArray[np.bool_] | None:
        """The inputs that the split had before this run. None if it has others too."""
        return None if self._request.has_records(split) else np.zeros(self._count, bool)

    def is_news(self, split: int) -> bool:
        """Whether the split has anything to note, even with no record."""
        return False

    def side_file(
        self, split: int, chunks: Iterable[Indexes], is_first_part: bool, rejected: Iterator[int]
    ) -> Iterator[bytes]:
        """For a writer that was given those inputs."""
        splitting = self._request.splitting
        yield inputs_file.heading(self._kind, splitting.stored() if splitting else None)
        yield from self._lines(split, chunks, is_first_part, rejected)
        if is_first_part and not splitting:
            yield from self._copied_lists()

    def _copied_lists(self) -> Iterator[bytes]:
        """Those of a source that is a dataset, but for any that an earlier addition has copied."""
        request, lists, had = self._request, list(self._source.earlier_inputs()), list[Line]()
        if lists and request.bases and (base := request.bases[0].base):
            folder = paths.folder_at(request.out.real_folder())
            deque(inputs_file.entries(folder, base, _COPIED, had), maxlen=0)
        known = {heading["crc32c"] for heading in had}
        for crc, lines in lists:
            if crc not in known:
                yield inputs_file.line({"inputs": _COPIED, "crc32c": crc})
                yield from (line + b"\n" for line in lines)

    @abc.abstractmethod
    def _lines(
        self, split: int, chunks: Iterable[Indexes], is_first_part: bool, rejected: Iterator[int]
    ) -> Iterator[bytes]: ...

    def _deal(self, inputs: Indexes) -> Dealt:
        return (
            self.dealer.deal(inputs, self._had) if self.dealer else np.zeros(len(inputs), np.int8)
        )

    def _stored(self) -> Iterator[tuple[int, Line]]:
        """Each split's entries. It ends by refusing a dataset that they do not account for."""
        request = self._request
        wanted = request.splitting.stored() if request.splitting else None
        for split, (out, adding) in enumerate(zip(request.outs, request.bases, strict=False)):
            if adding.base is None:
                continue
            folder, listed, headings = paths.folder_at(out.real_folder()), 0, list[Line]()
            for entry in inputs_file.entries(folder, adding.base, self._kind, headings):
                listed += entry.get("rows", "rejected" not in entry)
                yield split, entry
            refusal = Existing(folder, OwnNames(out.name), None).refusal
            if (lacking := adding.base.counts.records - listed) > 0:
                raise refusal(
                    f"has {counted(lacking, 'record')} whose inputs `convert {request.converter}` "
                    "has not listed, so it cannot tell which are new; convert the whole source "
                    "once more with "
                    + Option("if_exists", '"overwrite"')
                    + ", or write to another path"
                )
            if headings and all(heading["splits"] != wanted for heading in headings):
                difference = _difference(headings[0]["splits"], wanted)
                raise refusal(
                    "was split in another way, so an input could end in two splits: "
                    + printable(difference)
                    + ". Give what it had, or write to another path"
                )


class _OfFiles(Choice):
    """Each input is a file."""

    def __init__(self, source: Source, request: Request, files: Files, probe: Probe) -> None:
        super().__init__(source, request, "files")
        self._files = files
        self._is_whole = True  # whether the source has all that the datasets have
        self._listed = np.full(self._count, NOWHERE, np.int8)  # the split that has had each input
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
        """Returns the ids that the datasets' records have."""
        files, ids, find = self._files, array("q"), _finder(self._files)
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
                self.findings.append(Finding(_VANISHED, name))
            elif size != entry["size"]:
                detail = f"it had {entry['size'] or 0:,} bytes, and has {size:,}"
                self.findings.append(Finding(_CHANGED, name, detail))
            elif (
                "labels" in entry
                and files.labels
                and entry["labels"] not in map(files.labels, indexes)
            ):
                self.findings.append(
                    Finding(_CHANGED, name, "it has another class, or other boxes")
                )
        return ids

    def _renumber(self, ids: array[int], taken: Indexes) -> None:
        """Split by split, so that the rest get the same numbers if one is published already."""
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
        if strata is not None:  # an input that is tried again has been counted
            for_lines, again = tee(for_lines)
            classes = (strata.name_of(n) if self._listed[n] == NOWHERE else None for n in again)
        return inputs_file.lines_of_files(self._files, for_lines, rejected, classes)


class _OfRows(Choice):
    """The inputs are the rows of files, and each file is added whole."""

    def __init__(self, source: Source, request: Request) -> None:
        super().__init__(source, request, request.converter)
        splits = range(len(request.outs))
        ends = np.cumsum([file.rows for file in source.origins]).tolist()
        self._rows = [range(end - f.rows, end) for f, end in zip(source.origins, ends, strict=True)]
        self._lacked = [list(range(len(source.origins))) for _ in splits]  # the files, by split
        if not request.splitting and not request.extends:
            return
        begun = self._read_the_listed() if request.extends else []
        pending = list(dict.fromkeys([*begun, *sorted(chain(*self._lacked))]))
        self._lacked = [list(filter(set(own).__contains__, pending)) for own in self._lacked]
        self._dealt = dealt = np.full(self._count, NOWHERE, np.int8)
        # File by file, so that a run that follows a kill between two splits deals as that one did.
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
        """Returns the files that some splits have and others lack, as they were dealt."""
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
        """The source's files that each entry lists, and the others that are not to be added."""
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
        self.findings += [Finding(_CHANGED, new[n].name, cure) for n in changed]
        if changed:
            self.doubt = printable(
                f"nothing was added, since {new[changed[0]].name} is not the file of that name "
                f"that the dataset was given before; {cure}"
            )
            return files, list(new)  # since a part of another dataset is of no use
        if source.has_shards:
            lost = names.keys() - {contents[new[n].digest] for n in renamed}
            self.findings += [Finding(_VANISHED, name) for name in sorted(lost)]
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


def _finder(files: Files) -> Callable[[bytes], list[int]]:
    """Finds the inputs of a name, without a dict of millions."""
    hashes = np.fromiter(map(hash, files), np.int64, len(files))
    order = np.argsort(hashes, kind="stable")
    ordered, indexes = hashes[order].data, order.data

    def find(name: bytes) -> list[int]:
        found, at = [], bisect_left(ordered, wanted := hash(name))
        while at < len(ordered) and ordered[at] == wanted:
            if files[indexes[at]] == name:
                found.append(indexes[at])
            at += 1
        return found

    return find


def _difference(then: Line | None, now: Line | None) -> str:
    then, now = then or {}, now or {}
    key = next(key for key in (*then, *now) if then.get(key) != now.get(key))
    option = "splits" if key == "shares" else key
    return Difference((option,), Option(option), repr(then.get(key)), repr(now.get(key)))
