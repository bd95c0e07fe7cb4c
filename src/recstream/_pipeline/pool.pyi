from collections.abc import Callable
from threading import Thread
from typing import final

@final
class Pool:
    size: int
    threads: list[Thread]
    serving: set[int]
    busy_seconds: float
    def __init__(self, size: int) -> None: ...
    def submit(self, call: Callable[[], object], urgent: bool = False) -> None: ...
    def stop(self) -> None: ...
