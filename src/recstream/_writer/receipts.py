"""Gathers the receipts of a dataset's parts, and checks that they belong together."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from itertools import islice
from typing import Any

from recstream._commit.existing import Existing
from recstream._commit.manifest import Settings
from recstream._commit.parts import Part, Parts, Receipt
from recstream._formats.resolving import stored_layout
from recstream._message import RESUME, Difference, spelled
from recstream._wording import printable
from recstream._writer.settings import changes
from recstream.errors import CorruptDataError, IncompleteError

# These options may differ between parts, because they depend on a part's share of the inputs.
OWN_OPTIONS = ("total", "shards")
_MOST_NAMED = 20


class Receipts:
    def __init__(self, existing: Existing) -> None:
        self._existing = existing
        self._folder = existing.folder
        self._parts = Parts(existing.folder, existing.own)
        self._path = printable(existing.folder.path(existing.own.dataset))
        self._shared: dict[str, Any] = {}  # so that a long list of classes is stored only once

    def handed_in(self) -> tuple[int, dict[int, Receipt]]:
        """Returns the expected number of parts, and the existing receipts by part number."""
        parts = list(filter(None, map(Part.named, self._parts.names())))
        found = self.read([self._parts.receipt_name(part.name) for part in parts])
        done = {part: receipt for part, receipt in zip(parts, found, strict=True) if receipt}
        counts = {part.count or 0 for part in done}
        for part in parts:
            if part.count not in counts and self._parts.is_begun(part.name):
                counts.add(part.count or 0)
        if len(counts) > 1:
            raise self._refusal(
                f"has parts from runs with {' and with '.join(map(str, sorted(counts)))} parts; "
                f"remove the stale parts' folders from {printable(self._parts.path)}"
            )
        return max(counts, default=0), {part.index: receipt for part, receipt in done.items()}

    def read(self, names: Iterable[str]) -> list[Receipt | None]:
        return self._folder.each(self._read, names)

    def in_order(self, count: int, found: dict[int, Receipt]) -> list[Receipt]:
        """Returns the receipts in order. Raises unless all exist, agree and have intact files."""
        listed = self._parts.listed()
        if missing := list(islice((n for n in range(count) if n not in found), _MOST_NAMED)):
            live = [n for n in missing if listed.is_live(Part(n, count).name)]
            waiting = f" ({_named(live, len(live))} still being written)" if live else ""
            raise self._refusal(
                f"is in {count:,} parts, and {_named(missing, count - len(found))} missing{waiting}"
                "; run each with " + RESUME + ", then merge again"
            )
        receipts = [found[number] for number in range(count)]
        self._require_agreement(receipts)
        for number, flaw in enumerate(self._folder.each(listed.flaw, receipts)):
            if flaw:
                raise self._refusal(
                    f"has a damaged part {number}: {flaw}; "
                    "run that part with " + RESUME + ", then merge again"
                )
        return receipts

    def _read(self, name: str) -> Receipt | None:
        try:
            receipt = self._parts.receipt(name)
        except CorruptDataError:
            raise CorruptDataError(
                f"{printable(self._folder.path(name))} is damaged, so nothing was published; "
                "run its part with " + RESUME + ", then merge again"
            ) from None
        if receipt is None:
            return None
        if json.dumps(receipt.settings.schema) not in self._shared:
            # Raises if from a newer release.
            stored_layout(receipt.settings, self._folder.path(name))
        schema, metadata = (
            self._shared.setdefault(json.dumps(value), value)
            for value in (receipt.settings.schema, receipt.settings.metadata)
        )
        return replace(
            receipt, settings=replace(receipt.settings, schema=schema, metadata=metadata)
        )

    def _require_agreement(self, receipts: list[Receipt]) -> None:
        """Raises for the first part whose settings differ from the most common settings."""
        kinds = [
            (id(each.schema), id(each.metadata), each.format, each.compression, str(each.options))
            for each in map(_common, receipts)
        ]
        filled = [kind for kind, r in zip(kinds, receipts, strict=True) if r.counts.records]
        usual = kinds.index(max(filled or kinds, key=Counter(kinds).__getitem__))
        passed = {(kinds[usual], True), (kinds[usual], False)}
        for number, (kind, receipt) in enumerate(zip(kinds, receipts, strict=True)):
            has_records = bool(receipt.counts.records)
            if (kind, has_records) in passed:
                continue
            if difference := _difference(receipts[usual], receipt, has_records):
                said = f" is {difference.now} there, and {difference.was} in part {usual}"
                cure = spelled(
                    "; run that part with the others' settings and "
                    '{if_exists="overwrite"}, then merge again'
                )
                problem = f"has a part {number} that does not belong with the others: "
                raise self._refusal(printable(problem + difference.said(said) + cure))
            passed.add((kind, has_records))

    def _refusal(self, problem: str) -> IncompleteError:
        return IncompleteError(
            f"{self._path} " + self._existing.advice(problem) + ". Nothing was published"
        )


def _common(receipt: Receipt) -> Settings:
    """Returns the settings that all parts must share."""
    settings = receipt.settings
    options = {key: value for key, value in settings.options.items() if key not in OWN_OPTIONS}
    options["the use of shards"] = settings.options["shards"] is not None
    options["the append"] = receipt.intent and [receipt.intent.id, receipt.intent.base]
    return replace(settings, options=options)


def _difference(usual: Receipt, other: Receipt, settled: bool) -> Difference | None:
    """`settled` means that `other` has records, and so knows the shape of its raw images."""
    ours, theirs = _common(usual), _common(other)
    if change := next(changes(ours, replace(theirs, schema=theirs.schema or [])), None):
        return change
    for mine, its in zip(ours.schema or [], theirs.schema or [], strict=True) if settled else ():
        if mine != its:
            shapes = (repr(tuple(entry.get("stacked_shape", ()))) for entry in (mine, its))
            return Difference(("schema", mine["name"]), f"the shape of {mine['name']!r}", *shapes)
    return None


def _named(numbers: list[int], count: int) -> str:
    more = f" and {count - len(numbers):,} more" if count > len(numbers) else ""
    listed = ", ".join(map(str, numbers)) + more
    return f"part {listed} is" if count == 1 else f"parts {listed} are"
