from collections.abc import Callable

from recstream._images.picture import Pixels

def encode(pixels: Pixels, quality: int, hold: Callable[[int], object]) -> bytes: ...
