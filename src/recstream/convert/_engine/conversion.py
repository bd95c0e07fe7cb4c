"""Runs a conversion: chooses the inputs, checks the outputs, and writes each dataset in turn."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from functools import partial

import numpy as np

from recstream._commit.parts import Part
from recstream._failures import annotate
from recstream._fields.specs import stored_fields
from recstream._message import APPEND, RESUME, Option
from recstream._writer.caller import warner
from recstream._writer.options import Options
from recstream._writer.record_writer import open_writer
from recstream._writer.terms import Terms
from recstream.convert._engine.choice_of_files import ChoiceOfFiles
from recstream.convert._engine.choice_of_rows import ChoiceOfRows
from recstream.convert._engine.choosing import Choice
from recstream.convert._engine.job import EMPTY, Job
from recstream.convert._engine.order import Indexes
from recstream.convert._engine.request import Request
from recstream.convert._engine.source import Source
from recstream.convert._engine.streaming import ChoiceOfStreams, Stream, StreamJob
from recstream.convert._report import Report, Reports, SplitReports, some
from recstream.errors import SourceError, UsageError


def run(source: Source, request: Request) -> Reports:
    """Converts `source`. Returns a report or, with `splits`, a dict of reports by split name."""
    if source.count == 0:
        raise SourceError(EMPTY)
    _check_classes(source, request)
    for doubt in source.doubts():
        warner()(doubt)
    if schema := request.stored_schema:
        source.adapt(schema)
    choice = _choice(source, request)
    kind = StreamJob if isinstance(source, Stream) else Job
    jobs = [kind(source, request, choice, split) for split in range(len(request.outs))]
    for job in jobs:
        job.check(thoroughly=len(jobs) > 1)
    # In an append, the known errors may belong to inputs that will not be written.
    if not (request.writer.skip or request.extends) and (
        error := next(source.known_errors(), None)
    ):
        raise error
    for job in jobs[1:]:
        job.mark_an_overwrite()
    if request.splitting is None:
        return jobs[0].write()
    by_name = SplitReports()
    for name, job in zip(request.splitting.shares, jobs, strict=True):
        try:
            by_name[name] = job.write()
        except BaseException as error:
            if by_name and not request.writer.dry_run:
                way = APPEND if request.writer.appends else RESUME
                annotate(
                    error, f"Splits that are finished: {some(by_name)}. For the rest, pass " + way
                )
            raise
    for lack in () if request.writer.part else _lacks(jobs, by_name):
        warner()(lack)
    return by_name


def _check_classes(source: Source, request: Request) -> None:
    """Checks the options that keep, drop and rename classes.

    If the classes were given, an unknown name is only a warning, because one split may have no
    examples of a class.
    """
    if not request.edit:
        return
    if source.classes is None:
        raise UsageError(request.edit.option + " is for a source with classes, and this has none")
    for problem in source.classes.misspelt():
        if not source.classes.is_given:
            raise UsageError(problem)
        warner()(problem)
    if source.wanted is not None and not source.wanted.any() and not request.extends:
        raise SourceError(request.edit.option + " leaves no record, so nothing was written")


def _choice(source: Source, request: Request) -> Choice | None:
    """Returns the `Choice` for this kind of source, or None if its inputs have no names."""
    if isinstance(source, Stream):
        return ChoiceOfStreams(source, request)
    if source.files:
        return ChoiceOfFiles(source, request, source.files, partial(_sound_ones, source, request))
    if source.origins:
        return ChoiceOfRows(source, request)
    if request.splitting or request.writer.appends:
        option = Option("splits") if request.splitting else APPEND
        raise UsageError("this source's inputs have no names, which " + option + " needs")
    return None


def _sound_ones(source: Source, request: Request, split: int, inputs: Indexes) -> Indexes:
    """Returns the inputs that could be written now, according to a dry run.

    The dry run is opened as a part, so that a live writer of the dataset does not block it.
    """
    asked, base = request.writer, request.bases[split].base
    spec = base.settings.schema if base and base.counts.records else None
    options = Options(
        format=request.format.name,
        memory=asked.memory,
        workers=asked.workers,
        if_exists="overwrite",
        on_error="skip",
        part=Part(0, 1),
        dry_run=True,
    )
    inputs = source.files.in_order(inputs) if source.files else inputs
    source.watch([inputs])
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)
        schema = stored_fields(spec) if spec else source.schema
        with open_writer(request.outs[split].given, schema, options, Terms()) as writer:
            source.write(writer, [inputs])
    return np.delete(inputs, [error.position or 0 for error in writer.rejects()])


def _lacks(jobs: list[Job], reports: dict[str, Report]) -> Iterator[str]:
    """Yields a warning for each split that is empty, or is missing a class that another has."""
    held = [job.classes_held(report) for job, report in zip(jobs, reports.values(), strict=True)]
    anywhere = dict.fromkeys(name for names in held for name in sorted(names or ()))
    for job, names, (split, report) in zip(jobs, held, reports.items(), strict=True):
        lacking = [] if names is None else [name for name in anywhere if name not in names]
        if not report.stats.records and not job.extends_records:
            yield f"the split {split!r} has no records, since too few inputs were assigned to it"
        elif lacking:
            classes = "the class" if len(lacking) == 1 else f"{len(lacking):,} classes:"
            yield f"the split {split!r} lacks {classes} {some(list(map(repr, lacking)))}"
