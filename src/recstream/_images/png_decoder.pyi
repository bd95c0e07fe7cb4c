from typing import final

from recstream._images.picture import Picture, Pixels

@final
class Png(Picture):
    def __init__(self, data: bytes) -> None: ...
    def indexes(self) -> Pixels: ...
