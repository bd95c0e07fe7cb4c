"""For an engine that runs the tasks itself, and does not say beforehand how many there will be."""

from __future__ import annotations

import contextlib
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from recstream._commit.attempt import Attempt
from recstream._commit.existing import Existing
from recstream._commit.parts import Part
from recstream._commit.staging import Staging
from recstream._failures import annotate
from recstream._message import START_AGAIN
from recstream._wording import counted
from recstream._writer.earlier import settings_of
from recstream._writer.merge import Merger
from recstream._writer.receipts import Receipts
from recstream._writer.record_writer import RecordWriter
from recstream.errors import IncompleteError, RecordError, SchemaError, UsageError

_NOT_FOR_TASKS = ("total", "shards", "part", "progress", "dry_run")


@dataclass(frozen=True)
class Plan:
    """What every task is sent."""

    path: str
    schema: Mapping[str, Any]
    options: Mapping[str, Any]

    def write(self, task: int, batches: Iterable[Mapping[str, Any]]) -> str:
        """Returns the name of the receipt. Any number of attempts at a task may run at once."""
        part: Any = Part(task, None)
        writer = RecordWriter(self.path, self.schema, part=part, **self.options)
        try:
            for batch in batches:
                writer.write_batch(batch)
            writer.close()
        except BaseException as error:
            with contextlib.suppress(Exception):
                writer.abort()
            if isinstance(error, RecordError):
                annotate(error, f"Records are counted within write task {task}")
            raise
        staging = writer._intake.staging
        assert isinstance(staging, Attempt)
        return staging.receipt_name


class Driver:
    """Holds the dataset's lock while the tasks run. Leaving it removes all that is unpublished."""

    def __init__(self, path: Any, schema: Mapping[str, Any], options: dict[str, Any]) -> None:
        if schema is None:
            raise SchemaError("each task would infer a schema of its own; declare one")
        if given := [name for name in _NOT_FOR_TASKS if name in options]:
            raise UsageError(f"{given[0]} is for a single writer; leave it out")
        if str(options.get("if_exists")).lower() == "resume":
            raise UsageError(
                "the rows of a task may differ from run to run, so this cannot resume; "
                + START_AGAIN
            )
        # A writer that stores nothing checks the options, and refuses the output as one would.
        trial = RecordWriter(path, schema, dry_run=True, **options)
        trial.abort()
        run = trial._intake
        self.plan = Plan(run.target.folder.path(run.target.own.dataset), schema, options)
        self._existing = Existing(run.target.folder, run.target.own, run.is_data)
        settings = settings_of(run.target, run.options, run.binding)
        self._staging = Staging(self._existing, run.options.if_exists, settings, lambda found: None)

    def __enter__(self) -> Driver:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        staging = self._staging
        with contextlib.suppress(OSError):  # the outcome stands, and the next writer clears up
            if not staging.committed:
                staging.require_claim()
                staging.parts.remove()
        if error is None:
            with contextlib.suppress(OSError):
                staging.release()
            return
        on_commit = "The shards are safe; `recstream merge` finishes publishing them"
        staging.give_up(error, on_commit, resumable=False)

    def publish(self, names: list[str], rows: int) -> None:
        """Those receipts, in that order, if they account for that many `rows`."""
        self._staging.require_claim()
        gathered = Receipts(self._existing)
        found = gathered.read(names or [self.plan.write(0, [])])
        if None in found:
            raise IncompleteError(
                f"the work of {counted(found.count(None), 'task')} is not in {self.plan.path} "
                "as this machine sees it, so nothing was published; use a file system that all "
                "nodes share, or a URL"
            )
        receipts = gathered.in_order(len(found), dict(enumerate(filter(None, found))))
        inputs = sum(receipt["counts"]["inputs"] for receipt in receipts)
        if inputs != rows:
            raise IncompleteError(
                f"the dataset has {rows:,} rows and the tasks' receipts {inputs:,}, so nothing was "
                "published; this version of Ray may be one that recstream does not know"
            )
        for caveat in Merger(self.plan.path, receipts).publish(self._staging, self._existing):
            warnings.warn(f"{self.plan.path}: {caveat}", RuntimeWarning, stacklevel=3)
