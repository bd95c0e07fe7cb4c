from collections.abc import Callable
from typing import Any, final

import numpy as np
from numpy.typing import NDArray

def reaches_float32_exact(array: NDArray[np.float32]) -> bool: ...

@final
class Slot:
    def __init__(
        self,
        column: Any,
        make_plain: Callable[[Any], Any],
        on_coarse: Callable[[float], None] | None = None,
    ) -> None: ...
    @property
    def key(self) -> str: ...
