from collections.abc import Callable, Iterable, Sequence
from typing import Any

from recstream._core.chunks import Rows
from recstream._core.global_heap import Items

class Output:
    def __init__(
        self, key: str, number: int, items: Items | None, finish: Callable[[Any], Any] | None
    ) -> None: ...

class Selection:
    def __init__(
        self, source: Any, path: bytes | None, datasets: Iterable[Rows], outputs: Iterable[Output]
    ) -> None: ...
    def block(self, rows: Sequence[int], most: int) -> dict[str, Any]: ...
    def records(self, rows: Sequence[int]) -> list[dict[str, Any]]: ...

def records_of(keys: list[str], columns: list[Any]) -> list[dict[str, Any]]: ...
