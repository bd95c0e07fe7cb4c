from collections.abc import Callable, Iterable
from typing import Any, final

from recstream._core.block import Block
from recstream._core.encoder import Encoder
from recstream._core.values import Slot

@final
class TokenEncoder(Encoder):
    def __init__(self, slots: Iterable[Slot], conform: Callable[[Any], list[Any]]) -> None: ...
    @property
    def several(self) -> bool: ...
    def lengths(self, block: Block, start: int, stop: int) -> bytearray: ...
    def split(
        self, block: Block, start: int, stop: int, earlier: int
    ) -> tuple[bytearray, bytearray, bytearray]: ...
