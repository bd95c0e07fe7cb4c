"""`convert.custom`."""

import json
import os
import signal
from pathlib import Path

import numpy as np
import pytest

import recstream as rs
from recstream import convert
from support.conversions import plain
from support.images import decoded
from support.masks import marked
from support.running import contents, run
from support.systems import POSIX_ONLY

pytestmark = pytest.mark.usefixtures("quick_syncs")

SCHEMA = {"n": "int64", "label": rs.Label(["even", "odd"])}
PIXELS = np.zeros((20, 40, 3), np.uint8)
KILLED = """
from recstream import convert

def load(n):
    open(sys.argv[1] + ".loaded", "a").write(f"{n}\\n")
    if len(open(sys.argv[1] + ".loaded").readlines()) == int(sys.argv[2]):
        os.kill(os.getpid(), 9)
    if n % 3 == 0:
        convert.finding("multiples of three", str(n))
    time.sleep(0.002)
    return None if n % 10 == 9 else {"n": n, "label": "bad" if n % 25 == 6 else n % 2}

schema = {"n": "int64", "label": rs.Label(["even", "odd"])}
report = convert.custom(
    range(200), load, schema, sys.argv[1], if_exists="resume", on_error="skip", workers=1, %s
)
print(report.stats.resumed)
print(report.finding_counts, report.classes, report.findings)
"""


def load(n):
    if n % 3 == 0:
        convert.finding("multiples of three", f"it is {n}")
    return {"n": n, "label": ["even", "odd"][n % 2]}


def counts(report):
    return {each.name: each.count for each in report.classes}


def test_it_shuffles_counts_and_reports(out):
    report = convert.custom(range(30), load, SCHEMA, out)
    numbers = [record["n"] for record in plain(out)]
    assert sorted(numbers) == list(range(30)) != numbers
    assert counts(report) == {"even": 15, "odd": 15}
    assert report.finding_counts == {"multiples of three": 10}
    assert convert.Finding("multiples of three", "9", "it is 9") in report.findings
    lines = Path(report.findings_file).read_text().splitlines()
    assert [convert.Finding(**json.loads(line)) for line in lines] == report.findings


@POSIX_ONLY
@pytest.mark.parametrize("options", ["shard_records=20", "checkpoint_seconds=0.02"])
@pytest.mark.slow
def test_findings_survive_a_kill_without_loading_again(tmp_path, options):
    program = KILLED.replace("%s", options)
    resumed, clean = tmp_path / "resumed", tmp_path / "clean"
    for folder in (resumed, clean):
        folder.mkdir()
    assert run(program, resumed / "a", 150, check=False).returncode == -signal.SIGKILL
    os.remove(resumed / "a.loaded")
    done, rest = run(program, resumed / "a", 0).stdout.splitlines()
    assert int(done) > 20 and len((resumed / "a.loaded").read_text().split()) <= 200 - int(done) + 5
    assert rest == run(program, clean / "a", 0).stdout.splitlines()[1] and "three" in rest
    assert run(program, resumed / "a", 0).stdout.splitlines() == ["200", rest]
    for folder in (resumed, clean):
        os.remove(folder / "a.loaded")
    assert contents(resumed) == contents(clean)


@pytest.mark.parametrize(
    ("fail", "message"),
    [
        (lambda: 1 / 0, "load failed with ZeroDivisionError"),
        (lambda: {"n": "x", "label": 0}, "field 'n'"),
        (lambda: {"n": 1, "label": "od"}, "did you mean 'odd'"),
        (lambda: [1], "expected a mapping"),
    ],
)
def test_a_bad_item_is_named(out, fail, message):
    items, own = [{"id": n} for n in range(4)], {"name": lambda item: f"row {item['id']}"}
    picky = lambda item: fail() if item["id"] == 2 else load(item["id"])  # noqa: E731
    with pytest.raises(rs.RecordError, match=message) as error:
        convert.custom(items, picky, SCHEMA, out, **own)
    assert error.value.source == "row 2"
    report = convert.custom(items, picky, SCHEMA, out, on_error="skip", **own)
    assert "row 2" in report.rejects[0] and counts(report) == {"even": 1, "odd": 2}


