"""Chooses the arrays that a conversion writes, and their keys."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path

from recstream._message import quoted, spelled
from recstream._wording import counted, suggestion
from recstream._writer.options import in_order
from recstream.convert._arrays.npy import Npy, arrays_in, is_npy
from recstream.convert._files.listing import natural
from recstream.convert._report import EXAMPLES, Tally, some
from recstream.errors import SourceError, UsageError

Keys = str | Iterable[str] | Mapping[str, str]


def _pick(keys: str) -> str:
    return "pick the arrays to write, as with " + quoted("keys", keys)


def find_arrays(paths: Iterable[Path]) -> tuple[dict[str, Npy], dict[str, Tally]]:
    """Returns the arrays by name, and the ignored files by reason."""
    arrays: dict[str, Npy] = {}
    others: list[str] = []
    for path in paths:
        files, passed = [path], []
        if path.is_dir():
            names = sorted(os.listdir(path), key=natural)
            files = [path / name for name in names if is_npy(name) and not (path / name).is_dir()]
            passed = sorted(set(names) - {file.name for file in files})
        found: list[Npy] = []
        for inside, members in map(arrays_in, files):
            found += inside
            passed += members
        if not found:
            seen = f"it has {some(passed)}" if passed else "it is empty"
            raise SourceError(f"{path} holds no .npy file: {seen}. Give .npy files, or an .npz")
        for array in found:
            if (first := arrays.setdefault(array.name, array)) is not array:
                raise SourceError(
                    f"{first.place} and {array.place} would both be the key {array.name!r}; "
                    "arrays are not joined, so rename one or convert each by itself"
                )
        others += passed
    return arrays, {"not named .npy": Tally(len(others), others[:EXAMPLES])} if others else {}


def choose(arrays: Mapping[str, Npy], keys: Keys | None) -> dict[str, Npy]:
    """Returns the chosen arrays by key.

    Raises unless all can be stored and have the same length.
    """
    chosen = dict(arrays) if keys is None else _picked(arrays, keys)
    for array in chosen.values():
        if problem := _problem(array):
            rest = [name for name, other in arrays.items() if not _problem(other)]
            cure = ", or " + _pick(",".join(rest[:EXAMPLES])) if rest else ""
            raise SourceError(f"{array.place} {problem}" + cure)
    by_length = defaultdict(list)
    for array in chosen.values():
        by_length[array.shape[0]].append(array)
    if len(by_length) > 1:
        groups = sorted(by_length.items(), reverse=True)
        lengths = "; ".join(
            f"{counted(length, 'row')} in {some([array.name for array in group])}"
            for length, group in groups[:EXAMPLES]
        )
        raise SourceError(
            f"a record is a row of each array, but their lengths differ: {lengths}. Convert one "
            "split at a time: " + _pick(_example(groups[0][1]))
        )
    return chosen


def _picked(arrays: Mapping[str, Npy], keys: Keys) -> dict[str, Npy]:
    if isinstance(keys, str):
        items = [item.strip() for item in keys.split(",")]
        split = (item.partition("=") if item not in arrays else (item, "", "") for item in items)
        pairs = [(key.strip(), name.strip() or key.strip()) for key, _, name in split]
    elif isinstance(keys, Mapping):
        pairs = list(keys.items())
    else:
        pairs = [(key, key) for key in in_order("keys", keys)]
    if not pairs:
        raise UsageError(spelled("{keys} is empty; name an array, or leave it out to take all"))
    picked = {}
    for key, name in pairs:
        if name not in arrays:
            hint = suggestion(name, arrays) or f" (there are {some(arrays)})"
            hint = f" (the new key comes first: {name}={key})" if key in arrays else hint
            raise UsageError(f"no array is named {name!r}{hint}")
        if key in picked:
            raise UsageError(f"two arrays would be the key {key!r}; rename one")
        picked[key] = arrays[name]
    return picked


def _problem(array: Npy) -> str | None:
    dtype = array.dtype
    if dtype.hasobject:
        return "holds pickled objects, which are not loaded as that can run code; save plain arrays"
    if dtype.names is not None:
        return "is a structured array; save each of its fields as an array"
    if dtype.kind not in "biufSU" or (dtype.kind == "f" and dtype.itemsize > 8):
        return f"is {dtype}, which no format supports; save it as integers, floats or text"
    if not array.shape:
        return "is a single value, so has no rows; remove it"
    if 0 in array.shape[1:] or not dtype.itemsize:
        return f"has the shape {array.shape}, so its rows are empty; remove it"
    return None


def _example(group: list[Npy]) -> str:
    """Returns an example of `keys`. Images and labels get the keys that IDX readers expect."""
    ranked = sorted(group, key=lambda array: -len(array.shape))
    if len(group) == 2 and len(ranked[0].shape) >= 3 and len(ranked[1].shape) <= 2:
        return f"images={ranked[0].name},labels={ranked[1].name}"
    return ",".join(array.name for array in group[: 2 * EXAMPLES])
