"""A dataset's schema, as another format can hold it."""

from __future__ import annotations

import warnings
from collections.abc import Collection, Iterator, Mapping
from functools import partial
from typing import Any

import recstream as rs
from recstream._message import Misfit, Option, parts_of
from recstream._wording import printable, suggestion
from recstream.convert._dataset.restore import innermost
from recstream.convert._engine import Output
from recstream.convert._report import some
from recstream.convert._running import exact_types
from recstream.errors import UsageError

Schema = dict[str, Any]

_MOST_NAMED = 20
_MODES = {(): "L", (3,): "RGB", (4,): "RGBA"}  # by the shape of a pixel


def without(schema: Schema, drop: Collection[str]) -> Schema:
    """Less those fields, and those extra values of boxes."""
    known = [name for part in _parts(schema) for name in part]
    for name in drop:
        if name not in known:
            hint = suggestion(name, known) or f" (it has {some(known)})"
            raise UsageError(f"the source has no field {name!r} to drop{hint}")
    kept = {name: _less_extras(name, f, drop) for name, f in schema.items() if name not in drop}
    for name, field in kept.items():
        if isinstance(inner := innermost(field), (rs.Boxes, rs.Mask)) and inner.image in drop:
            raise UsageError(f"{name!r} lies on {inner.image!r}; drop both or neither")
    if not kept:
        raise UsageError("every field is dropped, which leaves nothing to write")
    return kept


def refitted(
    schema: Schema, dataset: rs.Dataset, out: Output, format: str
) -> tuple[Schema, list[str]]:
    """Also notes on what changed. Refuses, naming each field that `format` cannot hold."""
    fitted, notes = dict(schema), []
    for name, field in schema.items():
        array = rs.Array(field, ()) if isinstance(field, str) else field
        if isinstance(array, rs.Array) and not (format == "idx" and None in array.shape):
            fitted[name] = exact_types.fitted(name, array, format, partial(_values, dataset, name))
            notes += exact_types.change(name, array, fitted[name])
        elif isinstance(field, rs.Image) and format == "tfrecord" != dataset.format:
            fitted[name] = _with_its_size(field, next(_values(dataset, name), None))
    if _objection(fitted, out, format):
        _refuse(fitted, out, format)
    return fitted, notes


def _with_its_size(image: rs.Image, first: Any) -> rs.Image:
    """Raw pixels have a shape in IDX and HDF5, which in TFRecord only the declaration can keep."""
    if image.format != "raw" or image.size or image.describe or first is None:
        return image
    mode = _MODES.get(first.shape[2:])
    return rs.Image("raw", size=first.shape[:2], mode=mode, exif=image.exif, check=image.check)


def _refuse(schema: Schema, out: Output, format: str) -> None:
    """Returns if no one field is at fault, which leaves the writer to say what is."""
    reasons: dict[str, str] = {}
    for part in _parts(schema):
        name, *extras = part
        alone = {name: _less_extras(name, schema[name], extras)}
        if isinstance(inner := innermost(schema[name]), (rs.Boxes, rs.Mask)):
            alone[inner.image] = schema[inner.image]
        if reason := _objection(alone, out, format):
            reasons[name] = reason
            continue
        for extra in extras:
            alone[name] = _less_extras(name, schema[name], set(extras) - {extra})
            if reason := _objection(alone, out, format):
                reasons[extra] = reason
    if reasons:
        listed = "; ".join(f"{name!r} ({why})" for name, why in [*reasons.items()][:_MOST_NAMED])
        cure = ", or leave that out with " + Option("drop", f'"{",".join(reasons)}"')
        raise rs.SchemaError(
            printable(
                f"{format.upper()} cannot hold {listed}. Use another format"
                + (cure if schema.keys() - reasons.keys() else "")
            )
        )


def _objection(schema: Schema, out: Output, format: str) -> str | None:
    """The writer's, without its advice, which is for those who declare a schema."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", RuntimeWarning)  # the run itself gives them
            rs.RecordWriter(out, schema, format=format, dry_run=True, if_exists="overwrite").abort()
    except rs.SchemaError as error:
        return next((misfit.what for misfit in parts_of(error, Misfit)), str(error))
    return None


def _parts(schema: Schema) -> Iterator[list[str]]:
    """Each field's name, then the keys of any extra values."""
    for name, field in schema.items():
        extra = inner.extra if isinstance(inner := innermost(field), rs.Boxes) else {}
        yield [name, *(f"{name}/{key}" for key in extra)]


def _less_extras(name: str, field: Any, drop: Collection[str]) -> Any:
    if not isinstance(boxes := innermost(field), rs.Boxes):
        return field
    extra = {key: dtype for key, dtype in boxes.extra.items() if f"{name}/{key}" not in drop}
    boxes = rs.Boxes(boxes.names, image=boxes.image, layout=boxes.layout, extra=extra)
    return rs.Optional(boxes) if isinstance(field, rs.Optional) else boxes


def _values(dataset: rs.Dataset, name: str) -> Iterator[Any]:
    records: Iterator[Mapping[str, Any]] = iter(dataset)
    return (record.get(name) for record in records)
