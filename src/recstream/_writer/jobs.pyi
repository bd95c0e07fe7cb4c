from typing import final

from recstream._core.block import Block
from recstream._pipeline.line import Line
from recstream._writer.results import Result

PLACE_COST: int

@final
class Encoded:
    block: Block
    notes: list[tuple[tuple[str, ...], str | None]]

@final
class Joiner:
    def __init__(self, size: int) -> None: ...
    def join(self, line: Line[Result], first: Encoded) -> Encoded: ...
    def free(self) -> None: ...
