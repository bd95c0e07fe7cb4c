"""Collects the facts about a dataset that a snippet needs."""

from __future__ import annotations

from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np

import recstream as rs
from recstream._fields.base import Column, ImageForm
from recstream._formats.snippet import Subject
from recstream._reader.dataset import columns_in, flat, format_of
from recstream._reader.found import UNPROVEN
from recstream._reader.guesses import SAMPLE_SIZE, image_header, is_deep_png, may_be_a_mask
from recstream._reader.masks import masks_in
from recstream.errors import UsageError


def subject_at(
    paths: list[str], fields: list[str] | None = None, group: str | None = None
) -> Subject:
    dataset = flat(rs.open(paths, fields=fields, group=group))
    infos = rs.info(paths, fields=fields, group=group)
    sample = list(islice(dataset, SAMPLE_SIZE))
    format, columns = format_of(dataset), columns_in(dataset)
    if not columns and not format.takes_payloads:
        raise UsageError(f"{infos[0].path} has no schema to write a snippet for")
    values = {key: _values(sample, key) for key in columns}
    pattern = infos[0].pattern if len(infos) == 1 else None
    codecs = frozenset(info.compression if format.compresses_files else None for info in infos)
    instances = {
        masks.key: masks.image
        for masks in masks_in(columns, columns)
        if masks.are_instances and _holds_instances(columns[masks.key], values[masks.key])
    }
    found = [_as_found(column, values[key], key in instances) for key, column in columns.items()]
    return Subject(
        format=format,
        codecs=codecs,
        files=dataset.files,
        pattern=pattern,
        path=infos[0].path if pattern else None,
        columns=found,
        guessed=format.records_differ and infos[0].state == UNPROVEN,
        deep_images=frozenset(key for key in values if any(map(is_deep_png, values[key]))),
        own_channels=frozenset(key for key in values if _keeps_channels(key, values[key])),
        instance_masks=instances,
        is_empty=not sample,
        is_indexable=codecs == {None} and (not sample or _takes_an_index(dataset)),
        fields=fields,
        group=group,
    )


def _takes_an_index(dataset: rs.Dataset) -> bool:
    """Tries an index, because a shard's first file may be plain and a later one compressed."""
    try:
        dataset[0]
    except rs.NotIndexableError:
        return False
    return True


def _values(sample: list[Any], key: str) -> list[Any]:
    """Returns the key's values in the sample, with lists flattened."""
    values = [record[key] for record in sample if key in record]
    return [item for value in values for item in (value if isinstance(value, list) else [value])]


def _holds_instances(column: Column, values: list[Any]) -> bool:
    """Whether the column is a list of encoded masks. `values` is empty if there are no boxes."""
    is_a_list = column.dtype == "bytes" and column.shape == (None,) and not column.sequence
    return is_a_list and all(map(image_header, values))


def _keeps_channels(key: str, values: list[Any]) -> bool:
    """Whether images must keep their channels, as masks and 16-bit grey depth maps must."""
    headers = list(filter(None, map(image_header, values)))
    if any(header.format == "WEBP" for header in headers):
        return True  # TensorFlow cannot drop a WebP's alpha channel
    are_grey = all(header.mode.startswith(("I", "L")) for header in headers)
    if are_grey and any(map(is_deep_png, values)):
        return True
    return bool(headers) and all(may_be_a_mask(key, header) for header in headers)


def _as_found(column: Column, values: list[Any], are_masks: bool) -> Column:
    """Adds the facts that only records reveal: undeclared images, and stacked pixels' shape."""
    if column.image and not column.is_blob:
        shape = values[0].shape if values and isinstance(values[0], np.ndarray) else (None,)
        return replace(column, shape=shape, image=None)
    if not column.image and (are_masks or (values and all(map(image_header, values)))):
        return replace(column, image=ImageForm())
    return column