@pytest.mark.parametrize(
    ("items", "options", "message"),
    [
        ([{}], {}, "no name of its own"),
        ("photos", {}, "must be a sequence"),
        ([1], {"name": "id"}, "must be a function"),
        ([1], {"name": lambda n: None}, "must return text"),
        ([1], {"splits": {"a": 0.5, "b": 0.5}, "stratify": True}, "each item's class"),
    ],
)
def test_a_mistaken_call(out, items, options, message):
    with pytest.raises(rs.UsageError, match=message):
        convert.custom(items, load, SCHEMA, out, **options)


def test_any_sequence_or_iterable_and_no_schema(out):
    pandas = pytest.importorskip("pandas")
    series = pandas.Series([0, 1, 2], index=[7, 8, 9])
    for items in (np.arange(3), iter(range(3)), {2, 0, 1}, series, dict.fromkeys(range(3))):
        convert.custom(
            items, lambda n: {"n": int(n)}, None, out, shuffle=False, if_exists="overwrite"
        )
        assert [record["n"] for record in plain(out)] == [0, 1, 2]


def test_label_stratifies_and_group_keeps_together(tmp_path):
    shares = {"splits": {"a": 0.8, "b": 0.2}}
    out = tmp_path / "one/{split}"
    reports = convert.custom(
        range(50), load, SCHEMA, out, label=lambda n: n % 2, stratify=True, **shares
    )
    assert counts(reports["b"]) == {"even": 5, "odd": 5}
    assert sum(report.finding_counts["multiples of three"] for report in reports.values()) == 17
    convert.custom(
        range(200), load, SCHEMA, tmp_path / "two/{split}", group=lambda n: n // 5, **shares
    )
    a, b = ({record["n"] // 5 for record in plain(tmp_path / "two" / name)} for name in "ab")
    assert a and b and not a & b


def test_one_bad_box_does_not_cost_its_image(out):
    boxes = rs.Boxes(["cat", "dog"], image="encoded", layout="xywh", extra={"n": "int64"})
    turi = {"label": "dog", "coordinates": {"x": 20, "y": 10, "width": 20, "height": 10}, "n": 5}
    given = [
        ("cat", 30, 10, 20, 5, 0),
        ("cat", 30, 15, -20, -10, 1),
        ("dog", 1, 1, 0, 5, 2),
        ("dog", [np.nan, 1, None, 5], 3),
        ("dog", 50, 1, 5, 5, 4),
        turi,
    ]
    schema = {"image": {"encoded": rs.Image(), "object": boxes}}
    report = convert.custom(
        ["a"], lambda _: {"image": {"encoded": PIXELS, "object": given}}, schema, out
    )
    record = rs.open(out)[0]["image"]
    assert record["object/n"].tolist() == [0, 1, 5]
    assert record["object/bbox/xmin"].tolist() == [0.75, 0.25, 0.25]
    assert len(report.finding_counts) == 5 and report.findings[0].detail.startswith(
        "cat (30, 10, 50"
    )
    assert (report.counted, counts(report)) == ("box", {"cat": 2, "dog": 1})
    assert 'name: "dog"' in (out.parent / "label_map.pbtxt").read_text()


def test_boxes_are_repaired_on_the_upright_image(out):
    schema = {"i": rs.Image(), "o": rs.Boxes(["a"], image="i", masks=True, keypoints=2)}
    boxes = [("a", [12, 30, 30, 40], None, [1, 2])]
    report = convert.custom([0], lambda _: {"i": marked(6), "o": boxes}, schema, out)
    assert decoded(plain(out)[0]["o/mask"][0]).sum() == 120 and len(report.findings) == 3


def test_outside_a_conversion_a_finding_is_a_warning():
    with pytest.warns(RuntimeWarning, match="multiples of three: it is 3"):
        load(3)


def test_findings_are_counted_beyond_those_that_are_listed(out):
    def noisy(n):
        for k in range(30_000):
            convert.finding(f"kind {k % 150}")
        return {"n": n}

    report = convert.custom(range(2), noisy, {"n": "int64"}, out)
    assert len(report.findings) == 50_000 and sum(report.finding_counts.values()) == 60_000
    assert len(report.finding_counts) == 101


def test_a_printed_dry_run_says_whether_the_run_would_fail(out):
    def printed(**options):
        return str(
            convert.custom(
                ["ab", "1"], lambda n: load(int(n)), SCHEMA, out, dry_run=True, **options
            )
        )

    assert (
        'Would fail it would stop at a bad input; repair them, or add on_error="skip"' in printed()
    )
    assert "Rejected   ab: load failed" in printed() and "Would fail" not in printed(
        on_error="skip"
    )
