from collections.abc import Callable, Iterable
from typing import Any, final

from recstream._core.encoder import Encoder
from recstream._core.values import Slot

LARGEST_EXAMPLE: int

class MessageEncoder(Encoder):
    def __init__(
        self, slots: Iterable[Slot], conform: Callable[[Any], list[Any]] | None, margin: int = 0
    ) -> None: ...

@final
class PayloadEncoder(MessageEncoder): ...

@final
class ExampleEncoder(MessageEncoder): ...
