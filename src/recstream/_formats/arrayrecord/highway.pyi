from collections.abc import Iterable

PATHS: tuple[str, ...]

def highway_hash(
    pieces: Iterable[bytes | bytearray | memoryview], path: str | None = None
) -> int: ...
