"""`demo.py` and `cache.py` have tests of their own."""

import json
import subprocess
import sys
from pathlib import Path

import h5py
import numpy as np

import recstream as rs
from support import oracle
from support.folders import encoded, tree
from support.samples import photo

EXAMPLES = Path(__file__).parents[1] / "examples"


def run(name, *arguments):
    return subprocess.check_output([sys.executable, EXAMPLES / name, *arguments], text=True)


def test_turi_annotations(tmp_path):
    box = {"label": "dog", "coordinates": {"x": 32, "y": 12, "width": 32, "height": 12}}
    files = {"classes.txt": b"cat\ndog\n", "a.json": json.dumps([box]).encode(), "b.json": b"[]"}
    files |= {f"{name}.jpg": encoded(photo()) for name in "abc"}
    output = run("turi_annotations.py", tree(tmp_path / "src", files), tmp_path / "t")
    assert "skipped record 2" in output and "c.json" in output
    first, second = oracle.examples(tmp_path / "t-00000-of-00001")
    sides = [first[f"image/object/bbox/{side}"] for side in ("xmin", "ymin", "xmax", "ymax")]
    assert sides == [[0.25], [0.125], [0.75], [0.375]]
    assert (first["image/object/class/label"], second["image/object/class/label"]) == ([2], [])


def test_shapes(tmp_path):
    run("shapes.py", tmp_path / "t")
    dataset = rs.open(tmp_path / "t", decode=True)
    assert len(dataset) == 100
    for record in dataset[:10]:
        assert record["mask"].shape == record["image"].shape[:2]
        assert set(np.unique(record["mask"])) == {0, *record["objects/class/label"]}


def test_append_loop(tmp_path):
    run("append_loop.py", tmp_path / "t.h5")
    with h5py.File(tmp_path / "t.h5") as file:
        assert file["frame"][:, 5, 5].tolist() == [number % 256 for number in range(1000)]


def test_labelme(tmp_path):
    shapes = [
        {"label": "dog", "shape_type": "polygon", "points": [[8, 4], [70, 4], [70, 24], [8, 24]]},
        {"label": "cat", "shape_type": "circle", "points": [[1, 1], [2, 2]]},
    ]
    files = {f"{n}.json": json.dumps({"imagePath": "a.jpg", "shapes": shapes}) for n in range(20)}
    files = {name: text.encode() for name, text in files.items()} | {"a.jpg": encoded(photo())}
    output = run("labelme.py", tree(tmp_path / "src", files), tmp_path / "{split}", "cat", "dog")
    assert "boxes clipped" in output and "shapes that are no polygon" in output
    (mask,) = rs.open(tmp_path / "val", decode=True)[0]["image/object/mask"]
    assert mask.sum() == 56 * 20
