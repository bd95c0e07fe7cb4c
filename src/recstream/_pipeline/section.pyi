from collections.abc import Callable
from threading import RLock
from typing import final

@final
class CriticalSection:
    def __new__(
        cls,
        on_error: Callable[[BaseException], None],
        inside: set[int] | None = None,
        turn: RLock | None = None,
        check: Callable[[], None] | None = None,
    ) -> CriticalSection: ...
    def __enter__(self) -> None: ...
    def __exit__(self, *details: object) -> None: ...
