"""What a snippet must know of its dataset."""

from __future__ import annotations

from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import numpy as np

import recstream as rs
from recstream._cli.snippets.code import list_of, literal
from recstream._cli.values import image_header
from recstream.convert._running.keys import Key, keys_of
from recstream.errors import UsageError

_SAMPLE_SIZE = 16
_PNG_DEPTH_AT = 24


@dataclass(frozen=True)
class Subject:
    format: str
    codecs: frozenset[str | None]  # of whole files
    files: list[str]
    pattern: str | None
    path: str | None  # that `rs.open` takes for exactly `files`, if there is one
    keys: list[Key]  # none for payloads
    guessed: bool  # whether the keys are only those of the first records
    deep_images: frozenset[str]  # the keys of 16-bit PNGs
    is_empty: bool
    is_indexable: bool

    @classmethod
    def at(cls, paths: list[str]) -> Subject:
        dataset, infos = rs.open(paths), rs.info(paths)
        sample = list(islice(dataset, _SAMPLE_SIZE))
        keys = keys_of(dataset.schema, dataset.format)
        if not keys and dataset.format != "tfrecord":
            raise UsageError(f"{infos[0].path} has no schema to write a snippet for")
        values = {key.name: _values(sample, key) for key in keys}
        pattern = infos[0].pattern if len(infos) == 1 else None
        codecs = frozenset(None if dataset.format == "hdf5" else info.compression for info in infos)
        return cls(
            format=dataset.format,
            codecs=codecs,
            files=dataset.files,
            pattern=pattern,
            path=infos[0].path if pattern else None,
            keys=[_as_found(key, values[key.name], dataset.format) for key in keys],
            guessed=dataset.format == "tfrecord" and infos[0].state == "unproven",
            deep_images=frozenset(name for name in values if any(map(_is_deep, values[name]))),
            is_empty=not sample,
            is_indexable=codecs == {None} and (not sample or _takes_an_index(dataset)),
        )

    @property
    def source(self) -> str:
        """Code for the argument of `rs.open`."""
        return list_of(self.files) if self.path is None else literal(self.path)


def _takes_an_index(dataset: rs.Dataset) -> bool:
    """An IDX pair may have only its second file compressed."""
    try:
        dataset[0]
    except TypeError:
        return False
    return True


def _values(sample: list[Any], key: Key) -> list[Any]:
    """The key's values in the sample, with lists taken apart."""
    values = [record[key.name] for record in sample if key.name in record]
    return [item for value in values for item in (value if isinstance(value, list) else [value])]


def _as_found(key: Key, values: list[Any], format: str) -> Key:
    """`key` with what only records show: undeclared images, and the shape of stacked pixels."""
    if key.image and key.image.format == "raw" and format != "tfrecord":
        shape = values[0].shape if values and isinstance(values[0], np.ndarray) else (None,)
        return replace(key, dtype="uint8", shape=shape, image=None)
    if not key.image and values and all(map(image_header, values)):
        return replace(key, image=rs.Image())
    return key


def _is_deep(value: Any) -> bool:
    return (
        isinstance(value, bytes) and value[1:4] == b"PNG" and value[_PNG_DEPTH_AT:][:1] == b"\x10"
    )
