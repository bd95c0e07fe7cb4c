"""Megatron's pairs, through their reader and through the public API.

An input is one byte of settings, an index, and the tokens after a separator.
"""

import struct
from itertools import accumulate, pairwise

import numpy as np

import recstream as rs
from recstream._formats.megatron import pair
from recstream._formats.megatron.reader import PairReader
from recstream._formats.reading import Stored
from recstream._problem import Problem
from support.megatron import CODES, pair_of, save
from targets import files

_DTYPES = {code: np.dtype(name) for name, code in CODES.items()}
_STEPS = [(pair._AT_ONCE, pair._PIECE), (2, 5), (1, 1), (3, 64)]


def seeds():
    cases = [[], [[]], [[[1, 2, 3]], [[4]], [[]], [[5, 6]]], [[[1], [2, 3]], [], [[], [4], [5]]]]
    for settings, dtype in enumerate(CODES):
        for documents in cases:
            modes = bytes(sum(map(len, documents)) * (settings % 3 == 0))
            tokens, index = pair_of(documents, dtype, modes)
            yield bytes([settings]) + index + files.SEPARATOR + tokens


def check(data):
    index, _, tokens = data[1:].partition(files.SEPARATOR)
    pair._AT_ONCE, pair._PIECE = _STEPS[sum(data[:1]) % len(_STEPS)]
    wanted = _documents(index, tokens)
    with files.scratch() as folder:
        prefix = save(folder / "t", (tokens, index))
        reader = PairReader(Stored({name: f"{prefix}.{name}" for name in ("bin", "idx")}, None))
        assert _read(reader) == wanted
        if files.is_chosen(data, 8) and index.startswith(b"MMIDIDX\0\0"):
            assert _joined(files.read_every_way(prefix)) == wanted
            report = files.salvaged(prefix, folder / "out" / "t") if wanted is not None else None
            assert report is None or report.records == len(wanted)


def _read(reader):
    """Returns each document's bytes, or None on failure. Checking and salvaging must agree."""
    count, problems = reader.check()
    items = list(reader.salvage(None))
    salvaged = [item for item in items if not isinstance(item, Problem)]
    assert len(salvaged) == count
    try:
        documents = _joined(reader.read())
    except (rs.CorruptDataError, rs.UsageError):
        assert problems and len(items) > count
        return None
    assert not problems and _joined(items) == documents and reader.count() == count
    assert _joined(reader.take(range(count)[::-1])) == documents[::-1]
    assert _joined(reader.read(1, 3)) == documents[1:3]
    return documents


def _joined(records):
    if records is None:
        return None
    return [b"".join(each.tobytes() for each in record["tokens"]) for record in records]


def _documents(index, tokens):
    """An independent reader. Returns each document's bytes, or None for a malformed pair."""
    try:
        magic, version, code, count, edges = struct.unpack_from("<9sQBQQ", index)
        size, modes = _DTYPES[code].itemsize, len(index) - 34 - 12 * count - 8 * edges
    except (KeyError, struct.error):
        return None
    if (magic, version) != (b"MMIDIDX\0\0", 1) or modes not in (0, count) or not edges:
        return None
    numbers = list(struct.unpack_from(f"<{count}i{count + edges}q", index, 34))
    lengths, offsets, firsts = numbers[:count], numbers[count : 2 * count], numbers[2 * count :]
    places = [size * each for each in accumulate(lengths, initial=0)]
    if min(lengths, default=0) < 0 or places != [*offsets, len(tokens)]:
        return None
    if (firsts[0], firsts[-1]) != (0, count) or firsts != sorted(firsts):
        return None
    return [tokens[places[first] : places[last]] for first, last in pairwise(firsts)]
