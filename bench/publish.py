"""Puts a run's tables and chart into the manual."""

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
    """Replaces what stands between `<!-- name -->` and `<!-- end -->` in the page."""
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
    figure = Figure((8, 1 + 0.33 * len(rows)), layout="constrained")
    axes = figure.subplots()
    places = range(len(rows))
    axes.barh(places, [row.ratio for row in rows], color="#3b78b5", height=0.65)
    axes.plot([row.target for row in rows], places, "k|", markersize=15, label="target")
    axes.set_yticks(places, [f"{row.work} / {row.peer}".replace("`", "") for row in rows])
    for place, row in enumerate(rows):
        axes.text(1.06 * max(row.ratio, row.target), place, times(row.ratio), va="center")
    axes.set(xscale="log", xlim=(0.5, 1.5 * max(max(row.ratio, row.target) for row in rows)))
    axes.set_xticks([1, 2, 5, 10, 20], ["1x", "2x", "5x", "10x", "20x"])
    axes.set_xlabel("speed, as a multiple of the peer's")
    axes.minorticks_off()
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(loc="lower right", frameon=False)
    return figure
