from typing import final

from typing_extensions import Self

from recstream._images.geometry import Geometry, Size
from recstream._images.job import Job
from recstream._images.options import Options
from recstream._images.picture import Header, Picture, Pixels

@final
class Target:
    format: str
    geometry: Geometry
    channels: int
    def __new__(cls, header: Header, options: Options) -> Self: ...

def too_large(format: str, size: Size, channels: int) -> str | None: ...
def store(picture: Picture, target: Target, job: Job) -> bytes | Pixels: ...
