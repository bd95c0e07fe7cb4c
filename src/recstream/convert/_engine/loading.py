"""Sources whose findings and classes show only as each input is loaded."""

from __future__ import annotations

import abc
import os
import threading
from collections.abc import Iterable, Iterator
from typing import Any

from recstream import RecordWriter
from recstream._wording import preview, shortened
from recstream._writer.caller import warner
from recstream.convert._engine.files import Files
from recstream.convert._engine.order import Indexes, each
from recstream.convert._engine.source import Source
from recstream.convert._files.explorer import File
from recstream.convert._report import Finding
from recstream.errors import UsageError

_LONGEST_KIND = 200
_loading = threading.local()


def finding(kind: str, detail: str = "") -> None:
    """Records a fault of the item that `convert.custom`'s `load` is working on. It costs no record.

    `kind` is counted, so keep it the same for each sort of fault, as in "captions that are empty".
    `detail` is for this one. Outside of a conversion, it is a warning.
    """
    if not isinstance(kind, str) or not 0 < len(kind) <= _LONGEST_KIND:
        raise UsageError(f"a finding's kind is a few words of text, not {preview(kind)}")
    if (item := getattr(_loading, "item", None)) is None:
        warner()(f"{kind}: {detail}" if detail else kind)
    else:
        item.findings.append(Finding(str(kind), item.name, shortened(str(detail))))


class _Item(int):
    """An input's number. As it is also a path, the writer's errors give its name."""

    position: int
    name: str
    findings: list[Finding]

    def __fspath__(self) -> str:
        return self.name


class Loaded(Source):
    count: int
    files: Files
    keeps_a_logbook = True

    @abc.abstractmethod
    def load(self, index: int, file: File) -> tuple[Any, list[int]]:
        """Its record or None, and the id of each class to count. It may call `finding`."""

    def write(self, writer: RecordWriter, chunks: Iterable[Indexes]) -> None:
        logbook = self.logbook

        def items() -> Iterator[_Item]:
            for position, index in enumerate(each(chunks), logbook.next if logbook else 0):
                item = _Item(index)
                item.position, item.name = position, os.fsdecode(self.files[index])
                yield item

        def record(item: Any, file: File) -> Any:
            _loading.item, item.findings = item, []
            try:
                record, classes = self.load(int(item), file)
            finally:
                _loading.item = None
            if logbook:
                logbook.note(item.position, item.findings, classes)
            return record

        self.files.feed(writer, items(), record)
