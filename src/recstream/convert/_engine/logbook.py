"""The findings and class counts that only loading reveals. Checkpoints keep them for a resume."""

from __future__ import annotations

import json
import threading
from collections import Counter, deque
from collections.abc import Callable, Iterable

from recstream import RecordWriter
from recstream._io import paths
from recstream._writer.record_writer import attached_earlier, manifest_found, resumed_from
from recstream.convert._engine import inputs_file
from recstream.convert._engine.output import Output
from recstream.convert._report import MOST_LISTED, Finding

_MOST_LISTED_BYTES = 12_000_000
_TALLIES = "tallies"
_MOST_KINDS = 100
_OTHERS = "findings of further kinds"
# The prefixes of the keys in `tallies`.
_KIND, _CLASS, _LISTED = "kind ", "class ", "listed"


class Logbook:
    """Worker threads note inputs in any order. An input is counted once the writer reaches it."""

    def __init__(self, file: str) -> None:
        self.file = file
        self.next = 0  # the position of the first input that this run loads
        self.findings: list[Finding] = []
        self.kinds: Counter[str] = Counter()
        self.classes: Counter[int] = Counter()
        self._pending: dict[int, tuple[list[Finding], list[int]]] = {}
        self._passed = self._saved = 0
        self._lock = threading.Lock()  # shared by the calling thread and the I/O thread

    def restore(self, writer: RecordWriter, done: int, out: Output) -> None:
        """Restores the counts and findings from the resumed checkpoint or the complete dataset."""
        bookmark = resumed_from(writer).bookmark
        tallies = bookmark.place if bookmark else {}
        if (manifest := manifest_found(writer)) and not bookmark:
            folder, headings = paths.folder_at(out.real_folder()), list[inputs_file.Line]()
            deque(inputs_file.entries(folder, manifest, _TALLIES, headings), maxlen=0)
            tallies = next((each["counts"] for each in headings if each["of"] == self.file), {})
        self.next = self._passed = done
        for key, count in tallies.items():
            if key.startswith(_KIND):
                self.kinds[key.removeprefix(_KIND)] = count
            elif key.startswith(_CLASS):
                self.classes[int(key.removeprefix(_CLASS))] = count
        # The file may also have findings from after the checkpoint.
        lines = attached_earlier(writer, self.file).splitlines()[: tallies.get(_LISTED, 0)]
        self.findings = [Finding(**json.loads(line)) for line in lines]
        self._saved = len(self.findings)

    def note(self, position: int, findings: list[Finding], classes: list[int]) -> None:
        if findings or classes:
            self._pending[position] = findings, classes

    def strike(self, position: int) -> None:
        self._pending.pop(position, None)

    def reach(self, inputs: int) -> None:
        with self._lock:
            for position in range(self._passed, inputs):
                if noted := self._pending.pop(position, None):
                    self._count(*noted)
            self._passed = max(self._passed, inputs)

    def _count(self, findings: list[Finding], classes: list[int]) -> None:
        for id_ in classes:
            self.classes[id_] += 1
        for finding in findings:
            has_room = finding.kind in self.kinds or len(self.kinds) < _MOST_KINDS
            self.kinds[finding.kind if has_room else _OTHERS] += 1
            if len(self.findings) < MOST_LISTED:
                self.findings.append(finding)

    def tallies(self) -> dict[str, int]:
        kinds = {_KIND + kind: count for kind, count in sorted(self.kinds.items())}
        classes = {f"{_CLASS}{id_}": count for id_, count in sorted(self.classes.items())}
        return {**kinds, **classes, _LISTED: min(self.kinds.total(), MOST_LISTED)}

    def heading(self) -> bytes:
        """Returns the line that keeps the tallies in a complete dataset's list of inputs."""
        return inputs_file.line({"inputs": _TALLIES, "of": self.file, "counts": self.tallies()})

    def save(self, attach: Callable[[str, str], None]) -> None:
        with self._lock:
            if self._saved < len(self.findings):
                attach(self.file, lines_of(self.findings))
                self._saved = len(self.findings)


def lines_of(findings: Iterable[Finding]) -> str:
    """Returns the findings as JSON Lines, up to the size limit of the findings file."""
    lines, size = [], 0
    for finding in findings:
        line = json.dumps(vars(finding)) + "\n"
        if (size := size + len(line)) > _MOST_LISTED_BYTES:
            break
        lines.append(line)
    return "".join(lines)
