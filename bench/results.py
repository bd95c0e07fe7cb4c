"""The results of a benchmark run, and their Markdown tables."""

from dataclasses import dataclass

# If even plain writes miss a row's target, recstream must reach this share of their speed instead.
LEAST_SHARE = 0.85


@dataclass(frozen=True)
class Row:
    """A comparison of recstream with a peer (another tool) on one task. Times are medians."""

    work: str
    peer: str
    least: float  # the target speedup
    aim: float  # the stretch goal
    records: int
    seconds: float
    peer_seconds: float
    disk_seconds: float | None  # the time of plain writes of as many bytes as recstream wrote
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
        """The minimum speedup that meets the target, after allowing for a slow disk."""
        return LEAST_SHARE * self.disk_ratio if self.disk_bound else self.least


@dataclass(frozen=True)
class Check:
    """A measurement that has a target, but does not fit the table of speedups."""

    what: str
    found: str
    target: str
    met: bool


def rows_table(rows):
    headings = ["Task", "Compared with", "Records/s", "Speedup", "Target", "Stretch goal", "MB/s"]
    headings += ["Speedup of plain writes", "Share of plain writes", "Output size"]
    headings += ["Memory in MiB (recstream, peer)"]
    return _table(headings, map(_cells, rows), text_columns=2)


def checks_table(checks):
    lines = [[c.what, _stressed(c.found, not c.met), c.target] for c in checks]
    return _table(["Measurement", "Result", "Target"], lines, text_columns=1)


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
