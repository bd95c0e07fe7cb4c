"""`splits`, with `stratify` and with groups."""

import itertools
import os
import random
import shutil
from collections import Counter

import numpy as np
import pytest

import recstream as rs
from recstream import convert
from recstream.convert._engine.dealing import _filled
from recstream.convert._files.scan import Scan
from support import coco
from support.conversions import plain
from support.errors import raises
from support.growing import KINDS, grow, of_images, stems, stored
from support.running import contents, write
from support.voc import CAT, files, voc_root, xml

pytestmark = pytest.mark.filterwarnings("ignore:the split")

SHARES = {"train": 0.6, "val": 0.2, "test": 0.2}
NAMES = [f"{kind}{number}" for kind in ("cat", "dog") for number in range(10)]


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out" / "{split}"


def members(out, read=stems):
    return {name: read(str(out).format(split=name)) for name in SHARES}


def ids(path):
    return sorted(record["id"] for record in plain(path))


@pytest.mark.sweep(most=2)
@KINDS
def test_every_input_is_in_one_split_and_stays_there(src, out, kind):
    grow(src, NAMES)
    reports = of_images(kind, src, out, splits=SHARES)
    before = members(out)
    assert list(reports) == list(SHARES) and sorted(itertools.chain(*before.values())) == NAMES
    for name, report in reports.items():
        counts = Counter(stem[:3] for stem in before[name])
        assert [(each.name, each.count) for each in report.classes] == [
            (kind, counts[kind]) for kind in ("cat", "dog")
        ]
    grow(src, [f"cat0{number}" for number in range(9)])
    of_images(kind, src, out, splits=SHARES, if_exists="append")
    anew = out.parent.with_name("anew") / "{split}"
    of_images(kind, src, anew, splits="val=.2, test=.2, train=.6", shuffle=False)
    assert members(out) == members(anew)
    assert all(set(before[name]) <= set(members(out)[name]) for name in SHARES)
    if reports["val"].counted == "box":
        ids = members(out, lambda path: stored(path, "image/source_id"))
        assert len(set(itertools.chain(*ids.values()))) == 29


def test_the_splits_of_a_seed_are_released(src, out):
    grow(src, NAMES)
    of_images("images", src, out, splits=SHARES)
    assert members(out)["val"] == ["dog3", "dog5", "dog6"]
    of_images("images", src, out, splits=SHARES, seed=1, if_exists="overwrite")
    assert members(out)["val"] != ["dog3", "dog5", "dog6"]


@pytest.mark.filterwarnings("error:the class")
def test_an_overwrite_of_all_may_change_their_label_map(src, out):
    for names in (NAMES, ["ant1"]):
        grow(src, names)
        of_images("voc", src, out, splits=SHARES, if_exists="overwrite")
    assert "ant" in (out.parent / "label_map.pbtxt").read_text() and rs.verify(out.parent).ok


def test_the_source_is_listed_once(src, out, monkeypatch):
    grow(src, NAMES)
    calls, real = [], Scan.__init__
    monkeypatch.setattr(Scan, "__init__", lambda *a, **k: calls.append(1) or real(*a, **k))
    of_images("images", src, out, splits=SHARES)
    assert len(calls) == 1


