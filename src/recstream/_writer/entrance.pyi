from collections.abc import Callable
from typing import Any

from recstream._core.fingerprint import Fingerprints
from recstream._core.heap import Heaps
from recstream._core.intake import Intake
from recstream._pipeline.line import Line
from recstream._pipeline.pool import Pool
from recstream._pipeline.section import CriticalSection
from recstream._writer.binding import Binding
from recstream._writer.replay import Replay
from recstream._writer.results import Result

class Entrance(Intake):
    line: Line[Result]
    pool: Pool
    heaps: Heaps
    binding: Binding
    replay: Replay
    fingerprints: Fingerprints
    skip: bool
    queued: int
    _closing: bool
    _forked: bool
    _threads_inside: set[int]
    def __init__(self) -> None: ...
    @property
    def inputs(self) -> int: ...
    def my_turn(self) -> CriticalSection: ...
    def call(self, fn: Callable[[Any], Any], item: Any, weight: int, unknown: bool) -> None: ...
    def add_outcome(
        self, load: Callable[[Any], Any], item: Any, weight: int, print_: int
    ) -> None: ...
    def put_result(self, result: Result, print_: int | None = None) -> None: ...
    def hand_over(self) -> None: ...
    def _check_state(self) -> None: ...
    def _check_caller(self) -> None: ...
