from recstream._images.geometry import Geometry
from recstream._images.picture import Header, Pixels

def transform(
    pixels: Pixels, header: Header, shrink: int, geometry: Geometry, channels: int, depth: int
) -> Pixels: ...
def transform_cost(
    header: Header, shrink: int, geometry: Geometry, channels: int, depth: int
) -> int: ...
def squeezed(pixels: Pixels) -> Pixels: ...
