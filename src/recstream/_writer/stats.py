"""What a writer has done so far."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from recstream._wording import counted


@dataclass(frozen=True)
class Conversion:
    """One kind of conversion that the writer applied to records, such as "CMYK to RGB".

    `Stats.conversions` holds one of these objects for each kind.

    Attributes:
        count: The number of records that needed this conversion.
        examples: The source files of the first few of those records.
    """

    count: int
    examples: tuple[str, ...]


@dataclass(frozen=True)
class Stats:
    """A snapshot of a writer's counts and timings, from `RecordWriter.stats`.

    The counts are exact after `flush` or `close`. The number of inputs is
    `records + rejected + filtered`. Print the object to get a one-line summary.

    Attributes:
        records: The number of inputs that were stored.
        rejected: The number of inputs that `on_error="skip"` skipped.
        filtered: The number of items that `write_many` filtered out, because the function
            returned None or the item itself was None.
        resumed: The number of inputs that an earlier run had finished. The other counts
            include these inputs.
        converted: The number of records that were converted before they were stored, such as a
            CMYK image that was stored as RGB.
        conversions: A mapping from each kind of conversion to its `Conversion`.
        bytes_written: The size on disk of the finished shards' data, plus the size of the open
            shard before compression.
        shards: The number of shards so far.
        seconds: The time from opening the writer until now, or until the run ended.
        caller_seconds: The part of `seconds` in which the caller was not waiting for the writer.
        encoder_seconds: The time that the worker threads were busy, summed over all of them.
        disk_seconds: The time that the I/O thread was busy.
    """

    records: int
    rejected: int
    filtered: int
    resumed: int
    converted: int
    conversions: Mapping[str, Conversion]
    bytes_written: int
    shards: int
    seconds: float
    caller_seconds: float
    encoder_seconds: float
    disk_seconds: float

    def __str__(self) -> str:
        resumed = f", {self.resumed:,} resumed" if self.resumed else ""
        return (
            f"{counted(self.records, 'record')} in {counted(self.shards, 'shard')}, "
            f"{self.bytes_written / 1e6:,.1f} MB; {self.rejected:,} rejected, "
            f"{self.filtered:,} filtered, {self.converted:,} converted{resumed}; "
            f"{self.seconds:.1f} s (caller {self.caller_seconds:.1f}, "
            f"encoders {self.encoder_seconds:.1f}, disk {self.disk_seconds:.1f})"
        )
