"""Decodes a file's intact frames to records and batches."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from recstream._core.column_decoder import ColumnDecoder
from recstream._core.decoder import ExampleDecoder
from recstream._core.scan import frame_edges, payloads
from recstream._failures import BadValue
from recstream._fields.base import Column
from recstream._formats.batches import Batch, as_batch, stacks
from recstream._formats.cached import cached_property
from recstream._formats.choice import chooses
from recstream._formats.reading import with_clause
from recstream._formats.tfrecord.frames import Frames
from recstream._formats.tfrecord.sample import SampledColumn, columns_found
from recstream._message import Advice, spelled
from recstream._problem import Problem
from recstream._wording import preview
from recstream.errors import CorruptDataError

_AS_BYTES = Advice(
    spelled("read with {parse=False} to get its bytes"),
    "`recstream head --no-parse` shows its bytes",
)


class Decoding:
    """A decoder for one thread at a time. Without `columns`, it yields raw payloads."""

    def __init__(
        self, path: str, columns: list[Column] | None, fields: tuple[str, ...] | None
    ) -> None:
        self.columns, self._path = columns and list(columns), path
        self._guessed = guessed = all(isinstance(each, SampledColumn) for each in columns or [])

        def wanted(key: str) -> bool:
            """Whether to decode a key that did not occur in the sampled records."""
            return guessed and any(chooses(name, key) for name in fields or ())

        self._decoder = None
        if columns is not None:
            self._decoder = ExampleDecoder(columns, not guessed, wanted if fields else None)

    def records(self, run: Frames) -> Iterator[Any]:
        """Yields the records, and raises at the first one that cannot be decoded."""
        for records, problem in self.pieces(run):
            yield from records
            if problem:
                raise CorruptDataError(with_clause(problem, _AS_BYTES))

    def batch(self, run: Frames) -> Batch:
        batch = self._columnar.decode_frames(run.data, run.start, run.stop, run.records)
        if batch is not None:
            return batch
        records, columns = list(self.records(run)), self.columns or []
        return as_batch(records, columns_found(records, columns) if self._guessed else columns)

    def pieces(self, run: Frames) -> Iterator[tuple[list[Any], Problem | None]]:
        """Yields lists of records, each with the problem of the bad record that follows, if any."""
        if self._decoder is None:
            yield payloads(run.data, run.start, run.stop), None
            return
        start, done = run.start, 0
        while start < run.stop:
            records: list[Any] = []
            try:
                self._decoder.decode_frames(run.data, start, run.stop, records)
            except BadValue as refusal:
                what = _explain(refusal)
            else:
                yield records, None
                return
            bad, start = frame_edges(run.data, start, len(records) + 1)[-2:].tolist()
            done += len(records) + 1
            record = None if run.record is None else run.record + done - 1
            offset = None if run.offset is None else run.offset + bad - run.start
            yield records, Problem(what, self._path, record, offset)

    @cached_property
    def _columnar(self) -> ColumnDecoder:
        assert self._decoder is not None and self.columns is not None
        return ColumnDecoder(self._decoder, {each.key for each in self.columns if stacks(each)})


def _explain(refusal: BadValue) -> str:
    if refusal.field is None:
        return f"the record is not a well-formed Example: {refusal.reason}"
    return f"field {preview(refusal.field)} does not match the schema: {refusal.reason}"
