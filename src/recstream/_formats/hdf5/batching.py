"""Regroups blocks of any size into batches of a fixed size."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from recstream._formats.batches import Batch, joined, rows_of


def in_batches(blocks: Iterable[Batch], size: int) -> Iterator[Batch]:
    """Copies only a batch that spans blocks. The arrays of other batches are views of a block."""
    pieces: list[Batch] = []
    lacking = size
    for block in blocks:
        start, rows = 0, rows_of(block)
        while start < rows:
            stop = min(start + lacking, rows)
            pieces.append({key: column[start:stop] for key, column in block.items()})
            start, lacking = stop, lacking - (stop - start)
            if not lacking:
                yield joined(pieces)
                pieces, lacking = [], size
        del block  # so that the next block can reuse its memory
    if pieces:
        yield joined(pieces)
