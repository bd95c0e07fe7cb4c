from recstream._core.block import Block

LARGEST_MEMBER: int
FOREIGN: int
CHOSEN: int
MADE_UP: int

def blank_header(suffix: str, is_chosen: bool) -> bytes: ...
def give_keys(block: Block, start: int, stop: int, prefix: bytes, number: int) -> None: ...
def header_at(data: bytes, start: int) -> tuple[str, int, str, int] | None: ...
