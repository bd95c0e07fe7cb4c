"""Checks a file by having the HDF5 library read all of it, whether or not it is a table."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import islice

from recstream._formats.batches import rows_of
from recstream._formats.hdf5.blocks import Blocks
from recstream._formats.hdf5.file import HDF5File
from recstream._formats.hdf5.protocol import Fault, Refusal, Survey, Swept, key_of
from recstream._formats.reading import MOST_PROBLEMS
from recstream._problem import Problem, Unsupported

_OBJECTS_AT_ONCE = 256


@dataclass
class Check:
    file: HDF5File
    records: int = 0  # the number of intact records
    seen: Swept = field(default_factory=Swept)
    _crashed: bool = False  # after a crash, stop: each further one could cost as much time

    def problems(self, survey: Survey) -> list[Problem]:
        """Returns the problems. Those in records come first, with their positions."""
        tables = list(survey.splits.values()) or [survey]
        faults = [f for table in tables for f in islice(self._in_rows(table), MOST_PROBLEMS)]
        faults += [table.gap for table in tables if table.gap]
        if not self._crashed:
            columns = {info.name for table in tables for info in table.infos}
            faults += islice(self._in_the_rest(columns), MOST_PROBLEMS)
        return [self.file.damage(fault).problem for fault in faults[:MOST_PROBLEMS]]

    def _in_rows(self, table: Survey) -> Iterator[Fault]:
        columns = [column for column, _ in table.columns.values()]
        for block in Blocks(self.file, table).run(columns, 0, table.written):
            if not isinstance(block, Fault):
                self.records += rows_of(block)
                continue
            yield block
            if block.fatal:
                self._crashed = True
                return

    def _in_the_rest(self, columns: set[bytes]) -> Iterator[Fault]:
        """Checks everything outside the table. Yields one `Fault` for each damaged object."""
        try:
            names, self.seen.elsewhere = self.file.ask("objects")
        except Fault as fault:
            yield fault
            return
        at = slab = suspect = 0  # objects before `suspect` are read one at a time
        singly = False
        while at < len(names):
            run = names[at : at + (1 if at < suspect else _OBJECTS_AT_ONCE)]
            try:
                swept = self.file.ask("sweep", run, slab, columns.intersection(run), singly)
            except Fault as fault:
                if len(run) > 1:
                    suspect = at + len(run)
                    continue
                if fault.info and fault.info.variable and not singly:
                    suspect, singly = max(suspect, at + 1), True  # its items may just be large
                    continue
                yield _placed(fault, run[0])
                if fault.fatal:
                    return
                swept = Swept(objects=1)
            at, slab, singly = at + swept.objects, swept.slab, singly and not swept.objects
            self.seen.elsewhere += swept.elsewhere
            self.seen.unfilled += swept.unfilled


def _placed(fault: Fault, name: bytes) -> Fault:
    if isinstance(fault, Refusal):
        return Fault(Unsupported(fault.reason))
    return replace(fault, reason=f"at {key_of(name)!r}, {fault.reason}") if fault.fatal else fault
