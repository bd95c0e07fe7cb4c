from typing import final

MAX_SIDE: int

@final
class Frame:
    height: int
    width: int
    components: int
    lossless: bool
    multiscan: bool
    adobe: bool
    orientation: int
    samples: int

def read_frame(data: bytes) -> Frame: ...
def tidy(data: bytes) -> bytes: ...
