from typing import Any

import numpy as np

class TooLarge(Exception): ...

class Items:
    def __init__(
        self,
        base: int,
        unit: int,
        dtype: np.dtype[Any] | None = None,
        ends_at_nul: bool = False,
        decodes: bool = False,
    ) -> None: ...
