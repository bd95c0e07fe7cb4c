"""Decodes a sample's members to a record, according to the declared columns."""

from __future__ import annotations

import base64
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from recstream._failures import BadValue
from recstream._fields.base import Column
from recstream._formats.webdataset.members import GATHERED, GATHERED_ASIDE, array_shape, member_of
from recstream._formats.webdataset.suffixes import array_in, json_in
from recstream._formats.webdataset.walk import Sample

Record = dict[str, Any]

_TYPES = {"b": bool, "i": int, "u": int, "f": float}  # by NumPy's kind


class Decoder:
    """Decodes any subset of a dataset's columns."""

    def __init__(self, columns: list[Column]) -> None:
        members = list(map(member_of, columns))
        self._steps = [
            (column, member.form == "entry", member.name, _reader(column, member.form))
            for column, member in zip(columns, members, strict=True)
        ]
        self._gathers = any(member.form == "entry" for member in members)
        self._names = {member.name for member in members if member.form != "entry"}
        self._names |= {GATHERED, GATHERED_ASIDE} if self._gathers else set()

    def wants(self, suffix: str) -> bool:
        return suffix in self._names

    def record(self, sample: Sample) -> Record:
        """Raises `BadValue` if a field is missing or damaged."""
        files, record = sample.files, {}
        entries = entries_in(sample) if self._gathers else {}
        for column, is_entry, name, read in self._steps:
            stored = entries.get(name) if is_entry else files[name].data if name in files else None
            if stored is None:
                if not column.optional:
                    raise BadValue(f"field {column.key!r} is missing")
                continue
            try:
                record[column.key] = read(stored)
            except (ValueError, TypeError, OverflowError) as error:
                raise BadValue(f"field {column.key!r} is damaged ({error})") from None
        return record


def entries_in(sample: Sample) -> Record:
    file = sample.files.get(GATHERED_ASIDE) or sample.files.get(GATHERED)
    try:
        entries: Record = _exactly(dict, json_in((file and file.data) or b"{}"))
    except ValueError as error:
        raise BadValue(f"its JSON is damaged ({error})") from None
    return entries


def _reader(column: Column, form: str) -> Callable[[Any], Any]:
    if form == "blob":
        return bytes.decode if column.dtype == "str" else bytes
    if form == "number":
        return partial(_from_digits, _single(column.dtype))
    if form == "array":
        return partial(_from_npy, column, array_shape(column))
    step: Callable[[Any], Any]
    if column.is_blob:
        leaf = partial(_exactly, str) if column.dtype == "str" else _from_base64
        step = partial(_lists, leaf, column.shape) if column.shape else leaf
    elif column.dtype == "uint64" and not column.shape:
        step = partial(_from_digits, _single(column.dtype))
    else:
        step = partial(_numbers, column) if column.shape else _single(column.dtype)
    return partial(_lists, step, (None,)) if column.sequence else step


def _single(dtype: str) -> Callable[[Any], Any]:
    kind = _TYPES[np.dtype(dtype).kind]
    if kind is int:
        return partial(_within, range(np.iinfo(dtype).min, np.iinfo(dtype).max + 1))
    return partial(_exactly, kind)


def _exactly(kind: type, value: Any) -> Any:
    if type(value) is not kind:
        raise ValueError(f"it holds {type(value).__name__}, not {kind.__name__}")
    return value


def _within(bounds: range, value: Any) -> Any:
    if _exactly(int, value) not in bounds:
        raise ValueError("it is out of range")
    return value


def _from_digits(check: Callable[[int], int], digits: str | bytes) -> int:
    return check(int(digits))


def _from_base64(value: Any) -> bytes:
    return base64.b64decode(value, validate=True)


def _lists(read: Callable[[Any], Any], shape: tuple[int | None, ...], value: Any) -> Any:
    if not shape:
        return read(value)
    _require_shape((len(_exactly(list, value)),), shape[:1])
    return [_lists(read, shape[1:], each) for each in value]


def _numbers(column: Column, value: Any) -> Any:
    with np.errstate(over="ignore"):
        array = np.array(_exactly(list, value), column.dtype)
    array = array if value else array.reshape([length or 0 for length in column.shape])
    _require_shape(array.shape, column.shape)
    return array


def _from_npy(column: Column, shape: tuple[int | None, ...], data: bytes) -> Any:
    array = array_in(data)
    _require_shape(array.shape, shape)
    if column.is_blob:  # raw pixels
        return array.tobytes()
    if array.dtype != column.dtype:
        raise ValueError(f"it holds {array.dtype}, not {column.dtype}")
    if not column.shape:
        return array.tolist()
    return list(array) if column.sequence else array


def _require_shape(shape: tuple[int, ...], declared: tuple[int | None, ...]) -> None:
    if shape != declared and not (shape and (None, *shape[1:]) == declared):
        raise ValueError(f"its shape is {shape}, not {declared}")
