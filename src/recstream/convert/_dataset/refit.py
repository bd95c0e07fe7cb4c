"""Adapts a dataset's schema to what another format can store."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from functools import partial
from typing import Any

import recstream as rs
from recstream._fields.schema import Schema
from recstream._fields.specs import extras, followed, in_place_of, without_extras
from recstream._formats.base import Format
from recstream._formats.choice import chooses
from recstream._images.options import CHANNELS
from recstream._message import Misfit, Option, parts_of, quoted
from recstream._reader.dataset import format_of
from recstream._wording import printable, suggestion
from recstream.convert import _exact_types
from recstream.convert._engine.explaining import require_room
from recstream.convert._report import some
from recstream.errors import UsageError

Declared = dict[str, Any]

_MOST_NAMED = 20
_MODES = {channels: mode for mode, channels in CHANNELS.items()}


def without(schema: Declared, drop: Collection[str]) -> Declared:
    """Returns `schema` without the named fields, groups of fields, and extra values of boxes."""
    drop = [key for name in drop for key in _members(schema, name) or [name]]
    known = [key for name, field in schema.items() for key in (name, *extras(name, field))]
    for name in drop:
        if name not in known:
            hint = suggestion(name, known) or f" (it has {some(known)})"
            raise UsageError(f"the source has no field {name!r} to drop{hint}")
    kept = {name: without_extras(name, f, drop) for name, f in schema.items() if name not in drop}
    for name, field in kept.items():
        if (image := followed(field)) in drop:
            raise UsageError(f"{name!r} depends on {image!r}; drop both or neither")
        if image is not None and image not in kept:
            raise UsageError(f"{name!r} depends on {image!r}; name both in " + Option("fields"))
    if not kept:
        raise UsageError("every field is dropped, which leaves nothing to write")
    return kept


def _members(schema: Declared, name: str) -> list[str]:
    return [] if name in schema else [key for key in schema if chooses(name, key)]


def refit(schema: Declared, dataset: rs.Dataset, format: Format) -> tuple[Declared, list[str]]:
    """Adapts a schema from `without` to `format`. Returns the schema and notes on the changes.

    Raises `SchemaError`, naming each field that `format` cannot store.
    """
    fitted, notes = dict(schema), []
    flattens = format_of(dataset).traits.stacks_pixels and not format.traits.stacks_pixels
    for name, field in schema.items():
        values = partial(_values, dataset, name)
        if isinstance(field, rs.Array) and format.holds("uint8", field.shape):
            exact, changes = _exact_types.fitted(name, field, format, values)
            fitted[name] = in_place_of(field, exact)
            notes += changes
        elif isinstance(field, rs.Image) and flattens:
            fitted[name] = in_place_of(field, _with_its_size(field, next(values(), None)))
    if _objection(fitted, format):
        _refuse(fitted, format)
    return fitted, notes


def _with_its_size(image: rs.Image, first: Any) -> rs.Image:
    """Declares a raw image's size and mode, which would be lost once its pixels are flat bytes."""
    if image.format != "raw" or image.size or image.describe or first is None:
        return image
    mode = _MODES.get(first.shape[2] if first.ndim == 3 else 1)
    return rs.Image("raw", size=first.shape[:2], mode=mode, exif=image.exif, check=image.check)


def _refuse(schema: Declared, format: Format) -> None:
    """Raises `SchemaError` if single fields, or the number of fields, do not fit `format`.

    For any other problem it returns, and the writer reports the error later.
    """
    reasons: dict[str, str] = {}
    for name, field in schema.items():
        keys = extras(name, field)
        alone = {name: without_extras(name, field, keys)}
        if (image := followed(field)) is not None:
            alone[image] = schema[image]
        if reason := _objection(alone, format):
            reasons[name] = reason
            continue
        for extra in keys:
            alone[name] = without_extras(name, field, set(keys) - {extra})
            if reason := _objection(alone, format):
                reasons[extra] = reason
    if reasons:
        listed = "; ".join(f"{name!r} ({why})" for name, why in [*reasons.items()][:_MOST_NAMED])
        cure = ", or leave that out with " + quoted("drop", ",".join(reasons))
        raise rs.SchemaError(
            printable(
                f"{format.title} cannot hold {listed}. Use another format"
                + (cure if schema.keys() - reasons.keys() else "")
            )
        )
    require_room(format, list(schema), "fields")


def _objection(declared: Declared, format: Format) -> str | None:
    """Returns why `format` cannot store the schema, or None.

    The format's advice is left out, because it is meant for users who declare a schema.
    """
    try:
        schema = Schema(declared, format.traits)
        format.check(schema.columns)
        format.encoder(schema)
    except rs.SchemaError as error:
        return next((misfit.what for misfit in parts_of(error, Misfit)), str(error))
    return None


def _values(dataset: rs.Dataset, name: str) -> Iterator[Any]:
    records: Iterator[Mapping[str, Any]] = iter(dataset)
    return (record.get(name) for record in records)
