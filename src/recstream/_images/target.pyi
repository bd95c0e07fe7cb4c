from typing import final

from typing_extensions import Self

from recstream._images.geometry import Geometry
from recstream._images.options import Options
from recstream._images.picture import Header

@final
class Rules:
    def __new__(cls, options: Options) -> Self: ...
    def target_for(self, header: Header) -> Target: ...

@final
class Target:
    format: str
    geometry: Geometry
    channels: int

def too_large(format: str, height: int, width: int, channels: int) -> str | None: ...
