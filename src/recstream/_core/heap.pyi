from typing import final

@final
class Pages:
    def __new__(cls, size: int) -> Pages: ...
    def __buffer__(self, flags: int, /) -> memoryview: ...

@final
class Heaps:
    def __init__(self, allowance: int, block_size: int) -> None: ...
