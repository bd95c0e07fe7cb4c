"""What a run has found, as data and as Markdown."""

from dataclasses import dataclass

# What a row must reach of plain writes, if those are themselves too slow for its least ratio.
LEAST_SHARE = 0.85


@dataclass(frozen=True)
class Row:
    """Ours beside a peer. Times are medians."""

    work: str
    peer: str
    least: float
    aim: float
    records: int
    seconds: float
    peer_seconds: float
    disk_seconds: float | None  # for plain writes of as many bytes as ours
    size: int
    peer_size: int
    growth: int
    peer_growth: int

    @property
    def ratio(self):
        return self.peer_seconds / self.seconds

    @property
    def disk_ratio(self):
        return self.peer_seconds / self.disk_seconds

    @property
    def disk_bound(self):
        return self.disk_seconds is not None and self.disk_ratio < self.least

    @property
    def target(self):
        """The ratio from which it counts as met."""
        return LEAST_SHARE * self.disk_ratio if self.disk_bound else self.least


@dataclass(frozen=True)
class Check:
    """Any other figure that has a target."""

    what: str
    found: str
    target: str
    met: bool


def rows_table(rows):
    headings = ["Work", "Peer", "Ours /s", "Ratio", "At least", "Aim", "MB/s", "Disk's ratio"]
    headings += ["Of plain writes", "Size", "MiB: ours, peer"]
    return _table(headings, map(_cells, rows), text_columns=2)


def checks_table(checks):
    lines = [[c.what, _stressed(c.found, not c.met), c.target] for c in checks]
    return _table(["What", "Found", "Target"], lines, text_columns=1)


def times(ratio):
    return f"{ratio:.{2 if ratio < 2 else 1 if ratio < 100 else 0}f}x"


def _cells(row):
    writes = row.disk_seconds is not None
    return [
        row.work,
        row.peer,
        f"{float(f'{row.records / row.seconds:.3g}'):,.0f}",
        _stressed(times(row.ratio), row.ratio < row.target),
        f"{row.least:g}x" + (f", or {LEAST_SHARE} of plain writes" if row.disk_bound else ""),
        f"{row.aim:g}x",
        f"{row.size / row.seconds / 1e6:,.0f}",
        times(row.disk_ratio) if writes else "",
        f"{row.disk_seconds / row.seconds:.2f}" if writes else "",
        f"{row.size / row.peer_size:.0%}" if writes else "",
        f"{row.growth / 2**20:.0f}, {row.peer_growth / 2**20:.0f}",
    ]


def _stressed(text, missed):
    return f"**{text}, missed**" if missed else text


def _table(headings, lines, text_columns):
    rule = ["---"] * text_columns + ["---:"] * (len(headings) - text_columns)
    return "".join(f"| {' | '.join(cells)} |\n" for cells in [headings, rule, *lines])