def save_rows(kind, src, count, name="rows"):
    columns = {"id": np.arange(count), "label": np.arange(count) % 7 // 3}
    columns["patient"] = columns["id"] // 4
    if kind == "table":
        lines = (",".join(map(str, row)) for row in zip(*columns.values(), strict=True))
        (path := src / f"{name}.csv").write_text("\n".join([",".join(columns), *lines]))
    elif kind == "arrays":
        np.savez_compressed(path := src / f"{name}.npz", **columns)
    else:
        with rs.RecordWriter(path := src / name, shard_records=count // 2) as writer:
            writer.write_batch(columns)
    return lambda out, **options: getattr(convert, kind)(
        path, out, splits=SHARES, seed=0, **options
    )


OF_ROWS = pytest.mark.parametrize("kind", ["table", "arrays", "dataset"])


@OF_ROWS
def test_rows(src, out, kind):
    run = save_rows(kind, src, 2000)
    run(out)
    found = members(out, ids)
    assert sorted(itertools.chain(*found.values())) == list(range(2000))
    assert all(abs(len(found[name]) - 2000 * share) < 100 for name, share in SHARES.items())
    run(out, group_by="patient", if_exists="overwrite")
    groups = [{id_ // 4 for id_ in each} for each in members(out, ids).values()]
    assert all(groups) and sum(map(len, groups)) == 500
    with raises(rs.UsageError, "did you mean 'patient'", cure="group_by"):
        run(out, group_by="Patients", if_exists="overwrite")


@pytest.mark.sweep(most=1)
@OF_ROWS
def test_stratified_rows_stay_within_one_through_additions(src, out, kind):
    for week, count in enumerate([22, 2, 6, 10]):
        reports = save_rows(kind, src, count, f"week{week}")(out, stratify=True, if_exists="append")
        found = members(out, lambda path: Counter(record["label"] for record in plain(path)))
        for (name, share), label in itertools.product(SHARES.items(), range(3)):
            assert abs(found[name][label] - share * sum(c[label] for c in found.values())) < 1
    assert sum(each.count for report in reports.values() for each in report.classes) == 10


@pytest.mark.sweep(most=2)
@KINDS
def test_stratified_images_stay_within_one_through_additions(src, out, kind):
    before = dict.fromkeys(SHARES, ())
    for names in (NAMES[:13], ["cat00"], ["cat01", "dog00"], NAMES[13:]):
        grow(src, names)
        of_images(kind, src, out, splits=SHARES, stratify=True, if_exists="append")
        found = members(out)
        for (name, share), kind_ in itertools.product(SHARES.items(), ("cat", "dog")):
            counts = {key: sum(s.startswith(kind_) for s in each) for key, each in found.items()}
            assert abs(counts[name] - share * sum(counts.values())) < 1
            assert set(before[name]) <= set(found[name])
        before = found


def test_filling_is_as_one_by_one_and_the_same_once_a_split_has_had_its_own():
    rng = random.Random(0)
    for _ in range(300):
        weights = [rng.choice([1, 1, 2, 8]) for _ in range(rng.randint(1, 5))]
        shares = [weight / sum(weights) for weight in weights]
        had, new = [rng.randrange(12) for _ in shares], rng.randrange(30)
        counts, expected = _filled(shares, had, new), list(had)
        for _ in range(new):
            lacks = [
                round(s * (sum(had) + new) - n, 6) for s, n in zip(shares, expected, strict=True)
            ]
            expected[lacks.index(max(lacks))] += 1
        assert [a + b for a, b in zip(had, counts, strict=True)] == expected
        assert _filled(shares, [expected[0], *had[1:]], new - counts[0]) == [0, *counts[1:]]


@pytest.mark.sweep(most=2)
@KINDS
def test_groups_by_a_pattern(src, out, kind):
    grow(src, NAMES)
    of_images(kind, src, out, splits=SHARES, group_pattern=r"^[a-z]+(\d)")
    groups = [{stem[3:] for stem in each} for each in members(out).values()]
    assert sum(map(len, groups)) == 10 and groups[0] and groups[1] | groups[2]
    with raises(rs.SourceError, r"does not match dog0\.jpg", cure="group_pattern"):
        of_images(kind, src, out, splits=SHARES, group_pattern="^cat", if_exists="overwrite")


def test_groups_by_a_column_of_annotations(src, out):
    coco.photos(src, [f"{number}.jpg" for number in range(24)])
    images = [coco.image(number) | {"video": number // 3} for number in range(24)]
    coco.save(src / "a.json", coco.instances(images=images))
    rows = (f"{n}.jpg,cat,1,1,5,5,v{n // 3}" for n in range(24) for _ in range(2))
    files(src, {"a.csv": "\n".join(["file,label,xmin,ymin,xmax,ymax,video", *rows])})
    options = {"images": src, "splits": SHARES, "group_by": "video", "if_exists": "overwrite"}
    for converter, name in [(convert.coco, "a.json"), (convert.table, "a.csv")]:
        converter(src / name, out, **options)
        groups = [{int(stem) // 3 for stem in each} for each in members(out).values()]
        assert sum(map(len, groups)) == 8 and len(groups[0]) < 8
    files(src, {"a.csv": "file,label,xmin,ymin,xmax,ymax,video\n1.jpg,cat,1,1,5,5,"})
    with pytest.raises(rs.SourceError, match="line 2: column 'video' is empty"):
        convert.table(src / "a.csv", out, **options)


@pytest.mark.filterwarnings("error")
def test_a_split_that_lacks_a_class_or_all_records_is_warned_of(src, out):
    grow(src, [*NAMES, "ant1"])
    with pytest.warns(RuntimeWarning) as caught:
        of_images("images", src, out, splits={"a": 0.7, "b": 0.299, "c": 0.001}, stratify=True)
    assert [(str(each.message)[:40], each.filename) for each in caught] == [
        ("the split 'b' lacks the class 'ant'", caught[0].filename),
        ("the split 'c' has no records, since too ", caught[0].filename),
    ]
    assert "support" in caught[0].filename and len(rs.open(out.parent / "c")) == 0


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"splits": {"a": 0.8, "b": 0.1}}, "sum to 0.9, not 1"),
        ({"splits": "a=80,b=20"}, "sum to 100"),
        ({"splits": "a=1,b=0"}, "gives 'b' the share"),
        ({"splits": "a,b"}, "gives 'a' the share"),
        ({"splits": "a=.5,A=.5"}, "twice"),
        ({"splits": {"../a": 1}}, "for a name"),
        ({"splits": [0.5, 0.5]}, "must be a dict"),
        ({"stratify": True}, "needs splits"),
        ({"splits": SHARES, "stratify": True, "group_pattern": "a"}, "cannot go with"),
        ({"splits": SHARES, "group_pattern": "("}, "not a valid regular expression"),
        ({"splits": SHARES, "group_by": "patient"}, "use group_pattern"),
        ({"splits": SHARES, "stratify": True}, "one class in each input, and a.jpg has"),
    ],
    ids=str,
)
def test_refusals_come_before_anything_is_written(src, out, options, words):
    voc_root(src, {"a": xml(CAT, ("dog", *CAT[1:]))})
    with pytest.raises(rs.UsageError, match=words):
        convert.voc(src, out, **options)
    assert not out.parent.exists()


def test_so_do_those_of_the_output(src, out):
    grow(src, NAMES)
    with pytest.raises(rs.UsageError, match=r"needs \{split\}"):
        of_images("images", src, out.parent / "train", splits=SHARES)
    write(out.parent / "test", [{"x": 1}])
    before = contents(out.parent)
    for if_exists in ("error", "resume", "append"):
        with pytest.raises(rs.ExistsError, match="test "):
            of_images("images", src, out, splits=SHARES, if_exists=if_exists)
    assert contents(out.parent) == before


@pytest.mark.parametrize(
    ("options", "cure"),
    [
        ({"splits": {"train": 0.5, "val": 0.5}}, "splits"),
        ({"splits": SHARES, "seed": 1}, "seed"),
        ({"splits": SHARES, "stratify": True}, "stratify"),
        ({}, "splits"),
    ],
)
def test_an_addition_must_split_in_the_same_way(src, out, options, cure):
    grow(src, NAMES)
    of_images("images", src, out, splits=SHARES)
    with raises(rs.ExistsError, "could end up in two splits", cure=cure):
        of_images(
            "images", src, out if options else out.parent / "val", if_exists="append", **options
        )


def test_a_file_that_is_listed_twice_is_in_one_split(src, out):
    grow(src, NAMES)
    rows = (src / "labels.csv").read_text().splitlines()
    files(src, {"labels.csv": "\n".join(rows + rows[1:] * 2)})
    of_images("labels", src, out, splits=SHARES, stratify=True)
    assert sum(len(set(each)) for each in members(out).values()) == len(NAMES)


def test_quantities_are_no_classes(src, out):
    np.savez(src / "a.npz", y=np.arange(9) / 4)
    with raises(rs.UsageError, "has fractions, such as 0.25", cure="stratify"):
        convert.arrays(src / "a.npz", out, splits=SHARES, stratify=True)


def test_a_plain_run_that_stopped_between_two_splits_may_be_finished_by_an_addition(src, out):
    write(src / "t", [{"id": n, "label": n % 7 // 3} for n in range(100)], shard_records=13)
    convert.dataset(src / "t", out, splits=SHARES, stratify=True)
    whole = members(out, ids)
    for file in [*out.parent.glob("*val*"), *out.parent.glob("*test*")]:
        file.unlink()
    convert.dataset(src / "t", out, splits=SHARES, stratify=True, if_exists="append")
    assert members(out, ids) == whole


@pytest.mark.parametrize("if_exists", ["error", "overwrite", "append"])
@pytest.mark.parametrize("kind", ["voc", "table"])
@pytest.mark.sweep(most=3)
def test_stopped_between_two_splits(src, out, tmp_path, faults, kind, if_exists):
    def run(place, **options):
        if kind == "voc":
            return of_images(kind, src, place, splits=SHARES, stratify=True, **options)
        return rows(place, stratify=True, **options)

    grow(src, NAMES[::3])
    rows = save_rows("table", src, 9, "old")
    if if_exists != "error":
        run(out)
    os.makedirs(out.parent, exist_ok=True)
    clean = shutil.copytree(out.parent, tmp_path / "clean")
    grow(src, NAMES)
    rows = save_rows("table", src, 30, "new")
    run(clean / "{split}", if_exists=if_exists)
    faults.before = lambda call, name: fail_in_val(faults, call, name)
    with pytest.raises(OSError, match=r"stopped.*finished: train"):
        run(out, if_exists=if_exists)
    faults.heal()
    run(out, if_exists="append" if if_exists == "append" else "resume")
    assert contents(out.parent) == contents(clean)


def fail_in_val(faults, call, name):
    if (call, name) == ("open", "inputs.all") and faults.log.count((call, name)) % 3 == 2:
        raise OSError(5, "stopped")
