"""Converts files that are too long to count first. Each dataset takes one pass over them.

Appends and parts work with whole files. Rows are dealt to the splits as they are read, and the
writer does any shuffling.
"""

from __future__ import annotations

import abc
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from recstream import RecordWriter
from recstream._message import Option, spelled
from recstream._wording import counted
from recstream._writer.options import Options
from recstream._writer.record_writer import resumed_from
from recstream.convert._engine import inputs_file
from recstream.convert._engine.choice_of_rows import ChoiceOfRows
from recstream.convert._engine.choosing import Choice
from recstream.convert._engine.inputs_file import Line
from recstream.convert._engine.job import EMPTY, Job
from recstream.convert._engine.order import Indexes, Order, each
from recstream.convert._engine.request import Request
from recstream.convert._engine.source import Source
from recstream.convert._report import Report
from recstream.errors import SourceError, UsageError

# Given a file's number and a range of its rows, returns a mask of the rows for this dataset.
Keep = Callable[[int, range], NDArray[np.bool_]]


class Stream(Source):
    """An uncounted source.

    Its `origins` have no row counts, and a row may yield many inputs or none.
    """

    count = None
    on_a_bad_file = "A resume needs the same files, so skip this one, or repair it and start again"

    @abc.abstractmethod
    def pour(self, writer: RecordWriter, files: list[int], keep: Keep | None) -> None:
        """Writes the rows of the origins `files`, except the inputs that an earlier run wrote."""

    def write(self, writer: RecordWriter, chunks: Iterable[Indexes]) -> None:
        self.pour(writer, list(each(chunks)), None)


def refuse_what_needs_a_count(request: Request) -> None:
    """Raises for options that a `Stream` cannot support. Call it before listing the source."""
    splitting, asked = request.splitting, request.writer
    if asked.shards and (asked.part or not request.shuffled):
        raise UsageError(
            spelled("{shards} needs the number of records, which is known only at the end; use ")
            + spelled("{shard_size} or {shard_records}")
            + ("" if asked.part else spelled(", or shuffle with {seed=N}"))
        )
    if splitting and (splitting.stratify or splitting.group_by):
        raise UsageError(
            Option("stratify" if splitting.stratify else "group_by")
            + f" needs a column that `convert {request.converter}` does not read; leave it out, "
            + spelled("or keep whole files together with {group_pattern=REGEX}")
        )


class ChoiceOfStreams(ChoiceOfRows):
    """The choice for a `Stream`, in which the inputs are whole files."""

    def __init__(self, source: Stream, request: Request) -> None:
        super().__init__(source, request)
        self.records = [0] * len(request.outs)  # how many this run has written to each split
        if request.splitting and request.splitting.group_pattern:
            for file in source.origins:
                request.splitting.group_in(file.name)  # raises early for a file with no group

    def inputs(self, split: int) -> Indexes | None:
        return None if self._dealt is None else np.array(self._lacked[split], np.int64)

    def _stored(self) -> Iterator[tuple[int, Line]]:
        return ((split, entry) for split, entry in super()._stored() if "name" in entry)

    def _lines(
        self, split: int, chunks: Iterable[Indexes], is_first_part: bool, rejected: Iterator[int]
    ) -> Iterator[bytes]:
        """Yields a line for each file, and then a line with the total number of records."""
        for number in each(chunks):
            yield inputs_file.line(self._source.origins[number]._asdict())
        yield inputs_file.line({"rows": self.records[split]})


class StreamJob(Job):
    _source: Stream
    _choice: ChoiceOfStreams

    def __init__(self, source: Source, request: Request, choice: Choice | None, split: int) -> None:
        if request.seed is not None:
            writer = replace(request.writer, shuffle=True, seed=request.seed)
            request = replace(request, writer=writer, seed=None)
        self._has_rows = False  # whether the source had rows for any split
        super().__init__(source, request, choice, split)

    def write(self) -> Report:
        report = super().write()
        has_spool = report.dry_run and self._options.shuffle
        if has_spool:  # changed in place, because a copy would lose the report's messages
            vars(report)["scratch_size"] = report.stats.bytes_written
        return report

    def _plan(self) -> tuple[range, Options]:
        if self._count == 0:
            return super()._plan()
        request, origins = self._request, self._source.origins
        options = replace(request.writer, **self._sharding(), metadata=self._metadata())
        sizes = np.array([file.size + 1 for file in origins], np.float64)
        sizes = sizes if self._chosen is None else sizes[self._chosen]
        if not (part := options.part) or not part.count:
            return range(len(sizes)), options
        if len(origins) < part.count and not request.extends:
            raise UsageError(
                Option("part") + f" gives each part whole files, and the source has only "
                f"{counted(len(origins), 'file')}; use fewer parts, or split it into more files"
            )
        middles = (np.cumsum(sizes) - sizes / 2) / sizes.sum() * part.count
        share = range(*middles.searchsorted([part.index, part.index + 1]).tolist())
        return share, options if share else replace(options, total=0)

    def _feed(self, writer: RecordWriter, order: Order) -> bool:
        request, dealer = self._request, self._choice.dealer
        done = writer.fast_forward()
        files = list(each(order.chunks(self._share.start, self._share.stop)))
        self._source.pour(writer, files, self._keep if dealer else None)
        writer.flush()
        stats = writer.stats
        self._choice.records[self._split] = stats.records
        may_be_empty = request.extends or request.writer.part or (dealer and done) or self._has_rows
        if not (stats.records or stats.rejected or may_be_empty or resumed_from(writer).last):
            raise SourceError(EMPTY)
        return resumed_from(writer).last

    def _keep(self, file: int, rows: range) -> NDArray[np.bool_]:
        assert self._choice.dealer
        self._has_rows |= bool(rows)
        dealt = self._choice.dealer.deal_rows(self._source.origins[file].name, rows)
        return np.equal(dealt, self._split)
