"""Sources whose findings and classes become known only as each input is loaded."""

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
    """Reports a problem with the item that is being loaded, without rejecting the item.

    Call it from the `load` function of `convert.custom`, in the thread that called `load`. The
    finding appears in the report and in the findings file, with the item's name. Outside a
    conversion, the function issues a warning instead.

        convert.finding("very small files", f"{size} bytes")

    Args:
        kind: A fixed phrase for this kind of problem, such as `"captions that are empty"`, of 1 to
            200 characters. The summary counts the findings of each kind.
        detail: The specifics for this item. The default is an empty string.

    Raises:
        UsageError: `kind` is not a string, is empty, or is too long.
    """
    if not isinstance(kind, str) or not 0 < len(kind) <= _LONGEST_KIND:
        raise UsageError(f"a finding's kind must be a few words of text, not {preview(kind)}")
    if (item := getattr(_loading, "item", None)) is None:
        warner()(f"{kind}: {detail}" if detail else kind)
    else:
        item.findings.append(Finding(str(kind), item.name, shortened(str(detail))))


class _Item(int):
    """An input's index. It is also path-like, so that the writer's errors show the input's name."""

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
        """Returns an input's record or None, and the class ids to count. It may call `finding`."""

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
