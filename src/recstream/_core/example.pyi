from typing import final

from recstream._core.encoder import Encoder

LARGEST_EXAMPLE: int

@final
class PayloadEncoder(Encoder): ...

@final
class ExampleEncoder(Encoder): ...
