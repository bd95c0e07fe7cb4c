from collections.abc import Iterable
from threading import RLock
from typing import Any, final

from recstream._core.block import Block
from recstream._core.encoder import Encoder
from recstream._failures import BadValue

class Intake:
    encoder: Encoder | None
    block: Block | None
    turn: RLock
    @property
    def packed(self) -> int: ...
    @property
    def threaded(self) -> bool: ...
    def note_caller(self) -> None: ...
    def refuse(self, problem: BadValue, record: Any = None) -> None: ...
    def check_open(self) -> None: ...
    def exchange(self, size: int) -> None: ...
    def add(self, record: Any) -> None: ...
    def add_rows(self, rows: Rows) -> None: ...

@final
class Rows:
    def __init__(self, encoder: Encoder, columns: Iterable[Any], count: int) -> None: ...
    def first_problem(self) -> tuple[int, BadValue] | None: ...

class Front:
    _intake: Intake
    def write(self, record: Any) -> None:
        """Writes one record.

        Any number of threads may call `write`, and records are stored in the order in which they
        arrive. The call blocks while the memory budget is full.

        You may reuse the record's arrays and buffers as soon as the call returns. A file given by
        path is read later, so it must stay in place and unchanged until the writer is closed.

        Keys, types, ranges and shapes are checked during the call. Files are read and images are
        decoded later, in worker threads. A failure there ends the run, and a later call or
        `close` raises it. With `on_error="skip"`, a bad record of either kind is logged in the
        rejects file instead.

        Args:
            record: A mapping, a dataclass or a named tuple with a value for each field. For
                TFRecord and ArrayRecord without a schema, it may also be a bytes-like payload,
                which is stored unchanged.

        Raises:
            RecordError: If the record does not fit the schema. Nothing is stored, and the writer
                stays usable.
            SchemaError: If no schema was declared, and none can be inferred from the first record.
            UsageError: If the writer is closed, or belongs to another process.
            OSError: If writing an earlier record failed.
        """
