"""Support for engines, such as Ray and Spark, that run a number of tasks not known in advance."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from recstream._commit.attempt import Attempt
from recstream._commit.checkpoint import ResumePoint
from recstream._commit.outcome import give_up, opening, run_again
from recstream._commit.parts import Part
from recstream._commit.shares import Spread
from recstream._commit.staging import Staging
from recstream._failures import BadValue, annotate
from recstream._fields.batch import Batch
from recstream._fields.schema import Schema
from recstream._fields.tables import columns_to_come
from recstream._io.access import Access
from recstream._message import START_AGAIN
from recstream._wording import counted, printable
from recstream._writer.appending import find_base, fitted
from recstream._writer.batches import add_batch
from recstream._writer.caller import warner
from recstream._writer.merge import Merger
from recstream._writer.options import Options
from recstream._writer.readers import describe_folder
from recstream._writer.receipts import Receipts
from recstream._writer.run import Run
from recstream._writer.settings import settings_of
from recstream._writer.target import Target
from recstream._writer.terms import Terms
from recstream.errors import IncompleteError, RecordError, SchemaError, UsageError

_NOT_FOR_TASKS = ("total", "shards", "part", "progress", "dry_run", "checkpoint_seconds")
# How long the driver waits for tasks that the engine is killing, before it removes their files.
_STRAGGLER_SECONDS = 10.0
_SHARE_IT = "use a file system that all nodes share, or a URL"


@dataclass(frozen=True)
class Plan:
    """The description of the job that is sent to every task."""

    path: str
    schema: Mapping[str, Any]
    options: Options
    terms: Terms
    mark: str  # a marker file that exists while the driver wants the tasks' output

    def write(self, task: int, batches: Iterable[Any]) -> str:
        """Writes one task's part, and returns its receipt's name. Attempts may run concurrently."""
        options = replace(self.options, part=Part(task, None))
        with Access.of(options.storage_options).in_force():
            run = Run.open(self.path, self.schema, options, self.terms)
        attempt = run.staging
        assert isinstance(attempt, Attempt)
        try:
            self._require_its_driver(attempt)
            for batch in batches:
                add_batch(run, batch)
            run.close()
            self._require_its_driver(attempt)
        except BaseException as error:
            with contextlib.suppress(Exception):
                run.abort()
                attempt.withdraw()
            if isinstance(error, RecordError):
                annotate(error, f"Records are counted within write task {task}")
            raise
        return attempt.receipt_name

    def _require_its_driver(self, attempt: Attempt) -> None:
        if attempt.folder.size(self.mark) is None:
            raise IncompleteError(
                f"this task cannot find its job in {printable(self.path)} from this machine; "
                f"unless the job has ended or was taken over, {_SHARE_IT}"
            )


class Driver:
    """Holds the dataset's lock while the tasks run, and removes unpublished files on exit.

    `columns` is the Arrow schema of the rows, if the engine knows it. `function` is the name of the
    public function, for messages.
    """

    def __init__(
        self,
        path: Any,
        schema: Mapping[str, Any] | None,
        options: dict[str, Any],
        function: str = "ray.write",
        columns: Any = None,
    ) -> None:
        if schema is None and columns is None:
            raise SchemaError("each task would infer a schema of its own; declare one")
        if given := [name for name in _NOT_FOR_TASKS if name in options]:
            raise UsageError(f"{given[0]} is for a single writer; leave it out")
        if (parsed := Options.of(function, options)).if_exists == "resume":
            raise UsageError(
                "the rows of a task may differ from run to run, so this cannot resume; "
                + START_AGAIN
            )
        terms = Terms(adding=find_base(path, parsed)) if parsed.appends else Terms()
        base = terms.adding.base if terms.adding else None
        if schema is None and not (base and base.settings.schema):  # otherwise `fitted` supplies it
            schema = _schema_for(Target.parse(path, parsed), columns)
        # A dry run validates the options, and raises if the output is in the way.
        trial = Run.open(path, schema, replace(parsed, dry_run=True), terms)
        trial.abort()
        target, binding = trial.target, trial.binding
        target.require_room(parsed)
        if columns is not None and binding.schema and not (terms.adding and terms.adding.done):
            _check_names(columns, binding.schema)
        self._is_remote = target.is_remote
        self._staging = staging = Staging(target.existing(binding, terms), describe=describe_folder)
        if terms.adding:
            # Only the merge deals with the existing dataset, so fit the options as a part's.
            as_a_part = replace(parsed, part=Part(0, None))
            fitted_schema, parsed = fitted(target, schema, as_a_part, terms.adding)
            schema = fitted_schema or schema
        with opening(staging):
            staging.open(parsed.if_exists, settings_of(target, parsed, binding), self._resume)
            if doubt := staging.doubt():
                binding.warn(doubt)
            self.is_done = staging.confirm_found()  # true if an append of this name has finished
            mark = "" if self.is_done else staging.parts.mark_a_job()
        parsed = replace(parsed, if_exists="error", append_id=None) if terms.adding else parsed
        # An explicit format saves each task from inspecting the other tasks' files to find it.
        parsed = replace(parsed, format=target.format.name)
        of_tasks = Terms(records_before=base.counts.records if base else 0, syncs_ahead=True)
        assert schema is not None
        self.plan = Plan(target.folder.path(target.own.dataset), schema, parsed, of_tasks, mark)

    def _resume(self, earlier: ResumePoint) -> None:
        if earlier.settings:
            problem = "has an unfinished append by a single writer; finish that append, or "
            raise self._staging.existing.refusal(problem + START_AGAIN)

    def __enter__(self) -> Driver:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        staging = self._staging
        # The outcome is unaffected, and the next writer cleans up.
        with contextlib.suppress(OSError):
            if not self.is_done and isinstance(error, Exception | None):
                self._dismiss_the_tasks()
            if not staging.committed:
                staging.require_claim()
                staging.parts.remove()
        if error is None:
            staging.release()
        else:
            on_commit = "The shards are safe; `recstream merge` finishes publishing them"
            give_up(staging, error, partial(run_again, resumable=False), on_commit)

    def _dismiss_the_tasks(self) -> None:
        """Removes the job's marker file, and waits for running tasks to stop.

        An object store has no locks that reveal a running task. There, a task stops by itself.
        """
        self._staging.folder.remove(self.plan.mark)
        parts, deadline = self._staging.parts, time.monotonic() + _STRAGGLER_SECONDS
        for part in () if self._is_remote else parts.names():
            while parts.is_live(part) and time.monotonic() < deadline:
                time.sleep(0.05)

    def _spread(self, spread: Spread, calls: list[Callable[[], object]]) -> None:
        """Copies in the driver if the copy tasks fail, because the old dataset is already gone."""
        try:
            spread(calls)
        except Exception as error:
            for call in calls:
                call()
            warner(self.plan.path)(
                f"the tasks for copying its shards failed with {type(error).__name__}, so "
                "the driver copied them instead"
            )

    def publish(
        self, names: list[str], rows: int | None = None, spread: Spread | None = None
    ) -> None:
        """Publishes the named receipts in order. Raises if they do not add up to `rows`."""
        self._staging.spread = partial(self._spread, spread) if spread and self._is_remote else None
        self._staging.require_claim()
        gathered = Receipts(self._staging.existing)
        found = gathered.read(names or [self.plan.write(0, [])])
        if None in found:
            raise IncompleteError(
                f"the output of {counted(found.count(None), 'task')} is not visible in "
                f"{self.plan.path} from this machine, so nothing was published; {_SHARE_IT}"
            )
        receipts = gathered.in_order(len(found), dict(enumerate(filter(None, found))))
        inputs = sum(receipt.counts.inputs for receipt in receipts)
        if rows is not None and inputs != rows:
            raise IncompleteError(
                f"the dataset has {rows:,} rows but the tasks received {inputs:,}, so nothing was "
                "published; recstream may not support this version of Ray"
            )
        for caveat in Merger(self._staging, receipts).publish():
            warner(self.plan.path)(caveat)


def _schema_for(target: Target, columns: Any) -> Mapping[str, Any]:
    with _being_the_columns():
        return columns_to_come(columns).entry(target.format.traits)


def _check_names(columns: Any, schema: Schema) -> None:
    """Checks the column names up front, as each task would after it had started."""
    with _being_the_columns():
        Batch(columns_to_come(columns)).check_names(schema, dict.fromkeys(columns.names))


@contextlib.contextmanager
def _being_the_columns() -> Iterator[None]:
    try:
        yield
    except BadValue as problem:
        raise SchemaError(f"column {problem.field!r}: " + problem.reason) from None
