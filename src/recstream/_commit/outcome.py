"""Describes what an unpublished run has left behind, and how the user can continue."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from recstream._commit.staging import Staging, State
from recstream._failures import annotate
from recstream._io import space
from recstream._message import OVERWRITE, RESUME, Advice
from recstream._wording import printable
from recstream.errors import DisturbedError, ExistsError

_SAME_SCHEMA = Advice(" with the same schema", for_converter="")
_BROKEN = {
    State.TORN: "Its publishing had begun and could not be undone, so the dataset is incomplete",
    State.OVERTAKEN: "Its publishing had begun, and is left to the other writer",
}


def shortage(staging: Staging, error: BaseException) -> str | None:
    """Describes the used and free space, if `error` means a full disk. Call before `release`."""
    return space.describe(staging.folder, staging.own.staging) if space.cure(error) else None


def after_a_run(
    staging: Staging, failure: BaseException, lack: str | None, resumable: bool
) -> str | None:
    """`lack` is the result of `shortage` for this failure."""
    words = _after_a_run(staging, failure, lack, resumable)
    return words and staging.existing.advice(words)


def _after_a_run(
    staging: Staging, failure: BaseException, lack: str | None, resumable: bool
) -> str | None:
    left = _left(staging)
    if staging.broken or isinstance(failure, DisturbedError):
        return f"{left}. " + run_again(staging, resumable)
    again, resumable = "run it again", resumable or staging.committed
    if staging.kept:
        again += " with " + (RESUME if resumable else OVERWRITE)
    if lack:
        return f"{lack}. {left}. {space.cure(failure)}, then " + again
    if not (staging.committed or staging.progress):
        return None
    if isinstance(failure, ExistsError) or (staging.kept and not resumable):
        return left
    return f"{left}. To continue" + _SAME_SCHEMA + ", " + again


def run_again(staging: Staging, resumable: bool = True) -> str:
    """Returns advice after a disturbance.

    If no journal was kept, it advises an overwrite, because a resume would mistake old files for
    new ones.
    """
    forgotten = not staging.kept and (staging.replacing or staging.broken)
    forgotten = forgotten and not staging.existing.base
    way = RESUME if resumable and not forgotten else OVERWRITE
    return "Unless another writer is running there, run it again with " + way


@contextmanager
def opening(staging: Staging, cure: Callable[[Staging], str] = run_again) -> Iterator[None]:
    try:
        yield
    except BaseException as error:
        if lack := shortage(staging, error):
            annotate(error, f"{lack}. {space.cure(error)}, then run it again")
        give_up(staging, error, cure)
        raise


def give_up(
    staging: Staging, error: BaseException, cure: Callable[[Staging], str], on_commit: str = ""
) -> None:
    """Releases the staging folder after `error`. If a disturbance caused it, raises that instead.

    The error is annotated with what is left. `on_commit` is the note to use if only the publishing
    is unfinished.
    """
    found = staging.diagnosed(error)
    staging.release()
    if staging.committed and on_commit:
        annotate(found, on_commit)
    elif staging.broken or isinstance(found, DisturbedError):
        annotate(found, f"{_left(staging)}. " + staging.existing.advice(cure(staging)))
    if found is not error:
        raise found from found.__cause__


def _left(staging: Staging) -> str:
    place = printable(staging.folder.path(staging.own.staging))
    if staging.broken:
        return _BROKEN[staging.state]
    if staging.committed:
        return f"The dataset is complete in {place}, and only its publishing is unfinished"
    if not (kept := staging.progress):
        return "Nothing was published"
    is_one = (
        (len(kept.shards) + bool(kept.open) == 1)
        if kept.is_in_shards
        else kept.end.counts.records == 1
    )
    return f"Nothing was published; {kept.progress()} {'is' if is_one else 'are'} kept in {place}"
