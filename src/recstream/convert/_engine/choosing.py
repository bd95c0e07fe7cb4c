"""Chooses the inputs of each dataset: the inputs of its split that it does not have yet."""

from __future__ import annotations

import abc
from collections import Counter, deque
from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

from recstream._commit.existing import Existing
from recstream._io import paths
from recstream._io.names import OwnNames
from recstream._message import OVERWRITE, Difference, Option
from recstream._wording import counted, printable
from recstream.convert._engine import inputs_file
from recstream.convert._engine.dealing import Dealer, Dealt
from recstream.convert._engine.inputs_file import Line
from recstream.convert._engine.order import Indexes
from recstream.convert._engine.request import Request
from recstream.convert._engine.source import Source
from recstream.convert._report import Finding

CHANGED = "inputs that have changed since they were written, not added again"
VANISHED = "inputs that the source no longer has, kept"
_COPIED = "copied"  # the kind of a heading that only identifies the copied list after it


class Choice(abc.ABC):
    """Says which inputs go to each split, by number.

    Without `splits`, the one dataset is split 0.
    """

    def __init__(self, source: Source, request: Request, kind: str) -> None:
        self.findings: list[Finding] = []
        self.notes: list[str] = []
        self.doubt: str | None = None  # a warning for the user
        self.dealer = Dealer(source, request.splitting) if request.splitting else None
        self._source, self._request, self._kind = source, request, kind
        self._count = source.count or 0
        # Each split's class counts, if stratified.
        self._had = [Counter[str]() for _ in request.outs]
        self._dealt: Dealt | None = None  # None if a single dataset gets all inputs

    def inputs(self, split: int) -> Indexes | None:
        """Returns the split's inputs in ascending order, or None if it gets all of them."""
        return None if self._dealt is None else np.flatnonzero(self._dealt == split)

    def held(self, split: int) -> NDArray[np.bool_] | None:
        """Returns a mask of the inputs that the split already had.

        Returns None if the split also has records that the mask cannot account for.
        """
        return None if self._request.has_records(split) else np.zeros(self._count, bool)

    def is_news(self, split: int) -> bool:
        """Returns whether the split has inputs to list, even if it gets no records."""
        return False

    def side_file(
        self, split: int, chunks: Iterable[Indexes], is_first_part: bool, rejected: Iterator[int]
    ) -> Iterator[bytes]:
        """Yields the list of inputs to store, for a writer that was given `chunks`."""
        splitting = self._request.splitting
        yield inputs_file.heading(self._kind, splitting.stored() if splitting else None)
        yield from self._lines(split, chunks, is_first_part, rejected)
        if is_first_part and not splitting:
            yield from self._copied_lists()

    def _copied_lists(self) -> Iterator[bytes]:
        """Yields the input lists of a source dataset, except any that an earlier append copied."""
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
        """Yields each stored entry with its split's number.

        After a split's last entry, it raises if the entries do not account for all its records, or
        if it was split with other options.
        """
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
                    "has not listed, so it cannot tell which inputs are new; convert the whole "
                    "source once more with " + OVERWRITE + ", or write to another path"
                )
            if headings and all(heading["splits"] != wanted for heading in headings):
                difference = _difference(headings[0]["splits"], wanted)
                raise refusal(
                    "was split in another way, so an input could end up in two splits: "
                    + printable(difference)
                    + ". Use the original options, or write to another path"
                )


def _difference(then: Line | None, now: Line | None) -> str:
    then, now = then or {}, now or {}
    key = next(key for key in (*then, *now) if then.get(key) != now.get(key))
    option = "splits" if key == "shares" else key
    return Difference((option,), Option(option), repr(then.get(key)), repr(now.get(key)))
