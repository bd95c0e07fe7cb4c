from collections.abc import Callable, Iterable
from typing import Any, final

from recstream._core.encoder import Encoder
from recstream._core.values import Slot
from recstream._fields.base import Column

LARGEST_ROW: int

@final
class ParquetEncoder(Encoder):
    def __init__(
        self,
        slots: Iterable[Slot],
        conform: Callable[[Any], list[Any]],
        columns: list[Column],
        limits: dict[str, int],
    ) -> None: ...
