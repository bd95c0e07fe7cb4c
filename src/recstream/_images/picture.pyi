from typing import Any, TypeAlias, final

from numpy.typing import NDArray
from typing_extensions import Self

from recstream._failures import BadValue
from recstream._images.job import Job
from recstream._message import Advice

Pixels: TypeAlias = NDArray[Any]

OR_AN_ARRAY: Advice
MAX_PIXELS: int

@final
class Header:
    format: str | None
    height: int
    width: int
    channels: int
    depth: int
    orientation: int
    keyed: bool
    losses: tuple[str, ...]
    def __new__(
        cls,
        format: str | None,
        height: int,
        width: int,
        channels: int,
        depth: int = 8,
        orientation: int = 1,
    ) -> Self: ...

class Picture:
    header: Header
    def decode(self, job: Job, shrink: int, grey: bool) -> Pixels: ...
    def decode_cost(self, shrink: int) -> int: ...
    def verify(self, job: Job) -> None: ...

def check_size(height: int, width: int) -> None: ...
def damaged(format: str, fault: str) -> BadValue: ...
