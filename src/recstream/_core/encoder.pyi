from collections.abc import Callable, Iterable, Iterator
from typing import Any

from recstream._core.block import Block
from recstream._core.values import Slot

class Encoder:
    def __init__(
        self, slots: Iterable[Slot], conform: Callable[[Any], list[Any]] | None
    ) -> None: ...
    def pack(
        self, record: object, hold: Callable[[int], object], is_flat: bool = False
    ) -> Block: ...
    def fill(self, block: Block, records: Iterator[Any]) -> Any: ...
    def check(self, record: object) -> None: ...
