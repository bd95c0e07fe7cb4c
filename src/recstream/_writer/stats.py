"""What a writer has done so far."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from recstream._wording import counted


@dataclass(frozen=True)
class Conversion:
    """One kind of change that records needed, such as "CMYK to RGB".

    Attributes:
        count: How many records needed it.
        examples: The first few files that did.
    """

    count: int
    examples: tuple[str, ...]


@dataclass(frozen=True)
class Stats:
    """A writer's counts and times. The counts are exact after `flush` or `close`.

    Inputs are `records + rejected + filtered`.

    Attributes:
        records: The inputs that are stored.
        rejected: The inputs that were skipped, under `on_error="skip"`.
        filtered: The items for which `write_many`'s function returned None.
        resumed: The inputs that an earlier run had done. The other counts include them.
        converted: Records that are stored other than they came, such as a CMYK image as RGB.
        conversions: Those changes, by kind. Each has a `count` and `examples`.
        bytes_written: The size of the finished shards' data on disk, plus the open one's before
            compression.
        shards: The number of shards so far.
        seconds: From opening until now, or until the end.
        caller_seconds: The part of `seconds` in which the caller was not waiting for the writer.
        encoder_seconds: The time that the workers were busy, added up.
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
