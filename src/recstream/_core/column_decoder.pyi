from collections.abc import Collection
from typing import Any

from recstream._core.decoder import ExampleDecoder

class ColumnDecoder:
    def __init__(self, decoder: ExampleDecoder, stacked: Collection[str]) -> None: ...
    def decode_frames(
        self, data: bytes, start: int, stop: int, count: int
    ) -> dict[str, Any] | None: ...
