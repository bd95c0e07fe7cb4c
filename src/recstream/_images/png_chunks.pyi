SIGNATURE: bytes
MAX_SIDE: int
GREY: int
RGB: int
PALETTE: int
GREY_ALPHA: int
RGBA: int
