"""Rewords the writer's errors for a converter's user, who sees no schema and no metadata."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from recstream import RecordError
from recstream.convert._running.order import Order
from recstream.convert._running.source import Source
from recstream.errors import _annotate, _counted

_DECLARE_A_SIZE = ", but this format needs one shape; declare"
_GIVE_A_SIZE = "stretch them all to one with size=HxW"
_KEEP_THE_FILE = "A resume needs the same list of files, so repair or skip this one, but keep it"
_DIGEST = r"'[0-9a-f]+(?:'|\.\.\.)"
_REFUSALS = {
    rf"metadata\['listing'\]\['sha256'\] was {_DIGEST}, and is now {_DIGEST}": (
        "the source's files, classes or annotations have changed"
    ),
    r"metadata\['listing'\]\['seed'\]": "the shuffle's seed",
    r"(?<= )total was": "the number of inputs was",
    r"(label_map\.pbtxt .*; )make them the same": r"\1give both the same labels=FILE",
}


@contextmanager
def explaining(source: Source, order: Order, start: int) -> Iterator[None]:
    """Around a writer whose first input is at position `start` of `order`."""
    try:
        yield
    except FileExistsError as error:
        for pattern, words in _REFUSALS.items():
            error.strerror = error.strerror and re.sub(pattern, words, error.strerror)
        raise
    except RecordError as error:
        if source.resizable:
            naming_the_size_option(error)
        is_a_bad_file = error.source is not None and _GIVE_A_SIZE not in error.reason
        if is_a_bad_file and 'if_exists="resume"' in str(error):
            _annotate(error, _KEEP_THE_FILE)
        # The writer counts in the shuffled order, by which nobody can find an input with no file.
        moved = order.seed is not None or start
        if moved and error.source is None and error.position is not None:
            (index,) = order.at(np.array([start + error.position]))
            where = "Over all parts" if order.seed is None else "Before the shuffle"
            _annotate(error, f"{where}, it is record {index} of the source")
        raise


def skipped_for_size(errors: list[str]) -> str | None:
    """A warning, if any of the inputs with these `errors` was sound, but of another size."""
    if count := sum(_GIVE_A_SIZE in error for error in errors):
        images = _counted(count, "sound image")
        return f"skipped {images} of another size than the first; {_GIVE_A_SIZE}"
    return None


def naming_the_size_option(error: RecordError) -> RecordError:
    """Rewords `error`, if it refuses a sound image because the first had another size."""
    if _DECLARE_A_SIZE in error.reason:
        reason = f"{error.reason.partition(_DECLARE_A_SIZE)[0]}; {_GIVE_A_SIZE}"
        error.args = (str(error).replace(error.reason, reason),)
        error.reason = reason
    return error
