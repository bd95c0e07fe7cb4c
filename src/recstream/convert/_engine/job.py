"""Writes one dataset of a conversion, and handles its order, part, resume and report."""

from __future__ import annotations

import operator
import sys
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from recstream import RecordWriter
from recstream._commit.manifest import SHARD_SIZES
from recstream._io.names import OwnNames
from recstream._message import Option, message_of, spelled
from recstream._wording import counted
from recstream._writer.caller import warner
from recstream._writer.options import Options
from recstream._writer.record_writer import (
    open_writer,
    rejects_name,
)
from recstream._writer.terms import Terms
from recstream.convert import _tfds
from recstream.convert._engine.choosing import Choice
from recstream.convert._engine.explaining import explaining, for_its_user, skipped_for_size
from recstream.convert._engine.logbook import Logbook, lines_of
from recstream.convert._engine.neighbours import clashing_ids, refuse_another_kind_of_file
from recstream.convert._engine.order import Order, mask_of
from recstream.convert._engine.output import FINDINGS
from recstream.convert._engine.request import Request
from recstream.convert._engine.room import require_room
from recstream.convert._engine.source import Source
from recstream.convert._files.digests import fingerprint
from recstream.convert._report import MOST_LISTED, Asked, Before, ClassCount, Finding, Report
from recstream.errors import SourceError, UsageError

EMPTY = "the source has no records, so nothing was written"


class _Marked(Exception):
    pass


