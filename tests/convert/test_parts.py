"""Converters that each take a share of one shuffled listing."""

import json

import numpy as np
import pytest

import recstream as rs
from recstream import convert
from support import oracle
from support.running import contents, rejects
from support.voc import CAT, JPEG, files, voc_root, xml

pytestmark = pytest.mark.usefixtures("quick_syncs")

FISH = "n01440764"
OVER_THE_EDGE = ("cat", 8, 2, 99, 12)


def source_for(converter, src):
    """Creates eleven inputs. Returns the converter's source and its specific options."""
    names = [f"{number:02}" for number in range(11)]
    if converter == "voc":
        boxes = {name: xml(OVER_THE_EDGE if int(name) % 3 else CAT) for name in names}
        return voc_root(src, boxes), {}
    if converter in ("images", "imagenet"):
        files(src, {f"train/{FISH}/{name}.jpg": JPEG if name != "04" else b"?" for name in names})
        if converter == "images":
            return src / "train", {}
        files(src, {f"boxes/{name}.xml": xml((FISH, 8, 2, 99, 12)) for name in [*names[5:], "x"]})
        return src / "train", {"boxes": src / "boxes"}
    if converter == "table":
        return files(src, {"t.csv": "\n".join(["id,x", *(f"{n},1" for n in names)])}) / "t.csv", {}
    np.save(src / "x.npy", np.arange(33).reshape(11, 3))
    if converter == "arrays":
        return src / "x.npy", {}
    convert.arrays(src / "x.npy", src / "x.tfrecord.gz")
    return src / "x.tfrecord.gz", {"seed": 3}


def findings(folder):
    lines = (line for f in folder.glob("_t.findings*") for line in f.read_text().splitlines())
    return sorted(tuple(json.loads(line).values()) for line in lines)


@pytest.mark.parametrize("converter", ["images", "imagenet", "voc", "table", "arrays", "dataset"])
def test_the_merge_has_the_records_and_findings_of_one_run(src, tmp_path, converter):
    source, options = source_for(converter, src)
    one, parts = tmp_path / "one/t", tmp_path / "parts/t"

    def run(out, **more):
        return getattr(convert, converter)(source, out, on_error="skip", **options, **more)

    whole = run(one)
    reports = [run(parts, part=(number, 3)) for number in (2, 0, 1)]
    assert sorted(each.stats.records + each.stats.rejected for each in reports) == [3, 4, 4]
    assert run(parts, part=(1, 3), if_exists="resume").stats.resumed == 4
    merged, before = rs.merge(parts), contents(parts.parent)
    assert oracle.examples(merged.files) == oracle.examples(whole.files)
    assert merged.metadata == rs.open(one).metadata and rs.verify(parts).ok
    assert findings(parts.parent) == findings(one.parent)
    assert bool(findings(one.parent)) == (converter in ("voc", "imagenet"))
    assert not whole.stats.rejected or rejects(parts) == rejects(one)
    assert run(parts, part=(1, 3), if_exists="resume").stats.resumed == 4
    assert contents(parts.parent) == before


@pytest.mark.parametrize(
    ("shards", "parts", "made"), [(5, 3, 5), (2, 4, 2), (99, 3, 11), (1, 1, 1)]
)
def test_shards_is_for_the_whole_dataset(src, out, shards, parts, made):
    source, _ = source_for("arrays", src)
    for number in range(parts):
        convert.arrays(source, out, part=(number, parts), shards=shards, shuffle=False)
    assert rs.merge(out).shards == made
    assert [record["x"][0] for record in rs.open(out)] == list(range(0, 33, 3))


def test_parts_of_another_listing_or_seed_do_not_merge(src, out):
    source, _ = source_for("images", src)
    for number, seed in enumerate([0, 0, 1]):
        convert.images(source, out, part=(number, 3), seed=seed, on_error="skip")
    with pytest.raises(rs.IncompleteError, match=r"part 2 .*\['seed'\] is 1 there"):
        rs.merge(out)
