from typing import TypeAlias, final

Size: TypeAlias = tuple[int, int]

@final
class Geometry:
    orientation: int
    upright: Size
    stored: Size
    resized: bool

def shrunk(side: int, shrink: int) -> int: ...
