from collections.abc import Sequence
from typing import Any, final

from recstream._fields.base import Column, Field

@final
class Entry:
    def __init__(
        self,
        name: str,
        field: Field,
        columns: Sequence[Column],
        in_a_pooled_record: bool,
        watched: bool,
    ) -> None: ...

class Steps:
    def _set_entries(self, entries: list[Entry]) -> None: ...
    def check(self, record: Any) -> dict[str, Any]: ...
    def check_value(self, name: str, value: Any) -> Any: ...
    def source(self, record: dict[str, Any], preferred: str | None = None) -> str | None: ...

def weigh(value: Any) -> int: ...
def keep(value: Any) -> Any: ...
