from collections.abc import Callable, Iterable
from typing import Any, final

from recstream._core.block import Block
from recstream._core.encoder import Encoder
from recstream._core.values import Slot

LARGEST_ROW: int

@final
class RowEncoder(Encoder):
    def __init__(
        self, slots: Iterable[Slot], conform: Callable[[Any], list[Any]], big_endian: bool
    ) -> None: ...
    @property
    def places(self) -> list[tuple[int, int]]: ...

@final
class Cells:
    def __init__(self, block: Block, start: int, stop: int, cell: tuple[int, int]) -> None: ...
    @property
    def block(self) -> Block: ...
    @property
    def size(self) -> int: ...
    @property
    def item_count(self) -> int: ...
    def copy(self, out: memoryview, skip: int) -> None: ...
    def add_to_heap(self, item: int, heap: bytearray, sizes: bytearray, full: int) -> int: ...

def copy_all(copies: Iterable[tuple[Cells, memoryview, int]]) -> None: ...
