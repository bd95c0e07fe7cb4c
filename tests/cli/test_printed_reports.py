"""`print(report)` is the command's summary."""

import dataclasses
import pickle
import re
import shutil
from pathlib import Path

import pytest

from recstream import convert
from support.folders import encoded
from support.samples import photo


@pytest.fixture(autouse=True)
def photos(cli):
    for number, name in enumerate(["cat/a.jpg", "cat/b.jpg", "猫/c.jpg", "猫/d.jpg", "猫/.e"]):
        Path("photos", name).parent.mkdir(parents=True, exist_ok=True)
        Path("photos", name).write_bytes(encoded(photo(number, 8, 8)))


def steady(summary):
    return re.sub(r"(?m)^(Time|Size) .*", r"\1", summary).rstrip("\n")


@pytest.mark.parametrize(
    ("out", "flags", "options"),
    [
        ("data/a.tar", "", {}),
        ("data/a.h5", "--dry-run", {"dry_run": True}),
        ("data/a", "--part 0/2", {"part": (0, 2)}),
        (
            "data/{split}.tar",
            "--splits a=.5,b=.5 --stratify",
            {"splits": "a=.5,b=.5", "stratify": True},
        ),
    ],
)
def test_it_is_what_the_command_shows(cli, out, flags, options):
    shown = cli("convert", "images", "photos", out, *flags.split()).out
    shutil.rmtree("data", ignore_errors=True)
    outcome = convert.images("photos", out, **options)
    assert steady(str(outcome)) == steady(shown)
    copy = pickle.loads(pickle.dumps(outcome))
    assert copy == outcome and str(copy) == str(outcome)


def test_options_have_pythons_spelling(cli):
    Path("photos/cat/wide.jpg").write_bytes(encoded(photo(0, 8, 9)))
    with pytest.warns(RuntimeWarning):
        report = convert.images("photos", "a", format="idx", shuffle=False, on_error="skip")
    assert "size=HxW" in str(report) and "--size" not in str(report)


def test_each_names_its_own_way_to_the_full_list(cli):
    for number in range(21):
        Path(f"photos/cat/bad{number}.jpg").write_bytes(b"no image")
    printed = str(convert.images("photos", "a", dry_run=True))
    assert "1 more, which report.rejects lists" in printed
    shown = cli("convert", "images", "photos", "a", "--dry-run", status=1).out
    assert "1 more, which --json lists" in shown


def test_a_report_is_still_plain_data():
    reports = convert.images("photos", "data/{split}.tar", splits="a=.5,b=.5", stratify=True)
    assert reports == dict(reports) and repr(reports) == repr(dict(reports))
    report = reports["a"]
    assert "_asked" not in repr(report) + str(dataclasses.asdict(report))
    assert str(dataclasses.replace(report)) == str(report)
    rebuilt = convert.Report(*(getattr(report, each.name) for each in dataclasses.fields(report)))
    assert rebuilt == report and "2 records in 1 file" in str(rebuilt)
    shutil.rmtree("data")
    assert "2 records in 1 file" in str(report)
