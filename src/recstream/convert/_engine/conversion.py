"""What all converters do with their source: order, check, write, resume and report."""

from __future__ import annotations

import json
import operator
import sys
import warnings
from collections import Counter
from contextlib import nullcontext, suppress
from dataclasses import asdict, replace
from itertools import chain, islice
from typing import Any

import numpy as np

from recstream import RecordWriter
from recstream._io.names import OwnNames
from recstream._message import Option, message_of, spelled
from recstream._writer.options import Options
from recstream.convert import _tfds
from recstream.convert._engine.explaining import explaining, for_its_user, skipped_for_size
from recstream.convert._engine.neighbours import clashing_ids, refuse_another_kind_of_file
from recstream.convert._engine.order import Order
from recstream.convert._engine.output import findings_prefix
from recstream.convert._engine.request import Request
from recstream.convert._engine.room import require_room
from recstream.convert._engine.source import Source
from recstream.convert._report import MOST_LISTED, ClassCount, Finding, Report
from recstream.errors import SourceError, UsageError

_MOST_LISTED_BYTES = 12_000_000
_EMPTY = "the source has no records, so nothing was written"


def run(source: Source, request: Request) -> Report:
    """The converter calls this itself, so that warnings point to the converter's caller."""
    out, part, dry_run = request.out, request.writer.part, bool(request.writer.dry_run)
    share, options = _plan(source, request)
    refuse_another_kind_of_file(out)
    if request.tfds:
        _require_fit_for_tfds(source, request)
    if not options.skip and (error := next(source.known_errors(), None)):
        raise error
    free = out.free_space()
    scratch_size = source.scratch_size(request.shuffled) if dry_run else 0
    # The order changes nothing in the report, so a dry run is spared the copy.
    seed = None if scratch_size and not part else request.seed
    order = Order(source.count or share.stop, seed)
    source.watch(order.chunks(share.start, share.stop))
    if not dry_run:
        require_room(source, request, len(share))
    for clash in clashing_ids(out, source.classes):
        warnings.warn(clash, RuntimeWarning, stacklevel=3)

    findings_file = findings_prefix(out.name) + (f"{part.index}.jsonl" if part else "jsonl")
    with (
        explaining(order, share.start, request.takes_images),
        RecordWriter(out.given, source.schema, **vars(options)) as writer,
    ):
        for name, data in source.attachments.items():
            writer.attach(name, data)
        is_done = _write(source, writer, order, share)
        findings, finding_counts = _gathered(source, of_listing=not part or part.index == 0)
        if findings:
            # A complete dataset keeps its own, even if a rejected image is now repaired.
            with suppress(FileExistsError) if is_done else nullcontext():
                writer.attach(findings_file, _lines(findings))
    if out.local and not dry_run and not part:
        _tfds.update(out.local, request.tfds)

    stats, errors = writer.stats, list(map(message_of, islice(writer.rejects(), MOST_LISTED)))
    if request.takes_images and (skipped := skipped_for_size(errors)):
        warnings.warn(skipped, RuntimeWarning, stacklevel=3)
    rejects_file = out.beside(OwnNames(out.name).rejects)
    return Report(
        folder=out.real_folder(),
        pattern=writer.pattern,
        files=writer.files,
        stats=stats,
        classes=[] if part else _class_counts(source, order, writer),
        counted=source.counted,
        nested=source.nested,
        ignored=dict(sorted(source.ignored.items())),
        findings=findings,
        finding_counts=finding_counts,
        findings_file=out.beside(findings_file) if findings and not dry_run else None,
        rejects=[for_its_user(error, request.takes_images) for error in errors],
        rejects_file=rejects_file if stats.rejected and not dry_run else None,
        notes=[*source.notes, *(source.classes.case_notes() if source.classes else ())],
        dry_run=dry_run,
        free_space=free,
        scratch_size=scratch_size,
        part=(part.index, part.count) if part and part.count else None,
    )


def _plan(source: Source, request: Request) -> tuple[range, Options]:
    """The positions in the shuffled listing that this run writes, and its writer's options."""
    asked, inputs = request.writer, source.count
    options = replace(asked, metadata=_metadata(source, request))
    if request.shards_by_default:
        options = replace(options, shard_size=request.format.conventions.shard_size)
    if inputs is None:
        if request.shuffled or asked.part or asked.shards:
            cure = spelled("pass {shuffle=False}, and neither {part} nor {shards}")
            raise UsageError("this source is read in one pass, and has no count; " + cure)
        return range(sys.maxsize), options
    if not inputs:
        raise SourceError(_EMPTY)
    if asked.part is None or asked.part.count is None:
        return range(inputs), replace(options, total=inputs)
    # `shards` is for the whole dataset, so then a part takes whole shards.
    units = min(asked.shards or inputs, inputs)
    first, end = (units * n // asked.part.count for n in (asked.part.index, asked.part.index + 1))
    share = range(inputs * first // units, inputs * end // units)
    return share, replace(options, total=len(share), shards=asked.shards and max(1, end - first))


def _metadata(source: Source, request: Request) -> dict[str, Any]:
    """With the listing's fingerprint, which vouches in a resume for the inputs that are done."""
    listing = {"converter": request.converter, "sha256": source.fingerprint, "seed": request.seed}
    listing |= {"tfds": True} if request.tfds else {}
    listing |= {"source": source.metadata["listing"]} if "listing" in source.metadata else {}
    return {**source.metadata, **(request.writer.metadata or {}), "listing": listing}


def _write(source: Source, writer: RecordWriter, order: Order, share: range) -> bool:
    """Writes what is left of the share. Returns whether an earlier run had done it all."""
    if (done := writer.fast_forward()) == len(share):
        return True
    with source.prepared(order.seed is not None):
        source.write(writer, order.chunks(share.start + done, share.stop))
    if source.count is not None:
        return False
    writer.flush()
    stats = writer.stats
    if not (inputs := stats.records + stats.rejected + stats.filtered):
        raise SourceError(_EMPTY)
    return inputs == done


def _require_fit_for_tfds(source: Source, request: Request) -> None:
    out = request.out.local
    if request.writer.part or out is None:
        raise UsageError(
            Option("tfds", True) + " is for one writer on a local disk; leave it out, and add it "
            "in a `convert dataset` of the result"
        )
    if not out.is_dir():  # the writer refuses a folder, in better words
        _tfds.require_readable(out, source.schema, request.format, request.compression)


def _class_counts(source: Source, order: Order, writer: RecordWriter) -> list[ClassCount]:
    if source.classes is None:
        return []
    rejected = order.at(np.fromiter((error.position for error in writer.rejects()), np.int64))
    counts = source.class_counts(rejected)
    ids = sorted(source.classes.ids.items(), key=operator.itemgetter(1))
    return [ClassCount(name, id_, int(counts.get(id_, 0))) for name, id_ in ids]


def _gathered(source: Source, of_listing: bool) -> tuple[list[Finding], dict[str, int]]:
    """The first findings, and the count of all by kind. Only one part reports the listing's."""
    findings = chain(source.findings(), source.listing_findings if of_listing else ())
    listed = list(islice(findings, MOST_LISTED))
    counts = Counter(finding.kind for finding in chain(listed, findings))
    return listed, dict(sorted(counts.items()))


def _lines(findings: list[Finding]) -> str:
    text = "".join(json.dumps(asdict(finding)) + "\n" for finding in findings)
    return text[: text.rfind("\n", 0, _MOST_LISTED_BYTES) + 1]
