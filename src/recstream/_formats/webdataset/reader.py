"""Reads a tar of samples."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import Any

from recstream._commit.manifest import DATA
from recstream._failures import BadValue
from recstream._fields.base import Column
from recstream._formats.batches import Batch, as_batch
from recstream._formats.reading import (
    CURE,
    MOST_PROBLEMS,
    Comparison,
    ShardReader,
    Stored,
    content_of,
    error_for,
    with_clause,
)
from recstream._formats.webdataset.decoding import Decoder, Record
from recstream._formats.webdataset.guessing import (
    Guessed,
    Guesser,
    Survey,
    belong_together,
    guessed_batch,
)
from recstream._formats.webdataset.offsets import Offsets
from recstream._formats.webdataset.suffixes import is_decoded
from recstream._formats.webdataset.walk import Damage, Sample, Walk, everything, nothing
from recstream._io.inflate import Ending, Inflated
from recstream._io.source import OpenFile
from recstream._problem import Problem, Unsupported, is_unsupported
from recstream._wording import counted

_FIRST_SAMPLES = 64  # the samples examined to judge a tar and guess its columns
_FIRST_BYTES = 32 * 1024 * 1024
_NO_WEBDATASET = Unsupported(
    "it is a tar archive but not a WebDataset, which is not supported: its files are not "
    "samples such as 1.jpg and 1.cls, then 2.jpg and 2.cls; unpack it first or, if they are only "
    "out of order, make it again with `tar --sort=name`"
)
_UNPROVEN = "the samples before that point cannot be verified"


class TarReader(ShardReader):
    def __init__(self, stored: Stored) -> None:
        super().__init__(stored)
        self._source = stored.pinned(DATA)
        # Threads that race to set these compute the same values.
        self._offsets: Offsets | None = None
        self._columns: list[Column] | None = None
        self._last: tuple[list[Column] | None, Decoder | Guesser] | None = None

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_last": None}

    def count(self) -> int:
        with self._source.open() as file:
            offsets = self._scanned(file)
        if offsets.damage:
            raise _error(offsets.damage.problem)
        return offsets.count

    def columns(self) -> list[Column]:
        if self._columns is None:
            guesser, survey = Guesser(), Survey()
            self._require_samples()
            with self._source.open() as file:
                for sample in _first(self._walk(file, everything)):
                    survey.see(_decoded(guesser, sample, file), sample)
            self._columns = survey.columns()
        return self._columns

    def show_all(self, survey: Survey) -> None:
        """Shows every sample to `survey`, and counts them. Reads only members that are decoded."""
        self._require_samples()
        with self._source.open() as file:
            self._offsets = Offsets(_shown(self._samples(file, 0, is_decoded), survey, file))

    def read(
        self, start: int = 0, stop: int | None = None, columns: list[Column] | None = None
    ) -> Iterator[Record]:
        decoder = self._decoder(columns)
        with self._source.open() as file:
            count = None if stop is None else max(stop - start, 0)
            for sample in islice(self._samples(file, start, decoder.wants), count):
                yield _decoded(decoder, sample, file)

    def take(self, rows: Sequence[int], columns: list[Column] | None = None) -> list[Any]:
        decoder, records = self._decoder(columns), list[Any](rows)
        with self._source.open() as file:
            # Read in file order, so that an object store returns neighbours in one request.
            for place in sorted(range(len(rows)), key=rows.__getitem__):
                if not (sample := next(self._samples(file, rows[place], decoder.wants), None)):
                    return []
                records[place] = _decoded(decoder, sample, file)
        return records

    def batches(
        self, start: int, stop: int | None, columns: list[Column] | None, size: int
    ) -> Iterator[Batch]:
        columns = columns or self.columns()
        records = self.read(start, stop, columns)
        while run := list(islice(records, size)):
            yield (guessed_batch if _are_guessed(columns) else as_batch)(run, columns)

    def check(self) -> tuple[int, list[Problem]]:
        count, problems = 0, list[Problem]()
        self._require_samples()
        with self._source.open() as file:
            for step in self._steps(walk := self._walk(file)):
                if isinstance(step, Sample):
                    count += 1
                elif len(problems) < MOST_PROBLEMS:
                    problems.append(with_clause(step.problem, f"{step.loss}; {CURE}"))
        return count, [*problems, *walk.misread.values()]

    def salvage(self, columns: list[Column] | None) -> Iterator[Any | Problem]:
        """Without `columns`, yields each sample's raw bytes from the tar."""
        self._require_samples()
        return self._salvaged(columns, [])

    def salvage_listed(
        self, columns: list[Column] | None, comparison: Comparison
    ) -> Iterator[Any | Problem]:
        """A tar has no data checksums, so any sample that may have changed is left out."""
        doubtful = comparison.doubtful[self._source.path] if comparison.altered else []
        return self._salvaged(columns, doubtful)

    def notes(self) -> list[str]:
        with self._source.open() as file:
            list(_first(walk := self._walk(file)))
        has = f"{self._source.path} has files with no suffix, which belong to no sample"
        return [has] * bool(walk.others)

    def steps(self) -> Iterator[Sample | Damage]:
        """Yields every sample, without its data, and any damage."""
        with self._source.open() as file:
            yield from self._steps(self._walk(file))

    def _salvaged(self, columns: list[Column] | None, doubtful: list[range]) -> Iterator[Any]:
        decoder, lost = None if columns is None else self._decoder(columns), 0
        with self._source.open() as file:
            wanted, whole = decoder.wants if decoder else everything, decoder is None
            walk = self._walk(file, wanted, whole=whole)
            if doubtful and self.stored.compression:
                content = Inflated(file, self.stored.compression, stop=doubtful[0].start)
                walk, doubtful = Walk(content, file.path, None, wanted, whole=whole), []
            for step in self._steps(walk):
                if isinstance(step, Damage):
                    yield with_clause(step.problem, step.loss)
                elif any(span.start < step.end and step.start < span.stop for span in doubtful):
                    lost += 1
                elif decoder is None:
                    yield b"".join(each.data or b"" for each in step.files.values())
                else:
                    try:
                        yield decoder.record(step)
                    except BadValue as bad:
                        yield _problem(bad.reason + "; 1 sample is lost", step, file)
        if lost:
            reason = f"it has changed since it was written; {counted(lost, 'sample')} left out"
            yield Problem(reason, file.path, None, doubtful[0].start)

    def _steps(self, walk: Walk) -> Iterator[Sample | Damage]:
        for step in walk.samples():
            if isinstance(step, Damage) and getattr(walk.content, "ending", None) is Ending.DAMAGED:
                yield step._replace(loss=f"{_UNPROVEN}, and any others are lost")
            else:
                yield step

    def _require_samples(self) -> None:
        with self._source.open() as file:
            samples = list(_first(walk := self._walk(file)))
        if not belong_together(samples, walk.others):
            raise error_for(Problem(_NO_WEBDATASET, file.path))

    def _samples(
        self, file: OpenFile, start: int, wanted: Callable[[str], bool]
    ) -> Iterator[Sample]:
        """Yields the samples from number `start` onwards."""
        record, offset = self._scanned(file).before(start) if start and self.seekable else (0, 0)
        walk = self._walk(file, wanted, record=record, offset=offset)
        for step in walk.samples():
            if isinstance(step, Damage):
                raise _error(step.problem)
            if step.record is None or step.record >= start:
                yield step

    def _scanned(self, file: OpenFile) -> Offsets:
        if self._offsets is None:
            self._offsets = Offsets(self._walk(file).samples())
        return self._offsets

    def _walk(self, file: OpenFile, wanted: Callable[[str], bool] = nothing, **more: Any) -> Walk:
        compression = self.stored.compression
        size = None if compression else file.size
        return Walk(content_of(file, compression), file.path, size, wanted, **more)

    def _decoder(self, columns: list[Column] | None) -> Decoder | Guesser:
        if (last := self._last) is None or last[0] is not columns:
            if columns and not _are_guessed(columns):
                last = columns, Decoder(columns)
            else:
                last = columns, Guesser(columns or (), chosen=bool(columns and self.stored.fields))
            self._last = last
        return last[1]


def _are_guessed(columns: list[Column]) -> bool:
    return any(isinstance(column, Guessed) for column in columns)


def _first(walk: Walk) -> Iterator[Sample]:
    for step in islice(walk.samples(), _FIRST_SAMPLES):
        if isinstance(step, Sample):
            yield step
            if step.end > _FIRST_BYTES:
                return


def _shown(samples: Iterator[Sample], survey: Survey, file: OpenFile) -> Iterator[Sample]:
    guesser = Guesser()
    for sample in samples:
        sample.files = {s: f._replace(data=f.data or b"") for s, f in sample.files.items()}
        survey.see(_decoded(guesser, sample, file), sample)
        yield sample


def _decoded(decoder: Decoder | Guesser, sample: Sample, file: OpenFile) -> Record:
    try:
        return decoder.record(sample)
    except BadValue as bad:
        raise _error(_problem(bad.reason, sample, file)) from None


def _problem(reason: str, sample: Sample, file: OpenFile) -> Problem:
    return Problem(reason, file.path, sample.record, sample.start)


def _error(problem: Problem) -> Exception:
    return error_for(problem if is_unsupported(problem) else with_clause(problem, CURE))
