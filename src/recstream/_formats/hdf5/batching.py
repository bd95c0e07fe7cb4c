"""Cuts blocks of any sizes into batches of one size."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from recstream._formats.batches import Batch, joined, rows_of


def in_batches(blocks: Iterable[Batch], size: int) -> Iterator[Batch]:
    """Only a batch that spans blocks is copied. The others' arrays are views of their block's."""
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
        del block  # so that the next one can have its memory
    if pieces:
        yield joined(pieces)
