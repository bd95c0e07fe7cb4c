"""What a writer has done so far."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class Conversion:
    """How many records needed one kind of change, and the first few files that did."""

    count: int
    examples: tuple[str, ...]


@dataclass(frozen=True)
class Stats:
    """A writer's counts and times. The counts are exact after `flush` or `close`.

    Inputs are `records + rejected + filtered`.
    """

    records: int
    rejected: int
    filtered: int
    resumed: int
    """The inputs that an earlier run had done. The other counts include them."""
    converted: int
    """Records that are stored other than they came, such as a CMYK image as RGB."""
    conversions: Mapping[str, Conversion]
    """Those changes, by kind."""
    bytes_written: int
    """The size of the finished shards' data on disk, plus the open one's before compression."""
    shards: int
    seconds: float
    """From opening until now, or until the end."""
    caller_seconds: float
    """The part of `seconds` in which the caller was not waiting for the writer."""
    encoder_seconds: float
    """The time that the workers were busy, added up."""
    disk_seconds: float
    """The time that the I/O thread was busy."""

    def __str__(self) -> str:
        resumed = f", {self.resumed:,} resumed" if self.resumed else ""
        return (
            f"{self.records:,} records in {self.shards:,} shard(s), "
            f"{self.bytes_written / 1e6:,.1f} MB; {self.rejected:,} rejected, "
            f"{self.filtered:,} filtered, {self.converted:,} converted{resumed}; "
            f"{self.seconds:.1f} s (caller {self.caller_seconds:.1f}, "
            f"encoders {self.encoder_seconds:.1f}, disk {self.disk_seconds:.1f})"
        )
