from collections.abc import Callable, Sequence
from typing import Any

from recstream._fields.base import Column

LIST_PREFIX: str

class ExampleDecoder:
    def __init__(
        self, columns: Sequence[Column], strict: bool, wanted: Callable[[str], bool] | None = None
    ) -> None: ...
    def survey(self, payload: bytes) -> tuple[dict[str, Any], dict[str, list[Any]]]: ...
    def decode_frames(self, data: bytes, start: int, stop: int, records: list[Any]) -> None: ...
