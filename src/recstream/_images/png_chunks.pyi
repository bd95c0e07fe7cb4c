from struct import Struct

SIGNATURE: bytes
MAX_SIDE: int
IHDR: Struct
GREY: int
RGB: int
PALETTE: int
GREY_ALPHA: int
RGBA: int
SAMPLES: dict[int, int]
