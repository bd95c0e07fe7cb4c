"""Decides when a run may not discard or resume the unfinished work that it finds."""

from __future__ import annotations

from collections.abc import Callable

from recstream._commit.adding import way_to_finish
from recstream._commit.existing import Existing
from recstream._commit.leftovers import Leftovers
from recstream._commit.manifest import Intent
from recstream._io.names import FAR_SPOOL
from recstream._message import OVERWRITE, RESUME, spelled
from recstream._wording import printable
from recstream.errors import ExistsError


def refuse_to_discard(existing: Existing, left: Leftovers, replacing: bool) -> None:
    left = left.without_expendable()
    if not left.has_progress and not left.unreadable:
        return
    what = left.progress() if left.has_progress else "a damaged journal"
    unfinished = f"is unfinished, with {what} in {printable(existing.own.staging)}; "
    if not replacing:
        if left.intent not in (None, Intent()):
            raise _anothers(existing, left)
        cure = "pass " + RESUME + " to continue, or " + OVERWRITE + " to start again"
        cure += ". `recstream salvage` keeps what is there" * left.has_progress
        raise existing.refusal(unfinished + cure)
    is_a_lone_file = left.steps == len(left.shards) == 1 and left.shards[0].last
    if existing.lone and left.has_progress and not is_a_lone_file:
        raise existing.refusal(unfinished + "finish that dataset, or remove that folder")


def resumable_by(existing: Existing, left: Leftovers, has_spool_dir: bool) -> Leftovers:
    """Returns the work that this run may resume. Only the same append resumes an append."""
    wanted = existing.adding.intent if existing.adding else None
    if (left.intent or Intent()) == (wanted or Intent()) and not (wanted and left.replaces):
        if not has_spool_dir and FAR_SPOOL in left.names():
            cure = spelled('pass that {spool_dir} again, or {if_exists="overwrite"} to start again')
            raise existing.refusal(
                "is an unfinished shuffle, whose spool file is in another folder; " + cure
            )
        return left
    if left.without_expendable().has_progress:
        raise _anothers(existing, left)
    return Leftovers()


def accepted(left: Leftovers, accept: Callable[[Leftovers], None]) -> Leftovers:
    """Returns the work that `accept` allows. If it raises, an expendable checkpoint is dropped."""
    try:
        if left.resumable:
            accept(left)
        return left
    except ExistsError:
        if (less := left.without_expendable()) is left:
            raise
    return accepted(less, accept)


def restart(found: Leftovers, resuming: bool) -> str | None:
    """Returns the warning for a run that starts again, if it discards an expendable checkpoint."""
    if found.without_expendable() is found:
        return None
    changed = "the source or the options have changed, or its files are damaged"
    why = changed if resuming else "this run was not given " + RESUME
    return f"starting again, although an earlier run left {found.progress()}, because " + why


def _anothers(existing: Existing, left: Leftovers) -> ExistsError:
    staging = printable(existing.folder.path(existing.own.staging))
    finish = "run that again with " + way_to_finish(left.intent)
    finish += ", keep its records with `recstream salvage`, or remove that folder to discard them"
    kind = "an unfinished run" + " to replace it" * left.replaces
    kind = kind if left.intent in (None, Intent()) else "an unfinished append"
    if left.intent and left.intent.base != existing.checksum():
        kind, finish = "an unfinished append to an earlier dataset", "remove that folder"
    problem = f"has {kind}, with {left.progress()} in {staging}; " + finish
    return existing.refusal(problem, as_it_is=True)
