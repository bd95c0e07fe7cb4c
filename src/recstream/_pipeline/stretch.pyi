from collections.abc import Callable
from threading import RLock
from typing import final

@final
class Stretch:
    def __new__(
        cls,
        on_error: Callable[[BaseException], None],
        inside: set[int] | None = None,
        turn: RLock | None = None,
        check: Callable[[], None] | None = None,
    ) -> Stretch: ...
    def __enter__(self) -> None: ...
    def __exit__(self, *details: object) -> None: ...
