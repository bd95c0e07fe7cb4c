"""Publishes finished parts as one dataset. It reads no shard, and on a file system copies none."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from recstream._commit.adding import Adding, way_to_finish
from recstream._commit.existing import Existing
from recstream._commit.leftovers import Leftovers
from recstream._commit.manifest import (
    ATTACHMENT,
    DATA,
    INDEX,
    INPUTS,
    REJECTS,
    Counts,
    Entry,
    Intent,
    Manifest,
    MergedPart,
)
from recstream._commit.outcome import give_up, opening
from recstream._commit.parts import Receipt
from recstream._commit.staging import Staging
from recstream._formats.base import shard_tag
from recstream._formats.resolving import stored_layout
from recstream._io.names import OwnNames
from recstream._message import OVERWRITE, RESUME
from recstream._wording import printable
from recstream._writer.listing import Listed, SomeRejects, joined_rejects
from recstream._writer.readers import describe_folder
from recstream._writer.receipts import OWN_OPTIONS, Receipts
from recstream._writer.target import Target, locate
from recstream.errors import IncompleteError


def merge_parts(path: object) -> list[str]:
    """Merges the parts, and returns warnings. With no parts, it only rebuilds the catalogs."""
    folder, own = locate(path)
    if not folder.is_folder(own.staging):
        return describe_folder(folder, own, None, None)
    staging = Staging(Existing(folder, own, lambda name: False), describe=describe_folder)
    with opening(staging, _next_step):
        left = staging.take_over()
    try:
        caveats = _merge(staging, left)
    except BaseException as error:
        on_commit = "The parts are safe; merge again to finish publishing them"
        give_up(staging, error, _next_step, on_commit)
        raise
    staging.release()
    return caveats


def _merge(staging: Staging, left: Leftovers) -> list[str]:
    existing, receipts = staging.existing, Receipts(staging.existing)
    count, found = receipts.handed_in()
    if not count:
        _refuse_if_unfinished(staging, left)
        _tidy(staging, left)
        return []
    if existing.checksum() in {each.replaces for each in found.values()} - {None}:
        staging.parts.mark_replacing()  # in case the marker file was removed
    intent = next((each.intent for each in found.values()), None)
    published = [] if staging.parts.replacing else existing.merged_parts(intent)
    if len(published) == count:
        # A part starts beside a complete dataset only to replace it. These parts must therefore
        # have started before the merge.
        _tidy(staging, left)
        staging.parts.remove()
        return [
            f"a second attempt at part {number} finished after the merge, with different "
            "records; it was discarded"
            for number, receipt in found.items()
            if not published[number].is_of(receipt)
        ]
    if intent:
        existing.adding = _adding(staging, intent)
    merger = Merger(staging, receipts.in_order(count, found))
    staging.replacing = staging.parts.replacing
    staging.refuse_to_discard(left)
    staging.old_files()
    staging.go_on_from(Leftovers())
    return merger.publish()


def _adding(staging: Staging, intent: Intent) -> Adding:
    adding = Adding.look(staging.folder, staging.own, intent.id)
    if adding.intent != intent or staging.parts.replacing:
        raise IncompleteError(
            printable(
                f"{staging.folder.path(staging.own.dataset)} has changed since its parts started "
                f"appending to it, so nothing was published; remove {staging.parts.path}, and run "
                "the parts again"
            )
        )
    return adding


def _tidy(staging: Staging, left: Leftovers) -> None:
    """Removes everything except the parts, unless another kind of run can resume from it."""
    if not (left.resumable or left.unreadable):
        staging.go_on_from(Leftovers())


def _refuse_if_unfinished(staging: Staging, left: Leftovers) -> None:
    """Raises if a run is unfinished, so that an old dataset is not mistaken for the merged one."""
    problem: str
    if staging.parts.any_is_begun():
        adds = staging.existing.checksum() is not None and not left.replaces
        problem = "was left unfinished by a Ray or Spark job; run that job again"
        problem += " with the same options" if adds else " with " + OVERWRITE
    elif staging.parts.replacing:
        problem = "has no finished part; run each part with " + RESUME + ", then merge again"
    elif left.without_expendable().resumable:
        problem = "is not in parts, and is unfinished; run its writer with " + way_to_finish(
            left.intent
        )
    else:
        return
    raise IncompleteError(f"{printable(staging.folder.path(staging.own.dataset))} " + problem)


def _next_step(staging: Staging) -> str:
    in_the_way = staging.broken or staging.folder.size(staging.own.manifest) is not None
    way = (
        OVERWRITE
        if in_the_way and not staging.existing.adding and not staging.parts.replacing
        else RESUME
    )
    return "Run each part with " + way + ", then merge again"


class Merger:
    """Publishes receipts that are already in order and known to agree."""

    def __init__(self, staging: Staging, receipts: list[Receipt]) -> None:
        self._staging = staging
        self._receipts = receipts
        first = next((each for each in receipts if each.counts.records), receipts[0])
        self._settings = first.settings
        path = staging.folder.path(staging.own.dataset)
        format, layout, self._columns = stored_layout(first.settings, path)
        self._target = Target(staging.folder, staging.own, format, layout)
        staging.existing.is_data = partial(format.is_data, layout, self._columns)

    def publish(self) -> list[str]:
        """Publishes the dataset, and returns any warnings."""
        staging, parts = self._staging, list(map(_merged, self._receipts))
        for receipt in self._receipts:
            staging.vouch(receipt.versions)
        counts, shards = Counts.sum([p.counts for p in parts]), sum(p.shard_count for p in parts)
        options = dict(self._settings.options)
        totals = [part.options["total"] for part in parts]
        options["total"] = None if None in totals else sum(totals)
        options["shards"] = options["shards"] and max(1, shards)
        intended = options["total"] == 0
        # A converter's append lists even its rejected inputs, so it may reject every input.
        lists = staging.existing.base and self._receipts[0].with_role(INPUTS)
        is_doubtful = (counts.rejected and not lists) or (staging.old_files() and not intended)
        if not counts.records and is_doubtful:
            cure = f"{counts.rejected:,} inputs were rejected, so check the source"
            if not counts.rejected:
                cure = "check the source, or give each part total=0 to replace the old dataset"
            raise IncompleteError(
                f"no part of {self._target.path} has a record, and nothing was published; {cure}"
            )
        listed = [*self._shards(shards), *self._side_files(), *self._attachments()]
        files, settings = [file for file, _ in listed], replace(self._settings, options=options)
        manifest = Manifest(settings, counts, None, files, parts, self._receipts[0].additions)
        self._target.attach_dataset_files(manifest, staging)
        staging.publish(manifest, {file.name: staged for file, staged in listed})
        if not counts.records:
            return [] if intended else [staging.existing.without_records()]
        most = max(file.records for file in files)
        return staging.warnings + self._target.caveats(self._columns, most)

    def _shards(self, count: int) -> Iterator[Listed]:
        adding = self._staging.existing.adding
        first = adding.first_shard if adding else 0
        count += first
        for receipt in self._receipts:
            for file, staged in _files_of(receipt, DATA, INDEX):
                number, member = first + file.shard, staged.rpartition("/")[2].partition(".")[2]
                name = self._target.file_name(shard_tag(number, count), member)
                yield replace(file, name=name, shard=number), staged
            first += len(receipt.shards())

    def _side_files(self) -> Iterator[Listed]:
        """Yields the input lists, and one rejects file whose positions span all the parts."""
        rejects, start = [], 0
        for receipt in self._receipts:
            yield from _files_of(receipt, INPUTS)
            for file, staged in _files_of(receipt, REJECTS):
                rejects.append(SomeRejects(self._staging.own.staged(staged), file, start))
            start += receipt.counts.inputs
        if rejects:
            yield joined_rejects(self._staging, rejects)

    def _attachments(self) -> Iterator[Listed]:
        """Yields the attachments of all parts. Several parts may attach the same file."""
        staging = self._staging
        firsts: dict[str, tuple[int, Entry, str]] = {}
        for number, receipt in enumerate(self._receipts):
            for file, staged in _files_of(receipt, ATTACHMENT):
                owner, first, _ = firsts.setdefault(file.name, (number, file, staged))
                if (first.size, first.crc32c) != (file.size, file.crc32c):
                    raise IncompleteError(
                        f"parts {owner} and {number} of {self._target.path} attach different "
                        f"files as {printable(file.name)}, so nothing was published; make "
                        "them the same, or give them different names"
                    )
        present = set(staging.folder.names()) if firsts else set()
        for name, (_, file, staged) in sorted(firsts.items()):
            if name in present or OwnNames(name).manifest in present:
                with staging.reading(source := staging.own.staged(staged), file):
                    content = staging.folder.read(source) or b""
                yield staging.attachments.entry(name, content, staging.replacing), staged
            else:
                yield replace(file, borrowed=False), staged


def _files_of(receipt: Receipt, *roles: str) -> Iterator[Listed]:
    return ((file, receipt.staged[file.name]) for file in receipt.with_role(*roles))


def _merged(receipt: Receipt) -> MergedPart:
    options = {key: receipt.settings.options[key] for key in OWN_OPTIONS}
    return MergedPart(options, receipt.counts, receipt.encoded_crc32c, len(receipt.shards()))