class Job:
    def __init__(self, source: Source, request: Request, choice: Choice | None, split: int) -> None:
        self.out = request.outs[split]
        self._siblings = [out.name for out in request.outs if out.folder == self.out.folder]
        self.extends_records = request.has_records(split)
        self._source, self._request, self._choice, self._split = source, request, choice, split
        self._adding = adding = request.bases[split] if request.bases else None
        self._base = adding.base if adding else None
        self._chosen = choice.inputs(split) if choice else None
        if adding and adding.done:
            self._chosen = np.empty(0, np.int64)
        self._may_reject_all = self._chosen is not None
        if (wanted := source.wanted) is not None:
            chosen = self._chosen
            self._chosen = np.flatnonzero(wanted) if chosen is None else chosen[wanted[chosen]]
        self._logbook: Logbook | None = None
        self._count = source.count if self._chosen is None else len(self._chosen)
        is_news = self._count != 0 or bool(choice and choice.is_news(split))
        self._adds_nothing = bool(self._base and not is_news) or bool(adding and adding.done)
        self._share, self._options = self._plan()
        if source.is_one_pass and request.seed is not None:
            self._options = replace(self._options, shuffle=True, seed=request.seed)
        self._is_first_part = not request.writer.part or request.writer.part.index == 0
        self._written: NDArray[np.bool_] | None = None  # the inputs that became records

    def check(self, thoroughly: bool) -> None:
        """Checks the output. If `thoroughly`, also raises what opening the writer would raise."""
        refuse_another_kind_of_file(self.out)
        if self._request.tfds:
            self._require_fit_for_tfds()
        if thoroughly:
            with warnings.catch_warnings(), self._explaining(Order(0, None)):
                warnings.simplefilter("ignore", RuntimeWarning)
                writer = self._open(replace(self._options, dry_run=True, progress=False))
                try:
                    self._attach(writer)
                finally:
                    writer.abort()

    def mark_an_overwrite(self) -> None:
        """Records that this split is to be overwritten. Call it before any split is published.

        Otherwise a resume would mistake the split's old dataset for the finished new one.
        """
        if self._options.if_exists == "overwrite" and not self._options.dry_run:
            with suppress(_Marked), self._open(replace(self._options, progress=False)):
                raise _Marked

    def write(self) -> Report:
        source, request, out, share = self._source, self._request, self.out, self._share
        part, dry_run = request.writer.part, bool(request.writer.dry_run)
        free = out.free_space()
        scratch_size = source.scratch_size(request.shuffled, len(share)) if dry_run else 0
        # The order does not affect the report, so a dry run skips the temporary copy.
        seed = None if scratch_size and not part else request.seed
        order = Order(share.stop if self._count is None else self._count, seed, self._chosen)
        if source.files and source.is_one_pass:
            own = source.files.in_order(np.sort(order.at(np.arange(share.start, share.stop))))
            order, self._share = Order(len(own), None, own), (share := range(len(own)))
        source.watch(order.chunks(share.start, share.stop))
        if share and not dry_run:
            require_room(source, request, out, len(share), self._base)
        for clash in clashing_ids(out, source.classes, self._siblings):
            warner()(clash)

        tags = self._adding and self._adding.tag, part and part.index
        findings_file: str | None = OwnNames(out.name).side_file(FINDINGS, *tags)
        self._logbook = Logbook(str(findings_file)) if source.keeps_a_logbook else None
        with self._explaining(order), self._open(self._options, order) as writer:
            self._attach(writer)
            is_done = self._feed(writer, order)
            findings, finding_counts = self._findings()
            if findings_file and findings and not self._adds_nothing:
                # A complete dataset keeps its findings, even if a rejected image is now repaired.
                with suppress(FileExistsError) if is_done else nullcontext():
                    writer.attach(findings_file, lines_of(findings))
            else:
                findings_file = None
        if out.local and not dry_run and not part:
            _tfds.update(out.local, request.tfds)

        stats, errors = writer.stats, list(map(message_of, islice(writer.rejects(), MOST_LISTED)))
        if dry_run and source.is_one_pass and request.shuffled:
            scratch_size = stats.bytes_written
        if self._choice and self._choice.doubt and not self._split:
            warner()(self._choice.doubt)
        if request.takes_images and (skipped := skipped_for_size(errors)):
            warner()(skipped)
        rejects_file = rejects_name(writer) if stats.rejected and not dry_run else None
        return Report(
            folder=out.real_folder(),
            pattern=writer.pattern,
            files=writer.files,
            stats=stats,
            classes=[] if part else self._class_counts(order, writer),
            counted=source.counted,
            nested=source.nested,
            ignored=dict(sorted(source.ignored.items())),
            findings=findings,
            finding_counts=finding_counts,
            findings_file=out.beside(findings_file) if findings_file and not dry_run else None,
            rejects=[for_its_user(error, request.takes_images) for error in errors],
            rejects_file=rejects_file and out.beside(rejects_file),
            notes=list(self._notes()),
            dry_run=dry_run,
            free_space=free,
            scratch_size=scratch_size,
            part=(part.index, part.count) if part and part.count else None,
            _asked=Asked(out.given, request.format.name, *request.tolerance),
        )

    def classes_held(self, report: Report) -> set[str] | None:
        """After `write`, returns the classes that occur in the dataset, or None if unknown."""
        held = self._choice.held(self._split) if self._choice else None
        if self._logbook and held is not None and held.any():
            return None
        if held is None or self._written is None:
            return None
        counts = self._counts_of(held | self._written) if held.any() else report.classes
        return {each.name for each in counts if each.count}

    def _plan(self) -> tuple[range, Options]:
        """Returns this run's positions in the shuffled listing, and the writer's options."""
        request, inputs = self._request, self._count
        asked = replace(request.writer, **self._sharding())
        options = replace(asked, metadata=self._metadata())
        if inputs is None:
            if request.shuffled or asked.part or asked.shards:
                cure = spelled("pass {shuffle=False}, and neither {part} nor {shards}")
                raise UsageError("this source is read in one pass, and has no count; " + cure)
            return range(sys.maxsize), options
        if asked.part is None or asked.part.count is None or not inputs:
            # A part with nothing to append leaves no receipt, which would block the next append.
            dry_run = asked.dry_run or bool(asked.part and self._adds_nothing)
            return range(inputs), replace(options, total=inputs, dry_run=dry_run)
        # `shards` applies to the whole dataset, so each part gets whole shards.
        units, index = min(asked.shards or inputs, inputs), asked.part.index
        first, end = (units * n // asked.part.count for n in (index, index + 1))
        share = range(inputs * first // units, inputs * end // units)
        shards = asked.shards and max(1, end - first)
        return share, replace(options, total=len(share), shards=shards)

    def _sharding(self) -> dict[str, Any]:
        """Returns the default shard options, unless the user or the existing dataset has chosen."""
        request, base = self._request, self._base
        if not request.shards_by_default:
            return {}
        if base and (not base.is_sharded or any(map(base.settings.options.get, SHARD_SIZES))):
            return {}
        usual = self._source.usual_shards.get(self.out.name)
        if usual and not base and (self._count or 0) >= usual:
            return {"shards": usual}
        return {"shard_size": request.format.conventions.shard_size}

    def _metadata(self) -> dict[str, Any]:
        """Returns the metadata, with the listing's fingerprint for a resume to check."""
        source, request = self._source, self._request
        listing: dict[str, Any] = {"converter": request.converter, "seed": request.seed}
        listing["sha256"] = source.fingerprint
        if self._chosen is not None:
            listing["sha256"] = fingerprint(source.fingerprint, self._chosen.astype("<i8").data)
        if source.files and source.is_one_pass:
            order = source.files.in_order(np.arange(len(source.files), dtype=np.int64))
            listing["sha256"] = fingerprint(listing["sha256"], order.astype("<i8").data)
        listing |= request.edit.stored()
        listing |= {"splits": request.splitting.stored()} if request.splitting else {}
        listing |= {"tfds": True} if request.tfds else {}
        listing |= {"source": source.metadata["listing"]} if "listing" in source.metadata else {}
        return {**source.metadata, **(request.writer.metadata or {}), "listing": listing}

    def _open(self, options: Options, order: Order | None = None) -> RecordWriter:
        inputs = None
        if self._choice and order and not self._adds_nothing:
            inputs = partial(self._side_file, self._choice, order)
        is_a_copy = self._request.splitting is None and self._base is None
        terms = Terms(
            expendable=True,
            may_reject_all=self._may_reject_all,
            adding=self._adding,
            siblings=self._siblings,
            inherited=self._source.additions if is_a_copy else None,
            inputs=inputs,
            logbook=self._logbook,
        )
        return open_writer(self.out.given, self._source.schema, options, terms)

    def _side_file(self, choice: Choice, order: Order, rejected: Iterator[int]) -> Iterator[bytes]:
        chunks = order.chunks(self._share.start, self._share.stop)
        yield from choice.side_file(self._split, chunks, self._is_first_part, rejected)
        if self._logbook:
            yield self._logbook.heading()

    def _explaining(self, order: Order) -> AbstractContextManager[None]:
        resizes = self._request.takes_images
        return explaining(order, self._share.start, resizes, self._source.on_a_bad_file)

    def _attach(self, writer: RecordWriter) -> None:
        there = {file.name for file in self._base.files} if self._base else ()
        for name, data in self._source.attachments_for(self.out.name).items():
            if name not in there and not self._adds_nothing:
                writer.attach(name, data)

    def _feed(self, writer: RecordWriter, order: Order) -> bool:
        """Writes the rest of this run's inputs. Returns whether an earlier run had written all."""
        source, share = self._source, self._share
        if (done := writer.fast_forward()) and self._logbook and share:
            self._logbook.restore(writer, done, self.out)
        if done >= len(share):
            return True
        left, source.logbook = (share.start + done, share.stop), self._logbook
        with source.prepared(None if order.seed is None else order.placing(*left), self.out):
            source.write(writer, order.chunks(*left))
        if self._logbook:
            writer.flush()
            self._logbook.reach(len(share))
            self._logbook.save(writer.attach)  # a later save would replace the whole list
            source.logbook = None
        if source.count is not None:
            return False
        writer.flush()
        stats = writer.stats
        if not (inputs := stats.records + stats.rejected + stats.filtered):
            raise SourceError(EMPTY)
        return inputs == done

    def _require_fit_for_tfds(self) -> None:
        request, out, tfds = self._request, self.out.local, Option("tfds", True)
        later = "; leave it out, and add it in a `convert dataset` of the result"
        if request.writer.part or out is None:
            raise UsageError(tfds + " is for one writer on a local disk" + later)
        if request.writer.appends:
            raise UsageError(
                tfds
                + " needs the same total in every shard's name, which an append changes"
                + later
            )
        if not out.is_dir():  # the writer has a better error for a folder
            _tfds.require_readable(out, self._source.schema, request.format, request.compression)

    def _class_counts(self, order: Order, writer: RecordWriter) -> list[ClassCount]:
        dealer = self._choice.dealer if self._choice else None
        if self._source.count is None or not (self._source.classes or (dealer and dealer.strata)):
            return self._counts_of(None)
        self._written = written = mask_of(self._source.count, order.chunks(0, order.count))
        if self._share:
            rejected = np.fromiter((error.position for error in writer.rejects()), np.int64)
            written[order.at(rejected)] = False
        return self._counts_of(written)

    def _counts_of(self, inputs: NDArray[np.bool_] | None) -> list[ClassCount]:
        source, dealer = self._source, self._choice.dealer if self._choice else None
        if source.classes:
            counts = {} if inputs is None else source.class_counts(inputs)
            counts = self._logbook.classes if self._logbook else counts
            ids = sorted(source.classes.ids.items(), key=operator.itemgetter(1))
            return [ClassCount(name, id_, int(counts.get(id_, 0))) for name, id_ in ids]
        if dealer and (strata := dealer.strata) and inputs is not None:
            by_name = strata.counts(strata.numbers[inputs])
            return [ClassCount(name, id_, by_name[name]) for name, id_ in strata.ids().items()]
        return []

    def _findings(self) -> tuple[list[Finding], dict[str, int]]:
        """Returns the first findings, and the count of all findings by kind.

        Only the first part of the first split reports the findings of the listing.
        """
        findings: Iterable[Finding] = self._source.findings()
        if self._is_first_part and not self._split:
            of_choice = self._choice.findings if self._choice else ()
            findings = chain(findings, of_choice, self._source.listing_findings)
        listed = list(islice(findings := iter(findings), MOST_LISTED))
        counts = Counter(finding.kind for finding in chain(listed, findings))
        if logbook := self._logbook:  # its findings come first, where a resume looks for them
            listed, counts = (logbook.findings + listed)[:MOST_LISTED], counts + logbook.kinds
        return listed, dict(sorted(counts.items()))

    def _notes(self) -> Iterable[str]:
        source, base = self._source, self._base
        yield from source.notes
        if source.wanted is not None and (others := np.count_nonzero(~source.wanted)):
            yield f"left out by class: {counted(int(others), 'input')}"
        yield from source.classes.case_notes() if source.classes else ()
        yield from self._choice.notes if self._choice else ()
        if base and self._adding and self._adding.done:
            yield Before(
                f"the append {self._adding.intent.id!r} had finished, so nothing was added"
            )
        elif base and self._adds_nothing:
            yield Before(
                f"nothing was added, so it still has {counted(base.counts.records, 'record')}"
            )
        elif base:
            yield Before(f"it had {counted(base.counts.records, 'record')} before this append")
