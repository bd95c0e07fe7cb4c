"""An argument whose order determines the output must have a well-defined order."""

import numpy as np
import pytest

import recstream as rs
from recstream import convert
from support import coco
from support.datasets import made
from support.folders import encoded, tree
from support.running import contents
from support.samples import photo
from support.voc import CAT, files, voc_root, xml


class Frame:
    """Like a data frame, it has two dimensions and iterates over its column names."""

    def __init__(self, names):
        self.shape, self._names = (5, len(names)), names

    def __iter__(self):
        return iter(self._names)


CLASSES, ARRAYS = ["dog", "cat"], ["b.npy", "a.npy"]
CALLS = {
    "images": ("labels", CLASSES, {"src": "photos"}),
    "imagenet": ("labels", CLASSES, {"src": "photos"}),
    "voc": ("labels", CLASSES, {"src": "voc"}),
    "coco": ("labels", CLASSES, {"src": "coco.json", "images": "coco"}),
    "table": ("labels", CLASSES, {"src": "t.csv", "images": "photos"}),
    "arrays": ("src", ARRAYS, {}),
    "arrays keys": ("keys", ["b", "a"], {"src": ARRAYS}),
    "dataset": ("src", ["b.tfrecord", "a.tfrecord"], {}),
}


@pytest.fixture(autouse=True)
def sources(src, monkeypatch, quick_syncs):
    monkeypatch.chdir(src)
    tree(src, ["photos/cat/a.jpg"])
    tree(src, {"coco/1.jpg": encoded(photo(0, 20, 40))})
    voc_root(src / "voc", {"a": xml(CAT)})
    coco.save(src / "coco.json", coco.instances())
    files(src, {"t.csv": "file,label\ncat/a.jpg,cat"})
    for name in "ab":
        np.save(name, np.arange(2))
        made(f"{name}.tfrecord", "tfrecord", 1)


@pytest.mark.parametrize("call", CALLS)
def test_a_table_is_refused(call, out):
    option, items, others = CALLS[call]
    for given in (Frame(items), np.array([items])):
        with pytest.raises(rs.UsageError, match=f"{option} cannot be .*one column"):
            getattr(convert, call.split()[0])(out=out, **others, **{option: given})
    assert not out.parent.exists()


class Backwards(set):
    """A set whose order is known, and is not the sorted one."""

    def __iter__(self):
        return iter(sorted(super().__iter__(), reverse=True))


@pytest.mark.parametrize("call", CALLS)
def test_a_set_is_sorted(call, tmp_path):
    option, items, others = CALLS[call]
    for name, given in (("set", Backwards(items)), ("list", sorted(items))):
        arguments = {option: given, "on_error": "skip", **others}
        getattr(convert, call.split()[0])(out=tmp_path / name / "t", **arguments)
    assert contents(tmp_path / "set") == contents(tmp_path / "list")


@pytest.mark.parametrize("kind", [tuple, np.array, iter, lambda names: dict.fromkeys(names).keys()])
def test_labels_may_be_anything_that_has_an_order(kind, out):
    report = convert.images("photos", out, labels=kind(CLASSES))
    assert [(each.name, each.id) for each in report.classes] == [("dog", 0), ("cat", 1)]
    with pytest.raises(rs.UsageError, match=r"'cat'\)? more than once"):
        convert.images("photos", out, labels=np.array([*CLASSES, "cat"]))
