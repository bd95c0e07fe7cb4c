"""Writes a pair of files. The index is written last, from lengths kept in a scratch file."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from recstream._core.block import Block
from recstream._formats.megatron.header import PLACES, TOKENS, Header
from recstream._formats.megatron.tokens import TokenEncoder
from recstream._formats.writing import NewShard
from recstream._io.sink import Sink, Staged

_AT_ONCE = 2**16  # entries of the index
_INDEX_BUFFER = 2**20


class PairWriter:
    def __init__(self, shard: NewShard) -> None:
        self._shard = shard
        self._tokens = shard.stream(TOKENS)
        self._lengths = shard.scratch("lengths")
        self._ends = shard.scratch("ends")  # stays empty if each document is one sequence

    @property
    def _sequences(self) -> int:
        return self._lengths.size // 4

    def append(self, block: Block, start: int, stop: int) -> None:
        encoder = self._shard.encoder
        assert isinstance(encoder, TokenEncoder)
        if encoder.several:
            tokens, lengths, ends = encoder.split(block, start, stop, self._sequences)
            self._tokens.write(tokens)
            self._ends.write(ends)
        else:
            self._tokens.write(block.view(start, stop), block.checksum(start, stop))
            lengths = encoder.lengths(block, start, stop)
        self._lengths.write(lengths)

    def save(self) -> None:
        pass

    def finish(self) -> dict[str, Staged]:
        tokens = self._tokens.finish()
        index = self._shard.sink(PLACES, min(_INDEX_BUFFER, self._shard.buffer_size))
        self._write_index(index)
        return {TOKENS: tokens, PLACES: index.finish()}

    def _write_index(self, index: Sink) -> None:
        dtype = next((column.dtype for column in self._shard.columns), "int32")
        documents = self._ends.size // 8 or self._sequences
        index.write(Header(dtype, self._sequences, documents).pack())
        for lengths in self._all_lengths():
            index.write(lengths.tobytes())
        size = 0
        for lengths in self._all_lengths():
            sizes = lengths.astype("<i8") * np.dtype(dtype).itemsize
            ends = size + np.cumsum(sizes)
            index.write((ends - sizes).tobytes())
            size = int(ends[-1])
        if self._ends.size:
            index.write(bytes(8))
            for piece in self._ends.pieces():
                index.write(bytes(piece))
        else:
            for first in range(0, documents + 1, _AT_ONCE):
                last = min(first + _AT_ONCE, documents + 1)
                index.write(np.arange(first, last, dtype="<i8").tobytes())

    def _all_lengths(self) -> Iterator[NDArray[Any]]:
        rest = b""
        for piece in self._lengths.pieces():
            data = rest + piece
            lengths = np.frombuffer(data, "<i4", len(data) // 4)
            rest = data[lengths.nbytes :]
            for start in range(0, len(lengths), _AT_ONCE):
                yield lengths[start : start + _AT_ONCE]
