"""Rewords the writer's errors for converter users, who never see a schema or metadata."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np

from recstream._failures import annotate
from recstream._fields.image import ONE_SHAPE
from recstream._formats import FORMATS
from recstream._formats.base import Format
from recstream._message import (
    LABELS,
    RESUME,
    AboutTheCall,
    Advice,
    Clash,
    Difference,
    Misfit,
    Option,
    joined,
    message_of,
    parts_of,
    plain,
    quoted,
    reword,
    reworded,
    worded,
)
from recstream._wording import counted, first_few, printable
from recstream.convert._classes.label_map import FILE_NAME
from recstream.convert._engine.order import Order
from recstream.errors import ExistsError, RecordError, SchemaError

_ANOTHER_FORMAT = "; choose another " + Option("format")
_SETTINGS = {
    ("metadata", "listing", "seed"): "the shuffle's seed",
    ("metadata", "listing", "converter"): "the converter",
    ("total",): "the number of inputs",
}


@contextmanager
def explaining(order: Order, start: int, resizes: bool, on_a_bad_file: str) -> Iterator[None]:
    """Rewords the errors of a writer whose first input is at position `start` of `order`.

    `resizes` says whether the converter has the `size` option. `on_a_bad_file` is a note that is
    added to an error that names a file and suggests a resume.
    """
    try:
        yield
    except (ExistsError, SchemaError) as error:
        reword(error, for_its_user(message_of(error), resizes))
        raise
    except RecordError as error:
        reason = worded(error, error.reason)
        is_a_bad_file = error.source is not None and not _needs_a_size(reason)
        reword(error, for_its_user(message_of(error), resizes))
        error.reason = plain(error, for_its_user(reason, resizes))
        if is_a_bad_file and RESUME in parts_of(error, Option):
            annotate(error, on_a_bad_file)
        # The writer counts in shuffled order, which does not help to find an input with no file.
        moved = order.seed is not None or start or order.chosen is not None
        if moved and error.source is None and error.position is not None:
            (index,) = order.at(np.array([start + error.position]))
            where = "Over all parts" if order.chosen is None else "Among all inputs"
            where = where if order.seed is None else "Before the shuffle"
            annotate(error, f"{where}, it is record {index} of the source")
        raise


def for_its_user(text: str, resizes: bool) -> str:
    def say(part: str) -> str | None:
        if part is ONE_SHAPE and not resizes:
            return ", but this format needs one shape" + _ANOTHER_FORMAT
        if isinstance(part, AboutTheCall):
            return ""
        if isinstance(part, Advice):
            return part.for_converter
        if isinstance(part, Difference):
            return _difference(part)
        if isinstance(part, Misfit):
            return part.what + _ANOTHER_FORMAT
        if isinstance(part, Clash) and part.name == FILE_NAME:
            return "give both the same " + LABELS
        return None

    return reworded(text, say)


def _difference(part: Difference) -> str | None:
    if part.key in _SETTINGS:
        return _SETTINGS[part.key] + part.parts[1]
    if part.key == ("metadata", "listing"):  # the listing's keys differ
        return (
            "the use of "
            + Option("tfds")
            + " or "
            + Option("splits")
            + ", the choice of classes, or the source, has changed"
        )
    if part.key[:3] == ("metadata", "listing", "splits"):
        return "the way of splitting has changed"
    if part.key[:2] == ("metadata", "listing"):
        return "the source's files, classes or annotations have changed"
    if part.key[0] == "schema" and part.key[1:]:
        return (
            f"the type, the options or the classes of {part.key[1]!r} have changed: it"
            + part.parts[1]
        )
    return None


def skipped_for_size(reasons: list[str]) -> str | None:
    """Returns a warning if any of these reject reasons is only a difference in image size."""
    if count := sum(map(_needs_a_size, reasons)):
        skipped = f"skipped {counted(count, 'valid image')} of a different size from the first"
        return skipped + ONE_SHAPE.for_converter
    return None


def use_a_format(can: Callable[[Format], object]) -> str:
    """Returns advice that names each format for which `can` is true, except single-field ones."""
    general = (each for each in FORMATS.values() if each.most_columns != 1)
    able = (quoted("format", each.name) for each in general if can(each))
    return "use " + joined(" or ", able)


def require_room(format: Format, names: list[str], option: str) -> None:
    """Raises if the format cannot hold this many fields.

    `option` is the one that selects fields.
    """
    if (most := format.most_columns) and len(names) > most:
        what = f"{format.title} takes at most {counted(most, 'field')}"
        choose = printable(f"{what}; choose among {first_few(names)} with ") + Option(option)
        raise SchemaError(choose + ", or choose another " + Option("format"))


def _needs_a_size(reason: str) -> bool:
    return ONE_SHAPE in parts_of(reason, Advice)
