"""A shuffle's spool file: sorts records into runs and merges them, against `sorted`.

An input is a recipe for records, their keys, the sizes of the buffers, and one kind of damage.
"""

import struct

import crc32c
import numpy as np

from recstream._core.block import Block
from recstream._io.sorter import Sorter, merged
from targets import files, recipes
from targets.recipes import Recipe

_HEAD = struct.Struct("<QII")


def seeds():
    return recipes.random_inputs(40, 120)


def check(data):
    recipe = Recipe(data)
    arena, piece = recipe.below(600), 1 + recipe.below(200)
    memory, room, skip = recipe.below(3000), recipe.below(200), recipe.one_of([0, 0, 0, 1, 2, 9])
    place, change = recipe.below(2**16), recipe.below(256) * recipe.one_in(2)
    records = {}
    for _ in range(1 + recipe.below(40)):
        key = recipe.below(256) << recipe.one_of([0, 28, 56])
        records[key] = (recipe.take(1) + bytes([len(records)])) * recipe.one_of([0, 1, 4, 8, 90])

    spool = _written(records, arena, piece)
    assert _parsed(spool) == records
    damaged = files.harmed(spool, place, change)
    found, is_complete = _merged(damaged, memory, room, skip)
    if damaged == spool:
        assert is_complete and found == [records[key] for key in sorted(records)][skip:]
        return
    assert {*found} <= {*records.values()}, "a record was invented"
    # Skipped records are not checked, and a spool that ends between two runs is a valid one.
    assert not is_complete or skip or change <= 2, "a changed byte went unnoticed"


def _written(records, arena, piece):
    spool = bytearray()

    def write_with(size, copy):
        for done in range(0, size, piece):
            copy(memoryview(out := np.empty(min(piece, size - done), np.uint8)), done)
            spool.extend(out.tobytes())

    sorter, edges = Sorter(write_with, arena), np.cumsum([0, *map(len, records.values())])
    sorter.add(b"".join(records.values()), edges, np.array(list(records), np.uint64))
    sorter.end_run()
    return bytes(spool)


def _parsed(spool):
    """Reads the spool without any of recstream's code, and checks that each run is sorted."""
    records, at = {}, 0
    while at < len(spool):
        end, at, previous = at + 8 + int.from_bytes(spool[at : at + 8], "little"), at + 8, -1
        while at < end:
            key, size, crc = _HEAD.unpack_from(spool, at)
            records[key] = spool[at + _HEAD.size :][:size]
            assert key > previous and crc == crc32c.crc32c(spool[at : at + 12] + records[key])
            at, previous = at + _HEAD.size + size, key
        assert at == end
    return records


def _merged(spool, memory, room, skip):
    """Returns the records that come before any damage, and whether the merge reached its end."""
    found = []
    with files.scratch() as folder, open(folder / "spool", "w+b", buffering=0) as file:
        file.write(spool)
        try:
            merge = merged(file.fileno(), len(spool), memory)
            merge.skip(skip)
            while (size := merge.next_size) is not None:
                merge.fill(block := Block(max(size, room)))
                assert block.count
                found += [bytes(block.view(n, n + 1)) for n in range(block.count)]
        except ValueError:
            return found, False
    return found, True
