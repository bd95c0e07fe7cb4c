"""Manifests, receipts, journals and checkpoints, through everything that reads them.

An input picks one of the stored examples in tests/golden, and one such file of it. The rest is
either the file's JSON itself, or edits to it. Checksums are computed, so that parsing is reached.
"""

import contextlib
import copy
import json
import shutil
import struct
import warnings
from pathlib import Path

import crc32c

import recstream as rs
from targets import files

_GOLDEN = Path(__file__).parents[2] / "tests" / "golden"
_PATTERNS = ("_*.manifest.json", "receipt", "journal", "checkpoint", "attached")
_FILES = sorted(file for pattern in _PATTERNS for file in _GOLDEN.rglob(pattern) if file.is_file())
_FILES = [file for file in _FILES if ".h5" not in str(file)]  # reading one starts a process
_CHOICE, _EDIT = struct.Struct("<HB"), struct.Struct("<HB")
_VALUES = [None, True, -1, 0, 1, 3, 2**31, 2**63, 10**30, 0.5, "", "x", "\0", "\ud800", "idx"]
_VALUES += ["../outside", "/outside", "data", "index", "rejects", [], [1], ["x"], {}, {"x": 1}]
_REMOVE, _REPEAT = len(_VALUES), len(_VALUES) + 1


def seeds():
    for number, file in enumerate(_FILES):
        yield _CHOICE.pack(number, 0) + _EDIT.pack(number, number)
        yield _CHOICE.pack(number, 1) + json.dumps(_parsed(file)[0], separators=",:").encode()


def check(data):
    number, is_text = _CHOICE.unpack_from(data.ljust(_CHOICE.size))
    file, rest = _FILES[number % len(_FILES)], data[_CHOICE.size :]
    entries, tail = _parsed(file)
    if is_text % 2 and file.name != "checkpoint":
        with contextlib.suppress(ValueError, RecursionError):
            entries = list(json.loads(b"[" + rest[1:-1] + b"]"))
    else:
        for place, change in _EDIT.iter_unpack(
            rest[: min(len(rest) // _EDIT.size, 4) * _EDIT.size]
        ):
            _edit(entries, place, change % (_REPEAT + 1))
    top = _GOLDEN.joinpath(*file.relative_to(_GOLDEN).parts[:2])
    with files.scratch() as folder, warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)
        (outside := folder / "outside").write_bytes(b"not ours")
        copied = shutil.copytree(top, folder / "in")
        (copied / file.relative_to(top)).write_bytes(_stored(file, entries) + tail)
        own = file.relative_to(top).parts[0]
        _use(copied / own[1:].removesuffix(".partial").removesuffix(".manifest.json"), folder)
        assert outside.read_bytes() == b"not ours"
        assert {each.name for each in folder.iterdir()} <= {"in", "out", "outside"}


def _use(path, folder):
    """Each step may fail, but only with one of recstream's errors."""
    for step in (
        lambda: [str(each) for each in rs.info(path)],
        lambda: str(rs.verify(path, deep=True)),
        lambda: (dataset := rs.open(path), len(dataset), [*iter(dataset)]),
        lambda: rs.salvage(path, folder / "out" / "t", memory="8MB"),
        lambda: rs.RecordWriter(path, if_exists="append", memory="8MB", dry_run=True).abort(),
        lambda: rs.merge(path),
        lambda: rs.salvage(path, path, memory="8MB"),
        lambda: rs.RecordWriter(path, if_exists="overwrite", total=0, memory="8MB").close(),
    ):
        with contextlib.suppress(rs.RecstreamError):
            step()


def _is_manifest(file):
    return file.suffix == ".json" or file.name == "receipt"


def _parsed(file):
    """Returns the file's JSON objects, and the bytes that follow them."""
    data = file.read_bytes()
    if _is_manifest(file):
        return [json.loads(data)], b""
    lines, tail = (data, b"") if file.name == "journal" else data.split(b"\n", 1)
    return [json.loads(line[9:]) for line in lines.splitlines()], tail


def _stored(file, entries):
    if not _is_manifest(file):
        texts = [json.dumps(entry).encode() for entry in entries]
        return b"".join(b"%08x %s\n" % (crc32c.crc32c(text), text) for text in texts)
    if not (entries and isinstance(contents := entries[0], dict)):
        return json.dumps(entries).encode()
    contents.pop("checksum", None)
    canonical = json.dumps(contents, sort_keys=True, separators=(",", ":")).encode()
    return json.dumps(contents | {"checksum": crc32c.crc32c(canonical)}, indent=1).encode() + b"\n"


def _edit(entries, place, change):
    if not (places := list(_places(entries))):
        return
    parent, key = places[place % len(places)]
    if change == _REMOVE:
        del parent[key]
    elif change != _REPEAT:
        parent[key] = copy.deepcopy(_VALUES[change])
    elif isinstance(parent, list):
        parent.insert(key, copy.deepcopy(parent[key]))


def _places(value):
    if isinstance(value, (dict, list)):
        for key in value if isinstance(value, dict) else range(len(value)):
            if key != "state":  # a format's own, which its checksum alone vouches for
                yield value, key
                yield from _places(value[key])
