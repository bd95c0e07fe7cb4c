from collections.abc import Callable, Iterable
from typing import Any

from recstream._core.block import Block
from recstream._core.values import Slot

class Encoder:
    def __init__(
        self, slots: Iterable[Slot], conform: Callable[[Any], dict[str, Any]] | None
    ) -> None: ...
    def pack(self, record: object, hold: Callable[[int], object]) -> Block: ...
    def check(self, record: object) -> None: ...
