"""For an engine that runs the tasks itself, and does not say beforehand how many there will be."""

from __future__ import annotations

import contextlib
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from recstream._commit.attempt import Attempt
from recstream._commit.checkpoint import ResumePoint
from recstream._commit.outcome import give_up, opening, run_again
from recstream._commit.parts import Part
from recstream._commit.staging import Staging
from recstream._failures import annotate
from recstream._message import START_AGAIN
from recstream._wording import counted
from recstream._writer.appending import find_base, fitted
from recstream._writer.batches import add_batch
from recstream._writer.merge import Merger
from recstream._writer.options import Options
from recstream._writer.readers import describe_folder
from recstream._writer.receipts import Receipts
from recstream._writer.run import Run
from recstream._writer.settings import settings_of
from recstream._writer.terms import Terms
from recstream.errors import IncompleteError, RecordError, SchemaError, UsageError

_NOT_FOR_TASKS = ("total", "shards", "part", "progress", "dry_run", "checkpoint_seconds")


@dataclass(frozen=True)
class Plan:
    """What every task is sent."""

    path: str
    schema: Mapping[str, Any]
    options: Options
    terms: Terms

    def write(self, task: int, batches: Iterable[Any]) -> str:
        """Returns the name of the receipt. Any number of attempts at a task may run at once."""
        options = replace(self.options, part=Part(task, None))
        run = Run.open(self.path, self.schema, options, self.terms)
        try:
            for batch in batches:
                add_batch(run, batch)
            run.close()
        except BaseException as error:
            with contextlib.suppress(Exception):
                run.abort()
            if isinstance(error, RecordError):
                annotate(error, f"Records are counted within write task {task}")
            raise
        assert isinstance(run.staging, Attempt)
        return run.staging.receipt_name


class Driver:
    """Holds the dataset's lock while the tasks run. Leaving it removes all that is unpublished."""

    def __init__(self, path: Any, schema: Mapping[str, Any], options: dict[str, Any]) -> None:
        if schema is None:
            raise SchemaError("each task would infer a schema of its own; declare one")
        if given := [name for name in _NOT_FOR_TASKS if name in options]:
            raise UsageError(f"{given[0]} is for a single writer; leave it out")
        if (parsed := Options.of("ray.write", options)).if_exists == "resume":
            raise UsageError(
                "the rows of a task may differ from run to run, so this cannot resume; "
                + START_AGAIN
            )
        terms = Terms(adding=find_base(path, parsed)) if parsed.appends else Terms()
        # A writer that stores nothing checks the options, and refuses the output as one would.
        trial = Run.open(path, schema, replace(parsed, dry_run=True), terms)
        trial.abort()
        target, binding = trial.target, trial.binding
        target.spool_dir(parsed)
        self._staging = staging = Staging(target.existing(binding, terms), describe=describe_folder)
        if terms.adding:
            # Only the merge knows of the dataset. Here it is a part's options that must fit it.
            as_a_part = replace(parsed, part=Part(0, None))
            fitted_schema, parsed = fitted(target, schema, as_a_part, terms.adding)
            schema = fitted_schema or schema
        with opening(staging):
            staging.open(parsed.if_exists, settings_of(target, parsed, binding), self._resume)
        self.is_done = staging.confirm_found()  # as an addition of that name may be
        parsed = replace(parsed, if_exists="error", append_id=None) if terms.adding else parsed
        base = staging.existing.base
        of_tasks = Terms(records_before=base.counts.records if base else 0)
        self.plan = Plan(target.folder.path(target.own.dataset), schema, parsed, of_tasks)

    def _resume(self, earlier: ResumePoint) -> None:
        if earlier.settings:
            problem = "has an unfinished addition of a single writer; finish that, or "
            raise self._staging.existing.refusal(problem + START_AGAIN)

    def __enter__(self) -> Driver:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        staging = self._staging
        with contextlib.suppress(OSError):  # the outcome stands, and the next writer clears up
            if not staging.committed:
                staging.require_claim()
                staging.parts.remove()
        if error is None:
            staging.release()
        else:
            on_commit = "The shards are safe; `recstream merge` finishes publishing them"
            give_up(staging, error, partial(run_again, resumable=False), on_commit)

    def publish(self, names: list[str], rows: int) -> None:
        """Those receipts, in that order, if they account for that many `rows`."""
        self._staging.require_claim()
        gathered = Receipts(self._staging.existing)
        found = gathered.read(names or [self.plan.write(0, [])])
        if None in found:
            raise IncompleteError(
                f"the work of {counted(found.count(None), 'task')} is not in {self.plan.path} "
                "as this machine sees it, so nothing was published; use a file system that all "
                "nodes share, or a URL"
            )
        receipts = gathered.in_order(len(found), dict(enumerate(filter(None, found))))
        inputs = sum(receipt.counts.inputs for receipt in receipts)
        if inputs != rows:
            raise IncompleteError(
                f"the dataset has {rows:,} rows and the tasks' receipts {inputs:,}, so nothing was "
                "published; this version of Ray may be one that recstream does not know"
            )
        for caveat in Merger(self._staging, receipts).publish():
            warnings.warn(f"{self.plan.path}: {caveat}", RuntimeWarning, stacklevel=3)
