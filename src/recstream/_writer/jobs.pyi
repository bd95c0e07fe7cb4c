from typing import final

from recstream._core.block import Block
from recstream._pipeline.line import Line
from recstream._writer.results import Note, Result

PLACE_COST: int

@final
class Encoded:
    block: Block
    notes: tuple[Note | None, ...]

@final
class Joiner:
    def __init__(self, size: int, alignment: int) -> None: ...
    def join(self, line: Line[Result], first: Encoded, offset: int) -> Encoded: ...
    def free(self) -> None: ...
