"""Writes the tables and the chart of a benchmark run into docs/."""

import importlib.metadata
import platform
import re
from pathlib import Path

from matplotlib import rc_context
from matplotlib.figure import Figure

from results import checks_table, rows_table, times
from writing import CPUS

DOCS = Path(__file__).parents[1] / "docs"
PEERS = {
    "TensorFlow": "tensorflow-cpu",
    "OpenCV": "opencv-python-headless",
    "pyvips": "pyvips",
    "h5py": "h5py",
    "NumPy": "numpy",
}


def publish(rows, checks, rounds):
    """Rewrites the chart, and the text between `<!-- name -->` and `<!-- end -->` in the page."""
    page = DOCS / "performance.md"
    text = page.read_text()
    parts = {"run": _setting(rounds), "rows": rows_table(rows), "checks": checks_table(checks)}
    for name, part in parts.items():
        before, start, rest = text.partition(f"<!-- {name} -->\n")
        text = before + start + part + rest[rest.index("<!-- end -->") :]
    page.write_text(text)
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": ""}):
        _chart(rows).savefig(DOCS / "speed.svg", metadata={"Date": None, "Creator": None})


def _setting(rounds):
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    peers = ", ".join(f"{n} {importlib.metadata.version(package)}" for n, package in PEERS.items())
    return (
        f"Medians of {rounds}, on {CPUS} cores ({model[1] if model else platform.machine()}). "
        f"Python {platform.python_version()}, {peers}.\n"
    )


def _chart(rows):
    # The background is opaque, so that the black text is legible on a dark page too.
    figure = Figure((9, 1 + 0.3 * len(rows)), layout="constrained", facecolor="white")
    axes = figure.subplots()
    places = range(len(rows))
    axes.barh(places, [row.ratio - 1 for row in rows], left=1, color="#6fa8dc", height=0.65)
    axes.axvline(1, color="grey", linewidth=0.8)
    targets = [row.target for row in rows]
    axes.plot(targets, places, "k|", markersize=15, label="recstream's target")
    axes.set_yticks(places, [f"{row.work} (vs. {row.peer})" for row in rows])
    for place, row in enumerate(rows):
        axes.text(1.06 * max(row.ratio, row.target, 1), place, times(row.ratio), va="center")
    axes.set(xscale="log", xlim=(0.65, 1.6 * max(max(row.ratio, row.target) for row in rows)))
    axes.set_xticks([1, 2, 5, 10, 20], ["1x", "2x", "5x", "10x", "20x"])
    axes.set_xlabel("Speedup over the other tool (log scale; 1x is the same speed)")
    axes.minorticks_off()
    axes.set_ylim(len(rows) - 0.3, -0.7)
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="lower left", frameon=False)
    return figure
