from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

class _Chunks(Protocol):
    held: dict[int, tuple[bytes, bool]]
    def decoded(self, stored: bytes, mask: int) -> tuple[bytes, bool]: ...
    def keep(self, number: int, chunk: tuple[bytes, bool]) -> None: ...

class Rows:
    def __init__(
        self, dtype: np.dtype[Any], shape: tuple[int, ...], count: int, places: NDArray[np.int64]
    ) -> None: ...

class Extents(Rows): ...

class Tiles(Rows):
    def __init__(
        self,
        dtype: np.dtype[Any],
        shape: tuple[int, ...],
        count: int,
        places: NDArray[np.int64],
        chunk_shape: tuple[int, ...],
        chunks: _Chunks | None,
    ) -> None: ...
