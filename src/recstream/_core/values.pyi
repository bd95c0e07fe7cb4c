from collections.abc import Callable
from typing import Any, final

@final
class Slot:
    def __init__(self, column: Any, make_plain: Callable[[Any], Any]) -> None: ...
    @property
    def key(self) -> str: ...
