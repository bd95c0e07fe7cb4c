"""What all converters do with their source: order, check, write, resume and report."""

from __future__ import annotations

import json
import operator
import warnings
from collections import Counter
from collections.abc import Mapping
from contextlib import nullcontext, suppress
from dataclasses import asdict
from itertools import chain, islice
from typing import Any

import numpy as np

from recstream import RecordWriter
from recstream._message import message_of, spelled
from recstream.convert._running import tfds as _tfds
from recstream.convert._running.explaining import (
    explaining,
    for_its_user,
    skipped_for_size,
)
from recstream.convert._running.neighbours import clashing_ids, refuse_another_kind_of_file
from recstream.convert._running.options import format_of, refuse_unknown, with_defaults
from recstream.convert._running.order import Order
from recstream.convert._running.output import Out, Output
from recstream.convert._running.report import ClassCount, Finding, Report
from recstream.convert._running.room import require_room
from recstream.convert._running.share import share_of
from recstream.convert._running.source import Source
from recstream.errors import SourceError, UsageError

_MOST_LISTED = 50_000
_MOST_LISTED_BYTES = 12_000_000


def run(
    source: Source,
    out: Out,
    *,
    shuffle: bool = True,
    seed: int | None = 0,
    tfds: bool = False,
    **options: Any,
) -> Report:
    """Writes `source` as the dataset `out`. `options` are the writer's."""
    refuse_unknown(options, source)
    if not source.count:
        raise SourceError("the source has no records, so nothing was written")
    path, part = Output(out, options), options.get("part")
    refuse_another_kind_of_file(path)
    order = Order(source.count, operator.index(seed or 0) if shuffle else None)
    options = with_defaults(source, path, order, tfds, options)
    share, own_options = share_of(source.count, options)
    options |= own_options
    if tfds:
        _require_fit_for_tfds(source, path, options)
    dry_run, free = bool(options.get("dry_run")), path.free_space()
    skipping = str(options.get("on_error")).lower() == "skip"
    if not skipping and (error := next(source.known_errors(), None)):
        raise error
    source.watch(order.chunks(share.start, share.stop))
    scratch_size = source.scratch_size(shuffle) if dry_run else 0
    if not dry_run:
        require_room(source, len(share), path, options, shuffle)
    elif scratch_size and not part:  # the order changes nothing in the report, so spare the copy
        order = Order(source.count, None)

    for clash in clashing_ids(path, source.classes):
        warnings.warn(clash, RuntimeWarning, stacklevel=3)

    findings_name = f"_{path.name}.findings{f'.{part[0]}' if part else ''}.jsonl"
    if part:
        source.leave_out(chain(order.chunks(0, share.start), order.chunks(share.stop)))
    with (
        explaining(source, order, share.start),
        RecordWriter(out, source.schema, total=len(share), **options) as writer,
    ):
        for name, data in source.attachments.items():
            writer.attach(name, data)
        # The listing's fingerprint, in the metadata, vouches for the inputs that are done.
        if (done := writer.fast_forward()) < len(share):
            with source.prepared(order.seed is not None):
                source.write(writer, order.chunks(share.start + done, share.stop))
        findings, finding_counts = _gathered(source, of_listing=not part or part[0] == 0)
        if findings:
            # A complete dataset keeps its own, even if a rejected image is now repaired.
            with suppress(FileExistsError) if done == len(share) else nullcontext():
                writer.attach(findings_name, _lines(findings))
    if path.local and not dry_run and not part:
        _tfds.update(path.local, tfds)

    stats, errors = writer.stats, list(map(message_of, islice(writer.rejects(), _MOST_LISTED)))
    if skipped := skipped_for_size(errors, source):
        warnings.warn(skipped, RuntimeWarning, stacklevel=3)
    rejects_file = path.beside(f"_{path.name}.rejects.jsonl")
    return Report(
        folder=path.real_folder(),
        pattern=writer.pattern,
        files=writer.files,
        stats=stats,
        classes=[] if part else _class_counts(source, order, writer),
        counted=source.counted,
        nested=source.nested,
        ignored=dict(sorted(source.ignored.items())),
        findings=findings,
        finding_counts=finding_counts,
        findings_file=path.beside(findings_name) if findings and not dry_run else None,
        rejects=[for_its_user(error, source) for error in errors],
        rejects_file=rejects_file if stats.rejected and not dry_run else None,
        notes=source.notes() + (source.classes.case_notes() if source.classes else []),
        dry_run=dry_run,
        free_space=free,
        scratch_size=scratch_size,
        part=(part[0], part[1]) if part else None,
    )


def _require_fit_for_tfds(source: Source, out: Output, options: Mapping[str, Any]) -> None:
    if options.get("part") or out.local is None:
        raise UsageError(
            spelled(
                "{tfds=True} is for one writer on a local disk; leave it out, and add it in a "
                "`convert dataset` of the result"
            )
        )
    if not out.local.is_dir():  # the writer refuses a folder, in better words
        format = format_of(out, options)
        _tfds.require_readable(out.local, source.schema, format, options.get("compression"))


def _class_counts(source: Source, order: Order, writer: RecordWriter) -> list[ClassCount]:
    rejected = order.at(np.fromiter((error.position for error in writer.rejects()), np.int64))
    counts = source.class_counts(rejected)
    ids = sorted(source.classes.ids.items(), key=operator.itemgetter(1)) if source.classes else []
    return [ClassCount(name, id_, int(counts.get(id_, 0))) for name, id_ in ids]


def _gathered(source: Source, of_listing: bool) -> tuple[list[Finding], dict[str, int]]:
    """The first findings, and the count of all by kind. Only one part reports the listing's."""
    listed: list[Finding] = []
    counts: Counter[str] = Counter()
    for finding in chain(source.findings(), source.listing_findings() if of_listing else ()):
        counts[finding.kind] += 1
        if len(listed) < _MOST_LISTED:
            listed.append(finding)
    return listed, dict(sorted(counts.items()))


def _lines(findings: list[Finding]) -> str:
    text = "".join(json.dumps(asdict(finding)) + "\n" for finding in findings)
    return text[: text.rfind("\n", 0, _MOST_LISTED_BYTES) + 1]
